"""`where` on pasted reports, and the sizes in "FUNC+OFFSET/SIZE"."""

import re

import pytest

from harness.command import run
from harness.programs import line_of

SOURCE = "backtraces.c"


def own_lines(answers):
    return [
        [frame["line"] for frame in (answer, *answer["inlined_at"])]
        for answer in answers if (answer.get("file") or "").endswith(SOURCE)
    ]


def lines(*marks):
    return [line_of(SOURCE, f"/* {mark} */") for mark in marks]


@pytest.mark.parametrize("flags", ["-O2", "-O2 -rdynamic", "-O2 -no-pie"])
def test_backtrace_symbols(dwprobe, programs, flags):
    text = run(programs.compile(SOURCE, flags=flags)).stdout
    answers = dwprobe("where", "--format=json", stdin=text).json_lines()
    assert [answer["text"] for answer in answers] == text.splitlines()
    # The signal came at the first instruction of poke(), which is no return address.
    assert own_lines(answers) == [
        lines("show"), lines("inner", "outer"), lines("first call"),
        lines("show"), lines("poke"), lines("second call"),
    ]


def test_sanitizer_frames(dwprobe, programs):
    prog = programs.compile(SOURCE, flags="-O1 -fsanitize=address")
    text = run(prog, env={"ASAN_OPTIONS": "symbolize=0:color=always"}, status=1).stderr
    answers = dwprobe("where", "--format=json", stdin=text).json_lines()
    assert own_lines(answers)[:2] == [lines("poke"), lines("second call")]
    shown = dwprobe("where", stdin=text).stdout
    assert "        poke at " in shown and "\\x1b" not in shown
    stale = f"    #0 0x1 ({prog}+0x1200) (BuildId: 00ff)\n"
    assert "is from 00ff" in dwprobe("where", stdin=stale, status=1).stderr


def frame_after_call(kernel, function, callee):
    """As the kernel prints it: the size reaches to the next symbol."""
    symbols = sorted(
        (int(address, 16), name) for address, name in
        re.findall(r"^(\w{16}) [TtW] (\S+)$", run("nm", kernel.vmlinux).stdout, re.M)
    )
    start = next(address for address, name in symbols if name == function)
    size = next(address for address, _ in symbols if address > start) - start
    code = run("objdump", "-d", f"--start-address={start}", f"--stop-address={start + size}",
               kernel.vmlinux).stdout
    after = int(re.search(rf"<{callee}>\n(\w+):", code)[1], 16)
    return f"{function}+{after - start:#x}/{size:#x}"


@pytest.fixture(scope="module")
def frame(kernel):
    return frame_after_call(kernel, "ksys_read", "vfs_read")


@pytest.mark.parametrize("prefix", [
    " ", "[   12.345678]  ", "[  12.3] [T123]  ? ", "[<0>] ", "<4>[ 1.0] lr : ",
    "Dec 31 03:00:00 host kernel: [Thu Dec 31 03:00:00 2026]  ", "\x1b[32m[ 1.0] \x1b[0m\u00a0",
])
def test_a_kernel_frame_shows_its_call(dwprobe, kernel, kernel_source, frame, prefix):
    text = f"{prefix}{frame}\r\nnot a frame\r\n\r\n </TASK>\r\n"
    result = dwprobe("where", "-k", kernel.vmlinux, stdin=text)
    first, place, *rest = result.stdout.split("\n")
    file, line = re.fullmatch(r" +ksys_read at (.*):(\d+)", place).groups()
    assert "= vfs_read(" in (kernel_source / file).read_text().split("\n")[int(line) - 1]
    assert first.endswith(frame) and rest == ["not a frame", "", " </TASK>", ""]


def test_another_build_is_refused(dwprobe, kernel, frame):
    target = ("-k", kernel.vmlinux)
    other = frame + "0"
    assert dwprobe("def", *target, frame).stdout.startswith("p:")
    for command in ("where", "def"):
        assert "another build" in dwprobe(command, *target, other, status=1).stderr
    result = dwprobe("where", *target, stdin=f"Call Trace:\n {other}\n {frame}\n", status=1)
    assert [line.split()[0] for line in result.lines] == ["Call", other, "??", frame, "ksys_read"]


def test_the_size_chooses_among_namesakes(dwprobe, tmp_path):
    bodies = {"small": "return x + 1;", "large": "while (x % 7) x = x * 3 + v; return x;"}
    for name, body in bodies.items():
        (tmp_path / f"{name}.c").write_text(
            f"extern volatile int v;\nstatic int twin(int x) {{ {body} }}\n"
            f"int (*{name})(int) = twin;\n"
        )
    run("gcc", "-g", "-O1", "-shared", "-fPIC", "-o", "lib.so", "small.c", "large.c", cwd=tmp_path)
    library = tmp_path / "lib.so"
    sizes = sorted(re.findall(r"\w+ (\w+) t twin", run("nm", "-S", library).stdout))
    for size, name in zip(sizes, bodies):
        query = f"twin+0x0/{int(size, 16):#x}"
        assert dwprobe("where", "--format=json", "-x", library, query).json()["file"] == f"{name}.c"
        (probe,) = dwprobe("def", "--format=json", "-x", library, query).json()["probes"]
        assert [site["file"] for site in probe["sites"]] == [f"{name}.c"]
