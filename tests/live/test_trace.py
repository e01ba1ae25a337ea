"""`trace` on the kernel, and its options."""

import re

import pytest

from harness.command import quote
from harness.programs import line_of
from harness.tracing import SHELL_HELPERS, trace

HEAD = ["--", "head", "-c", "77", "/etc/passwd"]
NAME = "name=file->f_path.dentry->d_name.name:string"


def test_a_kernel_function_shows_its_argument(guest):
    result = guest.run("dwprobe trace -k $VMLINUX 'vfs_read count' -- head -c 77 /etc/passwd")
    assert re.search(r" head\[\d+\] vfs_read: count=77  \(fs/read_write.c:\d+\)", result.stdout)


def test_a_kernel_line_loads_as_printed(guest, kernel_source):
    text = (kernel_source / "fs/read_write.c").read_text().split("\n")
    start = next(n for n, line in enumerate(text) if line.startswith("ssize_t vfs_read("))
    line = next(n for n, line in enumerate(text, 1) if n > start and "rw_verify_area" in line)
    result = guest.run(f"""set -e
        dwprobe def -k $VMLINUX 'shown=fs/read_write.c:{line} count {NAME}' >>$TRACEFS/kprobe_events
        mkdir $TRACEFS/instances/own; cd $TRACEFS/instances/own
        echo 1 >events/probe/enable; head -c 77 /etc/passwd >/dev/null; echo 0 >events/probe/enable
        cat trace; cd /; rmdir $TRACEFS/instances/own; dwprobe del shown""")
    assert result.stdout.count('count=0x4d name="passwd"') == 1


def test_kernel_values_faults_and_stacks(each_guest, backend):
    # A regular file of this file system has no pipe, so that chain goes through NULL.
    spec = f"vfs_read count {NAME} gone=file->f_inode->i_pipe->head op=file->f_op->read_iter:symbol"
    result = trace(
        each_guest, backend, "-k", each_guest.kernel.vmlinux, "--stack", "--if", "count == 77",
        spec, *HEAD,
    )
    (hit,) = result.hits
    assert hit["args"] == {
        "count": 77, "name": "passwd", "gone": None, "op": "fuse_file_read_iter+0x0"
    }
    assert hit["comm"] == "head" and hit["pid"] == hit["tid"]
    functions = [frame["function"] for frame in hit["stack"]]
    assert functions[:2] == ["vfs_read", "ksys_read"]
    assert "stack_truncated" not in hit
    # Before 5.14, the call is in do_syscall_64 itself.
    if not each_guest.kernel.release.startswith("5.10"):
        assert hit["stack"][functions.index("do_syscall_x64")]["inlined"]


def test_several_kernel_sites_are_told_apart(each_guest, backend):
    specs = ["ksys_read fd", "vfs_read count", "vfs_read%return n=$retval", "ksys_read%return"]
    hits = trace(each_guest, backend, "-k", each_guest.kernel.vmlinux, *specs, *HEAD).hits
    assert [(hit["event"], hit["args"]) for hit in hits[-4:]] == [
        ("ksys_read", {"fd": 3}), ("vfs_read", {"count": 77}),
        ("vfs_read__return", {"n": 77}), ("ksys_read__return", {}),
    ]


def test_it_never_sees_its_own_writes(guest, backend):
    result = guest.run(f"""{SHELL_HELPERS}
        start hits {backend} -k $VMLINUX 'vfs_write count'
        echo 123456 >/dev/null; await '"count":7' /tmp/hits; sleep 0.3
        kill $tracer; wait $tracer && echo $tracer && cat /tmp/hits""")
    tracer, *hits = result.json_lines()
    assert ("bash", 7) in [(hit["comm"], hit["args"]["count"]) for hit in hits]
    assert tracer not in {hit["pid"] for hit in hits}


def test_the_command_and_its_children_are_all_that_is_traced(each_guest, flow, backend):
    result = each_guest.run(f"""
        {flow} forever 100 & other=$!
        dwprobe trace {backend} --format=json -x {flow} 'step number' \\
            -- sh -c '{flow} count 2; ({flow} count 1; exit 7)'
        status=$?; kill $other; exit $status""", status=7)
    hits = result.json_lines()
    assert [hit["args"]["number"] for hit in hits] == [0, 1, 0]
    assert hits[0]["pid"] == hits[1]["pid"] != hits[2]["pid"]


def test_a_process_is_traced_with_its_threads_until_it_ends(guest, flow, backend):
    result = guest.run(f"""{SHELL_HELPERS}
        rm -f go ready; mkfifo go; {flow} request 0<>go >ready & pid=$!
        await waiting ready; start hits {backend} -p $pid 'step number'
        {flow} count 5; echo >go; wait $tracer && echo $pid && cat hits""")
    pid, *hits = result.json_lines()
    assert [(hit["args"]["number"], hit["pid"], hit["tid"] == pid) for hit in hits] == [
        (0, pid, False), (30, pid, True)
    ]


def test_hits_come_in_time_order(guest, flow, backend):
    result = trace(guest, backend, "-x", flow, "note tag", "--", flow, "threads", 5000)
    times = [hit["time_ns"] for hit in result.hits]
    threads = {hit["tid"] for hit in result.hits}
    assert times == sorted(times) and len(threads) == 2 and result.lost == 0
    assert len({hit["pid"] for hit in result.hits}) == 1
    for tid in threads:
        assert [hit["args"]["tag"] for hit in result.hits if hit["tid"] == tid] == [*range(5000)]


def test_limits_can_end_the_command(guest, flow, backend):
    forever = ["--stop-command", "-x", flow, "step number", "--", flow, "forever"]
    assert trace(guest, backend, "--max-hits=3", *forever).values("number") == [1, 2, 3]
    numbers = trace(guest, backend, "--duration=300ms", *forever).values("number")
    assert numbers == [*range(1, len(numbers) + 1)]


def test_a_filter_runs_in_the_kernel(guest, flow, backend):
    """With so small a buffer, hits would be lost if they were dropped only when read."""
    result = trace(
        guest, backend, "--buffer-size=8", "--if", "number >= 19998", "-x", flow, "step number",
        "--", flow, "count", 20000,
    )
    assert (result.values("number"), result.lost) == ([19998, 19999], 0)


def test_counts_per_call_site(guest, flow, backend):
    (table,) = trace(
        guest, backend, "--count", "--if", "tag < 6", "-x", flow, "note tag",
        "--", "sh", "-c", f"{flow} count 9; {flow} sort",
    ).hits
    assert [
        (row["count"], row["site"]["inlined_at"][0]["line"])
        for row in table["counts"] if row["count"]
    ] == [(6, line_of("trace-flow.c", "in the loop")), (1, line_of("trace-flow.c", "below middle"))]
    assert (table["lost"], table["missed"]) == (0, 0)


def test_latency_pairs_recursive_calls(guest, flow, backend):
    """nap(N) sleeps N times for 100 ms, in nested calls."""
    (report,) = trace(
        guest, backend, "--latency", "--if", "levels != 1", "-x", flow, "nap levels",
        "--", flow, "nap", 3,
    ).hits
    (nap,) = report["latency"]
    assert (nap["event"], nap["count"], nap["unpaired"]) == ("nap", 2, 0)
    assert nap["min_ns"] >= 200e6 and nap["max_ns"] - nap["min_ns"] >= 100e6
    assert sum(bucket["count"] for bucket in nap["buckets"]) == 2


def test_latency_pairs_nothing_across_losses(guest, flow):
    """The buffer fills while dwprobe is stopped, so only the last call can be trusted."""
    result = guest.run(f"""{SHELL_HELPERS}
        start times --latency --backend=tracefs --buffer-size=4 -x {flow} step
        kill -STOP $tracer; {flow} count 200; kill -CONT $tracer; sleep 0.3
        {flow} count 1; kill $tracer; wait $tracer; cat /tmp/times; cat /tmp/times.err >&2""")
    report = result.json()
    assert report["lost"] > 0 and "from the time of the losses" in result.stderr
    assert [each["count"] for each in report["latency"]] == [1]


def test_user_stacks_need_no_frame_pointers(guest, flow, backend):
    (hit,) = trace(guest, backend, "--stack", "-x", flow, "step", "--", flow, "sort").hits
    own = [frame for frame in hit["stack"] if frame["binary"] == "prog"]
    assert [(frame["function"], frame["inlined"]) for frame in own[:5]] == [
        ("step", False), ("note", True), ("middle", False), ("compare", False), ("main", False)
    ]
    assert [frame["line"] for frame in own[2:5]] == [
        line_of("trace-flow.c", f"below {name}") for name in ("middle", "compare", "main")
    ]
    assert hit["stack"][4]["binary"] == "libc.so.6"


def test_a_pid_namespace_of_its_own(guest, flow):
    def script(backend):
        return "unshare --pid --fork --mount-proc " + quote(
            "dwprobe", "trace", backend, "--format=json", "-x", flow, "step",
            "--", "sh", "-c", f"echo $$; exec {flow} count 1",
        )

    pid, hit = guest.run(script("--backend=bpf")).json_lines()
    assert hit["pid"] == pid
    assert "PID namespace" in guest.run(script("--backend=tracefs"), status=1).stderr


def test_auto_takes_tracefs_where_bpf_is_not_allowed(guest, flow):
    result = guest.run(
        "setpriv --bounding-set=-bpf,-perfmon,-sys_admin "
        f"dwprobe trace --format=json -x {flow} 'step number' -- {flow} count 2"
    )
    assert [hit["args"]["number"] for hit in result.json_lines()] == [0, 1]
    assert "using tracefs, which cannot read" in result.stderr


@pytest.mark.parametrize(
    "args, status, message",
    [
        (["step", "--", "no-such-command"], 1, "cannot run no-such-command"),
        (["step", "--", "/etc"], 1, "cannot run /etc"),
        (["--if", "numbr > 1", "step number"], 2, "did you mean 'number'"),
        (["--if", "number == 'one'", "step number"], 2, "is not a string"),
    ],
)
def test_mistakes(guest, flow, args, status, message):
    assert message in trace(guest, "-x", flow, *args, status=status).stderr
