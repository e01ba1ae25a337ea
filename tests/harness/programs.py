"""Builds the programs that the tests probe."""

import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .command import run
from .paths import CASES, FIXTURES

COMPILERS = {".c": "gcc", ".cc": "g++", ".S": "gcc"}


def line_of(source: str | Path, text: str) -> int:
    """The number of the only line that holds `text`. A relative path starts at tests/fixtures."""
    lines = (FIXTURES / source).read_text(errors="replace").split("\n")
    found = [number for number, line in enumerate(lines, 1) if text in line]
    if len(found) != 1:
        raise AssertionError(f"{len(found)} lines of {source} hold {text!r}")
    return found[0]


@dataclass(frozen=True)
class Case:
    """A program, a probe on it, and the hits that its source implies."""

    name: str
    build: str
    target: str
    spec: str
    expect: list[dict[str, Any]]
    needs: str | None
    is_honest: bool  # a value may also be unavailable

    @staticmethod
    def load(name: str) -> "Case":
        data = json.loads((CASES / name / "case.json").read_text())
        return Case(
            name, data["build"], data["target"], data["spec"], data["expect"], data.get("needs"),
            data.get("honest", False),
        )

    @staticmethod
    def all() -> list["Case"]:
        return [Case.load(path.parent.name) for path in sorted(CASES.glob("*/case.json"))]


class Programs:
    """Builds each program once per run, in a folder of its own. Do not change what it returns."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._tools: list[str] = []
        self._built: dict[object, Path] = {}

    def with_tools(self, commands: dict[str, str]) -> "Programs":
        """Another, in whose builds each of these names runs that shell text."""
        other, folder = Programs(self._root), self._new_folder("tools")
        for name, command in commands.items():
            (folder / name).write_text(f'#!/bin/sh\nPATH=${{PATH#*:}} exec {command} "$@"\n')
            (folder / name).chmod(0o755)
        other._tools = ["env", f"PATH={folder}:{os.environ['PATH']}", "RUSTC=rustc"]
        return other

    def compile(
        self, *sources: str | Path, flags: str = "-O2", cc: str | None = None, name: str = "prog"
    ) -> Path:
        """Compiles with -g and gives the output. A relative source starts at tests/fixtures."""
        key = (sources, flags, cc, name)
        if key not in self._built:
            paths = [FIXTURES / source for source in sources]
            output = self._new_folder(paths[0].stem) / name
            compiler = cc or COMPILERS[paths[0].suffix]
            run(*self._tools, compiler, "-g", "-o", output, *paths, *flags.split(),
                cwd=output.parent)
            self._built[key] = output
        return self._built[key]

    def build(self, folder: str | Path, script: str) -> Path:
        """Runs shell text in a copy of a folder (relative to tests/fixtures); gives the copy."""
        key = (folder, script)
        if key not in self._built:
            copy = self._new_folder(Path(folder).name)
            shutil.copytree(FIXTURES / folder, copy, dirs_exist_ok=True)
            run(*self._tools, "sh", "-ec", script, cwd=copy)
            self._built[key] = copy
        return self._built[key]

    def case(self, name: str) -> Path:
        """The folder in which a case of tests/cases is built."""
        return self.build(CASES / name, Case.load(name).build)

    def _new_folder(self, name: str) -> Path:
        folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self._root))
        folder.chmod(0o755)
        return folder
