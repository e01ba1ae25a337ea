"""`funcs`, and through it how names match."""

import pytest

from harness.command import run

CXX = ["index/main.cc", "index/store.cc"]


@pytest.fixture(scope="module", params=["g++", "clang++"])
def cxx(programs, request):
    return programs.compile(*CXX, flags="-O2 -gdwarf-5", cc=request.param)


def copies(dwprobe, program, glob):
    listed = dwprobe("funcs", "--format=json", "-x", program, glob).json()["functions"]
    return {entry["name"]: (entry["bodies"], entry["inlined"]) for entry in listed}


def test_inlined_functions_are_listed(dwprobe, programs):
    program = programs.compile("index/plain.c", "index/gauge.c")
    assert copies(dwprobe, program, "raise*") == {"raise_by": (0, 3), "raise_twice": (0, 1)}
    assert dwprobe("funcs", "-x", program, "s[ei]*[ek]").lines == ["settle", "sink"]
    assert "_start" in dwprobe("funcs", "-x", program).lines
    assert dwprobe("funcs", "-x", program, "absent").stdout == ""


@pytest.mark.parametrize("pattern, expected", [
    ("put", {"put": 1, "cache::put": 1, "store::Shelf::put": 2}),
    ("::put", {"put": 1}),
    ("Shelf::put", {"store::Shelf::put": 2}),
    ("store::put", {}),
    ("Shelf::put(int)", {"store::Shelf::put": 1}),
    ("put(const char *, unsigned long)", {"store::Shelf::put": 1}),
    ("put(long)", {}),
    ("put()", {}),
    ("peek(int)", {}),
    ("peek", {"store::Shelf::peek": 2}),
    ("peek() const", {"store::Shelf::peek": 1}),
    ("hidden(long)", {"cache::hidden": 1}),
    ("cache::(anonymous namespace)::hidden", {"cache::hidden": 1}),
    ("store::versioned", {"store::versioned": 1}),
    ("store::v2::versioned", {"store::versioned": 1}),
    ("twice<unsigned int>", {"store::twice<unsigned int>": 1}),
    ("Shelf::Shelf", {"store::Shelf::Shelf": 1}),
    ("~Shelf", {"store::Shelf::~Shelf": 1}),
    ("operator*", {"store::Shelf::operator*": 1}),
    ("operator []", {"store::Shelf::operator[]": 1}),
    ("Shelf::operator<", {"store::Shelf::operator<": 1}),
    ("Shelf::operator()", {"store::Shelf::operator()": 1}),
    ("operator unsigned int", {"store::Shelf::operator unsigned int": 1}),
    ("Slot::*", {"store::Shelf::Slot::clear": 1}),
    ("*Shelf*cle*", {"store::Shelf::Slot::clear": 1}),
])
def test_cxx_names(dwprobe, cxx, pattern, expected):
    found = copies(dwprobe, cxx, pattern)
    assert {name: bodies for name, (bodies, _) in found.items()} == expected


def test_bare_name_matches_every_template_instance(dwprobe, cxx):
    assert len(copies(dwprobe, cxx, "store::twice")) == 3


def test_mangled_name_picks_one_overload(dwprobe, cxx):
    assert copies(dwprobe, cxx, "_ZN5store5Shelf3putEi")["store::Shelf::put"] == (1, 0)
    assert "_ZN5cache3putEi" in dwprobe("funcs", "--no-demangle", "-x", cxx, "cache::*").lines


def test_symbols_serve_without_dwarf(dwprobe, cxx, tmp_path):
    run("strip", "--strip-debug", "-o", tmp_path / "prog", cxx)
    result = dwprobe("funcs", "-x", tmp_path / "prog", "put")
    assert result.lines == ["cache::put", "put", "store::Shelf::put"]
    assert "no DWARF" in result.stderr
    assert copies(dwprobe, tmp_path / "prog", "Shelf::put(int)") == {"store::Shelf::put": (1, 0)}


def test_rust_names(dwprobe, programs):
    program = programs.build("index", "/usr/bin/rustc -g -O -o a.out names.rs") / "a.out"
    assert list(copies(dwprobe, program, "Socket::send")) == ["names::net::Socket::send"]
    assert list(copies(dwprobe, program, "net::Socket::close")) == ["names::net::Socket::close"]
    assert list(copies(dwprobe, program, "names::net::handle")) == [
        "names::net::handle<names::net::Socket>"
    ]


def test_go_names(dwprobe, programs):
    script = "GOCACHE=$XDG_CACHE_HOME/go go build -o a.out names.go"
    program = programs.build("index", script) / "a.out"
    for pattern in ("main.(*Queue).Push", "main.Queue.Push", "Queue.Push", "Push"):
        assert copies(dwprobe, program, pattern) == {"main.(*Queue).Push": (1, 0)}
    assert copies(dwprobe, program, "main.double") == {"main.double": (0, 1)}


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("layout", ["-ffunction-sections", "-DONE_SECTION"])
def test_dropped_code_is_not_listed(dwprobe, programs, linker, layout):
    flags = f"-O2 -fno-toplevel-reorder {layout} -fuse-ld={linker} -Wl,--gc-sections"
    program = programs.compile("index/dropped.c", flags=flags)
    assert copies(dwprobe, program, "note") == {"note": (0, 1)}
    assert copies(dwprobe, program, "unused*") == {}


def test_missing_dwo_is_named(dwprobe, programs):
    folder = programs.build("index", "gcc -O2 -g -gsplit-dwarf plain.c gauge.c && rm *gauge.dwo")
    result = dwprobe("funcs", "-x", folder / "a.out", status=1)
    assert "gauge.dwo, which is missing" in result.stderr


@pytest.mark.parametrize("script, cause", [
    ("gcc -O2 -gdwarf-4 -gsplit-dwarf plain.c gauge.c && dwp -e a.out && rm *.dwo", "a.out.dwp"),
    ("gcc -O2 -g plain.c gauge.c && cp a.out b && dwz -5 -m sup -M sup a.out b", ".debug_sup"),
])
def test_formats_of_newer_libdw_work_or_say_why(dwprobe, programs, script, cause):
    program = programs.build("index", script) / "a.out"
    result = dwprobe("funcs", "-x", program, "raise*", status=None)
    if result.status:
        assert result.status == 1 and cause in result.stderr and "elfutils" in result.stderr
    else:
        assert result.lines == ["raise_by", "raise_twice"]


def test_kernel(dwprobe, kernel):
    assert "pskb_may_pull" in dwprobe("funcs", "-k", kernel.vmlinux, "pskb_may_pull*").lines


def test_def_accepts_whatever_is_listed(dwprobe, cxx, tmp_path):
    run("strip", "--strip-debug", "-o", tmp_path / "prog", cxx)
    for program in (cxx, tmp_path / "prog"):
        names = dwprobe("funcs", "-x", program).lines
        assert "store::Shelf::operator+=" in names
        plan = dwprobe("def", "--format=json", "-x", program, *names).json()
        assert {probe["spec"] for probe in plan["probes"] if probe["sites"]} == set(names)
