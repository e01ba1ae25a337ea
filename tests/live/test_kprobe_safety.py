"""What is predicted offline about kprobes is what real kernels do.

DWPROBE_SAMPLE_SCALE=N makes the samples N times as large.
"""

import pytest

from harness.definitions import SCALE, check_inlined_sample, check_predictions
from harness.flow import graphs, symbols


def test_every_line_for_a_sample_of_inlined_functions_loads(dwprobe, each_guest, tmp_path):
    check_inlined_sample(dwprobe, each_guest, tmp_path, 300 * SCALE)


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
