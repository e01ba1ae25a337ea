"""Times commands with hyperfine, and prints tables in Markdown."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from harness.command import run
from harness.paths import DWPROBE

Command = Sequence[object]
# A command that takes longer than this is timed once.
SLOW_SECONDS = 4
TIMED_OUT = 124
CLEAR_CACHE = [DWPROBE, "cache", "clear"]


@dataclass(frozen=True)
class Cost:
    seconds: float  # the best wall time: other work on the machine only ever adds to it
    megabytes: float  # peak resident memory
    was_stopped: bool = False  # then the time is only a lower bound

    @property
    def time(self) -> str:
        if self.was_stopped:
            return f"over {self.seconds:.0f} s"
        if self.seconds >= 1:
            return f"{self.seconds:.2f} s"
        return f"{self.seconds * 1000:.{1 if self.seconds < 0.1 else 0}f} ms"

    @property
    def memory(self) -> str:
        return f"{self.megabytes:.0f} MB"

    def memory_within(self, limit: float) -> str:
        return self.memory + (" (**misses**)" if self.megabytes > limit else "")


def shell_text(command: Command) -> str:
    return shlex.join(str(word) for word in command)


def measure(
    work: Path,
    command: Command,
    prepare: Command = ("true",),
    stdin: Path | None = None,
    limit: int = 900,
) -> Cost:
    """Fails if the command does. `prepare` runs, untimed, before each run."""
    text = shell_text(command) + (f" <{shlex.quote(str(stdin))}" if stdin else "")
    usage, report = work / "usage", work / "report.json"

    # The first run gives the memory, and fills the page cache.
    run(*prepare)
    timed = shell_text(["/usr/bin/time", "-q", "-f", "%e %U %S %M", "-o", usage, "timeout", limit])
    first = run("sh", "-c", f"{timed} {text} >/dev/null", status=None, timeout=2 * limit)
    wall, user, system, kilobytes = map(float, usage.read_text().split())
    # With only one run, waiting for a disk or for a CPU must not count against a peer.
    seconds = min(wall, user + system)
    if first.status == TIMED_OUT:
        return Cost(seconds, kilobytes / 1024, was_stopped=True)
    first.expect(0)
    if seconds <= SLOW_SECONDS or command[0] == DWPROBE:
        runs = 3 if seconds > 0.9 else 20
        run(
            "hyperfine", "--shell", "sh" if stdin else "none", "--runs", runs,
            "--prepare", shell_text(prepare), "--export-json", report, text,
            timeout=runs * limit,
        )
        seconds = json.loads(report.read_text())["results"][0]["min"]
    return Cost(seconds, kilobytes / 1024)


def speedup(peer: Cost, ours: Cost, target: float) -> str:
    ratio = peer.seconds / ours.seconds
    verdict = "target" if ratio >= target else "**misses**"
    bound = "over " if peer.was_stopped else ""
    return f"{ours.time}, {bound}{ratio:.{1 if ratio < 20 else 0}f}x ({verdict} {target:g}x)"


def print_row(*cells: object) -> None:
    print("|", " | ".join(str(cell) for cell in cells), "|", flush=True)


def start_table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|" + "---|" * len(columns))
