"""What the tracer reads, against the source of trace-values.c."""

import pytest

from harness.command import quote
from harness.programs import line_of
from harness.tracing import trace

FIRST = {
    "weight": 2.5, "ratio": 0.1, "state": -2, "low": -3, "high": 4, "delta": -7, "lane": 300,
    "ready": 1, "label": "first", "history": [1, -2, 3],
}


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile("trace-values.c")


@pytest.fixture
def run(guest, prog):
    return lambda *args, **options: trace(guest, "-x", prog, *args, "--", prog, **options)


def test_members_and_faults(each_guest, prog, backend):
    spec = "measure reading->weight reading->ratio reading->delta lane=reading->next->lane"
    result = trace(each_guest, backend, "-x", prog, spec, "--", prog)
    assert result.args == [
        {"weight": 2.5, "ratio": 0.1, "delta": -7, "lane": 3},
        {"weight": -0.1, "ratio": 0.0, "delta": 0, "lane": None},
        {"weight": None, "ratio": None, "delta": None, "lane": None},
    ]
    assert result.hits[1]["unavailable"] == {"lane": "fault"}
    assert not any("unverified" in hit for hit in result.hits)


def test_whole_structs(run, backend):
    first, second, null, pair = run(backend, "measure it=*reading", "by_value it=pair").values("it")
    assert int(first.pop("next"), 16) and first == FIRST
    assert (second["next"], second["label"], null) == ("0x0", "second", None)
    assert pair == {"left": 3, "right": -4, "sum": 5000}


def test_strings_and_untouched_pages(run, backend):
    result = run(backend, "peek it=*number", "say it=text:string")
    *short, very_long, hostile = result.values("it")
    assert short == [4711, "far away", "", None, "x" * 95, "x" * 1000]
    assert set(very_long) == {"x"} and result.hits[-2]["truncated"] == ["it"]
    assert len(very_long) >= 4096 or backend == "--backend=tracefs"
    assert hostile == '"\\\x1b[31m\n\ufffd\u00e9'
    assert result.hits[-1]["comm"] == 'a"\x1b[1m\n\ufffd'


def test_a_byte_in_long_text_is_read_without_a_witness(run):
    result = run("--backend=tracefs", "say first=text[0]")
    assert result.values("first") == [ord("f"), 0, 0, *b"xxx", ord('"')]
    assert ["unverified" in hit for hit in result.hits] == [False, True, True] + [False] * 4


def test_text_names_enums_and_stays_text(guest, prog):
    specs = ["measure reading->state reading->ready hex=reading->lane:x32", "say text:string"]
    result = guest.run(quote("dwprobe", "trace", "-x", prog, *specs, "--", prog))
    assert len(result.lines) == 10 and "\x1b" not in result.stdout
    assert " measure: state=BROKEN ready=true hex=0x12c  (" in result.lines[0]
    assert " state=<fault> " in result.lines[2]
    assert r'="\"\\\x1b[31m\n\xff' + '\u00e9"' in result.lines[-1]


def test_globals_at_entry_and_return(run, backend):
    result = run(backend, "bump counter", "bump%return counter result=$retval")
    assert result.args == [
        {"counter": 500}, {"counter": 507, "result": 507},
        {"counter": 507}, {"counter": 515, "result": 515},
    ]


def test_thread_locals(each_guest, prog):
    each_guest.require_bpf()
    result = trace(each_guest, "-x", prog, "bump depth_limit", "--", prog)
    assert result.values("depth_limit") == [40, 41]


@pytest.mark.parametrize("linker", ["bfd", "gold"])
def test_thread_locals_in_split_dwarf(guest, programs, linker):
    guest.require_bpf()
    prog = programs.compile("trace-values.c", flags=f"-O2 -gsplit-dwarf -fuse-ld={linker}")
    result = trace(guest, "-x", prog, "bump depth_limit", "--", prog)
    assert result.values("depth_limit") == [40, 41]


def test_entry_values_follow_recursion(run, backend):
    line = line_of("trace-values.c", "only the entry value")
    assert run(backend, f"trace-values.c:{line} level").values("level") == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "condition, labels",
    [
        ("state == BROKEN", ["first"]),
        ("state != -2", ["second"]),
        ('!(label == "first")', ["second"]),
        ('label == "firs" || 300 > lane && delta >= 0', ["second"]),
        ('(lane & 0x100) && reading->delta < lane && comm == "prog"', ["first"]),
    ],
)
def test_filters(run, backend, condition, labels):
    spec = "measure reading->state reading->lane reading->delta label=reading->label:string"
    assert run(backend, "--if", condition, spec).values("label") == labels
