"""A run changes only what was asked for, and loses nothing of the user's."""

import pytest

from harness.command import run
from harness.flow import symbols
from harness.programs import line_of
from harness.tracing import SERVERS, SHELL_HELPERS, trace


@pytest.fixture(scope="module")
def own_code(programs):
    return programs.compile("harm/own-code.c", flags="-O2 -pthread")


@pytest.fixture(scope="module")
def pages(programs):
    return programs.compile("harm/pages.c")


def test_only_the_traced_process_is_patched(every_guest, own_code, backend):
    result = every_guest.run(f"""{SHELL_HELPERS}{SERVERS}
        serve 5 {own_code} serve; ask 5
        serve 6 {own_code} serve; ask 6; start hits {backend} -p $server 'work number'
        ask 5; ask 6; echo | {own_code} serve
        kill $tracer; wait $tracer; ask 6; wc -l </tmp/hits""")
    assert result.lines == ["clean", "clean", "clean", "patched", "clean", "clean", "1"]


def test_only_the_command_and_its_children_are_patched(every_guest, own_code, backend):
    result = every_guest.run(f"""{SHELL_HELPERS}{SERVERS}
        serve 5 {own_code} serve; ask 5
        serve 6 dwprobe trace {backend} -o hits -x {own_code} work \\
            -- sh -c '{own_code} serve; true'
        ask 6; ask 5; echo | {own_code} serve; exec 6>&-; wait $server; wc -l <hits""")
    assert result.lines == ["clean", "patched", "clean", "clean", "1"]


def test_a_process_stays_traced_when_its_first_thread_ends(each_guest, own_code, backend):
    result = each_guest.run(f"""{SHELL_HELPERS}{SERVERS}
        serve 5 {own_code} serve-without-leader; await {own_code} /proc/$server/maps
        start hits {backend} -p $server work
        echo >&5; await Z /proc/$server/stat; ask 5; ask 5
        kill $tracer; wait $tracer; wc -l </tmp/hits""")
    assert result.lines == ["patched", "patched", "2"]


@pytest.mark.parametrize("tasks", ["children", "threads"])
def test_descendants_keep_their_probes_when_siblings_end(every_guest, own_code, backend, tasks):
    (table,) = trace(
        every_guest, backend, "--count", "-x", own_code, "work",
        "--", "sh", "-c", f"taskset 1 {own_code} {tasks} 4; true",
    ).hits
    assert table["counts"][0]["count"] == 100 + 201 + 302 + 403 + 1
    assert (table["lost"], table["missed"]) == (0, 0)


def test_it_refuses_to_patch_a_bystander_where_it_cannot_help_it(guest, own_code):
    result = guest.run(f"""{SERVERS}
        serve 5 {own_code} serve; ask 5
        setpriv --bounding-set=-bpf,-perfmon,-sys_admin \\
            dwprobe trace -x {own_code} work -- echo ran; echo $? $server""")
    status, server = result.lines[1].split()
    assert status == "1" and f"set in process {server}," in result.stderr


@pytest.mark.parametrize("command", ["trace", "path"])
def test_a_probe_on_a_nop_leaves_the_red_zone_alone(every_guest, programs, backend, command):
    prog = programs.compile("harm/red-zone.c", flags="-O2 -fcf-protection=none")
    specs = {"path": ["keep"], "trace": [
        f"line=red-zone.c:{line_of('harm/red-zone.c', 'the line of the nop')} number",
        "%sdt_zone:passed", f"padding={symbols(prog)['at_padding']:#x}",
    ]}[command]
    result = trace(every_guest, backend, "-x", prog, *specs, "--", prog, command=command)
    assert run(prog).stdout.strip() in result.stderr.split("\n")
    events = [hit.get("event") for hit in result.hits]
    if command == "trace":
        assert [events.count(name) for name in ("line", "passed", "padding")] == [5, 5, 4]
        assert [hit["args"]["arg1"] for hit in result.hits if "arg1" in hit["args"]] == [*range(5)]
    else:
        assert len(events) == 5


@pytest.mark.pinned
def test_linux_6_18_does_overwrite_the_red_zone(guests, programs):
    prog = programs.compile("harm/red-zone.c", flags="-O2 -fcf-protection=none")
    result = guests("6.18.15").run(f"""cd $TRACEFS
        echo p:raw/nop {prog}:{symbols(prog)["at_padding"]:#x} >>uprobe_events
        echo 1 >events/raw/enable; {prog}; echo 0 >events/raw/enable
        echo -:raw/nop >>uprobe_events""")
    assert result.stdout != run(prog).stdout


def test_strings_in_untouched_pages_are_read(every_guest, pages, backend):
    result = trace(every_guest, backend, "-x", pages, "take a=first:string b=second:string",
                   "--", pages, "untouched")
    assert result.args == [{"a": "across", "b": "far"}]


def test_no_read_waits_for_a_userfaultfd(every_guest, pages, backend):
    values = "first=first:string byte=*first" if "bpf" in backend else "$params"
    result = every_guest.run(f"""{SHELL_HELPERS}{SERVERS}
        serve 5 {pages} missing; read -r -u 15
        start hits {backend} -p $server 'take {values}'
        echo >&5; wait $server && wait $tracer && cat /tmp/hits""")
    (hit,) = result.json_lines()
    assert "bpf" not in backend or hit["args"] == {"first": None, "byte": None}


@pytest.mark.parametrize("whose", ["-p $server", "-x /proc/$server/exe"])
def test_tracefs_reads_no_memory_of_a_process_with_a_userfaultfd(guest, pages, whose):
    result = guest.run(f"""{SERVERS}
        serve 5 {pages} missing; read -r -u 15
        dwprobe trace --backend=tracefs --duration 1 {whose} 'take first:string'
        echo $?; kill $server""")
    assert result.lines == ["1"] and "uses userfaultfd" in result.stderr


def check_long_strings(result, first, second):
    assert len(result.hits) + result.lost == 5
    for hit in result.hits:
        for name, text in (("a", "a" * first), ("b", "b" * second)):
            shown = hit["args"][name]
            is_marked = name in hit.get("truncated", ()) or name in hit.get("unavailable", ())
            assert shown == text or (is_marked and text.startswith(shown or ""))


@pytest.mark.parametrize("first, second", [(3000, 3000), (5000, 5), (1500, 1500)])
def test_a_hit_with_long_strings_is_delivered_or_counted(each_guest, pages, backend, first, second):
    result = trace(each_guest, backend, "-x", pages, "take a=first:string b=second:string",
                   "--", pages, "long", first, second)
    check_long_strings(result, first, second)


def test_the_same_in_the_whole_system(each_guest, pages):
    result = each_guest.run(f"""{SHELL_HELPERS}
        start hits --backend=tracefs --if 'number != 2' -x {pages} \\
            'take first:string second:string number'
        {pages} long 3000 3000; kill $tracer; wait $tracer; wc -l </tmp/hits; cat /tmp/hits.err""")
    assert any(f"{hits} hits, {4 - hits} lost" in result.stdout for hits in (0, 4))
    assert int(result.lines[0]) in (0, 4)


def test_the_same_in_the_kernel(each_guest, pages):
    result = trace(
        each_guest, "--backend=tracefs", "-k", each_guest.kernel.vmlinux,
        "__x64_sys_link a=+0(+112(%di)):ustring b=+0(+104(%di)):ustring",
        "--", pages, "long", 3000, 3000,
    )
    check_long_strings(result, 3000, 3000)


@pytest.mark.parametrize("scope", ["", "-p $server"])
def test_the_probes_go_at_once_after_kill_9(every_guest, own_code, backend, scope):
    result = every_guest.run(f"""{SHELL_HELPERS}{SERVERS}
        serve 5 {own_code} serve; ask 5; set -m
        start hits {backend} {scope or f"-x {own_code}"} work main; ask 5
        kill -9 -- -$tracer; wait $tracer
        for _ in $(seq 400); do [ -n "$(state)" ] || break; sleep 0.05; done
        state; ask 5""")
    assert result.lines == ["clean", "patched", "clean"]


@pytest.mark.parametrize("limit", [
    "trace --max-hits=1", "trace --duration=1", "path --max-calls=1", "trace --count --duration=1",
])
def test_a_limit_ends_the_tracing_and_not_the_command(guest, own_code, backend, limit):
    result = guest.run(f"""{SHELL_HELPERS}{SERVERS}
        rm -f log hits; serve 5 sh -c "exec dwprobe {limit} {backend} -o hits -x {own_code} work \\
            -- sh -c '{own_code} serve; exit 7' 2>log"
        ask 5 >/dev/null; await 'waiting for' log; state; [ -s hits ] || echo 'no results yet'
        ask 5; exec 5>&-; wait $server; echo $?""")
    assert result.lines == ["clean", "7"]


def test_a_closed_pipe_ends_the_tracing_and_not_the_command(guest, flow, backend):
    result = guest.run(f"""rm -f done log
        dwprobe trace {backend} -x {flow} step 2>log -- sh -c '{flow} count 3
            until grep -q "waiting for" log; do sleep 0.05; done; touch done; exit 7' | head -n 1
        echo ${{PIPESTATUS[0]}}; ls done""")
    assert result.lines[1:] == ["7", "done"]


def test_a_signal_ends_the_wait_and_the_command(guest, flow):
    result = guest.run(f"""{SHELL_HELPERS}
        start hits --max-hits=1 -x {flow} step -- {flow} forever; await 'waiting for' /tmp/hits.err
        command=$(sed -n 's/.*process \\([0-9]*\\).*/\\1/p' /tmp/hits.err)
        kill $tracer; wait $tracer; echo $?; [ ! -e /proc/$command ]""")
    assert result.lines == ["0"]


def test_a_trace_that_cannot_start_leaves_its_output_file(guest, flow):
    result = guest.run(f"""
        echo precious >kept; printf '#!/no/such/shell\\n' >broken; chmod +x broken
        dwprobe trace -o kept -x {flow} step -- ./broken; echo $?; cat kept
        dwprobe trace -o broken -x {flow} step -- ./broken; echo $?; cat broken
        echo step >specs; dwprobe add -o specs --specs specs -x {flow}; echo $?; cat specs
        cat $TRACEFS/uprobe_events""")
    assert result.lines == ["1", "precious", "1", "#!/no/such/shell", "1", "step"]


def test_del_takes_all_of_one_add_and_nothing_of_another_tool(guest, programs):
    prog = programs.compile("harm/tail-calls.c", cc="gcc")
    long_name = "n" * 63
    result = guest.run(f"""
        dwprobe add -q -x {prog} 'out=even%return r=$retval' '{long_name}=even%return r=$retval' \\
            out_1=odd >/dev/null
        echo 'p:theirs/out vfs_read' >>$TRACEFS/kprobe_events
        dwprobe del out; dwprobe del {long_name} | wc -l; dwprobe del out; echo $?
        dwprobe del '*'; dwprobe del theirs:out; cat $TRACEFS/dynamic_events""")
    assert result.lines == [
        "Removed probe_prog:out", "Removed probe_prog:out__2", "2", "1",
        "Removed probe_prog:out_1", "Removed theirs:out",
    ]
    assert "name it: theirs:out" in result.stderr
