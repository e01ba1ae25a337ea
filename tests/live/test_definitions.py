"""What `def` prints, given to the kernel and to bpftrace, and plans used without debuginfo."""

import json
import re

import pytest

from harness import debian
from harness.command import quote, run
from harness.definitions import record
from harness.programs import line_of

SOURCE = "plans/parcels.c"
MEMBERS = "parcel->label:string parcel->zone parcel->grams size=parcel->size:s16[3] dock shipped"


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile(SOURCE)


def test_fetches_give_the_programs_values(dwprobe, each_guest, prog):
    specs = [
        f"fetches:ship=ship {MEMBERS}",
        "fetches:raw=pair n=\\-5:s8 c=$comm low=%di:b4@0/8 half=left:s16",
        "fetches:left=ship%return r=$retval",
    ]
    assert record(each_guest, "fetches", dwprobe("def", "-x", prog, *specs).lines, prog) == [
        'label="books" zone=5 grams=3000 size={1,-2,3} dock=7 shipped=40',
        "r=-7",
        'label="tea" zone=2 grams=30 size={4,5,6} dock=9 shipped=46',
        "r=-9",
        'n=-5 c="prog" low=15 half=-17',
        'n=-5 c="prog" low=9 half=9',
        'n=-5 c="prog" low=0 half=0',
    ]


def test_bootconfig_definitions_load(dwprobe, guest):
    specs = ['__x64_sys_getsid id=regs->di:s32 t=\\"hi"', "__x64_sys_getsid%return r=$retval"]
    lines = dwprobe("def", "-k", guest.kernel.vmlinux, "--format=bootconfig", *specs).lines
    definitions = [
        f"p:boot/{line.split('.')[3]} {value}"
        for line in lines
        for value in re.findall(r"'(.*?)'", line)
    ]
    hits = record(guest, "boot", definitions, "perl -e 'syscall(124, 999999)'")
    assert hits == ['id=999999 t="hi"', "r=-3"]


@pytest.fixture
def bpftrace(dwprobe, guest, tmp_path, pytestconfig):
    """Runs a script with Debian's bpftrace, or on the newest kernel with the newest."""
    guest.require_bpf()
    is_newest = pytestconfig.getoption("kernel") == "7.x"
    program = debian.newest_bpftrace() if is_newest else ["bpftrace"]

    def run_script(args, workload):
        dwprobe("def", "--format=bpftrace", "-o", tmp_path / "script.bt", *args)
        result = guest.run(quote(*program, "--unsafe", tmp_path / "script.bt", "-c", workload))
        return re.findall(r"^probe\w*:(\w+) \S+ (.*)", result.stdout, re.M)

    return run_script


def test_bpftrace_tells_a_failed_read_from_a_zero(bpftrace, programs):
    prog = programs.compile("wild-reads.c", flags="-O2 -no-pie -fno-pie")
    assert bpftrace(["-x", prog, "look it->count it->tag"], prog) == [
        ("look", 'count=7 tag="RIFF"'), ("look", 'count=0 tag=""'),
        *2 * [("look", "count=(unknown) tag=(unknown)")],
    ]


def test_bpftrace_shows_the_same_values_and_more(bpftrace, programs):
    # Debian's bpftrace reaches inside the functions of this, or of a stripped program.
    prog = programs.compile(SOURCE, flags="-O2 -no-pie -fno-pie")
    specs = [
        f"ship {MEMBERS}",
        "more=ship:3 parcel->delay next=parcel->next->grams:u clerk parcel->price",
        "weigh grams",
        "wide=ship both=+12(%di):u32 odd=+14(%di):u16",
        "ship%return r=$retval",
        f"gone=parcels.c:{line_of(SOURCE, 'the ticket is gone')} ticket",
    ]
    hits = bpftrace(["-x", prog, *specs], prog)
    assert sorted(hits) == sorted(
        [
            ("ship", 'label="books" zone=0x5 grams=0xbb8 size={1,-2,3} dock=7 shipped=40'),
            ("ship", 'label="tea" zone=0x2 grams=0x1e size={4,5,6} dock=9 shipped=46'),
            ("more", "delay=-3 next=30 clerk=6 price=(unavailable)"),
            ("more", "delay=7 next=(unknown) clerk=6 price=(unavailable)"),
            *[("weigh", f"grams={grams}") for grams in (7, 9, 108, 5)],
            ("ship__return", "r=-7"),
            ("ship__return", "r=-9"),
            ("gone", "ticket=77"),
            ("wide", f"both={0xfffe0001} odd={0xfffe}"),
            ("wide", f"both={0x50004} odd=5"),
        ]
    )


def truncated_quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0


WORD = 2**64
OPERATIONS = {
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "sdiv": truncated_quotient,
    "smod": lambda a, b: a - truncated_quotient(a, b) * b,
    "udiv": lambda a, b: a % WORD // (b % WORD) if b else 0,
    "umod": lambda a, b: a % WORD % (b % WORD) if b else a,
    "shl": lambda a, b: a << b % 64,
    "shr": lambda a, b: a % WORD >> b % 64,
    "sar": lambda a, b: a >> b % 64,
    "slt": lambda a, b: a < b,
    "ule": lambda a, b: a % WORD <= b % WORD,
}


def test_bpftrace_computes_as_the_format_says(bpftrace, dwprobe, prog, tmp_path):
    plan = dwprobe("def", "-x", prog, "--format=json", "pair left right").json()
    (site,) = plan["probes"][0]["sites"]
    left, right = (arg["value"] for arg in site["args"])
    values = {op: {"kind": "arith", "op": op, "left": left, "right": right} for op in OPERATIONS}
    values["least"] = {"kind": "cond", "test": values["slt"], "then": left, "else": right}
    site["args"] = [
        {"name": name, "format": "u64", "value": value} for name, value in values.items()
    ]
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    bare = tmp_path / "bare"
    run("strip", "-o", bare, prog)
    hits = bpftrace(["--plan", tmp_path / "plan.json", "-x", bare], bare)
    assert sorted(fields for _, fields in hits) == sorted(
        " ".join(
            f"{name}={apply(a, b) % WORD}" for name, apply in (OPERATIONS | {"least": min}).items()
        )
        for a, b in [(-17, 5), (9, 0), (-(2**63), -1)]
    )


@pytest.fixture(scope="module")
def inside_vfs_read(dwprobe, kernel):
    """A spec for the first line of the body, which takes DWARF to find."""
    values = "count=count:u name=file->f_path.dentry->d_name.name:string"
    specs = (f"read=vfs_read:{line} {values}" for line in range(2, 12))
    return next(
        spec
        for spec in specs
        if dwprobe("def", "-k", kernel.vmlinux, "--strict", spec, status=None).status == 0
    )


def test_bpftrace_in_the_kernel(bpftrace, guest, inside_vfs_read):
    args = ["-k", guest.kernel.vmlinux, f"{inside_vfs_read} init=init_task.comm:string"]
    hits = bpftrace(args, "/usr/bin/head -c 77 /etc/passwd")
    assert ("read", 'count=77 name="passwd" init="swapper/0"') in hits


def traced(guest, plan, *words):
    command = quote(
        "dwprobe", "trace", "--format=json", "-o", "/tmp/planned", "--plan", plan, *words
    )
    return [hit["args"] for hit in guest.run(f"{command} >&2 && cat /tmp/planned").json_lines()]


@pytest.mark.parametrize("backend", ["tracefs", "bpf"])
def test_a_plan_traces_a_stripped_program(dwprobe, guest, prog, tmp_path, backend):
    plan, bare = tmp_path / "plan.json", tmp_path / "bare"
    dwprobe(
        "def", "-x", prog, "--format=json", "-o", plan, "ship parcel->label:string parcel->service"
    )
    run("strip", "-o", bare, prog)
    assert traced(guest, plan, f"--backend={backend}", "-x", bare, "--", bare) == [
        {"label": "books", "service": -1},
        {"label": "tea", "service": 4},
    ]


def test_a_plan_traces_a_kernel_that_has_no_debuginfo(dwprobe, guest, inside_vfs_read, tmp_path):
    plan, spec = tmp_path / "plan.json", inside_vfs_read
    dwprobe("def", "-k", guest.kernel.vmlinux, "--format=json", "-o", plan, spec)
    guest.run(quote("dwprobe", "def", spec), status=1)
    assert {"count": 77, "name": "passwd"} in traced(
        guest, plan, "--", "head", "-c77", "/etc/passwd"
    )


def test_a_wrong_plan_installs_nothing(dwprobe, guest, kernel61, tmp_path):
    def plan_for(kernel):
        return dwprobe("def", "-k", kernel.vmlinux, "--format=json", "vfs_read", "vfs_write").json()

    moved = plan_for(guest.kernel)
    moved["probes"][1]["sites"][0]["anchor"]["symbol"] = "vfs_open"
    before = guest.run("cat $TRACEFS/dynamic_events").stdout
    for name, plan, message in [
        ("old", plan_for(kernel61), "build ID"),
        ("moved", moved, "anchor"),
    ]:
        (tmp_path / name).write_text(json.dumps(plan))
        assert (
            message
            in guest.run(quote("dwprobe", "add", "--plan", tmp_path / name), status=1).stderr
        )
    assert guest.run("cat $TRACEFS/dynamic_events").stdout == before
