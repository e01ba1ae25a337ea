"""Files for arm64, read on this machine."""

import re
import struct

import pytest

from harness import arm64, debian
from harness.command import run
from harness.flow import exits, graph, graphs, symbols, targets
from harness.programs import line_of

BUILDS = [
    ("gcc", "-O0 -fno-pic -no-pie"),
    ("gcc", "-O2 -mbranch-protection=standard"),
    ("clang", "-O0"),
    ("clang", "-O2 -fPIC -mbranch-protection=standard"),
]
LIBC = f"/usr/{arm64.TRIPLET}/lib/libc.so.6"


@pytest.fixture(scope="module")
def arm_kernel():
    return debian.kernel(arm64.VERSION)


@pytest.mark.parametrize("cc, flags", BUILDS)
def test_flow_graphs_have_the_edges_of_the_source(programs, cc, flags):
    program = arm64.cross(programs).compile("flow/shapes.c", cc=cc, flags=flags)
    functions = {function["name"]: function for function in graphs(program, "*")}
    for name in ("six_cases", "six_cases_in_a_loop", "twelve_cases_nested", "threaded"):
        assert functions[name]["incomplete"] == "", name
    assert len(targets(functions["threaded"], "switch")) == 3
    assert exits(functions["three_dead_ends"]) == ["never-returns"] * 3 + ["return"]
    addresses = symbols(program)
    choices = graph(program, "chosen", "ifunc")["choices"]
    assert sorted(choices) == sorted([addresses["slow"], addresses["fast"]])


def write_switch(path, nr_cases, statements):
    body = "".join(f"sink = n + {i};" for i in range(statements))
    cases = "".join(
        f"case {i + 3}: {body} sink = {i * i}; other = n; return n * {i + 2};\n"
        for i in range(nr_cases)
    )
    path.write_text(
        f"volatile int sink, other;\nint pick(unsigned char kind, int n) {{ switch (kind) {{\n"
        f"{cases}}} return -1; }}\nint main(int argc) {{ return pick(argc, argc); }}\n"
    )
    return path


@pytest.mark.parametrize("cc, flags", BUILDS)
@pytest.mark.parametrize("statements", [0, 40], ids=["bytes", "halves"])
def test_switch_tables_give_each_case_and_no_more(programs, tmp_path, cc, flags, statements):
    source = write_switch(tmp_path / "switch.c", 20, statements)
    function = graph(arm64.cross(programs).compile(source, cc=cc, flags=f"{flags} -w"), "pick")
    assert (function["incomplete"], function["unreachable"]) == ("", 0)
    if (cc, flags) != BUILDS[0]:  # which compares and branches
        assert len(targets(function, "switch")) == 20


@pytest.mark.parametrize("cc", ["g++", "clang++"])
def test_landing_pads_are_reached(programs, cc):
    program = arm64.cross(programs).compile("flow/throws.cc", cc=cc, flags="-O2")
    function = graph(program, "catches")
    assert function["incomplete"] == "" and len(targets(function, "exception")) == 1


def test_nearly_all_graphs_of_real_code_are_complete(arm_kernel):
    for path, kind, glob, most in [
        (LIBC, "-x", "*", 0.005), (arm_kernel.vmlinux, "-k", "[a-i]*", 0.002),
        (arm_kernel.debug_module("xfs"), "-m", "*", 0),
    ]:
        functions = graphs(path, glob, "summary", kind)
        assert len(functions) > 2000
        assert sum(bool(f["incomplete"]) for f in functions) <= most * len(functions), path


def test_an_instruction_that_the_linker_moved_stays_in_its_function(programs):
    program = arm64.cross(programs).compile(
        "arm64/erratum.S", cc="gcc", flags="-nostdlib -static -mfix-cortex-a53-843419"
    )
    assert any(name.startswith("e843419") for name in symbols(program))
    function = graph(program, "_start")
    assert (function["incomplete"], exits(function)) == ("", ["return"])


def test_parameters_are_known_at_a_landing_pad(dwprobe, programs):
    flags = "-O2 -mbranch-protection=standard"
    program = arm64.cross(programs).compile("arm64/calls.c", cc="clang", flags=flags)
    assert dwprobe("def", "-x", program, "inner n").stdout.endswith(" n=%x0:s32\n")


def test_a_thread_local_is_found_by_its_symbol(dwprobe, programs):
    program = arm64.cross(programs).compile("arm64/calls.c", cc="gcc", flags="-O2")
    assert "depth = [tls+16]" in dwprobe("sites", "-x", program, "inner depth").stdout


def test_a_kernel_function_starts_at_its_symbol(dwprobe, arm_kernel):
    """Its DWARF starts two nops later."""
    specs = ["vfs_read count", "raw=vfs_read n=$arg3", "vfs_read%return $retval"]
    assert dwprobe("def", "-k", arm_kernel.vmlinux, *specs).lines == [
        "p:probe/vfs_read vfs_read+0 count=%x2:x64",
        "p:probe/raw vfs_read+0 n=$arg3:x64",
        "r:probe/vfs_read__return vfs_read+0 arg1=$retval:s64",
    ]
    assert "fs/read_write.c" in dwprobe("where", "-k", arm_kernel.vmlinux, "vfs_read+0").stdout


def test_annotate_shows_the_instructions(dwprobe, arm_kernel):
    listing = dwprobe("annotate", "--format=json", "-k", arm_kernel.vmlinux, "vfs_read").json()
    shown = {int(insn["address"], 16): insn["text"] for insn in listing["instructions"]}
    dump = run(
        f"{arm64.TRIPLET}-objdump", "-d", "--no-show-raw-insn", f"--start-address={min(shown)}",
        f"--stop-address={max(shown) + 4}", arm_kernel.vmlinux,
    ).stdout
    assert list(shown) == [int(address, 16) for address in re.findall(r"(?m)^(\w+):\t", dump)]
    assert [text.split()[0] for text in shown.values()][:3] == ["nop", "nop", "paciasp"]
    assert any(re.match(r"bl .*rw_verify_area", text) for text in shown.values())
    assert not any(".inst" in text for text in shown.values())


@pytest.mark.parametrize(
    "target, message",
    [
        ("arm-linux-gnueabihf", "is a 32-bit file"),
        ("i386-linux-gnu", "is a 32-bit file"),
        ("aarch64_be-linux-gnu", "is big-endian"),
        ("riscv64-linux-gnu", "is built for RISC-V"),
        ("powerpc64le-linux-gnu", "is built for POWER"),
    ],
)
def test_other_architectures_are_refused(dwprobe, programs, tmp_path, target, message):
    (tmp_path / "bare.c").write_text("int _start(int n) { return n; }\n")
    flags = f"--target={target} -fuse-ld=lld -nostdlib -static -mno-relax -w"
    program = programs.compile(tmp_path / "bare.c", cc="clang", flags=flags)
    for command in ("def", "funcs"):
        for option in ("-x", "-k"):
            assert message in dwprobe(command, option, program, "_start", status=1).stderr


def test_an_unknown_architecture_is_named_by_its_number(dwprobe, programs, tmp_path):
    data = bytearray(programs.compile("markers.c").read_bytes())
    struct.pack_into("<H", data, 18, 4242)
    (tmp_path / "prog").write_bytes(data)
    assert "ELF machine 4242" in dwprobe("def", "-x", tmp_path / "prog", "main", status=1).stderr


def test_a_statement_that_gcc_hoisted_is_probed_where_it_runs(dwprobe, programs):
    """gcc 12 puts the row of the else before the branch of its if."""
    prog = arm64.cross(programs).compile("paths.c", flags="-O2 -pthread")
    spec = f"paths.c:{line_of('paths.c', 'loops: even')}"
    (site,) = dwprobe("sites", "--format=json", "-x", prog, spec).json()["probes"][0]["sites"]
    listing = dwprobe("annotate", "--format=json", "-x", prog, "loops").json()["instructions"]
    assert next(each for each in listing if each["address"] == site["address"])["text"][:3] == "str"
