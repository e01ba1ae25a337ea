"""Runs commands on this machine."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

# What the sanitizers exit with, so that a finding never passes for an ordinary failure.
SANITIZER_STATUS = 99


@dataclass(frozen=True)
class Result:
    command: str
    status: int
    stdout: str
    stderr: str

    def expect(self, status: int | None) -> "Result":
        """Fails unless the command exited with `status`. None accepts any."""
        if status is not None and self.status != status:
            raise AssertionError(
                f"exit status {self.status}, not {status}, from: {self.command}\n"
                f"stdout: {self.stdout[-3000:]}\nstderr: {self.stderr[-3000:]}"
            )
        return self

    @property
    def lines(self) -> list[str]:
        return self.stdout.splitlines()

    def json(self) -> Any:
        return json.loads(self.stdout)

    def json_lines(self) -> list[Any]:
        return [json.loads(line) for line in self.stdout.split("\n") if line]


def run(
    *args: object,
    status: int | None = 0,
    cwd: Path | None = None,
    env: Mapping[str, object] | None = None,
    stdin: str = "",
    timeout: float = 300,
) -> Result:
    """Runs a command, with `env` added to the environment, and checks its exit status."""
    argv = [str(arg) for arg in args]
    added = {name: str(value) for name, value in (env or {}).items()}
    done = subprocess.run(
        argv, cwd=cwd, env=os.environ | added, input=stdin.encode(), capture_output=True,
        timeout=timeout,
    )
    return Result(
        shlex.join(argv), done.returncode, decode(done.stdout), decode(done.stderr)
    ).expect(status)


def decode(output: bytes) -> str:
    return output.decode(errors="surrogateescape")


def quote(*args: object) -> str:
    """The arguments as shell text."""
    return shlex.join(str(arg) for arg in args)
