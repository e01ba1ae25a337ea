"""The fixtures that every test can ask for. Documentation/testing.md shows how to use them."""

import functools
import os
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from harness import arm64, debian
from harness.cmocka import UnitProgram
from harness.command import SANITIZER_STATUS, run
from harness.guest import Guest
from harness.paths import DWPROBE, TESTS
from harness.programs import Programs


def pytest_addoption(parser):
    parser.addoption("--kernel", choices=debian.KERNELS, help="run the live tests on it alone")
    parser.addoption("--share", type=Path, metavar="DIR",
                     help="divide the test files with other runs that name this folder")


def pytest_configure():
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        os.environ[name] = f"exitcode={SANITIZER_STATUS}:{os.environ.get(name, '')}"
    # No test may depend on a server, or on the user's taste in colour.
    for name in ("DEBUGINFOD_URLS", "NO_COLOR"):
        os.environ.pop(name, None)


def pytest_collect_file(file_path, parent):
    if file_path.suffix == ".c" and TESTS / "unit" in file_path.parents:
        return UnitProgram.from_parent(parent, path=file_path)
    return None


def pytest_generate_tests(metafunc):
    chosen = metafunc.config.getoption("kernel")
    for name, versions in (("each_guest", ["6.12", "6.1"]),
                           ("every_guest", ["6.12", "6.1", "6.18.15"])):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, [chosen] if chosen else versions, indirect=True)


def is_pinned(item):
    if item.get_closest_marker("x86") and item.config.getoption("kernel") == arm64.VERSION:
        return True
    if item.get_closest_marker("on_source_kernel"):
        return item.config.getoption("kernel") != "6.12"
    return item.get_closest_marker("pinned") or {"kernel61", "kernel_source"} & {*item.fixturenames}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if {TESTS / "live", TESTS / "arm64"} & {*item.path.parents}:
            item.add_marker(pytest.mark.live)
    if config.getoption("kernel"):
        items[:] = [each for each in items if each.get_closest_marker("live")
                    and not is_pinned(each)]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    """A file belongs to the first run that comes to it. True passes over a test."""
    if not (folder := item.config.getoption("share")):
        return None
    claim = folder / item.nodeid.split("::")[0].replace("/", "-")
    with suppress(FileExistsError):
        claim.symlink_to(str(os.getpid()))
    return claim.readlink().name != str(os.getpid()) or None


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if item.config.getoption("kernel") and call.excinfo and call.excinfo.type is debian.Lacks:
        report.outcome = "skipped"
        report.longrepr = (str(item.path), 0, f"the kernel lacks {call.excinfo.value}")
    elif report.skipped and item.get_closest_marker("live"):
        report.outcome = "failed"
        report.longrepr = f"a live test may not be skipped: {report.longrepr}"


def pytest_unconfigure(config):
    if reporter := config.pluginmanager.get_plugin("terminalreporter"):
        passed, failed, errors = (
            len(reporter.stats.get(kind, [])) for kind in ("passed", "failed", "error")
        )
        reporter.write_line(f"{passed} passed, {failed + errors} failed")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps every dwprobe that the tests start away from the user's own cache."""
    folder = tmp_path_factory.mktemp("cache")
    os.environ["XDG_CACHE_HOME"] = str(folder)
    return folder


@pytest.fixture(scope="session", autouse=True)
def built_for_the_guest(request):
    if request.config.getoption("kernel") == arm64.VERSION:
        arm64.prepare(with_rust=any("rust" in item.name or "test_filters" in item.name
                                    for item in request.session.items))


@pytest.fixture(scope="session")
def dwprobe():
    """dwprobe(ARG..., status=0, cwd=, env=, stdin=) runs it on this machine."""
    return functools.partial(run, DWPROBE)


@pytest.fixture(scope="session")
def programs(tmp_path_factory, pytestconfig):
    native = Programs(tmp_path_factory.mktemp("programs"))
    return arm64.cross(native) if pytestconfig.getoption("kernel") == arm64.VERSION else native


@pytest.fixture(scope="session")
def kernel(pytestconfig):
    return debian.kernel(pytestconfig.getoption("kernel") or "6.12")


@pytest.fixture(scope="session")
def kernel61():
    return debian.kernel("6.1")


@pytest.fixture(scope="session")
def kernel_source():
    return debian.kernel_source()


@pytest.fixture(scope="session")
def guests(tmp_path_factory):
    """guests(VERSION) gives the one guest that runs that kernel."""
    with ExitStack() as stack:
        yield functools.cache(
            lambda version: stack.enter_context(
                Guest(debian.kernel(version), [tmp_path_factory.getbasetemp()])
            )
        )


@pytest.fixture(scope="session")
def guest(guests, pytestconfig):
    return guests(pytestconfig.getoption("kernel") or "6.12")


@pytest.fixture
def each_guest(request, guests):
    """Repeats the test on both kernels."""
    return guests(request.param)


@pytest.fixture
def every_guest(request, guests):
    """Also on the kernel that lacks their fixes. It has no debuginfo, so this is for uprobes."""
    return guests(request.param)
