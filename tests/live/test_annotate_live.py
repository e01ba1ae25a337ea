"""`annotate` on a running kernel: exact counts, saved traces and installed probes."""

import json
import re

import pytest

from harness.command import quote
from harness.paths import FIXTURES, ROOT
from harness.programs import line_of
from harness.tracing import SHELL_HELPERS

SOURCE = FIXTURES / "annotate.c"
FIXTURE_STATUS = 7


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile(SOURCE)


def implied_counts(function):
    rows = enumerate(SOURCE.read_text().split("\n"), 1)
    return {number: int(found[1]) for number, text in rows
            if (found := re.search(rf"/\* {function} runs (\d+)", text))}


def line_counts(listing):
    return {line["line"]: line["counts"][0] for line in listing["lines"]}


def live(guest, *args, status=FIXTURE_STATUS):
    """The output of one run, which must leave tracefs as it found it."""
    return guest.run(f"""{SHELL_HELPERS}
        before=$(state)
        {quote("dwprobe", "annotate", "--live", *args)}; status=$?
        [ "$(state)" = "$before" ] && exit $status""", status=status)


@pytest.mark.parametrize("function, flags, backend", [
    ("classify", "-O2", "bpf"), ("classify", "-O2", "tracefs"), ("classify", "-O0", "bpf"),
    ("tally", "-O2", "bpf"),
])
def test_counts_are_what_the_source_implies(guest, programs, function, flags, backend):
    prog = programs.compile(SOURCE, flags=flags)
    listing = live(guest, f"--backend={backend}", "--format=json", "-x", prog, function,
                   "--", prog).json()
    implied, counts = implied_counts(function), line_counts(listing)
    assert {number: counts[number] for number in implied} == implied != {}
    assert listing["events"] == ["executions"] and not listing["notes"]
    insns = [insn for insn in listing["instructions"] if not insn.get("padding")]
    assert listing["totals"][0]["count"] == sum(insn["counts"][0] for insn in insns)
    if function == "classify":
        assert {insn["target_name"]: insn["counts"] for insn in insns
                if insn["text"].startswith("call")} == {
            "triple": [100], "complain": [0], "abort@plt": [0], "puts@plt": [0]}
        assert sum(insn["counts"][0] for insn in insns if insn["text"] == "ret") == 100


def test_code_that_never_ran_is_marked(guest, prog):
    rows = live(guest, "-x", prog, "classify", "--", prog).lines
    marks = {row.split("call ")[1].split()[0]: row.split()[0] for row in rows if " call " in row}
    assert marks == {"triple": "100", "complain": "never", "abort@plt": "never",
                     "puts@plt": "never"}


def test_a_line_that_ran_is_not_marked_never(guest, programs, tmp_path):
    """gcc 12 marks the start of the call of find_slot() only on the path for empty words."""
    source = tmp_path / "words.c"
    source.write_text((ROOT / "examples/words.c").read_text().replace("3000000", "2"))
    words = programs.compile(source)
    output = live(guest, "--format=json", "-x", words, "count_words", "--", words, status=0).stdout
    counts = line_counts(json.loads(output.removeprefix("22 words\n")))
    assert counts[line_of(source, "slot->count++")] == 22
    assert counts[line_of(source, "= find_slot(")] == 22


@pytest.mark.pinned
def test_a_kernel_function(guest):
    """Of five calls, the last fails before it gets to the file system."""
    script = "mkdir /tmp/counted /tmp/counted/{a,b,c} /tmp/counted 2>/dev/null"
    listing = live(guest, "-k", guest.kernel.vmlinux, "--format=json", "do_mkdirat", "--",
                   "bash", "-c", script, status=1).json()
    guest.run("rm -r /tmp/counted")
    insns = listing["instructions"]
    calls = {name: sum(insn["counts"][0] for insn in insns if insn.get("target_name") == name)
             for name in ("filename_create", "vfs_mkdir", "putname")}
    assert insns[0]["counts"] == [5]
    assert calls == {"filename_create": 5, "vfs_mkdir": 4, "putname": 5}


@pytest.mark.parametrize("mode", ["", "--count"])
def test_a_real_trace_can_be_read_back(guest, dwprobe, prog, mode):
    saved = guest.run(f"dwprobe trace --format=json {mode} -x {prog} tally:4 -- {prog}",
                      status=FIXTURE_STATUS).stdout
    listing = dwprobe("annotate", "-x", prog, "--hits", "-", "--format=json", "tally",
                      stdin=saved).json()
    assert {number: count for number, count in line_counts(listing).items() if count} == {
        line_of(SOURCE, "sink ^= 1"): 3}


@pytest.mark.pinned
def test_installed_probes_are_shown(guest, dwprobe, prog):
    output = guest.run(f"""
        trap 'dwprobe del -q "shown:*" >&2' EXIT; set -e
        dwprobe add -q -x {prog} 'shown:user=triple value' >&2
        dwprobe add -q -k $VMLINUX 'shown:kernel=do_mkdirat mode' >&2
        dwprobe annotate --format=json -x {prog} triple; printf '\\0'
        dwprobe annotate --format=json -x {prog} classify; printf '\\0'
        dwprobe annotate --format=json --no-vars -k $VMLINUX do_mkdirat""").stdout
    triple, classify, mkdir = map(json.loads, output.split("\0"))
    for listing, event, fetches in [(triple, "shown:user", "value=%di:s32"),
                                    (mkdir, "shown:kernel", "mode=%dx:x16")]:
        assert listing["sites"] == [{"address": listing["copies"][0]["address"], "event": event,
                                     "fetches": fetches, "installed": True}]
    assert classify["sites"] == []


def test_the_browser_refreshes_while_it_counts(guest, prog):
    result = guest.run(f"""{SHELL_HELPERS}
        export LC_ALL=C.UTF-8; before=$(state)
        pane() {{ tmux -S /tmp/annotate-socket "$@"; }}
        shows() {{
            for _ in $(seq 200); do
                pane capture-pane -p | grep -E "$1" && return; sleep 0.5
            done
            pane capture-pane -p >&2; exit 124
        }}
        exec 8> >(exec {prog} until-input-ends)
        trap 'pane kill-server' EXIT
        pane -f /dev/null new-session -d -x 120 -y 40 \\
            "dwprobe annotate --live -x {prog} classify; echo exited with \\$?; cat" 8>&-
        first=$(shows 'counting . executions: [1-9]') || exit
        for _ in $(seq 200); do
            second=$(shows 'counting . executions: [1-9]') || exit
            [ "$second" = "$first" ] || break
        done
        echo "$first"; echo "$second"
        pane send-keys S; shows 'never .*abort'
        pane send-keys q; shows 'exited with'
        [ "$(state)" = "$before" ]""")
    first, second = map(int, re.findall(r"executions: (\d+)", result.stdout))
    assert 0 < first < second and "exited with 0" in result.stdout
