"""Data that does not lie in memory as a plain C declaration would have it."""

import shutil

import pytest

from harness.command import run
from harness.programs import line_of


def fetches(dwprobe, prog, spec):
    (site,) = dwprobe("def", "--format=json", "-x", prog, spec).json()["probes"][0]["sites"]
    return [arg["fetch"] for arg in site["args"]]


def test_a_member_after_an_array_of_variable_length(dwprobe, programs):
    prog = programs.compile("layouts/records.c", flags="-O0")
    point = f"records.c:{line_of('layouts/records.c', 'return record.after')}"
    assert fetches(dwprobe, prog, f"{point} record.before")
    assert "no fixed offset" in dwprobe("def", "-x", prog, f"{point} record.after", status=1).stderr


@pytest.mark.parametrize("member", ["port", "flags"])
def test_big_endian_members_are_not_read_as_little_endian(dwprobe, programs, member):
    prog = programs.compile("layouts/records.c", flags="-O0")
    assert "big-endian" in dwprobe("def", "-x", prog, f"parse header->{member}", status=1).stderr
    assert fetches(dwprobe, prog, "parse header->port:x16 header->kind:x8") == [
        "+0(%di):x16", "+2(%di):x8",
    ]


@pytest.mark.parametrize("cc", ["g++", "clang++"])
def test_a_pointer_to_a_method_takes_two_words(dwprobe, programs, cc):
    prog = programs.compile("layouts/methods.cc", cc=cc, flags="-O0")
    assert fetches(dwprobe, prog, "second methods[1]:x64 fields[1]") == [
        "+16(%di):x64", "+8(%si):x64",
    ]


@pytest.fixture(scope="module")
def fortran(programs):
    return programs.build("layouts", "gcc -g -shared -fPIC -nostdlib -o prog arrays.s") / "prog"


def test_arrays_are_indexed_as_c_would_declare_their_memory(dwprobe, fortran):
    assert fetches(dwprobe, fortran, "use+1 grid[2][1] grid[1]") == [
        "+20(%di):s32", "+8(%di):s32[2]",
    ]
    assert "outside" in dwprobe("def", "-x", fortran, "use+1 grid[3]", status=1).stderr


def test_a_descriptor_is_not_read_as_its_array(dwprobe, fortran):
    assert "neither" in dwprobe("def", "-x", fortran, "use+1 shaped[0]", status=1).stderr


def test_a_library_without_sections_still_follows_its_copied_variable(dwprobe, programs, tmp_path):
    folder = programs.build("layouts", "gcc -g -O2 -shared -fPIC -o lib.so library.c")
    library = shutil.copy(folder / "lib.so", tmp_path)
    (expected,) = fetches(dwprobe, library, "bump counter")
    assert expected.startswith("+0(+") and "(%ip))" in expected

    build_id = dwprobe("debuginfo", "--format=json", "-x", library).json()["build_id"]
    debug = tmp_path / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", library, debug)
    with open(library, "r+b") as file:
        for offset, size in ((0x28, 8), (0x3C, 4)):  # where the section table is, and its counts
            file.seek(offset)
            file.write(bytes(size))
    assert expected in dwprobe("def", "--symfs", tmp_path, "-x", library, "bump counter").stdout
