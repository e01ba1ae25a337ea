"""What `def` prints on this machine for arm64 files, given to an arm64 kernel."""

import collections
import re

import pytest

from harness import arm64
from harness.definitions import (
    SCALE, check_inlined_sample, check_predictions, parse_fields, record, record_events,
)
from harness.flow import graphs, symbols
from harness.generated import find_probes, readable, spec_of
from harness.generator import generate
from harness.tracing import Trace, assert_withheld, grade_allows

pytestmark = pytest.mark.pinned

HAZARDS = {
    "exclusive": ("atomic-sequence", "rejected"),
    "between": ("atomic-sequence", "harmful"),
    "literal": ("unsupported-instruction", "rejected"),
    "vector_literal": ("harmful-instruction", "harmful"),
    "pool": ("data", "harmful"),
    "table": ("data", "harmful"),
    "svc": ("unsupported-instruction", "rejected"),
    "yield": ("unsupported-instruction", "rejected"),
    "msr": ("unsupported-instruction", "rejected"),
    "authenticate": ("unsupported-instruction", "rejected"),
    "casp": ("unsupported-instruction", "rejected"),
}
# A definition alone cannot say that a read failed, give a signed upper half or a float, end a
# string with its array, or keep a value from the entry.
BEYOND_TRACEFS = (
    "null-in-member-chain", "struct-split-over-registers", "char-array-without-nul",
    "split-dwarf-views", "struct-returned-in-registers", "float-argument",
)
# Where gcc merges the equal ends of two branches, its DWARF gives both the line of one.
UNMERGED = "-O2 -fno-crossjumping -fno-tree-tail-merge"
CASES = [case for case in arm64.cases() if not case.needs and "rustc" not in case.build
         and case.name not in BEYOND_TRACEFS]


@pytest.fixture(scope="module")
def guest(guests):
    return guests(arm64.VERSION)


def values(dwprobe, guest, args, workload):
    lines = [re.sub(r":\w+/", ":arm/", line, 1) for line in dwprobe("def", *args).lines]
    return [parse_fields(fields) for fields in record(guest, "arm", lines, workload)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(dwprobe, programs, guest, case):
    folder = arm64.cross(programs).case(case.name)
    args = ["-x", folder / case.target, case.spec]
    defined = dwprobe("def", *args, status=None if case.is_honest else 0)
    hits = [] if defined.status else values(dwprobe, guest, args, folder / "prog")
    if case.is_honest and hits != case.expect:
        assert_withheld(Trace([{"args": hit} for hit in hits], defined.stderr), case.expect)
    else:
        assert hits == case.expect


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags", ["-O0", "-O0 -fpatchable-function-entry=2 -mbranch-protection=standard"]
)
def test_the_calling_convention(dwprobe, programs, guest, cc, flags):
    prog = arm64.cross(programs).compile("arm64/calls.c", cc=cc, flags=flags)
    specs = [
        "ten a h ninth tenth", "ten%return r=$retval", "halves tag both.low both.high",
        "grow from.middle by", "scale count",
    ]
    assert values(dwprobe, guest, ["--strict", "-x", prog, *specs], prog) == [
        {"a": 1, "h": 8, "ninth": -9, "tenth": -10},
        {"r": 17},
        {"tag": 1, "low": 21, "high": -1},
        {"middle": 2, "by": -4},
        {"count": 4},
    ]


@pytest.mark.parametrize("cc, flags", [("gcc", "-O0"), ("clang", "-O0"), ("gcc", UNMERGED)])
def test_hits_equal_the_log_of_a_generated_program(dwprobe, programs, guest, tmp_path, cc, flags):
    program = generate(2)
    prog = arm64.cross(programs).compile(*program.write(tmp_path), cc=cc, flags=f"{flags} -w")
    probes = find_probes(dwprobe, prog, program.points)
    sites = {n: probe["sites"] for n, probe in probes.items() if probe["sites"]}
    # tracefs cannot test a guard.
    points = [program.points[n] for n in sites if not any("guard" in site for site in sites[n])]
    specs = [f"arm:{spec_of(p, readable(sites[p.number], 'tracefs'))}" for p in points]
    lines = dwprobe("def", "-x", prog, *specs).lines
    hits = collections.defaultdict(list)
    for event, fields in record_events(guest, "arm", lines, f"{prog} >/tmp/log"):
        hits[int(re.match(r"p(\d+)", event)[1])].append(parse_fields(fields))
    log = program.parse_log(guest.run("cat /tmp/log").stdout)
    for point in points:
        seen, events = hits[point.number], log[point.number]
        assert grade_allows(probes[point.number]["grade"], len(seen), len(events)), point.place
        for hit, logged in zip(seen, events) if len(seen) == len(events) else ():
            assert hit == {name: logged[int(name[1:])] for name in hit}, point.place
    counted = [p for p in points if len(hits[p.number]) == len(log[p.number])]
    assert len(counted) > 0.8 * len(program.points)
    assert sum(len(hit) for each in hits.values() for hit in each) > 100


def test_markers(dwprobe, programs, guest):
    # The header is the same on every architecture, and this machine has it in one's folder.
    flags = "-O2 -idirafter /usr/include/x86_64-linux-gnu"
    prog = arm64.cross(programs).compile("markers.c", cc="gcc", flags=flags)
    specs = ["%shop:sale item=arg1:string change=arg2", "%shop:stock", "%shop:close"]
    hits = values(dwprobe, guest, ["-x", prog, *specs], prog)
    assert [list(hit.values()) for hit in hits] == [["rope", -3], ["nails", -4], [30], [-18]]


@pytest.fixture(scope="module")
def hazards(programs):
    # Linked so that each address is also a file offset.
    flags = "-O2 -march=armv8.3-a -mbranch-protection=standard -fPIE -pie"
    return arm64.cross(programs).compile("arm64/hazards.c", cc="gcc", flags=flags)


def verdicts(hazards):
    names = ("increment", "literals", "table", "system_things", "swap_pair", "harmless", "main")
    functions = [f for f in graphs(hazards, "*", "refusals") if f["name"] in names]
    return dict(pair for function in functions for pair in function["refusals"])


def run_probed(guest, prog, addresses):
    """Gives the program's output and the number of hits."""
    lines = [f"p:arm/raw {prog}:{address:#x}" for address in addresses]
    hits = record(guest, "arm", lines, f"{prog} >/tmp/output || true")
    return guest.run("cat /tmp/output").stdout, len(hits)


def test_the_kernel_mishandles_each_instruction_that_is_refused(guest, hazards):
    addresses, right = symbols(hazards), guest.run(str(hazards)).stdout
    predicted = verdicts(hazards)
    for name, expected in HAZARDS.items():
        output, hits = run_probed(guest, hazards, [addresses[f"at_{name}"]])
        observed = "harmful" if output != right else "fine" if hits else "rejected"
        assert (predicted[addresses[f"at_{name}"]], observed) == expected, name


def test_all_other_instructions_can_be_probed_at_once(guest, hazards):
    allowed = [address for address, reason in verdicts(hazards).items() if reason == "none"]
    output, hits = run_probed(guest, hazards, allowed)
    assert output == guest.run(str(hazards)).stdout
    assert hits > len(allowed) > 80


def test_values_in_the_kernel(dwprobe, guest):
    name = "name=file->f_path.dentry->d_name.name:string"
    specs = [
        f"entry=vfs_write count {name} init=init_task.comm:string",
        f"inside=rw_verify_area:5 count {name}",
        "left=vfs_write%return count=$retval",
    ]
    workload = "head -c 4177 /dev/zero | dd bs=4177 iflag=fullblock of=/tmp/marked 2>/dev/null"
    hits = values(dwprobe, guest, ["-k", guest.kernel.vmlinux, *specs], workload)
    assert [hit for hit in hits if hit.get("name") == "marked" or hit == {"count": 4177}][-3:] == [
        {"count": 4177, "name": "marked", "init": "swapper/0"},
        {"count": 4177, "name": "marked"},
        {"count": 4177},
    ]


def test_every_line_for_a_sample_of_inlined_functions_loads(dwprobe, guest, tmp_path):
    check_inlined_sample(dwprobe, guest, tmp_path, 100 * SCALE)


def test_the_kernel_agrees_with_each_kind_of_verdict(guest, tmp_path):
    vmlinux = guest.kernel.vmlinux
    start = symbols(vmlinux)["_stext"]
    functions = graphs(vmlinux, "[dn][om]*", "refusals", "-k")
    met = check_predictions(guest, tmp_path, functions, lambda _, at: f"_stext+{at - start}")
    assert met >= {"none", "notrace", "jump-label", "init-text", "noinstr", "blacklisted"}
    assert met >= {"bug-trap", "unsupported-instruction", "atomic-sequence", "after-acquire"}
    assert met >= {"exception-table", "ftrace-call"}


def test_a_module(dwprobe, guest, tmp_path):
    module = guest.kernel.debug_module("tun")
    guest.run(f"insmod {guest.kernel.module('tun')}")
    spec = "tun_chr_open device=inode->i_rdev name=tun_miscdev.name:string"
    workload = "mknod /tmp/tun c 10 200; : </tmp/tun; rm /tmp/tun"
    assert values(dwprobe, guest, ["-m", module, spec], workload) == [
        {"device": 10 << 20 | 200, "name": "tun"}
    ]
    functions = [f for f in graphs(module, "tun_*", "refusals", "-m") if f["name"] != "tun_init"]
    met = check_predictions(
        guest, tmp_path, functions, lambda f, at: f"tun:{f['name']}+{at - f['entry']}"
    )
    assert met >= {"none", "jump-label", "bug-trap", "ftrace-call"}
    guest.run("rmmod tun")
