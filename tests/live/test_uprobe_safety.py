"""Instructions that a uprobe rejects or breaks are never probed, and each of them deserves it."""

import pytest

from harness.command import quote
from harness.flow import graphs, symbols
from harness.programs import line_of

HAZARDS = {
    "load": "unsupported-instruction",
    "lock": "unsupported-instruction",
    "or": "harmful-instruction",
    "compare": "harmful-instruction",
    "store": "harmful-instruction",
    "multiply": "harmful-instruction",
    "exchange": "harmful-instruction",
    "flags": "harmful-instruction",
    "syscall": "harmful-instruction",
    "fill": "repeating-instruction",
}


@pytest.fixture(scope="module")
def hazards(programs):
    # Linked so that each address is also a file offset.
    return programs.compile("hazards.c", flags="-O2 -fPIE -pie -fuse-ld=bfd")


@pytest.mark.pinned
def test_the_kernel_mishandles_each_instruction_that_is_refused(guest, hazards):
    addresses = symbols(hazards)
    predicted = dict(pair for f in graphs(hazards, "*", "refusals") for pair in f["refusals"])
    right = guest.run(quote(hazards)).stdout.strip()
    for name, reason in HAZARDS.items():
        address = addresses[f"at_{name}"]
        assert predicted[address] == reason, name
        output, hits = guest.run(f"""
            cd $TRACEFS
            echo p:hazard/raw {hazards}:{address:#x} >> uprobe_events
            echo 1 > events/hazard/raw/enable
            echo "$({hazards})"
            awk '$2 == "raw" {{ print $3 }}' uprobe_profile
            echo 0 > events/hazard/raw/enable
            echo -:hazard/raw >> uprobe_events""").lines
        observed = {0: "unsupported-instruction", 1: "none"}.get(int(hits), "repeating-instruction")
        assert (observed if output == right else "harmful-instruction") == reason, name


@pytest.mark.parametrize("backend", ["tracefs", "bpf"])
def test_their_lines_are_moved_or_skipped_and_the_result_stays(dwprobe, guest, hazards, backend):
    addresses, specs = symbols(hazards), []
    for name, reason in HAZARDS.items():
        spec = f"at_{name}=hazards.c:{line_of('hazards.c', f'AT({name})')}"
        (probe,) = dwprobe("sites", "--format=json", "-x", hazards, spec).json()["probes"]
        probed = {int(site["address"], 16) for site in probe["sites"]}
        assert not probed & {addresses[f"at_{other}"] for other in HAZARDS}, name
        if probed:
            specs.append(spec)
        else:
            assert [site["reason"] for site in probe["skipped"]] == [reason], name
            assert "error" in dwprobe("def", "-x", hazards, spec, status=1).stderr
    assert specs

    trace = f"dwprobe trace --backend={backend} --format=json -x {hazards} {quote(*specs)}"
    output = guest.run(f"{trace} -o /tmp/hazards -- {hazards}").stdout
    assert output == guest.run(quote(hazards)).stdout
    events = [hit["event"] for hit in guest.run("cat /tmp/hazards; rm /tmp/hazards").json_lines()]
    assert sorted(events) == sorted(spec.split("=")[0] for spec in specs)


def test_their_addresses_are_never_probed_as_given(dwprobe, hazards):
    addresses = symbols(hazards)
    for name, reason in HAZARDS.items():
        address = f"{addresses[f'at_{name}']:#x}"
        (probe,) = dwprobe("sites", "--format=json", "-x", hazards, address).json()["probes"]
        moved = [site.get("moved_from") for site in probe["sites"]]
        skipped = [site["reason"] for site in probe["skipped"]]
        assert (moved, skipped) in (([address], []), ([], [reason])), name
