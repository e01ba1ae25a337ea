"""`path`, on functions whose source says which way each call takes, and on the kernel."""

import collections
import functools

import pytest

from harness.paths import FIXTURES
from harness.programs import line_of
from harness.tracing import trace

SOURCE = "paths.c"
FLAGS = "-pthread -fstack-protector-strong"
BUILDS = [("gcc", "-O2", "bpf"), ("clang", "-O2", "tracefs"), ("gcc", "-O0", "bpf")]
# The number of each line that has a comment such as /* merged: nine */, and the word "nine".
MARKS = {
    number: line.split("/* ")[1].split(": ")[1].removesuffix(" */")
    for number, line in enumerate((FIXTURES / SOURCE).read_text().split("\n"), 1)
    if "/* " in line and ": " in line and line.startswith("\t")
}


def source_line(file, number):
    return file.read_text().split("\n")[number - 1].strip()


def marks(call):
    return [MARKS[line["line"]] for line in call["lines"] if line["line"] in MARKS]


def decision(call):
    return call["decided_at"] and MARKS[call["decided_at"]["line"]]


def gaps(call):
    return [gap["reason"] for gap in call.get("gaps", [])]


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile(SOURCE, flags=f"-O2 {FLAGS}")


@pytest.fixture(scope="module")
def path(guest):
    return functools.partial(trace, guest, command="path")


@pytest.fixture(scope="module", params=BUILDS, ids="".join)
def calls(request, path, programs):
    """By function, in the order in which they ended. The glob also matches start-up code."""
    cc, level, backend = request.param
    prog = programs.compile(SOURCE, cc=cc, flags=f"{level} {FLAGS}")
    result = path(f"--backend={backend}", "-x", prog, "[!n_]*", "--", prog, status=3)
    assert "does not describe frame_dummy, so it is left out" in result.stderr
    by_function = collections.defaultdict(list)
    for call in result.hits:
        by_function[call["function"]].append(call)
    return by_function


def test_merged_returns_are_told_apart_and_the_canary_decides_nothing(calls):
    assert [(call["retval"], decision(call)) for call in calls["merged"]] == [
        (-22, "no length"), (-12, "nine"), (-22, "no type"), (5, "success")
    ]
    tests = ["no length", "format", "nine", "no type"]
    ran = [
        [*tests[:1], "first return"], [*tests[:3], "no memory"], [*tests, "second return"],
        [*tests, "success"],
    ]
    # A return that has no code of its own may be missing, but another is never named for it.
    for call, lines in zip(calls["merged"], ran):
        assert marks(call) in (lines, lines[:-1]) and not gaps(call)


def test_shared_clean_up_decides_nothing(calls):
    assert [(call["retval"], decision(call)) for call in calls["cleans_up"]] == 2 * [
        (-1, "negative"), (-2, "odd"), (0, "success")
    ]
    assert marks(calls["cleans_up"][2]) == ["negative", "odd", "success", "shared", "last"]
    assert [decision(call) for call in calls["cleans_up_void"]] == 2 * ["negative", "large"]
    assert [decision(call) for call in calls["scoped"] if call["retval"] == -1] == 2 * ["negative"]


def test_a_late_branch_that_chooses_the_result_decides(calls):
    assert [(call["retval"], decision(call)) for call in calls["decides_late"]] == [
        (-1, "large"), (0, "large")
    ]


def test_recursion(calls):
    assert [(call["retval"], marks(call)) for call in calls["depth"]] == [
        (0, ["test"]), *((levels, ["test", "descend", "back"]) for levels in (1, 2, 3))
    ]


def test_threads_inside_one_function_at_once(calls):
    ways = collections.Counter(
        (call["tid"] != call["pid"], call["retval"], *marks(call)) for call in calls["meets"]
    )
    assert ways == {(False, 0, "side"): 20, (True, 1, "side", "right"): 20}


def test_loops_and_switches(calls):
    (loop,) = calls["loops"]
    assert marks(loop) == 2 * ["test", "even", "test", "odd"] + ["test"]
    assert [(call["retval"], marks(call), decision(call)) for call in calls["chooses"]] == [
        (27, ["head", "one"], "head"), (-1, ["head"], "head")
    ]


def test_a_call_that_is_left_by_longjmp_ends_in_a_gap(calls):
    left, stayed = calls["is_left"]
    assert (left["retval"], marks(left)) == (None, ["jump"])
    assert left["gaps"] == [{"index": len(left["lines"]), "reason": "end-not-seen"}]
    assert (stayed["retval"], marks(stayed), gaps(stayed)) == (4, ["jump", "stays"], [])
    assert [call.get("never_returns") for call in calls["jump_if"]] == [True, None]


def test_inlined_copies(calls):
    assert [
        (MARKS[call["site"]["inlined_at"][0]["line"]], marks(call), decision(call), call["retval"])
        for call in calls["check"]
    ] == [
        ("first", ["negative", "refuse"], "negative", None),
        ("second", ["negative", "loop", "loop", "loop", "accept"], "loop", None),
    ]
    # What was inlined counts as the line that calls it.
    (caller,) = calls["checks_twice"]
    assert (marks(caller), caller["undecided"]) == (["first", "second"], "computed")


def test_blocks_that_cannot_be_probed(path, programs):
    prog = programs.compile(SOURCE, cc="gcc", flags=f"-O0 {FLAGS}")
    result = path("-x", prog, "hides", "--", prog, status=3)
    (call,) = result.hits
    assert (marks(call), decision(call)) == (["either", "inferred", "maybe", "end"], "maybe")
    (gap,) = call["gaps"]
    assert (gap["reason"], MARKS[call["lines"][gap["index"]]["line"]]) == ("unprobed", "end")
    assert "skipped 2 of" in result.stderr


def test_filters(path, prog):
    def kept(*args, status=3):
        result = path("-x", prog, *args, "merged len", "--", prog, status=status)
        return [(call["args"]["len"], call["retval"]) for call in result.hits]

    assert kept("--if", "$retval < 0") == [(0, -22), (9, -12), (5, -22)]
    assert kept("--if", "$retval == -EINVAL && len", "--backend=tracefs") == [(5, -22)]
    assert kept("--max-calls=2", status=None) == [(0, -22), (9, -12)]


def test_text_folds_loops(guest, prog):
    test, odd, even = (line_of(SOURCE, f"loops: {mark}") for mark in ("test", "odd", "even"))
    turn = f"{test} {odd - 1} {even} {test} {odd - 1} {odd}"
    result = guest.run(f"""dwprobe path -x {prog} 'loops turns' -- {prog}
        dwprobe path -x {prog} --listing loops -- {prog}""", status=3)
    heading, lines, decided, *listing = result.lines
    assert " loops turns=4 returned 4  (" in heading and f" ({turn})x2 {test} " in lines
    assert decided.endswith(f"{SOURCE}:{test}: {source_line(FIXTURES / SOURCE, test)}")
    assert f"{odd:8}\t\t\t\t{source_line(FIXTURES / SOURCE, odd)}" in listing
    assert "     ...  the last 6 lines ran 2 times" in listing


def test_lost_records_make_gaps_and_no_false_paths(path, prog, backend):
    result = path(backend, "--buffer-size=8", "-x", prog, "loops turns", "--", prog, 1500)
    assert result.lost > 0
    for call in result.hits:
        if not gaps(call):
            turns = call["args"]["turns"]
            assert marks(call) == (2 * ["test", "even", "test", "odd"])[:2 * turns] + ["test"]
        assert set(gaps(call)) <= {"lost", "start-not-seen"}


def test_do_mmap_tells_a_zero_length_from_a_missing_type(path, programs, kernel, kernel_source):
    prog = programs.compile("bad-mmap.c")
    result = path("-k", kernel.vmlinux, "--if", "$retval < 0", "do_mmap len", "--", prog)
    assert [
        (call["args"]["len"], call["retval"] - 2**64, gaps(call),
         source_line(kernel_source / call["decided_at"]["file"], call["decided_at"]["line"]))
        for call in result.hits
    ] == [(0, -22, [], "if (!len)"), (4096, -22, [], "switch (flags & MAP_TYPE) {")]


def test_one_dropped_packet_is_one_path(guest, path, kernel, kernel_source):
    """A SYN to a closed port is dropped, and the reset that answers it finds its socket."""
    guest.run("busybox ip link set lo up")
    knock = ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/9"]
    result = path("-k", kernel.vmlinux, "tcp_v4_rcv", "--", *knock, status=1)
    text = (kernel_source / "net/ipv4/tcp_ipv4.c").read_text().split("\n")
    syn, reset = ([text[line["line"] - 1].strip() for line in c["lines"]] for c in result.hits)
    drop = "sk_skb_reason_drop(sk, skb, drop_reason);"
    assert syn.count(drop) == 1 and drop not in reset
    assert syn.index("drop_reason = SKB_DROP_REASON_NO_SOCKET;") < syn.index(drop)
    assert not any(gaps(call) for call in result.hits)
