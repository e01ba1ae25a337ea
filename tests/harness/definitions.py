"""Gives definitions to a guest's kernel as they are, without dwprobe's help."""

import collections
import os
import random
import re
from pathlib import Path
from typing import Any, Callable, Sequence

from .command import Result, quote
from .guest import Guest

SCALE = int(os.environ.get("DWPROBE_SAMPLE_SCALE", "1"))
SEED = 3
# A kprobe takes tens of milliseconds to add under emulation, and one function has 10,000 copies.
MOST_COPIES = 3 * SCALE
PER_REASON = 5 * SCALE


def record_events(
    guest: Guest, group: str, definitions: Sequence[str], workload: object
) -> list[tuple[str, str]]:
    """Loads the lines as they are, and gives the event and the fields of each hit."""
    lines = quote("printf", "%s\\n", *definitions)
    script = f"""
        set -e
        cd $TRACEFS
        mkdir instances/{group}
        trap 'rmdir instances/{group}
              for event in events/{group}/*/; do echo "-:{group}/$(basename $event)"; done \\
                  >>dynamic_events' EXIT
        {lines} >>dynamic_events
        echo 1 >instances/{group}/events/{group}/enable
        {workload}
        echo 0 >instances/{group}/events/{group}/enable
        sed '/^#/d' instances/{group}/trace
    """
    return re.findall(r"(?m)\d: (\w+): \(.*?\) ?(.*)$", guest.run(script).stdout)


def record(guest: Guest, group: str, definitions: Sequence[str], workload: object) -> list[str]:
    """The fields alone."""
    return [fields for _, fields in record_events(guest, group, definitions, workload)]


def parse_fields(fields: str) -> dict[str, int | str]:
    pairs = re.findall(r'(\w+)=(?:"(.*?)"|(\S+))', fields)
    return {name: int(number, 0) if number else text for name, text, number in pairs}


def rejected_lines(guest: Guest, tmp_path: Path, lines: Sequence[str]) -> list[str]:
    """Offers each definition to the kernel by itself; gives those that it did not take."""
    path = tmp_path / f"definitions-{len(list(tmp_path.iterdir()))}"
    path.write_text("".join(f"{line}\n" for line in lines))
    groups = {re.findall(r"^[pr]:(\w+)/", line)[0] for line in lines}
    script = f"""
        while read -r line; do
            echo "$line" 2>/dev/null >> $TRACEFS/kprobe_events || echo "$line"
        done < {path}
        for event in $(cut -d' ' -f1 $TRACEFS/kprobe_events | cut -d: -f2 | uniq |
                       grep -E '^({"|".join(groups)})/'); do
            echo "-:$event" >> $TRACEFS/kprobe_events
        done"""
    return guest.run(script, timeout=300 * SCALE).lines


def check_inlined_sample(
    dwprobe: Callable[..., Result], guest: Guest, tmp_path: Path, count: int
) -> None:
    """The kernel takes every line that is printed for `count` inlined functions."""
    vmlinux = guest.kernel.vmlinux
    listed = dwprobe("funcs", "--format=json", "-k", vmlinux).json()["functions"]
    names = sorted({f["name"] for f in listed if 0 < f["inlined"] <= MOST_COPIES})
    sample = random.Random(SEED).sample(names, count)
    specs = "".join(f"sample:f{n}={name} $params\n" for n, name in enumerate(sample))
    plan = dwprobe("sites", "--format=json", "-k", vmlinux, "--specs", "-", stdin=specs).json()
    # A site with a guard has no definition, since tracefs cannot test it.
    sites = [site for probe in plan["probes"] for site in probe["sites"] if "guard" not in site]
    lines = [site["definition"] for site in sites]
    assert len(lines) > count
    assert any(probe["skipped"] for probe in plan["probes"])
    assert rejected_lines(guest, tmp_path, lines) == []


def check_predictions(
    guest: Guest, tmp_path: Path, functions: list[dict[str, Any]], place: Callable[..., str]
) -> set[str]:
    """Tries instructions of each verdict; gives the verdicts that were met."""
    by_reason = collections.defaultdict(list)
    for function in functions:
        for address, reason in function["refusals"]:
            by_reason[reason].append(place(function, address))
    # Whether these are refused depends on the processor.
    by_reason.pop("alternative", None)
    chooser = random.Random(SEED)
    verdicts: dict[str, str] = {}
    for reason, places in sorted(by_reason.items()):
        count = PER_REASON * (5 if reason == "none" else 1)
        for where in chooser.sample(places, min(count, len(places))):
            verdicts[f"p:verdict/v{len(verdicts)} {where}"] = reason
    rejected = set(rejected_lines(guest, tmp_path, list(verdicts)))
    wrong = {line: why for line, why in verdicts.items() if (line in rejected) == (why == "none")}
    assert not wrong, wrong
    return set(by_reason)
