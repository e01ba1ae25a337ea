"""Each binary type is found where it belongs, and refused when it is from another build."""

import os
import socket
import struct
import subprocess

import pytest

from harness.command import run
from harness.programs import line_of
from harness.toy_kernel import MODULE_PATH, RELEASE, ToyKernel, build_id, put

SPLIT = """
    gcc -g -O2 {0} -o prog prog.c; gcc -g -O2 {0} -DOTHER -o other prog.c
    objcopy --only-keep-debug prog prog.debug; objcopy --only-keep-debug other other.debug
    strip prog; objcopy --add-gnu-debuglink=prog.debug prog
"""
LAYOUTS = [
    ("debuglink", "l", "usr/bin/prog.debug"),
    ("debuglink", "l", "usr/bin/.debug/prog.debug"),
    ("debuglink", "l", "usr/lib/debug/usr/bin/prog.debug"),
    ("fedora", "f", "usr/lib/debug/usr/bin/tool.debug"),
    ("ubuntu", "u", "usr/lib/debug/usr/bin/tool"),
    ("ubuntu", "u", "usr/lib/debug/bin/tool"),
    ("openembedded", "o", "usr/bin/.debug/tool"),
    ("build-id", "b", "usr/lib/debug/.build-id/{id}.debug"),
]


@pytest.fixture
def split(programs):
    return programs.build("search", SPLIT.format(""))


@pytest.fixture
def toy(programs):
    return ToyKernel.build(programs)


@pytest.fixture
def other_toy(programs):
    return ToyKernel.build(programs, "-DOTHER")


def id_path(path):
    number = build_id(path)
    return f"{number[:2]}/{number[2:]}"


def check_found(dwprobe, kind, code, path, *target, **options):
    report = dwprobe("debuginfo", "--format=json", *target, **options).json()
    assert report["chosen"] == {"type": kind, "origin": code, "path": str(path)}
    assert report["tried"][-1]["result"] == "found"


def check_stale(dwprobe, kind, path, *target, **options):
    result = dwprobe("debuginfo", "--format=json", *target, status=1, **options)
    report = result.json()
    assert report["chosen"] is None
    stale = [(t["type"], t["path"]) for t in report["tried"] if t["result"] == "mismatch"]
    assert stale == [(kind, str(path))]
    assert f"{path} is from another build" in result.stderr


@pytest.mark.parametrize("kind, code, place", LAYOUTS)
def test_layout(dwprobe, split, tmp_path, kind, code, place):
    put(tmp_path / "usr/bin/tool", split / "prog")
    path = tmp_path / place.format(id=id_path(split / "prog"))
    target = ("--symfs", tmp_path, "-x", "/usr/bin/tool")
    put(path, split / "other.debug")
    check_stale(dwprobe, kind, path, *target)
    assert "another build" in dwprobe("def", *target, "weigh grams", status=1).stderr
    put(path, split / "prog.debug")
    check_found(dwprobe, kind, code, path, *target)
    assert f"{tmp_path}/usr/bin/tool:0x" in dwprobe("def", *target, "weigh grams").stdout


def test_search_goes_on_past_stale_and_broken_files(dwprobe, split, tmp_path):
    prog = put(tmp_path / "usr/bin/tool", split / "prog")
    put(tmp_path / "usr/bin/prog.debug", split / "other.debug")
    put(tmp_path / "usr/bin/.debug/prog.debug", (split / "prog.debug").read_bytes()[:2000])
    os.mkfifo(tmp_path / "usr/bin/.debug/tool")
    put(tmp_path / f"usr/lib/debug/.build-id/{id_path(prog)}.debug", split / "prog.debug")
    report = dwprobe("debuginfo", "--format=json", "--symfs", tmp_path, "-x", prog).json()
    assert [t["result"] for t in report["tried"] if t["result"] != "not-found"] == [
        "stripped", "mismatch", "unreadable", "unreadable", "found"]


def test_crc_decides_without_a_build_id(dwprobe, programs, tmp_path):
    split = programs.build("search", SPLIT.format("-Wl,--build-id=none"))
    prog = put(tmp_path / "prog", split / "prog")
    check_stale(dwprobe, "debuglink", put(tmp_path / "prog.debug", split / "other.debug"),
                "-x", prog)
    check_found(dwprobe, "debuglink", "l", put(tmp_path / "prog.debug", split / "prog.debug"),
                "-x", prog)


def test_file_that_cannot_be_checked_is_not_used(dwprobe, programs, tmp_path):
    split = programs.build("search", SPLIT.format("-Wl,--build-id=none"))
    run("objcopy", "-R", ".gnu_debuglink", split / "prog", tmp_path / "prog")
    put(tmp_path / ".debug/prog", split / "prog.debug")
    assert "unverifiable" in dwprobe("debuginfo", "-x", tmp_path / "prog", status=1).stdout


def test_file_itself(dwprobe, programs):
    prog = programs.compile("search/prog.c")
    check_found(dwprobe, "file", "d", prog, "-x", prog)


def test_perf_cache_is_used_except_under_symfs(dwprobe, split, tmp_path):
    prog = put(tmp_path / "prog", split / "prog")
    path = tmp_path / f".debug/.build-id/{id_path(prog)}/debug"
    home = {"HOME": tmp_path}
    check_stale(dwprobe, "build-id-cache", put(path, split / "other.debug"), "-x", prog, env=home)
    check_found(dwprobe, "build-id-cache", "B", put(path, split / "prog.debug"), "-x", prog,
                env=home)
    result = dwprobe("debuginfo", "-x", prog, "--symfs", tmp_path, env=home, status=1)
    assert "build-id-cache" not in result.stdout


@pytest.mark.parametrize("source, result", [("prog", "symbols-only"), ("other", "mismatch")])
def test_minidebuginfo(dwprobe, split, tmp_path, source, result):
    run("objcopy", "--strip-debug", split / f"{source}.debug", tmp_path / "mini")
    run("xz", tmp_path / "mini")
    prog = tmp_path / "prog"
    run("objcopy", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", split / "prog", prog)
    last = dwprobe("debuginfo", "--format=json", "-x", prog, status=1).json()["tried"][-1]
    assert (last["type"], last["result"]) == ("minidebuginfo", result)
    dwprobe("def", "-x", prog, "weigh", status=int(result == "mismatch"))


def test_full_symbol_table_wins_over_dynsym(dwprobe, split, tmp_path):
    prog = put(tmp_path / "prog", split / "prog")
    dwprobe("def", "-x", prog, "weigh", status=1)
    run("objcopy", "--strip-debug", split / "prog.debug", tmp_path / "prog.debug")
    dwprobe("def", "-x", prog, "weigh")


def test_links_stay_inside_symfs(dwprobe, split, tmp_path):
    put(tmp_path / "opt/real", split / "prog")
    put(tmp_path / "opt/prog.debug", split / "prog.debug")
    (tmp_path / "link").symlink_to("/opt/../../opt/real")
    check_found(dwprobe, "debuglink", "l", tmp_path / "opt/prog.debug",
                "--symfs", tmp_path, "-x", "/link")


def test_dwz_file_must_be_there_and_match(dwprobe, programs, split, tmp_path):
    built = programs.case("dwz-shared-inline")
    prog = put(tmp_path / "prog", built / "prog")
    assert "needs the dwz file common.dwz" in dwprobe("debuginfo", "-x", prog, status=1).stderr
    put(tmp_path / "common.dwz", split / "prog.debug")
    assert "another build" in dwprobe("debuginfo", "-x", prog, status=1).stderr
    put(tmp_path / "common.dwz", built / "common.dwz")
    dwprobe("def", "-x", prog, "meter_add m->sum")


@pytest.mark.parametrize("place", [
    f"usr/lib/debug/boot/vmlinux-{RELEASE}", f"usr/lib/debug/lib/modules/{RELEASE}/vmlinux",
    f"lib/modules/{RELEASE}/build/vmlinux", f"boot/vmlinux-{RELEASE}",
])
def test_vmlinux_places(dwprobe, toy, other_toy, tmp_path, place):
    target = ("--guestmount", toy.mount(tmp_path))
    check_stale(dwprobe, "vmlinux", put(tmp_path / place, other_toy.vmlinux), *target)
    check_found(dwprobe, "vmlinux", "v", put(tmp_path / place, toy.vmlinux), *target)


def test_named_vmlinux_must_be_the_guests(dwprobe, toy, other_toy, tmp_path):
    result = dwprobe("def", "--guestmount", toy.mount(tmp_path), "-k", other_toy.vmlinux, "show",
                     status=1)
    assert "another build" in result.stderr


def test_guest_kallsyms(dwprobe, toy, other_toy, tmp_path):
    slide = 0x1E00000
    saved = put(tmp_path / "kallsyms", "\ufeff" + toy.kallsyms(slide).replace("\n", "\r\n"))
    report = dwprobe("debuginfo", "--format=json", "--guestkallsyms", saved, status=1).json()
    assert report["symbols"] == {"type": "guest-kallsyms", "origin": "g", "path": str(saved)}
    assert dwprobe("def", "--guestkallsyms", saved, "show").lines == ["p:probe/show show+0"]

    address = hex(toy.addresses(slide)["start_kernel"])
    where = ("where", "--guestkallsyms", saved, address, "-k")
    assert "start_kernel" in dwprobe(*where, toy.vmlinux).stdout
    assert "another build" in dwprobe(*where, other_toy.vmlinux, status=1).stderr


@pytest.mark.parametrize("packer", ["cat", "xz", "gzip", "zstd"])
@pytest.mark.parametrize("kind, code", [("guest-module", "G"), ("system-module", "K")])
def test_installed_module(dwprobe, toy, other_toy, tmp_path, packer, kind, code):
    guest = toy.mount(tmp_path / "guest", module_at=0xFFFFFFFFC0000000)
    root = guest if code == "G" else tmp_path / "host"
    suffix = {"cat": "", "xz": ".xz", "gzip": ".gz", "zstd": ".zst"}[packer]
    path = root / (MODULE_PATH + suffix)
    (tmp_path / "host").mkdir()
    target = ("--guestmount", guest, "--symfs", tmp_path / "host", "-m", "toy-fs")

    def install(module):
        put(path, subprocess.check_output(packer, input=module.read_bytes()))

    install(other_toy.debug_module)
    check_stale(dwprobe, kind, path, *target)
    install(toy.debug_module)
    check_found(dwprobe, kind, code, path, *target)
    assert " toy_fs:toy_read+0 count=%di:s32" in dwprobe("def", *target, "toy_read count").stdout


def test_debug_file_of_a_module_that_is_not_loaded(dwprobe, toy, other_toy, tmp_path):
    put(tmp_path / MODULE_PATH, toy.module)
    path = tmp_path / "usr/lib/debug" / MODULE_PATH
    for target in (("-k", toy.vmlinux, "-m", "toy_fs"), ("-m", toy.module)):
        target += ("--symfs", tmp_path)
        check_stale(dwprobe, "ubuntu", put(path, other_toy.debug_module), *target)
        check_found(dwprobe, "ubuntu", "u", put(path, toy.debug_module), *target)


def test_named_module_must_fit_its_kernel(dwprobe, programs, toy, other_toy, tmp_path):
    guest = toy.mount(tmp_path, module_at=0xFFFFFFFFC0000000)
    old = ToyKernel.build(programs, release="1.0.0")
    for target in (("--guestmount", guest, "-m", other_toy.debug_module),
                   ("-k", toy.vmlinux, "-m", old.debug_module)):
        assert "another build" in dwprobe("def", *target, "toy_read", status=1).stderr


def test_debuginfod_that_is_down(dwprobe, split, tmp_path):
    prog = put(tmp_path / "prog", split / "prog")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        env = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": tmp_path / "cache",
               "no_proxy": "127.0.0.1"}
        result = dwprobe("def", "-x", prog, "weigh grams", env=env, status=1)
    assert f"debuginfod ({url}) failed: Connection refused" in result.stderr


@pytest.mark.parametrize("offset, patch, message", [
    (0, b"#!/b", "is not an ELF file"),
    (4, b"\1", "is a 32-bit file"),
    (5, b"\2", "is big-endian"),
    (16, struct.pack("<H", 4), "is not a program or library"),
    (18, struct.pack("<H", 243), "is built for RISC-V"),
    (40, struct.pack("<Q", 1 << 40), "is cut short"),
])
def test_foreign_files_are_refused(dwprobe, split, tmp_path, offset, patch, message):
    contents = bytearray((split / "prog").read_bytes())
    contents[offset:offset + len(patch)] = patch
    prog = put(tmp_path / "prog", bytes(contents))
    assert f"{prog} {message}" in dwprobe("debuginfo", "-x", prog, status=1).stderr


def test_sources(dwprobe, programs, tmp_path):
    built = programs.build("search", """
        mkdir src; mv prog.c src
        gcc -g -O2 -fdebug-prefix-map=$PWD=/build/gone -o absolute src/prog.c
        cd src; gcc -g -O2 -fdebug-prefix-map=$PWD=./src -o ../relative prog.c
    """)
    tree = put(tmp_path / "tree/src/prog.c", built / "src/prog.c").parent.parent
    elsewhere = put(tmp_path / "elsewhere/prog.c", "an unrelated file\n" * 30).parent
    line = line_of("search/prog.c", "the weighing")

    def shown(name, *options, cwd=elsewhere):
        prog = put(tmp_path / "bin" / name, built / name)
        return dwprobe("lines", "-x", prog, *options, f"src/prog.c:{line}+1", cwd=cwd).stdout

    assert "weighing" not in shown("absolute") and "unrelated" not in shown("absolute")
    assert "weighing" in shown("absolute", "--prefix-map", f"/no=/such:/build/gone/={tree}")
    for name in ("absolute", "relative"):
        assert "weighing" in shown(name, "-s", tree)
        assert "weighing" in shown(name, cwd=tree)
