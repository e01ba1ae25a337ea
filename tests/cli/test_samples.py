"""Samples from real recordings, and from files that are made up to hold the hard cases."""

import random
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import perf_data as perf
from harness.command import quote, run
from harness.paths import DWPROBE
from harness.perf_data import Branch, Recording

BUILD = """
gcc -O2 -g -pthread busy.c -o busy
gcc -O1 -g -pthread -no-pie busy.c -o fixed
gcc -O2 -g -shared -fPIC -DNAME=first library.c -o libfirst.so
gcc -O2 -g -shared -fPIC -DNAME=second library.c -o libsecond.so
gcc -g -nostdlib -static -no-pie -Wl,-Ttext-segment=0x400000 -Wl,--build-id=0x0123456789abcdef \
    loop.S -o loop
"""
OURS = {"busy", "fixed", "libfirst.so", "libsecond.so"}
LOOP_START = 0x400000


@pytest.fixture(scope="module")
def built(programs):
    return programs.build("samples", BUILD)


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """perf keeps copies of binaries there."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PERF_BUILDID_DIR", raising=False)


def record(folder, output, options, command="./busy ./fixed"):
    into = ">" if options.endswith("-o -") else "-o"
    run("sh", "-c", f"perf record -q --no-bpf-event {options} {into} {quote(output)} {command}",
        cwd=folder)
    return output


def perf_script(data, *options):
    """(event, binary, symbol, offset, period) for each sample."""
    lines = run("perf", "script", "-i", data, "-G", "-F", "event,period,ip,sym,symoff,dso",
                *options).lines
    found = [re.fullmatch(r" *(\d+) +(\S+): +\w+ (.*?)(?:\+0x(\w+))? \((.*)\) *", x) for x in lines]
    return [(m[2], Path(m[5]).name, m[3], int(m[4] or "0", 16), int(m[1])) for m in found]


def sums(pairs):
    """Samples and periods by key."""
    counts, periods = Counter(), Counter()
    for key, count, period in pairs:
        counts[key] += count
        periods[key] += period
    return +counts, +periods


def columns(report, row):
    return zip(report["events"], row["counts"], row["periods"])


def hottest(dwprobe, data, *options):
    return dwprobe("annotate", "-i", data, "--format=json", *options).json()


def by_function(report):
    return {(row["binary"], row["function"]): row["counts"] for row in report["functions"]}


def check_against_perf(dwprobe, data, *options):
    samples = perf_script(data, *options)
    report = hottest(dwprobe, data, *options)
    assert sums((s[0], 1, s[4]) for s in samples) == sums(
        zip(report["events"], report["total_counts"], report["total_periods"]))
    # perf stretches _init, which has no size, over the PLT.
    assert sums((s[:3], 1, s[4]) for s in samples if s[1] in OURS and "@" not in s[2]
                and s[2] not in ("[unknown]", "_init")) == sums(
        ((event, row["binary"], row["function"]), count, period)
        for row in report["functions"]
        if row["binary"] in OURS and row["function"] not in (None, "_init")
        for event, count, period in columns(report, row))
    listing = hottest(dwprobe, data, "-d", "busy", "churn", *options)
    expected = sums(((s[0], s[3]), 1, s[4]) for s in samples if s[1:3] == ("busy", "churn"))
    assert expected == sums(((event, insn["offset"]), count, period)
                            for insn in listing["instructions"]
                            for event, count, period in columns(listing, insn))
    return report


@pytest.mark.parametrize("options", [
    "-e cpu-clock:u",
    "-e cpu-clock:u -e task-clock:u -e page-faults:u -c 100000 -d -g -z --buildid-mmap",
    "-e '{cpu-clock:u,task-clock:u}' --call-graph dwarf,512 -m 64 -o -",
    "-e cpu-clock:u -F 9000 -z -m 4 -o -",
    "-e cpu-clock:u --threads",
])
def test_counts_equal_perf_scripts(dwprobe, built, tmp_path, options):
    report = check_against_perf(dwprobe, record(built, tmp_path / "data", options))
    assert by_function(report).keys() >= {
        ("busy", "churn"), ("fixed", "churn"), ("libfirst.so", "first"), ("libsecond.so", "second")}


def test_leader_sampling_and_a_choice_of_cpus(dwprobe, built, tmp_path):
    data = record(built, tmp_path / "data",
                  "-e '{cpu-clock,task-clock,page-faults}:Su' --sample-cpu", "./busy")
    report = check_against_perf(dwprobe, data)
    assert len(report["events"]) == 3 and min(by_function(report)["busy", "churn"][:2]) > 0
    cpu = run("perf", "script", "-i", data, "-F", "cpu").lines[5].strip("[] ")
    check_against_perf(dwprobe, data, "-C", int(cpu))


@pytest.fixture(scope="module")
def simple(built, tmp_path_factory):
    return record(built, tmp_path_factory.mktemp("simple") / "perf.data", "-N -e cpu-clock:u")


def test_the_binary_is_found_from_the_function(dwprobe, simple, built):
    second = hottest(dwprobe, simple, "second")
    assert second["binary"] == str(built / "libsecond.so") and second["totals"][0]["count"]
    inlined = hottest(dwprobe, simple, "stir")
    assert inlined["binary"] == str(built / "busy") and inlined["totals"][0]["count"]
    assert "has no samples in idle" in dwprobe("annotate", "-i", simple, "idle").stderr
    assert "has a function 'absent'" in dwprobe("annotate", "-i", simple, "-d", "busy", "absent",
                                                status=1).stderr


def test_the_hottest_functions_as_text(dwprobe, simple, built):
    report = hottest(dwprobe, simple)
    total, top = report["total_counts"][0], report["functions"][0]
    lines = dwprobe("annotate", "--percent-type", "global-hits", "--percent-limit", "30",
                    cwd=simple.parent).lines
    assert lines[0].startswith(f"cpu-clock:u: {total} samples")
    assert [line.split() for line in lines[3:]] == [
        [f"{100 * top['counts'][0] / total:.2f}%", str(top["counts"][0]), "busy", "churn"]]
    only = hottest(dwprobe, simple, "-x", built / "fixed")
    assert {row["binary"] for row in only["functions"]} == {"fixed"}


def test_standard_input_takes_files_and_pipes(dwprobe, simple, built, tmp_path):
    piped = record(built, tmp_path / "piped", "-e cpu-clock:u -o -", "./busy")
    for data in (simple, piped):
        for feed in ('cat "$1" | "$0" annotate --format=json -i -',
                     '"$0" annotate --format=json -i <(cat "$1")'):
            assert run("bash", "-c", feed, DWPROBE, data).json() == hottest(dwprobe, data)


def test_another_build_is_refused(dwprobe, built, tmp_path):
    program = Path(shutil.copy(built / "busy", tmp_path / "prog"))
    plain = record(tmp_path, tmp_path / "plain", "-e cpu-clock:u", "./prog")
    piped = record(tmp_path, tmp_path / "piped", "-e cpu-clock:u -o -", "./prog")
    before = hottest(dwprobe, plain, "churn")
    assert "has no build ID" in dwprobe("annotate", "-i", piped, "churn").stderr
    Path(shutil.copy(built / "fixed", tmp_path / "new")).replace(program)

    refusal = dwprobe("annotate", "-i", plain, "-x", program, "churn", status=1).stderr
    assert "is not the build that was recorded" in refusal and before["build_id"] in refusal
    assert "did not run" in dwprobe("annotate", "-i", plain, "-x", built / "fixed", "churn",
                                    status=1).stderr
    assert "was replaced" in dwprobe("annotate", "-i", piped, "churn", status=1).stderr
    # The recorded build serves under any name, and perf has kept a copy of it.
    for options in (["-x", built / "busy"], []):
        assert hottest(dwprobe, plain, "churn", *options)["instructions"] == before["instructions"]

    shutil.rmtree(tmp_path / ".debug")
    assert before["build_id"] in dwprobe("annotate", "-i", plain, "churn", status=1).stderr
    unnamed = dwprobe("annotate", "-i", plain, "--format=json")
    assert "no names for the samples in prog" in unnamed.stderr
    assert [key for key in by_function(unnamed.json()) if key[0] == "prog"] == [("prog", None)]


def test_bad_files_give_the_cause(dwprobe, simple, built, tmp_path):
    whole = simple.read_bytes()
    data_at = int.from_bytes(whole[40:48], "little")
    pipe = Recording().pipe_header()
    cases = [(whole[:size], "truncated") for size in (5, 12, 60, 150, data_at + 99, -500, -1)] + [
        (b"", "empty"),
        ((built / "busy").read_bytes(), "not a perf.data file"),
        (whole[7::-1] + whole[8:], "big-endian"),
        (whole[:48] + bytes(8) + whole[56:], "never finished"),
        (whole[:data_at + 6] + bytes(2) + whole[data_at + 8:], "header is damaged"),
        (pipe + perf.record(9, bytes(32))[:-3], "truncated"),
        (pipe + perf.record(9, bytes(8)), "a sample is damaged"),
        (pipe + perf.record(81, b"not zstd"), "compressed record is damaged"),
        (pipe[:16], "describes no event"),
    ]
    for content, cause in cases:
        (tmp_path / "bad").write_bytes(content)
        result = dwprobe("annotate", "-i", "bad", cwd=tmp_path, status=1)
        assert cause in result.stderr and "bad: " in result.stderr and not result.stdout
    assert "holds no recording" in dwprobe("annotate", "-i", built, status=1).stderr
    assert "--sample-cpu" in dwprobe("annotate", "-i", simple, "-C", "0", status=1).stderr
    assert "list of CPUs" in dwprobe("annotate", "-i", simple, "-C", "3-1", status=2).stderr


@pytest.fixture(scope="module")
def insns(dwprobe, built):
    """The addresses of the instructions of sum()."""
    listing = dwprobe("annotate", "-x", built / "loop", "--format=json", "sum").json()
    return [int(insn["address"], 16) for insn in listing["instructions"]]


def of_loop(built, **options):
    recording = Recording(**options)
    recording.map(built / "loop", LOOP_START, 0x2000)
    recording.build_id(built / "loop", "0123456789abcdef")
    return recording


def annotate_sum(dwprobe, recording, tmp_path, *options):
    return hottest(dwprobe, recording.write(tmp_path / "made"), "sum", *options)


def test_any_choice_of_fields(dwprobe, built, insns, tmp_path):
    choice = random.Random(7)
    optional = (perf.TIME, perf.ADDR, perf.CALLCHAIN, perf.ID, perf.CPU, perf.PERIOD,
                perf.STREAM_ID, perf.RAW, perf.BRANCH_STACK, perf.IDENTIFIER)
    for _ in range(24):
        fields = perf.IP | perf.TID | sum(flag for flag in optional if choice.random() < 0.5)
        fields |= choice.choice((perf.ID, perf.IDENTIFIER))
        recording = of_loop(built, fields=fields, nr_events=2,
                            branch_filter=perf.BRANCH_ANY
                            | choice.choice((0, perf.BRANCH_HW_INDEX)))
        recording.sample(insns[2], period=5, cpu=3)
        recording.sample(insns[4], period=7, cpu=3, event=1,
                         branches=[Branch(insns[7], insns[2]), Branch(insns[3], insns[5], 4)])
        if fields & perf.CPU:
            recording.sample(insns[2], cpu=5)
        listing = annotate_sum(dwprobe, recording, tmp_path,
                               *(["-C", "0,2-4"] if fields & perf.CPU else []))
        first, second = (5, 7) if fields & perf.PERIOD else (perf.FIXED_PERIOD,) * 2
        assert listing["events"] == ["cycles", "instructions"]
        assert {n: insn["periods"] for n, insn in enumerate(listing["instructions"])
                if any(insn["counts"])} == {2: [first, 0], 4: [0, second]}, hex(fields)
        ipc = 0.5 if fields & perf.BRANCH_STACK else None
        assert listing["instructions"][3].get("ipc") == ipc


def test_samples_meet_the_mappings_of_their_time(dwprobe, built, insns, tmp_path):
    """Each sample has a period of its own, so the sums say where each went."""
    made = Recording()
    made.sample(insns[0], 1, time=20)  # stored a round before its mapping
    made.sample(insns[0], 2, time=5)  # taken before it
    made.end_round()
    made.map(built / "loop", LOOP_START, 0x2000, time=10)
    made.sample(insns[0], 4, pid=2, time=35)  # inherited
    made.sample(insns[0], 8, pid=2, time=45)  # gone with the exec
    made.execute(2, time=40)
    made.fork(2, parent=1, time=30)
    made.end_round()
    made.map("//anon", insns[2], 1, time=50)  # splits the mapping
    for period, index in ((16, 1), (32, 2), (64, 3)):
        made.sample(insns[index], period, time=60)
    made.sample(insns[0], 128, time=60, mode=5)
    report = hottest(dwprobe, made.write(tmp_path / "made"))
    assert {row["binary"]: row["periods"][0] for row in report["functions"]} == {
        "loop": 1 + 4 + 16 + 64, "[unknown]": 2 + 8, "[anonymous]": 32, "[guest]": 128}
    listing = annotate_sum(dwprobe, made, tmp_path)
    assert [insn["periods"][0] for insn in listing["instructions"][:4]] == [5, 16, 0, 64]


def test_a_long_recording_takes_little_memory(built, insns, tmp_path):
    """As perf 6.16 compresses, and with records that straddle the compressed ones."""
    made = of_loop(built)
    made.sample(insns[0])
    made.end_round()
    mapping, sample, mark = made.records
    raw = mapping + (sample * 1000 + mark) * 3000
    packed = subprocess.run(["zstd", "-1"], input=raw, capture_output=True, check=True).stdout
    parts = (packed[at:at + 99] for at in range(0, len(packed), 99))
    (tmp_path / "long").write_bytes(made.pipe_header() + b"".join(
        perf.record(83, perf.words(len(part)) + part + bytes(-len(part) % 8)) for part in parts))
    result = run("time", "-f", "%M", DWPROBE, "annotate", "-i", tmp_path / "long", "--format=json",
                 env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    assert by_function(result.json()) == {("loop", "sum"): [3_000_000]}
    assert int(result.stderr.split()[-1]) * 1024 < len(raw) / 2


def with_branches(built, insns, branch_filter=perf.BRANCH_ANY):
    """sum(4), twice. The second time it is slower, and the CPU guesses one branch wrong."""
    made = of_loop(built, fields=perf.IP | perf.TID | perf.TIME | perf.PERIOD | perf.BRANCH_STACK,
                   branch_filter=branch_filter)
    call = insns[0] - 7
    for slow in (0, 2):
        made.sample(insns[9], branches=[
            Branch(call, insns[0], 50),
            Branch(insns[3], insns[5], 7 + slow),  # after 0 to 3
            Branch(insns[7], insns[2], 1),  # 5 to 7
            Branch(insns[7], insns[2], 4 + slow, predicted=not slow),  # 2 to 7
            Branch(insns[3], insns[5], 1),  # 2 to 3
            Branch(insns[7], insns[2], 1),  # 5 to 7
            Branch(insns[9], call + 5, 0, predicted=None),  # 2 to 9, untimed
        ])
    return made


def test_branch_stacks_give_cycles_ipc_and_shares(dwprobe, built, insns, tmp_path):
    made = with_branches(built, insns)
    # No code runs backwards, into an instruction, or through a call.
    made.sample(insns[9], branches=[Branch(0, insns[8]), Branch(insns[7], insns[2] + 1, 9),
                                    Branch(insns[7], insns[0] - 7, 9), Branch(insns[3], 0, 9)])
    listing = annotate_sum(dwprobe, made, tmp_path)
    found = listing["instructions"]
    assert {n: insn["branch"] for n, insn in enumerate(found) if "branch" in insn} == {
        3: {"reached": 8, "taken": 4, "predicted": 4, "mispredicted": 0},
        7: {"reached": 8, "taken": 6, "predicted": 5, "mispredicted": 1},
        9: {"reached": 2, "taken": 2, "predicted": 0, "mispredicted": 0},
    }
    assert {n: insn["cycles"] for n, insn in enumerate(found) if "cycles" in insn} == {
        3: {"from": hex(insns[0]), "runs": 2, "average": 8, "min": 7, "max": 9, "history": [7, 9]},
        7: {"from": hex(insns[2]), "runs": 2, "average": 5, "min": 4, "max": 6, "history": [4, 6]},
    }
    assert [insn.get("ipc") for insn in found] == [4 / 8] * 4 + [6 / 5] * 4 + [None] * 2
    assert listing["average_ipc"] == pytest.approx((4 + 6) / (8 + 5))
    assert listing["ipc_coverage"] == 80


def test_perf_reads_the_made_up_branches_alike(built, insns, tmp_path):
    data = with_branches(built, insns).write(tmp_path / "made")
    lines = run("perf", "report", "-i", data, "-b", "--stdio", "-n", "-q",
                "--sort", "symbol_from,symbol_to,mispredict").lines
    assert {tuple(line.split()[1:7]) for line in lines if "[.] sum" in line} >= {
        ("9", "[.]", "sum", "[.]", "sum", "N"), ("1", "[.]", "sum", "[.]", "sum", "Y"),
        ("2", "[.]", "_start", "[.]", "sum", "N")}
    stack = run("perf", "script", "-i", data, "-F", "brstack").lines[0].split()
    assert stack[-2].startswith(f"{insns[3]:#x}/{insns[5]:#x}/P/-/-/7")


@pytest.mark.parametrize("kinds", [perf.BRANCH_ANY_CALL, perf.BRANCH_CALL_STACK | perf.BRANCH_ANY])
def test_stacks_of_calls_are_no_record_of_all_branches(dwprobe, built, insns, tmp_path, kinds):
    listing = annotate_sum(dwprobe, with_branches(built, insns, kinds), tmp_path)
    assert "average_ipc" not in listing and listing["totals"][0]["count"] == 2
