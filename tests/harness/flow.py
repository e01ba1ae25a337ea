"""Flow graphs and refusals, as tests/tools/flow-graph prints them."""

from pathlib import Path
from typing import Any

from .command import run
from .paths import BUILD

TOOL = BUILD / "tests/tools/flow-graph"


def graphs(path: Path, glob: str, mode: str = "blocks", kind: str = "-x") -> list[dict[str, Any]]:
    return run(TOOL, kind, path, mode, glob).json_lines()


def graph(path: Path, name: str, mode: str = "blocks", kind: str = "-x") -> dict[str, Any]:
    (only,) = graphs(path, name, mode, kind)
    return only


def targets(function: dict[str, Any], kind: str) -> set[int]:
    """Where the function's edges of one kind lead."""
    return {to for block in function["blocks"] for edge, to in block["succs"] if edge == kind}


def exits(function: dict[str, Any]) -> list[str]:
    reached = (block["exit"] for block in function["blocks"] if block["reachable"])
    return sorted(kind for kind in reached if kind != "none")


def symbols(path: Path) -> dict[str, int]:
    lines = run("nm", "--defined-only", path).lines
    return {name: int(address, 16) for address, _, name in (line.split(" ", 2) for line in lines)}
