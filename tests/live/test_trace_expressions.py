"""Seeded expression trees, put into a plan, give in the kernel what they give here."""

import json
import random

import pytest

from harness.tracing import trace

MASK = (1 << 64) - 1
CELLS = b"".join(
    (cell & MASK).to_bytes(8, "little") for cell in (0x0123456789ABCDEF, -5, 0, 1 << 63)
)
# The calls of operands() in trace-values.c.
CALLS = [(-7 & MASK, 2, CELLS), (1 << 63, MASK, CELLS), (0x1122334455667788, 0, None)]
REGISTERS = [{"kind": "register", "name": name, "number": n} for name, n in (("di", 5), ("si", 4))]
POINTER = {"kind": "register", "name": "dx", "number": 1}


def signed(number, bits=64):
    return number - (1 << bits) if number >> (bits - 1) else number


def quotient(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATORS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "sdiv": lambda a, b: quotient(signed(a), signed(b)),
    "udiv": quotient,
    "smod": lambda a, b: signed(a) - quotient(signed(a), signed(b)) * signed(b),
    "umod": lambda a, b: a - quotient(a, b) * b,
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "shl": lambda a, b: a << b % 64,
    "shr": lambda a, b: a >> b % 64,
    "sar": lambda a, b: signed(a) >> b % 64,
    "eq": lambda a, b: a == b,
    "ne": lambda a, b: a != b,
    "slt": lambda a, b: signed(a) < signed(b),
    "sle": lambda a, b: signed(a) <= signed(b),
    "ult": lambda a, b: a < b,
    "ule": lambda a, b: a <= b,
}


class Fault(Exception):
    pass


def evaluate(node, call):
    match node["kind"]:
        case "register":
            return call[REGISTERS.index(node)]
        case "constant":
            return int(node["value"], 16)
        case "load":
            if call[2] is None:
                raise Fault
            return int.from_bytes(call[2][node["offset"]:][:node["size"]], "little")
        case "arith":
            operands = evaluate(node["left"], call), evaluate(node["right"], call)
            return int(OPERATORS[node["op"]](*operands)) & MASK
        case "bits":
            bits = evaluate(node["from"], call) >> node["offset"] & (1 << node["width"]) - 1
            return signed(bits, node["width"]) & MASK if node["signed"] else bits
        case "cond":
            return evaluate(node["then" if evaluate(node["test"], call) else "else"], call)
    low, high = (evaluate(piece["value"], call) for piece in node["pieces"])
    return (low & 0xFFFFFF | high << 24) & MASK


def expected(node, call):
    try:
        return evaluate(node, call)
    except Fault:
        return None


def tree(rng, depth):
    """Loads stay out of the trees, because folding may rightly drop one that would fault."""
    def below():
        return tree(rng, depth - 1)

    kind = rng.choice(["arith"] * 4 + ["bits", "cond", "leaf"]) if depth else "leaf"
    if kind == "arith":
        return {"kind": kind, "op": rng.choice(list(OPERATORS)), "left": below(), "right": below()}
    if kind == "bits":
        offset = rng.randrange(64)
        return {"kind": kind, "from": below(), "offset": offset,
                "width": rng.randint(1, 64 - offset), "signed": rng.random() < 0.5}
    if kind == "cond":
        return {"kind": kind, "test": below(), "then": below(), "else": below()}
    constant = rng.choice([0, 1, 63, 64, MASK, 1 << 31, 1 << 63, rng.getrandbits(64)])
    return rng.choice([*REGISTERS, *REGISTERS, {"kind": "constant", "value": hex(constant)}])


def trees():
    rng = random.Random(6)
    a, b = REGISTERS
    loads = [
        {"kind": "load", "base": POINTER, "offset": offset, "size": size}
        for offset, size in ((0, 1), (1, 2), (2, 3), (8, 4), (8, 8), (16, 8), (24, 8))
    ]
    return [
        *({"kind": "arith", "op": op, "left": a, "right": b} for op in OPERATORS),
        *({"kind": "arith", "op": "xor", "left": a, "right": load} for load in loads),
        {"kind": "cond", "test": b, "then": loads[0], "else": a},
        *(tree(rng, 3) for _ in range(80)),
        *(
            {"kind": "pieces", "pieces": [{"bits": n, "value": tree(rng, 2)} for n in (24, 40)]}
            for _ in range(10)
        ),
    ]


@pytest.fixture
def run_site(each_guest, programs, dwprobe, backend, tmp_path):
    def run(**changes):
        prog = programs.compile("trace-values.c")
        plan = dwprobe("def", "--format=json", "-x", prog, "operands").json()
        plan["probes"][0]["sites"][0].update(changes)
        (tmp_path / "plan").write_text(json.dumps(plan))
        return trace(each_guest, backend, "--plan", tmp_path / "plan", "--", prog)

    return run


def argument(name, value):
    return {"name": name, "expression": name, "type": None, "format": "u64", "value": value}


def test_values(run_site):
    named = {f"v{number}": node for number, node in enumerate(trees())}
    result = run_site(args=[argument(name, node) for name, node in named.items()])
    assert result.args == [
        {name: expected(node, call) for name, node in named.items()} for call in CALLS
    ]


def test_guards(run_site):
    """It holds in the first call, fails in the second, and cannot be read in the third."""
    cell = {"kind": "load", "base": POINTER, "offset": 8, "size": 8}
    guard = {"kind": "arith", "op": "ult", "left": REGISTERS[1], "right": cell}
    result = run_site(guard=guard, args=[argument("b", REGISTERS[1])])
    assert result.values("b") == [2]
    assert "1 hit, 0 lost, 1 missed" in result.stderr
