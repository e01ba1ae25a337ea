"""Against a real debuginfod. It runs in the guest, since it listens on every interface."""

from types import SimpleNamespace

import pytest

from harness.command import quote, run
from harness.paths import FIXTURES
from harness.perf_data import KERNEL, Recording
from harness.toy_kernel import TEXT_START, ToyKernel, build_id

URL = "http://127.0.0.1:8002"
MODULE_AT = 0xFFFFFFFFC0000000


@pytest.fixture(scope="module")
def served(guest, programs):
    """Code and DWARF lie in separate files, as a distribution has them."""
    mapped = "-fdebug-prefix-map=$PWD=/tmp/served"
    built = programs.build("search", f"""
        gcc -g -O2 -no-pie {mapped} -o full prog.c; strip -o prog full
        gcc -g -O2 -DOTHER -o other prog.c; strip -o lacking other
    """)
    toy = ToyKernel.build(programs, mapped)
    # A server has names for relative paths only if they come from a plain tree behind it.
    relative = ToyKernel.build(programs, "-DOTHER -fdebug-prefix-map=$PWD=debian/build")
    tree = f"/tmp/upstream/buildid/{build_id(relative.vmlinux)}/source/debian/build"
    guest.run(f"""
        set -e; mkdir -p /tmp/served {tree}; cd /tmp/served
        cp {FIXTURES}/search/kernel.c {tree}; cp {FIXTURES}/search/{{kernel,prog}}.c .
        cp {relative.vmlinux} relative; cp {toy.debug_module} .
        for file in {built}/full {toy.vmlinux}; do
            objcopy --only-keep-debug $file ${{file##*/}}.debug; strip -g -o ${{file##*/}} $file
        done
        DEBUGINFOD_URLS=file:///tmp/upstream debuginfod -d :memory: -p 8002 -F . >/tmp/log 2>&1 &
        echo $! >/tmp/server.pid
        shows() {{ busybox wget -qO- {URL}/metrics | grep -qE "$1.* [1-9]"; }}
        until shows 'thread_work_total.*traverse' && ! shows 'thread_(busy|work_pending).*scan'
        do sleep 0.5; done
    """)
    yield SimpleNamespace(built=built, toy=toy, relative=relative)
    guest.run("kill -KILL $(cat /tmp/server.pid); rm -rf /tmp/served /tmp/upstream /tmp/got")


@pytest.fixture
def client(guest, served):
    """dwprobe, where the server's own files cannot be seen."""
    def dwprobe(*args, status=0, urls=URL):
        hidden = 'mount -t tmpfs none /tmp/served && exec "$@"'
        return guest.run(quote("env", f"DEBUGINFOD_URLS={urls}", "DEBUGINFOD_CACHE_PATH=/tmp/got",
                               "unshare", "-m", "sh", "-c", hidden, "-", "dwprobe", *args), status)

    guest.run("rm -rf /tmp/got")
    return dwprobe


def address_of(file, name):
    return next(int(line.split()[0], 16) for line in run("nm", file).lines if line.endswith(name))


def test_debuginfo_and_source_of_a_program(guest, client, served):
    def last_tried(prog, **options):
        report = client("debuginfo", "--format=json", "-x", served.built / prog, **options).json()
        return report["tried"][-1]["type"], report["tried"][-1]["result"]

    assert last_tried("prog", urls="", status=1)[0] != "debuginfod"
    assert last_tried("prog") == ("debuginfod", "found")
    assert "the weighing" in client("lines", "-x", served.built / "prog", "weigh").stdout
    assert last_tried("lacking", status=1) == ("debuginfod", "not-found")
    guest.run(f"cp -f {served.built}/other /tmp/got/{build_id(served.built / 'prog')}/debuginfo")
    assert last_tried("prog", status=1) == ("debuginfod", "mismatch")


def test_source_of_a_kernel_whose_paths_are_relative(guest, client, served):
    guest.run(f"cp {served.relative.vmlinux} /tmp/vmlinux-alone")
    listing = ("lines", "-k", "/tmp/vmlinux-alone", "show")
    assert "value * BONUS" not in client(*listing, urls="").stdout
    assert "value * BONUS" in client(*listing).stdout
    guest.run("rm /tmp/vmlinux-alone")


def test_a_recording_from_another_host(client, served, tmp_path):
    full, toy, made = served.built / "full", served.toy, Recording()
    for path, file, start, size, offset, mode, function in [
        ("/opt/elsewhere/scales", full, 0x400000, 0x2000, 0, 2, " weigh"),
        ("[kernel.kallsyms]_text", toy.vmlinux, TEXT_START, 0x1000, TEXT_START, KERNEL, " show"),
        ("/lib/modules/far/toy-fs.ko", toy.module, MODULE_AT, 0x1000, 0, KERNEL, " toy_read"),
    ]:
        made.map(path, start, size, offset, pid=-1 if mode == KERNEL else 1, mode=mode)
        made.build_id(path.removesuffix("_text"), build_id(file), mode)
        made.sample(address_of(file, function) + (start if file == toy.module else 0), mode=mode)
    data = made.write(tmp_path / "perf.data")

    assert "weigh" not in client("annotate", "-i", data, urls="").stdout
    # The server cannot read the names of an object file's sources, so a module has only its code.
    for function, binary, text in [("weigh", "scales", "the weighing"),
                                   ("show", "vmlinux", "value * BONUS"),
                                   ("toy_read", "toy_fs", "0x64(%rdi)")]:
        listing = client("annotate", "-i", data, "--format=json", function).json()
        assert listing["totals"][0]["count"] == 1 and text in str(listing)
        assert any({function, binary} <= set(line.split())
                   for line in client("annotate", "-i", data).lines)
