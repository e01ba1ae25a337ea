"""What `def` and `sites` print, and what they say of the rest."""

import re
import shutil

import pytest

from harness.programs import line_of

SOURCE = "plans/parcels.c"


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile(SOURCE)


def events(result):
    return [line.split()[0] for line in result.lines]


def test_sites_without_a_value_get_their_own_event(dwprobe, prog):
    result = dwprobe("def", "-x", prog, "weigh grams")
    assert sorted(events(result)) == ["p:probe_prog/weigh"] * 2 + ["p:probe_prog/weigh__2"]
    assert [line for line in result.lines if "weigh__2" in line and " grams=" in line] == []
    assert "grams is missing at 1 of 3 sites (stamp+" in result.stderr
    assert "probe_prog:weigh__2" in result.stderr


def test_json_has_the_same_definitions(dwprobe, prog):
    specs = ["weigh grams", "ship%return $retval"]
    plan = dwprobe("def", "-x", prog, "--format=json", *specs).json()
    definitions = [site["definition"] for probe in plan["probes"] for site in probe["sites"]]
    assert definitions == dwprobe("def", "-x", prog, *specs).lines
    assert plan == dwprobe("sites", "-x", prog, "--format=json", *specs).json()


def test_a_value_that_tracefs_cannot_fetch_fails_only_there(dwprobe, prog):
    spec = "ship parcel->delay"
    result = dwprobe("def", "-x", prog, spec, status=1)
    assert "tracefs cannot fetch 'parcel->delay'" in result.stderr and not result.stdout
    (arg,) = dwprobe("def", "-x", prog, "--format=json", spec).json()["probes"][0]["sites"][0][
        "args"
    ]
    assert "value" in arg and "fetch" not in arg


def test_what_params_brings_in_may_be_missing(dwprobe, prog):
    point = f"parcels.c:{line_of(SOURCE, 'the ticket is gone')}"
    assert "ticket is missing" in dwprobe("def", "-x", prog, f"{point} $params").stderr
    dwprobe("def", "-x", prog, f"{point} ticket", status=1)


def test_strict(dwprobe, prog):
    assert not dwprobe("def", "-x", prog, "--strict", "weigh grams", status=1).stdout
    assert not dwprobe("def", "-x", prog, "--strict", "ship dock").stderr
    dwprobe("def", "-x", prog, "--strict", "--format=json", "weigh grams")


def test_sites_can_be_narrowed_and_limited(dwprobe, prog):
    assert len(dwprobe("def", "-x", prog, "--in", "sta*", "weigh").lines) == 2
    assert len(dwprobe("def", "-x", prog, "--max-probes=3", "weigh").lines) == 3
    assert "3 sites" in dwprobe("def", "-x", prog, "--max-probes=2", "weigh", status=1).stderr
    dwprobe("def", "-x", prog, "--no-inlines", "weigh", status=1)


def test_two_specs_never_share_an_event(dwprobe, prog):
    result = dwprobe("def", "-x", prog, "e=ship", "e=stamp", "e=ship")
    assert events(result) == ["p:probe_prog/e", "p:probe_prog/e__2"]
    assert "probe_prog:e__2" in result.stderr


def test_a_path_with_a_blank_is_never_printed_as_a_line(dwprobe, prog, tmp_path):
    copy = shutil.copy(prog, tmp_path / "my prog")
    assert "dwprobe add" in dwprobe("def", "-x", copy, "ship", status=1).stderr
    plan = dwprobe("def", "-x", copy, "--format=json", "ship").json()
    assert plan["target"]["path"] == str(copy)
    assert "definition" not in plan["probes"][0]["sites"][0]


def test_the_report_groups_copies_by_caller(dwprobe, prog):
    lines = dwprobe("sites", "-x", prog, "weigh grams").lines
    assert [line for line in lines if line.startswith("  in ")] == ["  in ship", "  in stamp"]
    calls = re.findall(r"inlined into (\w+) at \S*parcels\.c:(\d+)", "\n".join(lines))
    assert sorted(calls) == [
        (caller, str(line_of(SOURCE, text)))
        for caller, text in [
            ("ship", "weigh(dock"),
            ("stamp", "weigh(fee"),
            ("stamp", "weigh(5)"),
        ]
    ]
    assert (
        lines[-1] == "3 copies in 2 functions; 3 can be probed; grams readable at 3 (2 without BPF)"
    )


def test_skipped_kernel_sites_are_all_accounted_for(dwprobe, kernel):
    args = ["-k", kernel.vmlinux, "list_del"]
    (probe,) = dwprobe("sites", "--format=json", *args).json()["probes"]
    result = dwprobe("def", *args)
    told = sum(map(int, re.findall(r"skipped (\d+) of", result.stderr)))
    assert probe["skipped"] and len(result.lines) + told == len(probe["sites"] + probe["skipped"])
    assert dwprobe("sites", *args).stdout.count("skipped: ") == len(probe["skipped"])
    dwprobe("def", "--strict", *args, status=1)


def test_bootconfig(dwprobe, kernel, prog):
    args = ["def", "-k", kernel.vmlinux, "--format=bootconfig"]
    entry, leave = dwprobe(*args, "vfs_read count", "vfs_read%return r=$retval").lines
    assert re.fullmatch(
        r"ftrace.event.kprobes.vfs_read.probes = 'vfs_read\+\d+ count=%dx:x64'", entry
    )
    assert re.fullmatch(
        r"ftrace.event.kprobes.vfs_read__return.probes = 'vfs_read\+0%return r=\$retval:s64'", leave
    )
    assert "too long" in dwprobe(*args, "vfs_read" + " file->f_inode->i_size" * 12, status=1).stderr
    assert (
        "only kprobes" in dwprobe("def", "-x", prog, "--format=bootconfig", "ship", status=1).stderr
    )


def test_bpftrace_is_never_told_to_take_an_address_for_an_offset(dwprobe, programs):
    shifted = programs.compile(SOURCE, flags="-O2 -fuse-ld=lld")
    site = dwprobe("def", "-x", shifted, "--format=json", "ship").json()["probes"][0]["sites"][0]
    script = dwprobe("def", "-x", shifted, "--format=bpftrace", "ship").lines
    assert site["address"] != site["file_offset"]
    assert f'uprobe:"{shifted}":{site["address"]}' in script and "--unsafe" not in script[0]


def test_gccs_miscounted_bitfield_shifts_are_never_taken_for_a_value(dwprobe, prog):
    plan = dwprobe("sites", "-x", prog, "--format=json", "sort grams").json()
    (site,) = plan["probes"][0]["sites"]
    assert [arg.get("unavailable") for arg in site["args"]] == ["wrong-location"]


def test_a_call_that_is_cut_short_gets_a_site_and_a_warning(dwprobe, programs):
    """can_close() runs its last test on two paths, and gcc 12 marks its start on one."""
    prog = programs.compile("threaded.c", flags="-O2 -shared -fPIC")
    result = dwprobe("def", "-x", prog, "can_close")
    assert len(result.lines) == 2 and "[missed-path]" in result.stderr
    # The caller's line also runs on the path where nothing is left of the call.
    result = dwprobe("def", "-x", prog, f"threaded.c:{line_of('threaded.c', 'if (can_close(')}")
    assert len(result.lines) == 3 and not result.stderr
    assert not dwprobe("def", "-x", prog, "can_open").stderr


@pytest.mark.parametrize("flags", ["-O2", "-O2 -flto"])
def test_a_static_that_is_gone_still_hides_a_global(dwprobe, programs, tmp_path, flags):
    (tmp_path / "a.c").write_text(
        "static int x; static volatile int k; void set(int v) { x = v; }\n"
        "__attribute__((noinline)) int get(void) { return k; }\n")
    (tmp_path / "b.c").write_text(
        "volatile int x = 5; int get(void); int main(void) { return get() + x; }\n")
    prog = programs.compile(tmp_path / "a.c", tmp_path / "b.c", flags=flags)
    hidden, seen = dwprobe("sites", "--format=json", "-x", prog, "get x", "main x").json()["probes"]
    assert hidden["sites"][0]["args"][0]["unavailable"] == "optimized-out"
    assert "fetch" in seen["sites"][0]["args"][0]


def test_a_bootconfig_that_the_kernel_would_ignore_is_refused(dwprobe, kernel):
    def define(*args, status):
        return dwprobe("def", "--format=bootconfig", "-k", kernel.vmlinux, *args, status=status)

    refused = define("list_del entry", "list_add new", status=1)
    assert not refused.stdout and "32767" in refused.stderr and "--in FUNC" in refused.stderr
    assert len(define("list_del", status=0).stdout) < 32767
