"""Runs `dwprobe trace` in a guest."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .command import quote
from .guest import Guest

BACKENDS = ["tracefs", "bpf"]

# For scripts: `start NAME ARGUMENT...` returns once the run records, with its ID in $tracer, its
# hits going to /tmp/NAME and its messages to /tmp/NAME.err. `state` shows all that tracefs holds.
SHELL_HELPERS = r"""
await() { for _ in $(seq 2400); do grep -qs "$1" "$2" && return; sleep 0.05; done; exit 124; }
start() {
    rm -f "/tmp/$1" "/tmp/$1.err"
    dwprobe trace --format=json "${@:2}" >"/tmp/$1" 2>"/tmp/$1.err" & tracer=$!
    await 'tracing [0-9]\|error' "/tmp/$1.err"; cat "/tmp/$1.err" >&2
}
state() { cat $TRACEFS/dynamic_events; ls $TRACEFS/instances; }
"""

# `ask N` has the server on descriptor N work once, and prints what it found.
SERVERS = r"""
serve() { rm -f in$1 out$1; mkfifo in$1 out$1; "${@:2}" <in$1 >out$1 & server=$!
          eval "exec $1>in$1 1$1<out$1"; }
ask() { echo >&$1; read -r -u 1$1 answer; echo "$answer"; }
"""


def runs(chosen: str | None, *more: str) -> list[tuple[str, str]]:
    """Pairs of a kernel and a backend: those of the `chosen` kernel, or else the usual ones."""
    versions = [chosen] if chosen else ["6.12", *more]
    pairs = [(version, backend) for version in versions for backend in BACKENDS]
    return pairs if chosen else [*pairs, ("6.1", "bpf")]


def spread(chosen: str | None, turn: int, *more: str) -> list[tuple[str, str]]:
    """The first of `runs` and, by turns, one other. `make matrix` chooses each kernel in full."""
    pairs = runs(chosen, *more)
    first = ("6.12", "bpf")
    others = [pair for pair in pairs if pair != first]
    return pairs if chosen else [first, others[turn % len(others)]]


@dataclass(frozen=True)
class Trace:
    hits: list[dict[str, Any]]
    stderr: str

    @property
    def args(self) -> list[dict[str, Any]]:
        return [hit["args"] for hit in self.hits]

    def values(self, name: str) -> list[Any]:
        return [args[name] for args in self.args]

    @property
    def grade(self) -> str:
        found = re.search(r"the count is ([a-z-]+)", self.stderr)
        return found[1] if found else "exact"

    @property
    def lost(self) -> int:
        (number,) = re.findall(r"(\d+) lost", self.stderr)
        return int(number)


def trace(
    guest: Guest, *args: object, status: int | None = 0, cwd: Path | None = None,
    command: str = "trace",
) -> Trace:
    """The hits of one run, or the calls of `path`. It must leave tracefs as it found it."""
    line = quote("dwprobe", command, "--format=json", "-o", "/dev/fd/9", *args)
    result = guest.run(
        f"""{SHELL_HELPERS}
        before=$(state)
        {line} 9>&1 >&2; status=$?
        [ "$(state)" = "$before" ] || {{ echo "left behind: $(state)" >&2; exit 99; }}
        exit $status""",
        status=status, cwd=cwd,
    )
    return Trace([json.loads(line) for line in result.stdout.split("\n") if line], result.stderr)


def grade_allows(grade: str, hits: int, events: int) -> bool:
    return hits == events or grade in ("unknown", "at-least" if hits < events else "at-most")


def assert_withheld(result: Trace, expected: list[dict[str, Any]]) -> None:
    """Each value is right or has a reason, and so is the count. Or the run is refused with one."""
    if len(result.hits) != len(expected) and result.grade != "exact":
        assert grade_allows(result.grade, len(result.hits), len(expected))
        return
    if not result.hits:
        assert re.search(
            r"error: (cannot read .* here: .* \([a-z-]+\)\n|.* has no code of its own)",
            result.stderr,
        )
        return
    assert len(result.hits) == len(expected)
    for hit, values in zip(result.hits, expected):
        assert hit["args"] == values | {name: None for name in hit.get("unavailable", {})}
