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


def test_each_failing_mmap_fires_its_own_line(guest, programs, kernel, kernel_source):
    """A line is named by its own text and that of the line above."""
    result = trace(guest, "-k", kernel.vmlinux, "-s", kernel_source, "do_mmap;return -E*",
                   "--", programs.compile("failing-mmaps.c"))
    text = (kernel_source / "mm/mmap.c").read_text().split("\n")
    lines = [hit["site"]["line"] for hit in result.hits]
    grows = "if (vm_flags & (VM_GROWSDOWN|VM_GROWSUP)) return -EINVAL;"
    assert [" ".join(" ".join(text[line - 2:line]).split()) for line in lines] == [
        "if (!len) return -EINVAL;",
        "if (!len) return -ENOMEM;",
        "if (find_vma_intersection(mm, addr, addr + len)) return -EEXIST;",
        "if (!file_mmap_ok(file, inode, pgoff, len)) return -EOVERFLOW;",
        "if (flags & ~flags_mask) return -EOPNOTSUPP;",
        "if (!(file->f_mode & FMODE_WRITE)) return -EACCES;",
        "if (!(file->f_mode & FMODE_READ)) return -EACCES;",
        "if (vm_flags & VM_EXEC) return -EPERM;",
        "if (!file->f_op->mmap) return -ENODEV;",
        grows,
        "default: return -EINVAL;",
        grows,
        "if (flags & (MAP_LOCKED | MAP_HUGETLB)) return -EINVAL;",
        grows.replace("|", " | "),
        "default: return -EINVAL;",
        "if (!mlock_future_ok(mm, vm_flags, len)) return -EAGAIN;",
        "if (!can_do_mlock()) return -EPERM;",
    ]
    assert len(set(lines)) == len(lines)
