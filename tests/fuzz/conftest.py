import pytest

from fuzz.seeds import Seeds
from harness.command import run
from harness.paths import BUILD, DWPROBE

# ASan reserves terabytes of addresses, and is several times slower.
SANITIZED = "-fsanitize=address" in (BUILD / "flags").read_text()
LIMITS = ["--cpu=40"] if SANITIZED else ["--cpu=10", f"--as={2 << 30}"]
# `probe` fails as perf does, with 256 less an errno.
PERF_FAILURES = range(130, 256)
CHECK_FAILED = 3


@pytest.fixture(scope="session")
def seeds(programs):
    return Seeds(programs)


@pytest.fixture(scope="session")
def survive():
    """survive(ARG...) runs dwprobe within limits. It must give a result, or say why it cannot."""
    def check(*args, failures=(1,), **how):
        result = run("prlimit", *LIMITS, DWPROBE, *args, status=None, timeout=120, **how)
        if args[0] == "probe" and result.status in PERF_FAILURES:
            assert "Error: " in result.stderr, result.command
        elif result.status != 0:
            result.expect(result.status if result.status in failures else 1)
            assert result.status == CHECK_FAILED or "dwprobe: error: " in result.stderr, args
        assert "out of memory" not in result.stderr, result.command
        if result.stdout and "--format=json" in args:
            assert result.json()
        return result
    return check


@pytest.fixture(scope="session")
def every_command(survive):
    """every_command(TARGET_OPTION...) gives the result of each command that reads a binary."""
    def run_all(*target, function="walk", **how):
        commands = {
            "def": ["def", f"{function} $params"],
            "exits": ["def", "--format=bpftrace", f"{function}%return $retval"],
            "sites": ["sites", "--format=json", f"{function}:7 $vars"],
            "funcs": ["funcs", "--long"],
            "lines": ["lines", function],
            "vars": ["vars", "--range", "--externs", function],
            "where": ["where", f"{function}+4"],
            "tree": ["sites", "--tree", function],
            "verify": ["verify", "--format=json", function],
            "annotate": ["annotate", "--stdio", function],
            "probe": ["probe", "-D", f"{function} $params"],
            "debuginfo": ["debuginfo"],
        }
        if "-x" in target:
            commands["markers"] = ["markers"]
        failures = {"verify": (1, CHECK_FAILED)}
        return {
            name: survive(command, *target, *rest, failures=failures.get(name, (1,)), **how)
            for name, (command, *rest) in commands.items()
        }
    return run_all
