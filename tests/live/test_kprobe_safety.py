"""What is predicted offline about kprobes is what real kernels do.

DWPROBE_SAMPLE_SCALE=N makes the samples N times as large.
"""

import collections
import os
import random
import re

import pytest

from harness.flow import graphs, symbols

SCALE = int(os.environ.get("DWPROBE_SAMPLE_SCALE", "1"))
SEED = 3
FUNCTIONS = 300 * SCALE
# A kprobe takes tens of milliseconds to add under emulation, and one function has 10,000 copies.
MOST_COPIES = 3 * SCALE
PER_REASON = 5 * SCALE


def rejected_lines(guest, tmp_path, lines):
    """Offers each definition to the kernel by itself; gives those that it did not take."""
    path = tmp_path / f"definitions-{len(list(tmp_path.iterdir()))}"
    path.write_text("".join(f"{line}\n" for line in lines))
    groups = {re.match(r"[pr]:(\w+)/", line)[1] for line in lines}
    script = f"""
        while read -r line; do
            echo "$line" 2>/dev/null >> $TRACEFS/kprobe_events || echo "$line"
        done < {path}
        for event in $(cut -d' ' -f1 $TRACEFS/kprobe_events | cut -d: -f2 | uniq |
                       grep -E '^({"|".join(groups)})/'); do
            echo "-:$event" >> $TRACEFS/kprobe_events
        done"""
    return guest.run(script, timeout=300 * SCALE).lines


def test_every_line_for_a_sample_of_inlined_functions_loads(dwprobe, each_guest, tmp_path):
    vmlinux = each_guest.kernel.vmlinux
    listed = dwprobe("funcs", "--format=json", "-k", vmlinux).json()["functions"]
    names = sorted({f["name"] for f in listed if 0 < f["inlined"] <= MOST_COPIES})
    sample = random.Random(SEED).sample(names, FUNCTIONS)
    specs = "".join(f"sample:f{n}={name} $params\n" for n, name in enumerate(sample))
    plan = dwprobe("sites", "--format=json", "-k", vmlinux, "--specs", "-", stdin=specs).json()
    # A site with a guard has no definition, since tracefs cannot test it.
    sites = [site for probe in plan["probes"] for site in probe["sites"] if "guard" not in site]
    lines = [site["definition"] for site in sites]
    assert len(lines) > FUNCTIONS
    assert any(probe["skipped"] for probe in plan["probes"])
    assert rejected_lines(each_guest, tmp_path, lines) == []


def check_predictions(guest, tmp_path, functions, place):
    """Tries instructions of each verdict; gives the verdicts that were met."""
    by_reason = collections.defaultdict(list)
    for function in functions:
        for address, reason in function["refusals"]:
            by_reason[reason].append(place(function, address))
    # Whether these are refused depends on the processor.
    by_reason.pop("alternative", None)
    chooser, verdicts = random.Random(SEED), {}
    for reason, places in sorted(by_reason.items()):
        count = PER_REASON * (5 if reason == "none" else 1)
        for where in chooser.sample(places, min(count, len(places))):
            verdicts[f"p:verdict/v{len(verdicts)} {where}"] = reason
    rejected = set(rejected_lines(guest, tmp_path, list(verdicts)))
    assert rejected == {line for line, reason in verdicts.items() if reason != "none"}
    return set(by_reason)


def test_the_kernel_agrees_with_each_kind_of_verdict(each_guest, tmp_path):
    vmlinux = each_guest.kernel.vmlinux
    text = symbols(vmlinux)["_text"]
    functions = graphs(vmlinux, "[dn][om]*", "refusals", "-k")
    met = check_predictions(each_guest, tmp_path, functions, lambda _, at: f"_text+{at - text}")
    assert met >= {"none", "notrace", "jump-label", "static-call", "init-text", "noinstr"}
    assert met >= {"blacklisted", "bug-trap"}


@pytest.fixture
def guest_with_tun(each_guest):
    each_guest.run(f"insmod {each_guest.kernel.module('tun')}")
    yield each_guest
    each_guest.run("rmmod tun")


def test_a_loaded_module_agrees_too(guest_with_tun, tmp_path):
    functions = graphs(guest_with_tun.kernel.debug_module("tun"), "tun_*", "refusals", "-m")
    # Cold parts lie in another section, and init code is gone with its symbols.
    functions = [f for f in functions if ".cold" not in f["name"] and f["name"] != "tun_init"]
    for function in functions:
        body = range(function["entry"], function["entry"] + function["size"])
        function["refusals"] = [pair for pair in function["refusals"] if pair[0] in body]
    met = check_predictions(
        guest_with_tun, tmp_path, functions, lambda f, at: f"tun:{f['name']}+{at - f['entry']}"
    )
    assert met >= {"none", "jump-label", "static-call", "bug-trap"}
