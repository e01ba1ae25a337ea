"""What -x, -p and -m find, and what can be done there without DWARF."""

import os
import re
import subprocess
from contextlib import contextmanager

import pytest

from harness.command import run
from harness.paths import DWPROBE
from harness.toy_kernel import MODULE_PATH, ToyKernel, build_id_note, put


@contextmanager
def started(program):
    """Gives the process and the words of its first line. It ends when its input does."""
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process.pid, process.stdout.readline().decode().split()


def plan_of(dwprobe, *args, **options):
    return dwprobe("def", "--format=json", *args, **options).json()


def only_site(plan):
    ((site,),) = (probe["sites"] for probe in plan["probes"])
    return site


def test_command_on_path_loses_to_a_file_here(dwprobe, programs, tmp_path):
    on_path = put(tmp_path / "bin dir/tool", programs.compile("search/prog.c"))
    options = {"env": {"PATH": on_path.parent}, "cwd": tmp_path}
    assert plan_of(dwprobe, "-x", "tool", "weigh", **options)["target"]["path"] == str(on_path)
    here = put(tmp_path / "tool", on_path)
    assert plan_of(dwprobe, "-x", "tool", "weigh", **options)["target"]["path"] == str(here)
    assert "cannot find 'toool'" in dwprobe("def", "-x", "toool", "f", status=1, **options).stderr


@pytest.mark.parametrize("name", ["c", "libc", "libc.so", "libc.so.6"])
def test_library_by_name(dwprobe, name):
    path = plan_of(dwprobe, "-x", name, "malloc")["target"]["path"]
    assert os.path.samefile(path, run("gcc", "-print-file-name=libc.so.6").stdout.strip())


@pytest.mark.parametrize("flags", ["", "-fuse-ld=gold", "-fuse-ld=lld", "-no-pie", "-static"])
def test_file_offset_holds_the_functions_code(dwprobe, programs, flags):
    prog = programs.compile("search/prog.c", flags=f"-O2 {flags}")
    offset = int(re.search(r":(0x\w+)", dwprobe("def", "-x", prog, "weigh").stdout)[1], 16)
    lea_100_rdi_eax, ret = b"\x8d\x47\x64", b"\xc3"
    assert prog.read_bytes()[offset:offset + 4] == lea_100_rdi_eax + ret


def test_process_and_its_libraries(dwprobe, programs):
    with started(programs.compile("search/prog.c")) as (pid, (weigh, puts)):
        assert "/prog:0x" in dwprobe("def", "-p", pid, "weigh grams").stdout
        assert "/libc.so.6:0x" in dwprobe("def", "-p", pid, "malloc bytes").stdout
        assert "/libc.so.6:0x" in dwprobe("def", "-p", pid, "-x", "libc", "malloc").stdout
        assert "weigh" in dwprobe("where", "-p", pid, weigh).stdout
        assert "puts" in dwprobe("where", "-p", pid, puts).stdout
    assert f"no process {pid}" in dwprobe("def", "-p", pid, "weigh", status=1).stderr


def test_process_whose_file_was_replaced(dwprobe, programs, tmp_path):
    original = programs.compile("search/prog.c")
    prog = put(tmp_path / "prog", original)
    with started(prog) as (pid, _):
        prog.unlink()
        put(prog, programs.compile("search/prog.c", flags="-O2 -DOTHER"))
        target = plan_of(dwprobe, "-p", pid, "weigh grams")["target"]
    assert target["path"] == f"/proc/{pid}/exe"
    assert target["build_id"] == plan_of(dwprobe, "-x", original, "weigh")["target"]["build_id"]


def test_jit_map(dwprobe, programs):
    with started(programs.compile("search/jit.c")) as (pid, (code,)):
        path, inside = f"/tmp/perf-{pid}.map", hex(int(code, 16) + 8)
        assert path in dwprobe("where", "-p", pid, inside, status=1).stderr
        try:
            with open(path, "w") as file:
                file.write(f"{code[2:]} 40 dropped\n{code[2:]} 20 JS:*total app.js:3\n")
            assert "JS:*total app.js:3" in dwprobe("where", "-p", pid, inside).stdout
            report = dwprobe("debuginfo", "-p", pid, "--all").stdout
            assert re.search("j jit-map +symbols-only", report)
            os.utime(path, (0, 0))
            assert "is stale" in dwprobe("where", "-p", pid, inside, status=1).stderr
        finally:
            os.unlink(path)


def test_loaded_module_is_found_without_m(dwprobe, programs, tmp_path):
    toy, loaded_at = ToyKernel.build(programs), 0xFFFFFFFFC0123000
    target = ("--guestmount", toy.mount(tmp_path, module_at=loaded_at))
    assert dwprobe("def", *target, "toy_read").lines == ["p:probe/toy_read toy_fs:toy_read+0"]
    put(tmp_path / MODULE_PATH, toy.debug_module)
    assert "toy_fs:toy_read+0 count=%di" in dwprobe("def", *target, "toy_read count").stdout
    address = re.search(r"(\w+) t toy_read", (tmp_path / "proc/kallsyms").read_text())[1]
    assert "kernel.c" in dwprobe("where", *target, f"0x{address}").stdout


def test_kernel_symbol_that_a_module_shares_is_no_anchor(dwprobe, programs, tmp_path):
    toy = ToyKernel.build(programs)
    symbols = toy.addresses()
    by_text = [f"p:probe/show _text+{symbols['show'] - symbols['_text']}"]
    offline = ("def", "-k", toy.vmlinux, "--symfs", tmp_path, "show")
    assert dwprobe(*offline).lines == ["p:probe/show show+0"]
    put(tmp_path / MODULE_PATH, toy.module)
    assert dwprobe(*offline).lines == dwprobe(*offline, "--no-cache").lines == by_text
    guest = toy.mount(tmp_path / "guest", module_at=0xFFFFFFFFC0000000)
    assert dwprobe("def", "--guestmount", guest, "show").lines == by_text


def test_module_init_code_until_it_is_loaded(dwprobe, programs, tmp_path):
    toy = ToyKernel.build(programs)
    module, guest = toy.debug_module, toy.mount(tmp_path, module_at=0xFFFFFFFFC0000000)
    loaded = dwprobe("def", "--guestmount", guest, "-m", module, "toy_init", status=1)
    assert "init-text" in loaded.stderr
    assert dwprobe("def", "-m", module, "toy_init flags").lines == [
        "p:probe/toy_init toy_fs:toy_init+0 flags=%di:s32"]


def test_every_module_is_searched_with_few_descriptors(kernel):
    def limited(*args, status):
        return run("sh", "-c", 'ulimit -n 32; exec "$@"', "-", DWPROBE, *args, "-k",
                   kernel.vmlinux, "--no-cache", status=status)

    assert "xfs:xfs_file_write_iter+0" in limited("def", "xfs_file_write_iter", status=0).stdout
    assert "not searched" not in limited("def", "no_such_function_*", status=1).stderr
    report = limited("debuginfo", "--all", "--format=json", status=0).json()
    modules = list((kernel.root / "lib/modules").rglob("*.ko*"))
    assert len([other for other in report["others"] if other["chosen"]]) == len(modules)


def test_real_module_by_name_and_by_path(dwprobe, kernel, kernel61):
    spec = "nf_conntrack_in skb->len"
    by_name = dwprobe("def", "-k", kernel.vmlinux, "-m", "nf_conntrack", spec).stdout
    assert " nf_conntrack:nf_conntrack_in+0 len=+" in by_name
    for path in (kernel.module("nf_conntrack"), kernel.debug_module("nf_conntrack")):
        assert dwprobe("def", "-m", path, spec).stdout == by_name
    foreign = kernel61.debug_module("nf_conntrack")
    assert "another build" in dwprobe("def", "-k", kernel.vmlinux, "-m", foreign, spec,
                                      status=1).stderr


@pytest.fixture(scope="module")
def btf_only(kernel, tmp_path_factory):
    """The options for a guest that has kallsyms and BTF, and no vmlinux."""
    root = tmp_path_factory.mktemp("btf")
    put(root / "proc/kallsyms", run("nm", "-n", kernel.vmlinux).stdout)
    put(root / "sys/kernel/notes", build_id_note(kernel.vmlinux))
    headers = run("readelf", "-SW", kernel.vmlinux).stdout
    offset, size = re.search(r"\.BTF +PROGBITS +\w+ (\w+) (\w+)", headers).groups()
    with open(kernel.vmlinux, "rb") as file:
        file.seek(int(offset, 16))
        put(root / "sys/kernel/btf/vmlinux", file.read(int(size, 16)))
    return ("--guestmount", root)


@pytest.mark.parametrize("spec", [
    "vfs_read $params",
    "vfs_read file->f_path.dentry->d_name.name:string file->f_inode->i_size *pos",
    "tcp_v4_rcv skb->pkt_type skb->cb[3] skb->dev->name:string",
    "do_mmap $params",
    "vfs_read%return $retval",
])
def test_btf_agrees_with_dwarf(dwprobe, kernel, btf_only, spec):
    def values(*target):
        site = only_site(plan_of(dwprobe, *target, spec))
        return [(arg["name"], arg["type"], arg["fetch"]) for arg in site["args"]]

    assert values(*btf_only) == values("-k", kernel.vmlinux)


@pytest.mark.parametrize("spec, message", [
    ("vfs_read:5", "no debuginfo"),
    ("vfs_read ret", "need DWARF"),
    ("vfs_read cuont", "did you mean"),
    ("type_show $params", "cannot tell them apart"),
    ("do_execveat_common $params", "is a clone"),
])
def test_btf_says_what_needs_dwarf(dwprobe, btf_only, spec, message):
    assert message in dwprobe("def", *btf_only, spec, status=1).stderr


def test_btf_of_a_module_that_is_not_loaded(dwprobe, kernel, btf_only, tmp_path):
    module = put(tmp_path / "nf_conntrack.ko.xz", kernel.module("nf_conntrack"))
    spec = "nf_conntrack_in skb->len state->pf"
    assert "Only symbols" in dwprobe("debuginfo", *btf_only, "-m", module, status=1).stdout
    assert (dwprobe("def", *btf_only, "-m", module, spec).stdout
            == dwprobe("def", "-k", kernel.vmlinux, spec).stdout)


def test_markers_are_listed(dwprobe, programs):
    prog = programs.compile("markers.c")
    listed = dwprobe("markers", "--format=json", "-x", prog).json()["markers"]
    assert [(m["provider"], m["name"], [arg["type"] for arg in m["args"]]) for m in listed] == [
        ("shop", "close", ["int16_t"]),
        *[("shop", "sale", ["uint64_t", "int32_t", "int32_t"])] * 2,
        ("shop", "stock", ["int64_t"]),
    ]
    assert [line.split()[0] for line in dwprobe("markers", "-x", prog, "st*").lines] == [
        "%sdt_shop:stock"]


def test_a_process_wins_over_a_kernel_in_the_list_of_markers(dwprobe):
    own = ("-p", str(os.getpid()))
    assert dwprobe("markers", "-k", "/bin/true", *own).lines == dwprobe("markers", *own).lines


def test_marker_definitions(dwprobe, programs, tmp_path):
    prog = tmp_path / "prog"
    run("strip", "-o", prog, programs.compile("markers.c"))
    lines = dwprobe("def", "-x", prog, "%sale item=arg1:string arg3").lines
    assert len(lines) == 2
    for line in lines:
        assert re.fullmatch(
            rf"p:sdt_shop/sale {prog}:0x\w+\(0x\w+\) item=\+u?0\(%\w+\):u?string arg3=\\7:s32",
            line)
    assert "sale" in dwprobe("def", "-x", prog, "%sael", status=1).stderr
    assert "arg4" in dwprobe("def", "-x", prog, "%sale arg4", status=1).stderr


def test_a_file_of_the_wrong_kind_names_the_right_option(dwprobe, programs, tmp_path):
    toy, prog = ToyKernel.build(programs), programs.compile("markers.c")
    library = programs.compile("layouts/library.c", flags="-shared -fPIC")
    run("objcopy", "--only-keep-debug", prog, tmp_path / "prog.debug")
    for args, message in [
        (["-x", toy.vmlinux, "start_kernel"], "name a kernel with -k"),
        (["-k", library, "bump"], "library with -x"),
        (["-x", tmp_path / "prog.debug", "main"], "name the file that runs"),
        (["-x", prog, "-s", tmp_path / "typo", "main"], "typo: No such file"),
    ]:
        assert message in dwprobe("def", *args, status=1).stderr


@pytest.mark.parametrize(
    "start, symbol, arch",
    [
        (0xFFFFFFFF9A000000, "__x64_sys_read", "x86_64"),
        (0xFFFFA1B2C3000000, "__arm64_sys_read", "arm64"),
        (0xFFFFFFFF80000000, "__riscv_sys_read", None),
        (0xC000000000000000, "sys_read", None),
        (0xC1000000, "__ia32_sys_read", None),
    ],
)
def test_the_architecture_of_kallsyms(dwprobe, tmp_path, start, symbol, arch):
    names = ["_text", symbol, "vfs_read", "_etext"]
    text = "".join(f"{start + 64 * n:x} T {name}\n" for n, name in enumerate(names))
    args = ["--guestkallsyms", put(tmp_path / "kallsyms", text), "vfs_read"]
    if arch:
        assert plan_of(dwprobe, *args)["target"]["arch"] == arch
    else:
        assert "architecture that is not supported" in dwprobe("def", *args, status=1).stderr
