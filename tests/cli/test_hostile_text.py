"""Names in a binary stay text, in each format of the commands that place no probe."""

import json
import re

import pytest

from harness import hostile

BODY = "evil_body* $params $vars"
REPORTS = [
    ["lines", "evil_body*"],
    ["vars", "--externs", "--range", "evil_*"],
    ["sites", BODY, "evil_inlined* $params", "look *record"],
    ["sites", "--tree", "evil_body*"],
    ["verify", "evil_*"],
    ["where", "look+0"],
]


@pytest.fixture(scope="module")
def prog(programs, tmp_path_factory):
    return hostile.build(programs, tmp_path_factory.mktemp("hostile") / "prog")


@pytest.fixture
def shown(dwprobe, prog):
    def run(command, *args, status=0):
        result = dwprobe(command, "-x", prog, *args, status=status)
        hostile.assert_only_text(result.stdout + result.stderr)
        return result

    return run


@pytest.mark.parametrize("args", REPORTS, ids=" ".join)
def test_reports(shown, args):
    assert hostile.AS_TEXT in shown(*args).stdout
    assert hostile.holds_payload(json.loads(shown(*args, "--format=json").stdout))


def test_functions(shown):
    assert len(shown("funcs", "evil*").lines) == 2
    assert hostile.holds_payload(shown("funcs", "--format=json", "evil*").json())


def test_a_difference(shown, programs):
    clean = programs.compile("hostile-names.c")
    assert hostile.AS_TEXT in shown("verify", "--diff", clean, "evil_*").stdout


@pytest.mark.parametrize("args, status", [
    (["def", "look record->missing"], 1),
    (["verify", "--expect=not-inlined", "evil_inlined*"], 3),
    (["path", "look record->missing"], 1),
])
def test_errors(shown, args, status):
    assert hostile.AS_TEXT in shown(*args, status=status).stderr


@pytest.mark.parametrize("args", [["-F", "evil*"], ["-V", "evil_body*"], ["-D", BODY]])
def test_perf_options(shown, args):
    assert "evil_body" in shown("probe", *args).stdout


def test_each_site_is_one_definition(shown, prog):
    lines = shown("def", BODY, "evil_inlined* $params").lines
    assert len(lines) == 2
    for line in lines:
        assert re.fullmatch(rf"p:\w+/\w+ {prog}:0x\w+( \w+=[-+%\\()\w]+:\w+)*", line)


def test_a_stored_plan_gives_the_same(shown, tmp_path):
    shown("def", "--format=json", "-o", tmp_path / "plan", BODY)
    assert hostile.holds_payload(json.loads((tmp_path / "plan").read_text()))
    assert shown("def", "--plan", tmp_path / "plan").stdout == shown("def", BODY).stdout


def test_a_script_holds_no_name_outside_a_comment(shown):
    script = shown("def", "--format=bpftrace", BODY, "evil_inlined* $params").stdout
    code = re.sub(r"(?m)^\s*//.*", "", script)
    assert "printf(" in code and "%n" not in code and r"\nADDED" not in code


def test_a_kernel_symbol_adds_nothing_to_a_definition(dwprobe, programs, tmp_path):
    vmlinux = hostile.build(programs, tmp_path / "vmlinux", hostile.AS_KERNEL)
    for form, count in (("tracefs", "p:"), ("bootconfig", ".probes ="), ("bpftrace", "kprobe:")):
        result = dwprobe("def", f"--format={form}", "-k", vmlinux, BODY)
        hostile.assert_only_text(result.stdout + result.stderr)
        code = re.sub(r"(?m)^\s*(//|#).*", "", result.stdout)
        assert code.count(count) == 1 and "%n" not in code
