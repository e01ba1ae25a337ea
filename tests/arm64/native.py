"""dwprobe itself on arm64, run by tests/on-arm64.

DWPROBE_SEEDS="1 2 3" tries those generated programs in place of the usual one.
"""

import os

import pytest

from harness import arm64
from harness.command import quote
from harness.generated import find_probes, readable, spec_of
from harness.generated import trace as trace_points
from harness.generator import generate
from harness.programs import Programs, line_of
from harness.tracing import BACKENDS, trace

SEEDS = [int(seed) for seed in os.environ.get("DWPROBE_SEEDS", "2").split()]
PROTECTED = "-mbranch-protection=standard"
READ = ("--", "dd", "bs=77", "count=1", "if=/etc/passwd", "of=/dev/null")
NAME = "name=file->f_path.dentry->d_name.name:string"
# Of the points of an optimised program, those whose DWARF must lead to the truth.
LEAST_EXACT = 0.8


@pytest.fixture(scope="module")
def built():
    return arm64.build_dwprobe(
        "dwprobe", "tests/tools/check-steps", "tests/unit/arch/arm64",
        "tests/unit/trace/filter", "tests/unit/lib/text", "tests/unit/value/print",
    )


@pytest.fixture(params=BACKENDS)
def backend(request):
    return f"--backend={request.param}"


@pytest.mark.parametrize("name", ["arch/arm64", "trace/filter", "lib/text", "value/print"])
def test_units(guest, built, name):
    assert "PASSED" in guest.run(quote(built / "tests/unit" / name)).stderr


def test_the_decoder_agrees_with_the_processor(guest, built, programs, tmp_path):
    sources = generate(SEEDS[0]).write(tmp_path)
    for prog in (
        programs.compile(*sources, cc="clang", flags=f"-O2 -w -static {PROTECTED}"),
        programs.compile("flow/busy.cc", cc="g++", flags="-O2 -static"),
    ):
        result = guest.run(quote(built / "tests/tools/check-steps", prog))
        *faults, count = result.stderr.splitlines()
        assert not faults, sorted(set(faults))
        assert int(count) > 500


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("flags", ["-O0", f"-O2 {PROTECTED}"])
@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("name", BACKENDS)
def test_generated_program(dwprobe, programs, guest, tmp_path, name, cc, flags, seed):
    program = generate(seed)
    prog = programs.compile(*program.write(tmp_path), cc=cc, flags=f"{flags} -w")
    sites = {n: p["sites"] for n, p in find_probes(dwprobe, prog, program.points).items()}
    probed = [point for point in program.points if sites.get(point.number)]
    specs = [spec_of(point, readable(sites[point.number], name)) for point in probed]
    output, hits = trace_points(guest, prog, name, specs)
    assert output == guest.run(quote(prog)).stdout
    log = program.parse_log(output)

    def is_exact(point):
        seen, logged = hits[point.number], log[point.number]
        return len(seen) == len(logged) and all(
            value in (None, values[int(key[1:])])
            for hit, values in zip(seen, logged) for key, value in hit["args"].items()
        )

    wrong = [point for point in probed if not is_exact(point)]
    print(f"{cc} {flags} {name}: {len(wrong)} of {len(probed)} wrong", *(p.place for p in wrong))
    assert len(wrong) <= (0 if flags == "-O0" else (1 - LEAST_EXACT) * len(probed))


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_stacks_through_signed_return_addresses(guest, programs, backend, cc):
    flags = f"-O2 -fomit-frame-pointer {PROTECTED}"
    prog = programs.compile("arm64/calls.c", cc=cc, flags=flags)
    hits = trace(guest, backend, "--stack", "-x", prog, "inner n", "--", prog).hits
    assert [hit["args"]["n"] for hit in hits] == [3, 13]
    for hit in hits:
        functions = [frame["function"] for frame in hit["stack"]]
        assert functions[:4] == ["inner", "middle", "outer", "main"]
        assert hit["stack"][4]["binary"] == "libc.so.6"


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_thread_locals_and_entry_values(guest, programs, cc):
    prog = programs.compile("arm64/calls.c", cc=cc, flags=f"-O2 {PROTECTED}")
    specs = ["middle%return n r=$retval", "inner depth"]
    args = trace(guest, "--backend=bpf", "-x", prog, *specs, "--", prog).args
    assert [each for each in args if "r" in each] == [{"n": 2, "r": -6}, {"n": 12, "r": -26}]
    assert [each["depth"] for each in args if "r" not in each] == [7, 8]


def test_hazards_are_moved_or_skipped_and_the_result_stays(guest, programs, backend):
    flags = "-O2 -march=armv8.3-a"
    prog = programs.compile("arm64/hazards.c", cc="gcc", flags=flags)
    lines = {name: line_of("arm64/hazards.c", f"AT({name})") for name in ("svc", "yield", "msr")}
    specs = [f"{name}=hazards.c:{line}" for name, line in lines.items()]
    result = trace(guest, backend, "-x", prog, *specs, "increment", "--", prog)
    assert sorted(hit["event"] for hit in result.hits) == sorted([*lines, "increment"])
    assert guest.run(quote(prog)).stdout in result.stderr


def test_kernel_values_and_stacks(guest, backend):
    spec = f"vfs_read count {NAME} gone=file->f_inode->i_pipe->head"
    args = (backend, "-k", guest.kernel.vmlinux, "--stack", "--if", "count == 77", spec)
    (hit,) = trace(guest, *args, *READ).hits
    assert hit["args"] == {"count": 77, "name": "passwd", "gone": None}
    functions = [frame["function"] for frame in hit["stack"]]
    assert functions[:2] == ["vfs_read", "ksys_read"] and "invoke_syscall" in functions


@pytest.mark.parametrize("point", ["vfs_read", "vfs_read:6", "vfs_read%return"])
def test_the_caller_in_the_kernel_is_there_once(guest, backend, point):
    args = (backend, "-k", guest.kernel.vmlinux, "--if", "count == 77", "--by", "stack", point)
    (row,) = trace(guest, *args, *READ).hits[0]["counts"]
    assert [frame["function"] for frame in row["by"]["stack"]].count("ksys_read") == 1


@pytest.mark.parametrize("how", ["--stack", "--by=stack"])
def test_a_path_that_makes_no_frame(guest, programs, backend, how):
    """clang 14 describes the frame of the function's other paths there."""
    prog = programs.compile("arm64/shortcut.c", cc="clang")
    hits = trace(guest, backend, how, "-x", prog, "choose%return", "--", prog).hits
    stacks = [row["by"]["stack"] for row in hits[0]["counts"]] if "by" in how else [
        hit["stack"] for hit in hits]
    assert {tuple(frame["function"] for frame in stack[:3]) for stack in stacks} == {
        ("choose", "ask", "main")}


def test_kernel_lines_returns_and_inlined_calls(guest, backend):
    specs = ["line=vfs_read:6 count", "left=vfs_read%return count=$retval", "file_ppos"]
    hits = trace(guest, backend, "-k", guest.kernel.vmlinux, *specs, *READ).hits
    events = [hit["event"] for hit in hits]
    first = next(n for n, hit in enumerate(hits) if hit["args"] == {"count": 77})
    assert events[first - 1:first + 2] == ["file_ppos", "line", "left"]
    assert hits[first + 1]["args"] == {"count": 77}


def test_a_kernel_that_has_only_btf(guest, backend):
    args = trace(guest, backend, f"vfs_read count {NAME}", *READ).args
    assert {"count": 77, "name": "passwd"} in args


def test_a_module(guest, backend):
    guest.run(f"insmod {guest.kernel.module('tun')}")
    spec = "tun_chr_open device=inode->i_rdev name=tun_miscdev.name:string"
    args = (backend, "--symfs", guest.kernel.root, "-m", "tun", spec)
    result = trace(guest, *args, "--", "sh", "-c", "mknod /tmp/tun c 10 200; : </tmp/tun")
    guest.run("rm /tmp/tun; rmmod tun")
    assert result.args == [{"device": 10 << 20 | 200, "name": "tun"}]


def test_events_are_added_listed_and_deleted(guest):
    guest.run("dwprobe add -k $VMLINUX 'vfs_read:6 count'")
    assert "fs/read_write.c" in guest.run("dwprobe list -k $VMLINUX").stdout
    guest.run("dwprobe del 'vfs_read*'")
    assert guest.run("cat $TRACEFS/dynamic_events").stdout == ""


def test_a_plan_from_another_architecture(dwprobe, guest, tmp_path, backend):
    plan = tmp_path / "plan.json"
    dwprobe("def", "-k", guest.kernel.vmlinux, "--format=json", "-o", plan, f"vfs_read:6 {NAME}")
    assert {"name": "passwd"} in trace(guest, backend, "--plan", plan, *READ).args


def test_a_program_for_another_architecture_is_read_but_not_traced(guest, tmp_path):
    prog = Programs(tmp_path).compile("arm64/calls.c")
    assert "n=%di" in guest.run(quote("dwprobe", "def", "-x", prog, "inner n")).stdout
    assert "x86_64" in guest.run(quote("dwprobe", "add", "-x", prog, "inner"), status=1).stderr
