"""A .dwp package gives the same answers as the .dwo files that it was made of.

Debian 12's libdw reads no packages, so only tools/build/check-newer-elfutils runs this file.
"""

import shutil

import pytest

from harness.command import run
from harness.paths import BUILD

C = "gauge.c plain.c"
CXX = "main.cc store.cc"
SEPARATE = (
    "objcopy --only-keep-debug a.out a.debug && objcopy -g --add-gnu-debuglink=a.debug a.out"
)
BUILDS = [
    (f"gcc -gdwarf-4 {C}", "dwp", "true"),
    (f"g++ -gdwarf-4 {CXX}", "dwp", "true"),
    (f"g++ -gdwarf-4 -fdebug-types-section {CXX}", "dwp", "true"),
    (f"clang++ -gdwarf-4 {CXX}", "llvm-dwp", "true"),
    (f"clang++ -gdwarf-5 {CXX}", "llvm-dwp", "true"),
    (f"clang++ -gdwarf-5 -ffunction-sections -fdebug-types-section {CXX}", "llvm-dwp", "true"),
    (f"clang -gdwarf-5 {C}", "llvm-dwp", "objcopy --compress-debug-sections a.out"),
]


def answers(dwprobe, program):
    functions = dwprobe("funcs", "-x", program, "--no-cache").lines
    plan = dwprobe("sites", "-x", program, "--format=json", "* $vars", "*%return").json()
    assert any("value" in arg for probe in plan["probes"] for site in probe["sites"]
               for arg in site["args"])
    return functions, plan


@pytest.mark.parametrize("compile_, packager, afterwards", BUILDS)
def test_package_equals_its_parts(dwprobe, programs, compile_, packager, afterwards):
    folder = programs.build(
        "index", f"{compile_} -O2 -gsplit-dwarf -c && {compile_.split()[0]} *.o && {afterwards}"
    )
    from_parts = answers(dwprobe, folder / "a.out")
    run("sh", "-c", f"{packager} -o a.out.dwp *.dwo && rm *.dwo", cwd=folder)
    # Once through the index of the parts, and once through one that is made now.
    assert answers(dwprobe, folder / "a.out") == from_parts
    dwprobe("cache", "clear")
    assert answers(dwprobe, folder / "a.out") == from_parts
    # A plain libdw walk does not find the type units of split DWARF, and so lacks namespaces.
    if "-fdebug-types-section" not in compile_:
        run(BUILD / "tests/oracle/compare-index", "-x", folder / "a.out")


def test_package_beside_a_stripped_program(dwprobe, programs):
    build = f"gcc -O2 -gdwarf-4 -gsplit-dwarf {C} && dwp -e a.out && rm *.dwo && {SEPARATE}"
    program = programs.build("index", build) / "a.out"
    advice = dwprobe("funcs", "-x", program, status=1).stderr
    run(*advice.split("link it there: ")[1].split())
    assert dwprobe("funcs", "-x", program, "raise*").lines == ["raise_by", "raise_twice"]


def test_package_of_another_build_is_refused(dwprobe, programs, tmp_path):
    other = programs.build("index", f"gcc -O1 -gdwarf-4 -gsplit-dwarf {C} && dwp -e a.out")
    shutil.copy(programs.case("split-dwarf-package") / "prog", tmp_path)
    shutil.copy(other / "a.out.dwp", tmp_path / "prog.dwp")
    result = dwprobe("def", "-x", tmp_path / "prog", "--no-cache", "ship dock", status=1)
    assert "prog.dwp" in result.stderr and "another build" in result.stderr
