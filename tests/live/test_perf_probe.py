"""`dwprobe probe` beside the real perf and trace-cmd."""

import re

import pytest

from harness.command import run
from harness.programs import line_of

SOURCE = "plans/parcels.c"


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile(SOURCE)


@pytest.fixture
def shell(guest, request):
    """Each test has a home of its own, for the probe cache, and must leave no event."""
    def call(text, status=0):
        home = "/tmp/" + re.sub(r"\W", "_", request.node.name)
        return guest.run(f"set -e; export HOME={home}; mkdir -p ~; cd; {text}", status=status)

    yield call
    assert not call("if grep . $TRACEFS/dynamic_events; then dwprobe probe -d '*'; fi").stdout


def test_perf_and_trace_cmd_record_what_was_added(shell, prog):
    added = shell(f"dwprobe probe -x {prog} ship 'label=parcel->label:string' dock")
    head, event, *rest = added.stderr.splitlines()
    assert head == "Added new event:" and not added.stdout
    assert event == f"  probe_prog:ship      (on ship in {prog} with label dock)"
    assert [bool(line) for line in rest] == [False, True, False, True, False]
    assert rest[3] == "\tperf record -e probe_prog:ship -aR sleep 1"
    for script in (
        f"perf record -q -N -B -e probe_prog:ship {prog}; perf script",
        f"trace-cmd start -B cmd -e probe_prog:ship; {prog}; trace-cmd show -B cmd\n"
        "rmdir $TRACEFS/instances/cmd",
    ):
        hits = re.findall(r'label="(\w+)" dock=(\d+)', shell(script).stdout)
        assert hits == [("books", "7"), ("tea", "9")]
    assert shell("dwprobe probe -d ship").stderr == "Removed event: probe_prog:ship\n"


def test_each_lists_and_deletes_what_the_other_added(shell, prog):
    shell(f"""perf probe -q -x {prog} -a 'theirs=forget:3' -a 'back=ship%return $retval'
        dwprobe probe -q -x {prog} -a 'ours=stamp fee'""")
    source = re.escape(SOURCE)
    back, ours, theirs = sorted(shell("dwprobe probe -l").lines)
    assert re.fullmatch(rf"  probe_prog:theirs +\(on forget:3@\S*{source} in {prog}\)", theirs)
    assert re.fullmatch(rf"  probe_prog:ours +\(on stamp@\S*{source} in {prog} with fee\)", ours)
    assert re.fullmatch(r"  probe_prog:back__return \(on ship%return@.* with arg1\)", back)
    assert shell("dwprobe probe -l 'probe_prog:* & !*r*s'").lines == [back]
    assert "probe_prog:ours" in shell("perf probe -l ours; perf probe -q -d ours").stdout
    assert sorted(shell("dwprobe probe -d theirs -d 'back*'").stderr.splitlines()) == [
        "Removed event: probe_prog:back__return", "Removed event: probe_prog:theirs",
    ]


def test_a_kernel_event_of_perfs_is_listed_by_its_source(shell):
    """perf writes the place as an offset from _text."""
    listed = shell("""address() { grep -m1 " $1$" /proc/kallsyms | cut -c1-16; }
        offset=$((0x$(address vfs_read) - 0x$(address _text)))
        echo "p:probe/vfs_read _text+$offset count=%dx" >>$TRACEFS/kprobe_events
        dwprobe probe -k $VMLINUX -l; dwprobe probe -d probe:vfs_read""")
    assert listed.lines == ["  probe:vfs_read       (on vfs_read@fs/read_write.c with count)"]


def test_force_and_dry_run(shell, prog):
    add = f"dwprobe probe -x {prog}"
    shell(f"{add} -q ship")
    clash = shell(f"{add} -a stamp -a 'ship dock'", status=239).stderr
    assert clash == 'Error: event "ship" already exists.\n  Error: Failed to add events.\n'
    assert "probe_prog:ship_1 " in shell(f"{add} --dry-run --force ship").stderr
    assert shell("dwprobe probe -n -d ship").stderr == "Removed event: probe_prog:ship\n"
    assert len(shell("cat $TRACEFS/dynamic_events").lines) == 1
    assert "probe_prog:ship_1 " in shell(f"{add} -f ship").stderr
    assert "probe_prog:ship_2 " in shell(f"{add} -f ship").stderr
    assert len(shell("dwprobe probe -d 'ship*'").stderr.splitlines()) == 3


def test_sites_that_differ_are_all_announced(shell, prog):
    said = shell(f"dwprobe probe -x {prog} 'weigh grams'; dwprobe probe -q -d 'weigh*'").stderr
    assert "Added new events:" in said and "grams is missing at 1 of 3 sites" in said
    assert "perf record -e probe_prog:weigh,probe_prog:weigh__2 " in said


def test_deleting_fails_as_perf_does(shell, prog):
    assert '"absent" does not hit any event.' in shell("dwprobe probe -d absent", 254).stderr
    enable = "$TRACEFS/events/probe_prog/ship/enable"
    busy = shell(f"dwprobe probe -q -x {prog} ship; echo 1 >{enable}; dwprobe probe -d ship", 240)
    shell(f"echo 0 >{enable}; dwprobe probe -d ship")
    assert "Removed" not in busy.stderr


@pytest.mark.parametrize("writer, reader", [("perf", "dwprobe"), ("dwprobe", "perf")])
def test_the_probe_cache_is_shared(shell, programs, tmp_path, writer, reader):
    """The reader has no DWARF, so only the cache can tell it where the line and its value are."""
    prog = programs.compile(SOURCE, flags="-O0")
    run("strip", "-g", "-o", tmp_path / "bare", prog)
    spec = f"sent=parcels.c:{line_of(SOURCE, '/* counted */')} parcel->size[1]"
    result = shell(f"""cp {prog} prog; {writer} probe --cache -x ./prog -a '{spec}'
        dwprobe probe -q -d sent; cp {tmp_path}/bare prog; rm -f .debug/$PWD/prog/*/{{elf,debug}}
        {reader} probe --cache -l; {reader} probe -q -x ./prog -a %sent
        echo 1 >$TRACEFS/events/probe_prog/sent/enable; ./prog
        echo 0 >$TRACEFS/events/probe_prog/sent/enable; cat $TRACEFS/trace; : >$TRACEFS/trace
        dwprobe probe -q -d sent; {reader} probe --cache -d '*'; cat .debug/$PWD/prog/*/probes""")
    assert re.findall(r"size=(-?\d+)$", result.stdout, re.M) == ["-2", "5"]
    assert "probe_prog:sent=" in result.stdout and "#probe_prog" not in result.stdout


def test_target_ns(shell, prog, flow):
    """Outside the namespace, the same path and the same link lead to another program."""
    result = shell(f"""mkdir inside; cp {flow} inside/prog; ln -s $PWD/inside/prog link
        mkfifo ready go; unshare -m sh -ec '
            mount -t tmpfs none inside; cp {prog} inside/prog; echo >ready; read _ <go; inside/prog
        ' & read _ <ready
        dwprobe probe --target-ns $! -x $PWD/link 'ns:sent=ship dock' || true
        perf stat -x, -a -e ns:sent sh -c "echo >go; tail -s 0.1 --pid=$! -f /dev/null" 2>&1 ||
            echo >go
        dwprobe probe -q -d ns:sent""")
    assert result.stdout.startswith("2,")
