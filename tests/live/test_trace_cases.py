"""Every case gives exactly the hits that its source implies, and runs as it does untraced."""

import pytest

from harness import arm64
from harness.programs import Case
from harness.tracing import assert_withheld, spread, trace


def libdw_version(dwprobe):
    return dwprobe("--version").stdout.split("elfutils ")[1].split()[0]


def pytest_generate_tests(metafunc):
    metafunc.parametrize("case, version, tracer", [
        pytest.param(case, version, tracer, id=f"{version}-{tracer}-{case.name}",
                     marks=[] if case in arm64.cases() else pytest.mark.x86)
        for turn, case in enumerate(Case.all())
        for version, tracer in spread(metafunc.config.getoption("kernel"), turn, "6.18.15")
        if case.needs != "bpf" or tracer == "bpf"
    ])


def test_case(guests, programs, dwprobe, case, version, tracer):
    folder = programs.case(case.name)

    def traced(status=0):
        return trace(
            guests(version), f"--backend={tracer}", "-x", case.target, case.spec,
            "--", "sh", "-c", "./prog >/tmp/printed", cwd=folder, status=status,
        )

    if (case.needs or "").startswith("libdw-") and f"libdw-{libdw_version(dwprobe)}" < case.needs:
        assert case.needs.removeprefix("libdw-") in traced(status=1).stderr
    elif case.is_honest and (result := traced(status=None)).args != case.expect:
        assert_withheld(result, case.expect)
    else:
        assert traced().args == case.expect
        guests(version).run("./prog | cmp - /tmp/printed", cwd=folder)
