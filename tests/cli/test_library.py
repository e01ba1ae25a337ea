"""libdwprobe, used from C++, tells all that the program does. tests/live checks real values."""

import json
import re

import pytest

from harness.command import run
from harness.paths import BUILD, FIXTURES, ROOT
from harness.programs import Case

HEADER = (ROOT / "include/dwprobe.h").read_text()
NO_INLINES, RETURN_AT_EXITS, REPORT, URETPROBE, VIEWS, GLOBALS = 1, 2, 4, 8, 16, 32
UNCHECKED, AFTER_CALL = 1, 2


def enum(prefix):
    """The header's names for the values, in lower case."""
    found = re.findall(rf"\tDWPROBE_{prefix}_(\w+) = (\d+)", HEADER)
    return {int(value): name.lower() for name, value in found}


@pytest.fixture(scope="module")
def walk(programs):
    sanitizers = re.findall(r"-fsanitize=\S+", (BUILD / "flags").read_text())
    flags = f"-std=c++11 -Wall -Wextra -pedantic -Werror -I{ROOT}/include {BUILD}/libdwprobe.so"
    walker = programs.compile("library/walk.cc", flags=" ".join([flags, *sanitizers]))

    def plans(option, file, *specs, flags=0, caller=""):
        env = {"LD_LIBRARY_PATH": BUILD}
        result = run(walker, option, file, flags, caller, *specs, env=env)
        assert not result.stderr
        return result.json_lines()

    return plans


@pytest.fixture(scope="module")
def parcels(programs):
    return programs.compile("plans/parcels.c")


def as_json(node):
    """A walked expression, as Documentation/formats.md writes it."""
    if node is None:
        return None
    kind = enum("EXPR")[node["kind"]]
    operands = [as_json(operand) for operand, _ in node["operands"]]
    names = {"load": ["base"], "arith": ["left", "right"], "bits": ["from"], "entry": ["value"],
             "cond": ["test", "then", "else"]}
    keys = dict(zip(names.get(kind, []), operands)) | {
        "register": {"name": node["reg"], "number": node["number"]},
        "constant": {"value": hex(node["constant"])},
        "address": {"address": hex(node["constant"]),
                    "anchor": node["symbol"] and {k: node[k] for k in ("symbol", "offset")}},
        "tls": {"offset": node["offset"]},
        "load": {"offset": node["offset"], "size": node["size"], "user": node["is_user"] or None},
        "arith": {"op": enum("OP")[node["op"]]},
        "bits": {"offset": node["offset"], "width": node["size"],
                 "signed": node["is_signed"] or None},
        "pieces": {"pieces": [{"bits": bits} | ({"value": value} if value else {})
                              for value, (_, bits) in zip(operands, node["operands"])]},
        "text": {"text": node["text"]},
        "fail": {"reason": node["text"]},
        "task": {"fact": node["text"]},
    }.get(kind, {})
    return {"kind": kind} | {key: value for key, value in keys.items() if value is not None}


def check_type(walked, types, index):
    assert (walked is None) == (index is None)
    if walked is None:
        return
    stored = types[index]
    view = stored.get("view", {"kind": "none"})
    assert (enum("TYPE")[walked["kind"]], walked["name"], walked["size"], walked["count"]) == (
        stored["kind"], stored["name"], stored["size"], stored.get("count", 0))
    assert all(walked[f"is_{key}"] == stored.get(key, False) for key in ("signed", "char", "union"))
    assert enum("VIEW")[walked["view"]] == view["kind"]
    for key in ("offset", "length_is_end", "fixed_length"):
        assert walked[key] == view.get(key, 0)
    for key in ("pointer", "length", "tag"):
        assert walked[key] == [view.get(key, {}).get(f"bit_{end}", 0) for end in ("offset", "size")]
    check_type(walked["element"], types, stored.get("element"))
    check_type(walked["inner"], types, view.get("type_id"))
    parts = [*stored.get("members", []), *stored.get("enumerators", []),
             *view.get("alternatives", [])]
    walked_parts = walked["members"] + walked["enumerators"] + walked["alternatives"]
    for part, known in zip(walked_parts, parts, strict=True):
        assert part["name"] == known.get("name")
        assert part["place"] == [known.get("bit_offset", 0), known.get("bit_size", 0)]
        if not part["is_default"]:
            assert hex(part["value"]) == known.get("value", known.get("tag", "0x0"))
        check_type(part["type"], types, known.get("type_id"))


def check_site(site, types, stored, probe, binary):
    assert all(site[key] == probe[key] for key in ("spec", "group", "event"))
    assert site["witness"] == [
        {"address": int(point.get("address", "0"), 16), "file": point.get("file"),
         "line": point.get("line", 0)} for point in probe.get("witness", {}).get("path", [])]
    assert site["is_tail_call"] == stored.get("tail_call", False)
    assert as_json(site["goroutine"]) == stored.get("goroutine")
    for value, arg in zip(site["values"], stored["args"], strict=True):
        assert (value["format"], value["found_by"], value["is_from_entry"]) == (
            arg["format"], arg.get("found_by"), arg.get("from_entry", False))
        assert as_json(value["after_callee"]) == arg.get("after_callee")
        check_type(value["shape"], types, arg.get("type_id"))
    assert enum("GRADE")[site["grade"]].replace("_", "-") == probe["grade"]
    assert site["grade_reason"] == probe.get("witness", {}).get("reason")
    assert enum("BINARY")[site["binary_kind"]] == binary["kind"]
    assert all(site[key] == binary[key] for key in ("path", "build_id", "arch"))
    for key, stored_key in [("address", "address"), ("file_offset", "file_offset"),
                            ("semaphore_offset", "semaphore"), ("companion_address", "body_entry")]:
        assert hex(site[key]) == stored.get(stored_key, "0x0")
    for key, stored_key in [("symbol", "symbol"), ("symbol_offset", "offset"), ("caveat", "caveat"),
                            ("instance", "instance"), ("skip_reason", "reason")]:
        assert site[key] == stored.get(stored_key)
    assert enum("ROLE")[site["role"]] == stored["role"]
    assert site["is_inlined"] == (stored["kind"] == "inlined")
    assert site["is_return_probe"] == stored.get("return_probe", False)
    if binary["kind"] != "user" and "definition" in stored:
        assert f"{site['kprobe_symbol']}+{site['kprobe_offset']}" in stored["definition"].split()
    assert site["frames"] == [{key: frame[key] for key in ("function", "file", "line")}
                              for frame in [stored, *stored["inlined_at"]]]
    assert as_json(site["guard"]) == stored.get("guard")
    assert as_json(site["call_key"]) == stored.get("frame")
    assert [(v["name"], v["text"], v["type"], v["unavailable_reason"], as_json(v["expr"]))
            for v in site["values"]] == [
        (a["name"], a["expression"], a["type"], a.get("unavailable"), a.get("value"))
        for a in stored["args"]]


def check_walks(plans):
    """Holds each walk against its plan's JSON. Gives all that JSON, to show what was covered."""
    for plan in plans:
        assert "error" not in plan
        stored = json.loads(plan["json"]["whole"])
        for kind in ("sites", "skipped", "companions"):
            sites = [(site, probe, probe.get("binary", stored["target"]))
                     for probe in stored["probes"] for site in probe.get(kind, [])]
            for site, stored_site in zip(plan[kind], sites, strict=True):
                check_site(site, stored["types"], *stored_site)
    return "".join(plan["json"]["whole"] for plan in plans)


def test_walking_programs(walk, programs, parcels):
    split = programs.case("struct-split-over-registers") / "prog"
    covered = check_walks([
        *walk("-x", parcels, "weigh grams", "forget:3 ticket", "ship%return $retval",
              "weigh share=(100 / grams)",
              'ship parcel->delay shipped clerk *parcel $comm t=\\"a"'),
        *walk("-x", parcels, "ship%return $retval", flags=URETPROBE),
        *walk("-x", split, "place s"),
        *walk("-x", programs.case("entry-is-loop-head") / "prog", "drain n"),
        *walk("-x", programs.compile("markers.c"), "%sdt_shop:*"),
    ])
    kinds = set(enum("EXPR").values()) - {"task"}
    for word in [*kinds, "companions", "return_probe", "semaphore", "inlined"]:
        assert f'"{word}"' in covered


def test_walking_a_kernel_and_a_module(walk, kernel):
    covered = check_walks([
        *walk("-k", kernel.vmlinux, "pskb_may_pull len", "vfs_read jiffies buf[0]@user current",
              "list_empty head", flags=REPORT),
        *walk("-m", kernel.debug_module("nf_conntrack"), "nf_conntrack_in skb"),
    ])
    for word in ("anchor", "reason", "guard", "unavailable", "user", "section", "task"):
        assert f'"{word}"' in covered


def test_walking_the_captures_of_each_language(walk, programs):
    plans = []
    for name in ("cxx-containers", "rust-enum-whole", "rust-str-argument", "go-string-argument",
                 "counted-string", "tail-call-result-c", "vectorised-loop"):
        case = Case.load(name)
        plans += walk("-x", programs.case(name) / case.target, case.spec, flags=VIEWS)
    covered = check_walks(plans)
    for word in ("view", "sequence", "alternatives", "text", "goroutine", "after_callee", "path"):
        assert f'"{word}"' in covered


def test_listings_say_what_the_commands_do(walk, dwprobe, parcels):
    def printed(*args):
        return dwprobe(args[0], "-x", parcels, "--format=json", *args[1:]).json()

    functions, lines, variables = walk("-x", parcels, "funcs *", "lines ship", "vars weigh")
    assert functions["items"] == printed("funcs", "*")["functions"] and functions["items"]
    (listing,) = printed("lines", "ship")["listings"]
    keys = ("line", "offset", "sites", "text")
    assert [[line[key] for key in keys] for line in lines["items"]] == [
        [line[key] for key in keys] for line in listing["lines"]]
    for line in lines["items"]:
        assert (line["function"], line["file"]) == ("ship", listing["file"])
    assert [[(v["text"], v["readable_lines"]) for v in site["values"]]
            for site in variables["sites"]] == [
        [(v["name"], v.get("lines")) for v in site["variables"]]
        for site in printed("vars", "--range", "weigh")["sites"]]
    assert "shipped" in [v["text"] for v in walk(
        "-x", parcels, "vars ship", flags=GLOBALS)[0]["sites"][0]["values"]]

    inlined = next(each for each in printed("annotate", "ship")["instructions"]
                   if each["function"] == "weigh")
    address = int(inlined["address"], 16)
    chain = [{key: frame[key] for key in ("function", "file", "line")}
             for frame in (inlined, *inlined["inlined_at"])]
    assert walk("-x", parcels, f"where {address}")[0]["items"] == chain
    assert walk("-x", parcels, f"where {address + inlined['size']}",
                flags=AFTER_CALL)[0]["items"] == chain
    assert all("error" in each for each in walk("-x", parcels, "where 1", "lines nowhere"))


def test_a_stored_plan_is_read_and_held_against_the_binary(walk, parcels, tmp_path):
    (made,) = walk("-x", parcels, "weigh grams")
    plan = tmp_path / "plan.json"
    plan.write_text("\ufeff" + made["json"]["whole"])
    assert walk("-x", parcels, f"load {plan}")[0]["sites"] == made["sites"]
    released = FIXTURES / "released/0.1.0"
    assert "build" in walk("-x", released / "prog", f"load {plan}")[0]["error"]
    (unchecked,) = walk("-x", released / "prog", f"load {plan}", flags=UNCHECKED)
    assert unchecked["sites"] == made["sites"]

    (old,) = walk("-x", released / "prog", f"load {released}/plan.json")
    assert len(old["sites"]) == 4 and not any(site["is_return_probe"] for site in old["sites"])
    plan.write_text(made["json"]["whole"][:-30])
    assert str(plan) in walk("-x", parcels, f"load {plan}")[0]["error"]


def test_simple_locations(walk, parcels):
    def places(plan):
        return [(enum("LOCATION")[v["location"]], enum("ENCODING")[v["encoding"]], v["size"],
                 v["reg"], v["pt_regs_offset"], v["offset"] + v["constant"])
                for site in plan["sites"] for v in site["values"]]

    ship, weigh = walk("-x", parcels, "ship dock parcel->price parcel->size parcel->label:string "
                       "parcel->delay *parcel", "weigh grams", caller="s*")
    # The System V calling convention, struct pt_regs and struct parcel give these numbers.
    assert places(ship) == [
        ("register", "signed", 8, "si", 104, 0),
        ("memory", "float", 8, "di", 112, 32),
        ("memory", "bytes", 6, "di", 112, 12),
        ("memory", "string", 8, "di", 112, 0),
        ("computed", "signed", 4, None, 0, 0),
        ("memory", "bytes", 40, "di", 112, 0),
    ]
    assert ("register_plus", "signed", 8, "di", 112, 8) in places(weigh)
    assert ("constant", "signed", 8, None, 0, 5) in places(weigh)


def test_options(walk, parcels):
    (narrowed,) = walk("-x", parcels, "weigh", caller="ship")
    assert [site["symbol"] for site in narrowed["sites"]] == ["ship"]
    assert "error" in walk("-x", parcels, "weigh", flags=NO_INLINES)[0]
    (exits,) = walk("-x", parcels, "ship%return", flags=RETURN_AT_EXITS)
    assert [site["is_return_probe"] for site in exits["sites"]] == [0]
    (failed,) = walk("-x", parcels, "ship parsel")
    assert "parsel" in failed["error"] and "parcel" in failed["hint"]
    assert "parsel" in walk("-x", parcels, "ship parsel", flags=REPORT)[0]["note"]


def test_emitting(walk, dwprobe, parcels, kernel):
    (plan,) = walk("-k", kernel.vmlinux, "vfs_read count")
    for name in ("tracefs", "json", "bpftrace", "bootconfig"):
        printed = dwprobe("def", "-k", kernel.vmlinux, f"--format={name}", "vfs_read count").stdout
        assert plan[name] == {"text": printed, "whole": printed, "left_out": 0}
    assert dwprobe("--version").lines[0] == f"dwprobe {plan['version']}"

    # tracefs cannot read a signed bitfield, and the caller must agree to lose it.
    (lossy,) = walk("-x", parcels, "ship dock parcel->delay")
    assert lossy["tracefs"]["left_out"] == 1 and lossy["tracefs"]["whole"] is None
    assert "dock=" in lossy["tracefs"]["text"] and "delay" not in lossy["tracefs"]["text"]


def test_only_the_header_is_exported():
    declared = sorted(set(re.findall(r"\b(dwprobe_\w+)\(", HEADER)))

    def defined(*args):
        lines = run("nm", "--defined-only", *args).lines
        return sorted(line.split()[2] for line in lines if re.match(r"\w+ [^A] ", line))

    assert defined("-g", BUILD / "libdwprobe.a") == declared
    shared = [name.split("@@") for name in defined("-D", BUILD / "libdwprobe.so")]
    assert [name for name, _ in shared] == declared
    assert all(version.startswith("DWPROBE_") for _, version in shared)
