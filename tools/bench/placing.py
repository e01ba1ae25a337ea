"""How long it takes to place and remove thousands of kprobes with each backend, in the guest."""

from pathlib import Path

from harness import debian
from harness.command import quote, run
from harness.guest import Guest
from harness.paths import DWPROBE
from measure import print_row, start_table

REQUESTS = {
    "`spin_lock lock`, inlined": ["spin_lock lock"],
    "Entries of `tcp_*`": ["--no-inlines", "tcp_* $params"],
}
NOW = "date +%s.%N"


def time_run(guest: Guest, plan: Path, backend: str) -> tuple[float, float]:
    trace = quote("dwprobe", "trace", f"--backend={backend}", "--plan", plan, "--count", "-o",
                  "/dev/null")
    result = guest.run(f"{NOW}; {trace} -- {NOW} && {NOW}", timeout=1800)
    start, placed, end = map(float, result.lines)
    return placed - start, end - placed


def measure_placing(work: Path) -> None:
    kernel = debian.kernel()
    start_table("Placing and removing kprobes, in the guest", "Request", "Sites", "Placing: BPF",
                "tracefs", "Removing: BPF", "tracefs")
    with Guest(kernel, [work]) as guest:
        for number, (title, args) in enumerate(REQUESTS.items()):
            plan = work / f"placing{number}.json"
            defined = run(DWPROBE, "def", "--format=json", "-k", kernel.vmlinux, *args)
            plan.write_text(defined.stdout)
            nr_sites = sum(len(probe["sites"]) for probe in defined.json()["probes"])
            # Neither backend is to pay for reading the files first.
            guest.run(quote("dwprobe", "def", "--plan", plan) + " >/dev/null")
            bpf, tracefs = (time_run(guest, plan, backend) for backend in ("bpf", "tracefs"))
            times = bpf[0], tracefs[0], bpf[1], tracefs[1]
            print_row(title, f"{nr_sites:,}", *(f"{seconds:.1f} s" for seconds in times))
