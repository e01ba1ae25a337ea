"""Runs libFuzzer on each target in turn. `make fuzz` builds it and starts this."""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from fuzz.seeds import REGRESSIONS, TARGETS, Seeds
from harness.programs import Programs
from harness.toy_kernel import put

LIMITS = ["-timeout=10", "-rss_limit_mb=2048", "-malloc_limit_mb=1024"]
# Its weighing of inputs takes a fifth of the time.
TUNING = ["-entropic=0"]


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(fuzzer: Path, target: str, seconds: int, seeds: Seeds, scratch: Path) -> bool:
    """Whether the target went for `seconds` without a finding."""
    folder = fuzzer.parent / target
    corpus = folder / "corpus"
    for number, seed in enumerate(seeds.of(target)):
        put(corpus / f"seed-{number}", seed)
    for known in (REGRESSIONS / target).glob("*"):
        put(corpus / known.name, known)
    before = cpu_seconds()
    with open(folder / "log", "wb") as log:
        status = subprocess.run(
            [fuzzer, corpus, f"-max_total_time={seconds}", f"-artifact_prefix={folder}/",
             "-print_final_stats=1", *LIMITS, *TUNING],
            cwd=seeds.prepare(scratch), stderr=log,
            env=os.environ | {"DWPROBE_FUZZ_TARGET": target},
        ).returncode
    runs = re.findall(rb"number_of_executed_units: (\d+)", (folder / "log").read_bytes())
    verdict = f"FAILED, see {folder / 'log'}" if status else "no finding"
    print(f"{target}: {int(runs[0]) if runs else 0} runs in {cpu_seconds() - before:.0f} "
          f"CPU seconds: {verdict}", flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuzzer", type=Path)
    parser.add_argument("seconds", type=int, help="for each target")
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(TARGETS)}; default: all")
    options = parser.parse_args()
    for unknown in set(options.targets) - set(TARGETS):
        parser.error(f"no target is called {unknown}; there are: {' '.join(TARGETS)}")
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        seeds = Seeds(Programs(Path(scratch)))
        passed = [
            fuzz(options.fuzzer.resolve(), target, options.seconds, seeds, Path(scratch) / target)
            for target in options.targets or TARGETS
        ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
