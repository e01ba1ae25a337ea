"""DWARF that is well encoded, and describes cycles, abysses and absurd sizes."""

import struct

import pytest

from harness.elf import Dwarf, Elf
from harness.toy_kernel import put

IN_RDI = b"\x55"
AT_RDI = b"\x75\x00"
CPLUSPLUS = 4
HUGE = 2 ** 63 + 9


@pytest.fixture
def elf(seeds):
    return Elf(seeds.program("-O2 -gdwarf-4"))


@pytest.fixture
def code(elf):
    return {"low": elf.get(".text addr"), "length": elf.get(".text size")}


@pytest.fixture
def unit(code):
    dwarf = Dwarf().open("unit", "unit", name="shapes.c", language=CPLUSPLUS, lines=0, **code)
    return dwarf.add("base", "int", name="int", size=4, encoding=5)


def open_walk(unit, code, **more):
    return unit.open("function", "walk", **{"name": "walk", "file": 1, "line": 27} | code | more)


def doubling(unit, tag, part, depth=60, **values):
    """Each level refers twice to the next, so that a walk without a budget never ends."""
    for level in range(depth):
        below = f"t{level + 1}" if level + 1 < depth else "int"
        unit.open(tag, f"t{level}" if level else "t", **values)
        unit.add(part, type=below).add(part, type=below).close()


TYPES = {
    "typedef of itself": lambda unit: unit.add("typedef", "t", name="t", type="t"),
    "const of itself": lambda unit: unit.add("const", "t", type="t"),
    "pointer to itself": lambda unit: unit.add("pointer", "t", size=8, type="t"),
    "enum of itself": lambda unit: unit.add("enum", "t", type="t"),
    "array of itself": lambda unit: unit.open("array", "t", type="t").add(
        "subrange", count=1).close(),
    "function of itself": lambda unit: unit.open("function_type", "t", type="t").add(
        "parameter", type="t").close(),
    "member of itself": lambda unit: unit.open("struct", "t", name="t", size=8).add(
        "member", name="m", type="t").add("member", type="t").close(),
    "base of itself": lambda unit: unit.open("struct", "t", name="t", size=8).add(
        "inherits", type="t", offset=0).close(),
    "specification of itself": lambda unit: unit.add("struct", "t", specifies="t"),
    "doubling members": lambda unit: doubling(unit, "struct", "member", size=8),
    "doubling bases": lambda unit: doubling(unit, "struct", "inherits", size=8),
    "doubling parameters": lambda unit: doubling(unit, "function_type", "parameter"),
    "huge array": lambda unit: unit.open("array", "t", type="int").add(
        "subrange", count=HUGE).add("subrange", count=HUGE).close(),
    "huge array of nothing": lambda unit: unit.open("struct", "t", size=8).add(
        "member", name="m", type="array").close().add("struct", "empty", size=0).open(
        "array", "array", type="empty").add("subrange", count=HUGE).close(),
    "huge integer": lambda unit: unit.add("base", "t", name="t", size=HUGE, encoding=5),
    "huge member": lambda unit: unit.open("struct", "t", size=8).add(
        "member", name="m", type="int", offset=HUGE, bits=HUGE).close(),
}


@pytest.mark.parametrize("case", TYPES)
def test_types(survive, elf, unit, code, tmp_path, case):
    TYPES[case](unit)
    open_walk(unit, code, type="t").add("parameter", name="v", type="t", location=AT_RDI)
    unit.add("parameter", name="sound", type="int", location=IN_RDI)
    target = ("-x", put(tmp_path / "prog", bytes(unit.put_into(elf).data)))
    assert survive("def", *target, "walk sound").stdout.endswith(" sound=%di:s32\n")
    for spec in ("walk $params", "walk v.m", "walk v.none", "walk v[0][0]", "walk%return $retval",
                 "walk(int, int)"):
        survive("sites", "--format=json", *target, spec)
    survive("def", "--format=bpftrace", *target, "walk v")


def nest(unit, tag, depth, **values):
    for _ in range(depth):
        unit.open(tag, **values)
    return unit


SHAPES = {
    "origin of itself": lambda unit, code: open_walk(unit, code, origin="walk").add(
        "parameter", "p", origin="p", location=IN_RDI).add("inlined", "i", origin="i", **code),
    "specification of itself": lambda unit, code: open_walk(unit, code, specifies="walk"),
    "inlined into itself": lambda unit, code: nest(
        open_walk(unit, code), "inlined", 400, origin="walk", **code),
    "sibling of itself": lambda unit, code: open_walk(unit, code).open(
        "block", "b", sibling="b").close().add("variable", name="v"),
    "sibling behind it": lambda unit, code: open_walk(unit, code).open(
        "block", sibling="int").close().add("variable", name="v"),
    "unit imports itself": lambda unit, code: open_walk(
        unit.add("import", imports="unit").add("import", imports="unit"), code),
    "deep blocks": lambda unit, code: nest(open_walk(unit, code), "block", 20000, **code),
    "deep namespaces": lambda unit, code: open_walk(nest(unit, "namespace", 900, name="n"), code),
    "huge function": lambda unit, code: open_walk(unit, code, length=HUGE),
    "huge line number": lambda unit, code: open_walk(unit, code, line=2 ** 32 - 2, file=HUGE),
    "long name": lambda unit, code: open_walk(unit, code).add(
        "parameter", name="v" * 200000, type="int", location=IN_RDI),
}


@pytest.mark.parametrize("case", SHAPES)
def test_scopes(every_command, elf, unit, code, tmp_path, case):
    SHAPES[case](unit, code)
    every_command("-x", put(tmp_path / "prog", bytes(unit.put_into(elf).data)))


def test_locations_that_never_end_are_unavailable(survive, elf, unit, code, tmp_path):
    open_walk(unit, code, frame=b"\x91\x00").add("parameter", "first", name="unused")
    locations = {
        "jumps_to_itself": b"\x2f\xfd\xff",
        "frame_base_of_itself": b"\x91\x00",
        "forks_for_ever": AT_RDI + b"\x28\x00\x00\x2f\xf8\xff",
        "doubles": AT_RDI + b"\x12\x1e" * 80 + b"\x9f",
        "overflows_the_stack": b"\x30\x2f\xfc\xff",
    }
    for name, location in locations.items():
        unit.add("parameter", name=name, type="int", location=location)
    unit.add("parameter", "p", name="before", type="int")
    here = unit.labels["p"] + len(b"?before\0????")
    unit.add("parameter", "p", name="points_to_itself", type="pointer",
             location=b"\xf2" + struct.pack("<I", here) + b"\0")
    assert unit.labels["p"] == here
    unit.close().add("pointer", "pointer", size=8, type="pointer")
    program = put(tmp_path / "prog", bytes(unit.put_into(elf).data))

    spec = f"walk {' '.join(locations)} ***points_to_itself"
    plan = survive("sites", "--format=json", "-x", program, spec).expect(0).json()
    args = plan["probes"][0]["sites"][0]["args"]
    assert [("unavailable" in arg, "value" in arg) for arg in args] == [(True, False)] * 6
