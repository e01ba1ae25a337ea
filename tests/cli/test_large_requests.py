"""Sharing work among threads, or keeping it to a part of a huge function, changes no result."""

import os

import pytest

from harness import huge
from harness.command import run
from harness.paths import DWPROBE

SIZE = 300


@pytest.mark.parametrize("args", [
    ["def", "--format=json", "list_del entry"],
    ["sites", "--format=json", "list_add_tail%return head", "list_add_tail $params"],
    ["sites", "list_del:2 $vars"],
    ["def", "--format=json", "tcp_v4_* $params jiffies"],
    ["def", "list_add_tail no_such_variable"],
    ["verify", "--format=json", "list_add_tail"],
], ids=lambda args: args[-1])
def test_one_core_gives_what_all_give(kernel, kernel_source, args):
    command = [DWPROBE, args[0], "-k", kernel.vmlinux, "-s", kernel_source, *args[1:]]
    shared = run(*command, status=None)
    alone = run("taskset", "-c", min(os.sched_getaffinity(0)), *command, status=None)
    assert (shared.status, shared.stdout, shared.stderr) == (
        alone.status, alone.stdout, alone.stderr)
    assert "no_such_variable" in shared.stderr or len(shared.stdout) > 10_000


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("shape", [huge.branches, huge.straight])
def test_each_copy_in_a_huge_function_has_its_entry_and_exit(dwprobe, tmp_path, shape, compiler):
    prog = huge.build(shape, SIZE, compiler, tmp_path)
    plan = dwprobe("sites", "--format=json", "-x", prog, "add", "add%return").json()
    entries, exits = plan["probes"]
    for probe in entries, exits:
        calls = {site["inlined_at"][0]["line"] for site in probe["sites"]}
        assert len(calls) == SIZE and not probe["skipped"]
