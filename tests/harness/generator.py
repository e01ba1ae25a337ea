"""Seeded C programs that log the values at each of their probe points.

A point is a function's entry, or a line that logs some values and then does its work. The programs
have no undefined behaviour, so every build of one prints the same log.
"""

import random
import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

TYPES = "unsigned char,signed char,unsigned short,short,int,unsigned,long,u64".split(",")
VALUES_PER_POINT = 4
NR_ITEMS = 8
# Points log this plus their number.
FIRST_TAG = 0x7A6000

PRELUDE = """\
typedef unsigned long u64;
struct pair { int lo; long hi; };
struct bits { unsigned flag : 1; int delta : 6; unsigned wide : 17; unsigned char tag; };
struct item { short id; struct bits bits; int row[3]; const struct item *next; };
extern struct item items[];
extern volatile u64 slots[];
void record(int point, u64 a, u64 b, u64 c, u64 d);
void flush(void);
#define CALL_NOTE(point, a, b, c, d) record(point, a, b, c, d)
#define STORE_NOTE(point, a, b, c, d) \\
	(slots[0] = point, slots[1] = a, slots[2] = b, slots[3] = c, slots[4] = d, flush())"""

LOGGER = """\
#include <stdio.h>
#include "common.h"
volatile u64 slots[5];
__attribute__((noinline)) void record(int point, u64 a, u64 b, u64 c, u64 d)
{
	printf("%d %lu %lu %lu %lu\\n", point, a, b, c, d);
}
__attribute__((noinline)) void flush(void)
{
	record(slots[0], slots[1], slots[2], slots[3], slots[4]);
}"""

# A line that is one statement, or the test of one, and logs nothing.
PLAIN_LINE = re.compile(r"\t+(if \(|switch \(|return |break;|sum \+= |[\w .*]+ = )")
TICKER = """\
void tick(const char *place) { fprintf(stderr, "%s\\n", place); }"""

MEMBERS = {
    "struct pair": {".lo": "int", ".hi": "long"},
    "struct bits": {".flag": "unsigned", ".delta": "int", ".wide": "unsigned", ".tag": "unsigned"},
    "const struct item *": {
        "->id": "short",
        "->bits.flag": "unsigned",
        "->bits.delta": "int",
        "->bits.wide": "unsigned",
        "->row[2]": "int",
        "->next->id": "short",
    },
}


@dataclass(frozen=True)
class Value:
    text: str
    type: str

    def from_log(self, number: int) -> int:
        return number - (1 << 64) if self.type != "u64" and number >> 63 else number


@dataclass(frozen=True)
class Point:
    number: int
    place: str  # a function, or FILE:LINE
    values: list[Value]


@dataclass(frozen=True)
class Function:
    name: str
    parameters: list[str]  # their types


@dataclass
class Program:
    files: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    points: list[Point] = field(default_factory=list)

    def write(self, folder: Path) -> list[Path]:
        """Gives the files to compile."""
        for name, lines in self.files.items():
            (folder / name).write_text("\n".join(lines) + "\n")
        return [folder / name for name in self.files if name.endswith(".c")]

    def with_ticks(self) -> "Program":
        """The same program, in which each plain line prints FILE:LINE to stderr as it starts."""
        ticking = Program({name: list(lines) for name, lines in self.files.items()})
        for name, line in self.plain_lines():
            lines = ticking.files[name]
            lines[line - 1] = f'tick("{name}:{line}");{lines[line - 1]}'
        ticking.files["common.h"].insert(0, "void tick(const char *place);")
        ticking.files["log.c"].append(TICKER)
        return ticking

    def plain_lines(self) -> list[tuple[str, int]]:
        """Those outside main(), which has statements without braces."""
        return [
            (name, number)
            for name, lines in self.files.items() if name != "log.c"
            for number, text in enumerate(
                takewhile(lambda text: not text.startswith("int main"), lines), 1)
            if PLAIN_LINE.match(text)
        ]

    def parse_log(self, log: str) -> dict[int, list[list[int]]]:
        """For each point's number, the values of each of its hits."""
        hits: dict[int, list[list[int]]] = {point.number: [] for point in self.points}
        for line in log.splitlines():
            tag, *numbers = map(int, line.split())
            number = tag - FIRST_TAG
            values = self.points[number].values
            hits[number].append([value.from_log(n) for value, n in zip(values, numbers)])
        return hits


Scope = dict[str, str]  # from a variable to its type


def values_in(scope: Scope) -> list[Value]:
    return [
        Value(name + member, member_type)
        for name, type_ in scope.items()
        for member, member_type in MEMBERS.get(type_, {"": type_}).items()
    ]


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.program = Program()
        self.functions: list[Function] = []
        self.callable: list[Function] = []
        self.file = ""
        self.depth = 0
        self.names = 0

    def emit(self, text: str) -> None:
        self.program.files[self.file] += ["\t" * self.depth + line for line in text.split("\n")]

    def new_name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def expression(self, scope: Scope) -> str:
        left, right = (f"(u64){self.random.choice(values_in(scope)).text}" for _ in range(2))
        number = self.random.randrange(1, 60)
        return self.random.choice(
            [
                f"{left} + {number}",
                f"{left} - {right}",
                f"{left} * {number} + {right}",
                f"({left} >> {number % 5}) ^ {right}",
                f"{number} - {left}",
                left,
            ]
        )

    def condition(self, scope: Scope) -> str:
        return f"({self.expression(scope)}) % {self.random.choice([2, 3, 5])} == 1"

    def initializer(self, type_: str, scope: Scope) -> str:
        if type_.endswith("*"):
            return f"&items[({self.expression(scope)}) % {NR_ITEMS}]"
        if type_ in MEMBERS:
            return f"({type_}){{ {', '.join(self.expression(scope) for _ in MEMBERS[type_])} }}"
        if self.random.random() < 0.15:
            return f"({type_}){self.random.randrange(-200, 200)}"
        return f"({type_})({self.expression(scope)})"

    def call(self, function: Function, scope: Scope) -> str:
        arguments = (self.initializer(type_, scope) for type_ in function.parameters)
        return f"{function.name}({', '.join(arguments)})"

    def note(self, place: str, scope: Scope) -> str:
        values = values_in(scope)
        values = self.random.sample(values, min(VALUES_PER_POINT, len(values)))
        point = Point(len(self.program.points), place, values)
        self.program.points.append(point)
        texts = [value.text for value in values] + ["0"] * (VALUES_PER_POINT - len(values))
        macro = self.random.choice(["CALL_NOTE", "STORE_NOTE"])
        return f"{macro}({FIRST_TAG + point.number}, {', '.join(texts)});"

    def work(self, text: str, scope: Scope) -> None:
        if self.random.random() < 0.6:
            line = len(self.program.files[self.file]) + 1
            text = f"{self.note(f'{self.file}:{line}', scope)} {text}"
        self.emit(text)

    def assign(self, scope: Scope) -> None:
        # Loop counters stay as they are, and so does all that a pointer reaches.
        targets = [v.text for v in values_in(scope) if v.text[0] != "i" and "->" not in v.text]
        self.work(f"{self.random.choice(targets)} = {self.expression(scope)};", scope)

    def accumulate(self, scope: Scope) -> None:
        callee = self.random.choice(self.callable) if self.callable else None
        amount = self.call(callee, scope) if callee else self.expression(scope)
        self.work(f"sum += {amount};", scope)

    def branch(self, scope: Scope) -> None:
        self.emit(f"if ({self.condition(scope)}) {{")
        self.block(scope)
        if self.random.random() < 0.5:
            self.emit("} else {")
            self.block(scope)
        self.emit("}")

    def leave(self, scope: Scope) -> None:
        self.emit(f"if (__builtin_expect({self.condition(scope)}, {self.random.randrange(2)})) {{")
        self.work(f"\treturn {self.expression(scope)};", scope)
        self.emit("}")

    def loop(self, scope: Scope) -> None:
        counter = self.new_name("i")
        rounds = self.random.choice(["2", "3", f"({self.expression(scope)}) % 4"])
        self.emit(f"for (int {counter} = {rounds}; {counter} > 0; {counter}--) {{")
        self.block(scope | {counter: "int"})
        self.emit("}")

    def switch(self, scope: Scope) -> None:
        self.emit(f"switch (({self.expression(scope)}) % 7) {{")
        for case in range(5):
            self.emit(f"case {case}:")
            self.depth += 1
            self.assign(scope)
            if self.random.random() < 0.8:
                self.emit("break;")
            self.depth -= 1
        self.emit("}")

    def declare(self, scope: Scope, outer: Scope) -> None:
        type_ = self.random.choice(TYPES + list(MEMBERS))
        shadowable = [name for name in outer if name[0] == "v"]
        shadows = shadowable and self.random.random() < 0.3
        name = self.random.choice(shadowable) if shadows else self.new_name("v")
        scope.pop(name, None)
        self.emit(f"{type_} {name} = {self.initializer(type_, scope)};")
        scope[name] = type_

    def block(self, outer: Scope) -> None:
        scope = dict(outer)
        self.depth += 1
        if self.random.random() < 0.6:
            self.declare(scope, outer)
        kinds = [self.assign, self.accumulate]
        if self.depth < 3:
            kinds += [self.branch, self.loop, self.leave]
        if self.depth == 1:
            kinds.append(self.switch)
        for _ in range(self.random.randint(2, 4) if self.depth == 1 else self.random.randint(1, 2)):
            self.random.choice(kinds)(scope)
        self.depth -= 1

    def function(self, qualifiers: str) -> Function:
        types = self.random.choices(TYPES + list(MEMBERS), k=self.random.choice([1, 2, 3, 4, 7]))
        function = Function(self.new_name("f"), types)
        scope = {self.new_name("a"): type_ for type_ in types}
        parameters = ", ".join(f"{type_} {name}" for name, type_ in scope.items())
        self.emit(f"{qualifiers}u64 {function.name}({parameters})\n{{")
        self.emit(f"\t{self.note(function.name, scope)}")
        self.emit(f"\tu64 sum = {self.expression(scope)};")
        self.block(scope | {"sum": "u64"})
        self.emit("\treturn sum;\n}")
        self.functions.append(function)
        return function

    def layer(self, file: str, qualifiers: list[str]) -> list[Function]:
        """Functions that call those of the earlier layers, which keeps the run short."""
        self.file = file
        functions = [self.function(qualifier) for qualifier in qualifiers]
        self.callable = list(self.functions)
        return functions

    def main(self) -> None:
        self.emit(f"struct item items[{NR_ITEMS}] = {{")
        for _ in range(NR_ITEMS):
            a, b, c = (self.random.randrange(-30, 30) for _ in range(3))
            bits = f"{{ {a & 1}, {b}, {self.random.randrange(1 << 17)}, {c & 255} }}"
            self.emit(f"\t{{ {a * 999}, {bits}, {{ {a}, {b}, {c} }}, &items[{b % NR_ITEMS}] }},")
        self.emit("};\nint main(int argc, char **argv)\n{\n\tu64 sum = argc;")
        # A probe cannot read a page that the program has not touched yet.
        self.emit(f"\tfor (int i = 0; i < {NR_ITEMS}; i++)")
        self.emit("\t\tsum += *(volatile short *)&items[i].id;")
        self.emit("\tfor (int i = 0; i < argc + 2; i++) {")
        for function in self.functions:
            self.emit(f"\t\tsum = sum * 31 + {self.call(function, {'sum': 'u64', 'i': 'int'})};")
        self.emit("\t}\n\tslots[0] = sum;\n\treturn 0;\n}")


def generate(seed: int) -> Program:
    always = "static inline __attribute__((always_inline)) "
    never = "static __attribute__((noinline)) "
    generator = Generator(seed)
    starts = {"common.h": PRELUDE, "log.c": LOGGER}
    for generator.file in ("common.h", "log.c", "unit.c", "main.c"):
        generator.emit(starts.get(generator.file, '#include "common.h"'))
    generator.layer("common.h", [always, always, "static inline "])
    exported = generator.layer("unit.c", ["", ""])
    generator.file = "main.c"
    for function in exported:
        generator.emit(f"u64 {function.name}({', '.join(function.parameters)});")
    generator.layer("main.c", [always, "static ", never])
    generator.main()
    return generator.program
