"""`dwprobe probe`: perf probe's options, output shapes and exit statuses, without a kernel."""

import itertools
import os
import pty
import re
import shutil
import subprocess

import pytest

from harness.command import run
from harness.paths import DWPROBE, FIXTURES
from harness.programs import line_of
from harness.toy_kernel import ToyKernel, build_id

SOURCE = "plans/parcels.c"
USAGE = 129


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile(SOURCE)


@pytest.fixture(scope="module")
def bare(prog, tmp_path_factory):
    path = tmp_path_factory.mktemp("bare") / "prog"
    run("strip", "-g", "-o", path, prog)
    return path


@pytest.fixture
def probe(dwprobe, tmp_path):
    """Has a probe cache of its own, below tmp_path."""
    def call(*args, status=0, **how):
        how["env"] = {"HOME": tmp_path, **how.get("env", {})}
        return dwprobe("probe", *args, status=status, **how)
    return call


def fields(line):
    return line.split()[2:]


def test_no_action_gives_the_usage(probe):
    result = probe(status=USAGE)
    assert result.stderr == probe("--help").stdout == probe("-h").stdout and not result.stdout
    assert set(re.findall(r"^  (?:-\w,|   ) --([\w-]+)", result.stderr, re.M)) == set("""
        add definition del list line vars funcs vmlinux module exec source symfs target-ns force
        dry-run max-probes no-inlines cache bootconfig externs range filter demangle
        demangle-kernel uretprobe verbose quiet help""".split())


@pytest.mark.parametrize("args, message", [
    *((f"-{letter}", f"switch `{letter}' requires a value") for letter in "adDLVkmxs"),
    ("--add", "option `add' requires a value"),
    ("--force=1", "option `force' takes no value"),
    ("--bogus", "unknown option `bogus'"),
    ("-Z", "unknown switch `Z'"),
    ("--max-probes=many -D f", "--max-probes takes a number"),
    ("--list --del x", "option `del' cannot be used with option `list'"),
    ("-L f g", "a bare spec, which means --add, cannot be used with switch `L'"),
    ("-x a -D f -x b", "-x and -m go before the specs"),
])
def test_bad_usage(probe, args, message):
    assert f"Error: {message}" in probe(*args.split(), status=USAGE).stderr


def test_actions_exclude_each_other(probe):
    for first, second in itertools.permutations("aDdlLVF", 2):
        said = probe(f"-{first}", "f", f"-{second}", "f", status=USAGE).stderr
        assert f"Error: switch `{second}' cannot be used with switch `{first}'" in said


@pytest.mark.parametrize("action, text, status, first_line", [
    ("-D", "ship:1+2", USAGE, "Semantic error :"),
    ("-D", "parcels.c", USAGE, "Semantic error :"),
    ("-D", "absent", 237, "Probe point 'absent' not found."),
    ("-D", "ship:99", 237, "Probe point 'ship:99' not found."),
    ("-D", "ship absent", 254, "Failed to find 'absent' in this function."),
    ("-D", "stamp parcel", 254, "Failed to find 'parcel' in this function."),
    ("-D", "route:2 parcel->absent", 234, "'struct parcel' has no member 'absent'"),
    ("-D", "sort grams", 254, "Failed to find the location of the 'grams' variable at this"),
    ("-D", "ship parcel->delay", 161, "dwprobe: warning: "),
    ("-D", "ship+1", 254, "0x"),
    ("-L", "absent", 254, "Specified source line is not found."),
    ("-L", "ship:foo", USAGE, "Semantic error :"),
    ("-L", "ship:1-foo", USAGE, "Semantic error :"),
    ("-L", "ship;lazy*", USAGE, "Semantic error :"),
    ("-V", "absent", 254, "Failed to find the address of absent"),
    ("-V", "ship dock", USAGE, "--vars takes a point"),
    ("-F", "(ship", USAGE, "Semantic error :"),
])
def test_failures(probe, prog, action, text, status, first_line):
    goal = {"-D": "add events", "-L": "show lines", "-V": "show vars", "-F": "show functions"}
    result = probe("-x", prog, action, text, status=status)
    assert result.stderr.startswith(first_line) and not result.stdout
    assert result.stderr.endswith(f"  Error: Failed to {goal[action]}.\n")
    assert "hint:" not in result.stderr


def test_without_debuginfo(probe, prog, bare):
    for args in (["-D", "ship dock"], ["-L", "ship"], ["-V", "ship"]):
        said = probe("-x", bare, *args, status=195).stderr
        assert said.startswith(f"The {bare} file has no debug information.\n")
    probe("-x", bare, "-D", "absent", status=254)
    with_dwarf = probe("-x", prog, "-D", "ship").stdout
    assert probe("-x", bare, "-D", "ship").stdout == with_dwarf.replace(str(prog), str(bare))
    probe("-x", bare.with_name("absent"), "-D", "ship", status=USAGE)


def test_advice_needs_a_terminal_or_verbose(probe, prog):
    args = ["-x", str(prog), "-D", "ship dokc"]
    assert "did you mean" not in probe(*args, status=254).stderr
    verbose = probe("-v", *args, status=254).stderr
    assert "did you mean 'dock'" in verbose and f"Using {prog} for symbols\n" in verbose
    keyboard, screen = pty.openpty()
    subprocess.run([DWPROBE, "probe", *args], stderr=screen)
    assert b"did you mean 'dock'" in os.read(keyboard, 4096)
    os.close(keyboard)
    os.close(screen)


def test_quiet(probe, prog):
    assert not probe("-q", "-x", prog, "-D", "absent", status=237).stderr
    result = probe("--quiet", "-x", prog, "-D", "weigh grams")
    assert len(result.lines) == 3 and not result.stderr
    assert "exclusive" in probe("-v", "-q", "-F", status=234).stderr


def test_definitions_are_those_of_def(probe, dwprobe, prog):
    specs = ["ship parcel->label:string dock", "g:e=forget:2 ticket", "weigh", "s*@parcels.c"]
    repeated = [word for spec in specs for word in ("-D", spec)]
    assert probe("-x", prog, *repeated).stdout == dwprobe("def", "-x", prog, *specs).stdout


def test_default_names(probe, prog):
    address = re.search(r"0*(\w+) T ship", run("nm", prog).stdout)[1]
    for spec, head, names in [
        ("ship parcel->next->grams", "p:probe_prog/ship", ["grams"]),
        ("ship:2 parcel->label:string", "p:probe_prog/ship_L2", ["label"]),
        ("ship+0 dock:u8 %di", "p:probe_prog/ship", ["dock_u8", "arg2"]),
        ("ship;return*", "p:probe_prog/ship", []),
        (f"0x{address}", f"p:probe_prog/abs_{address}", []),
        ("ship%return $retval", "p:probe_prog/ship__return", ["arg1"]),
        ("shop:sent=ship%return", "p:shop/sent__return", []),
    ]:
        (line,) = probe("-x", prog, "-D", spec).lines
        assert (line.split()[0], [field.split("=")[0] for field in fields(line)]) == (head, names)


def test_perfs_habits(probe, prog):
    assert fields(probe("-x", prog, "-D", "ship%return $retval").stdout) == ["arg1=%ax:x64"]
    assert fields(probe("-x", prog, "-D", "ship%return $retval:s").stdout) == ["arg1=%ax:s64"]
    no_line = probe("-x", prog, "-D", "ship: dock")
    assert no_line.stdout == probe("-x", prog, "-D", "ship dock").stdout
    assert "lacks a line number" in no_line.stderr


def test_the_target_goes_with_the_specs_after_it(probe, prog, programs):
    markers = programs.compile("markers.c", name="markers")
    first, second = probe("-x", prog, "-D", "ship", "-x", markers, "-D", "%sdt_shop:close").lines
    assert re.fullmatch(rf"p:probe_prog/ship {prog}:0x\w+", first)
    assert re.fullmatch(rf"p:sdt_shop/close {markers}:0x\w+\(0x\w+\) arg1=\S+:s16", second)
    assert probe("-D", "ship", "-x", prog).lines == probe("-D", "ship", prog).lines == [first]
    assert probe(f"--exec={prog}", "--def", "ship").lines == [first]


def test_markers(probe, programs):
    markers = programs.compile("markers.c", name="markers")
    for spec in ("%sdt_shop:sale", "sdt_shop:sale", "%sale"):
        assert len(probe("-x", markers, "-D", spec).lines) == 2
    for line in probe("-x", markers, "-D", "%sale item=arg1:string").lines:
        assert re.fullmatch(r"item=\+0\(%\w+\):string", *fields(line))


def test_max_probes_and_no_inlines(probe, prog, kernel):
    assert len(probe("-x", prog, "--max-probes=3", "-D", "weigh", "-D", "ship").lines) == 4
    assert "3 sites" in probe("-x", prog, "--max-probes", "2", "-D", "weigh", status=222).stderr
    assert "allows 128" in probe("-k", kernel.vmlinux, "-D", "list_del", status=222).stderr
    probe("-x", prog, "--no-inlines", "-D", "weigh", status=237)
    probe("-x", prog, "--no-inlines", "--inlines", "-D", "weigh")


def test_lines(probe, prog):
    source = FIXTURES / SOURCE
    first = line_of(SOURCE, "weigh(dock)")
    shown = ["\tweigh(dock);", "\tshipped += clerk; /* counted */"]
    for typed in ("ship:2+2", "ship:2-3", "ship@parcels.c:2-3"):
        assert probe("-x", prog, "-L", typed).lines == [
            f"<ship@{source}:2>", f"      2  {shown[0]}", f"      3  {shown[1]}",
        ]
    assert probe("-x", prog, "--line", f"parcels.c:{first - 3}+5").lines == [
        f"<{source}:{first - 3}>", " " * 9,
        f"{first - 2:7}  OUT_OF_LINE long ship(struct parcel *parcel, long dock)",
        f"{first - 1:7}  {{", f"{first:7}  {shown[0]}", f"{first + 1:7}  {shown[1]}",
    ]


def test_the_lines_that_are_numbered_can_be_defined(probe, prog):
    _, *rows = probe("-x", prog, "-L", "main").lines
    for number, row in enumerate(rows):
        is_numbered = row[:7] == f"{number:7}"
        assert is_numbered == (probe("-x", prog, "-D", f"main:{number}", status=None).status == 0)


def test_vars(probe, prog):
    def rows(*args):
        return probe("-x", prog, "-V", *args).lines

    assert rows("ship") == [
        "Available variables at ship", "\t@<ship+0>", "\t\tlong int\tdock",
        "\t\tstruct parcel*\tparcel",
    ]
    assert "\t\tint\tshipped" in rows("ship", "--externs")
    assert rows("ship", "--externs", "--filter=p*", "--filter", "(s*|d*) & !dock")[2:] == [
        "\t\tint\tshipped"
    ]
    assert rows("forget:3")[2:] == ["\t\t(No matched variables)"]
    assert sum(row.startswith("\t@<") for row in rows("weigh")) == 3
    for point, mark in (("forget", "VAL"), ("forget:3", "INV")):
        assert re.fullmatch(
            rf"\t\t\[{mark}\]\tlong int\tticket\t@<forget\+\[0-\d+\]>\tlines \d+-\d+",
            rows(point, "--range")[2],
        )


def test_funcs(probe, prog):
    everything = probe("-x", prog, "-F")
    assert {"ship", "weigh"} <= set(everything.lines) and not everything.stderr
    assert not [name for name in everything.lines if name.startswith("_")]
    for args in (["-F", "s* & !sink"], ["--funcs=s[hot]*"], ["-F", "--filter", "s*p|sort"]):
        assert probe("-x", prog, *args).lines == ["ship", "sort", "stamp"]
    assert probe("-F", "_start", "-x", prog).lines == ["_start"]
    assert probe("-x", prog, "-F", "absent").stdout == ""


def test_demangling(probe, programs):
    prog = programs.compile("shelves.cc", flags="-O0")
    (plain,) = probe("-x", prog, "-F", "*stock*").lines
    (mangled,) = probe("-x", prog, "--no-demangle", "-F", "*stock*").lines
    assert (plain, mangled) == ("depot::Shelf::stock", "_ZN5depot5Shelf5stockEl")
    spellings = (plain, mangled, plain.replace(":", "\\:"))
    assert len({probe("-x", prog, "-D", f"e={name} crates").stdout for name in spellings}) == 1


def test_kernel(probe, kernel, kernel_source):
    def ask(*args, status=0):
        return probe("-k", kernel.vmlinux, *args, status=status)

    assert ask("-D", "vfs_read count").lines == ["p:probe/vfs_read vfs_read+0 count=%dx:x64"]
    assert ask("--bootconfig", "-D", "vfs_read count").lines == [
        "ftrace.event.kprobes.vfs_read.probes = 'vfs_read+0 count=%dx:x64'"
    ]
    for option in ("--demangle-kernel", "--no-demangle-kernel"):
        assert ask(option, "-F", "tcp_v4_*rcv").lines == ["tcp_v4_do_rcv", "tcp_v4_rcv"]
    assert ask("-D", "do_int3", status=254).stderr.splitlines() == [
        "do_int3 is blacklisted function, skip it.", "  Error: Failed to add events.",
    ]
    head, first, *_ = ask("-s", kernel_source, "-L", "vfs_read").lines
    assert head == "<vfs_read@fs/read_write.c:0>" and first.startswith("      0  ssize_t vfs_read(")
    no_source = ask("-L", "vfs_read")
    assert no_source.lines[1] == "      0  " and "-s DIR" in no_source.stderr


def test_modules_and_symfs(probe, programs, prog, bare, tmp_path):
    module = ToyKernel.build(programs).debug_module
    (line,) = probe("-m", module, "-D", "toy_read").lines
    assert re.fullmatch(r"p:probe/toy_read \w+:toy_read\+0", line)
    assert probe("-D", "toy_read", module).lines == [line]
    number = build_id(prog)
    folder = tmp_path / "root/usr/lib/debug/.build-id" / number[:2]
    folder.mkdir(parents=True)
    shutil.copy(prog, folder / f"{number[2:]}.debug")
    found = probe("--symfs", tmp_path / "root", "-x", bare, "-D", "ship dock")
    assert fields(found.stdout) == ["dock=%si:s64"]
    probe("-x", prog, "--bootconfig", "-D", "ship", status=234)


class TestCache:
    @pytest.fixture
    def file(self, probe, prog, tmp_path):
        probe("--cache", "-x", prog, "-D", "shop:sent=ship:2 dock", "-D", "weigh")
        return tmp_path / f".debug{prog}" / build_id(prog) / "probes"

    def test_format(self, probe, prog, file):
        sent, *weigh = probe("-x", prog, "-D", "shop:sent=ship:2 dock", "-D", "weigh").lines
        assert file.read_text().splitlines() == ["#shop:sent=ship:2 dock", sent, "#weigh", *weigh]
        assert probe("--cache", "-l").lines == [
            f"{prog} ({build_id(prog)}):", "shop:sent=ship:2 dock", "weigh",
        ]
        assert probe("--cache", "-l", "shop:*").lines[1:] == ["shop:sent=ship:2 dock"]

    def test_it_serves_a_copy_without_dwarf(self, probe, prog, bare, file):
        for spec, typed in (
            ("shop:sent=ship:2 dock", "shop:sent=ship:2 dock"), ("shop:sent=ship:2 dock", "%sent"),
            ("shop:sent=ship:2 dock", "%shop:s*"), ("weigh", "weigh"),
        ):
            expected = probe("-x", prog, "-D", spec).stdout.replace(str(prog), str(bare))
            assert probe("-x", bare, "-D", typed).stdout == expected
        probe("-x", bare, "-D", "%sent parcel", status=USAGE)

    def test_it_never_serves_another_build(self, probe, programs, file):
        probe("-x", programs.compile(SOURCE, flags="-O0"), "-D", "%sent", status=237)

    def test_a_name_has_one_entry(self, probe, prog, file):
        probe("--cache", "-x", prog, "-D", "shop:sent=stamp", "-D", "weigh")
        assert sorted(probe("--cache", "-l").lines[1:]) == ["shop:sent=stamp", "weigh"]

    def test_deleting(self, probe, prog, file):
        before = file.read_text()
        probe("--cache", "-n", "-d", "*")
        probe("--cache", "-n", "-x", prog, "-D", "stamp")
        assert file.read_text() == before
        said = probe("--cache", "-d", "sent").stderr
        assert said == "Removed cached event: shop:sent=ship:2 dock\n"
        assert probe("--cache", "-l").lines[1:] == ["weigh"]

    def test_as_people_save_it(self, probe, bare, file):
        expected = probe("-x", bare, "-D", "%sent").stdout
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n").strip())
        assert probe("-x", bare, "-D", "%sent").stdout == expected

    def test_a_cached_site_is_checked(self, probe, bare, file):
        text = file.read_text()
        offset = re.search(r":(0x\w+) dock", text)[1]
        file.write_text(text.replace(f"{offset} dock", f"{int(offset, 16) + 1:#x} dock"))
        result = probe("-x", bare, "-D", "%sent", status=254)
        assert "is refused" in result.stderr and not result.stdout

    def test_perfs_variable_moves_it(self, probe, prog, tmp_path):
        probe("--cache", "-x", prog, "-D", "ship", env={"PERF_BUILDID_DIR": tmp_path / "other"})
        assert list(tmp_path.glob("other/**/probes")) and not probe("--cache", "-l").stdout
