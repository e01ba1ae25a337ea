"""Hundreds of probes at once: each is told from the others, and placing them can be cut short."""

import re

import pytest

from harness import huge
from harness.command import quote
from harness.tracing import SHELL_HELPERS, trace

SIZE = 300
# The shell makes none of these calls by itself.
ENTRIES = [
    "filename_create dfd", "vfs_mkdir mode", "__x64_sys_rmdir", "__x64_sys_*xattr $params",
    "vfs_*xattr $params", "vfs_link", "vfs_rename", "vfs_symlink", "vfs_mknod", "vfs_unlink",
]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("shape, rounds, times", [(huge.branches, SIZE, 1), (huge.straight, 2, 2)])
def test_counts_in_a_huge_function(guest, tmp_path, shape, rounds, times, compiler):
    prog = huge.build(shape, SIZE, compiler, tmp_path)
    for spec in ("add", "add%return", "big;*total = add*"):
        counts = trace(guest, "--count", "-x", prog, spec, "--", prog, rounds).hits[0]["counts"]
        assert [row["count"] for row in counts] == [times] * SIZE, spec
        assert {row["grade"] for row in counts} == {"exact"}, spec


def test_sites_that_share_code_keep_their_own_values(guest, tmp_path, backend):
    prog = huge.build(huge.branches, SIZE, "gcc", tmp_path)
    hits = trace(guest, backend, "-x", prog, "add:2 chosen", "--", prog, SIZE).hits
    lines = [hit["site"]["inlined_at"][0]["line"] for hit in hits]
    assert [hit["args"]["chosen"] for hit in hits] == list(range(SIZE))
    assert lines == list(range(lines[0], lines[0] + 2 * SIZE, 2))


def test_one_link_serves_many_entries(guest, kernel, backend):
    script = "mkdir -m 751 /tmp/a /tmp/b; rmdir /tmp/a /tmp/b; wc -l <$TRACEFS/kprobe_events"
    result = trace(
        guest, backend, "--no-inlines", "-k", kernel.vmlinux, *ENTRIES, "--", "sh", "-c", script)
    calls = ["filename_create", "vfs_mkdir"] * 2 + ["__x64_sys_rmdir"] * 2
    assert [hit["event"] for hit in result.hits] == calls
    assert [hit["args"] for hit in result.hits[:2]] == [{"dfd": -100}, {"mode": 0o751}]
    nr_kprobes = int(re.search(r"(?m)^\d+$", result.stderr)[0])
    has_links = guest.run("grep -w register_fprobe /proc/kallsyms || true").stdout
    assert nr_kprobes < 5 if "bpf" in backend and has_links else nr_kprobes > 16


def test_placing_shows_progress_and_can_be_interrupted(guest, kernel, backend):
    command = quote("dwprobe", "trace", backend, "-k", kernel.vmlinux, "list_add")
    result = guest.run(f"""{SHELL_HELPERS}
        rm -f /tmp/screen
        {{ await 'Placing probes: [0-9]*%' /tmp/screen; printf '\\3'; }} |
            TERM=xterm script -qfc {quote(command)} /tmp/screen >/dev/null
        cat /tmp/screen; echo "left: $(state)" """)
    assert "Placing probes" in result.stdout and "tracing 5" not in result.stdout
    assert result.lines[-1] == "left: "
