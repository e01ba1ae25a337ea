"""`where`: from addresses to lines and inlined calls."""

import random
import re
import subprocess

import pytest

from harness.command import run
from harness.paths import DWPROBE
from harness.programs import line_of

SOURCES = ["index/plain.c", "index/gauge.c"]


@pytest.fixture(scope="module")
def program(programs):
    return programs.compile(*SOURCES)


def symbols_of(binary):
    """Each function's address and size."""
    found = re.findall(r"(\w{16}) (\w{16}) [Tt] (\S+)", run("nm", "-S", binary).stdout)
    return {name: (int(address, 16), int(size, 16)) for address, size, name in found}


def chain(answer):
    return [(frame["function"], frame["line"]) for frame in [answer, *answer["inlined_at"]]]


@pytest.mark.parametrize("cc, flags", [
    ("gcc", "-O2"), ("gcc", "-O2 -flto"), ("gcc", "-O2 -gsplit-dwarf"), ("clang", "-O2 -gdwarf-4"),
])
def test_inline_chain(dwprobe, programs, cc, flags):
    binary = programs.compile(*SOURCES, cc=cc, flags=flags)
    start, size = symbols_of(binary)["settle"]
    addresses = "".join(f"{start + offset:x}\n" for offset in range(size))
    answers = dwprobe("where", "--format=json", "-x", binary, stdin=addresses).json_lines()

    assert [answer["offset"] for answer in answers] == list(range(size))
    assert [
        ("raise_by", line_of("index/plain.h", "innermost")),
        ("raise_twice", line_of("index/plain.h", "first call")),
        ("settle", line_of("index/gauge.c", "outer call")),
    ] in [chain(answer) for answer in answers]


def test_every_spelling_gives_one_answer(dwprobe, program):
    address = symbols_of(program)["settle"][0] + 16
    expected = dwprobe("where", "-x", program, hex(address)).stdout
    assert expected.startswith(f"{address:#x} settle+16 [prog]\n  ")
    sized = f"settle+0x10/{symbols_of(program)['settle'][1]:#x} [prog]"
    for query in ("settle+16", "settle+0x10", sized, f"{address:016X}"):
        assert dwprobe("where", "-x", program, query).stdout == expected
    saved = f"\ufeff{address:#x}\r\n\r\n\tsettle+16 "
    for text in (saved, saved.replace("\r\n", "\r")):
        assert dwprobe("where", "-x", program, stdin=text).stdout == expected * 2


def test_bad_queries_do_not_stop_the_rest(dwprobe, program):
    queries = ["nosuch", "0xffffffffffffffff", "0x1ffffffffffffffff", "main"]
    result = dwprobe("where", "--format=json", "-x", program, *queries, status=1)
    assert ["error" in answer for answer in result.json_lines()] == [True, True, True, False]
    assert "lies outside prog" in result.stderr


def test_symbols_serve_without_dwarf(dwprobe, program, tmp_path):
    run("strip", "--strip-debug", "-o", tmp_path / "bare", program)
    answer = dwprobe("where", "--format=json", "-x", tmp_path / "bare", "sink+1").json()
    assert (answer["function"], answer["offset"], answer["file"]) == ("sink", 1, None)


def test_a_pipe_gets_each_answer_at_once(program):
    command = ["timeout", "60", DWPROBE, "where", "--format=json", "-x", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(b"sink\n")
        child.stdin.flush()
        assert b'"sink"' in child.stdout.readline()


def test_run_time_addresses(dwprobe, programs):
    binary = programs.compile("index/waiter.c")
    with subprocess.Popen([binary], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        own, library = child.stdout.readline().decode().split()
        answers = dwprobe("where", "--format=json", "-p", child.pid, own, library).json_lines()
    assert [(answer["binary"], answer["symbol"]) for answer in answers] == [
        ("prog", "main"), ("libc.so.6", "getchar")
    ]
    assert answers[0]["run_address"] == own
    assert int(answers[0]["address"], 16) == symbols_of(binary)["main"][0]


def test_kernel_functions_are_named_as_their_symbols(dwprobe, kernel):
    functions = symbols_of(kernel.vmlinux)
    names = sorted(name for name in functions if re.fullmatch(r"tcp_\w+", name))
    names = random.Random(1).sample(names, 100)
    addresses = "".join(f"{functions[name][0] + functions[name][1] // 2:x}\n" for name in names)
    answers = dwprobe("where", "--format=json", "-k", kernel.vmlinux, stdin=addresses).json_lines()
    assert [chain(answer)[-1][0] for answer in answers] == names
    assert any(answer["inlined_at"] for answer in answers)


def answers_alone(dwprobe, target, addresses):
    """One run an address, each of which starts without an index."""
    return [dwprobe("where", "--no-cache", *target, address).stdout for address in addresses]


def test_one_kernel_address_needs_no_index(dwprobe, kernel, tmp_path, monkeypatch):
    target = ("-k", kernel.vmlinux)
    functions = sorted(entry for entry in symbols_of(kernel.vmlinux).values() if entry[1])
    addresses = [hex(start + size // 2) for start, size in random.Random(7).sample(functions, 40)]
    # A run's first few addresses may be answered without the index.
    indexed = dwprobe("where", *target, *["vfs_read"] * 10, *addresses).stdout
    assert indexed.endswith("".join(answers_alone(dwprobe, target, addresses)))

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert "vfs_read at fs/read_write.c" in dwprobe("where", *target, "vfs_read+32").stdout
    assert not list(tmp_path.rglob("*functions*"))


@pytest.mark.parametrize("last_cc, flags", [
    ("gcc", ""), ("gcc", "-gdwarf64"), ("gcc", "-gsplit-dwarf"), ("clang", ""),
])
def test_folded_code_gets_one_answer(dwprobe, tmp_path, last_cc, flags):
    """clang leaves its unit out of .debug_aranges."""
    units = range(16)
    for unit in units:
        body = "x * 3" if unit in (3, units[-1]) else f"x * 5 + {unit}"
        (tmp_path / f"u{unit}.c").write_text(f"int f{unit}(int x) {{ return {body}; }}\n")
        cc = last_cc if unit == units[-1] else "gcc"
        run(cc, *f"-g -O2 -ffunction-sections {flags} -c u{unit}.c".split(), cwd=tmp_path)
    library = tmp_path / "folded.so"
    run("gcc", "-shared", "-fuse-ld=gold", "-Wl,--icf=all,-Bsymbolic", "-o", library,
        *(tmp_path / f"u{unit}.o" for unit in units))
    names = [f"f{unit}" for unit in units]
    indexed = dwprobe("where", "-x", library, *["f0"] * 10, *names).stdout
    assert indexed.endswith("".join(answers_alone(dwprobe, ("-x", library), names)))
    assert "f7 at" in indexed
