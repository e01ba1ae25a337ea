"""The format of the DWARF changes no site and no value."""

import pytest

from harness.command import run
from harness.paths import ROOT

SOURCE = "dwarf/line/program.c"
FORMATS = [
    "-gdwarf-4", "-gsplit-dwarf -gdwarf-4", "-gsplit-dwarf -gdwarf-5", "-gdwarf64",
    "-fdebug-types-section",
]


@pytest.fixture(scope="module")
def values_by_site(dwprobe, tmp_path_factory):
    def plan(cc, flags):
        folder = tmp_path_factory.mktemp("format")
        run(cc, "-O2", "-g", *flags.split(), "-fPIC", "-D_GNU_SOURCE", f"-I{ROOT}", "-c",
            ROOT / SOURCE, "-o", "one.o", cwd=folder)
        run(cc, "-shared", "-o", "one.so", "one.o", cwd=folder)
        probes = dwprobe("sites", "--format=json", "-x", folder / "one.so",
                         f"{SOURCE};* $vars").json()["probes"]
        return {
            (site["line"], site["address"], str(site.get("guard")), arg["expression"]):
                arg.get("value") or arg["unavailable"]
            for probe in probes for site in probe["sites"] for arg in site["args"]
        }

    plain = {cc: plan(cc, "") for cc in ("gcc", "clang")}
    return lambda cc, flags: (plain[cc], plan(cc, flags))


@pytest.mark.parametrize("flags", FORMATS)
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_every_line_has_the_plan_of_plain_dwarf(values_by_site, cc, flags):
    plain, other = values_by_site(cc, flags)
    assert sum(isinstance(value, dict) for value in plain.values()) > 300
    assert other == plain
