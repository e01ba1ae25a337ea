"""Measures dwprobe beside perf, gdb, eu-addr2line and bpftrace. `make bench` runs it.

The sections `hits` and `growth` place uprobes on their own programs; `placing` runs in the guest.
"""

import argparse
import functools
import os
import random
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from annotate import measure_annotate
from growth import measure_growth
from harness import debian
from harness.command import run
from harness.paths import BUILD, DWPROBE
from hits import measure_hits
from measure import CLEAR_CACHE, Command, Cost, measure, print_row, speedup, start_table
from placing import measure_placing

SEED = 1


@dataclass(frozen=True)
class Query:
    title: str
    ours: Command
    perf: Command
    gdb: Command
    cold_target: float
    warm_target: float
    memory_target: float = 0.5  # as a share of perf's


def gdb_command(binary: Path, places: list[str], *settings: str) -> Command:
    """gdb's nearest job, which is less: find every copy of a place, but no variable."""
    steps = [word for at in places for word in ("-ex", f"break {at}")]
    return ["gdb", "-nx", "-batch", *settings, *steps, binary]


class Bench:
    def __init__(self, work: Path) -> None:
        self.work = work
        self.vmlinux = debian.kernel().vmlinux

    def cold_and_warm(self, command: Command, stdin: Path | None = None) -> tuple[Cost, Cost]:
        cold = measure(self.work, command, CLEAR_CACHE, stdin)
        # It is the second query that builds the index.
        run(*command, stdin=stdin.read_text() if stdin else "")
        return cold, measure(self.work, command, stdin=stdin)

    @functools.cached_property
    def functions(self) -> list[tuple[str, int, int]]:
        """The kernel's global functions, with their addresses and sizes."""
        symbols = run("nm", "-S", self.vmlinux).stdout
        found = re.findall(r"(\w{16}) (\w{16}) T ([a-z]\w+)\n", symbols)
        return [(name, int(address, 16), int(size, 16)) for address, size, name in found]

    @functools.cached_property
    def specs(self) -> list[str]:
        """A seeded 1,000 functions that can be probed, each with its first parameter."""
        listed = run(DWPROBE, "funcs", "--format=json", "-k", self.vmlinux).json()["functions"]
        names = {name for name, _, _ in self.functions} & {
            entry["name"] for entry in listed if entry["bodies"] == 1 and not entry["inlined"]
        }
        define = [DWPROBE, "def", "--format=json", "-k", self.vmlinux]
        specs = []
        for name in random.Random(SEED).sample(sorted(names), len(names)):
            plan = run(*define, f"{name} $params", status=None)
            if plan.status:
                continue
            site = plan.json()["probes"][0]["sites"][0]
            if site["args"] and site["function"] == name and "fetch" in site["args"][0]:
                specs.append(f"{name} {site['args'][0]['name']}")
            if len(specs) == 1000:
                return specs
        raise RuntimeError(f"only {len(specs)} of the sampled functions can be probed")

    def kernel_query(self, title: str, specs: list[str], cold: float, warm: float) -> Query:
        definitions = [word for spec in specs for word in ("-D", spec)]
        # gdb has no lines that count from the start of a function.
        places = [re.sub(r"^(\w+):\d+$", r"\1", spec.split()[0]) for spec in specs]
        return Query(
            title,
            [DWPROBE, "def", "-k", self.vmlinux, *specs],
            ["perf", "probe", "-k", self.vmlinux, "--max-probes=2000", *definitions],
            gdb_command(self.vmlinux, places),
            cold, warm,
        )

    def file_line_spec(self) -> str:
        site = run(DWPROBE, "def", "--format=json", "-k", self.vmlinux, "vfs_read:11").json()
        return "{file}:{line} count".format(**site["probes"][0]["sites"][0])

    def ceph_query(self) -> Query:
        root = debian.unpack("ceph", "ceph-osd", "ceph-osd-dbg")
        binary = root / "usr/bin/ceph-osd"
        setting = f"set debug-file-directory {root}/usr/lib/debug"
        return Query(
            "ceph-osd: `PrimaryLogPG::do_op this`",
            [DWPROBE, "def", "--symfs", root, "-x", binary, "PrimaryLogPG::do_op this"],
            ["perf", "probe", "--symfs", root, "-x", binary, "-D", "do_op this"],
            gdb_command(binary, ["PrimaryLogPG::do_op"], "-iex", setting),
            6, 50, memory_target=1,
        )

    def compare(self, title: str, queries: list[Query]) -> None:
        start_table(
            title, "Query", "perf probe", "gdb", "Cold", "Warm", "Memory: perf", "Cold", "Warm"
        )
        for query in queries:
            perf, gdb = measure(self.work, query.perf), measure(self.work, query.gdb, limit=120)
            cold, warm = self.cold_and_warm(query.ours)
            limit = perf.megabytes * query.memory_target
            print_row(
                query.title, perf.time, gdb.time,
                speedup(perf, cold, query.cold_target), speedup(perf, warm, query.warm_target),
                perf.memory, cold.memory_within(limit), warm.memory_within(limit),
            )

    def kernel(self) -> None:
        self.compare("Kernel queries", [
            self.kernel_query(f"`{spec}`", [spec], cold, warm)
            for spec, cold, warm in [
                ("vfs_read count", 15, 95),
                ("tcp_sendmsg_locked:20 msg", 15, 95),
                (self.file_line_spec(), 15, 95),
                ("list_del entry", 10, 40),
            ]
        ])
        glob, one = "*@kernel/bpf/arraymap.c", self.kernel_query("", ["vfs_read count"], 0, 0)
        start_table("A file's functions", "Query", "perf probe for one function", "Warm")
        perf = measure(self.work, one.perf)
        warm = measure(self.work, [DWPROBE, "def", "-k", self.vmlinux, glob])
        print_row(f"`{glob}`", perf.time, speedup(perf, warm, 5))

    def batch(self) -> None:
        self.compare("Many specs", [self.kernel_query("100 specs", self.specs[:100], 200, 500)])

    def ceph(self) -> None:
        self.compare("Large C++, compressed", [self.ceph_query()])

    def where(self) -> None:
        start_table("Addresses to inline chains", "Addresses", "eu-addr2line -i -f", "Cold", "Warm")
        for count in (1, 100_000):
            chance = random.Random(SEED)
            picked = chance.choices([entry for entry in self.functions if entry[2]], k=count)
            addresses = self.work / "addresses"
            addresses.write_text(
                "".join(f"{start + chance.randrange(size):#x}\n" for _, start, size in picked)
            )
            addr2line = ["eu-addr2line", "-i", "-f", "-e", self.vmlinux]
            peer = measure(self.work, addr2line, stdin=addresses, limit=30)
            costs = self.cold_and_warm([DWPROBE, "where", "-k", self.vmlinux], addresses)
            print_row(f"{count:,}", peer.time, *(speedup(peer, cost, 1) for cost in costs))

    def growth(self) -> None:
        measure_growth(self.work, self.vmlinux, self.specs)

    def placing(self) -> None:
        measure_placing(self.work)

    def hits(self) -> None:
        measure_hits(self.work)

    def annotate(self) -> None:
        measure_annotate(self.work)

    def census(self) -> None:
        print("\n### Inlined parameters and grades of the kernel\n")
        print(run(BUILD / "tools/bench/census", self.vmlinux, debian.kernel_source(),
                  timeout=3600).stdout, end="")


SECTIONS = [
    Bench.kernel, Bench.batch, Bench.ceph, Bench.where, Bench.growth, Bench.placing, Bench.hits,
    Bench.annotate, Bench.census,
]


def describe_machine(vmlinux: Path) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else 'unknown'})")
    print(vmlinux.name)
    for peer in ("perf", "gdb", "eu-addr2line"):
        print(run(peer, "--version").lines[0])


def main() -> None:
    sections = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SECTION", help=f"of: {', '.join(sections)}")
    names = parser.parse_args().names or list(sections)
    if unknown := set(names) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")

    # The cache has to be on a real disk, as a user's is, and /tmp may not be.
    with tempfile.TemporaryDirectory(dir=BUILD) as work:
        bench = Bench(Path(work))
        os.environ["XDG_CACHE_HOME"] = work
        os.environ.pop("DEBUGINFOD_URLS", None)
        describe_machine(bench.vmlinux)
        for name in names:
            sections[name](bench)


if __name__ == "__main__":
    main()
