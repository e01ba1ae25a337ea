"""Whatever stands where a file is expected, a command gives a result or a message, and soon."""

import lzma
import os
import struct
import zlib

import pytest

from harness.command import run
from harness.elf import Elf
from harness.paths import FIXTURES
from harness.toy_kernel import put

SHF_COMPRESSED = 0x800
TERABYTE = 1 << 40


def sparse(path, start=b""):
    put(path, start)
    os.truncate(path, TERABYTE)


def zstd_zeros(size):
    """A zstd frame that repeats one byte, which takes 4 bytes for each 128 KiB."""
    def block(is_last):
        return (128 << 13 | 2 | is_last).to_bytes(3, "little") + b"\0"
    return b"\x28\xb5\x2f\xfd\x00\x38" + block(False) * ((size >> 17) - 1) + block(True)


def compressed(elf, section, kind, size, data):
    return elf.replace(section, struct.pack("<IIQQ", kind, 0, size, 1) + data).set(
        f"{section} flags", SHF_COMPRESSED)


# How to make each at a path, from a sound program, and what a command says of it as its target.
NO_PROGRAMS = {
    "folder": (lambda path, _: path.mkdir(), "directory"),
    "FIFO": (lambda path, _: os.mkfifo(path), "not a regular file"),
    "device": (lambda path, _: path.symlink_to("/dev/zero"), "not a regular file"),
    "link to itself": (lambda path, _: path.symlink_to(path), "symbolic links"),
    "empty": (lambda path, _: path.touch(), "not an ELF file"),
    "sparse terabyte": (lambda path, _: sparse(path), "not an ELF file"),
    "half a header": (lambda path, sound: put(path, sound[:30]), "damaged ELF header"),
    "half a file": (lambda path, sound: put(path, sound[:len(sound) // 2]), "cut short"),
    "32-bit": (lambda path, _: run("gcc", "-m32", "-g", "-c", "-o", path,
                                   FIXTURES / "fuzz/shapes.c"), "32-bit"),
    "big-endian": (lambda path, _: run("clang", "--target=aarch64_be-linux-gnu", "-g", "-c", "-o",
                                       path, FIXTURES / "fuzz/shapes.c"), "big-endian"),
    "half an xz file": (lambda path, sound: put(path, lzma.compress(sound, preset=0)[:900]),
                        "damaged or cut short"),
    "packed terabyte": (lambda path, _: sparse(path, b"\x1f\x8b"), "too large"),
    "zstd bomb": (lambda path, _: put(path, zstd_zeros(4 << 30)), "unpacks to more than"),
}


@pytest.fixture(params=NO_PROGRAMS)
def no_program(request, seeds, tmp_path):
    """A file called shapes.c that is of no use, and the reason."""
    make, reason = NO_PROGRAMS[request.param]
    make(tmp_path / "shapes.c", seeds.program().read_bytes())
    yield tmp_path / "shapes.c", reason
    if not (tmp_path / "shapes.c").is_symlink() and (tmp_path / "shapes.c").is_file():
        (tmp_path / "shapes.c").unlink()


@pytest.fixture(scope="module")
def elsewhere(programs):
    """Programs that look for a file called shapes.c beside them, each for another purpose."""
    return programs.build("fuzz", """
        mv shapes.c moved.c
        build() { gcc -g -O2 -shared -fPIC -nostdlib -fdebug-prefix-map=$PWD=/gone "$@"; }
        build -gsplit-dwarf -c moved.c -o shapes.o && build -o split shapes.o
        sed -i 's/shapes.dwo/shapes.c\\x00\\x00/' split
        build -o shapes.c moved.c && cp shapes.c dwz && cp shapes.c other
        objcopy --strip-debug --add-gnu-debuglink=shapes.c shapes.c debuglink
        dwz -m common -M shapes.c dwz other
        cp moved.c shapes.c && build -o source shapes.c && rm shapes.c
    """)


def test_in_every_role(survive, no_program, elsewhere):
    path, reason = no_program
    for option in ("-x", "-k", "-m"):
        assert reason in survive("def", option, path, "walk").expect(1).stderr
    for role in ("debuglink", "dwz", "split", "source"):
        program = put(path.parent / role, elsewhere / role)
        result = survive("lines", "-x", program, "walk").expect(int(role != "source"))
        assert "shapes.c" in result.stderr + result.stdout
    for option in ("--specs", "--plan"):
        result = survive("def", "-x", elsewhere / "source", option, path)
        assert result.status == 1 and "shapes.c" in result.stderr
    survive("def", "--guestkallsyms", path, "walk").expect(1)


CLAIMS = {
    "sections": lambda elf: elf.set("shnum", 0).set(" size", 1 << 31),
    "segments": lambda elf: elf.set("phnum", 0xFFFF).set(" info", 1 << 31),
    "code": lambda elf: elf.set(".text size", TERABYTE),
    "symbols": lambda elf: elf.set(".symtab size", TERABYTE),
    "symbols that name themselves": lambda elf: elf.set(".symtab link", list(
        elf.sections).index(".symtab")),
    "DWARF": lambda elf: elf.set(".debug_info size", TERABYTE),
    "unit": lambda elf: elf.replace(".debug_info", b"\xff" * 11 + elf.contents(".debug_info")[3:]),
    "another machine": lambda elf: elf.set("machine", 243),
    "core file": lambda elf: elf.set("type", 4),
}


@pytest.mark.parametrize("claim", CLAIMS)
def test_headers_that_lie(every_command, seeds, tmp_path, claim):
    every_command("-x", put(tmp_path / "prog", bytes(CLAIMS[claim](Elf(seeds.program())).data)))


@pytest.mark.parametrize("kind, size", [("zlib", 8 << 30), ("zstd", 1 << 30), ("gnu", 900 << 20)])
def test_sections_that_inflate_beyond_reason(survive, seeds, tmp_path, kind, size):
    program = tmp_path / "prog"
    run("objcopy", "--compress-debug-sections=zlib-gnu", seeds.program(), program)
    if kind == "gnu":
        header = b"ZLIB" + size.to_bytes(8, "big")
        elf = Elf(program).replace(".zdebug_info", header + bytes(1 << 20))
    elif kind == "zlib":
        elf = compressed(Elf(seeds.program()), ".debug_info", 1, size, zlib.compress(b"small"))
    else:
        elf = compressed(Elf(seeds.program()), ".debug_info", 2, size, zstd_zeros(size))
    result = survive("lines", "-x", put(program, bytes(elf.data)), "walk").expect(1)
    assert "unpacks to more than" in result.stderr


def test_strings_without_an_end(survive, seeds, tmp_path):
    for section, reason in ((".debug_str", "has no end"), (".debug_info", "cut short")):
        elf = Elf(seeds.program())
        elf.replace(section, elf.contents(section)[:-1] + b"x")
        program = put(tmp_path / section, bytes(elf.data))
        assert reason in survive("vars", "-x", program, "walk").expect(1).stderr


def test_links_that_lead_back(every_command, elsewhere, tmp_path):
    for role in ("debuglink", "dwz", "split"):
        program = put(tmp_path / role / "shapes.c", elsewhere / role)
        assert every_command("-x", program)["lines"].status == 1


def test_a_source_in_proc_is_not_read(survive, programs, tmp_path):
    """Some files there wait for ever, and some give their text only once."""
    source = put(tmp_path / "a.c", '#line 1 "/proc/self/status"\nint main(void)\n{ return 0; }\n')
    result = survive("lines", "-x", programs.compile(source), "main").expect(0)
    assert "Umask" not in result.stdout and "cannot find the source" in result.stderr


def test_deep_and_long_text(survive, seeds, tmp_path):
    target = ("-x", seeds.program())
    for spec in ("walk " + "+0(" * 10000 + "%di" + ")" * 10000, "walk " + "*" * 60000 + "node",
                 "walk node" + "->next" * 10000, "*a" * 30000, "walk;" + "*a" * 30000,
                 "a<" * 30000, "w" * 100000, "walk" + " kind" * 10000):
        survive("def", *target, "--specs", put(tmp_path / "specs", spec), failures=(1, 2))
    for plan in ("[" * 100000, '{"version": 1e999}', '{"version":' * 100000):
        survive("def", "--plan", put(tmp_path / "plan", plan)).expect(1)
