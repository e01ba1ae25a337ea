"""A run takes in a whole service, patches no other process, and ends with its last one."""

import json

import pytest

from harness.tracing import SERVERS, SHELL_HELPERS

CGROUPS = r"""
grep -q cgroup2 /proc/mounts || mount -t cgroup2 none /sys/fs/cgroup
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
group=/sys/fs/cgroup/service$$; mkdir -p $group/inner
"""


@pytest.fixture(scope="module")
def own_code(programs):
    return programs.compile("harm/own-code.c", flags="-O2 -pthread")


def counts(report):
    return {str(row["by"]["pid"]): (row["count"], row["grade"]) for row in report["counts"]}


def run(guest, script):
    """Its lines, the IDs that it printed last, and the counts of each process."""
    result = guest.run(f"{SHELL_HELPERS}{SERVERS}{script}; wait $tracer; cat /tmp/counts")
    *lines, pids, report = result.lines
    return lines, pids.split(), counts(json.loads(report))


def test_several_processes(every_guest, own_code, backend):
    lines, (a, b, c), seen = run(every_guest, f"""
        for n in 4 5 6 7; do serve $n {own_code} serve; ask $n >/dev/null; pids[n]=$server; done
        start counts {backend} -p ${{pids[4]}},${{pids[5]}} -p ${{pids[6]}} --by pid work \\
            4>&- 5>&- 6>&- 7>&-
        ask 4; ask 5; ask 7; kill ${{pids[4]}}; wait ${{pids[4]}}; ask 5; ask 6
        echo ${{pids[@]:4:3}}; kill ${{pids[@]:5}}""")
    assert lines == ["patched", "patched", "clean", "patched", "patched"]
    assert seen == {a: (1, "exact"), b: (2, "exact"), c: (1, "exact")}


def test_present_and_future_children(every_guest, own_code, backend):
    """The head ends first. Its second child is an orphan, which keeps the run going."""
    lines, (old, new), seen = run(every_guest, f"""
        rm -f go in6 out6; mkfifo go in6 out6
        serve 4 {own_code} serve; ask 4 >/dev/null; bystander=$server
        serve 5 sh -c 'exec 3<&0; {own_code} serve <&3 & echo $! >old.pid; read line <go
                       {own_code} serve <in6 >out6 & echo $! >new.pid'
        ask 5 >/dev/null; start counts {backend} -p $server --children --by pid work
        ask 5; echo >go; exec 6>in6 16<out6; wait $server; kill $(cat old.pid)
        sleep 0.3; ask 6; ask 6; ask 4; echo $(cat old.pid new.pid)
        kill $bystander $(cat new.pid)""")
    assert lines == ["patched", "patched", "patched", "clean"]
    assert seen == {old: (1, "exact"), new: (2, "exact")}


def test_a_cgroup_with_those_that_join_it(every_guest, own_code, backend):
    lines, (first, joined), seen = run(every_guest, f"""{CGROUPS}
        serve 4 {own_code} serve; ask 4 >/dev/null; bystander=$server
        serve 5 {own_code} serve; ask 5 >/dev/null; first=$server; echo $first >$group/cgroup.procs
        start counts {backend} --cgroup ${{group##*/}} --by pid work
        serve 6 sh -c "echo 0 >$group/inner/cgroup.procs; sleep 1; exec {own_code} serve"
        ask 5; ask 6; ask 4; kill $first; ask 6; echo $first $server; kill $server $bystander""")
    assert lines == ["patched", "patched", "clean", "patched"]
    assert seen == {first: (1, "exact"), joined: (2, "exact")}


def test_a_running_process_that_moves_in_and_out(guest, own_code, backend):
    lines, (stays, moves), seen = run(guest, f"""{CGROUPS}
        serve 5 {own_code} serve; ask 5 >/dev/null; stays=$server; echo $stays >$group/cgroup.procs
        serve 6 {own_code} serve; ask 6 >/dev/null
        start counts {backend} --cgroup $group -x {own_code} --by pid work
        echo $server >$group/cgroup.procs; sleep 1; ask 6; ask 5
        echo $server >/sys/fs/cgroup/cgroup.procs; sleep 1; ask 6; ask 5
        echo $stays $server; kill $stays $server""")
    assert lines == ["patched", "patched", "clean", "patched"]
    grade = "at-least" if "bpf" in backend else "unknown"
    assert seen == {stays: (2, grade), moves: (1, grade)}


@pytest.mark.parametrize("way", ["move", "clone"])
def test_a_process_that_came_and_went_unseen(guest, programs, own_code, way):
    enter = f"""sh -c "echo 0 >$group/cgroup.procs; exec {own_code} serve" """
    if way == "clone":
        enter = f"{programs.compile('harm/clone-into.c')} $group {own_code} serve"
    _, _, seen = run(guest, f"""{CGROUPS}
        serve 5 {own_code} serve; ask 5 >/dev/null; echo $server >$group/cgroup.procs
        start counts --cgroup $group --by pid work; kill -STOP $tracer
        echo | {enter}
        kill -CONT $tracer; ask 5; echo $server; kill $server""")
    assert [*seen.values()] == [(1, "at-least")]


@pytest.mark.parametrize("visits, grade", [(False, "exact"), (True, "at-least")])
def test_a_cgroup_without_perf_events_of_its_own(guest, programs, own_code, visits, grade):
    enter = f"{programs.compile('harm/clone-into.c')} $group" if visits else ""
    _, _, seen = run(guest, f"""{CGROUPS}
        mkdir -p v1; mount -t cgroup -o perf_event none v1; trap 'umount v1' EXIT
        serve 5 {own_code} serve; ask 5 >/dev/null; echo $server >$group/cgroup.procs
        start counts --cgroup $group --by pid work; kill -STOP $tracer
        echo | {enter} {own_code} serve
        kill -CONT $tracer; ask 5; echo $server; kill $server""")
    assert [*seen.values()] == [(1, grade)]


def test_a_visit_just_before_the_end(guest, own_code):
    _, _, seen = run(guest, f"""{CGROUPS}
        serve 5 {own_code} serve; ask 5 >/dev/null; echo $server >$group/cgroup.procs
        start counts --cgroup $group --by pid work; ask 5; kill -STOP $tracer
        echo | sh -c "echo 0 >$group/cgroup.procs; exec {own_code} serve"
        trap 'kill $server' EXIT; echo $server; kill -TERM $tracer; kill -CONT $tracer""")
    assert [*seen.values()] == [(1, "at-least")]


def test_a_command_that_leaves_a_daemon(guest, own_code, backend):
    result = guest.run(f"""
        dwprobe trace {backend} --format=json --children --count -x {own_code} work \\
        -- sh -c '(sleep 0.5; echo | {own_code} serve >&2) & exit 3'""", status=3)
    assert [row["count"] for row in result.json()["counts"]] == [1]


def test_the_kernel_on_behalf_of_a_cgroup(guest, backend):
    result = guest.run(f"""{SHELL_HELPERS}{CGROUPS}
        rm -f go; mkfifo go
        sh -c "echo 0 >$group/inner/cgroup.procs; read line <go; mkdir -p a$$ b$$" &
        await . $group/inner/cgroup.procs
        start counts {backend} --cgroup $group --by comm vfs_mkdir %syscalls:sys_enter_mkdir
        mkdir outside$$; echo >go; wait $tracer; cat /tmp/counts""")
    assert [(row["by"], row["count"]) for row in result.json()["counts"]] == 2 * [
        ({"comm": "mkdir"}, 2)]
