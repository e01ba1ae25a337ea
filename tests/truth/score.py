"""Sets what a tool saw against the truth.

Counts are exact; flagged (wrong, as the tool said that they might be); SILENT; or refused.
Values are one for each variable at each point whose count is exact. They are right (at every hit
where one was given), unavailable (at every hit) or SILENT.
"""

import collections
from dataclasses import dataclass, field
from typing import Iterable

from .points import Point

COUNTS = ("exact", "flagged", "SILENT", "refused")
VALUES = ("right", "unavailable", "SILENT")


@dataclass
class Hit:
    values: dict[str, int | None]
    address: str = ""


@dataclass
class Seen:
    """What a tool reported of one point."""

    flags: set[str] = field(default_factory=set)
    is_inlined: bool = False
    witness: str = ""
    hits: list[Hit] = field(default_factory=list)


@dataclass
class Verdict:
    where: str
    kind: str
    text: str
    expected: int
    count: str = "refused"
    flags: list[str] = field(default_factory=list)
    is_inlined: bool = False
    witness: str = ""
    hits_by_site: dict[str, int] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)
    # For each wrong variable, a few hits: what was given, what is true, and the address.
    wrong: dict[str, list[tuple[int, int, str]]] = field(default_factory=dict)


def judge(point: Point, seen: Seen | None) -> Verdict:
    verdict = Verdict(point.where, point.kind, point.text, point.count)
    if not seen:
        return verdict
    verdict.flags, verdict.is_inlined = sorted(seen.flags), seen.is_inlined
    verdict.witness = seen.witness
    verdict.hits_by_site = dict(collections.Counter(hit.address for hit in seen.hits))
    if len(seen.hits) != point.count:
        false_bound = "at-least" if len(seen.hits) > point.count else "at-most"
        verdict.count = "flagged" if seen.flags - {false_bound} else "SILENT"
        return verdict
    verdict.count = "exact"
    for name, truth in point.values.items():
        given = [(value, true, hit.address) for hit, true in zip(seen.hits, truth)
                 if (value := hit.values.get(name)) is not None]
        if wrong := [each for each in given if (each[0] - each[1]) % 2**64]:
            verdict.wrong[name] = wrong[:4]
        verdict.values[name] = "SILENT" if wrong else "right" if given else "unavailable"
    return verdict


def values_that_are(word: str, verdicts: Iterable[Verdict]) -> set[tuple[str, str]]:
    return {(v.where, name) for v in verdicts for name in v.values if v.values[name] == word}


def tally_counts(verdicts: list[Verdict]) -> collections.Counter[str]:
    lines = [verdict for verdict in verdicts if verdict.kind != "entry"]
    return collections.Counter(
        points=len(verdicts), lines=len(lines), refused=sum(v.count == "refused" for v in lines),
        graded_exact=sum(v.count != "refused" and not v.flags for v in verdicts),
        sure=sum(v.count == "exact" and not v.flags for v in verdicts),
        miscounted=sum(v.count == "SILENT" for v in verdicts))


def summary(verdicts: list[Verdict]) -> str:
    def tally(label: str, words: list[str], names: tuple[str, ...]) -> str:
        return f"{label} {len(words)}: " + " ".join(f"{words.count(n)} {n}" for n in names)

    entries = [verdict for verdict in verdicts if verdict.kind == "entry"]
    return " | ".join([
        tally("lines", [v.count for v in verdicts if v.kind != "entry"], COUNTS),
        tally("functions", [v.count for v in entries], COUNTS),
        f"sure {sum(v.count == 'exact' and not v.flags for v in verdicts)}",
        tally("inlined", [v.count for v in entries if v.is_inlined], COUNTS[:3]),
        tally("values", [word for v in verdicts for word in v.values.values()], VALUES),
    ])
