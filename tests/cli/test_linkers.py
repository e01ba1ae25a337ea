"""Code that the linker folded, renamed or put elsewhere."""

import re

import pytest

from harness.command import run
from harness.programs import line_of

FOLD = "-O2 -ffunction-sections -Wl,--icf=all"
FOLDING = {
    "gold": ("gcc", f"{FOLD} -fno-ipa-icf -fuse-ld=gold"),
    "lld": ("clang", f"{FOLD} -fuse-ld=lld"),
    "lld, C++": ("clang++", f"{FOLD} -fuse-ld=lld"),
}


def build(programs, linker):
    cc, flags = FOLDING[linker]
    return programs.compile("twins.c", cc=cc, flags=flags)


def only_site(dwprobe, prog, spec):
    (probe,) = dwprobe("def", "--format=json", "-x", prog, spec).json()["probes"]
    (site,) = probe["sites"]
    assert not probe["skipped"] and all("value" in arg for arg in site["args"])
    assert probe["grade"] in (("at-most", "unknown") if "caveat" in site else ("exact",))
    return site


def line(comment):
    return f"twins.c:{line_of('twins.c', f'/* {comment} */')}"


@pytest.mark.parametrize("linker", FOLDING)
def test_folded_code_has_one_site_that_says_so(dwprobe, programs, linker):
    prog = build(programs, linker)
    points = {
        "left_twin": "right_twin", line("LEFT"): "right_twin",
        "right_twin": "left_twin", line("RIGHT"): "left_twin", "right_twin:2": "left_twin",
    }
    sites = {point: only_site(dwprobe, prog, f"{point} by") for point in points}
    assert len({site["address"] for site in sites.values()}) == 1
    for point, other in points.items():
        assert sites[point]["args"][0]["fetch"] == "%di:s64"
        assert f"shared with {other}," in sites[point]["caveat"]


@pytest.mark.parametrize("linker", FOLDING)
@pytest.mark.parametrize("point", ["swapped", line("SWAPPED")])
def test_folded_code_never_lends_its_names_to_another_function(dwprobe, programs, linker, point):
    prog = build(programs, linker)
    assert only_site(dwprobe, prog, "subtract a")["args"][0]["fetch"] == "%di:s64"
    assert "shared with subtract," in only_site(dwprobe, prog, point)["caveat"]
    if linker == "gold":
        assert only_site(dwprobe, prog, f"{point} a")["args"][0]["fetch"] == "%si:s64"
    else:
        result = dwprobe("def", "-x", prog, f"{point} a", status=1)
        assert "the DWARF does not describe this code" in result.stderr


@pytest.mark.parametrize("flags", ["", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=lld -no-pie"])
def test_code_outside_text_and_under_an_alias(dwprobe, programs, flags):
    prog = programs.compile("twins.c", flags=f"-O2 {flags}")
    listing = run("objdump", "-dF", prog).stdout
    for name, symbol in ("outsider", "outsider"), ("nickname", "(original|nickname)"):
        site = only_site(dwprobe, prog, f"{name} by")
        offset = site["definition"].split()[1].rpartition(":")[2]
        assert re.search(rf"<{symbol}> \(File Offset: {offset}\):", listing)
        assert "caveat" not in site


def test_an_import_is_never_probed_at_its_stub(dwprobe, programs):
    prog = programs.compile("classes.cc")
    result = dwprobe("def", "-x", prog, "printf", status=1)
    assert "which only calls it" in result.stderr
    assert "-x libc" in result.stderr
