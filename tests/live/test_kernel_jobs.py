"""Debugging jobs on the running kernel, where the workload implies what must be seen."""

import re

from harness.tracing import trace

# One SYN to a closed port, which the kernel drops and answers with a reset.
KNOCK = "bash -c 'exec 3<>/dev/tcp/127.0.0.1/9'; true"


def test_one_dropped_packet_is_one_hit(guest, kernel, kernel_source, backend):
    guest.run("busybox ip link set lo up")
    reasons = (kernel_source / "include/net/dropreason-core.h").read_text()
    names = re.findall(r"(?m)^\t(SKB_\w+)(?: = 0)?,$", reasons)
    result = trace(
        guest, backend, "-k", kernel.vmlinux, "drop=tcp_v4_rcv:discard_it drop_reason",
        "packet=tcp_v4_rcv skb->pkt_type", "header=tcp_v4_fill_cb th->syn th->rst th->doff",
        "--", "sh", "-c", KNOCK,
    )
    hits = {}
    for hit in result.hits:
        hits.setdefault(hit["event"].split("__")[0], []).append(hit["args"])
    assert hits["drop"] == [{"drop_reason": names.index("SKB_DROP_REASON_NO_SOCKET")}]
    assert hits["packet"] == [{"pkt_type": 0}] * 2
    # The SYN carries 20 bytes of options, and the reset none.
    assert hits["header"] == [{"syn": 1, "rst": 0, "doff": 10}, {"syn": 0, "rst": 1, "doff": 5}]


def test_only_error_pointers_are_negative(guest, kernel, backend):
    result = trace(
        guest, backend, "-k", kernel.vmlinux, "path_openat%return file=$retval",
        "--if", "file < 0", "--", "cat", "/etc/passwd", "/no/such/file", status=1,
    )
    assert set(result.values("file")) == {hex(2**64 - 2)}


def test_return_value_of_a_clone(guest, kernel, backend):
    result = trace(
        guest, backend, "-k", kernel.vmlinux, "do_execveat_common%return error=$retval",
        "--", "sh", "-c", "/no/such/program; true",
    )
    assert result.values("error")[-1] == -2
