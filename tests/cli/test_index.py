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


def with_filler(script):
    """Adds a unit that holds most of the DWARF, so that a search spares reading it."""
    filler = "seq 2000 | sed 's/.*/struct s& { int a, b; } v&;/'"
    if "main.cc" in script:
        script = script.replace("store.cc", "store.cc filler.cc").replace("e.o", "e.o filler.o")
        return f"{filler} >filler.cc && {script}"
    return f"{filler} >filler.c && " + script.replace("gauge.c", "gauge.c filler.c")


def assert_first_answer_is_the_indexed(dwprobe, target, specs):
    """Without a cache, an index would serve only once, so a query searches wherever it can."""
    dwprobe("funcs", *target, "a*", status=None)
    for spec in specs:
        searched, indexed = (
            dwprobe("sites", "--format=json", *option, *target, spec, status=None)
            for option in (["--no-cache"], [])
        )
        assert (searched.status, searched.stdout, searched.stderr) == (
            indexed.status, indexed.stdout, indexed.stderr), spec


@pytest.mark.parametrize("script", [*map(with_filler, BUILDS), RUST, GO])
def test_a_search_finds_what_the_index_does(dwprobe, programs, script):
    target = ("-x", programs.build("index", script) / "a.out")
    listed = dwprobe("funcs", "--format=json", *target).json()["functions"]
    names = {entry["name"] for entry in listed}
    names |= {re.sub(r"<.*", "", name).split("::")[-1] for name in names}
    words = sorted(name for name in names if re.fullmatch(r"[\w:]+", name))
    assert words
    picked = random.Random(1).sample(words, min(len(words), 12))
    lines = [f"{file}:{line}" for file in ("gauge.c", "store.h") if file[:5] in script
             for line in (12, 24)]
    assert_first_answer_is_the_indexed(dwprobe, target, [*picked, *lines, "missing"])


def test_a_search_of_a_kernel_finds_what_the_index_does(dwprobe, kernel):
    # "read" and "open" are also the ends of many strings, and gcc keeps "ffs" in its entry.
    assert_first_answer_is_the_indexed(dwprobe, ("-k", kernel.vmlinux), [
        "vfs_read count", "tcp_sendmsg_locked:20 msg", "fs/read_write.c:564 count", "fdput",
        "skb_put_data%return", "fls", "iput", "show", "include/linux/fsnotify.h:120 $vars",
        "do_execveat_common", "vfs_read+0x1c", "no_such_function",
    ])


def test_who_comes_back_to_a_large_file_gets_its_index(dwprobe, kernel, tmp_path):
    env, answers, kinds = {"XDG_CACHE_HOME": tmp_path}, set(), []
    for _ in range(3):
        answers.add(dwprobe("def", "-k", kernel.vmlinux, "vfs_read count", env=env).stdout)
        entries = dwprobe("cache", "--format=json", env=env).json()["entries"]
        kinds.append("functions" in {entry["kind"] for entry in entries})
    assert kinds == [False, True, True] and len(answers) == 1


def test_a_glob_in_a_file_gives_all_that_the_file_defines(dwprobe, kernel):
    def functions(spec):
        plan = dwprobe("sites", "--format=json", "-k", kernel.vmlinux, spec).json()
        return {(site["function"], site["file"], site["address"]) for probe in plan["probes"]
                for site in probe["sites"]}

    for glob, file in (("array_*", "kernel/bpf/arraymap.c"), ("fsnotify_*", "linux/fsnotify.h")):
        defined = {site for site in functions(glob) if (site[1] or "").endswith(file)}
        assert len(defined) > 10 and functions(f"{glob}@{file}") == defined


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
