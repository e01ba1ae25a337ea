"""Generated programs are traced at every point, and each hit is held against their own log.

No value may be wrong, and no count on the wrong side of its grade.

DWPROBE_SEEDS="1 2 3" tries those programs in place of the usual one for each build.
"""

import collections
import os

import pytest

from harness.command import quote, run
from harness.generator import generate
from harness.generated import find_probes, readable, spec_of, trace
from harness.tracing import grade_allows, spread

BUILDS = [(cc, flags) for cc in ("gcc", "clang") for flags in ("-O0", "-O2", "-Os", "-O2 -flto")]
SEEDS = [int(seed) for seed in os.environ.get("DWPROBE_SEEDS", "").split()]
RUNS = [
    (cc, flags, seed) for usual, (cc, flags) in enumerate(BUILDS, 1) for seed in SEEDS or [usual]
]
# Of the points that run, those that must be exact; and of their values, those that must be read.
LEAST_EXACT = 0.85
LEAST_READ = 0.2
# The same for lines that nothing keeps the compiler from moving or removing.
LEAST_EXACT_LINES = 0.4
# clang's LTO folds whole calls with constant arguments away, so their lines can only be at-least.
LEAST_EXACT_FOLDED_LINES = 0.3


def compare(point, grade, logged, hits):
    """Gives (whether the grade allows it, what differs) for each difference."""
    if len(hits) != len(logged):
        yield (grade_allows(grade, len(hits), len(logged)),
               f"{point.place}: {len(hits)} hits, not {len(logged)}, and {grade}")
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
        metafunc.parametrize("cc, flags, seed, version, tracer", [
            (*build, *pair) for turn, build in enumerate(RUNS)
            for pair in spread(metafunc.config.getoption("kernel"), turn)
        ])


def build(programs, program, folder, cc, flags):
    folder.mkdir(exist_ok=True)
    linker = " -fuse-ld=lld" if cc == "clang" else ""
    return programs.compile(*program.write(folder), cc=cc, flags=f"{flags} -w{linker}")


def test_hits_equal_the_log(dwprobe, programs, guests, tmp_path, cc, flags, seed, version, tracer):
    program = generate(seed)
    prog = build(programs, program, tmp_path, cc, flags)
    probes = {n: p for n, p in find_probes(dwprobe, prog, program.points).items() if p["sites"]}
    probed = [point for point in program.points if point.number in probes]
    specs = [spec_of(point, readable(probes[point.number]["sites"], tracer)) for point in probed]

    output, hits = trace(guests(version), prog, tracer, specs)
    assert output == run(prog).stdout
    log = program.parse_log(output)
    found = {
        p.number: set(compare(p, probes[p.number]["grade"], log[p.number], hits[p.number]))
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


@pytest.mark.parametrize("cc, flags, seed", RUNS)
def test_lines_that_log_nothing_are_counted_as_graded(
    dwprobe, programs, guest, tmp_path, cc, flags, seed
):
    program = generate(seed)
    prog = build(programs, program, tmp_path, cc, flags)
    ticking = build(programs, program.with_ticks(), tmp_path / "ticking", "gcc", "-O0")
    truth = collections.Counter(run(ticking).stderr.split())
    grades = {
        (name, line["line"]): line["grade"]
        for name in ("common.h", "unit.c", "main.c")
        for listing in dwprobe("lines", "--format=json", "-x", prog, name).json()["listings"]
        for line in listing["lines"] if line["sites"]
    }
    places = {f"{name}:{line}": grades.get((name, line)) for name, line in program.plain_lines()}
    events = {f"p{index}": place for index, place in enumerate(places) if places[place]}

    counts = guest.run(quote(
        "dwprobe", "trace", "--count", "--backend=bpf", "--format=json", "-o", "/dev/fd/9", "-x",
        prog, *(f"{event}={place}" for event, place in events.items()), "--", prog,
    ) + " 9>&1 >/dev/null").json()["counts"]
    hits = collections.Counter()
    for row in counts:
        assert row["grade"] == places[events[row["event"]]], events[row["event"]]
        hits[events[row["event"]]] += row["count"]
    faults = [f"{place}: {hits[place]} hits, not {truth[place]}, and {places[place]}"
              for place in events.values()
              if not grade_allows(places[place], hits[place], truth[place])]
    assert not faults, f"{prog}: {faults}"
    share = sum(places[place] == "exact" for place in truth) / len(truth)
    print(f"{cc} {flags}: {share:.0%} of {len(truth)} lines are exact")
    folds_calls = cc == "clang" and "-flto" in flags
    assert share >= (LEAST_EXACT_FOLDED_LINES if folds_calls else LEAST_EXACT_LINES)
    # clang gives the last `break` of a switch no code, even without optimising.
    for place in truth if flags == "-O0" else ():
        name, line = place.split(":")
        text = (tmp_path / name).read_text().split("\n")[int(line) - 1:int(line) + 1]
        assert places[place] == "exact" or [each.strip() for each in text] == ["break;", "}"]
