"""Shows each case of a cmocka program as a test of its own."""

import re
from functools import cached_property
from typing import Any, Iterator

import pytest

from .command import Result, run
from .paths import BUILD, ROOT


class UnitProgram(pytest.File):
    """Stands for one source file of tests/unit. Its program runs once, for all its cases."""

    def collect(self) -> Iterator[pytest.Item]:
        for name in re.findall(r"\bcmocka_unit_test\w*\(\s*(\w+)", self.path.read_text()):
            yield UnitCase.from_parent(self, name=name)

    @cached_property
    def result(self) -> Result:
        program = BUILD / self.path.relative_to(ROOT).with_suffix("")
        return run(program, status=None, cwd=ROOT, env={"CMOCKA_MESSAGE_OUTPUT": "stdout"})


class UnitCase(pytest.Item):
    def runtest(self) -> None:
        assert isinstance(self.parent, UnitProgram)
        result = self.parent.result
        passed = f"[       OK ] {self.name}" in result.lines
        # A leak fails the program after every case has passed.
        failed_as_a_whole = result.status != 0 and "[  FAILED  ]" not in result.stdout
        if not passed or failed_as_a_whole:
            pytest.fail(f"exit status {result.status}\n{result.stdout}{result.stderr}", False)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name
