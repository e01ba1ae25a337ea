import pytest

from harness.tracing import BACKENDS


@pytest.fixture(params=BACKENDS)
def backend(request):
    """Repeats the test with the option for each backend."""
    return f"--backend={request.param}"


@pytest.fixture(scope="session")
def flow(programs):
    return programs.compile("trace-flow.c", flags="-O2 -pthread")
