"""The scanner and the line-table parser, held against a plain libdw walk and against gas."""

import random
import re
import struct

import pytest

from harness.command import run
from harness.paths import BUILD
from harness.programs import Case

COMPARE = BUILD / "tests/oracle/compare-index"
LIBC = "/lib/x86_64-linux-gnu/libc.so.6"

C = "plain.c gauge.c"
CXX = "main.cc store.cc"
BUILDS = [
    f"gcc -O2 -gdwarf-2 {C}",
    f"gcc -O2 -gdwarf-3 -fno-asynchronous-unwind-tables {C}",
    f"gcc -O2 -gdwarf-4 -gdwarf64 {C}",
    f"gcc -O2 -gdwarf-5 -gdwarf64 -gno-as-loc-support {C}",
    f"clang -O2 -gdwarf-5 -gdwarf64 -fno-asynchronous-unwind-tables {C}",
    f"clang -O2 -g -flto -fuse-ld=lld {C}",
    f"g++ -O0 -g {CXX}",
    f"g++ -O2 -gdwarf-4 {CXX}",
    f"g++ -O2 -g -flto {CXX}",
    f"g++ -O2 -gdwarf-4 -fdebug-types-section {CXX}",
    f"g++ -O2 -gdwarf-5 -fdebug-types-section {CXX}",
    f"g++ -O2 -gdwarf-4 -gsplit-dwarf {CXX}",
    f"g++ -O2 -gdwarf-5 -gsplit-dwarf {CXX}",
    f"g++ -O2 -g {CXX} && dwz a.out",
    f"g++ -O2 -g {CXX} && cp a.out other && dwz -m common.dwz -M common.dwz a.out other",
    f"clang++ -O2 -gdwarf-4 {CXX}",
    f"clang++ -O2 -gdwarf-5 -ffunction-sections -fuse-ld=lld -Wl,--gc-sections,--icf=all {CXX}",
    f"clang++ -O2 -gdwarf-5 -fdebug-types-section {CXX}",
    f"clang++ -O2 -gdwarf-5 -gsplit-dwarf -c {CXX} && clang++ main.o store.o",
    f"clang++ -O2 -gdwarf-4 -gsplit-dwarf -c {CXX} && clang++ main.o store.o",
]
RUST = "/usr/bin/rustc -g -O -o a.out names.rs"
GO = "GOCACHE=$XDG_CACHE_HOME/go go build -o a.out names.go"


def compare(*target):
    counts = run(COMPARE, *target).json()
    assert counts["copies"] and counts["ranges"] and counts["rows"] and counts["files"]
    return counts


@pytest.mark.parametrize("script", [*BUILDS, RUST, GO])
def test_fixture_matches_libdw(programs, script):
    compare("-x", programs.build("index", script) / "a.out")


# The ghosts of one case are, by design, rows that only libdw takes for live ones.
@pytest.mark.parametrize(
    "case",
    [
        case for case in Case.all()
        if not (case.needs or "").startswith("libdw") and case.name != "discarded-function-ghost"
    ],
    ids=lambda case: case.name,
)
def test_case_matches_libdw(programs, case):
    compare("-x", programs.case(case.name) / case.target)


def test_kernel_matches_libdw(kernel):
    assert compare("-k", kernel.vmlinux)["copies"] > 300_000


def test_module_matches_libdw(kernel):
    assert compare("-m", kernel.debug_module("nf_conntrack"))["copies"] > 1000


def test_glibc_matches_libdw():
    assert compare("-x", LIBC)["copies"] > 5000


@pytest.mark.parametrize("version", [4, 5])
def test_views_are_those_of_gas(programs, tmp_path, version):
    folder = programs.build("index", f"gcc -O2 -gdwarf-{version} -fPIC -S gauge.c")
    assembly = (folder / "gauge.s").read_text()
    rows = re.findall(r"\.loc \d+ (\d+) (\d+).* view (\.LVU\d+|-0)", assembly)
    table = "".join(f".long {line}, {column}, {view}\n" for line, column, view in rows)
    (tmp_path / "views.s").write_text(f'{assembly}\n.section .views,"a"\n{table}')
    run("gcc", "-shared", "-o", "views.so", "views.s", cwd=tmp_path)
    run("objcopy", "-O", "binary", "-j", ".views", "views.so", "views.bin", cwd=tmp_path)

    assembled = sorted(struct.iter_unpack("<III", (tmp_path / "views.bin").read_bytes()))
    parsed = run(COMPARE, "--rows", tmp_path / "views.so").lines
    assert sorted(tuple(map(int, line.split())) for line in parsed) == assembled
    assert max(view for _, _, view in assembled) >= 3


@pytest.mark.parametrize(
    "script", [script for script in BUILDS if re.search("64|types|& dwz a", script)]
)
def test_damaged_dwarf_gives_a_result_or_an_error(dwprobe, programs, tmp_path, script):
    original = programs.build("index", script) / "a.out"
    listing = run("readelf", "-SW", original).stdout
    sections = [
        (int(offset, 16), int(size, 16))
        for offset, size in re.findall(r"\.debug_\w+ +PROGBITS +\w+ (\w+) (\w+)", listing)
    ]
    chance, refused = random.Random(1), 0
    for _ in range(25):
        contents = bytearray(original.read_bytes())
        offset, size = chance.choice(sections)
        for _ in range(chance.choice([1, 3, 20])):
            byte = chance.choice([0, 255, chance.getrandbits(8)])
            contents[offset + chance.randrange(size)] = byte
        (tmp_path / "damaged").write_bytes(contents)
        for query in (["funcs"], ["where", "main+9", "sink", "put+9"]):
            result = dwprobe(*query, "--no-cache", "-x", tmp_path / "damaged", status=None)
            assert result.status == 0 or (result.status == 1 and result.stderr), result.stderr
            refused += "corrupt" in result.stderr
    assert refused
