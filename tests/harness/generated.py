"""Probes the points of a generated program."""

import collections
import re
from pathlib import Path
from typing import Any, Callable, Iterable

from .command import Result, quote
from .generator import Point
from .guest import Guest

Json = dict[str, Any]


def spec_of(point: Point, indices: Iterable[int]) -> str:
    values = (f"v{index}={point.values[index].text}" for index in indices)
    return " ".join([f"p{point.number}={point.place}", *values])


def find_probes(
    dwprobe: Callable[..., Result], prog: Path, points: list[Point]
) -> dict[int, Json]:
    """The probe of each point, by its number. A line that the compiler removed has none."""
    probes = {}
    for point in points:
        spec = spec_of(point, range(len(point.values)))
        result = dwprobe("sites", "--format=json", "-x", prog, spec, status=None)
        assert result.status == 0 or re.search("no code of its own|no function", result.stderr)
        if result.status == 0:
            (probes[point.number],) = result.json()["probes"]
    return probes


def readable(sites: list[Json], backend: str) -> list[int]:
    key = "fetch" if backend == "tracefs" else "value"
    return sorted({int(arg["name"][1:]) for site in sites for arg in site["args"] if key in arg})


def trace(
    guest: Guest, prog: Path, backend: str, specs: list[str]
) -> tuple[str, dict[int, list[Json]]]:
    """The program's output, and the hits by the number of their point."""
    command = f"dwprobe trace --backend={backend} --format=json -x {prog} {quote(*specs)}"
    output = guest.run(f"{command} -o /tmp/generated -- {prog}").stdout
    hits = collections.defaultdict(list)
    for hit in guest.run("cat /tmp/generated; rm /tmp/generated").json_lines():
        hits[int(re.findall(r"^p(\d+)", hit["event"])[0])].append(hit)
    return output, hits
