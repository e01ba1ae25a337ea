import pytest

from harness.tracing import BACKENDS


@pytest.fixture(params=BACKENDS)
def backend(request):
    """Repeats the test with the option for each backend."""
    return f"--backend={request.param}"


@pytest.fixture(autouse=True)
def kernel_has_the_backend(request, guest):
    if hasattr(request.node, "callspec") and "bpf" in request.node.callspec.params.values():
        guest.require_bpf()


@pytest.fixture(scope="session")
def flow(programs):
    return programs.compile("trace-flow.c", flags="-O2 -pthread")
