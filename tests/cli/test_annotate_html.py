"""The page, as headless Chromium shows it."""

import shlex

import pytest

from harness import perf_data as perf
from harness.chromium import Chromium
from harness.command import run
from harness.paths import TESTS
from harness.perf_data import Branch, Recording
from harness.programs import line_of

SOURCE = TESTS.parent / "examples/words.c"
MARKUP = "</code></script></style></title><img src=x onerror=alert(1)>\"'&amp;<!--"
# A file's name has no slashes.
NAME = "a'\"><img src=x onerror=alert(2)>&lt;$(x)"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Chromium(tmp_path_factory.mktemp("chromium")) as chromium:
        yield chromium


@pytest.fixture
def show(dwprobe, browser, tmp_path):
    """Opens the page and gives the same annotation as JSON. No page may load or break anything."""
    page = tmp_path / "page.html"

    def open_page(*args):
        dwprobe("annotate", "--format=html", "-o", page, *args)
        browser.open(page)
        return dwprobe("annotate", "--format=json", *args).json()

    yield open_page
    assert not browser.seen("Runtime.exceptionThrown") and not browser.seen("Log.entryAdded")
    assert [sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")] == [
        page.as_uri()]


@pytest.fixture(scope="module")
def words(programs):
    return programs.compile(SOURCE, flags="-O2 -no-pie")


@pytest.fixture(scope="module")
def insns(dwprobe, words):
    return dwprobe("annotate", "-x", words, "--format=json", "count_words").json()["instructions"]


def address(insn):
    return int(insn["address"], 16)


def row(insn):
    return f"#i0-{address(insn):x}"


def hash_loop(insns):
    """The first and the last instruction of the loop in hash_word()."""
    last = next(insn for insn in insns if insn["function"] == "hash_word"
                and int(insn.get("target", "f" * 16), 16) < address(insn))
    return next(insn for insn in insns if insn["address"] == last["target"]), last


def recording_of(words, **options):
    made = Recording(**options)
    made.map(words, 0x400000, 0x2000)
    return made


def test_heat_and_folds(show, browser, words, insns, tmp_path):
    first, last = hash_loop(insns)
    made = recording_of(words)
    for insn, period in ((first, 6), (last, 3), (insns[0], 1)):
        made.sample(address(insn), period)
    show("-i", made.write(tmp_path / "data"), "count_words")
    assert browser.texts(".insn > code") == [insn["text"] for insn in insns]
    assert browser.texts(".insn > b[style]") == ["10.00", "60.00", "30.00"]
    reds = browser.evaluate("""[...document.querySelectorAll(".insn[style]")].map(
        row => Number(getComputedStyle(row).backgroundColor.match(/[\\d.]+/g)[3]))""")
    assert reds[1] > reds[2] > reds[0] > 0

    # It opens on the hottest instruction, beside the line that it was inlined at.
    call = line_of(SOURCE, "= hash_word(")
    assert browser.texts(".chosen > b") == ["60.00"]
    assert browser.texts("#source .related > :is(b, i)") == ["90.00", str(call)]
    assert browser.evaluate("byId('source').getBoundingClientRect().right") <= browser.evaluate(
        "byId('code').getBoundingClientRect().left")

    fold = f"details:has({row(first)}) > summary"
    is_shown = f"document.querySelector('{row(first)}').checkVisibility()"
    assert browser.texts(f"{fold} > *") == ["90.00", "", "hash_word", f"inlined at words.c:{call}"]
    browser.click(f"{fold} > code")
    assert not browser.evaluate(is_shown)
    browser.press("h")
    assert browser.texts(".chosen > b") == ["30.00"] and browser.evaluate(is_shown)
    browser.click("#fold")
    assert not browser.evaluate("document.querySelector('details[open]')")


def test_arrows_join_jumps_to_their_targets(show, browser, words, insns):
    show("-x", words, "count_words")
    first, last = hash_loop(insns)
    targets = {insn.get("target") for insn in insns} & {insn["address"] for insn in insns}
    assert len(browser.texts("svg path")) == len(targets)
    for toggles in range(2):
        browser.click(f"{row(last)} > code")
        arrow, top, bottom = browser.evaluate(f"""["path.lit", "{row(first)}", "{row(last)}"].map(
            part => document.querySelector(part).getBoundingClientRect().toJSON())""")
        assert top["top"] < arrow["top"] < top["bottom"] <= bottom["top"], toggles
        assert bottom["top"] < arrow["bottom"] < bottom["bottom"]
        browser.click("#interleave")
    browser.click(f"{row(last)} > code", count=2)
    assert browser.texts(".chosen > code") == [first["text"]]


def test_a_click_gives_a_probe_that_works(show, browser, dwprobe, words, insns):
    line = line_of(SOURCE, "slot->count++")
    listing = show("-x", words, "--probe", f"words.c:{line} total", "count_words")
    assert [" total=" in mark for mark in browser.texts("mark")] == [True] * len(listing["sites"])

    browser.click(f"#source [data-place$=':{line}'] > code")
    browser.click("#variables input[value=total]")
    command = shlex.split(browser.texts("#command")[0])
    assert command[:2] == ["dwprobe", "trace"] and command[-1:] == browser.texts("#spec")
    sites = dwprobe("def", "--format=json", *command[2:]).json()["probes"][0]["sites"]
    assert {(site["line"], site["args"][0]["name"]) for site in sites} == {(line, "total")}
    assert browser.texts("#code .related > code")

    browser.click(f"{row(insns[0])} > code")
    assert browser.texts("#variables td")[:3] == ["table", "struct slot *", "%di"]
    browser.press("ArrowDown")
    assert browser.texts("#spec") == [insns[1]["spec"]]
    browser.click(f"#source [data-place$=':{line - 2}'] > code")
    assert not browser.texts("#spec") and "nothing to probe" in browser.texts("#probe")[0]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_stands_out_from_heat(show, browser, words, insns, tmp_path, scheme):
    made = recording_of(words)
    for insn, period in zip(insns[insns.index(hash_loop(insns)[0]):], (9, 6, 3, 1)):
        made.sample(address(insn), period)
    browser.set_window(scheme=scheme)
    for function in ("count_words", "hash_word"):
        show("-i", made.write(tmp_path / "data"), function)
        assert browser.lowest_contrast()[0] >= 4.5
        browser.click("#source .source[style] > code")
        assert browser.lowest_contrast()[0] >= 4.5
    browser.set_window()


def test_branches_and_their_cycles(show, browser, words, insns, tmp_path):
    first, last = hash_loop(insns)
    length = insns.index(last) - insns.index(first) + 1
    made = recording_of(words, fields=perf.IP | perf.TID | perf.BRANCH_STACK)
    made.sample(address(last), branches=[
        Branch(address(last), address(first), cycles, cycles != 9) for cycles in (1, 2, 9, 2, 3)])
    show("-i", made.write(tmp_path / "data"), "count_words")
    assert browser.texts(f"{row(last)} > :is(b, small)") == [
        "100.00", f"{length / 4:.2f}", "4.0", "taken 100.0%", "predicted 75.0%"]
    assert "2 to 9 cycles" in browser.texts("#probe")[0] and len(browser.texts(".history > *")) == 4


def test_hostile_text_stays_text(show, browser, dwprobe, tmp_path):
    source, program = tmp_path / f"{NAME}.c", tmp_path / NAME
    code = f"int plain(int value) {{ return callee(value) + 1; }} // {MARKUP}".encode()
    source.write_bytes(b"int callee(int);\n" + code + b"\x1b[2J\xe2\x80\xae\xff\n"
                       b"int callee(int value) { return value; }\nint main(void) { return 0; }\n")
    run("gcc", "-g", "-o", program, source)
    # Names in the symbols and in the DWARF, of the same lengths.
    program.write_bytes(program.read_bytes().replace(b"value\0", b"<svg>\0")
                        .replace(b"callee\0", b"<img/>\0").replace(b"plain\0", b"<xmp>\0"))
    listing = show("-x", program, "*xmp*")
    assert browser.texts("#source .source > code")[0] == code.decode() + r"\x1b[2J\xe2\x80\xae\xff"
    assert browser.texts("h1") == [listing["function"]]
    assert f"{NAME}.c" in browser.texts("header p")[0]
    assert any(text.endswith("<img/>") for text in browser.texts(".insn > code"))
    browser.click(".insn:last-child > code")
    assert browser.texts("#variables td")[0] == "<svg>"
    assert shlex.split(browser.texts("#command")[0])[2:4] == ["-x", str(program)]
    assert not browser.texts("img, xmp, footer svg") and len(browser.texts("script")) == 1
    assert not browser.seen("Page.javascriptDialogOpening")
