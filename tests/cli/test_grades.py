"""Whatever shows a count, or sites to count with, says how far it can be trusted."""

import json

import pytest

VECTORISED = "main.c:6"


@pytest.fixture(scope="module")
def vectorised(programs):
    return programs.case("vectorised-loop") / "prog"


@pytest.fixture(scope="module")
def merged(programs):
    return programs.case("gcc-merged-functions") / "prog"


def probe_of(dwprobe, *args):
    (probe,) = dwprobe("sites", "--format=json", *args).json()["probes"]
    return probe


def test_a_plan_has_a_grade_and_a_witness(dwprobe, vectorised):
    assert "witness" not in probe_of(dwprobe, "-x", vectorised, "main")
    probe = probe_of(dwprobe, "-x", vectorised, VECTORISED)
    assert probe["grade"] in ("at-least", "unknown")
    assert probe["witness"]["reason"] == "changed-loop" and probe["witness"]["path"]


def test_def_warns_in_one_line_and_strict_fails(dwprobe, merged):
    (warning,) = dwprobe("def", "-x", merged, "on_read").stderr.splitlines()
    assert "the count is at-most" in warning and "on_write" in warning
    strict = dwprobe("def", "--strict", "-x", merged, "on_read", status=1)
    assert not strict.stdout and "may not be exact" in strict.stderr
    assert not dwprobe("def", "--strict", "-x", merged, "main").stderr


def test_every_report_shows_it(dwprobe, merged):
    target = ("-x", merged, "on_read")
    assert "grade: at-most" in dwprobe("sites", *target).stdout
    assert "[at-most: merged-function]" in dwprobe("lines", *target).stdout
    assert "the count of its calls is at-most" in dwprobe("verify", *target).stdout
    assert "[at-most: merged-function]" in dwprobe("annotate", *target).stdout
    assert 'data-grade="at-most' in dwprobe("annotate", "--format=html", *target).stdout
    assert dwprobe("verify", "--format=json", *target).json()["grade"] == "at-most"
    (listing,) = dwprobe("lines", "--format=json", *target).json()["listings"]
    assert {line["grade"] for line in listing["lines"] if line["sites"]} == {"at-most"}


def test_a_stored_plan_keeps_its_grade_and_an_old_one_has_none(dwprobe, merged, tmp_path):
    plan = dwprobe("def", "--format=json", "-x", merged, "on_read", "main").json()
    (tmp_path / "new").write_text(json.dumps(plan))
    again = dwprobe("def", "--format=json", "--plan", tmp_path / "new").json()
    assert again["probes"] == plan["probes"]
    for probe in plan["probes"]:
        del probe["grade"]
    (tmp_path / "old").write_text(json.dumps(plan))
    old = dwprobe("def", "--format=json", "--plan", tmp_path / "old").json()
    assert [(p["grade"], p["witness"]["reason"]) for p in old["probes"]] == 2 * [
        ("unknown", "no-grade")]


def test_a_format_that_leaves_out_a_site_lowers_the_grade(dwprobe, programs):
    prog = programs.compile("early-returns.c")
    spec = "check;*return*"
    probe = probe_of(dwprobe, "-x", prog, spec)
    assert probe["grade"] == "exact" and any("guard" in site for site in probe["sites"])
    assert "the count is at-least" in dwprobe("def", "-x", prog, spec).stderr


def test_a_call_that_left_no_copy_is_missed_with_or_without_the_source(dwprobe, programs):
    folder = programs.build("../cases/inlined-call-without-entry",
                            "gcc -g -O2 -o prog main.c; cp main.c gone.c;"
                            "gcc -g -O2 -o bare gone.c; rm gone.c")
    for name in ("prog", "bare"):
        probe = probe_of(dwprobe, "-x", folder / name, "init_bits")
        assert (probe["grade"], probe["witness"]["reason"]) == ("at-least", "lost-call")


def test_a_line_in_doubt_names_an_exact_one_that_runs_with_it(dwprobe, kernel, kernel_source):
    target = ("-k", kernel.vmlinux, "-s", kernel_source)
    (listing,) = dwprobe("lines", "--format=json", *target, "tcp_v4_rcv").json()["listings"]
    grades = {line["offset"]: line["grade"] for line in listing["lines"] if line["sites"]}
    specs = [f"tcp_v4_rcv:{offset}" for offset, grade in grades.items() if grade != "exact"]
    probes = dwprobe("sites", "--format=json", *target, *specs).json()["probes"]
    named = [note.split()[0] for probe in probes for note in probe["notes"] if "just when" in note]
    assert named and all(grades[int(spec.split(":")[1])] == "exact" for spec in named)


@pytest.mark.parametrize("spec, least", [("do_mmap;return -E*", 18),
                                         ("tcp_v4_rcv;goto discard*", 14)])
def test_jumps_in_the_kernel_get_sites(dwprobe, kernel, kernel_source, spec, least):
    probe = probe_of(dwprobe, "-k", kernel.vmlinux, "-s", kernel_source, spec)
    assert len({site["line"] for site in probe["sites"]}) >= least


@pytest.mark.parametrize("cc", ["g++", "clang++"])
def test_a_signature_finds_the_inlined_copies_too(dwprobe, programs, cc):
    prog = programs.compile("signatures.cc", cc=cc)
    probe = probe_of(dwprobe, "-x", prog, "scale(unsigned long)")
    assert sorted(site["kind"] for site in probe["sites"]) == ["body", "inlined"]
