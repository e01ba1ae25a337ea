"""Which lines and functions of a program are measured, and which variables each can see."""

import collections
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator

from harness.command import run

from .programs import Program, expand

MAX_HITS = 1000  # a point that runs more often is left out
MAX_VALUES = 12


@dataclass
class Point:
    name: str
    file: str
    line: int
    function: str
    kind: str  # entry, or the kind of statement
    text: str
    count: int
    variables: list[str]
    values: dict[str, list[int]] = field(default_factory=dict)

    @property
    def where(self) -> str:
        base = os.path.basename(self.file)
        return f"{self.function}@{base}" if self.kind == "entry" else f"{base}:{self.line}"


@dataclass(frozen=True)
class Variable:
    name: str
    line: int
    is_integer: bool
    is_parameter: bool


def blank(text: str) -> str:
    """Blanks comments, literals and directives, keeping every position."""
    token = r'''/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|^[ \t]*#(?:\\\n|[^\n])*'''
    return re.sub(token, lambda m: re.sub(r"[^\n]", " ", m[0]), text, flags=re.S | re.M)


def mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w.])(?<!->){name}\b", text))


def _read_entries(binary: Path) -> dict[int, dict[str, str]]:
    entries: dict[int, dict[str, str]] = {}
    for row in run("readelf", "--debug-dump=info", binary).lines:
        if match := re.match(r" <(\d+)><(\w+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)", row):
            entry = entries[int(match[2], 16)] = {"depth": match[1], "tag": match[3]}
        elif match := re.match(r"\s+<\w+>\s+DW_AT_(\w+)\s*: (?:\(ind.*?\): )?(.*)", row):
            entry[match[1]] = match[2].strip()
    return entries


def _read_variables(binary: Path) -> dict[tuple[str, str], list[Variable]]:
    """By file and symbol, from the DWARF of an unoptimised build."""
    entries = _read_entries(binary)
    symbols = collections.defaultdict(list)
    for row in run("nm", "--defined-only", binary).lines:
        symbols[int(row.split()[0], 16)].append(row.split()[2])

    def follow(entry: dict[str, str], attribute: str) -> dict[str, str]:
        return entries[int(entry[attribute].strip("<>"), 16)]

    def is_integer(entry: dict[str, str]) -> bool:
        while "type" in entry:
            entry = follow(entry, "type")
            if entry["tag"] not in ("typedef", "const_type", "volatile_type"):
                return entry["tag"] == "enumeration_type" or (
                    entry["tag"] == "base_type" and "float" not in entry["encoding"])
        return False

    variables = collections.defaultdict(list)
    inlined_at = None  # the depth of an inlined call, whose variables are the callee's
    for entry in entries.values():
        if inlined_at and int(entry["depth"]) > inlined_at:
            continue
        inlined_at = int(entry["depth"]) if entry["tag"] == "inlined_subroutine" else None
        if entry["depth"] == "0":
            unit = entry["name"]
        elif entry["depth"] == "1":
            names = symbols[int(entry["low_pc"], 16)] if "low_pc" in entry else []
        elif entry["tag"] in ("variable", "formal_parameter"):
            if "abstract_origin" in entry and "location" in entry:
                entry = follow(entry, "abstract_origin")
            for symbol in names if {"name", "decl_line"} <= entry.keys() else []:
                variables[unit, symbol].append(Variable(
                    entry["name"], int(entry["decl_line"], 0), is_integer(entry),
                    entry["tag"] != "variable"))
    return variables


def _visible(lines: list[str], declared: list[Variable], line: int) -> list[str]:
    """The integer variables in scope before a line; those that it names come first."""
    found = {}
    for variable in sorted(declared, key=lambda variable: variable.line):
        if not variable.is_parameter:
            match = variable.line < line and re.search(rf"\b{variable.name}\b",
                                                       lines[variable.line - 1])
            # What a macro declares ends with it.
            if not match or re.match(r"\s*[A-Z_]+\(", lines[variable.line - 1]):
                continue
            between = "".join(lines[variable.line - 1:line - 1])[match.end():]
            # A loop's counter ends with the loop's own braces.
            is_counter = re.search(r"\bfor\s*\([^;]*$", lines[variable.line - 1][:match.start()])
            depth, lowest = 0, 1 if is_counter else 0
            if any((depth := depth + (1 if brace == "{" else -1)) < lowest
                   for brace in re.findall("[{}]", between)) or depth < lowest:
                continue
        found[variable.name] = variable.is_integer
    names = [name for name in found if found[name]]
    return sorted(names, key=lambda name: not mentions(lines[line - 1], name))[:MAX_VALUES]


def _preprocess(root: Path, program: Program, file: str) -> dict[int, str]:
    lines: dict[int, str] = collections.defaultdict(str)
    name, number = None, 0
    for row in run(*program.driver("gcc -E"), file, cwd=root).stdout.split("\n"):
        if match := re.match(r'# (\d+) "(.*)"', row):
            number, name = int(match[1]), match[2]
            continue
        if name == file:
            lines[number] += row
        number += 1
    return lines


def _ends_before_statement(code: str) -> bool:
    if not code.endswith(")"):
        return bool(re.search(r"(?:[;{}:]|\belse)$", code[-9:]))
    # The bracket may close a cast, and not a condition.
    depth, at = 1, len(code) - 1
    while depth and (at := at - 1) > 0:
        depth += {")": 1, "(": -1}.get(code[at], 0)
    return bool(re.search(r"\b(?:if|for|while)\s*$", code[:at][-20:]))


def _statement_kind(text: str, expanded: str, before: str) -> str | None:
    """What a line does, if it is one whole simple statement."""
    if (not re.fullmatch(r"[^;{}]+;", text) or text.count("(") != text.count(")")
            or not _ends_before_statement(before) or not re.match(r"[\w*(+-]", text)
            or before.count("(") != before.count(")") or re.match(r"\w+\s*:(?!:)", text)
            or expanded.count(";") != 1 or re.match(r"(?s).*\?[^;{}]*:$", before[-200:])
            or re.search(r"\b(if|else|for|while|do|switch|case|static)\b|[{}?]|&&|\|\|", expanded)):
        return None
    if re.match(r"(break|continue|goto)\b", text):
        return "jump"
    if re.match(r"return\b", text):
        return "return"
    without_casts = re.sub(r"\([\w\s*]+\)\s*\(", "(", expanded)
    if re.search(r"\b(?!sizeof\b)[A-Za-z_]\w*\)?\s*\(", without_casts):
        return "call"
    return "local" if re.match(r"([\w\s]+\**)?\s*\w+\s*([-+*/|&^<>]*=|\+\+|--)", text) else "store"


def _points_of_file(
    root: Path, program: Program, report: dict[str, Any],
    variables: dict[tuple[str, str], list[Variable]],
) -> Iterator[Point]:
    file = report["file"]
    lines = blank((root / file).read_text("latin-1")).splitlines(keepends=True)
    expanded = _preprocess(root, program, file)
    functions = {function["name"]: function for function in report["functions"]}
    # The instances of a template share their lines, which gcov counts apart.
    instances = collections.Counter(function["start_line"] for function in functions.values())

    def point(line: int, symbol: str, kind: str, count: int, names: list[str]) -> Iterator[Point]:
        function = functions[symbol]
        if 0 < count <= MAX_HITS and instances[function["start_line"]] == 1:
            # A spec has no place for a result type, which templates and conversions have.
            name = function["demangled_name"]
            name = symbol if re.search("<|operator ", name) else name
            yield Point("", file, line, name, kind, lines[line - 1].strip(), count, names)

    for symbol, function in functions.items():
        span = range(function["start_line"], function["end_line"] + 1)
        if brace := next((number for number in span if "{" in lines[number - 1]), None):
            names = [v.name for v in variables[file, symbol] if v.is_integer and v.is_parameter]
            yield from point(brace, symbol, "entry", function["execution_count"], names)
    for row in report["lines"]:
        line, symbol = row["line_number"], row.get("function_name")
        if symbol in functions and row["count"]:
            before = "".join(lines[functions[symbol]["start_line"] - 1:line - 1]).rstrip()
            if kind := _statement_kind(lines[line - 1].strip(), blank(expanded[line]), before):
                names = _visible(lines, variables[file, symbol], line)
                yield from point(line, symbol, kind, row["count"], names)


def find_points(root: Path, program: Program) -> list[Point]:
    """With their counts by gcov, but no values as yet."""
    binary = program.build(root, "gcc -O0 --coverage")
    run(*program.workload(root, binary), cwd=root)
    variables = _read_variables(binary)
    points: list[Point] = []
    for file in expand(root, program.probed):
        data = binary.with_name(f"prog-{Path(file).stem}.gcda")
        if data.exists():
            reports = json.loads(run("gcov", "--json-format", "--stdout", data, cwd=root).stdout)
            for report in reports["files"]:
                if report["file"] == file:
                    points.extend(_points_of_file(root, program, report, variables))
    for number, point in enumerate(points):
        point.name = f"p{number}"
    return points
