"""Summaries give the totals that the fixture's source implies, from the kernel or from hits."""

from collections import Counter

import pytest

from harness.command import quote
from harness.programs import line_of
from harness.tracing import SHELL_HELPERS, trace

THREADS, EACH = 4, 200
REQUESTS = THREADS * [
    {"verb": "get" if i % 10 < 6 else "put" if i % 10 < 9 else "delete", "size": i % 100,
     "shift": i % 7 - 3} for i in range(EACH)]
MS = 1_000_000


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile("summaries.c", flags="-O2 -pthread")


@pytest.fixture
def ask(guest, prog, backend):
    """Runs a workload. With BPF, the buffer has no room for a stream of its hits."""
    def run(workload, *args):
        room = ["--buffer-size=4"] if "bpf" in backend and workload == "work" else []
        result = trace(guest, backend, *room, "-x", prog, *args, "--", prog, workload, EACH)
        assert result.lost == 0
        return result.hits
    return run


def at(marker):
    return f"summaries.c:{line_of('summaries.c', f'/* {marker} */')}"


def by_key(rows):
    return {tuple(row["by"].values()): row for row in rows}


def used(row):
    return {(each["from"], each["to"]): each["count"] for each in row["buckets"] if each["count"]}


def test_counts_and_sums_by_key(ask):
    (report,) = ask("work", "--count", "--by", "v=verb:string", "--sum", "shift", "serve")
    expected = []
    for verb in ("get", "put", "delete"):
        shifts = [each["shift"] for each in REQUESTS if each["verb"] == verb]
        expected.append({
            "event": "serve", "by": {"v": verb}, "count": len(shifts), "grade": "exact",
            "sum": sum(shifts), "min": min(shifts), "max": max(shifts),
            "mean": round(sum(shifts) / len(shifts), 2)})
    assert report["counts"] == expected


def test_keys_of_the_task_and_of_the_spec(ask):
    keys = ["tid", "pid", "comm", "site", "v", "big=size >= 50"]
    (report,) = ask("work", *(f"--by={key}" for key in keys), "--if", "shift == 0", "--top", 3,
                    "serve v=verb:string")
    counts = Counter((each["verb"], each["size"] >= 50) for each in REQUESTS if not each["shift"])
    (verb, big), most = counts.most_common(1)[0]
    rows = report["counts"]
    assert [row["count"] for row in rows] == 3 * [most // THREADS]
    assert len({row["by"]["tid"] for row in rows}) > 1 == len({row["by"]["pid"] for row in rows})
    assert {(row["by"]["comm"], row["by"]["site"]["function"], row["by"]["v"]) for row in rows} == {
        ("prog", "serve", verb)}
    assert report["omitted"] == {
        "rows": THREADS * len(counts) - 3, "count": counts.total() - 3 * most // THREADS}


def test_histograms(ask):
    (report,) = ask("work", "--hist", "shift * (int)size", "serve")
    (row,) = report["histograms"]
    products = [each["shift"] * each["size"] for each in REQUESTS]
    assert (row["count"], row["min"], row["max"]) == (len(products), min(products), max(products))
    edges = [-2**n for n in range(9, -1, -1)] + [0] + [2**n for n in range(10)]
    assert row["buckets"] == [
        {"from": low, "to": high, "count": sum(low <= each < high for each in products)}
        for low, high in zip(edges, edges[1:])]

    (report,) = ask("work", "--hist", "(int)size - 25", "--step", 10, "--by", "v=verb:string",
                    "serve")
    for (verb,), row in by_key(report["histograms"]).items():
        starts = [(each["size"] - 25) // 10 * 10 for each in REQUESTS if each["verb"] == verb]
        assert used(row) == Counter((start, start + 10) for start in starts)
    assert len(report["histograms"]) == 3


def test_long_and_missing_keys_and_large_sums(ask):
    (report,) = ask("odd", "--by", "request->path:string", "--sum", "weight", "weigh")
    missing, *rows = report["counts"]
    assert (missing["by"], missing["unavailable"]) == ({"path": None}, {"path": "fault"})
    assert (missing["count"], missing["sum"]) == (2, 3)
    paths = {"a" * (n - 1) + end for n in (3, 46, 47, 48, 600, 4000) for end in "xy"}
    assert {row["by"]["path"] for row in rows} == paths and len(rows) == len(paths)

    (row,) = ask("odd", "--sum", "weight", "weigh")[0]["counts"]
    assert (row["sum"], row["min"], row["max"]) == (12 * (2**64 - 1) + 3, 1, 2**64 - 1)
    (row,) = ask("odd", "--hist", "request->id", "weigh")[0]["histograms"]
    assert (row["count"], row["unmeasured"], row["sum"]) == (12, {"fault": 2}, 66)


def test_a_full_table_drops_nothing(ask):
    (report,) = ask("work", "--by", "size", "--sum", "size", "--max-keys", 10, "serve")
    *rows, rest = report["counts"]
    assert len(rows) == 10 and rest["overflow"] and rest["unavailable"] == {"size": "too-many-keys"}
    assert sum(row["count"] for row in report["counts"]) == len(REQUESTS)
    assert sum(row["sum"] for row in report["counts"]) == sum(each["size"] for each in REQUESTS)
    assert {(row["grade"], row["witness"]["reason"]) for row in rows} == {
        ("at-least", "full-table")}


def check_folded_stacks(guest, prog, workload, *options):
    result = guest.run(quote("dwprobe", "trace", *options, "--format=folded", "-x", prog,
                             "serve", "--", prog, workload, EACH))
    stacks = dict(line.rsplit(" ", 1) for line in result.lines)
    assert {stack.split(";start_thread;")[1]: int(count) for stack, count in stacks.items()} == {
        "worker;reading;serve": len(REQUESTS) * 6 // 10,
        "worker;writing;serve": len(REQUESTS) * 4 // 10}
    assert "truncated" not in result.stdout


def test_folded_stacks(guest, prog, backend):
    """The kernel walks them, or else the buffer would overflow."""
    room = "--buffer-size=4" if "bpf" in backend else "--buffer-size=65536"
    check_folded_stacks(guest, prog, "work", backend, room)


def test_stacks_are_all_counted_while_another_thread_maps_memory(guest, prog, backend):
    """The kernel cannot walk them all then, and streams the rest."""
    room = [] if "bpf" in backend else ["--buffer-size=65536"]
    check_folded_stacks(guest, prog, "remap", backend, *room)


def test_latency_by_keys_of_both_ends(ask):
    (report,) = ask("work", "--latency", "--by", "v=verb:string", "--by", "r=$retval", "serve")
    rows = by_key(report["latency"])
    assert {key: row["count"] for key, row in rows.items()} == Counter(
        (each["verb"], 0 if each["size"] % 3 else -1) for each in REQUESTS)
    for row in rows.values():
        assert row["unpaired"] == 0 and sum(b["count"] for b in row["buckets"]) == row["count"]
        for each in row["percentiles"]:
            below = [sum(b["count"] for b in row["buckets"] if b["to_ns"] <= each[bound])
                     for bound in ("from_ns", "to_ns")]
            assert below[0] < row["count"] * each["percent"] / 100 <= below[1]


def test_the_time_between_two_lines(ask):
    """The inner calls do not end the span of the outer one, and a longjmp leaves one unpaired."""
    (report,) = ask("slow", "--latency", at("begin"), "--to", at("middle"), "--by", "request->id")
    rows = by_key(report["latency"])
    assert {key: (row["count"], row["unpaired"]) for (key,), row in rows.items()} == {
        1: (1, 0), 2: (1, 0), 20: (1, 0), 200: (1, 0), -3: (0, 1), 4: (1, 0)}
    assert rows[2,]["min_ns"] >= 600 * MS > rows[20,]["max_ns"]


def test_spans_across_threads(ask):
    ends = ["submit it=request request->id", "--to", "complete it=done", "--pair-by", "it"]
    (row,) = ask("hand-over", "--latency", *ends)[0]["latency"]
    assert (row["count"], row["unpaired"]) == (2, 1) and row["max_ns"] >= 600 * MS > row["min_ns"]
    (hit,) = ask("hand-over", "--slower-than", "500ms", *ends)
    assert hit["args"]["id"] == 2 and hit["tid"] == hit["pid"]


def test_slow_calls_show_their_values_from_the_entry(ask):
    (hit,) = ask("slow", "--slower-than", "400ms", "--stack",
                 "handle request->path:string depth", "handle%return r=$retval")
    assert (hit["event"], hit["args"]) == ("handle", {"path": "/slow", "depth": 2, "r": 3})
    assert hit["duration_ns"] >= 600 * MS
    assert [frame["function"] for frame in hit["stack"][:3]] == ["handle", "slow", "main"]


def test_intervals_show_the_totals_so_far(guest, prog, backend):
    result = guest.run(f"""{SHELL_HELPERS}
        start sums {backend} --interval 100ms --sum size -x {prog} serve
        {prog} work 10; await '"count":40,' /tmp/sums
        {prog} work 10; kill $tracer; wait $tracer; cat /tmp/sums""")
    reports = result.json_lines()
    totals = [(each["counts"][0]["count"], each["counts"][0]["sum"]) for each in reports]
    assert totals == sorted(totals) and (40, 180) in totals and totals[-1] == (80, 360)
    assert reports[0]["elapsed_ns"] < reports[-1]["elapsed_ns"]


def test_the_text(guest, prog):
    def lines(workload, *args):
        command = quote("dwprobe", "trace", "-x", prog, *args, "--", prog, workload, 10)
        return [" ".join(line.split()) for line in guest.run(command).lines]

    assert lines("work", "--by", "v=verb:string", "--sum", "size", "--top", 2, "serve") == [
        "COUNT SUM MIN MEAN MAX GRADE EVENT KEYS",
        '24 60 0 2.50 5 exact serve v="get"',
        '12 84 6 7 8 exact serve v="put"',
        "and 1 more row, with a count of 4"]
    assert lines("work", "--hist", "size", "--if", "size < 3", "serve") == [
        "serve: 12 values (exact), min 0, mean 1, max 2",
        *(f"{low} to {high} 4 {40 * '#'}" for low, high in [(0, 1), (1, 2), (2, 4)])]
    (slow,) = lines("slow", "--slower-than", "400ms", "handle depth")
    assert " handle: depth=2 took " in slow


@pytest.mark.pinned
def test_a_program_its_library_and_the_kernel_in_one_order(guest, prog, backend):
    hits = trace(guest, backend, "-x", prog, "knock number", "socket", "udp_sendmsg len",
                 "%skb:kfree_skb reason", "%syscalls:sys_enter_sendto len",
                 "--", prog, "knock").hits
    assert [hit["event"] for hit in hits] == 3 * [
        "knock", "socket", "sys_enter_sendto", "udp_sendmsg", "kfree_skb"]
    assert [[*hit["args"].values()] for hit in hits if "skb" not in hit["event"]] == [
        values for n in (1, 2, 3) for values in ([n], [], [n], [n])]
    assert {(hit["comm"], hit["pid"]) for hit in hits} == {("prog", hits[0]["pid"])}


@pytest.mark.pinned
def test_tracepoints_go_with_filters_keys_stacks_and_spans(guest, prog, backend):
    def report(*args):
        return trace(guest, backend, *args, "--", prog, "knock").hits[0]

    (row,) = report("--if", "reason == SKB_DROP_REASON_NO_SOCKET", "--by", "location:symbol",
                    "--by", "protocol", "--by", "stack", "%skb:kfree_skb")["counts"]
    where, protocol, stack = row["by"].values()
    assert (row["count"], protocol) == (3, 0x800) and "udp" in where
    functions = [frame["function"] for frame in stack]
    assert "udp_sendmsg" in functions and not any("perf_trace" in name for name in functions)

    rows = report("--latency", "%syscalls:sys_enter_sendto", "--to", "%syscalls:sys_exit_sendto",
                  "--by", "len", "--by", "ret")["latency"]
    assert {key: row["count"] for key, row in by_key(rows).items()} == {
        (n, n): 1 for n in (1, 2, 3)}
    assert report("%sched:sched_process_exec")["args"]["filename"] == str(prog)


def test_tracepoints_are_listed_with_their_fields(guest):
    assert guest.run("dwprobe markers '%sched:sched_process_exe?'").lines == [
        "%sched:sched_process_exec  (char filename[], pid_t pid, pid_t old_pid)"]
    listed = guest.run("dwprobe markers --format=json sched_process_exec").json()["markers"]
    assert listed == [{"provider": "sched", "name": "sched_process_exec", "args": [
        {"name": "filename", "type": "char", "array": True},
        {"name": "pid", "type": "pid_t"}, {"name": "old_pid", "type": "pid_t"}]}]


@pytest.mark.x86
def test_threads_that_preempt_each_other_keep_their_own_values(every_guest, prog):
    every_guest.require_bpf()
    command = quote("dwprobe", "trace", "--format=json", "--backend=bpf", "-x", prog, "--count",
                    "--by", "v=verb:string", "serve", "--", "taskset", "1", prog, "work", 10 * EACH)
    result = every_guest.run(f"""mode=/sys/kernel/debug/sched/preempt
        usual=$(sed 's/.*(\\(.*\\)).*/\\1/' $mode); echo full >$mode || exit
        {command}; status=$?; echo $usual >$mode; exit $status""")
    assert {row["by"]["v"]: (row["count"], row["grade"]) for row in result.json()["counts"]} == {
        verb: (10 * count, "exact")
        for verb, count in Counter(each["verb"] for each in REQUESTS).items()}
