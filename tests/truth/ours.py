"""Traces a program's points with dwprobe, all in one run."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.command import Result, quote, run

from .points import Point
from .score import Hit, Seen


@dataclass(frozen=True)
class Dwprobe:
    program: Path
    # Runs the tracer's command line in a folder: on this machine, or in a guest.
    launch: Callable[[list[str], Path], Result] = lambda words, cwd: run(*words, cwd=cwd)
    options: tuple[str, ...] = ("--buffer-size=131072",)

    def _plan(self, binary: Path, point: Point) -> list[dict[str, Any]]:
        """Leaves out the variables that the compiler did not describe."""
        names = list(point.values)
        while True:
            spec = " ".join([point.where, *names])
            done = run(self.program, "sites", "--format=json", "-x", binary, spec, status=None)
            if not done.status:
                return list(json.loads(done.stdout)["probes"])
            error = done.stderr.partition("\n")[0]
            assert done.status == 1, f"{spec}: status {done.status}: {error}"
            unknown = [name for name in names if f"'{name}'" in error]
            if not unknown:
                return []
            names.remove(unknown[0])

    def __call__(
        self, root: Path, binary: Path, command: list[str], points: list[Point]
    ) -> dict[str, Seen]:
        seen, specs = {}, []
        with ThreadPoolExecutor(2) as pool:
            plans = list(pool.map(lambda point: self._plan(binary, point), points))
        for point, probes in zip(points, plans):
            if sites := [site for probe in probes for site in probe["sites"]]:
                names = {a["expression"] for site in sites for a in site["args"] if "value" in a}
                specs.append(" ".join([f"{point.name}={point.where}", *sorted(names)]))
                is_inlined = any(site["kind"] == "inlined" for site in sites)
                seen[point.name] = Seen(_doubts(probes), is_inlined, _witness(probes))
        (root / "specs").write_text("\n".join(specs) + "\n")
        done = self.launch(
            [str(self.program), "trace", "--format=json", *self.options, "-x", str(binary),
             "--specs", "specs", "--", "sh", "-c", f"exec {quote(*command)} >/dev/null"], root)
        assert " 0 lost, 0 missed" in done.stderr, f"hits were lost:\n{done.stderr[-500:]}"
        for hit in done.json_lines():
            name = hit["event"].partition("__")[0]
            seen[name].hits.append(Hit(hit["args"], hit["site"]["address"]))
        return seen


def _doubts(probes: list[dict[str, Any]]) -> set[str]:
    """Where a plan has no grade, any caveat, note or skipped site stands for one."""
    if all("grade" in probe for probe in probes):
        return {probe["grade"] for probe in probes} - {"exact"}
    return {
        doubt for probe in probes for doubt in (
            *probe["notes"], *(f"skipped: {site['reason']}" for site in probe["skipped"]),
            *(site["caveat"] for site in probe["sites"] if "caveat" in site))
    }


def _witness(probes: list[dict[str, Any]]) -> str:
    return " ".join(
        f"{witness['reason']}:" + ",".join(str(step.get("line")) for step in witness["path"])
        for probe in probes if (witness := probe.get("witness")))
