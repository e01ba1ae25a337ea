"""Stored plans: they are read back whole, and nothing in them is taken on trust."""

import copy
import json
import os
import random

import pytest

from harness.command import run
from harness.paths import FIXTURES

STORED = (FIXTURES / "plans/version-1.json").read_text()
VERSION_1 = json.loads(STORED)
# The tracefs text is made anew, and now finds the global from the probe's own address.
REWRITTEN = json.loads(STORED.replace("@+0x4000", f"+{0x404000 - 0x401005}(%ip)"))
# It has no grades.
for each in REWRITTEN["probes"]:
    each["grade"] = "unknown"
    each["witness"] = {"reason": "no-grade", "description": "the plan has no grades", "path": []}
FIXED = "-nostdlib -static -Wl,-Ttext=0x401000,--build-id=0x0123456789abcdef"
SITE = ("probes", 0, "sites", 0)
ARG = (*SITE, "args", 0)


@pytest.fixture(scope="module")
def fixed(programs):
    return programs.compile("plans/fixed.S", flags=FIXED, name="fixed")


@pytest.fixture(scope="module")
def parcels(programs):
    return programs.compile("plans/parcels.c")


def changed(plan, path, value):
    plan = copy.deepcopy(plan)
    node = plan
    for step in path[:-1]:
        node = node[step]
    node[path[-1]] = value
    return plan


def use(dwprobe, plan, *options, status=0):
    return dwprobe("def", "--plan", "-", *options, stdin=json.dumps(plan), status=status)


def test_version_1_is_still_read_whole(dwprobe, fixed):
    result = use(dwprobe, VERSION_1, "-x", fixed, "--format=json")
    assert json.loads(result.stdout.replace(str(fixed), "/opt/fixed")) == REWRITTEN


def test_a_fresh_plan_needs_neither_debuginfo_nor_symbols(dwprobe, parcels, tmp_path):
    specs = [
        "weigh grams",
        "ship%return $retval",
        "ship parcel->service *parcel",
        "forget:3 ticket",
    ]
    plan = dwprobe("def", "-x", parcels, "--format=json", *specs)
    bare = tmp_path / parcels.name
    run("strip", "-o", bare, parcels)
    again = use(dwprobe, plan.json(), "-x", bare, "--format=json")
    assert again.stdout.replace(str(bare), str(parcels)) == plan.stdout


def test_a_kernel_plan_is_read_back_whole(dwprobe, kernel):
    target = ["-k", kernel.vmlinux]
    plan = dwprobe("def", *target, "--format=json", "skb_headlen skb", "vfs_read jiffies_64").json()
    assert use(dwprobe, plan, *target, "--format=json").json() == plan
    moved = changed(plan, (*SITE, "anchor", "offset"), 1)
    assert "anchor does not lead" in use(dwprobe, moved, *target, status=1).stderr


def test_a_module_plan_is_read_back_whole(dwprobe, kernel):
    spec = "nf_conntrack_in skb->len"
    plan = dwprobe("def", "-m", kernel.debug_module("nf_conntrack"), "--format=json", spec).json()
    lines = use(dwprobe, plan, "-m", kernel.module("nf_conntrack")).lines
    assert lines == [site["definition"] for site in plan["probes"][0]["sites"]]


def test_another_build_is_refused(dwprobe, programs, parcels):
    plan = dwprobe("def", "-x", parcels, "--format=json", "ship dock").json()
    other = programs.compile("plans/parcels.c", flags="-O1")
    result = use(dwprobe, plan, "-x", other, status=1)
    assert plan["target"]["build_id"] in result.stderr and not result.stdout


def test_the_stored_text_is_never_used(dwprobe, fixed):
    plan = changed(VERSION_1, (*SITE, "definition"), "-:probe/other")
    plan = changed(plan, (*ARG, "fetch"), "%di\n-:probe/other")
    expected = REWRITTEN["probes"][0]["sites"][0]["definition"].replace("/opt/fixed", str(fixed))
    assert use(dwprobe, plan, "-x", fixed).lines == [expected]


def site_at(offset, **more):
    site = VERSION_1["probes"][0]["sites"][0]
    return site | {"address": hex(0x401000 + offset), "file_offset": hex(0x1000 + offset)} | more


def chain(length):
    value = {"kind": "register", "name": "di", "number": 5}
    for _ in range(length):
        value = {"kind": "load", "base": value, "offset": 0, "size": 8}
    return value


@pytest.mark.parametrize(
    "path, value, message",
    [
        (("version",), 3, "has version 3"),
        (("target", "build_id"), None, "no build ID"),
        (("target", "arch"), "vax", "unsupported architecture"),
        (("probes",), [], "lists no probe"),
        (("probes", 0, "event"), "e\n-:probe/other", "probes[0].event is no legal name"),
        (("probes", 0, "group"), "a\0b", "holds a NUL"),
        (SITE, site_at(1), "inside an instruction"),
        (SITE, site_at(7), "wrongly under a probe"),
        (SITE, site_at(0x100), "0x401100"),
        (SITE, site_at(5, role="exit", return_probe=True), "start of a function"),
        ((*SITE, "file_offset"), "0x1001", "file offset"),
        ((*SITE, "semaphore"), "0x1000", "semaphore"),
        ((*SITE, "address"), 0x401005, "sites[0].address must be a string"),
        ((*SITE, "guard"), {"kind": "comm"}, "no number"),
        ((*ARG, "name"), "a=%di b", "no legal name"),
        ((*ARG, "name"), "total", "repeats the name"),
        ((*ARG, "raw"), "%di x=%si", "malformed"),
        ((*ARG, "format"), "x64[999999]", "cannot be recorded"),
        ((*ARG, "type_id"), 4, "names no type"),
        ((*ARG, "value", "width"), 60, "must be from 0 to 54"),
        ((*ARG, "value", "from", "base", "number"), 17, "no register"),
        ((*ARG, "value", "from", "size"), 16, "at most 8 bytes"),
        ((*ARG, "value"), chain(512), "more than 512 nodes"),
        (("types", 2, "element"), 2, "names no type that comes before it"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isprintable() else "",
)
def test_a_wrong_plan_is_refused_with_the_cause(dwprobe, fixed, path, value, message):
    result = use(dwprobe, changed(VERSION_1, path, value), "-x", fixed, status=1)
    assert message in result.stderr and not result.stdout


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "empty"),
        ('{"version": 1,', "cut short"),
        ('{"version": 1}\n{}', "not valid JSON"),
        ("[" * 100000, "too deep"),
        ("[]", "must be an object"),
        ("p:probe/f f+0\n", "line 1"),
    ],
    ids=["empty", "short", "two", "deep", "array", "tracefs"],
)
def test_what_is_no_plan_is_named(dwprobe, text, message):
    assert message in dwprobe("def", "--plan", "-", stdin=text, status=1).stderr


def test_plan_files_as_people_save_them(dwprobe, fixed, tmp_path):
    saved = tmp_path / "plan.json"
    saved.write_bytes(
        b"\xef\xbb\xbf" + json.dumps(VERSION_1, indent="\t").replace("\n", "\r\n").encode()
    )
    assert (
        dwprobe("def", "-x", fixed, "--plan", saved).lines
        == use(dwprobe, VERSION_1, "-x", fixed).lines
    )
    os.mkfifo(tmp_path / "fifo")
    assert "empty" in dwprobe("def", "--plan", tmp_path / "fifo", status=1, timeout=60).stderr
    assert "Is a directory" in dwprobe("def", "--plan", tmp_path, status=1).stderr
    dwprobe("def", "--plan", saved, "ship", status=2)


def paths_in(node, path=()):
    steps = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for step in steps:
        yield (*path, step)
        yield from paths_in(node[step], (*path, step))


def test_damaged_plans_end_in_a_result_or_a_message(dwprobe, fixed):
    rng = random.Random(1)
    paths = list(paths_in(VERSION_1))
    values = [None, True, -1, 0, 2**64 - 1, 1.5, "", "0x0", "\x1b[2J\n", [], [None], {}]
    statuses = set()
    for _ in range(150):
        plan = changed(VERSION_1, rng.choice(paths), rng.choice(values))
        command = rng.choice(
            [["sites"], *(["def", f"--format={name}"] for name in ("json", "tracefs", "bpftrace"))]
        )
        result = dwprobe(*command, "-x", fixed, "--plan", "-", stdin=json.dumps(plan), status=None)
        assert "\x1b" not in result.stdout + result.stderr
        statuses.add(result.status)
    assert statuses == {0, 1}
