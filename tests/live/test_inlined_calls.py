"""Exits, counts and paths of inlined copies, held against sources and generated programs' logs.

DWPROBE_SEEDS="1 2 3" tries those programs in place of the usual one for each build.
"""

import collections
import itertools
import os

import pytest

from harness.command import quote
from harness.generator import FIRST_TAG, generate
from harness.programs import line_of
from harness.tracing import trace

SEEDS = [int(seed) for seed in os.environ.get("DWPROBE_SEEDS", "").split()]
BUILDS = [("gcc", "-O2", "bpf"), ("clang", "-O2", "tracefs"), ("gcc", "-Os", "tracefs"),
          ("clang", "-O0", "bpf")]
INLINING = "-O2 -fno-inline-functions -fno-inline-small-functions"
RUNS = [(*build, seed) for usual, build in enumerate(BUILDS, 1) for seed in SEEDS or [usual]]


class Generated:
    def __init__(self, guest, programs, folder, cc, flags, seed):
        self.program = generate(seed)
        self.prog = programs.compile(*self.program.write(folder), cc=cc, flags=f"{flags} -w")
        rows = guest.run(quote(self.prog)).stdout.splitlines()
        self.log = [self.program.points[int(row.split()[0]) - FIRST_TAG].place for row in rows]


@pytest.mark.parametrize("cc, flags, backend, seed", RUNS)
def test_each_entry_has_one_exit(dwprobe, programs, guest, tmp_path, cc, flags, backend, seed):
    made = Generated(guest, programs, tmp_path, cc, flags, seed)
    specs = ["-x", made.prog, "entered=f[0-9]*", "left=f[0-9]*%return"]
    entries, exits = dwprobe("sites", "--format=json", *specs).json()["probes"]
    unpaired = {site["instance"] for site in exits["skipped"]}
    paired = {site["instance"] for site in entries["sites"] if site["inlined_at"]} - unpaired
    assert len(paired) > 4 * len(unpaired)
    assert not unpaired & {site["instance"] for site in exits["sites"]}

    def copy_of(site):
        return site["function"], str([frame["line"] for frame in site.get("inlined_at", [])])

    left_out = {copy_of(site) for site in exits["skipped"]}
    counts = collections.defaultdict(collections.Counter)
    table = trace(guest, f"--backend={backend}", "--count", *specs, "--", made.prog).hits[0]
    for row in table["counts"]:
        if copy_of(row["site"]) not in left_out:
            counts[copy_of(row["site"])][row["event"]] += row["count"]
    assert sum(count["entered"] > 0 for count in counts.values()) > 8
    assert {copy: dict(n) for copy, n in counts.items() if n["entered"] != n["left"]} == {}


@pytest.mark.parametrize("cc, backend", [("gcc", "tracefs"), ("clang", "bpf")])
def test_exits_after_an_early_return_and_a_loop(programs, guest, cc, backend):
    prog = programs.compile("paths.c", cc=cc, flags="-O2 -pthread -fstack-protector-strong")
    specs = ["check", "check%return", "checks_twice%return $retval"]
    result = trace(guest, f"--backend={backend}", "-x", prog, *specs, "--", prog, status=3)
    *copies, body = result.hits
    assert [(hit["event"], hit["site"]["inlined_at"][0]["line"]) for hit in copies] == [
        (event, line_of("paths.c", f"twice: {call}"))
        for call in ("first", "second") for event in ("check", "check__return")
    ]
    assert [*body["args"].values()] == [-1]
    # The first call is refused and the second accepted. Neither may be given the other's return.
    assert copies[1]["site"]["line"] != line_of("paths.c", "check: accept")
    assert copies[3]["site"]["line"] != line_of("paths.c", "check: refuse")


def test_only_a_body_has_a_result(programs, guest):
    prog = programs.compile("inlining.c", flags=INLINING)
    result = trace(guest, "-x", prog, "either%return value=$retval", "--", prog, status=5)
    # first() and third() call the body, and second() has a copy.
    assert [(hit["args"]["value"] is None, "inlined_at" in hit["site"]) for hit in result.hits] == [
        (False, False), (True, True), (True, True), (False, False)
    ]
    assert result.hits[0]["args"]["value"] == 3
    assert result.hits[1]["unavailable"] == {"value": "no-return-value"}


def test_verify_counts_each_copy(programs, guest, backend):
    prog = programs.compile("inlining.c", flags=INLINING)
    command = f"dwprobe verify --live {backend} -x {prog}"
    report = guest.run(f"{command} --format=json leaf -- {prog}", status=5).json()
    assert {copy["inlined_at"][0]["line"]: copy["runs"] for copy in report["copies"]} == {
        line_of("inlining.c", mark): runs
        for mark, runs in [("branch: left", 3), ("branch: right", 3), ("third: rare", 0)]
    }
    rows = guest.run(f"{command} --expect=inlined either -- {prog}", status=3).lines
    assert [row.split()[:2] for row in rows[1:3]] == [["2", "body"], ["2", "inlined"]]


def without_repeats(items):
    return [item for item, _ in itertools.groupby(items)]


@pytest.mark.parametrize("cc, flags, backend, seed", RUNS)
def test_paths_equal_the_log(programs, guest, tmp_path, cc, flags, backend, seed):
    made = Generated(guest, programs, tmp_path, cc, flags, seed)
    command = quote("dwprobe", "path", f"--backend={backend}", "--format=json", "--no-inlines",
                    "-x", made.prog, "-o", "/dev/fd/9", "f[0-9]*", "--", made.prog)
    calls = guest.run(f"{command} 9>&1 >/dev/null").json_lines()

    owners, owner = {}, None
    for point in made.program.points:
        owners[point.place] = owner = owner if ":" in point.place else point.place
    logged = collections.defaultdict(list)
    for place in made.log:
        if ":" in place:
            logged[owners[place]][-1].append(place)
        else:
            logged[place].append([])
    shown = collections.defaultdict(list)
    for call in calls:
        assert "gaps" not in call
        places = (f"{os.path.basename(line['file'])}:{line['line']}" for line in call["lines"])
        shown[call["function"]].append(without_repeats(p for p in places if p in owners))
    # The calls of the others are partly inlined.
    whole = [function for function, paths in shown.items() if len(paths) == len(logged[function])]
    assert len(whole) >= 2
    for function in whole:
        assert shown[function] == [without_repeats(path) for path in logged[function]], function
