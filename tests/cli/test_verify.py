"""verify and sites --tree, on a program whose attributes say what is inlined."""

import re
import shutil

import pytest

from harness.command import run
from harness.paths import FIXTURES
from harness.programs import line_of

SOURCE = "inlining.c"
FLAGS = "-O2 -fno-inline-functions -fno-inline-small-functions"


def line(comment):
    return line_of(SOURCE, f"/* {comment} */")


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile(SOURCE, flags=FLAGS)


def callers(report):
    """Of the inlined copies, and of the calls that are left."""
    frames = [copy["inlined_at"][0] for copy in report["copies"] if copy["kind"] == "inlined"]
    return [sorted((f["function"], f["line"]) for f in each) for each in (frames, report["calls"])]


@pytest.mark.parametrize("more", ["", "-fPIC -shared", "-fPIC -shared -fno-plt"])
def test_copies_and_calls(dwprobe, programs, more):
    prog = programs.compile(SOURCE, flags=f"{FLAGS} {more}")
    result = dwprobe("verify", "--format=json", "-x", prog, "either")
    inlined, called = callers(result.json())
    everywhere = [("first", line("first: either")), ("second", line("second: either")),
                  ("third", line("third: tail call"))]
    # Another library may replace an exported function, so there it is never inlined.
    assert inlined == ([] if more else [everywhere[1]])
    assert sorted(inlined + called) == everywhere
    assert ("would miss 1 inlined call" in result.stderr) == (not more)
    checks = [check for copy in result.json()["copies"] for check in copy["checks"].values()]
    assert checks == [{"result": "passed"}] * (2 if more else 5)


def test_text(dwprobe, prog):
    rows = [row.split() for row in dwprobe("verify", "-x", prog, "either").lines]
    assert [row[0] for row in rows] == ["KIND", "body", "inlined", "call", "call", "the", "either:"]
    assert " ".join(rows[-2]) == "the count of its calls is exact"
    totals = " ".join(rows[-1][1:])
    assert totals == "1 inlined copy, 1 out of line, 2 direct calls; no check failed"


@pytest.mark.parametrize("function, caller, holds", [
    ("leaf", None, "inlined"),
    ("leaf", "main", "inlined"),
    ("apart", None, "not-inlined"),
    ("either", None, None),
    ("either", "second", "inlined"),
    ("either", "first", "not-inlined"),
    ("either", "third", "not-inlined"),
    ("either", "[fs]*", None),
    ("leaf", "first", "not-inlined"),
])
def test_expect(dwprobe, prog, function, caller, holds):
    for expected in ("inlined", "not-inlined"):
        result = dwprobe("verify", "--format=json", "-x", prog, f"--expect={expected}", function,
                         *(["--in", caller] if caller else []),
                         status=0 if expected == holds else 3)
        assert result.json()["ok"] == result.json()["as_expected"] == (expected == holds)
        assert ("error:" in result.stderr) == (expected != holds)


@pytest.mark.parametrize("args, status, message", [
    (["verify", "--expect=not-inlined", "--in=secnd", "either"], 1, "did you mean 'second'"),
    (["verify", "--expect=not-inlined", "eithr"], 1, "did you mean 'either'"),
    (["verify", "--expect=maybe", "either"], 2, "inlined or not-inlined"),
    (["verify", "either", "--", "true"], 2, "need --live"),
    (["verify", "either:2"], 2, "only a function"),
    (["verify", "--diff=missing", "either"], 1, "cannot read missing"),
    (["sites", "--tree", "either value"], 2, "only a function"),
    (["sites", "--tree", "--in=apart", "leaf"], 1, "no copy of leaf"),
    (["path", "frame_dummy"], 1, "does not describe frame_dummy"),
    (["path", "either%return"], 2, "whole function"),
    (["path", "either valu"], 1, "did you mean 'value'"),
    (["path", "--if=$retval < 0", "leaf"], 1, "cannot test $retval"),
    (["path", "--if=valu < 0", "either"], 2, "did you mean 'value'"),
])
def test_bad_requests(dwprobe, prog, args, status, message):
    assert message in dwprobe(args[0], "-x", prog, *args[1:], status=status).stderr


def test_without_dwarf_nothing_is_claimed(dwprobe, programs):
    prog = programs.compile(SOURCE, flags=f"{FLAGS} -g0")
    for args in (["verify", "--expect=not-inlined"], ["sites", "--tree"], ["path"]):
        assert "DWARF" in dwprobe(*args, "-x", prog, "either", status=1).stderr


def test_each_check_can_fail(dwprobe, tmp_path):
    source = shutil.copy(FIXTURES / SOURCE, tmp_path)
    assembly = run("gcc", "-g", *FLAGS.split(), "-S", "-o", "-", source).stdout

    def failures(name, text):
        (tmp_path / f"{name}.s").write_text(text)
        run("gcc", "-o", name, f"{name}.s", cwd=tmp_path)
        report = dwprobe("verify", "--format=json", "-x", tmp_path / name, "leaf", status=3).json()
        return {(copy["inlined_at"][-1]["function"], check) for copy in report["copies"]
                for check, found in copy["checks"].items() if found["result"] == "failed"}

    shifted = re.sub(r"(\.quad\t\.LBI\d+)", r"\1+1", assembly)
    assert failures("shifted", shifted) == {("main", "boundary"), ("third", "boundary")}
    short = assembly.replace(".size\tthird, .-third", ".size\tthird, 1")
    assert failures("short", short) == {("third", "symbol")}
    kept = (FIXTURES / SOURCE).read_text().split("\n")[:line("third: rare") - 1]
    (tmp_path / SOURCE).write_text("\n".join(kept))
    assert failures("stale", assembly) == {("third", "call_line")}


def test_diff_pairs_calls_whose_lines_have_moved(dwprobe, programs, prog, tmp_path):
    text = (FIXTURES / SOURCE).read_text().replace("\tapart(argc);", "\n\n\t")
    text = text.replace("\tif (value > 99)", "\n\tif (value > 99)")
    (tmp_path / SOURCE).write_text("\n" * 7 + text)
    new = programs.compile(tmp_path / SOURCE, flags=f"{FLAGS} -DFLATTEN_FIRST")
    report = dwprobe("verify", "--format=json", "-x", new, "--diff", prog, "[ael]*").json()
    changes = report["changes"]
    assert [(c["function"], c["caller"], c["old"], c["new"], c["old_line"]) for c in changes] == [
        ("apart", "main", "not-inlined", "absent", line("main: apart")),
        ("either", "first", "not-inlined", "inlined", line("first: either")),
    ]
    assert changes[1]["line"] == line("first: either") + 7
    back = dwprobe("verify", "-x", prog, "--diff", new, "either").lines
    assert re.fullmatch(r"either in first at \S+:\d+: inlined -> not-inlined", back[0])
    assert back[1:] == ["1 call site changed, 2 did not"]


def test_a_split_function_is_neither(dwprobe, kernel):
    """gcc inlines the head of do_softirq() into one caller, and calls the rest."""
    args = ["verify", "--format=json", "-k", kernel.vmlinux, "--in=__local_bh_enable_ip"]
    report = dwprobe(*args, "--expect=inlined", "do_softirq", status=3).json()
    inlined, called = callers(report)
    assert inlined == called and len(called) == 1 and report["calls"][0]["part"]


@pytest.mark.parametrize("cc, flags", [("gcc", FLAGS), ("clang", "-O0")])
def test_tree(dwprobe, programs, cc, flags):
    prog = programs.compile(SOURCE, cc=cc, flags=flags)

    def shape(node):
        return [(call["function"], call["call_line"], shape(call)) for call in node["inlined"]]

    (main,) = dwprobe("sites", "--tree", "--format=json", "-x", prog, "main").json()["copies"]
    leaves = [("leaf", line("branch: left"), []), ("leaf", line("branch: right"), [])]
    assert shape(main) == [("branch", line("main: branch"), leaves)]
    assert main["size"] > main["inlined"][0]["size"] > 0
    rows = dwprobe("sites", "--tree", "-x", prog, "main", "apart").lines
    assert [row.split("  at ")[0] for row in rows[1:4]] == ["`- branch", "   |- leaf", "   `- leaf"]
    assert rows[4].startswith("3 inlined calls, 2 deep")
    assert rows[-1] == "nothing was inlined into it"
