"""Every case gives exactly the hits that its source implies."""

import pytest

from harness.programs import Case
from harness.tracing import trace


def libdw_version(dwprobe):
    return dwprobe("--version").stdout.split("elfutils ")[1].split()[0]


@pytest.mark.parametrize("case", Case.all(), ids=lambda case: case.name)
@pytest.mark.parametrize(
    "version, backend", [("6.12", "tracefs"), ("6.12", "bpf"), ("6.1", "bpf")]
)
def test_case(guests, programs, dwprobe, case, version, backend):
    def run(status=0):
        return trace(
            guests(version), f"--backend={backend}", "-x", case.target, case.spec, "--", "./prog",
            cwd=programs.case(case.name), status=status,
        )

    if (case.needs or "").startswith("libdw-") and f"libdw-{libdw_version(dwprobe)}" < case.needs:
        assert case.needs.removeprefix("libdw-") in run(status=1).stderr
    elif case.name == "parameter-only-entry-value" and backend == "tracefs":
        assert "needs-bpf" in run(status=1).stderr
    else:
        assert run().args == case.expect
