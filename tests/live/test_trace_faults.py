"""However a run ends, and whatever else goes on, it leaves nothing behind and disturbs nothing."""

import pytest

from harness.command import run
from harness.tracing import SHELL_HELPERS, trace

# Two sites, so that BPF needs a tracefs event too.
SPECS = "'step number' middle"


@pytest.fixture
def script(guest):
    """Runs shell text that must leave tracefs empty."""
    def run_script(text):
        result = guest.run(f"{SHELL_HELPERS}\n{text}", status=None)
        assert guest.run(f"{SHELL_HELPERS} state").stdout == ""
        return result.expect(0)

    return run_script


@pytest.mark.parametrize("signal, backend", [("INT", "tracefs"), ("TERM", "bpf"), ("HUP", "bpf")])
def test_a_signal_ends_it_after_the_last_hit(script, flow, signal, backend):
    result = script(f"""
        start hits --backend={backend} -x {flow} {SPECS}; [ -n "$(state)" ] || exit 1
        {flow} count 3; kill -{signal} $tracer; wait $tracer && cat /tmp/hits""")
    assert [hit["args"]["number"] for hit in result.json_lines()] == [0, 1, 2]


def test_a_closed_pipe_ends_it_even_without_hits(script, flow, backend):
    script(f"set -o pipefail; dwprobe trace {backend} -x {flow} {SPECS} | true")
    result = script(
        f"dwprobe trace {backend} --stop-command -x {flow} {SPECS} -- {flow} forever | head -n 1"
    )
    assert "number=1 " in result.stdout


def test_a_stalled_reader_does_not_keep_it_from_ending(script, flow):
    script(f"""
        rm -f full stalled; mkfifo full; exec 5<>full
        dwprobe trace -x {flow} {SPECS} >full 2>stalled & tracer=$!
        await tracing stalled; {flow} count 5000; kill $tracer; wait $tracer""")


def test_a_full_disk_is_an_error(script, flow, backend):
    result = script(
        f"! dwprobe trace {backend} --stop-command -o /dev/full -x {flow} {SPECS} -- {flow} forever"
    )
    assert "No space left" in result.stderr


@pytest.mark.parametrize("command", ["add step", "trace --count step -- true"])
def test_a_full_disk_is_an_error_for_a_summary_too(script, flow, command):
    name, rest = command.split(" ", 1)
    assert "No space left" in script(f"! dwprobe {name} -x {flow} >/dev/full {rest}").stderr


@pytest.mark.parametrize(
    "backend, cleaner",
    [("--backend=tracefs", "trace -x {flow} step -- true"), ("--backend=bpf", "del")],
)
def test_only_leftovers_are_removed_after_the_janitor_is_killed_too(script, flow, backend, cleaner):
    result = script(f"""
        echo 'p:dwprobe_run_mine/own vfs_read' >>$TRACEFS/kprobe_events
        start alive {backend} -x {flow} {SPECS}; alive=$tracer; before=$(state)
        start killed {backend} -x {flow} {SPECS}
        kill -9 $(cat /proc/$tracer/task/$tracer/children) $tracer; wait $tracer
        [ "$(state)" != "$before" ] || echo 'nothing was left'
        dwprobe {cleaner.format(flow=flow)}
        [ "$(state)" = "$before" ] || echo "not as before: $(state)"
        {flow} count 2; kill $alive; wait $alive; wc -l </tmp/alive
        dwprobe del dwprobe_run_mine:own""")
    assert result.lines == ["2", "Removed dwprobe_run_mine:own"]


def test_eight_runs_disturb_neither_each_other_nor_another_user(script, flow):
    result = script(f"""
        dwprobe add -q -x {flow} 'theirs:kept=step' >/dev/null
        echo 1 >$TRACEFS/events/theirs/enable; echo precious >$TRACEFS/trace_marker
        for n in 1 2 3 4 5 6 7 8; do
            backend=$([ $((n % 2)) = 0 ] && echo bpf || echo tracefs)
            dwprobe trace --backend=$backend -o run$n -x {flow} {SPECS} -- {flow} count $n &
        done; wait
        for n in 1 2 3 4 5 6 7 8; do wc -l <run$n; done
        echo 0 >$TRACEFS/events/theirs/enable
        grep -c precious $TRACEFS/trace; grep -c kept: $TRACEFS/trace
        dwprobe del theirs:kept >/dev/null""")
    assert result.lines == [*"12345678", "1", "36"]


def test_a_replaced_file_is_not_probed(script, flow, programs, backend):
    other = programs.compile("trace-flow.c", flags="-O0 -pthread")
    result = script(f"""
        cp {flow} 'my prog'; ln -f 'my prog' old; cp {other} new
        start hits {backend} -x 'my prog' {SPECS}
        mv new 'my prog'; './my prog' count 9 && ./old count 2
        kill $tracer; wait $tracer; rm 'my prog' old; cat /tmp/hits""")
    assert [hit["comm"] for hit in result.json_lines()] == ["old", "old"]


@pytest.mark.parametrize("backend, output", [("bpf", "hits"), ("tracefs", "stalled")])
def test_a_file_overwritten_in_place_is_not_damaged(script, flow, programs, backend, output):
    other = programs.compile("trace-flow.c", flags="-O0 -pthread")
    result = script(f"""
        rm -f victim hits stalled log; cp {flow} victim; mkfifo stalled; exec 5<>stalled
        dwprobe trace --backend={backend} -x victim {SPECS} >{output} 2>log & tracer=$!
        await tracing log; ./victim count 1500; [ {output} = hits ] || read -r _ <&5
        cp {other} victim; state; cmp {other} victim; ./victim sort || echo damaged
        wait $tracer; echo $?; cat log >&2; [ {output} = stalled ] || wc -l <hits""")
    assert result.lines == (["1", "1500"] if output == "hits" else ["1"])
    assert "is being overwritten" in result.stderr


def test_the_target_may_die_or_become_another_program(script, flow, backend):
    result = script(f"""
        {flow} forever 0 & target=$!
        start hits {backend} -p $target {SPECS}; await number /tmp/hits
        kill -9 $target; wait $tracer; echo $?
        dwprobe trace {backend} -o hits -x {flow} {SPECS} \\
            -- sh -c '{flow} count 2; exec sh -c "{flow} count 1; kill -9 $$"'
        echo $?; wc -l <hits""")
    assert result.lines == ["0", "137", "3"]


@pytest.mark.parametrize("backend, call, when, scope", [
    ("tracefs", "write", 2, "-- echo ran"), ("tracefs", "perf_event_open", "3+", "-- echo ran"),
    ("tracefs", "mkdirat", 1, "--duration 1"), ("tracefs", "write", 5, "--duration 1"),
    ("bpf", "write", 2, "-- echo ran"), ("bpf", "perf_event_open", 1, "--duration 1"),
    ("bpf", "perf_event_open", 2, "-- echo ran"), ("bpf", "pidfd_open", 1, "-- echo ran"),
])
def test_a_failure_while_placing_leaves_nothing(script, flow, backend, call, when, scope):
    result = script(f"""
        strace -o /dev/null -e trace={call} -e inject={call}:error=ENOMEM:when={when} \\
            dwprobe trace --backend={backend} --no-cache -x {flow} {SPECS} {scope}
        echo $?""")
    assert result.lines == ["1"] and "Cannot allocate memory" in result.stderr


def test_a_module_may_come_and_go(script, guest, backend):
    result = script(f"""
        start hits {backend} -m {guest.kernel.debug_module("dummy")} 'dummy_setup dev->mtu'
        for _ in 1 2; do modprobe -d $KERNEL_ROOT dummy numdummies=1; rmmod dummy; done
        kill $tracer; wait $tracer && cat /tmp/hits""")
    assert [hit["args"] for hit in result.json_lines()] == [{"mtu": 0}, {"mtu": 0}]
    assert "not loaded" in result.stderr


def test_tracefs_is_mounted_when_needed(script, flow):
    result = script(f"""unshare --mount sh -c "umount -l $TRACEFS /sys/kernel/debug
        dwprobe trace --backend=tracefs -x {flow} step -- {flow} count 1" """)
    assert " step " in result.stdout


@pytest.mark.parametrize("command", ["trace", "trace --backend=bpf", "add"])
def test_without_privileges_it_says_what_to_do(script, flow, command):
    result = script(f"""cp {flow} $(command -v dwprobe) /tmp
        setpriv --reuid=65534 --regid=65534 --clear-groups ./dwprobe {command} -x ./prog step
        [ $? = 1 ] && rm prog dwprobe""")
    assert "sudo" in result.stderr


def test_another_build_is_refused(script, dwprobe, kernel61, tmp_path):
    plan = tmp_path / "plan"
    dwprobe("def", "--format=json", "-o", plan, "-k", kernel61.vmlinux, "vfs_read")
    result = script(f"""modprobe -d $KERNEL_ROOT dummy
        dwprobe trace -m {kernel61.debug_module("dummy")} dummy_setup -- true; echo $?
        dwprobe add -k {kernel61.vmlinux} --plan {plan}; echo $?
        rmmod dummy""")
    assert result.lines == ["1", "1"] and result.stderr.count("another build") >= 2


def test_a_thousand_busy_sites_lose_nothing_silently(each_guest, programs, backend):
    prog = programs.compile("trace-many.c", flags="-O2 -pthread")
    each_guest.run("dmesg --clear")
    result = trace(each_guest, backend, "--buffer-size=16", "-x", prog, "mix value", "--", prog, 10)
    assert "tracing 1000 sites" in result.stderr
    assert run(prog, 10).stdout in result.stderr
    assert result.lost > 0 and len(result.hits) + result.lost == 2 * 10 * 1000
    assert "WARNING" not in each_guest.run("dmesg").stdout
