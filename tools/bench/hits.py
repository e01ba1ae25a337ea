"""The cost of a hit, beside bpftrace. It places uprobes on a fixture of its own, and nothing else.

Costs are CPU time, so other load changes them little. The trap and the BPF program are charged to
the traced program. Without root or uprobes on this machine, it runs in the emulated guest.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import debian
from harness.command import quote, run
from harness.guest import Guest
from harness.paths import DWPROBE, TESTS
from harness.programs import Programs
from measure import print_row, start_table

MILLION = 1_000_000
ROUNDS = 7
# Memory is flat if more hits take less than this each. A record has 64 bytes.
FLAT_BYTES_PER_HIT = 2
# bpftrace announces itself before its probe is in place, and both tools read in batches.
SETTLE_SECONDS = 1.5
# As much buffer, for each CPU, as dwprobe has in all.
PEER_ENVIRONMENT = {"BPFTRACE_PERF_RB_PAGES": "4096"}


@dataclass(frozen=True)
class Tool:
    command: list[str]  # the process ID is added
    ready: str  # what it prints once it has started


@dataclass(frozen=True)
class Sample:
    program_ns: float  # for each hit
    tracer_ns: float
    megabytes: float
    seen: int


def cpu_ns(pid: int) -> int:
    threads = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)


def peak_megabytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def hits_in(output: Path) -> int:
    text = output.read_text()
    if timed := re.search(r"^hit: (\d+) (?:calls|values)", text, re.MULTILINE):
        return int(timed[1])
    counts = re.findall(r"^\s*(\d+)  exact |^@(?:\[.*\])?: (\d+)$", text, re.MULTILINE)
    # bpftrace's histograms have the count before each bar.
    counts += re.findall(r"()(\d+) \|", text)
    return sum(int(ours or theirs) for ours, theirs in counts) or text.count("weight")


def sample(tool: Tool, prog: Path, count: int, output: Path) -> Sample:
    pipe = subprocess.PIPE
    with (
        open(output, "w") as out,
        subprocess.Popen([prog, str(count)], stdin=pipe, stdout=pipe, text=True) as program,
        subprocess.Popen(
            [*tool.command, "-p", str(program.pid)], stdout=out, stderr=out,
            env=os.environ | PEER_ENVIRONMENT,
        ) as tracer,
    ):
        assert program.stdin and program.stdout
        try:
            while tool.ready not in output.read_text() and tracer.poll() is None:
                time.sleep(0.1)
            time.sleep(SETTLE_SECONDS)
            if tracer.poll() is not None:
                raise RuntimeError(f"{tool.command[0]} failed: {output.read_text()}")
            before = cpu_ns(tracer.pid)
            print(file=program.stdin, flush=True)
            seconds = float(program.stdout.readline())
            time.sleep(SETTLE_SECONDS)
            spent, megabytes = cpu_ns(tracer.pid) - before, peak_megabytes(tracer.pid)
            # Both tools end with the program. bpftrace can miss a SIGINT.
            program.communicate()
            tracer.wait(timeout=60)
        finally:
            tracer.kill()
    return Sample(seconds * 1e9 / count, spent / count, megabytes, hits_in(output))


def verdict(is_met: bool) -> str:
    return "target" if is_met else "**misses**"


def compare(title: str, ours: Tool, peer: Tool, prog: Path, count: int, output: Path) -> None:
    """The tools take turns, so that other load on the machine falls on both."""
    rounds = [[sample(tool, prog, count, output) for tool in (ours, peer)] for _ in range(ROUNDS)]
    cells, totals = [], []
    for samples in zip(*rounds):
        program = statistics.median(each.program_ns for each in samples)
        tracer = statistics.median(each.tracer_ns for each in samples)
        lost = max(count - each.seen for each in samples)
        cells.append(f"{program:.0f} + {tracer:.0f} ns, {lost} lost")
        totals.append(program + tracer)
    ratio = totals[0] / totals[1]
    print_row(title, *cells, f"{ratio:.2f} ({verdict(ratio <= 1)} 1)")


def hit_ever_more(title: str, tool: Tool, prog: Path, count: int, output: Path) -> None:
    start_table(title, "Hits", "Lost", "Peak memory", "Growth for each hit")
    first = None
    for total in (count, 4 * count):
        result = sample(tool, prog, total, output)
        lost, growth = total - result.seen, ""
        if first:
            size = (result.megabytes - first.megabytes) * 2**20 / (total - count)
            growth = f"{size:.1f} bytes ({verdict(size < FLAT_BYTES_PER_HIT)} {FLAT_BYTES_PER_HIT})"
        first = first or result
        print_row(
            f"{total:,}", f"{lost} ({verdict(not lost)} 0)", f"{result.megabytes:.0f} MB", growth
        )


def measure_here(prog: Path, count: int) -> None:
    def ours(*args: str) -> Tool:
        return Tool([str(DWPROBE), "trace", "--backend=bpf", "-x", str(prog), *args], "tracing ")

    def peer(action: str, more: str = "") -> Tool:
        return Tool(["bpftrace", "-e", f"uprobe:{prog}:hit {{ {action} }} {more}"], "Attaching")

    def timing_peer(end: str) -> Tool:
        return peer("@t[tid] = nsecs", f"{end} /@t[tid]/ "
                    "{ @ = hist(nsecs - @t[tid]); delete(@t[tid]); }")

    stream, by_key = ours("hit number item->weight"), ours("--by", "number & 63", "hit")
    same_fields = peer(
        r'printf("%llu %s[%d] hit: number=%ld weight=%ld\n", '
        "nsecs, comm, tid, arg0, *(int64 *)arg1)"
    )
    print("\n" + run("bpftrace", "--version").lines[0])
    with tempfile.TemporaryDirectory() as work:
        output = Path(work) / "output"
        start_table(
            f"CPU time per hit on Linux {os.uname().release}: in the program + in the tracer",
            f"{count:,} hits", "dwprobe", "bpftrace", "Ratio",
        )
        compare("Counting", ours("--count", "hit"), peer("@ = count()"), prog, count, output)
        for title, tool, other in [
            ("Counting by a number", by_key, peer("@[arg0 & 63] = count()")),
            ("Counting by a string", ours("--by", "item->name:string", "hit"),
             peer("@[str(*(uint64 *)(arg1 + 8))] = count()")),
            ("A histogram", ours("--hist", "number", "hit"), peer("@ = hist(arg0)")),
            ("Latency", ours("--latency", "hit"), timing_peer(f"uprobe:{prog}:hit_return")),
            ("Latency, with `--uretprobe`", ours("--latency", "--uretprobe", "hit"),
             timing_peer(f"uretprobe:{prog}:hit")),
            ("Latency, beside a uretprobe", ours("--latency", "hit"),
             timing_peer(f"uretprobe:{prog}:hit")),
            ("Streaming", stream, same_fields),
        ]:
            compare(title, tool, other, prog, count, output)
        hit_ever_more("Streaming to a file", stream, prog, count, output)
        hit_ever_more("Counting by a number", by_key, prog, count, output)


def measure_hits(work: Path) -> None:
    prog = Programs(work).compile("trace-bench.c")
    # Debian's bpftrace probes only where a function starts, so the return instruction becomes one.
    plan = json.loads(run(DWPROBE, "def", "--format=json", "-x", prog, "hit%return").stdout)
    offset = plan["probes"][0]["sites"][0]["offset"]
    prog = Programs(work).compile("trace-bench.c", flags=f'-O2 -DRETURN_AT="{offset}"')
    if os.geteuid() == 0 and Path("/sys/bus/event_source/devices/uprobe").exists():
        measure_here(prog, MILLION)
        return
    command = quote(
        "env", f"PYTHONPATH={TESTS}", f"DWPROBE_BUILD={DWPROBE.parent}", sys.executable, "-B",
        Path(__file__).resolve(), prog, MILLION // 20,
    )
    with Guest(debian.kernel(), [work]) as guest:
        print(guest.run(command, timeout=3600).stdout, end="")


if __name__ == "__main__":
    measure_here(Path(sys.argv[1]), int(sys.argv[2]))
