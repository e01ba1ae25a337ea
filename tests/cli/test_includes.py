"""The check on the layout, which must refuse what it is there to refuse."""

import pytest

from harness.command import run
from harness.paths import ROOT


def check(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text if name.endswith("Build") else
                                   "".join(f'#include "{each}"\n' for each in text.split()))
    return run(ROOT / ".ci/includes.py", *files, cwd=folder, status=None)


def test_a_layer_may_drive_its_rooms(tmp_path):
    files = {"dso/a.c": "dso/a.h dso/elf/b.h", "dso/elf/b.c": "dso/a.h lib/c.h"}
    assert check(tmp_path, files).status == 0


@pytest.mark.parametrize("files, complaint", [
    ({"flow/a.c": "value/b.h"}, "flow/ may not include from value/"),
    ({"dso/x/a.c": "dso/y/b.h", "dso/y/b.c": "dso/x/a.h"}, "a circle"),
    ({"dso/x/a.c": "dso/hall.h", "dso/hall.h": "dso/x/a.h"}, "a circle"),
    ({"probe/a.c": "dso/internal.h"}, "private to dso/"),
    ({"dso/x/Build": "header := x.h", "dso/a.c": "dso/x/part.h"}, "include dso/x/x.h"),
    ({f"lib/{number}.c": "" for number in range(26)}, "holds 26 C files"),
])
def test_refusals(tmp_path, files, complaint):
    result = check(tmp_path, files)
    assert result.status == 1 and complaint in result.stderr
