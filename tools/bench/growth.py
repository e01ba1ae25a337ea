"""What ten times the input costs."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Iterator, Sequence

from harness import huge
from harness.command import run
from harness.paths import DWPROBE
from measure import CLEAR_CACHE, Command, measure, print_row, start_table

FUNCTIONS_PER_UNIT = 50
MAX_GROWTH = 15
HUGE_SIZES = (300, 3000)
HUGE_QUERIES = [("annotate", "big"), ("lines", "big"), ("sites", "add%return"), ("verify", "add")]

Comparison = tuple[str, Sequence[Command]]


def generate(work: Path, units: int) -> Path:
    """A library in which every function has one inlined copy of `step`."""
    def build(unit: int) -> Path:
        source = work / f"unit{unit}.c"
        if not source.exists():
            source.write_text(
                "void sink(long);\n"
                "static inline void step(long by) { sink(by); sink(by + 1); }\n"
                + "".join(
                    f"void work_{unit}_{n}(long x) {{ sink({n}); step(x); sink(x); }}\n"
                    for n in range(FUNCTIONS_PER_UNIT)
                )
            )
            run("gcc", "-g", "-O2", "-fPIC", "-c", source, cwd=work)
        return source.with_suffix(".o")

    library = work / f"generated{units}.so"
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        run("gcc", "-shared", "-o", library, *pool.map(build, range(units)))
    return library


def many_functions(work: Path) -> Iterator[Comparison]:
    libraries = generate(work, 40), generate(work, 400)
    for title, spec in ("One function of 2,000", "work_1_1 x"), ("2,000 copies", "step by"):
        yield title, [[DWPROBE, "def", "-x", library, spec] for library in libraries]


def huge_functions(work: Path) -> Iterator[Comparison]:
    for shape, parts in (huge.branches, "branches"), (huge.straight, "lines"):
        programs = [huge.build(shape, size, "gcc", work) for size in HUGE_SIZES]
        for command, spec in HUGE_QUERIES:
            yield f"300 {parts}: `{command} {spec}`", [
                [DWPROBE, command, "-x", program, spec] for program in programs]


def samples(work: Path, program: Path) -> Comparison:
    recordings = []
    for rounds in 1_000_000, 10_000_000:
        recordings.append(work / f"{rounds}.data")
        run("perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", 10_000, "-o", recordings[-1],
            program, rounds)
    return "Samples", [[DWPROBE, "annotate", "--stdio", "-i", data, "big"] for data in recordings]


def processes(program: Path, running: ExitStack) -> Comparison:
    """They are stopped, so that only attaching to them is measured."""
    pids = []
    for _ in range(100):
        process = running.enter_context(subprocess.Popen([program, str(2**62)]))
        running.callback(process.kill)
        while "libc" not in Path(f"/proc/{process.pid}/maps").read_text():
            continue
        run("kill", "-STOP", process.pid)
        pids.append(str(process.pid))
    trace: Command = [DWPROBE, "trace", "--count", "--duration=1ms", "-x", program, "big", "-p"]
    return "10 processes", [[*trace, ",".join(pids[:count])] for count in (10, 100)]


def print_growth(work: Path, title: str, commands: Sequence[Command]) -> None:
    def verdict(ratio: float) -> str:
        return f"{ratio:.1f}x" + (" (**misses**)" if ratio > MAX_GROWTH else "")

    less, more = (measure(work, command, CLEAR_CACHE) for command in commands)
    print_row(
        title, f"{less.time}, {less.memory}", f"{more.time}, {more.memory}",
        verdict(more.seconds / less.seconds), verdict(more.megabytes / less.megabytes),
    )


def measure_growth(work: Path, vmlinux: Path, specs: list[str]) -> None:
    kernel: Command = [DWPROBE, "def", "-k", vmlinux]
    program = huge.build(huge.straight, 100, "gcc", work)
    start_table("Ten times the work, cold", "Input", "As it is", "Ten times", "Time", "Memory")
    for comparison in (*many_functions(work), *huge_functions(work), samples(work, program)):
        print_growth(work, *comparison)
    print_growth(work, "100 kernel specs", [[*kernel, *specs[:100]], [*kernel, *specs]])
    with ExitStack() as running:
        print_growth(work, *processes(program, running))
