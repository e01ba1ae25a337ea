"""The true counts and values of a program's points, from copies that log them."""

import array
import dataclasses
import hashlib
import json
import re
import shutil
from pathlib import Path

from harness.command import run
from harness.debian import locked
from harness.paths import CACHE

from .points import Point, blank, find_points
from .programs import INPUTS, Program

DECLARATION = "void truth_log(int, ...);"


def _instrument(path: Path, points: list[Point]) -> None:
    text = path.read_text("latin-1")
    lines, blanked = text.split("\n"), blank(text).split("\n")
    for point in points:
        words = [f"(long long){word}" for word in (point.name[1:], *point.variables)]
        log = f"truth_log({len(words)}, {', '.join(words)});"
        row, code = lines[point.line - 1], blanked[point.line - 1]
        start, end = len(code) - len(code.lstrip()), len(code.rstrip())
        if point.kind == "entry":
            start = code.index("{") + 1
        elif re.search(r"(?:\)|\belse)$", "".join(blanked[:point.line - 1]).rstrip()[-9:]):
            log, row = "{" + log, row[:end] + "}" + row[end:]
        lines[point.line - 1] = row[:start] + log + row[start:]
    linkage = "" if path.suffix == ".c" else 'extern "C" '
    path.write_text(linkage + DECLARATION + "\n#line 1\n" + "\n".join(lines), "latin-1")


def _read_log(root: Path, program: Program, points: list[Point], cc: str) -> list[list[list[int]]]:
    """The values at each hit of each point."""
    binary = program.build(root, f"{cc} -O0 -ftrivial-auto-var-init=pattern", [INPUTS / "logger.c"])
    run(*program.workload(root, binary), cwd=root)
    words, at = array.array("q", (root / "log").read_bytes()), 0
    hits: list[list[list[int]]] = [[] for _ in points]
    while at < len(words):
        end = at + 1 + len(points[words[at]].variables)
        hits[words[at]].append(words[at + 1:end].tolist())
        at = end
    return hits


def _agreed_points(root: Path, logged: Path, program: Program) -> list[Point]:
    points, kept = find_points(root, program), []
    for file in {point.file for point in points}:
        _instrument(logged / file, [point for point in points if point.file == file])
    logs = [_read_log(logged, program, points, cc) for cc in ("gcc", "clang")]
    for point, one, other in zip(points, *logs):
        if point.count == len(one) == len(other):
            columns = zip(point.variables, zip(*one), zip(*other))
            point.values = {name: list(a) for name, a, b in columns if a == b}
            kept.append(point)
    return kept


def load_truth(program: Program) -> tuple[Path, list[Point]]:
    """The source folder and the points, which are kept in the cache for as long as they hold."""
    home = CACHE / "truth" / f"{program.package}-{program.key}"
    root, logged, saved = home / "source", home / "logged", home / "truth.json"
    with locked(home):
        if not saved.exists():
            for folder in (root, logged):
                shutil.rmtree(folder, ignore_errors=True)
                program.unpack(folder)
            points = _agreed_points(root, logged, program)
            saved.write_text(json.dumps([dataclasses.asdict(point) for point in points]))
    return root, [Point(**point) for point in json.loads(saved.read_text())]


def sample(points: list[Point], limit: int) -> list[Point]:
    """The same lines and entries, up to the limit of each, on every run."""
    mixed = sorted(points, key=lambda point: hashlib.sha1(point.where.encode()).digest())
    return ([point for point in mixed if point.kind != "entry"][:limit]
            + [point for point in mixed if point.kind == "entry"][:limit])
