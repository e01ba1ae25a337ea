"""The page of a large kernel function, used as people use it."""

import re
import shlex
from collections import Counter

import pytest

from harness.chromium import Chromium
from harness.programs import line_of

FUNCTION = "tcp_sendmsg_locked"
TOP = "Math.round(document.querySelector('.chosen').getBoundingClientRect().top)"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with Chromium(tmp_path_factory.mktemp("chromium")) as started:
        yield started


@pytest.fixture(scope="module")
def files(kernel, kernel_source):
    return ["--vmlinux", str(kernel.vmlinux), f"-s{kernel_source}"]


@pytest.fixture(scope="module")
def make_page(dwprobe, files, tmp_path_factory):
    def make(*args):
        path = tmp_path_factory.mktemp("page") / "page.html"
        dwprobe("annotate", *files, "--format=html", "-o", path, *args)
        return path
    return make


@pytest.fixture(scope="module")
def large(make_page):
    return make_page(FUNCTION)


@pytest.fixture
def browser(chromium, large):
    chromium.set_window()
    chromium.open(large)
    yield chromium
    assert not chromium.seen("Runtime.exceptionThrown") and not chromium.seen("Log.entryAdded")


@pytest.fixture(scope="module")
def listing(dwprobe, files):
    return dwprobe("annotate", *files, "--format=json", FUNCTION).json()


@pytest.fixture(scope="module")
def scattered(listing):
    """The line with the most instructions, and their number."""
    return Counter((insn["inlined_at"][-1] if "inlined_at" in insn else insn).get("line")
                   for insn in listing["instructions"]).most_common(1)[0]


def chosen(browser):
    return browser.evaluate("document.querySelector('.chosen').id")


def sites_of(dwprobe, command):
    words = shlex.split(command)
    assert words[:2] == ["dwprobe", "trace"]
    probes = dwprobe("def", "--format=json", *words[2:]).json()["probes"]
    return [site for probe in probes for site in probe["sites"] if site["role"] != "companion"]


def offers(browser, selector):
    """For each such row: its command with every variable ticked, and what the footer says."""
    return browser.evaluate(f"""all("{selector}").map((row) => {{
        row.click();
        const names = all("#variables input:enabled").map((box) => (box.click(), box.value));
        const partial = all("#variables .partial input").map((box) => box.value);
        const shown = [byId("command").textContent, byId("probe").textContent, names, partial];
        all("#variables :checked").forEach((box) => box.click());
        return shown;
    }})""")


@pytest.mark.parametrize("choice, function", [
    (["--in", FUNCTION], "tcp_write_queue_tail"),
    (["--in=tcp_send*"], "tcp_rtx_and_write_queues_empty"),
    (["--no-inlines"], "tcp_mark_push"),
    ([], "tcp_push"),
])
def test_each_command_probes_the_sites_of_the_page(browser, dwprobe, make_page, files, choice,
                                                   function):
    browser.open(make_page(*choice, function))
    shown = {id.split("-")[1] for id in browser.evaluate("all('.insn').map((row) => row.id)")}
    lines = offers(browser, "#source [data-spec]")
    others = offers(browser, "#code .source[data-spec]:not([data-sites])")[:8]
    assert lines
    for offer in lines + others + offers(browser, ".insn[data-spec]")[:3]:
        command, footer, names, partial = offer
        assert shlex.split(command)[2:-1] == files + (choice if offer in lines else [])
        sites = sites_of(dwprobe, command)
        assert f"It has {len(sites)} site" in footer, command
        assert {site["address"][2:] for site in sites} <= shown, command
        assert {site["function"] for site in sites} == {footer.split()[0]}, command
        lacking = {arg["text"] for site in sites for arg in site["args"] if "unavailable" in arg}
        assert lacking == set(partial) and len(sites[0]["args"]) == len(names), command


def test_a_callers_line_has_the_callers_variables(browser, dwprobe, make_page, kernel_source):
    browser.open(make_page("--in", FUNCTION, "tcp_write_queue_tail"))
    browser.click(f"#code .source[data-place^='{FUNCTION} '] > code")
    assert {"msg", "size", "copied"} <= set(browser.texts("#variables label"))
    assert browser.texts(".chosen > small") == ["tcp.c"]
    browser.click("#variables input[value=msg]")
    (site,) = sites_of(dwprobe, browser.texts("#command")[0])
    text = (kernel_source / "net/ipv4/tcp.c").read_text().splitlines()[site["line"] - 1]
    assert site["function"] == FUNCTION and browser.texts(".chosen > code") == [text.strip()]


def test_back_and_the_address_keep_the_place(browser, large):
    jump = browser.evaluate("""all("[data-jump]").find(
        (row) => byId(row.dataset.jump).offsetTop > row.offsetTop + 3000).id""")
    target = browser.evaluate(f"byId('{jump}').dataset.jump")
    browser.click(f"#{jump} > code")
    for go_back in (lambda: browser.press("Escape"), lambda: browser.evaluate("history.back()")):
        browser.press("Enter")
        assert chosen(browser) == target and browser.is_in_view(".chosen")
        go_back()
        browser.evaluate(f"""new Promise((done) => setInterval(
            () => location.hash === "#{jump}" && done(), 10))""")
        browser.settle()
        assert chosen(browser) == jump and browser.is_in_view(".chosen")
    browser.press("Escape", "ArrowDown")
    below, address = chosen(browser), browser.evaluate("location.hash")
    browser.open(large, address)
    assert chosen(browser) == below != jump and browser.is_in_view(".chosen")


def test_a_key_that_is_held_down_reaches_the_address(browser):
    browser.press(*["ArrowDown"] * 220)
    browser.evaluate(f"""new Promise((done) => setInterval(
        () => location.hash === "#{chosen(browser)}" && done(), 10))""")
    assert browser.is_in_view(".chosen")


@pytest.mark.parametrize("holder", ["section", "details details"])
def test_folding_keeps_the_chosen_row(browser, holder):
    row = browser.evaluate(f"""(rows => rows[rows.length >> 1].id)(
        all("#code {holder} > .insn:not([data-jump])"))""")
    browser.click(f"#{row} > code")
    top = browser.evaluate(TOP)
    browser.click("#fold")
    assert browser.evaluate(TOP) == top and browser.is_in_view(".chosen")
    assert (chosen(browser) == row) == (holder == "section")
    browser.press("Enter")
    assert not browser.evaluate("document.querySelector('details[open]')")
    browser.press("f")
    assert chosen(browser) == row and browser.evaluate(TOP) == top
    browser.press("f", "ArrowDown")
    assert -40 <= browser.evaluate(TOP) - top <= 40 and chosen(browser) != row


def test_a_line_and_a_variable_take_a_few_keys(browser, kernel_source, listing):
    line = line_of(kernel_source / "net/ipv4/tcp.c", "copy = min_t(int, copy, pfrag->size")
    spec = next(each["spec"] for each in listing["lines"] if each["line"] == line)
    browser.press("g", *str(line), "Enter", "v", "m", " ", "Escape", "c")
    (name,) = browser.evaluate("all('#variables :checked').map((box) => box.value)")
    assert name.startswith("m") and browser.texts("#spec") == [f"{spec} {name}"]
    assert browser.texts("#command + button") == ["Copied"] and browser.is_in_view(".chosen")

    browser.click(".chosen > code")
    browser.press("ArrowDown", "ArrowUp")
    assert browser.texts("#spec") == [f"{spec} {name}"]
    browser.press("ArrowRight")
    assert browser.is_in_view("#code .insn.chosen")
    browser.press("/", *"SK_STREAM_WAIT_MEMORY", "Enter", "ArrowLeft")
    assert "sk_stream_wait_memory(" in browser.texts("#source .chosen > code")[0]
    browser.press("/", *"no such text", "Enter")
    assert browser.texts("#status") == ["Not found: no such text"]
    browser.press("?")
    assert browser.is_in_view("#help th")
    browser.press("Escape")
    assert not browser.is_in_view("#help th")


def test_a_lines_instructions_are_counted_and_can_all_be_reached(browser, scattered):
    line, count = scattered
    browser.click(f"#source [data-place$=':{line}'] > code")
    places = int(re.match(rf"Line {line} has {count} instructions in (\d+) places",
                          browser.texts("#runs")[0])[1])
    seen = set()
    for _ in range(places):
        assert browser.is_in_view(".insn.current")
        seen |= set(browser.evaluate("all('.insn.current').map((row) => row.id)"))
        browser.click("#next")
    assert places > 1 and len(seen) == count


def test_the_source_pane_follows_every_source_row(browser):
    assert browser.evaluate("all('#code .source').every((row) => byId(row.dataset.source))")
    browser.click("#code .source[data-place^='tcp_write_queue_tail '] > code")
    assert browser.texts(".chosen > small") == ["tcp.h"]
    assert browser.is_in_view("#source .related")
    line = browser.texts("#source .related > i")[0]
    assert browser.texts("#probe > p")[0].endswith(f"in {FUNCTION} at tcp.c:{line}")


def test_a_variable_that_some_sites_lack_is_marked(browser, dwprobe):
    row = browser.evaluate("""all("#source [data-spec][data-variables]").find(
        (row) => byId(row.dataset.variables).content.querySelector(".partial")).id""")
    browser.click(f"#{row} > code")
    browser.click("#variables .partial input")
    sites = sites_of(dwprobe, browser.texts("#command")[0])
    readable = sum("unavailable" not in site["args"][0] for site in sites)
    assert browser.texts(".partial strong")[0].startswith(f"at {readable} of {len(sites)} sites")
    assert 0 < readable < len(sites)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_narrow_window_cuts_nothing_off(browser, scattered, scheme):
    browser.set_window(600, 1600, scheme)
    browser.click(f"#source [data-place$=':{scattered[0]}'] > code")
    assert browser.texts("#command") and not browser.evaluate("""
        all("html, #probe, #variables, #command").some((part) => part.scrollWidth > part.clientWidth
            || (part.id && part.scrollHeight > part.clientHeight))""")
    assert browser.lowest_contrast()[0] >= 4.5


def test_the_arrow_of_the_chosen_jump_stands_alone(browser):
    jump, target = browser.evaluate("""all("[data-jump]").map((row) => [row.id, row.dataset.jump])
        .find(([, target]) => all(`[data-jump="${target}"]`).length > 2)""")
    browser.click(f"#{jump} > code")
    arrow, *ends = browser.evaluate(f"""["path.lit", "#{jump}", "#{target}"].map(
        (part) => document.querySelector(part).getBoundingClientRect().toJSON())""")
    assert arrow["height"] == pytest.approx(abs(ends[0]["top"] - ends[1]["top"]), abs=8)
    assert set(browser.evaluate(
        "all('path:not(.lit)').map((path) => getComputedStyle(path).opacity)")) == {"0.3"}
