"""The shell sessions that a Markdown page shows in its `console` blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

# What differs from run to run, between compilers, or between point releases of a kernel.
VARYING = [
    (r"\b\d+\.\d{6}\b", "TIME"),
    (r"(?<=\w)\[\d+(/\d+)?\](?= )", "[PID]"),
    (r'"(time_ns|pid|tid|cpu|line)":\d+', r'"\1":N'),
    (r"(?<!=)0x[0-9a-f]+", "ADDRESS"),
    (r"\+\d+ *", "+OFFSET "),
    (r"\b(?!examples/)(?<![/\w])((?:\w+/)+[-\w]+\.[ch]):\d+", r"\1:LINE"),
    (r"^ *\d+\t", "LINE\t"),
]


def steady(text: str) -> str:
    lines = [line.rstrip() for line in text.rstrip().split("\n")]
    for pattern, replacement in VARYING:
        lines = [re.sub(pattern, replacement, line) for line in lines]
    # Hits race with what the traced command prints.
    lines.sort(key=lambda line: line.startswith("TIME "))
    return "\n".join(lines) + "\n" if text.strip() else ""


@dataclass(frozen=True)
class Step:
    command: str
    output: str

    def matches(self, actual: str) -> bool:
        """In the page, `...` stands for any lines if it is alone, and otherwise for any text."""
        pattern = "".join(
            r"(.*\n)*?" if line.strip() == "..." else re.escape(line).replace(r"\.\.\.", ".*")
            for line in steady(self.output).splitlines(keepends=True)
        )
        return re.fullmatch(pattern, steady(actual)) is not None


def steps_in(page: Path) -> list[Step]:
    steps = []
    for block in re.findall(r"^```console\n(.*?)^```", page.read_text(), re.M | re.S):
        before, *parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", block, flags=re.M)
        if before:
            raise AssertionError(f"a console block of {page.name} starts with no command")
        steps += [Step(*pair) for pair in zip(parts[::2], parts[1::2])]
    return steps
