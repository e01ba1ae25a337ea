"""A source text that is not the one that was built is never used to choose a line."""

import pytest

from harness.command import run

TEXT = """\
volatile int sink;

__attribute__((noinline)) int work(int size)
{
	sink = size;
	if (size > 100)
		sink = -1;
	sink += size * 2;
	return sink;
}

int main(int argc, char **argv)
{
	return work(argc);
}
"""
PATTERN = "work;*sink += size*"
EDITS = {
    "line added above": "#include <stdio.h>\n" + TEXT,
    "line added inside": TEXT.replace("{\n", "{\n\tsink = 0;\n", 1),
    "line removed": TEXT.replace("\tsink = size;\n", ""),
    "lines swapped": TEXT.replace("\tsink = size;\n", "").replace(
        "\treturn sink", "\tsink = size;\n\treturn sink"),
    "cut short": TEXT[:TEXT.index("\nint main")],
}
SAVINGS = {
    "crlf": TEXT.replace("\n", "\r\n"), "mark": "\ufeff" + TEXT, "no last newline": TEXT.rstrip(),
}


@pytest.fixture(params=["gcc -O2", "gcc -O0", "clang -O2", "clang -O2 -gdwarf-4"])
def built(request, tmp_path):
    (tmp_path / "main.c").write_text(TEXT)
    run(*request.param.split(), "-g", "-o", "prog", "main.c", cwd=tmp_path)
    return tmp_path


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_fails_patterns_and_is_said_in_listings(dwprobe, built, edit):
    (built / "main.c").write_text(EDITS[edit])
    said = "main.c is not the text that prog was built from"
    assert said in dwprobe("sites", "-x", "prog", PATTERN, cwd=built, status=1).stderr
    assert said in dwprobe("lines", "-x", "prog", "work", cwd=built).stderr
    assert said in dwprobe("annotate", "-x", "prog", "work", cwd=built).stderr
    assert "main.c:8" in dwprobe("sites", "-x", "prog", "main.c:8", cwd=built).stdout


@pytest.mark.parametrize("saving", SAVINGS)
def test_saving_it_again_is_no_edit(dwprobe, built, saving):
    (built / "main.c").write_bytes(SAVINGS[saving].encode())
    assert "main.c:8" in dwprobe("sites", "-x", "prog", PATTERN, cwd=built).stdout
    assert not dwprobe("lines", "-x", "prog", "work", cwd=built).stderr


def test_a_checksum_shows_an_edit_that_moves_nothing(dwprobe, tmp_path):
    (tmp_path / "main.c").write_text(TEXT)
    run("clang", "-g", "-O2", "-o", "prog", "main.c", cwd=tmp_path)
    (tmp_path / "main.c").write_text(TEXT.replace("* 2", "* 3"))
    assert "checksum" in dwprobe("sites", "-x", "prog", PATTERN, cwd=tmp_path, status=1).stderr
