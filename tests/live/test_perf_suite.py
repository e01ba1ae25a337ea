"""perf's own shell tests, from Debian's source package, with dwprobe as `perf probe`."""

import pytest

from harness.command import quote


@pytest.fixture(scope="module")
def run_script(guest, kernel_source):
    """Every other perf command goes to the real one."""
    probe = quote("dwprobe", "probe", "-k", guest.kernel.vmlinux, "-s", kernel_source)
    guest.run(f"""mkdir -p /tmp/perf-suite/bin; cat >/tmp/perf-suite/bin/perf <<'END'
#!/bin/sh
[ "$1" = probe ] || exec /usr/bin/perf "$@"
shift; echo "$*" >>/tmp/perf-suite/calls; exec {probe} "$@"
END
        chmod +x /tmp/perf-suite/bin/perf""")

    def run(folder, script):
        result = guest.run(
            f"""export PATH=/tmp/perf-suite/bin:$PATH PERFSUITE_RUN_DIR=/tmp/perf-suite
            export PERF_BUILDID_DIR=/tmp/perf-suite/cache; : >/tmp/perf-suite/calls
            ./{script}""",
            cwd=kernel_source / "tools/perf/tests/shell" / folder, timeout=900,
        )
        calls, left = guest.run(
            "cat /tmp/perf-suite/calls; echo =====; cat $TRACEFS/dynamic_events"
        ).stdout.split("=====\n")
        assert calls and not left
        return result, calls

    return run


def test_base_probe_is_run_whole(kernel_source):
    folder = kernel_source / "tools/perf/tests/shell/base_probe"
    assert sorted(path.stem for path in folder.glob("test_*")) == sorted(BASE_PROBE)


BASE_PROBE = [
    "test_basic", "test_invalid_options", "test_line_semantics", "test_adding_kernel",
    "test_adding_blacklisted",
]


@pytest.mark.parametrize("name", BASE_PROBE)
def test_base_probe(run_script, name):
    result, _ = run_script("base_probe", f"{name}.sh")
    assert "## [ PASS ] ##" in result.stdout and "[ FAIL ]" not in result.stdout
    # That case looks for perf's manual page, and is off unless a variable asks for it.
    assert all("help message" in line for line in result.lines if "[ SKIP ]" in line)


def test_probe_vfs_getname(run_script):
    result, calls = run_script(".", "probe_vfs_getname.sh")
    assert "getname_flags: " not in calls and "-d probe:vfs_getname" in calls


def test_uprobe_from_different_cu(run_script):
    result, _ = run_script(".", "test_uprobe_from_different_cu.sh")
    assert "Removed event: probe_testfile:foo" in result.stderr
