"""Nothing that dwprobe prints could harm a target, and no output destroys an input."""

import os
import resource
import shutil
import subprocess

import pytest

from harness.command import run
from harness.flow import symbols
from harness.paths import DWPROBE, FIXTURES

RETURN = "even%return r=$retval"


@pytest.fixture(scope="module")
def tails(programs):
    return programs.compile("harm/tail-calls.c", cc="gcc")


@pytest.mark.parametrize("command, sign", [
    (["def"], "r:"), (["def", "--format=json"], "return_probe"),
    (["def", "--format=bpftrace"], "uretprobe"), (["sites", "--format=json"], "return_probe"),
])
def test_a_uretprobe_is_printed_only_when_asked_for(dwprobe, tails, command, sign):
    assert sign not in dwprobe(*command, "-x", tails, RETURN).stdout
    assert sign in dwprobe(*command, "--uretprobe", "-x", tails, RETURN).stdout


def test_the_same_as_perf_probe(dwprobe, tails):
    assert {line[0] for line in dwprobe("probe", "-x", tails, "-D", RETURN).lines} == {"p"}
    assert dwprobe("probe", "--uretprobe", "-x", tails, "-D", RETURN).stdout.startswith("r:")


def test_a_stored_uretprobe_needs_the_option_too(dwprobe, tails, tmp_path):
    plan = tmp_path / "plan"
    dwprobe("def", "--format=json", "--uretprobe", "-o", plan, "-x", tails, RETURN)
    assert dwprobe("def", "--plan", plan).stdout == dwprobe("def", "-x", tails, RETURN).stdout
    assert dwprobe("def", "--uretprobe", "--plan", plan).stdout.startswith("r:")


def test_exits_that_cannot_be_found_are_reported(dwprobe, programs, tmp_path):
    source = tmp_path / "wild.S"
    source.write_text("""
        .globl main; .type main, @function
main:   push %rbx; test %edi, %edi; jz 1f; pop %rbx; ret
1:      jmp *%rsi
        .size main, . - main; .section .note.GNU-stack, "", @progbits
""")
    prog = programs.compile(source, flags="-g0")
    assert "not all exits" in dwprobe("def", "-x", prog, "main%return").stderr
    dwprobe("def", "--strict", "-x", prog, "main%return", status=1)


def test_a_site_leaves_a_5_byte_nop_unless_nothing_lies_below_the_stack(dwprobe, programs):
    for flags in ("-O2", "-O0"):
        prog = programs.compile("harm/red-zone.c", flags=flags)
        addresses = symbols(prog)

        def site_at(label):
            plan = dwprobe("def", "--format=json", "-x", prog, hex(addresses[label])).json()
            (site,) = plan["probes"][0]["sites"]
            return int(site["address"], 16) - addresses[label], "guard" in site

        assert site_at("at_line") == (5, False)
        assert site_at("at_padding") == (-2, True)
        assert site_at("at_harmless") == (0 if flags == "-O2" else 5, False)


def test_the_type_check_of_kcfi_is_refused(dwprobe, programs):
    module = programs.compile("harm/cfi-module.S", flags="-g0 -c", name="checked.ko")

    def reasons(offset):
        report = dwprobe("sites", "--format=json", "-m", module, f"checked_call+{offset}",
                         status=None).json()
        return [site["reason"] for site in report["probes"][0]["skipped"]]

    assert [reasons(offset) for offset in (5, 8, 14, 18)] == [[], ["cfi-check"], ["cfi-check"], []]


@pytest.mark.parametrize("other_name", [lambda old, new: old, os.link, os.symlink])
def test_no_output_overwrites_an_input(dwprobe, tmp_path, other_name):
    released = FIXTURES / "released/0.1.0"
    shutil.copytree(released, tmp_path, dirs_exist_ok=True)
    (tmp_path / "specs").write_text("price\n")
    run("perf", "record", "-q", "-N", "-o", "perf.data", "./prog", cwd=tmp_path)
    for name, command in [
        ("perf.data", ["annotate", "-i", "perf.data"]),
        ("hits.jsonl", ["annotate", "-x", "prog", "-i", "hits.jsonl", "price"]),
        ("plan.json", ["def", "--format=json", "-x", "prog", "--plan", "plan.json"]),
        ("specs", ["def", "-x", "prog", "--specs", "specs"]),
        ("prog.c", ["lines", "-x", "prog", "-s", ".", "price"]),
    ]:
        path, alias = tmp_path / name, tmp_path / f"{name}.alias"
        before = path.read_bytes()
        result = dwprobe(*command, "-o", other_name(path, alias) or alias, cwd=tmp_path, status=1)
        assert path.read_bytes() == before
        assert "which this command reads" in result.stderr or name == "perf.data"


def test_standard_input_is_an_input_too(tails, tmp_path):
    (tmp_path / "specs").write_text("even\n")
    run("sh", "-c", f"{DWPROBE} def -x {tails} --specs - -o specs <specs", cwd=tmp_path, status=1)
    assert (tmp_path / "specs").read_text() == "even\n"


def test_a_failure_after_the_first_result_leaves_the_file(dwprobe, tails, tmp_path):
    output = tmp_path / "kept"
    output.write_text("precious\n")
    address = hex(symbols(tails)["even"])
    assert dwprobe("where", "-x", tails, address, "0x7fffffff", status=1).stdout
    dwprobe("where", "-o", output, "-x", tails, address, "0x7fffffff", status=1)
    too_large = subprocess.run(
        [DWPROBE, "def", "--no-cache", "--format=json", "-o", output, "-x", tails, "*"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        capture_output=True, text=True,
    )
    assert too_large.returncode == 1 and "File too large" in too_large.stderr
    assert output.read_text() == "precious\n"


def test_a_file_is_replaced_in_place(dwprobe, tails, tmp_path):
    output, link = tmp_path / "out", tmp_path / "link"
    output.write_text("old\n" * 1000)
    output.chmod(0o600)
    os.link(output, link)
    dwprobe("def", "-o", output, "-x", tails, "even")
    assert link.read_text() == dwprobe("def", "-x", tails, "even").stdout
    assert output.stat().st_mode & 0o777 == 0o600
