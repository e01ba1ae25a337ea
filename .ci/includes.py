#!/usr/bin/python3
"""includes.py FILE...: checks that the includes of these C files point one way.

A layer may use itself and those before it. Within a layer, no circle may lead through a sub-folder.
A folder whose Build file says `header := NAME` is one subject: outsiders include only that file.
"""

import re
import sys
from collections import Counter, defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Iterator, Optional

LAYERS = "include lib arch dso flow value dwarf probe trace,annotate,libdwprobe tools tests"
RANKS = {layer: rank for rank, peers in enumerate(LAYERS.split()) for layer in peers.split(",")}
MAX_C_FILES = 25


def includes(file: Path) -> Iterator[tuple[int, Path]]:
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if found := re.match(r'\s*#\s*include\s*"(.*)"', line):
            yield number, Path(found[1])


def sole_header(folder: Path) -> Optional[Path]:
    build = folder / "Build"
    found = build.exists() and re.search(r"^header := (.*)", build.read_text(), re.MULTILINE)
    return folder / found[1] if found else None


def complaint(file: Path, header: Path) -> Optional[str]:
    own, other = file.parts[0], header.parts[0]
    if own not in RANKS:
        return f"{own}/ has no rank in .ci/includes.py"
    if other not in RANKS or ".." in header.parts:
        return f"name {header} by its path from the top of the tree"
    if other != own and RANKS[other] >= RANKS[own]:
        return f"{own}/ may not include from {other}/"
    for folder in set(header.parents) - set(file.parents):
        if header.name == "internal.h" and folder == header.parent:
            return f"{header} is private to {folder}/"
        # A folder's own unit tests may look inside.
        if own != "tests" and sole_header(folder) not in (None, header):
            return f"{folder}/ is one subject: include {sole_header(folder)}"
    return None


def neighbours(file: Path, header: Path) -> tuple[str, str]:
    """The two as their common folder lists them: each is a file, or a sub-folder as a whole."""
    common = next(folder for folder in file.parents if folder in header.parents)
    depth = len(common.parts) + 1
    return str(Path(*file.parts[:depth])), str(Path(*header.parts[:depth]))


def check(files: list[Path]) -> Iterator[str]:
    uses: dict[str, dict[str, str]] = defaultdict(dict)
    for file in files:
        for number, header in includes(file):
            if why := complaint(file, header):
                yield f"{file}:{number}: {why}"
            elif file.parts[0] == header.parts[0] and file != header:
                user, used = neighbours(file, header)
                uses[user].setdefault(used, f"{file}:{number}: includes {header}")
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        circle = error.args[1][::-1]
        yield "a circle: " + " -> ".join(circle)
        yield from (uses[user][used] for user, used in zip(circle, circle[1:]))
    for folder, count in Counter(file.parent for file in files if file.suffix == ".c").items():
        if count > MAX_C_FILES:
            yield f"{folder}/ holds {count} C files, which is more than {MAX_C_FILES}"


if __name__ == "__main__":
    # The examples are built outside the tree too.
    faults = list(check([Path(name) for name in sys.argv[1:] if not name.startswith("examples/")]))
    sys.exit("\n".join(faults) or None)
