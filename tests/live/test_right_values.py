"""Values that the DWARF or a register would give wrongly, if taken at its word."""

import pytest

from harness.programs import line_of
from harness.tracing import trace

RESULTS = {
    "narrow": -7, "small": {"a": -7, "b": 2}, "pair": {"a": 7, "b": -1},
    "mixed": {"real": None, "whole": 7}, "large": {"a": 7, "b": 2, "c": 3},
    "packed": {"kind": 1, "length": 7}, "owner": {"id": 7}, "copied": {"id": 7},
    "holder": {"owner": {"id": 7}}, "plain": {"id": 7},
}


def hits_of(guest, prog, *args):
    return trace(guest, "-x", prog, *args, "--", prog).hits


@pytest.mark.parametrize("cc, flags", [("g++", "-O2"), ("g++", "-O0"), ("clang++", "-O2")])
def test_results_follow_the_calling_convention(dwprobe, guest, programs, cc, flags):
    prog = programs.compile("results.cc", cc=cc, flags=flags)
    specs = [f"{name}={name}%return r=$retval" for name in RESULTS]
    hits = hits_of(guest, prog, "--backend=bpf", *specs)
    # arm64 returns a float in a general register if it shares a structure with an integer.
    own = {"mixed": {"real": 3.5, "whole": 7}} if guest.kernel.arch == "arm64" else {}
    assert {hit["event"]: hit["args"]["r"] for hit in hits} == RESULTS | own
    for name in ("floats", "vector", "complex", "extended"):
        assert "[vector-register]" in dwprobe("sites", "-x", prog, f"{name}%return $retval").stdout


@pytest.mark.parametrize("flags", ["", "-N -l"])
def test_go_results_and_variables_on_the_heap(guest, programs, flags):
    prog = programs.build("go-values", f"go build -gcflags='{flags}' -o prog main.go") / "prog"
    line = line_of("go-values/main.go", "ON THE HEAP")
    hits = hits_of(
        guest, prog, "--backend=bpf", "main.escapes given", f"main.go:{line} given made",
        "main.narrow%return r=$retval", "main.several%return whole last n",
    )
    assert [hit["args"] for hit in hits] == [
        {"given": 5}, {"given": 105, "made": 11}, {"r": -3},
        {"whole": {"flag": 1, "end": -9}, "last": 9, "n": 9},
    ]


# On arm64, clang has not even computed the values by then.
@pytest.mark.parametrize("cc", ["gcc", pytest.param("clang", marks=pytest.mark.x86)])
def test_memory_is_as_the_earlier_lines_left_it(dwprobe, guest, programs, cc):
    prog = programs.compile("late-stores.c", cc=cc)
    spec = f"late-stores.c:{line_of('late-stores.c', 'AFTER TWO')} to->balance to->limit"
    (hit,) = hits_of(guest, prog, spec)
    assert hit["args"] == {"balance": 120, "limit": 40}
    # gcc has done the line's own store by then.
    said = dwprobe("sites", "-x", prog, f"{spec} to->fees").stdout
    assert ("[reordered]" in said) == (cc == "gcc")


@pytest.mark.parametrize("cc, flags", [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0")])
def test_a_slot_that_nothing_has_written_is_no_value(dwprobe, guest, programs, cc, flags):
    prog = programs.compile("late-stores.c", cc=cc, flags=flags)
    early, late = (f"late-stores.c:{line_of('late-stores.c', text)} size"
                   for text in ("NOT YET SET", "SET BY A CALLEE"))
    assert "[uninitialized]" in dwprobe("sites", "-x", prog, early).stdout
    assert [hit["args"] for hit in hits_of(guest, prog, late)] == [{"size": 5}]


@pytest.mark.parametrize("test, tags", [
    ('tag == "RIFF"', ["RIFF"]), ('tag != "RIFF"', ["ab"]),
    ('tag == "RIFFnobody" || tag == "ab"', ["ab"]),
])
def test_a_filter_sees_text_end_with_its_array(guest, programs, backend, test, tags):
    prog = programs.case("char-array-without-nul") / "prog"
    hits = hits_of(guest, prog, backend, "--if", test, "handle c->tag")
    assert [hit["args"]["tag"] for hit in hits] == tags


def test_a_stack_says_where_it_is_cut(guest, programs, backend):
    prog = programs.compile("deep-stacks.c")
    hits = hits_of(guest, prog, backend, "--stack", "leaf")
    assert [hit.get("stack_truncated") for hit in hits] == [None, "too-deep", "no-unwind-info"]
    assert [hit["stack"][-1]["function"] for hit in hits] == ["_start", "descend", "uncharted"]
    text = guest.run(f"dwprobe trace {backend} --stack -x {prog} leaf -- {prog}").stdout
    assert text.count("... (truncated: ") == 2


@pytest.mark.x86
def test_a_module_that_has_gone_keeps_its_frames_as_addresses(guest, backend):
    guest.run(f"dwprobe def --format=json -o dummy.json -m {guest.kernel.debug_module('dummy')} "
              "dummy_setup")
    (hit,) = trace(
        guest, backend, "--stack", "--symfs", guest.kernel.root, "--plan", "dummy.json", "--", "sh",
        "-c", "modprobe -d $KERNEL_ROOT dummy numdummies=1; rmmod dummy",
    ).hits
    callers = [frame for frame in hit["stack"][1:] if not frame["inlined"]]
    names = [frame["function"] for frame in callers]
    init = callers[names.index("alloc_netdev_mqs") + 1]
    assert init["run_address"] and init["binary"] in (None, "dummy") and "do_one_initcall" in names


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_a_tricky_value_is_right_or_missing(guest, programs, cc):
    right = {"widened": ("n", 1 << 28), "paired": ("n", 1 << 37), "multiplied": ("n", -1),
             "divided": ("n", -2), "by_three": ("n", -2), "left_over": ("n", -2),
             "looping": ("n", 3), "by_header": ("x", 20), "by_conditional": ("x", 20),
             "by_depth": ("x", 20)}
    prog = programs.build("traps", f"{cc} -g -O2 -Iinc -o prog traps.c") / "prog"
    specs = [f"{name}=traps.c:{line_of('traps/traps.c', f'/* {name} */')} $vars" for name in right]
    hits = hits_of(guest, prog, "--backend=bpf", *specs)
    assert {hit["event"] for hit in hits} == set(right)
    for hit in hits:
        name, value = right[hit["event"]]
        assert hit["args"].get(name) in (value, None), hit


def test_bytes_are_no_text_and_escapes_are_those_of_c(guest, programs):
    prog = programs.build("traps", "gcc -g -O2 -Iinc -o prog traps.c") / "prog"
    (hit,) = hits_of(guest, prog, r"paired station->mac e=('\a' + '\x1b' * 256 + '\101' * 65536)")
    assert hit["args"] == {"mac": [1, 0, 2], "e": 0x411b07}
