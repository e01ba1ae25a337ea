"""Programs with one function of any size, `big`, in which each statement is an inlined `add`."""

from pathlib import Path
from typing import Callable

from harness.command import run

START = """\
#include <stdlib.h>

volatile long chosen, sink;

static inline __attribute__((always_inline)) long add(long a, long b)
{
\tsink = b;
\treturn a + b * sink;
}

__attribute__((noinline)) long big(long x)
{
\tlong total = 0;

"""
END = """
\treturn total;
}

int main(int argc, char **argv)
{
\tfor (chosen = 0; chosen < atol(argv[argc - 1]); chosen++)
\t\tbig(argc);
\treturn 0;
}
"""


def branches(size: int) -> str:
    """Call number N of `big` makes call number N of `add`."""
    return "".join(f"\tif (chosen == {n})\n\t\ttotal = add(total, x + {n});\n" for n in range(size))


def straight(size: int) -> str:
    """Each call of `big` makes all calls of `add`."""
    return "".join(f"\ttotal = add(total, x + {n});\n" for n in range(size))


def build(shape: Callable[[int], str], size: int, compiler: str, folder: Path) -> Path:
    program = folder / f"{shape.__name__}-{size}-{compiler}"
    source = program.with_suffix(".c")
    source.write_text(START + shape(size) + END)
    run(compiler, "-g", "-O2", "-o", program, source)
    return program
