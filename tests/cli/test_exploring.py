"""`lines` and `vars`, their agreement with `def`, and errors that say what to try."""

import re
import shutil

import pytest

from harness.command import run
from harness.paths import FIXTURES
from harness.programs import line_of


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile("points.c")


def line(comment):
    return line_of("points.c", f"/* {comment} */")


def listed(dwprobe, prog, where):
    (listing,) = dwprobe("lines", "--format=json", "-x", prog, where).json()["listings"]
    return {entry["line"]: entry for entry in listing["lines"]}


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("function", ["labelled", "note"])
def test_lines_agrees_with_def(dwprobe, programs, cc, function):
    prog = programs.compile("points.c", cc=cc)
    lines = listed(dwprobe, prog, function)
    assert any(entry["sites"] for entry in lines.values())
    for number, entry in lines.items():
        for spec in f"points.c:{number}", f"{function}:{entry['offset']}":
            result = dwprobe("def", "--format=json", "-x", prog, spec, status=None)
            found = len(result.json()["probes"][0]["sites"]) if result.status == 0 else 0
            assert found == entry["sites"], spec


def test_lines_shows_the_source_and_takes_ranges(dwprobe, prog):
    lines = listed(dwprobe, prog, "note")
    assert lines[line("NOTE FIRST")]["text"] == "\tsink(tag); /* NOTE FIRST */"
    assert lines[line("NOTE FIRST")]["sites"] == 2
    first = line("FOR")
    assert list(listed(dwprobe, prog, f"points.c:{first}+2")) == [first, first + 1]
    assert list(listed(dwprobe, prog, f"points.c:{first}-{first + 2}"))[-1] == first + 2
    assert "[2 sites]" in dwprobe("lines", "-x", prog, "note").stdout
    assert "[2 sites]" not in dwprobe("lines", "-x", prog, "--in", "wrapper", "note").stdout


def test_lines_works_without_the_source(dwprobe, prog, tmp_path):
    source = shutil.copy(FIXTURES / "points.c", tmp_path)
    run("gcc", "-g", "-O2", "-o", tmp_path / "prog", source)
    (tmp_path / "points.c").unlink()

    def sites(program):
        lines = listed(dwprobe, program, "labelled")
        return {number: entry["sites"] for number, entry in lines.items() if entry["sites"]}

    # Only the text shows where a jump that has no code is taken.
    with_source = sites(prog)
    text = (FIXTURES / "points.c").read_text().split("\n")
    lost = with_source.items() - sites(tmp_path / "prog").items()
    assert all(re.match(r"\s*(goto|return|break|continue)\b", text[n - 1]) for n, _ in lost)
    assert sites(tmp_path / "prog").items() <= with_source.items()
    assert "-s DIR" in dwprobe("lines", "-x", tmp_path / "prog", "labelled").stderr


def test_vars_gives_the_innermost_variable_as_def_reads_it(dwprobe, prog):
    fetches = {}
    for place in "INNER", "OUTER":
        point = f"points.c:{line(place)}"
        (site,) = dwprobe("vars", "--format=json", "-x", prog, point).json()["sites"]
        (variable,) = site["variables"]
        assert (variable["name"], variable["type"]) == ("level", "long int")
        plan = dwprobe("def", "--format=json", "-x", prog, f"{point} level").json()
        assert variable.get("fetch") == plan["probes"][0]["sites"][0]["args"][0].get("fetch")
        fetches[place] = variable.get("fetch")
    assert fetches["INNER"] != fetches["OUTER"]


def test_vars_says_why_and_where(dwprobe, prog):
    result = dwprobe("vars", "--format=json", "--range", "--externs", "-x", prog, "labelled")
    variables = {entry["name"]: entry for entry in result.json()["sites"][0]["variables"]}
    assert variables["code"]["fetch"] == "%di:s64"
    assert variables["code"]["lines"]
    assert variables["reason"]["unavailable"] == "uninitialized"
    assert variables["total"]["fetch"].endswith("(%ip):s64")


@pytest.mark.parametrize("spec, caret, said", [
    ("labeled code", "^~~~~~~", "did you mean 'labelled'"),
    ("labelled cod", "         ^~~", "did you mean 'code'"),
    ("labelled:dorp", "         ^~~~", "did you mean 'drop'"),
    ("point.c:12", "^~~~~~~", "did you mean 'points.c'"),
    (f"points.c:{line('NO CODE')}", "         ^~", "the nearest lines that can be probed are"),
    ("labelled reason", "         ^~~~~~", "it can be read on lines"),
    ("labelled code->x", "               ^", "has no members"),
])
def test_errors_teach(dwprobe, prog, spec, caret, said):
    result = dwprobe("def", "-x", prog, spec, status=1)
    assert f"    {spec}\n    {caret}\n" in result.stderr
    assert said in result.stderr
    assert result.stdout == ""


def test_a_wrong_member_gets_a_suggestion(dwprobe, programs):
    prog = programs.compile("variables.c")
    result = dwprobe("def", "-x", prog, "inspect board->lable", status=1)
    assert "did you mean 'label'" in result.stderr
