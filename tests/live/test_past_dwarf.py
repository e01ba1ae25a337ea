"""A value that the DWARF leaves out is shown where it can be proved, and only there."""

import json

import pytest

from harness.programs import Case, line_of
from harness.tracing import trace

SOURCE = "past-dwarf.c"


def at(text):
    return f"{SOURCE}:{line_of(SOURCE, text)}"


def found_by(dwprobe, program, spec):
    plan = json.loads(dwprobe("def", "--format=json", "-x", program, spec).stdout)
    (site,) = plan["probes"][0]["sites"]
    return {arg["name"]: arg.get("found_by") or arg.get("unavailable") for arg in site["args"]}


def test_a_float_is_read_from_its_copy(guest, dwprobe, programs, backend):
    program = programs.compile(SOURCE)
    spec = f"{at('both are in registers')} $vars"
    assert found_by(dwprobe, program, spec)["weight"] == "data-flow"
    assert found_by(dwprobe, program, spec)["scaled"] == "vector-register"
    spec = f"{at('both are in registers')} weight"
    hits = trace(guest, backend, "-x", program, spec, "--", program)
    assert hits.args == [{"weight": 1.25}]


def test_a_parameter_that_is_never_assigned_comes_from_the_entry(guest, dwprobe, programs, backend):
    program = programs.compile(SOURCE, flags="-O2 -gdwarf-4 -gstrict-dwarf")
    spec = f"{at('both are gone')} $params"
    assert found_by(dwprobe, program, spec) == {"kept": "companion", "changed": "optimized-out"}
    assert trace(guest, backend, "-x", program, spec, "--", program).args == [
        {"kept": 41, "changed": None}]


def test_a_test_of_an_overwritten_register_is_not_kept(guest, programs):
    program = programs.compile(SOURCE)
    (values,) = trace(guest, "-x", program, f"{at('the flag is gone')} $vars", "--", program).args
    assert values["error"] == 8 and values["inexact"] in (0, None)


def test_the_plan_says_that_the_caller_gave_it(dwprobe, programs):
    case = Case.load("removed-parameter")
    assert found_by(dwprobe, programs.case(case.name) / "prog", case.spec) == {
        "size": None, "tag": "call-site"}


@pytest.mark.parametrize(
    "flags", ["-mtls-dialect=gnu2", "-fvisibility=protected", "-D__thread='static __thread'"])
def test_thread_locals_of_a_library(guest, programs, flags):
    case = Case.load("thread-local-in-library")
    folder = programs.build(
        programs.case(case.name), case.build.replace("-fPIC", f"-fPIC {flags}"))
    hits = trace(guest, "-x", case.target, case.spec, "--", "./prog", cwd=folder)
    assert hits.args == case.expect
