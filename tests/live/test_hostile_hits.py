"""Names in a binary, and strings in a process, stay text when probes are placed."""

import pytest

from harness import hostile
from harness.command import quote
from harness.tracing import SHELL_HELPERS, trace

SPECS = ["evil_body* $params", "evil_inlined* $params", "look whole=*record text=text:string"]


@pytest.fixture(scope="module")
def prog(programs, tmp_path_factory):
    return hostile.build(programs, tmp_path_factory.mktemp("hostile") / "prog")


def test_json(guest, prog, backend):
    body, inlined, look = trace(guest, backend, "--stack", "-x", prog, *SPECS, "--", prog).hits
    assert 7 in body["args"].values()
    assert inlined["site"]["function"] == "evil_inlined" + hostile.AS_JSON
    assert look["args"] == {"whole": {"member" + hostile.AS_JSON: 3}, "text": hostile.AS_JSON}
    assert look["comm"] == hostile.AS_JSON[:15]
    assert look["stack"][1]["function"] == "evil_body" + hostile.AS_JSON


@pytest.mark.parametrize("args", [
    ["trace", "--stack", *SPECS],
    ["trace", "--count", *SPECS],
    ["trace", "--count", "--format=json", *SPECS],
    ["path", "--listing", "evil_* $params"],
    ["path", "--format=json", "evil_* $params"],
    ["verify", "--live", "evil_*"],
], ids=lambda args: " ".join(args[:2]))
def test_reports(guest, prog, args):
    result = guest.run(quote("dwprobe", *args, "-x", prog, "--", prog))
    hostile.assert_only_text(result.stdout + result.stderr)
    if "--format=json" in args:
        assert hostile.holds_payload(result.json_lines())
    else:
        assert hostile.AS_TEXT in result.stdout


def test_lasting_events(guest, prog):
    def run(script):
        result = guest.run(f"{SHELL_HELPERS}\n{script}")
        hostile.assert_only_text(result.stdout + result.stderr)
        return result

    try:
        added = run(quote("dwprobe", "add", "-x", prog, *SPECS[:2]))
        state, text, listed = map(run, ("state", "dwprobe list", "dwprobe list --format=json"))
    finally:
        run("dwprobe del 'probe_prog:*'")
    assert hostile.AS_TEXT in added.stdout and hostile.AS_TEXT in text.stdout
    assert len(state.lines) == len(text.lines) == 2
    assert hostile.holds_payload(listed.json())


def test_bpftrace_runs_nothing_that_a_name_holds(dwprobe, guest, prog, tmp_path):
    dwprobe("def", "--format=bpftrace", "-o", tmp_path / "script.bt", "-x", prog, SPECS[0])
    result = guest.run(quote("bpftrace", "--unsafe", tmp_path / "script.bt", "-c", prog))
    assert result.stdout.count("=7") == 1 and "\nADDED" not in result.stdout
