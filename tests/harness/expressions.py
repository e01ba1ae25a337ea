"""Seeded C expressions, and a program that prints what its compiler makes of them."""

import random
from dataclasses import dataclass

TYPES = [
    "char", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned", "long",
    "unsigned long", "long long", "_Bool", "word",
]
LITERALS = ["0", "1", "2", "7", "31", "255", "1u", "3l", "0x80000000", "2147483648", "'a'", "GREEN",
            "BELOW", "sizeof(word)", "sizeof(struct bits)", "0xffffffffffffffff"]
OTHERS = ["s->low", "s->wide", "s->all", "(*s).sign", "colour", "(end - row)", "sizeof *s"]
BINARY = "+ - * / % << >> & | ^ == != < <= > >= && ||".split()

PRELUDE = """\
#include <stdio.h>
typedef unsigned short word;
enum colour { BELOW = -3, GREEN = 5 };
struct bits { unsigned low : 3; int sign : 5; unsigned wide : 24; unsigned all : 32; };
int undefined;
/* What C leaves undefined is flagged. */
#define DIVIDE(a, op, b, x, y) ({ __typeof__((a) op (b)) x = (a), y = (b); undefined |= !y; \\
    !y ? 0 : y == -1 && x - x - 1 < 0 ? (1 op 1 ? -x : 0) : x op y; })
#define SHIFT(a, op, b, x, y) ({ __typeof__(+(a)) x = (a); unsigned long y = (b); \\
    undefined |= y >= sizeof(x) * 8; x op y % (sizeof(x) * 8); })
#define SHOW(e) do { undefined = 0; __typeof__(+(e)) v = (e); if (undefined) puts("null"); \\
    else printf(v < 0 ? "%ld\\n" : "%lu\\n", (long)v); } while (0)
"""


@dataclass(frozen=True)
class Expression:
    typed: str  # as a user would
    checked: str  # for the program


def expression(rng: random.Random, depth: int) -> Expression:
    kind = rng.random()
    if not depth or kind < 0.1:
        variables = [f"v{n}" for n in range(len(TYPES))]
        leaf = rng.choice(rng.choice([LITERALS, OTHERS, variables, variables, variables]))
        return Expression(leaf, leaf)
    a, b = expression(rng, depth - 1), expression(rng, depth - 1)
    if kind < 0.3:
        prefix = rng.choice(["-", "~", "!", "+", *(f"({name})" for name in TYPES)])
        return Expression(f"{prefix} {a.typed}", f"{prefix} {a.checked}")
    if kind < 0.35:
        return Expression(f"row[({a.typed}) & 3]", f"row[({a.checked}) & 3]")
    if kind < 0.42:
        c = expression(rng, depth - 1)
        return Expression(f"({a.typed} ? {b.typed} : {c.typed})",
                          f"({a.checked} ? {b.checked} : {c.checked})")
    if kind < 0.55:
        # Without brackets, so that precedence decides.
        c = expression(rng, 0)
        first, second = rng.choices([op for op in BINARY if op not in "/ % << >>".split()], k=2)
        return Expression(f"({a.typed} {first} {b.typed} {second} {c.typed})",
                          f"({a.checked} {first} {b.checked} {second} {c.checked})")
    op = rng.choice(BINARY)
    macro = {"/": "DIVIDE", "%": "DIVIDE", "<<": "SHIFT", ">>": "SHIFT"}.get(op)
    checked = f"{macro}({a.checked}, {op}, {b.checked}, x{depth}, y{depth})" if macro else None
    return Expression(f"({a.typed} {op} {b.typed})", checked or f"({a.checked} {op} {b.checked})")


def generate(seed: int, count: int, rounds: int) -> tuple[str, list[str]]:
    """The program and its expressions. It prints each of them in each call of look()."""
    rng = random.Random(seed)
    expressions = [expression(rng, 3) for _ in range(count)]

    def number() -> str:
        bits = rng.choice([2, 3, 8, 16, 32, 64])
        return f"{rng.choice([rng.getrandbits(bits), 1 << bits - 1, (1 << bits) - 1]):#x}ul"

    parameters = ", ".join(f"{name} v{n}" for n, name in enumerate(TYPES))
    lines = [
        PRELUDE,
        f"void look({parameters}, struct bits *s, short *row, short *end, enum colour colour)",
        "{", *(f"\tSHOW({each.checked});" for each in expressions), "}",
        "int main(void)", "{", "\tshort row[] = { -7, 300, 0, 9 };",
    ]
    for _ in range(rounds):
        bits = f"&(struct bits){{ {', '.join(number() for _ in range(4))} }}"
        lines.append(f"\tlook({', '.join(number() for _ in TYPES)}, {bits}, row, row + 3, BELOW);")
    return "\n".join([*lines, "}", ""]), [each.typed for each in expressions]
