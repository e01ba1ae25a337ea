"""One hit for each call and each entry into a line, with the values that the source implies."""

import pytest

from harness.paths import ROOT
from harness.programs import line_of
from harness.tracing import trace

BUILDS = [("gcc", "-O0"), ("gcc", "-O2"), ("gcc", "-Os"), ("clang", "-O0"), ("clang", "-O2")]


def line(comment, source="points.c"):
    return f"{source}:{line_of(source, f'/* {comment} */')}"


def hits_by_event(guest, program, specs, *options):
    """Traces all of {event: spec} in one run. Events that differ in their fields count as one."""
    named = [f"{event}={spec}" for event, spec in specs.items()]
    result = trace(guest, *options, "-x", program, *named, "--", program)
    hits = {event: [] for event in specs}
    for hit in result.hits:
        hits[hit["event"].split("__")[0]].append(hit["args"])
    return hits, result.stderr


def values(hits):
    return {event: [tuple(args.values()) for args in found] for event, found in hits.items()}


@pytest.mark.parametrize("cc, level", BUILDS)
def test_points(guest, programs, cc, level):
    flags = level + (" -fno-unroll-loops" if cc == "clang" else "")
    expected = {
        "entry": ("note tag", [(11,), (21,)]),
        "relative": ("note:3 tag", [(11,), (21,)]),
        "call_only": (f"{line('ONLY A CALL')} wrapped", [(21,)]),
        "for_line": (line("FOR"), [()] * 4),
        "for_body": (f"{line('FOR BODY')} i", [(0,), (1,), (2,)]),
        "while_line": (line("WHILE"), [()] * 4),
        "while_body": (f"{line('WHILE BODY')} left", [(3,), (2,), (1,)]),
        "do_body": (f"{line('DO BODY')} left", [(0,), (1,), (2,)]),
        "split": (line("SPLIT STATEMENT"), [()]),
        "label": ("labelled:drop reason", [(10,), (20,)]),
        "pattern": ("labelled;sink(code)* code", [(0,), (2,)]),
        "result": ("labelled%return $retval", [(0,), (-10,), (-20,)]),
        "after": (f"{line('AFTER BRANCH')} flag", [(0,), (1,), (2,)]),
        "inner": (f"{line('INNER')} level", [(100,)]),
        "outer": (f"{line('OUTER')} level", [(4,)]),
        "recursive": ("depth n", [(2,), (1,), (0,)]),
    }
    program = programs.compile("points.c", flags=flags, cc=cc)
    hits, _ = hits_by_event(guest, program, {name: spec for name, (spec, _) in expected.items()})
    assert values(hits) == {name: found for name, (_, found) in expected.items()}


def test_unrolled_loops(guest, programs):
    """clang gives all the rounds of a loop one line, and all the calls in them one inlined copy."""
    guest.require_bpf()
    specs = {
        "alone": f"{line('ALONE', 'unrolled.c')} i",
        "store": f"{line('STORE', 'unrolled.c')} j",
        "step": "step by",
        "thrice": "thrice",
        "macro": line("MACRO", "unrolled.c"),
    }
    hits, messages = hits_by_event(guest, programs.compile("unrolled.c", cc="clang"), specs)
    assert values(hits) == {
        "alone": [(0,), (1,), (2,)],
        "store": [(0,), (1,)],
        "step": [(5,), (6,)],
        "thrice": [()],
        "macro": [()],
    }
    assert "[changed-loop]" in messages


def test_statement_without_code_before_a_join(guest, programs, backend):
    """Its address is also that of the next line, which the skipped branch jumps to."""
    program = programs.compile("points.c", flags="-O2 -fno-reorder-blocks")
    hits, _ = hits_by_event(guest, program, {"end": f"{line('END OF BRANCH')} flag"}, backend)
    assert values(hits) == {"end": [(1,), (2,)]}


@pytest.mark.parametrize("cc, level", [*BUILDS, ("gcc", "-O2 -gdwarf-4 -no-pie")])
def test_variables(guest, programs, cc, level):
    specs = {
        "members": "inspect a=board->cells[1][2] b=board->next->cells[2][3] "
        "c=board->names[1]:string d=board->mode e=board->label f=*number g=board->bits.wide "
        "h=board->bits.negative i=board->bits.straddles j=board->cells[1]",
        "statics": "inspect calls file_counter origin.right",
        "spilled": "spilled small a pair.left pair.right e stacked big.words[5]",
        "implicit": "through_pointer p->left p->right",
        "late": f"{line('AFTER LOCAL', 'variables.c')} late",
        "address": "inspect board label=&board->cells[0][1]",
    }
    if cc == "clang" and level == "-O2":
        # It keeps no trace of the pointer.
        del specs["implicit"]
    hits, _ = hits_by_event(guest, programs.compile("variables.c", flags=level, cc=cc), specs)
    (address,) = hits.pop("address")
    assert int(address["label"], 16) == int(address["board"], 16) + 2
    expected = {
        "members": [
            (12, -23, "second", -1, "head", -5, 0xABCDE, -7, 0x2FFFF0000FFFF, [0, 0, 12, 0])
        ],
        "statics": [(40, 17, 4)],
        "spilled": [(-1, 2, 6, 7, 8, 9, 55)],
        "implicit": [(31, 41)],
        "late": [(8,)],
    }
    assert values(hits) == {event: expected[event] for event in hits}


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_unfilled_slot_where_the_prologue_ends_at_a_loop(guest, programs, cc):
    program = programs.compile("variables.c", flags="-O0", cc=cc)
    hits, _ = hits_by_event(guest, program, {"once": "starts_with_loop turns"}, "--backend=tracefs")
    assert values(hits) == {"once": [(3,)]}


@pytest.mark.parametrize("cc, level", [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O2")])
def test_cxx(guest, programs, cc, level):
    specs = {
        "put": "shop::Store::put key serial",
        "one": "Store::put(int) key this->serial",
        "twice": "twice v",
        "result": "risky%return $retval",
    }
    hits, output = hits_by_event(guest, programs.compile("classes.cc", flags=level, cc=cc), specs)
    assert "caught 2" in output
    hits["twice"].sort(key=lambda args: args["v"])
    assert values(hits) == {
        "put": [(1, 77), (2, 77)],
        "one": [(1, 77)],
        "twice": [(3,), (4,)],
        "result": [(0,), (20,)],
    }


@pytest.mark.parametrize("cc", ["g++", "clang++"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_destructor_fires_once_for_each_object(guest, programs, cc, level):
    expected = {"Plain": 4, "Shared": 4, "Heir": 2, "Inlined": 2, "Chain": 3}
    program = programs.compile("destructors.cc", flags=level, cc=cc)
    specs = {name: f"{name}::~{name}" for name in expected}
    specs["by_line"] = f"destructors.cc:{line_of('destructors.cc', '~Shared')}"
    hits, _ = hits_by_event(guest, program, specs)
    assert {name: len(found) for name, found in hits.items()} == expected | {"by_line": 4}


@pytest.mark.parametrize("cc, level", [("g++", "-O2"), ("clang++", "-O0"), ("clang++", "-O2")])
def test_virtual_bases_and_objects_by_value(guest, programs, cc, level):
    guest.require_bpf()
    specs = {
        "bases": "Both::sum root this->deep left right own",
        "side": "through_side side->root side->right",
    }
    if level == "-O2":
        specs["copied"] = "by_value copied.number"
    hits, _ = hits_by_event(guest, programs.compile("bases.cc", flags=level, cc=cc), specs)
    expected = {"bases": [(2, 1, 3, 4, 5)], "side": [(2, 4), (2, 4)], "copied": [(6,)]}
    assert values(hits) == {name: expected[name] for name in specs}


def test_a_call_whose_marker_is_lost_on_one_path(guest, programs, tmp_path):
    """gcc 12 marks the call of find_slot() only on the path for an empty word."""
    source = tmp_path / "words.c"
    source.write_text((ROOT / "examples/words.c").read_text().replace("3000000", "2"))
    specs = {
        "call": "find_slot",
        "line": f"words.c:{line_of(source, '= find_slot(')} total",
        "first": f"words.c:{line_of(source, 'at = hash')}",
    }
    hits, output = hits_by_event(guest, programs.compile(source), specs)
    assert "22 words" in output and "may be missed" not in output
    assert values(hits) == {"call": [()] * 22, "first": [()] * 22,
                            "line": [(total,) for total in range(11)] * 2}


def test_rust(guest, programs):
    program = programs.compile("modules.rs", flags="", cc="/usr/bin/rustc")
    specs = {
        "handle": "modules::net::handle n s=name.data_ptr:string",
        "result": "net::handle%return $retval",
    }
    hits, output = hits_by_event(guest, program, specs, "--backend=tracefs")
    assert "[Some(14), None, Some(34)]" in output
    assert values(hits) == {
        "handle": [(1, "eth"), (2, "eth"), (3, "eth")],
        "result": [(14,), (34,)],
    }


def test_go_survives_a_return_probe_and_a_growing_stack(guest, programs):
    build = "GOCACHE=$PWD/cache /usr/bin/go build -o prog stacks.go"
    program = programs.build("go", build) / "prog"
    specs = {"entry": "main.descend n", "result": "main.descend%return $retval"}
    hits, _ = hits_by_event(guest, program, specs)
    assert values(hits) == {
        "entry": [(n,) for n in range(100, -1, -1)],
        "result": [(n,) for n in range(101)],
    }


def test_a_constructor_has_no_virtual_base_yet(dwprobe, programs, tmp_path):
    source = tmp_path / "early.cc"
    source.write_text("""struct Root { int deep = 1; };
        template <class T> struct Side : virtual Root { Side(); T own() { return deep; } };
        template <class T> Side<T>::Side() { deep = 2; }
        int main() { return Side<int>().own(); }""")
    prog = programs.compile(source, flags="-O0")
    said = [dwprobe("sites", "-x", prog, f"Side<int>::{name} this->deep").stdout
            for name in ("Side", "own")]
    assert ["[uninitialized]" in text for text in said] == [True, False]
