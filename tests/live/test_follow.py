"""What decides a result, and `path --follow`: on a program that knows, and on the kernel."""

import functools
import json
import re
from pathlib import Path

import pytest

from harness.command import quote
from harness.failures import FAILURES
from harness.paths import FIXTURES
from harness.tracing import SHELL_HELPERS, trace

SOURCES = ["decisions.c", "decisions-library.c"]
MARKS = {
    (source, number): found[1]
    for source in SOURCES
    for number, line in enumerate((FIXTURES / source).read_text().split("\n"), 1)
    if (found := re.search(r"^\t.*/\* (.*) \*/$", line))
}
BUILDS = [("gcc", "-O2", "bpf"), ("clang", "-O2", "tracefs"), ("gcc", "-O0", "bpf")]
MORE_BUILDS = [("gcc", "-Os", "tracefs"), ("gcc", "-O3", "bpf"), ("clang", "-O0", "bpf")]
IN_CI = ["map-no-type", "accept-unheard", "xattr-in-module", "shutdown-file", "limit-above"]


def pytest_generate_tests(metafunc):
    """`make matrix` chooses a kernel, and runs them all."""
    is_matrix = metafunc.config.getoption("kernel")
    if "build" in metafunc.fixturenames:
        builds = BUILDS + MORE_BUILDS if is_matrix else BUILDS
        metafunc.parametrize("build", builds, ids="".join, scope="module")
    if "failure" in metafunc.fixturenames:
        metafunc.parametrize("failure", list(FAILURES) if is_matrix else IN_CI)


def mark(line):
    return line and MARKS.get((Path(line["file"]).name, line["line"]), line["line"])


def compile_program(programs, cc="gcc", level="-O2"):
    library = programs.compile(SOURCES[1], cc=cc, flags=f"{level} -shared -fPIC")
    return programs.compile(SOURCES[0], cc=cc, flags=f"{level} -Wl,--no-as-needed {library}")


def expectations(result):
    """The program prints them in each run. These are those of the last."""
    rows = [line.split("|") for line in result.stderr.split("\n") if line.count("|") == 3]
    return rows[max(number for number, row in enumerate(rows) if row == rows[0]):]


@pytest.fixture(scope="module")
def path(guest):
    return functools.partial(trace, guest, command="path")


@pytest.fixture(scope="module")
def prog(programs):
    return compile_program(programs)


@pytest.fixture(scope="module")
def followed(guest, path, programs, build):
    cc, level, backend = build
    if backend == "bpf":
        guest.require_bpf()
    prog = compile_program(programs, cc, level)
    result = path(f"--backend={backend}", "-x", prog, "--follow", "--repeat", "try_*", "--", prog,
                  status=3)
    assert len(result.hits) == len(expectations(result))
    return {row[0]: (row, call) for row, call in zip(expectations(result), result.hits)}


def test_each_result_has_the_decision_and_the_origin_that_its_source_implies(followed, build):
    found = {
        text: [
            call["function"], str(call["retval"]), mark(call["decided_at"]) or call["undecided"],
            mark(call.get("origin")) or call["stopped"]["reason"],
        ]
        for text, (_, call) in followed.items()
    }
    wanted = {text: [text.split("(")[0], *row[1:]] for text, (row, _) in followed.items()}
    cc, level, _ = build
    if level != "-O0":  # one unsigned comparison does for both tests
        wanted["try_joined_range(65)"][2:] = 2 * ["merged-tests"]
    if (cc, level) == ("clang", "-O2"):
        wanted["try_masking(-1)"][2:] = 2 * ["no-line"]
    assert found == wanted


def test_inlined_calls_and_callees_are_named(followed):
    calls = {text: call for text, (_, call) in followed.items()}
    inlined = calls["try_inlined(65)"]
    assert [(frame["function"], mark(frame)) for frame in inlined["decided_at"]["inlined_at"]] == [
        ("check_all", "inner call"), ("try_inlined", "outer call")
    ]
    assert [(mark(step), step.get("inlined")) for step in inlined["chain"]] == [
        ("outer call", None), ("inner call", True), ("inlined size", True)
    ]
    assert [
        (calls[text]["decided_at"]["kind"], calls[text]["decided_at"].get("callee"))
        for text in (
            "try_predicate(-1)", "try_null(2)", "try_pointer(2)",
            "try_pointer_call(&handlers[1], 0)")
    ] == [("test", "is_known"), ("test", "find"), ("call", "get"), ("call", "refuse")]
    assert [step["function"] for step in calls["try_passing(2)"]["chain"]] == ["try_passing", "get"]
    assert [step["function"] for step in calls["try_recursing(2)"]["chain"]] == [
        "try_recursing", *3 * ["descend"]
    ]
    assert calls["try_pointer_call(&handlers[1], 0)"]["origin"]["kind"] == "constant"


def test_compared_values(followed):
    def values(text):
        return followed[text][1]["origin"].get("values")

    assert values("try_early(1, 4)") == {"type": 4}
    assert values("try_joined(0, 7)") == {"second": 7}
    assert values("try_pointer(2)") == {"index": 2}
    # Without optimisation the pointer is loaded on the way, but the member is left in a register.
    assert values("try_member(&items[1])") in ({"item->flags": 0x100}, None)


def test_a_command_runs_once_unless_it_may_be_repeated(guest, prog):
    result = guest.run(f"dwprobe path -x {prog} --follow try_library -- {prog}", status=3)
    assert result.stdout.count("try_library(13)|") == 1
    assert "origin" not in result.stdout
    assert ("stopped in try_library, at its call of library_check: the command ended before"
            in result.stdout)


def test_a_running_process_is_followed_as_the_failure_recurs(guest, prog, backend):
    command = quote("dwprobe", "path", backend, "--follow", "try_pointer_call")
    result = guest.run(f"""{SHELL_HELPERS}
        before=$(state); {prog} 9000 & await prog /proc/$!/comm
        {command} -p $!; status=$?; kill $!
        [ "$(state)" = "$before" ] && exit $status""")
    heading, first, second, origin, values = result.lines
    assert "try_pointer_call returned -34" in heading
    assert (first.split()[0], second.split()[0]) == ("try_pointer_call", "check_sign")
    assert re.fullmatch(r"    origin at .*decisions.c:\d+: if \(value < 0\) .*", origin)
    assert values.strip() == "with value=-1"
    assert "going down into check_sign" in result.stderr


def test_if_says_what_a_failure_is(path, prog):
    result = path("-x", prog, "--follow", "--if", "$retval > 0", "try_pointer_call", "--", prog, 40)
    assert not result.hits
    result = path("-x", prog, "--follow", "--if", "$retval == 0", "find", "--", prog, status=3)
    assert [call["origin"]["function"] for call in result.hits] == ["find"]


def follow_system_call(guest, programs, call, name, *options):
    prog = programs.compile("failing-calls.c", flags="-O1 -static")
    command = quote("dwprobe", "path", "--format=json", *options, "--follow", "--repeat",
                    f"__x64_sys_{call}", "--", prog, name)
    # The first call makes its files, and teaches fuse that there are no attributes.
    script = f"{quote(prog, name)}; {command.replace('path', 'path -k $VMLINUX', 1)}"
    (record,) = map(json.loads, guest.run(script, timeout=120).lines)
    return record


@pytest.mark.on_source_kernel
def test_failing_system_calls(guest, programs, kernel_source, failure):
    wanted = FAILURES[failure]
    # Half of them do without the source.
    with_source = list(FAILURES).index(failure) % 2
    record = follow_system_call(guest, programs, wanted.call, failure,
                                *(["-s", kernel_source] if with_source else []))
    if wanted.is_out_of_reach:
        assert "origin" not in record and record["stopped"]["reason"] == "cannot-probe"
        return
    origin = record["origin"]
    assert (origin["file"], origin["line"] in wanted.lines(kernel_source)) == (wanted.file, True)
    assert (record["chain"][0]["function"], record["chain"][-1]["line"]) == (
        f"__x64_sys_{wanted.call}", origin["line"]
    )
