"""The command line. It places uprobes on this machine, on the programs that it has built."""

import argparse
import collections
import dataclasses
import json
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import truth
from harness.command import run
from harness.debian import locked
from harness.paths import CACHE, DWPROBE, ROOT

from . import rivals
from .oracle import load_truth, sample
from .ours import Dwprobe
from .points import Point
from .programs import PROGRAMS
from .score import Seen, Verdict, judge, summary, tally_counts, values_that_are

Tool = Callable[[Path, Path, list[str], list[Point]], dict[str, Seen]]

BUILDS = {
    "gcc-O0": "gcc -O0",
    "clang-O0": "clang -O0",
    "gcc-O2": "gcc -O2",
    "clang-O2": "clang -O2",
    "gcc-lto": "gcc -O2 -flto",
}
# The most values that may be silently wrong, in percent of those given.
TARGETS = {"gcc-O0": 0, "clang-O0": 0, "gcc-O2": 0.25, "clang-O2": 0.25, "gcc-lto": 0.4}
# In percent: the most silent miscounts among the points graded exact; the least of all points that
# are graded exact and right; the most lines that are refused.
COUNT_TARGETS = {"gcc-O0": (0, 0, 100), "clang-O0": (0, 0, 100), "gcc-O2": (0.5, 75, 8),
                 "clang-O2": (1, 55, 22), "gcc-lto": (1, 62, 13)}
# Withholding is no cure: so many percent of the values that the release got right must stay.
RELEASE, LEAST_KEPT = "91b3d8c", 97


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("make truth TRUTH=", description=truth.__doc__)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--builds", nargs="+", choices=BUILDS, help="default: those with -O2")
    parser.add_argument("--build", action="append", default=[], metavar="NAME='CC FLAGS'",
                        help="a build of your own; may be repeated")
    parser.add_argument("--points", type=int, default=600, metavar="N",
                        help="at most N lines and N functions a program (default: %(default)s)")
    parser.add_argument("--rivals", type=int, metavar="N",
                        help="set dwprobe beside gdb and perf, on N lines and N functions")
    parser.add_argument("--no-release", action="store_true",
                        help="do not compare with the last release")
    parser.add_argument("--details", type=Path, metavar="DIR",
                        help="write the verdict on each point there, as JSON")
    return parser.parse_args()


def build_release() -> Path:
    home = CACHE / "truth" / f"dwprobe-{RELEASE}"
    with locked(home):
        if not (home / "Makefile").exists():
            run("git", "archive", "-o", home / "source.tar", RELEASE, cwd=ROOT)
            run("tar", "xf", "source.tar", cwd=home)
        run("make", "-j2", "O=build", "build/dwprobe", cwd=home, timeout=1200)
    return home / "build/dwprobe"


def count_values(verdicts: dict[str, list[Verdict]]) -> collections.Counter[str]:
    right = values_that_are("right", verdicts["dwprobe"])
    before = values_that_are("right", verdicts.get("release", []))
    return collections.Counter(
        right=len(right), wrong=len(values_that_are("SILENT", verdicts["dwprobe"])),
        before=len(before), kept=len(right & before))


def report(label: str, build: str, values: collections.Counter[str]) -> bool:
    """Whether the targets are met."""
    given = values["right"] + values["wrong"]
    wrong = 100 * values["wrong"] / max(given, 1)
    kept = 100 * values["kept"] / values["before"] if values["before"] else None
    is_met = build not in TARGETS or (
        given > 0 and wrong <= TARGETS[build] and (kept is None or kept >= LEAST_KEPT))
    print(f"{label:9} {build:10} {values['wrong']} of {given} values silently wrong ({wrong:.2f}%)"
          + (f", {kept:.1f}% of the release's right ones kept" if kept is not None else "")
          + ("" if is_met else ": TARGET MISSED"))
    return is_met


def report_counts(label: str, build: str, counts: collections.Counter[str]) -> bool:
    silent, sure, refused = (
        100 * counts[part] / max(counts[whole], 1) for part, whole in
        (("miscounted", "graded_exact"), ("sure", "points"), ("refused", "lines")))
    most_silent, least_sure, most_refused = COUNT_TARGETS.get(build, (100, 0, 100))
    is_met = silent <= most_silent and sure >= least_sure and refused <= most_refused
    print(f"{label:9} {build:10} {counts['miscounted']} silent miscounts for "
          f"{counts['graded_exact']} graded exact ({silent:.2f}%), {sure:.1f}% of "
          f"{counts['points']} points exact and right, {refused:.1f}% of lines refused"
          + ("" if is_met else ": TARGET MISSED"))
    return is_met


def main() -> int:
    options = parse_options()
    chosen = options.builds or ([] if options.build else ["gcc-O2", "clang-O2", "gcc-lto"])
    builds = {name: BUILDS[name] for name in chosen}
    builds.update(text.split("=", 1) for text in options.build)
    tools: dict[str, Tool] = {"dwprobe": Dwprobe(DWPROBE)}
    if options.rivals:
        tools.update(gdb=rivals.with_gdb, perf=rivals.with_perf)
    elif not options.no_release:
        tools.update(release=Dwprobe(build_release()))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that probes are removed

    totals: dict[tuple[str, str], collections.Counter[str]]
    totals = collections.defaultdict(collections.Counter)
    for name in options.programs:
        program = PROGRAMS[name]
        root, points = load_truth(program)
        if options.rivals:
            points = [point for point in points if point.count <= rivals.MAX_HITS]
        points = sample(points, options.rivals or options.points)
        for build, compiler in builds.items():
            verdicts = {}
            for tool, measure in tools.items():
                with locked(root):
                    binary = program.build(root, compiler)
                    seen = measure(root, root / "prog", program.workload(root, binary), points)
                verdicts[tool] = [judge(point, seen.get(point.name)) for point in points]
                print(f"{name:17} {build:10} {tool:7} {summary(verdicts[tool])}", flush=True)
                if options.details:
                    options.details.mkdir(parents=True, exist_ok=True)
                    rows = [dataclasses.asdict(verdict) for verdict in verdicts[tool]]
                    (options.details / f"{name}.{build}.{tool}.json").write_text(
                        json.dumps({"binary": str(binary), "points": rows}, indent=1))
            group = "held out" if program.is_held_out else "studied"
            totals[group, build] += count_values(verdicts) + tally_counts(verdicts["dwprobe"])
    met = [each(*key, total) for each in (report, report_counts) for key, total in totals.items()]
    return 0 if all(met) else 1


sys.exit(main())
