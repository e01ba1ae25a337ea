"""What all commands share: help, options, errors, spec files and output."""

import re

import pytest

from harness.command import quote, run
from harness.paths import DWPROBE, ROOT


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile("plans/parcels.c")


def test_every_command_has_help_with_examples(dwprobe):
    listing = dwprobe("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in listing.splitlines()]
    assert {"def", "sites"} <= set(names)
    for name in names:
        text = dwprobe(name, "--help").stdout
        assert text.startswith(f"Usage: dwprobe {name} ")
        assert f"dwprobe {name}" in text.split("Examples:")[1]
        assert dwprobe("help", name).stdout == text
        options = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)", text, re.M)
        spellings = [spelling for option in options for spelling in option if spelling]
        assert len(spellings) == len(set(spellings)), name


def test_version(dwprobe):
    assert re.fullmatch(r"dwprobe \d+\.\d+\.\d+", dwprobe("--version").lines[0])


@pytest.mark.parametrize(
    "args, message",
    [
        ([], "Usage: dwprobe"),
        (["sitse"], "did you mean 'sites'"),
        (["def"], "no spec"),
        (["def", "--strikt", "f"], "did you mean '--strict'"),
        (["def", "-Z", "f"], "unknown option '-Z'"),
        (["def", "f", "-x"], "--exec needs a value"),
        (["def", "--strict=1", "f"], "takes no value"),
        (["def", "--format=xml", "f"], "tracefs, json"),
        (["def", "--max-probes=-1", "f"], "a number from 1 up"),
        (["def", "-x", "a", "-x", "b", "f"], "given twice"),
        (["def", "-x", "a", "-k", "b", "f"], "cannot go with -k"),
        (["verify", "f", "--live", "--"], "no command follows"),
    ],
)
def test_bad_usage_exits_with_2(dwprobe, args, message):
    result = dwprobe(*args, status=2)
    assert message in result.stderr and not result.stdout


def test_the_caret_is_under_the_bad_part(dwprobe):
    lines = dwprobe("def", "größe\x1b x:u33", status=2).stderr.splitlines()
    assert lines[:3] == [
        "dwprobe: error: unknown type 'u33'",
        "    größe\\x1b x:u33",
        "                ^~~",
    ]


def test_an_unquoted_spec_gets_a_hint(dwprobe, prog):
    assert "'ship dock'" in dwprobe("def", "-x", prog, "ship", "dock", status=1).stderr


def test_spec_files_as_people_save_them(dwprobe, prog, tmp_path):
    expected = dwprobe("def", "-x", prog, "ship dock", "stamp fee").stdout
    specs = tmp_path / "specs"
    specs.write_bytes(b"\xef\xbb\xbfship\tdock # why\r\n\r\n  # both\r\nship\tdock\r\n stamp fee")
    assert dwprobe("def", "-x", prog, "--specs", specs).stdout == expected
    assert (
        dwprobe("def", "-x", prog, "ship dock", "--specs=-", stdin="stamp fee\n").stdout == expected
    )


def test_errors_in_a_spec_file_name_the_line(dwprobe, prog):
    args = ["def", "-x", prog, "--specs=-"]
    assert "stdin:3: " in dwprobe(*args, stdin="ship\n\nship x[\n", status=2).stderr
    assert "stdin:2: " in dwprobe(*args, stdin="ship\nnowhere\n", status=1).stderr
    assert "holds no spec" in dwprobe(*args, stdin="# nothing\n", status=1).stderr


def test_output_is_replaced_only_by_a_result(dwprobe, prog, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_text("precious\n" * 100)
    for path in (old, new):
        dwprobe("def", "-x", prog, "-o", path, "nowhere", status=1)
    assert old.read_text() == "precious\n" * 100 and not new.exists()
    assert not dwprobe("def", "-x", prog, "-o", old, "ship").stdout
    assert old.read_text() == dwprobe("def", "-x", prog, "ship").stdout


def test_output_never_replaces_a_binary(dwprobe, prog, tmp_path):
    copy = tmp_path / "prog"
    copy.write_bytes(prog.read_bytes())
    assert "ELF" in dwprobe("def", "-x", copy, "-o", copy, "ship", status=1).stderr
    assert copy.read_bytes() == prog.read_bytes()


def test_a_failed_write_is_a_failure(dwprobe, prog):
    assert "No space left" in dwprobe("def", "-x", prog, "-o", "/dev/full", "ship", status=1).stderr
    assert (
        "standard output" in run("sh", "-c", f"{quote(DWPROBE)} --help >/dev/full", status=1).stderr
    )


def test_colour_is_only_for_a_terminal(dwprobe, prog):
    command = quote(DWPROBE, "sites", "-x", prog, "ship dock")

    def on_terminal(**env):
        return run("script", "-qec", command, "/dev/null", env={"TERM": "xterm"} | env).stdout

    assert "\x1b[1m" in on_terminal()
    assert "\x1b[1m" not in on_terminal(NO_COLOR="1")
    assert "\x1b" not in dwprobe("sites", "-x", prog, "ship dock", env={"TERM": "xterm"}).stdout


def test_a_missing_library_names_its_package(tmp_path):
    (tmp_path / "Zydis").mkdir()
    (tmp_path / "Zydis/Zydis.h").write_text("/* as if it were too old */\n")
    result = run(ROOT / "tools/build/detect-features", env={"CPPFLAGS": f"-I{tmp_path}"}, status=1)
    assert "    apt-get install libzydis-dev" in result.stderr.splitlines()
