"""The flow graph has the edges that the source implies, and admits it when some may be missing."""

import bisect
import collections
import random

import pytest

from harness.command import run
from harness.flow import TOOL, exits, graph, graphs, symbols, targets

LIBC = "/lib/x86_64-linux-gnu/libc.so.6"
BUILDS = [
    (cc, f"{level} {layout}")
    for cc in ("gcc", "clang")
    for level in ("-O0", "-O1", "-O2")
    for layout in ("-pie -fPIC -fcf-protection -fuse-ld=lld", "-no-pie -fno-pic")
] + [("gcc", "-O2 -fno-plt"), ("gcc", "-O2 -static"), ("clang", "-Os")]


@pytest.fixture(params=BUILDS, ids=" ".join)
def shapes(request, programs):
    cc, flags = request.param
    program = programs.compile("flow/shapes.c", cc=cc, flags=flags)
    return lambda name: graph(program, name)


def assert_whole(function):
    assert (function["incomplete"], function["unreachable"]) == ("", 0), function["name"]


def test_switch_tables_give_each_case_and_no_more(shapes):
    cases = {"six_cases": 6, "six_cases_in_a_loop": 6, "six_cases_unchecked": 6}
    for name, count in (cases | {"twelve_cases_nested": 12, "threaded": 3}).items():
        function = shapes(name)
        assert function["incomplete"] == "", name
        assert len(targets(function, "switch")) == count, name


def test_calls_that_never_return_end_their_block(shapes):
    assert exits(shapes("three_dead_ends")) == ["never-returns"] * 3 + ["return"]
    assert set(exits(shapes("no_dead_end"))) == {"return"}


def test_a_second_return_from_setjmp_is_an_unknown_edge(shapes):
    assert "return twice" in shapes("comes_back")["incomplete"]


@pytest.mark.parametrize("cc, flags", BUILDS)
def test_ifunc_choices(programs, cc, flags):
    program = programs.compile("flow/shapes.c", cc=cc, flags=flags)
    addresses = symbols(program)
    choices = graph(program, "chosen", "ifunc")["choices"]
    assert sorted(choices) == sorted([addresses["slow"], addresses["fast"]])


@pytest.mark.parametrize(
    "cc, flags", [("gcc", "-O2"), ("clang", "-O2"), ("gcc", "-O2 -mindirect-branch=thunk")]
)
def test_tail_calls_are_exits(programs, cc, flags):
    function = graph(programs.compile("flow/shapes.c", cc=cc, flags=flags), "tail_calls")
    assert_whole(function)
    assert exits(function) == ["tail-call"] * 2


def test_a_cold_part_belongs_to_its_function(programs):
    program = programs.compile("flow/shapes.c")
    function = graph(program, "has_cold_part")
    assert_whole(function)
    assert symbols(program)["has_cold_part.cold"] in targets(function, "jump")
    assert graph(program, "has_cold_part.cold")["blocks"] == function["blocks"]


def test_a_cold_part_is_found_without_its_symbol(programs):
    whole, stripped = (
        graph(programs.compile("flow/throws.cc", flags=f"-O2 -rdynamic {strip}"), "catches")
        for strip in ("", "-s")
    )
    assert stripped == whole and stripped["incomplete"] == ""


@pytest.mark.parametrize("cc", ["g++", "clang++"])
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -static"])
def test_landing_pads_are_reached(programs, cc, flags):
    function = graph(programs.compile("flow/throws.cc", cc=cc, flags=flags), "catches")
    assert function["incomplete"] == ""
    assert len(targets(function, "exception")) == 1


@pytest.mark.parametrize(
    "script, name, count",
    [
        ("rustc -g -O cases.rs -o prog", "six_cases", 6),
        ("rustc -g cases.rs -o prog", "six_cases", 6),
        ("go build -o prog cases.go", "main.eightCases", 8),
    ],
)
def test_rust_and_go_tables(programs, script, name, count):
    function = graph(programs.build("flow", script) / "prog", name)
    assert_whole(function)
    assert len(targets(function, "switch")) == count


@pytest.mark.parametrize(
    "name, reason",
    [
        ("overlaps", "a jump into an instruction"),
        ("holds_data", "bytes that are no instruction"),
        ("computes_target", "an indirect jump"),
        ("enters_another", "a jump into other code"),
    ],
)
def test_what_cannot_be_followed_is_admitted(programs, name, reason):
    assert graph(programs.compile("flow/odd.S"), name)["incomplete"].startswith(reason)


def test_a_jump_over_a_lock_prefix_is_an_edge(programs):
    assert_whole(graph(programs.compile("flow/odd.S"), "skips_lock"))


def test_bytes_that_may_not_start_an_instruction_are_refused(programs):
    program = programs.compile("flow/odd.S")
    for name in ("overlaps", "holds_data"):
        first, *rest = (reason for _, reason in graph(program, name, "refusals")["refusals"])
        assert first == "none" and set(rest) == {"undecodable"}


def test_what_the_processor_does_is_in_the_graph(programs):
    program = programs.compile("flow/busy.cc", flags="-O2 -static")
    functions = {f["entry"]: f for f in graphs(program, "*") if not f["incomplete"]}
    blocks = sorted((b["start"], entry, b) for entry, f in functions.items() for b in f["blocks"])
    starts = [start for start, _, _ in blocks]

    def place(address):
        _, entry, block = blocks[bisect.bisect(starts, address) - 1]
        return (entry, block) if block["start"] <= address <= block["last"] else (None, None)

    taken = collections.Counter()
    for line in set(run(programs.compile("flow/step.c"), program).lines):
        source, target = (int(word, 16) for word in line.split())
        (function, block), (next_function, next_block) = place(source), place(target)
        assert not next_block or next_block["reachable"], line
        stays = function and function == next_function and target != function
        if stays and block["exit"] != "return" and block is not next_block:
            edges = {to: kind for kind, to in block["succs"]}
            assert source == block["last"] and target in edges, line
            taken[edges[target]] += 1
    assert taken["jump"] > 500 and taken["switch"] > 10


@pytest.mark.parametrize("source", ["flow/shapes.c", "flow/throws.cc"])
def test_damaged_code_and_tables_never_crash(programs, tmp_path, source):
    original = programs.compile(source).read_bytes()
    # Everything that is loaded lies before the compiler's name.
    loaded, chooser = range(0x300, original.index(b"GCC: (")), random.Random(1)
    used = [at for at in loaded if original[at]]
    for attempt in range(60):
        damaged = bytearray(original)
        for at in chooser.sample(used, 40):
            damaged[at] = chooser.choice([0, 0xFF, chooser.randrange(256)])
        (tmp_path / "prog").write_bytes(damaged)
        result = run(TOOL, "-x", tmp_path / "prog", "blocks", "*", status=None, timeout=20)
        assert result.status in (0, 1), (attempt, result.stderr)


def test_every_glibc_ifunc_has_choices():
    resolvers = graphs(LIBC, "*", "ifunc")
    assert len(resolvers) > 40
    # This one only runs start-up code, and chooses nothing.
    assert {r["name"] for r in resolvers if not r["choices"]} <= {"__x86_cacheinfo"}


@pytest.fixture(params=["kernel", "kernel61"])
def each_kernel(request):
    return request.getfixturevalue(request.param)


def incomplete_share(functions):
    return sum(bool(function["incomplete"]) for function in functions) / len(functions)


def test_nearly_all_graphs_of_glibc_are_complete():
    assert incomplete_share(graphs(LIBC, "*", "summary")) < 0.03


def test_nearly_all_graphs_of_a_kernel_are_complete(each_kernel):
    assert incomplete_share(graphs(each_kernel.vmlinux, "*", "summary", "-k")) < 0.005


def test_a_module_has_the_kernels_special_edges(each_kernel):
    functions = graphs(each_kernel.debug_module("kvm"), "*", kind="-m")
    assert incomplete_share(functions) < 0.005
    assert any(targets(function, "patched") for function in functions)
    assert any(targets(function, "exception") for function in functions)
    # Every return goes through an imported thunk, and looks like a tail call.
    kinds = collections.Counter(kind for function in functions for kind in exits(function))
    assert kinds["return"] > kinds["tail-call"] > 0


def test_a_warning_goes_on_and_a_bug_does_not(each_kernel):
    def after_traps(name):
        function = graph(each_kernel.vmlinux, name, kind="-k")
        refusals = graph(each_kernel.vmlinux, name, "refusals", "-k")["refusals"]
        traps = {address for address, reason in refusals if reason == "bug-trap"}
        assert_whole(function)
        ends = {block["last"] for block in function["blocks"] if block["exit"] == "never-returns"}
        return {"stops" if trap in ends else "goes on" for trap in traps}

    assert after_traps("drop_nlink") == {"goes on"}
    assert after_traps("clear_inode") == {"stops"}
