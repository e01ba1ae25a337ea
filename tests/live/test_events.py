"""add, del and list."""

import re

import pytest

from harness.programs import line_of
from harness.tracing import SHELL_HELPERS


@pytest.fixture
def shell(guest):
    """Starts with another user's event, which must be all that is left in the end."""
    def run(text, status=0):
        return guest.run(f"{SHELL_HELPERS}\n{text}", status=status)

    theirs = run("echo 'p:theirs/kept vfs_read' >>$TRACEFS/kprobe_events; state").stdout
    yield run
    left = run("state; dwprobe del '*:*' >/dev/null").stdout
    assert left == theirs


def test_perf_records_what_was_added(shell, flow):
    added = shell(f"dwprobe add -x {flow} 'note tag' 'step%return'").stdout
    (events,) = re.findall(r"perf record -e (\S+)", added)
    result = shell(f"""perf record -q -N -B -e {events} -o perf.data {flow} count 3
        perf script -i perf.data; dwprobe del 'probe_prog:*'""")
    assert re.findall(r"tag=(\d+)", result.stdout) == ["0", "1", "2"]
    assert result.stdout.count("step__return:") == 3


def test_list_shows_the_source(shell, flow):
    shell(f"dwprobe add -x {flow} 'middle number' && dwprobe add -k $VMLINUX 'vfs_write%return'")
    kept, kernel, user = shell("dwprobe list -k $VMLINUX").lines
    (event,) = shell("dwprobe list --format=json 'mid*'").json()["events"]
    shell("dwprobe del middle probe:vfs_write__return")
    assert kept.startswith("theirs:kept (on vfs_read+0 at fs/read_write.c:")
    assert kernel.startswith("probe:vfs_write__return (on vfs_write+0%return at ")
    assert re.fullmatch(rf"probe_prog:middle \(on middle\+0 in {flow} at .* with number\)", user)
    assert event["sites"][0]["line"] <= line_of("trace-flow.c", "below middle")


def test_a_name_in_use_needs_force(shell, flow):
    add = f"dwprobe add -x {flow}"
    shell(f"{add} step")
    assert "already exists" in shell(f"{add} middle step", status=1).stderr
    assert "Would add probe_prog:step_1" in shell(f"{add} -n -f step").stdout
    assert "Added probe_prog:step_1" in shell(f"{add} -f step").stdout
    assert "Added probe_prog:step_2" in shell(f"{add} -f step").stdout
    assert len(shell("dwprobe del 'step*'").lines) == 3


def test_a_refused_line_undoes_those_before_it(shell):
    """Only the kernel can tell that the symbol in the last spec is one of a module not loaded."""
    result = shell(
        "dwprobe add -k $VMLINUX vfs_write 'ksys_read fd' 'ksys_write x=@no_such_symbol:u8'", 1
    )
    assert "no_such_symbol" in result.stderr


def test_a_failure_at_any_step_changes_nothing(shell, flow):
    """strace fails one call at a time, until there is none left to fail."""
    for call, least in (("write", 3), ("perf_event_open", 2)):
        result = shell(f"""before=$(state)
            for n in $(seq 20); do
                strace -o /dev/null -e trace={call} -e inject={call}:error=ENOMEM:when=$n \\
                    $([ {call} = write ] && echo -P $TRACEFS/uprobe_events) \\
                    dwprobe add --no-cache -x {flow} note step >/dev/null && break
                [ "$(state)" = "$before" ] || exit 1
            done; dwprobe del 'probe_prog:*' >/dev/null; echo $((n - 1))""")
        assert least <= int(result.stdout) < 19


def test_nothing_is_removed_while_one_event_is_in_use(shell, flow):
    before = shell(f"dwprobe add -x {flow} middle step >/dev/null; state | sort").stdout
    enabled = shell("""echo 1 >$TRACEFS/events/probe_prog/step/enable
        dwprobe del middle step; echo 0 >$TRACEFS/events/probe_prog/step/enable; state | sort""")
    held = shell("perf stat -o /dev/null -e probe_prog:step dwprobe del middle step; state | sort")
    shell("dwprobe del middle step")
    for result in (enabled, held):
        assert result.stdout == before and "probe_prog:step is in use" in result.stderr


def test_a_removal_says_which_buffers_it_emptied(shell, flow):
    result = shell(f"""dwprobe add -q -x {flow} step >/dev/null; cd $TRACEFS/instances
        mkdir used other; echo kept >other/trace_marker
        echo 1 >used/events/probe_prog/step/enable; {flow} count 3 >/dev/null
        echo 0 >used/events/probe_prog/step/enable; grep -c step: used/trace
        dwprobe del step >/dev/null; grep -c step: used/trace; grep -c kept other/trace
        rmdir used other""")
    assert result.lines == ["3", "0", "1"]
    assert re.findall(r"emptied the trace buffer(.*?),", result.stderr) == [" of instance used"]


def test_lasting_events_come_with_their_risks(shell, flow):
    for add, told in (("add", True), ("probe -v", True), ("probe", False)):
        said = shell(f"dwprobe {add} -x {flow} step && dwprobe del step").stderr
        assert ("overwritten in place" in said) == told


def test_an_event_in_use_keeps_all_of_its_sites(shell):
    before = shell("""for function in vfs_read vfs_write vfs_mkdir; do
        echo "p:probe/several $function" >>$TRACEFS/kprobe_events; done; state""").stdout
    held = shell("perf stat -o /dev/null -e probe:several dwprobe del several; state")
    shell("dwprobe del several")
    assert held.stdout == before and "probe:several is in use" in held.stderr


def test_a_raw_address_outlasts_a_removal_that_fails(shell, flow):
    """The kernel lists it hashed, so putting it back would leave a probe that never fires."""
    result = shell(f"""dwprobe add -x {flow} step >/dev/null
        echo "p:raw/step 0x$(awk '$3 == "vfs_write" {{ print $1; exit }}' /proc/kallsyms)" \\
            >>$TRACEFS/kprobe_events
        state | grep raw; perf stat -o /dev/null -e probe_prog:step dwprobe del '*:step'
        state | grep raw; dwprobe del '*:step' >/dev/null""")
    before, after = result.lines
    assert before == after and "is in use" in result.stderr


def test_a_pattern_must_match(shell):
    assert "did you mean 'kept'" in shell("dwprobe del theirs:kept theirs:kep", status=1).stderr


def test_a_path_with_a_blank(shell, flow):
    result = shell(f"""cp {flow} 'my prog'; dwprobe add -x './my prog' 'blank=step' >/dev/null
        perf stat -x, -e probe_my:blank './my prog' count 4 2>&1
        dwprobe del blank >/dev/null; rm 'my prog'""")
    assert result.stdout.startswith("4,")
