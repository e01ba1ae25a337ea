"""Generated programs are traced at every point, and each hit is held against their own log.

No value may be wrong. A wrong count passes only with evidence that the compiler moved the code, in
one of the ways that Documentation/limits.md describes, and only for a small share of the points.

DWPROBE_SEEDS="1 2 3" tries those programs in place of the usual one for each build.
"""

import collections
import os
import re

import pytest

from harness.command import run
from harness.flow import graphs
from harness.generator import FIRST_TAG, generate
from harness.generated import find_sites, readable, spec_of, trace
from harness.tracing import runs

BUILDS = [(cc, flags) for cc in ("gcc", "clang") for flags in ("-O0", "-O2", "-Os", "-O2 -flto")]
SEEDS = [int(seed) for seed in os.environ.get("DWPROBE_SEEDS", "").split()]
RUNS = [
    (cc, flags, seed) for usual, (cc, flags) in enumerate(BUILDS, 1) for seed in SEEDS or [usual]
]
# Of the points that run, those that must be exact; and of their values, those that must be read.
LEAST_EXACT = 0.85
LEAST_READ = 0.2


class Binary:
    """Where the points really are: each run of one loads its tag once."""

    def __init__(self, prog, cc, flags):
        self.prog, self.cc, self.flags = prog, cc, flags
        self.blocks = [block for function in graphs(prog, "*") for block in function["blocks"]]
        self.tags = collections.defaultdict(list)
        listing = run("objdump", "-d", "--no-show-raw-insn", prog).stdout
        for address, number in re.findall(r"(?m)^ *(\w+):\tmov\w* +\$(0x\w+),", listing):
            self.tags[int(number, 16) - FIRST_TAG].append(int(address, 16))

    def count_by_block(self, addresses):
        return collections.Counter(
            next(b["start"] for b in self.blocks if b["start"] <= address <= b["last"])
            for address in addresses
        )

    def lacks_markers(self, site):
        """Whether the line table there says only which instruction came from which line."""
        if self.cc == "clang":
            return self.flags != "-O0"
        return "-flto" in self.flags and "." in site["symbol"]

    def explains_count(self, point, sites, surplus):
        """Code of the point was moved to another block, or repeated without a new row or copy."""
        sites = [site for site in sites if self.lacks_markers(site)]
        probed = self.count_by_block(int(site["address"], 16) for site in sites)
        real = self.count_by_block(self.tags[point.number])
        return bool(sites and (probed - real if surplus > 0 else real - probed or not real))


def compare(binary, point, sites, logged, hits):
    """Gives (whether the DWARF is at fault, what differs) for each difference."""
    if len(hits) != len(logged):
        excused = binary.explains_count(point, sites, len(hits) - len(logged))
        yield excused, f"{point.place}: {len(hits)} hits, not {len(logged)}"
        return
    pairs = collections.defaultdict(list)
    for hit, values in zip(hits, logged):
        for name, reported in hit["args"].items():
            index = int(name[1:])
            if reported is not None:
                pairs[hit["site"]["address"], index].append((reported, values[index]))
    for (address, index), each in pairs.items():
        reported, right = map(list, zip(*each))
        if reported != right:
            value = point.values[index]
            yield False, f"{point.place} at {address}: {value.text} is {reported}, not {right}"


def pytest_generate_tests(metafunc):
    if "version" in metafunc.fixturenames:
        metafunc.parametrize("version, tracer", runs(metafunc.config.getoption("kernel")))


@pytest.mark.parametrize("cc, flags, seed", RUNS)
def test_hits_equal_the_log(dwprobe, programs, guests, tmp_path, cc, flags, seed, version, tracer):
    program = generate(seed)
    linker = " -fuse-ld=lld" if cc == "clang" else ""
    prog = programs.compile(*program.write(tmp_path), cc=cc, flags=f"{flags} -w{linker}")
    binary, sites = Binary(prog, cc, flags), find_sites(dwprobe, prog, program.points)
    probed = [point for point in program.points if sites[point.number]]
    specs = [spec_of(point, readable(sites[point.number], tracer)) for point in probed]

    output, hits = trace(guests(version), prog, tracer, specs)
    assert output == run(prog).stdout
    log = program.parse_log(output)
    found = {
        p.number: set(compare(binary, p, sites[p.number], log[p.number], hits[p.number]))
        for p in probed
    }
    faults = sorted(text for each in found.values() for excused, text in each if not excused)
    assert not faults, f"{prog}: {faults}"

    running = [number for number, logged in log.items() if logged]
    exact = [number for number in running if found.get(number) == set()]
    read = [v is not None for n in exact for hit in hits[n] for v in hit["args"].values()]
    share_exact = len(exact) / len(running)
    # tracefs has no type for a signed bitfield.
    wanted = [v for n in exact for v in program.points[n].values * len(log[n])]
    share_read = sum(read) / sum(tracer == "bpf" or "delta" not in v.text for v in wanted)
    print(f"{cc} {flags} {tracer}: {share_exact:.0%} exact, {share_read:.0%} read")
    assert share_exact >= (1 if flags == "-O0" else LEAST_EXACT)
    assert share_read >= (1 if flags == "-O0" else LEAST_READ)
