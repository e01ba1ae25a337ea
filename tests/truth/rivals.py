"""Traces a program's points with gdb and with perf, for comparison."""

import json
import os
import re
import shlex
from contextlib import ExitStack, suppress
from pathlib import Path

from harness.command import run

from .points import Point
from .programs import INPUTS
from .score import Hit, Seen

TRACEFS = Path("/sys/kernel/tracing")
MAX_HITS = 100  # gdb's hits are slow


def with_gdb(root: Path, _: Path, command: list[str], points: list[Point]) -> dict[str, Seen]:
    # gdb does not find an inlined function by FILE:FUNCTION.
    (root / "gdb.in").write_text(json.dumps([
        (p.name, *((p.function, None) if p.kind == "entry" else (p.where, p.line)), list(p.values))
        for p in points]))
    (root / "gdb.out").unlink(missing_ok=True)
    run("gdb", "-q", "-nx", "-batch", "-ex", "set breakpoint always-inserted on",
        "-ex", f"set args {shlex.join(command[1:])}", "-x", INPUTS / "in-gdb.py", "-ex", "quit",
        command[0], cwd=root, timeout=900)
    return {
        name: Seen(set(record["flags"]), hits=[Hit(values) for values in record["hits"]])
        for name, record in json.loads((root / "gdb.out").read_text()).items()
    }


def _perf_definitions(root: Path, binary: Path, point: Point) -> list[list[str]]:
    def define(names: list[str]) -> list[list[str]]:
        # perf does not find FUNCTION@FILE in clang's DWARF 5.
        where = point.function if point.kind == "entry" else point.where
        done = run("perf", "--buildid-dir", root / "build-ids", "probe", "-x", binary,
                   "-D", " ".join([where, *names]), cwd=root, status=None)
        return [] if done.status else [row.split()[1:] for row in done.lines if row[:2] == "p:"]

    bare = define([])
    # One variable that perf cannot read fails the whole probe.
    names = [name for name in point.values if bare and define([name])]
    return (define(names) if names else []) or bare


def _control(text: str) -> None:
    # Opened to append, and so without the truncation that removes every event.
    handle = os.open(TRACEFS / "uprobe_events", os.O_WRONLY | os.O_APPEND)
    try:
        os.write(handle, text.encode())
    finally:
        os.close(handle)


def with_perf(root: Path, binary: Path, command: list[str], points: list[Point]) -> dict[str, Seen]:
    """Places what `perf probe -D` prints, under a group and in an instance of this run's own."""
    group, seen = f"dwprobe_truth_{os.getpid()}", {}
    instance = TRACEFS / "instances" / group
    with ExitStack() as undo:
        for point in points:
            for index, words in enumerate(_perf_definitions(root, binary, point)):
                seen[point.name], event = Seen(), f"{group}/{point.name}_{index}"
                # The kernel refuses some of what perf prints; the count may still be had.
                for attempt in (words, words[:1]):
                    with suppress(OSError):
                        _control(f"p:{event} {' '.join(attempt)}\n")
                        undo.callback(_control, f"-:{event}\n")
                        break
        instance.mkdir()
        undo.callback(instance.rmdir)
        (instance / "buffer_size_kb").write_text("32768")
        (instance / "trace_clock").write_text("mono")
        if (instance / "events" / group).exists():
            (instance / "events" / group / "enable").write_text("1")
        run(*command, cwd=root)
        text = (instance / "trace").read_text()
        for name, rest in re.findall(r": (p\d+)_\d+: \(\w+\)(.*)", text):
            values = re.findall(r"(\w+)=(-?(?:0x\w+|\d+))", rest)
            seen[name].hits.append(Hit({key: int(value, 0) for key, value in values}))
    return seen
