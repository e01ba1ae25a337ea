"""The man pages hold every topic, and all that the program's help says."""

import re

import pytest

from harness.command import run
from harness.paths import DWPROBE, ROOT

DOCS = ROOT / "Documentation"


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    folder = tmp_path_factory.mktemp("man")
    run(ROOT / "tools/manual/build", DWPROBE, folder)
    return folder


def shown(page):
    result = run("groff", "-Kutf8", "-man", "-Tutf8", "-P-cbou", "-ww", "-rLL=300n", page)
    assert not result.stderr
    return result.stdout


def missing_words(text, page):
    return set(re.findall(r"[-\w]*\w", text.lower())) - set(re.findall(r"[-\w]*\w", page.lower()))


def test_commands_have_their_whole_help(dwprobe, manual):
    overview = dwprobe("--help").stdout
    commands = re.findall(r"^  (\w+)", overview.split("Commands:")[1].split("\n\n")[0], re.M)
    assert {"def", "trace"} < set(commands)
    front = shown(manual / "man1/dwprobe.1")
    for command in commands:
        assert f"dwprobe-{command}(1)" in front
        text = dwprobe(command, "--help").stdout
        page = shown(manual / f"man1/dwprobe-{command}.1")
        assert missing_words(text, page) <= {"usage", "or"}
        # Each option is a term of its own, and each example can be copied.
        lines = [part for line in page.split("\n") for part in (line.strip(), line[:14].strip())]
        terms = re.findall(r"^ {2,6}(-\S.*?)(?:  |$)", text, re.M)
        assert terms and set(terms + re.findall(r"^  (dwprobe .*)", text, re.M)) <= set(lines)


def test_topics_keep_their_code_and_lead_to_real_pages(manual):
    names = {"library": "man3/libdwprobe.3", "dwprobe": "man1/dwprobe.1"}
    for source in DOCS.glob("*.md"):
        page = shown(manual / names.get(source.stem, f"man7/dwprobe-{source.stem}.7"))
        body = re.sub(r"^(```\w*|#+ .*)$", "", source.read_text(), flags=re.M)
        for code in re.findall(r"(?<!`)`([^`\n]+)`(?!`)", re.sub(r"\[`|`\]\(", "", body)):
            if code.isascii() and "  " not in code:
                assert code.replace("\\|", "|") in page.replace("\\|", "|"), source.name
        assert not re.search(r"\]\(\w+\.md|\|---", page), source.name
        for name, section in re.findall(r"\b((?:lib)?dwprobe[-\w]*)\((\d)\)", page):
            if section != "7" or (DOCS / f"{name.removeprefix('dwprobe-')}.md").exists():
                assert (manual / f"man{section}/{name}.{section}").exists(), source.name


def test_commands_need_no_converter(tmp_path):
    result = run(ROOT / "tools/manual/build", DWPROBE, tmp_path, env={"LOWDOWN": "no-lowdown"})
    assert "lowdown" in result.stderr
    assert [folder.name for folder in tmp_path.iterdir()] == ["man1"]
    assert "dwprobe-trace(1)" in shown(tmp_path / "man1/dwprobe.1")


def test_every_link_leads_somewhere_and_every_page_has_one():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}

    broken = []
    for page in [*ROOT.glob("*.md"), *DOCS.glob("*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken
    assert not [page.name for page in DOCS.glob("*.md")
                if f"(Documentation/{page.name})" not in (ROOT / "README.md").read_text()]
