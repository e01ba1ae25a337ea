"""What people really type, paste and save means the same as the clean form."""

import re

import pytest

from harness.command import run
from harness.programs import line_of

SOURCE = "typed/src/sizes.c"
CALL = line_of(SOURCE, "/* a call */")
IN_HEADER = line_of("typed/include/util.h", "/* in a header */")


@pytest.fixture(scope="module", params=["gcc -O0", "gcc -O2", "clang -O0", "clang -O2"])
def prog(request, programs):
    """From a source with a byte-order mark, CRLF and no last newline, in another folder."""
    return programs.build("typed", rf"""
        {{ printf '\357\273\277'; sed 's/$/\r/' src/sizes.c | head -c -2; }} >src/größe.c
        mkdir build; cd build; {request.param} -g -o prog ../src/./größe.c""") / "build/prog"


@pytest.fixture
def define(dwprobe, prog):
    return lambda *args, status=0: dwprobe("def", "-x", prog, *args, status=status)


def test_every_spelling_of_a_file_and_line(define, prog):
    clean = define(f"größe.c:{CALL}").stdout
    for typed in (
        f"größe.c:{CALL}:2", f"größe.c:{CALL}:2:", f"größe.c:{CALL}:", f"./größe.c:{CALL}",
        f"../src/größe.c:{CALL}", f"./src//größe.c:{CALL}", f"src/../src/größe.c:{CALL}",
        f"{prog.parent.parent}/src/größe.c:{CALL}", f"\ufeff größe.c:{CALL}\t\r\n",
        f'"größe.c":{CALL}', f"größe@./größe.c:{CALL - line_of(SOURCE, 'long größe(')}",
    ):
        assert define(typed).stdout == clean, typed
    header = define(f"util.h:{IN_HEADER}").stdout
    for folder in ("include", "../include", "src/../include"):
        assert define(f"{folder}/util.h:{IN_HEADER}").stdout == header
    define(f"include/größe.c:{CALL}", status=1)


def test_every_spelling_of_a_function(define):
    clean = define("größe").stdout
    size = re.search(r"has the size (0x\w+)", define("größe+0x0/0x8000", status=1).stderr)[1]
    sized = f"größe+0x0/{size}"
    for typed in ("größe()", sized, f"{sized} [prog]", "größe@../src/größe.c"):
        assert define(typed).stdout == clean, typed


def test_names_beyond_ascii_get_legal_ones(define):
    first, second = define("größe p->höhe zähler", "名前 値").lines
    assert first.split()[0] == "p:probe_prog/gr_e"
    assert first.split()[2:] == ["h_he=+0(%di):s32", "z_hler=%si:s32"]
    assert second.startswith("p:probe_prog/unnamed ") and second.endswith(" unnamed=%di:s64")


def test_a_function_ends_at_its_brace(dwprobe, define, prog):
    """The next function has the same line, and a comment with brackets follows the brace."""
    within = define("größe;total *= 3;")
    assert len(within.lines) == 1 and not within.stderr
    assert len(define("größe.c;total *= 3;").lines) == 2
    listing = dwprobe("lines", "-x", prog, "größe").stdout
    assert "ends here" in listing and "名前" not in listing and "\r" not in listing
    assert "\ufeff" not in dwprobe("lines", "-x", prog, "größe.c:1-3").stdout


def test_no_inlines_leaves_out_the_lines_of_inlined_copies(define):
    for point in ("bump", "bump:2", f"util.h:{IN_HEADER}", "bump;total*"):
        assert "--no-inlines leaves them out" in define("--no-inlines", point, status=1).stderr
    assert define("--no-inlines", f"größe.c:{CALL}").stdout == define(f"größe.c:{CALL}").stdout


def test_a_wider_signed_type_keeps_an_unsigned_value(define):
    (line,) = define("größe wide=p->flag:s32 same=p->flag:s8").lines
    assert line.split()[2:] == ["wide=+4(%di):u8", "same=+4(%di):s8"]


def test_a_line_without_code_points_to_its_neighbours_and_to_path(define):
    said = define(f"größe.c:{CALL - 1}", status=1).stderr
    assert f"größe.c:{CALL - 2} and größe.c:{CALL}" in said and "'dwprobe path größe'" in said
    assert "path" not in define(f"größe.c:{line_of(SOURCE, 'ends here') + 1}", status=1).stderr


def test_an_inlined_call_has_no_result(dwprobe, programs, tmp_path):
    source = tmp_path / "next.c"
    source.write_text(
        "volatile int total;\nstatic inline int next(void)\n{\n return ++total;\n}\n"
        "int main(void)\n{\n total = next();\n return 0;\n}\n"
    )
    result = dwprobe("def", "-x", programs.compile(source), "next%return $retval", status=1)
    assert "an inlined call has no result of its own" in result.stderr


def test_a_part_of_a_point_is_given_once(dwprobe):
    assert "has a line number already" in dwprobe("def", "f:3:2", status=2).stderr


@pytest.mark.parametrize("flags", ["", "-O"])
def test_rust_as_its_source_spells_it(dwprobe, programs, flags):
    prog = programs.compile("tuples.rs", flags=f"{flags} -C link-dead-code", cc="/usr/bin/rustc")

    def define(spec):
        return dwprobe("def", "-x", prog, f"e={spec}").lines

    assert len(define("net::twice")) == 2
    assert define("crate::net::twice") == define("net::twice")
    assert define("net::twice::<u8>") == define("net::twice<u8>") != define("net::twice<u64>")
    if not flags:
        assert define("net::sum last=ends.1")[0].endswith(" last=+8(%di):x64")


@pytest.mark.parametrize("cc", ["g++", "clang++"])
def test_cxx_without_dwarf(dwprobe, programs, tmp_path, cc):
    bare = tmp_path / "bare"
    run("strip", "-g", "-o", bare, programs.compile("destructors.cc", flags="-O0", cc=cc))

    def symbols(spec):
        (probe,) = dwprobe("sites", "--format=json", "-x", bare, spec).json()["probes"]
        return probe["event"], [site["symbol"] for site in probe["sites"]]

    assert symbols("(anonymous namespace)::hidden")[0] == "hidden"
    assert symbols("Plain::~Plain")[1] in (["_ZN5PlainD1Ev"], ["_ZN5PlainD2Ev"])
    assert symbols("_ZN5PlainD0Ev")[1] == ["_ZN5PlainD0Ev"]


def test_braces_of_initializers_do_not_end_a_function(dwprobe, programs, tmp_path):
    source = tmp_path / "box.cc"
    source.write_text(
        "struct Box {\n int a, b;\n Box(int n)\n : a{n}\n , b{n}\n {\n a += b;\n }\n};\n"
        "int main(int argc, char **)\n{\n return Box(argc).a;\n}\n"
    )
    prog = programs.compile(source, flags="-O0")
    assert len(dwprobe("def", "-x", prog, "Box::Box;a += b;").lines) == 1
    assert "main" not in dwprobe("lines", "-x", prog, "Box::Box").stdout


@pytest.mark.parametrize("value, message", [
    ("parcel[0x100000000000000].zone", "is too large"),
    ("shipped:b4@40/64", "'int' has only 32 bits"),
    ("shipped:symbol", "'int' has only 32 bits"),
])
def test_a_value_is_never_read_from_beside_its_object(dwprobe, programs, value, message):
    prog = programs.compile("plans/parcels.c")
    assert message in dwprobe("sites", "-x", prog, f"ship {value}", status=None).stdout


def test_a_renamed_variable_is_recorded_once(define):
    (line,) = define("größe $params $vars").lines
    assert [field.split("=")[0] for field in line.split()[2:]] == ["p", "z_hler"]
