"""The terminal browser, as tmux shows it. The last row names the probe under the cursor."""

import re
from contextlib import ExitStack

import pytest

from harness import hostile
from harness.paths import DWPROBE, FIXTURES
from harness.perf_data import Recording
from harness.programs import line_of
from harness.tmux import Terminal

SOURCE = FIXTURES / "annotate.c"


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile(SOURCE, flags="-O2 -no-pie")


@pytest.fixture(scope="module")
def insns(dwprobe, prog):
    return dwprobe("annotate", "-x", prog, "--format=json", "classify").json()["instructions"]


@pytest.fixture(scope="module")
def hot(insns):
    """With 3, 2 and 1 samples, of periods 50, 20 and 10. triple() has 4 more of 25."""
    return [insns[-4], insns[0], insns[9]]


@pytest.fixture(scope="module")
def recording(prog, insns, hot, tmp_path_factory):
    made = Recording()
    made.map(prog, 0x400000, 0x2000)
    triple = first(insns, "call   triple")["target"]
    for at, count, period in zip([*(insn["address"] for insn in hot), triple],
                                 (3, 2, 1, 4), (50, 20, 10, 25)):
        for _ in range(count):
            made.sample(int(at, 16), period=period)
    return made.write(tmp_path_factory.mktemp("recording") / "perf.data")


@pytest.fixture
def browse(prog, tmp_path):
    with ExitStack() as stack:
        def browse(*args, binary=prog, **size):
            terminal = stack.enter_context(
                Terminal(tmp_path, DWPROBE, "annotate", "-x", binary, *args, **size))
            terminal.wait_for(" in prog")
            return terminal
        yield browse


def first(insns, text):
    return next(insn for insn in insns if insn["text"].startswith(text))


def reach(terminal, insn, *keys):
    terminal.press(*keys)
    return terminal.wait_for(f"y yields {insn['spec']}\n")


def show(terminal, text, *keys):
    terminal.press(*keys)
    return terminal.wait_for(text)


def hide(terminal, text, *keys):
    assert text in terminal.screen()
    terminal.press(*keys)
    return terminal.wait(lambda screen: text not in screen)


def test_moving_and_searching(browse, insns):
    terminal = browse("classify")
    show(terminal, "y yields classify\n", "Down")
    reach(terminal, insns[-1], "End")
    assert "classify at 0x" in show(terminal, "h help | q quit\n", "Home")
    hide(terminal, "classify at 0x", "Space")
    show(terminal, "classify at 0x", "PageUp")
    hide(terminal, "classify at 0x", "Right")
    show(terminal, "classify at 0x", "Left")

    calls = [insn for insn in insns if insn["text"].startswith("call")]
    reach(terminal, calls[0], "/", "call  x", "BSpace", "Enter")
    reach(terminal, calls[1], "n")
    reach(terminal, calls[0], "?", "Enter")
    reach(terminal, calls[-1], "n")
    show(terminal, "Not found: absent", "/", "absent", "Enter")
    show(terminal, "follow a jump or call", "h")
    hide(terminal, "follow a jump or call", "x")
    assert "Variables" not in show(terminal, "exited with 0", "q")


def test_following_jumps_and_calls(browse, insns):
    terminal = browse("classify")
    jump = first(insns, "js ")
    landing = next(insn for insn in insns if insn["address"] == jump["target"])
    assert re.search(r"┌─.*↓ js", reach(terminal, jump, "/", " js ", "Enter"))
    reach(terminal, landing, "Enter")
    show(terminal, "complain in prog", "Enter")
    reach(terminal, landing, "Escape")
    reach(terminal, jump, "BSpace")

    call = first(insns, "call   triple")
    reach(terminal, call, "/", "call   triple", "Enter")
    show(terminal, "triple in prog", "Enter")
    reach(terminal, call, "/", "← ret", "Enter", "Enter")
    show(terminal, "puts@plt is in another binary", "/", "puts@plt", "Enter", "Enter")
    show(terminal, "triple in prog", "<")
    show(terminal, "classify in prog", "Escape")
    show(terminal, "exited with 0", "Escape")


def test_hot_rows_and_kinds_of_count(browse, recording, hot):
    terminal = browse("-i", recording, "classify")

    def count_is(text, *keys):
        terminal.press(*keys)
        row = rf"^ +{text} +\+{hot[0]['offset']} "
        terminal.wait(lambda screen: re.search(row, screen, re.M))

    assert "6 of 10 samples" in terminal.wait_for(f"y yields {hot[0]['spec']}\n")
    reach(terminal, hot[1], "Tab")
    reach(terminal, hot[2], "Tab")
    reach(terminal, hot[1], "BTab")
    reach(terminal, hot[0], "H")
    count_is("75.00")
    count_is("50.00", "p")
    count_is("30.00", "b")
    count_is("50.00", "p")
    count_is("150", "t")
    count_is("3", "t")


def test_without_a_function_it_tours_the_recording(browse, recording):
    terminal = browse("-i", recording, "--tui")
    terminal.wait_for("classify in prog")
    show(terminal, "triple in prog", ">")
    show(terminal, "No sampled function is colder", ">")
    show(terminal, "classify in prog", "<")


def test_what_is_shown_can_be_switched(browse, insns, tmp_path):
    terminal = browse("classify", width=160, height=120)
    jump, number = first(insns, "js "), line_of(SOURCE, "= triple(")
    reach(terminal, jump, "/", " js ", "Enter")
    for key, text in [
        ("s", "int score"), ("k", f"{number} int score"), ("j", "┌"), ("v", "Variables at"),
        ("o", "call   triple"), ("S", "call   triple"),
    ]:
        hide(terminal, text, key)
        show(terminal, text, key)
    for key, text in [
        ("l", f"tally annotate.c:{line_of(SOURCE, 'sink ^= 1')} < classify annotate.c"),
        ("f", f" {insns[0]['address'][2:]} "), ("J", "1   +0 "),
    ]:
        assert text not in terminal.screen()
        show(terminal, text, key)
        hide(terminal, text, key)
    hide(terminal, f"+{insns[1]['offset']} ", "O")
    show(terminal, "Saved to classify.annotation", "P")
    assert "call   triple" in (tmp_path / "classify.annotation").read_text()


def test_the_pane_and_the_probes_that_are_yielded(browse, dwprobe, prog, insns):
    terminal = browse("classify")
    after_call = insns[insns.index(first(insns, "call   triple")) + 1]
    reach(terminal, insns[0], "/", " +0 ", "Enter")
    assert re.search(r"^ value +%di +int\n score +<[-a-z]+> +int$", terminal.screen(), re.M)
    screen = reach(terminal, after_call, "/", "call   triple", "Enter", "/",
                   f" +{after_call['offset']} ", "Enter")
    assert re.search(r"^ score +%ax +int$", screen, re.M)
    assert re.search(r"^ score +%ax", show(terminal, "any other key", "V"), re.M)
    show(terminal, "printed when you quit", "x", "Y")
    show(terminal, "No probe can go here", "Home", "y")
    terminal.press("/", "puts(", "Enter", "y", "q")
    picked = terminal.wait_for("exited with 0").split("\n")[:2]
    offset = line_of(SOURCE, "puts(") - line_of(SOURCE, "int classify(")
    assert picked == [f"{after_call['spec']} value score", f"classify:{offset}"]
    dwprobe("def", "--strict", "-x", prog, *picked)


def test_copies_of_an_inlined_function(browse):
    terminal = browse("tally", "--probe", "triple", "--probe", "main")
    assert "copy 1 of 2" in terminal.wait_for("h shows 2 notes")
    show(terminal, "copy 2 of 2", "]")
    show(terminal, "There is no later copy", "]")
    show(terminal, "copy 1 of 2", "[")
    show(terminal, "note: 'main' has 1 site outside", "h")


def test_any_size_and_an_interrupt(browse, insns):
    terminal = browse("classify")
    terminal.resize(5, 2)
    terminal.press("End", "h", "x", "V", "x", "PageUp", "End")
    terminal.wait(lambda screen: screen.count("\n") == 2 and screen.startswith("class"))
    terminal.resize(100, 40)
    terminal.wait(lambda screen: screen.split("\n")[39].endswith(insns[-1]["spec"]))
    assert "Variables" not in show(terminal, "exited with 0", "C-c")


def test_hostile_names_stay_text(browse, programs, tmp_path):
    terminal = browse("evil_body*", binary=hostile.build(programs, tmp_path / "prog"), width=250)
    screen = show(terminal, "printed when you quit", "/", " +0 ", "Enter", "Y")
    assert "parameter\\x1b[2J\\x0ap:ADDED" in screen
    hostile.assert_only_text(screen)
    show(terminal, "Saved to evil_body_", "P")
    (saved,) = tmp_path.glob("*.annotation")
    assert re.fullmatch(r"[\w.:]+", saved.name)
    hostile.assert_only_text(saved.read_text() + show(terminal, "exited with 0", "q"))


def test_going_to_a_line_and_through_its_instructions(browse, dwprobe, prog):
    listing = dwprobe("annotate", "-x", prog, "--format=json", "classify").json()
    owners = [insn.get("inlined_at", [insn])[-1].get("line") for insn in listing["instructions"]]
    starts = {}
    for insn, before, line in zip(listing["instructions"], [None, *owners], owners):
        if line != before:
            starts.setdefault(line, []).append(insn)
    line = max((each for each in listing["lines"] if "spec" in each),
               key=lambda each: len(starts.get(each["line"], [])))
    places, count = starts[line["line"]], owners.count(line["line"])
    assert len(places) > 1

    terminal = browse("classify")
    reach(terminal, line, "S", "g", *str(line["line"]), "Enter")
    for number in [*range(len(places)), 0]:
        show(terminal, f"{count} instructions; this is place {number + 1} of {len(places)}", "i")
    reach(terminal, places[0], "k", "k")
    reach(terminal, places[-1], "g", *f"+{places[-1]['offset']}", "Enter")
    reach(terminal, places[0], "Escape")
    show(terminal, "No row here is at '99999'", "g", *"99999", "Enter")


def test_ticks_stay_and_a_pick_names_the_options_that_it_needs(browse, dwprobe, prog):
    terminal = browse("--no-inlines", "classify")
    screen = show(terminal, "Space ticks", "Down", "V", "Space")
    name = re.search(r"^\+(\w+)", terminal.wait(lambda now: "\n+" in now) or screen, re.M)[1]
    spec = re.search(r"you quit: (.*)", show(terminal, "you quit", "q", "Down", "Up", "y"))[1]
    assert spec.strip().endswith(f" {name} # with --no-inlines")
    assert name in dwprobe("def", "-x", prog, "--no-inlines", "--specs", "-", stdin=spec).stdout
