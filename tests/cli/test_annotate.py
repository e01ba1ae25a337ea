"""The listing, as text and as JSON. Recordings and the other views have tests of their own."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest

from harness import hostile
from harness.command import run
from harness.paths import BUILD, FIXTURES
from harness.perf_data import Recording
from harness.programs import line_of
from harness.toy_kernel import ToyKernel, build_id, put

SOURCE = FIXTURES / "annotate.c"
LIBC = Path("/lib/x86_64-linux-gnu/libc.so.6")


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile(SOURCE, flags="-O2 -no-pie")


@pytest.fixture(scope="module")
def text(dwprobe, prog):
    def text(*args, binary=prog, status=0):
        return dwprobe("annotate", "-x", binary, *args, status=status, env={"LC_ALL": "C.UTF-8"})
    return text


@pytest.fixture(scope="module")
def listing(text):
    return lambda *args, **options: text("--format=json", *args, **options).json()


@pytest.fixture(scope="module")
def classify(listing):
    return listing("classify")


def line(marker):
    return line_of(SOURCE, marker)


def address(insn):
    return int(insn["address"], 16)


def only(items, **wanted):
    (found,) = [item for item in items if wanted.items() <= item.items()]
    return found


def row_of(output, part):
    (found,) = [row for row in output.lines if part in row]
    return found


def text_section(path):
    """Its address, offset and size."""
    found = re.search(r" \.text +\w+ +(\w+) (\w+) (\w+)", run("readelf", "-SW", path).stdout)
    return [int(field, 16) for field in found.groups()]


def function_symbols(path):
    """(start, size, name) of each symbol in .text."""
    start, _, size = text_section(path)
    rows = re.findall(r"(\w{16}) (\w{16}) [tTwWi] (\S+)", run("nm", "-S", path).stdout)
    symbols = {(int(at, 16), int(length, 16), name) for at, length, name in rows}
    return sorted(symbol for symbol in symbols if start <= symbol[0] < start + size)


def objdump_addresses(binary, ranges, folder):
    """The instructions of each range. One run on their bytes is cheaper than any on a kernel."""
    start, offset, _ = text_section(binary)
    blob, places = bytearray(), {}
    with open(binary, "rb") as file:
        for first, size in ranges:
            file.seek(first - start + offset)
            places[first, size] = len(blob)
            blob += file.read(size) + b"\x90" * 15
    dump = run("objdump", "-Dz", "-bbinary", "-mi386:x86-64", "--no-show-raw-insn",
               put(folder / "code", bytes(blob))).stdout
    starts = {int(at, 16) for at in re.findall(r"^ *(\w+):\t", dump, re.M)}
    # objdump shows an fwait and the instruction after it as one.
    starts |= {at + 1 for at in starts if blob[at] == 0x9b}
    return {(first, size): {first + n for n in range(size) if at + n in starts}
            for (first, size), at in places.items()}


def assert_same_as_objdump(kind, binary, symbols, chosen, folder):
    """A listing holds all of its symbol, and what else it holds are whole symbols too."""
    result = run(BUILD / "tests/tools/list-insns", kind, binary,
                 stdin="".join(f"{start:#x}\n" for start in chosen))
    listed = {int(first, 16): {int(at, 16) for at in rest}
              for first, *rest in map(str.split, result.lines)}
    assert sorted(listed) == sorted(chosen)
    sizes = {}
    for start, size, _ in symbols:
        sizes[start] = max(size, sizes.get(start, 0))
    parts = {start: [(at, sizes[at]) for at in {start} | (sizes.keys() & insns)]
             for start, insns in listed.items()}
    theirs = objdump_addresses(binary, {part for each in parts.values() for part in each}, folder)
    assert not {hex(start): sorted(map(hex, differing)) for start, insns in listed.items()
                if (differing := insns ^ set().union(*(theirs[part] for part in parts[start])))}


def test_addresses_equal_objdumps_on_500_kernel_functions(kernel, tmp_path):
    symbols = function_symbols(kernel.vmlinux)
    starts = sorted({start for start, _, name in symbols if not name.startswith("__pfx_")})
    chosen = random.Random(1).sample(starts, 500)
    assert_same_as_objdump("-k", kernel.vmlinux, symbols, chosen, tmp_path)


def test_addresses_equal_objdumps_on_all_of_glibc(tmp_path):
    digits = build_id(LIBC)
    symbols = function_symbols(f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")
    chosen = {start for start, _, _ in symbols}
    assert len(chosen) > 3000
    assert_same_as_objdump("-x", LIBC, symbols, chosen, tmp_path)


def test_both_syntaxes_and_the_machine_code(listing, text, prog):
    att, intel = (listing("triple", *style)["instructions"] for style in ([], ["-M", "intel"]))
    assert [insn["address"] for insn in att] == [insn["address"] for insn in intel]
    assert re.fullmatch(r"mov +0x\w+\(%rip\),%e\w+  # sink", att[0]["text"])
    assert re.fullmatch(r"mov +e\w+, ?.*\[rip ?\+ ?0x\w+\]  # sink", intel[0]["text"])
    assert "%" not in "".join(insn["text"] for insn in intel)

    dump = run("objdump", "--disassemble=triple", prog).stdout
    shown = text("triple", "--asm-raw")
    codes = re.findall(r"^ *(\w+):\t([\w ]+?) *\t", dump, re.M)
    assert len(codes) == len(att)
    assert all(code in row_of(shown, f" {at} ") for at, code in codes)


@pytest.mark.parametrize("flags, imported", [
    ("-O2 -no-pie", "call   {}@plt"),
    ("-O2 -fcf-protection -Wl,-z,ibtplt", "call   {}@plt"),
    ("-O2 -fno-plt", "  # {}@got"),
])
def test_calls_are_named(listing, programs, flags, imported):
    insns = listing("classify", binary=programs.compile(SOURCE, flags=flags))["instructions"]
    calls = {insn["line"]: insn["text"] for insn in insns if insn["text"].startswith("call")}
    assert calls[line("= triple(")] == "call   triple"
    assert calls[line("\tcomplain(")] == "call   complain"
    assert calls[line("puts(")].endswith(imported.format("puts"))
    assert calls[line("abort(")].endswith(imported.format("abort"))


def test_a_modules_calls_are_named_by_its_relocations(dwprobe, kernel):
    dump = run("objdump", "-r", "--disassemble=tun_net_xmit", "--no-show-raw-insn",
               kernel.debug_module("tun")).stdout
    start = int(re.search(r"^(\w+) <tun_net_xmit>:", dump, re.M)[1], 16)
    relocated = {int(at, 16) - start: name for at, name in re.findall(
        r"(\w+):\t(?:call|jmp) .*\n\s+\w+: R_X86_64_PLT32\t(\w+)-0x4", dump)}
    insns = dwprobe("annotate", "-k", kernel.vmlinux, "-m", "tun", "--format=json", "--no-vars",
                    "tun_net_xmit").json()["instructions"]
    named = {insn["offset"]: insn.get("target_name") for insn in insns
             if insn["symbol"] == "tun_net_xmit"}
    assert "__fentry__" in relocated.values() and len(relocated) > 10
    assert relocated.items() <= named.items()


def test_a_cold_part_comes_last_and_arrows_reach_it(text, classify):
    insns = classify["instructions"]
    cold = [insn for insn in insns if insn["symbol"] == "classify.cold"]
    assert cold == insns[-len(cold):] and cold[0]["offset"] == 0
    assert {insn["line"] for insn in cold} == {line("\tcomplain("), line("abort(")}
    assert only(insns, target=cold[0]["address"])["target_name"] == "classify.cold"

    shown = text("classify")
    assert f"classify.cold, a separate part at {cold[0]['address']}" in shown.lines
    jump, landing = row_of(shown, " js "), row_of(shown, "call   complain")
    assert jump.index("┌") == landing.index("└") and "↓" in jump and ">" in landing


def test_text_is_plain_ascii_unless_the_terminal_allows_more(dwprobe, text, prog):
    plain = dwprobe("annotate", "-x", prog, "classify", "--probe", "tally", env={"LC_ALL": "C"})
    assert plain.stdout.isascii() and "`-" in plain.stdout and "\x1b" not in plain.stdout
    coloured = text("classify", "--stdio-color", "always").stdout
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[\d+m", "", coloured) == text("classify").stdout


def test_an_inlined_function_is_shown_copy_by_copy(listing, text, classify):
    calls = [line("tally(value)"), line("tally(i)")]
    tally = listing("tally")
    assert [(copy["kind"], copy["symbol"], copy["inlined_at"][0]["line"])
            for copy in tally["copies"]] == [("inlined", "classify", call) for call in calls]
    within = [insn for insn in classify["instructions"] if insn["function"] == "tally"]
    assert sorted(map(address, tally["instructions"])) == sorted(map(address, within))
    assert all(insn["inlined_at"][0]["line"] == calls[insn["copy"]]
               for insn in tally["instructions"])

    shown = text("tally")
    titles = [row for row in shown.lines if row.startswith("tally at")]
    assert [int(re.search(r"inlined in classify \(.*:(\d+)\)", row)[1]) for row in titles] == calls
    assert "(caller)" in shown.stdout
    assert len(listing("tally", "--in", "class*")["copies"]) == 2
    assert "none of the 2 copies" in text("tally", "--in", "main", status=1).stderr
    assert "none of the 2 copies" in text("tally", "--no-inlines", status=1).stderr


def test_variables_are_where_the_calling_convention_has_them(listing, text, classify):
    insns = classify["instructions"]
    assert only(insns[0]["variables"], name="value") == {
        "name": "value", "type": "int", "location": "%di"}
    assert only(insns[0]["variables"], name="score")["unavailable"] == "optimized-out"
    returned = insns[insns.index(only(insns, target_name="triple")) + 1]
    assert only(returned["variables"], name="score")["location"] == "%ax"
    inlined = next(insn for insn in insns if insn["function"] == "tally")
    assert [variable["name"] for variable in inlined["variables"]] == ["amount"]

    shown = text("classify")
    assert row_of(shown, f" {address(insns[0]):x} ").endswith("; value=%di")
    assert row_of(shown, f" {address(returned):x} ").endswith("; score=%ax")
    assert "value=" not in text("classify", "--no-vars").stdout
    assert "variables" not in listing("classify", "--no-vars")["instructions"][0]


def sites_of(dwprobe, binary, specs):
    plan = dwprobe("def", "--format=json", "-x", binary, "--specs", "-", stdin="\n".join(specs))
    return [probe["sites"] for probe in plan.json()["probes"]]


@pytest.mark.parametrize("function", ["classify", "tally", "classify.cold", "c*"])
def test_each_spec_probes_what_it_stands_beside(dwprobe, listing, prog, function):
    shown = listing(function)
    insns = shown["instructions"]
    assert [[site["address"] for site in sites] for sites in sites_of(
        dwprobe, prog, [insn["spec"] for insn in insns if "spec" in insn]
    )] == [[insn["address"]] for insn in insns if "spec" in insn] != []
    lines = [each for each in shown["lines"] if "spec" in each]
    assert [{site["line"] for site in sites} for sites in sites_of(
        dwprobe, prog, [each["spec"] for each in lines]
    )] == [{each["line"]} for each in lines] != []


def test_lines_from_another_file_have_specs_of_their_own(dwprobe, listing, programs):
    binary = programs.compile("annotate-included.c")
    included = only(listing("act", binary=binary)["lines"], line=500)
    assert included["spec"] == "rules.y:500"
    assert sites_of(dwprobe, binary, [included["spec"]])[0][0]["function"] == "act"


def test_instructions_that_cannot_be_probed_say_why(dwprobe, kernel):
    args = ["-k", kernel.vmlinux, "--no-vars"]
    insns = dwprobe("annotate", *args, "--format=json", "do_int3").json()["instructions"]
    assert insns and all(insn["reason"] in ("blacklisted", "noinstr") for insn in insns)

    insns = dwprobe("annotate", *args, "--format=json", "filldir64").json()["instructions"]
    refused = [insn for insn in insns if "reason" in insn and "padding" not in insn]
    assert 0 < len(refused) < len(insns) / 2
    assert all(("spec" in insn) != ("reason" in insn) for insn in insns)
    shown = dwprobe("annotate", *args, "filldir64")
    assert all(row_of(shown, f" {address(insn):x} ").startswith("x ") for insn in refused)
    legend = shown.stdout.split("Why some places cannot be probed")[1]
    assert all(f"[{insn['reason']}] " in legend for insn in refused)


def test_given_probes_are_marked_with_what_they_fetch(dwprobe, listing, text, prog):
    specs = ["sum=tally amount", "classify score", "triple"]
    args = [word for spec in specs for word in ("--probe", spec)]
    shown = listing("classify", *args)
    (defined,) = sites_of(dwprobe, prog, specs[:1])
    assert [(site["address"], site["fetches"], site["installed"]) for site in shown["sites"]
            if site["event"] == "probe_prog:sum"] == [
        (site["address"], "amount=" + site["args"][0]["fetch"], False) for site in defined]
    assert only(shown["sites"], event="probe_prog:classify")["fetches"] == "score=<uninitialized>"
    assert "'triple' has 1 site outside this listing" in shown["notes"]

    rows = text("classify", *args).lines
    marks = [n for n, row in enumerate(rows) if "● probe_prog:sum amount=%" in row]
    assert [int(rows[n + 1].split()[0], 16) for n in marks] == list(map(address, defined))
    rows = text("tally", "--source-only", "--probe", "tally:4").lines
    assert "sink ^= 1" in rows[max(n for n, row in enumerate(rows) if "●" in row) + 1]


def test_without_dwarf_there_are_still_instructions(listing, text, prog, classify, tmp_path):
    symbols, bare = tmp_path / "symbols", tmp_path / "bare"
    run("strip", "--strip-debug", "-o", symbols, prog)
    run("strip", "-o", bare, prog)
    shown = listing("classify", binary=symbols)
    assert [(insn["text"], insn["spec"], insn["file"]) for insn in shown["instructions"]] == [
        (insn["text"], insn["spec"], None) for insn in classify["instructions"]]
    assert shown["lines"] == [] and "no source or variables" in shown["notes"][0]
    assert "needs DWARF" in text("classify", "--source-only", binary=symbols, status=1).stderr

    insns = listing(classify["copies"][0]["address"], binary=bare)["instructions"]
    assert [(insn["spec"], insn["offset"]) for insn in insns] == [
        (insn["address"], insn["offset"]) for insn in classify["instructions"]]


def test_kallsyms_alone_names_the_file_that_is_needed(dwprobe, programs, tmp_path):
    kallsyms = put(tmp_path / "kallsyms", ToyKernel.build(programs).kallsyms())
    refusal = dwprobe("annotate", "--guestkallsyms", kallsyms, "start_kernel", status=1).stderr
    assert "not its instructions, which are in vmlinux" in refusal and "-k FILE" in refusal


def test_source_alone_is_the_whole_function(text, classify):
    source = SOURCE.read_text().split("\n")
    first = line("int classify(")
    numbers = range(first, source.index("}", first) + 2)
    assert [(each["line"], each["text"]) for each in classify["lines"]] == [
        (number, source[number - 1]) for number in numbers]
    shown = text("classify", "--source-only")
    assert "%" not in row_of(shown, "= triple(") and "call " not in shown.stdout
    assert row_of(shown, "puts(").endswith(f"; classify:{line('puts(') - first}")
    assert "runs" not in text("classify", "--no-source").stdout


def test_source_that_has_moved(text, tmp_path):
    shutil.copy(SOURCE, put(tmp_path / "old/annotate.c", ""))
    run("gcc", "-g", "-O2", "-o", "../moved", "annotate.c", cwd=tmp_path / "old")
    (tmp_path / "old").rename(tmp_path / "new")
    missing = text("triple", binary=tmp_path / "moved")
    assert "no text for 1 source file" in missing.stderr and "; triple:2" in missing.stdout
    for option in (["-s"], ["--prefix-strip", "3", "--prefix"]):
        found = text("triple", *option, tmp_path / "new", binary=tmp_path / "moved")
        assert "return 3 * value" in found.stdout and not found.stderr


def saved_hits(dwprobe, prog, spec, event):
    """One object for each site of the spec, as `trace` prints them."""
    (sites,) = sites_of(dwprobe, prog, [spec])
    keys = ("address", "function", "file", "line", "inlined_at")
    return [{"event": event, "site": {key: site[key] for key in keys if key in site}}
            for site in sites]


def test_counts_from_a_saved_trace(dwprobe, listing, text, prog, tmp_path):
    first, second = saved_hits(dwprobe, prog, "tally:2", "add")
    (other,) = saved_hits(dwprobe, prog, "triple", "elsewhere")
    hits = [first] * 3 + [second] * 5 + [other]
    lines = [json.dumps(hit) for hit in hits]
    clean = put(tmp_path / "clean", "\n".join(lines) + "\n")

    shown = listing("tally", "-i", clean)
    assert shown["events"] == ["add"] and shown["notes"] == []
    assert {insn["address"]: insn["counts"] for insn in shown["instructions"]
            if insn["counts"] != [0]} == {first["site"]["address"]: [3],
                                          second["site"]["address"]: [5]}
    assert {each["line"]: each["counts"] for each in shown["lines"] if each["counts"] != [0]} == {
        line("sink += amount"): [8]}
    in_caller = listing("classify", "-i", clean)["lines"]
    assert [only(in_caller, line=line(call))["counts"] for call in ("tally(value)", "tally(i)")
            ] == [[3], [5]]
    assert "add: 8 of 8 hits" in text("tally", "-i", clean).lines

    summary = json.dumps({"counts": [first | {"count": 3}, second | {"count": 5}], "lost": 2})
    messy = "\ufeff" + "\r\n".join([*lines[:4], "the command's own output", "", *lines[4:]])
    for saved, note in [(summary, "lost 2 hits"), (messy, "skipped 1 line of other output")]:
        result = dwprobe("annotate", "-x", prog, "--format=json", "--hits", "-", "tally",
                         stdin=saved)
        instructions = result.json()["instructions"]
        grades = {grade for insn in instructions for grade in insn.pop("count_grades", [])}
        assert instructions == shown["instructions"] and note in result.stderr
        assert grades == ({"at-least"} if "lost" in note else set())
    assert "--hits" in dwprobe("annotate", "-i", "-", "tally", stdin=summary, status=1).stderr


def test_a_trace_that_does_not_fit_is_refused(dwprobe, text, prog, tmp_path):
    (hit,) = saved_hits(dwprobe, prog, "triple", "triple")
    cut = put(tmp_path / "cut", f"{json.dumps(hit)}\n{json.dumps(hit)[:40]}")
    assert f"{cut}:2" in text("triple", "-i", cut, status=1).stderr
    hit["site"]["address"] = hex(address(hit["site"]) + 1)
    moved = put(tmp_path / "moved", json.dumps(hit))
    assert "the build that was traced" in text("triple", "-i", moved, status=1).stderr
    assert "has no hits in main" in text("main", "-i", moved).stderr


@pytest.mark.parametrize("function", ["evil_body*", "evil_inlined*", "look", "main"])
def test_hostile_names_and_source_stay_text(listing, text, programs, tmp_path, function):
    binary = hostile.build(programs, tmp_path / "prog")
    args = [function, "-s", tmp_path, "--probe", "evil_inlined* $vars"]
    name = hostile.PAYLOAD.split(b"/")[-1].decode(errors="surrogateescape") + ".c"
    put(tmp_path / name, (re.sub(rb"[\r\n]", b"", hostile.PAYLOAD) + b"\n") * 50)

    for view in ([], ["--source-only"], ["--stdio2", "-P", "-l"]):
        shown = text(*args, *view, binary=binary)
        hostile.assert_only_text(shown.stdout + shown.stderr)
        assert "\\x1b[2Jp:ADDED" in shown.stdout
    assert "\x1b[2Jp:ADDED" in listing(*args, binary=binary)["lines"][0]["text"]


@pytest.fixture(scope="module")
def sampled(text, prog, classify, tmp_path_factory):
    """Of 8 samples and a period of 1000, classify() has 3 with 100, and 1 with 400."""
    insns = classify["instructions"]
    often, long = insns[0], next(insn for insn in insns if insn["function"] == "tally")
    made = Recording()
    made.map(prog, 0x400000, 0x2000)
    for at, periods in [(address(often), [20, 30, 50]), (address(long), [400]), (1, [125] * 4)]:
        for period in periods:
            made.sample(at, period=period)
    data = made.write(tmp_path_factory.mktemp("sampled") / "perf.data")

    def show(*args):
        shown = text("-i", data, *args)
        return shown, [row for insn in (often, long) for row in shown.lines
                       if f" {address(insn):x} " in row]
    return show


@pytest.mark.parametrize("options, columns", [
    ("--stdio", ["20.00", "80.00"]),
    ("-n", ["3", "1"]),
    ("--show-total-period", ["100", "400"]),
    ("--percent-type global-period", ["10.00", "40.00"]),
    ("--percent-type local-hits", ["75.00", "25.00"]),
    ("--percent-type global-hits", ["37.50", "12.50"]),
    ("--percent-limit 50", ["20.00", "80.00"]),
    ("--percent-limit 51", []),
    ("-f --group --demangle --objdump no-objdump --addr2line no-addr2line", ["20.00", "80.00"]),
])
def test_perfs_options_choose_the_counts(sampled, options, columns):
    _, rows = sampled("--symbol", "classify", *options.split())
    assert [row.split()[0] for row in rows] == columns


def test_perfs_options_choose_the_layout(sampled):
    shown, _ = sampled("classify")
    hottest = shown.lines[shown.lines.index("Hottest lines") + 1]
    assert hottest.split()[:3] == ["80.00%", f"annotate.c:{line('tally(value)')}", "tally(value);"]

    chain = f"tally {{0}}:{line('sink += amount')} < classify {{0}}:{line('tally(value)')}"
    assert chain.format("annotate.c") in sampled("classify", "-l")[1][1]
    assert re.search(chain.format(r"\S*fixtures/annotate.c"), sampled("classify", "-lP")[1][1])
    compact, with_addresses = sampled("classify", "--stdio2")
    assert re.search(r"^ +20\.00 +\+0 ", compact.stdout, re.M) and not with_addresses


def test_cxx_names_are_demangled_and_kept_short(text, tmp_path):
    source = put(tmp_path / "a.cc", """
        namespace n { int f() { return 1; } }
        template <class T> struct Box { [[gnu::always_inline]] int get() { return n::f(); } };
        int main() { return Box<Box<int>>().get(); }""")
    run("g++", "-g", "-o", tmp_path / "a", source)
    assert "Box<>::get (a.cc): template" in text("main", binary=tmp_path / "a").stdout
    assert "call   n::f" in text("main", binary=tmp_path / "a").stdout
    assert "call   _ZN1n1fEv" in text("main", "--no-demangle", binary=tmp_path / "a").stdout


@pytest.mark.parametrize("args, status, message", [
    ("", 2, "needs FUNC"),
    ("classify --stdio --tui", 2, "choose one of"),
    ("classify --no-source --source-only", 2, "choose one of"),
    ("classify --percent-limit 101", 2, "from 0 to 100"),
    ("classify -C 0", 2, "need a perf.data"),
    ("classify -- true", 2, "needs --live"),
    ("classify:3", None, "give it with --probe"),
    ("absent", 1, "no function 'absent'"),
    ("0x1", 1, "covers 0x1"),
])
def test_mistakes_are_explained(text, args, status, message):
    result = text(*args.split(), status=status)
    assert message in result.stderr and result.status and not result.stdout


def test_saved_reports_keep_their_totals_and_their_grades(dwprobe, tmp_path):
    released = FIXTURES / "released/0.1.0"
    report = json.loads((released / "counts.json").read_text())
    saved = tmp_path / "counts.json"

    def counted(*reports):
        saved.write_text("".join(json.dumps(each) + "\n" for each in reports))
        listing = dwprobe("annotate", "-x", released / "prog", "--hits", saved, "--format=json",
                          "price").json()
        first = listing["instructions"][0]
        return first["counts"][0], first.get("count_grades", ["exact"])[0]

    assert counted(report | {"elapsed_ns": 1}, report | {"elapsed_ns": 2}) == (2, "exact")
    assert counted(report | {"missed": 7}) == (2, "at-least")
    rows = [row | {"grade": "at-most"} for row in report["counts"]]
    assert counted(report | {"counts": rows}) == (2, "at-most")
