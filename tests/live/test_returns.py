"""Returns are probed at their instructions, through tail calls, and paired by their frames."""

import pytest

from harness.command import quote
from harness.paths import FIXTURES
from harness.programs import line_of
from harness.tracing import trace

BPF = "--backend=bpf"
TICK_NS = 300e6
ANSWER = "answer%return id length=reply->length filled r=$retval"


@pytest.fixture(scope="module", params=["gcc -O2", "clang -Os"])
def tails(programs, request):
    compiler, flags = request.param.split()
    return programs.compile("harm/tail-calls.c", cc=compiler, flags=flags)


@pytest.fixture(scope="module")
def gcc_tails(programs):
    return programs.compile("harm/tail-calls.c", cc="gcc")


@pytest.fixture(scope="module")
def frames(programs):
    return programs.compile("harm/frames.c", flags="-O2 -pthread")


def test_a_tail_call_ends_with_its_callee(each_guest, tails):
    """fill() is also called directly, once just where a longjmp has cut a call of answer() off."""
    result = trace(each_guest, BPF, "-x", tails, ANSWER, "--", tails, "answer")
    assert result.args == [
        {"id": 1, "length": 10, "filled": 1, "r": 1010},
        {"id": 2, "length": 20, "filled": 4, "r": 1020},
    ]
    assert "0 lost, 0 missed" in result.stderr and "warning" not in result.stderr


def test_inner_calls_end_first(guest, gcc_tails):
    specs = [f"{name}%return r=$retval" for name in ("outermost", "answer", "fill")]
    hits = trace(guest, BPF, "-x", gcc_tails, *specs, "--", gcc_tails, "answer").hits
    assert [(hit["event"], hit["args"]["r"]) for hit in hits[-3:]] == [
        ("fill__return", 1020), ("answer__return", 1020), ("outermost__return", 1020)
    ]


def test_the_result_of_a_tail_call_is_filtered_and_counted(guest, gcc_tails):
    (table,) = trace(
        guest, BPF, "--count", "--if", "r == 1020", "-x", gcc_tails, ANSWER,
        "--", gcc_tails, "answer",
    ).hits
    assert [row["count"] for row in table["counts"]] == [1]


def test_an_unknown_callee_leaves_an_exit_without_what_it_may_change(guest, tails):
    spec = "%return id length=reply->length r=$retval"
    result = trace(
        guest, BPF, "-x", tails, f"sometimes{spec}", f"dispatch{spec}", "--", tails, "dispatch"
    )
    assert result.args == [{"id": 2, "length": 2, "r": 1002}] + [
        {"id": 3, "length": None, "r": None}
    ] * 2
    for hit in result.hits[1:]:
        assert hit["unavailable"] == {"length": "tail-call", "r": "no-return-value"}
    assert result.stderr.count("the probe fires before") == 2


def test_tracefs_shows_the_exit_at_the_tail_call(guest, gcc_tails):
    result = trace(
        guest, "--backend=tracefs", "-x", gcc_tails, "answer%return filled r=$retval",
        "--", gcc_tails, "answer",
    )
    assert result.args == [{"filled": None, "r": None}] * 3


def test_each_of_many_mutual_tail_calls_keeps_its_parameters(each_guest, tails):
    result = trace(
        each_guest, BPF, "-x", tails, "even%return left text=text:string r=$retval",
        "--", tails, "mutual", 3000,
    )
    assert result.args == [
        {"left": left, "text": "abc" if left else "bc", "r": 7} for left in range(0, 3001, 2)
    ]


def test_a_callee_may_loop_back_to_its_entry(guest, gcc_tails):
    result = trace(
        guest, BPF, "-x", gcc_tails, "shrink%return number r=$retval",
        "--", gcc_tails, "shrink", 99,
    )
    assert result.args == [{"number": 99, "r": 6}]


def test_latency_and_paths_reach_through_a_tail_call(guest, gcc_tails):
    command = ["-x", gcc_tails, "doze", "--", gcc_tails, "doze", 300]
    (report,) = trace(guest, BPF, "--latency", *command).hits
    assert report["latency"][0]["min_ns"] >= TICK_NS
    calls = trace(
        guest, BPF, "-x", gcc_tails, "even left", "--", gcc_tails, "mutual", 4, command="path"
    ).hits
    assert [(call["args"]["left"], call["retval"]) for call in calls] == [(0, 7), (2, 7), (4, 7)]


@pytest.mark.parametrize("flags, results, missed", [
    ("", [106, 206, 306], 0),
    # arm64 jumps through a register, which is not followed.
    pytest.param("-fno-plt", [106, 206, 306], 0, marks=pytest.mark.x86),
    ("-DINTERPOSE -Wl,-z,now", [None] * 3, 0),
    # Only after the first call does the slot show whose function it is.
    ("-DINTERPOSE -Wl,-z,lazy", [None] * 2, 1),
])
def test_a_tail_call_through_the_plt(guest, programs, flags, results, missed):
    folder = programs.build("harm/interposed", f"""
        gcc -g -O2 -fPIC -shared {flags} -o libpack.so lib.c
        gcc {flags} -o prog main.c -L. -lpack -Wl,-rpath,'$ORIGIN'""")
    result = trace(guest, BPF, "-x", "libpack.so", "pack%return r=$retval", "--", "./prog",
                   cwd=folder)
    assert result.values("r") == results and f"0 lost, {missed} missed" in result.stderr


def test_returns_are_found_without_dwarf(guest, programs, backend):
    prog = programs.compile("harm/frames.c", flags="-O2 -pthread -g0")
    result = trace(guest, backend, "-x", prog, "serve%return r=$retval:s64", "--", prog, "fibers")
    assert result.values("r") == [10, 11]


def test_a_uretprobe_is_placed_when_asked_for(guest, gcc_tails, backend):
    result = trace(
        guest, backend, "--uretprobe", "-x", gcc_tails, "dispatch%return r=$retval",
        "--", gcc_tails, "dispatch",
    )
    assert result.values("r") == [1003] and "missed: unknown" in result.stderr


@pytest.mark.parametrize("how", ["fibers", "migrate"])
def test_fibers_are_paired_by_their_frames(guest, frames, backend, how):
    """Taken for nested, the first call would get the second's start, and last one tick."""
    (report,) = trace(
        guest, backend, "--latency", "--if", "r == 10", "-x", frames, "serve%return r=$retval",
        "--", frames, how,
    ).hits
    (serve,) = report["latency"]
    assert (serve["count"], serve["unpaired"]) == (1, 0) and serve["min_ns"] >= 2 * TICK_NS


def test_fibers_keep_their_parameters_and_paths(guest, frames):
    command = ["--", frames, "migrate"]
    result = trace(guest, BPF, "-x", frames, "serve%return id r=$retval", *command)
    assert result.args == [{"id": 0, "r": 10}, {"id": 1, "r": 11}]
    calls = trace(guest, "-x", frames, "serve id", *command[:2], "fibers", command="path").hits
    second_only = line_of("harm/frames.c", "the second only")
    assert [
        (call["args"]["id"], call["retval"], "gaps" in call,
         any(line["line"] == second_only for line in call["lines"]))
        for call in calls
    ] == [(0, 10, False, False), (1, 11, False, True)]


def test_a_longjmp_leaves_only_the_calls_that_it_cut_off_unpaired(guest, frames, backend):
    (report,) = trace(guest, backend, "--latency", "-x", frames, "descend", "--", frames,
                      "jump").hits
    (descend,) = report["latency"]
    assert (descend["count"], descend["unpaired"]) == (1, 3) and descend["min_ns"] >= TICK_NS


def test_goroutines_are_paired_while_their_stacks_move(guest, programs, backend):
    folder = programs.build("harm", "GOCACHE=$PWD/cache go build -o prog goroutines.go")
    (report,) = trace(guest, backend, "--latency", "-x", "prog", "main.wait", "--", "./prog",
                      cwd=folder).hits
    (wait,) = report["latency"]
    assert (wait["count"], wait["unpaired"]) == (3, 0)
    assert wait["min_ns"] >= TICK_NS and wait["max_ns"] >= 3 * TICK_NS


@pytest.mark.x86
def test_qemu_img_converts_an_image_while_its_coroutines_are_timed(guest, backend):
    qemu_img = "/usr/bin/qemu-img"
    result = guest.run(f"""set -e
        head -c 16M /dev/urandom >image.raw
        {quote("dwprobe", "trace", backend, "--latency", "--format=json", "-x", qemu_img)} \\
            bdrv_co_pwritev_part -- {qemu_img} convert -m 8 -W -O qcow2 image.raw image.qcow2
        {qemu_img} compare -q image.raw image.qcow2; rm image.raw image.qcow2""")
    (writes,) = result.json()["latency"]
    assert writes["count"] >= 8 and writes["unpaired"] == 0


@pytest.mark.x86
def test_a_plan_of_the_first_release_runs_on_return_instructions(every_guest):
    folder = FIXTURES / "released/0.1.0"
    result = trace(every_guest, BPF, "-x", "./prog", "--plan", "plan.json", "--", "./prog",
                   cwd=folder)
    assert [hit["args"] for hit in result.hits if hit["event"] == "order__return"] == [
        {"count": 0, "r": -1, "total": 0}, {"count": 1, "r": 6, "total": 2},
        {"count": 2, "r": 9, "total": 5},
    ]
    assert [args["number"] for args in result.args if "number" in args] == [0, 1, 2]
    assert "0 lost, 0 missed" in result.stderr
