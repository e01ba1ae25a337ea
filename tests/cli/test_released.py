"""What a release stored still opens, and what was linked against it still runs."""

import pytest

from harness.command import run
from harness.paths import BUILD, FIXTURES

RELEASED = FIXTURES / "released/0.1.0"
PROG = RELEASED / "prog"


def test_a_plan_opens_whole_without_its_harmful_sites(dwprobe):
    plan = dwprobe("def", "--format=json", "-x", PROG, "--plan", RELEASED / "plan.json").json()
    entry, exits, line = plan["probes"]
    assert plan["version"] == 1 and not any(probe["skipped"] for probe in plan["probes"])
    assert [site["address"] for site in entry["sites"]] == ["0x1170"]
    assert sorted(site.get("tail_call", False) for site in exits["sites"]) == [False, True]
    for site in exits["sites"]:
        assert "return_probe" not in site
        assert [arg["name"] for arg in site["args"]] == ["count", "r", "total"]
    assert [(site["moved_from"], site["address"]) for site in line["sites"]] == [
        ("0x1195", "0x119a")
    ]


@pytest.mark.parametrize("name", ["hits.jsonl", "counts.json"])
def test_a_saved_trace_opens(dwprobe, name):
    result = dwprobe("annotate", "-x", PROG, "--hits", RELEASED / name, "price")
    assert "price: 2 of 2 hits" in result.lines


def test_a_probe_cache_opens(dwprobe, tmp_path):
    build_id = run("readelf", "-n", PROG).stdout.split("Build ID: ")[1].split()[0]
    folder = tmp_path / ".build-id" / build_id[:2] / build_id[2:]
    folder.mkdir(parents=True)
    with_global = "#probe_prog:sum=price total\np:probe_prog/sum /prog:0x1160 total=@+0x4018:s64\n"
    (folder / "probes").write_text((RELEASED / "probes").read_text() + with_global)

    def replay(*args):
        result = dwprobe("probe", "-x", PROG, *args, env={"PERF_BUILDID_DIR": tmp_path})
        return [line.replace(f"{PROG}:", "") for line in result.lines]

    assert replay("-D", "%in") == ["p:probe_prog/in 0x1160 count=%di:s64"]
    assert replay("-D", "%sum") == [f"p:probe_prog/sum 0x1160 total=+{0x4018 - 0x1160}(%ip):s64"]
    assert replay("--uretprobe", "-D", "%out") == [
        "r:probe_prog/out__return 0x1170 r=$retval:x64"
    ]
    assert sorted(line.split()[2:] for line in replay("-D", "%out")) == [[], ["r=%ax:x64"]]


def test_a_program_linked_against_the_library_runs():
    env = {"LD_LIBRARY_PATH": BUILD, "ASAN_OPTIONS": "verify_asan_link_order=0"}
    assert run(RELEASED / "client", PROG, "price count", env=env).lines == [
        "price role=0 return_probe=0", f"p:probe_prog/price {PROG}:0x1160 count=%di:s64"
    ]
    exit_site, definition = run(RELEASED / "client", PROG, "price%return r=$retval", env=env).lines
    assert exit_site == "price role=2 return_probe=0" and definition.endswith(" r=%ax:s64")
