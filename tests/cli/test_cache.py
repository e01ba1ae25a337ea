"""The cache saves time, and never changes a result."""

import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.command import quote, run
from harness.paths import DWPROBE

LIBC = "/lib/x86_64-linux-gnu/libc.so.6"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/dwprobe"


@pytest.fixture(scope="module")
def program(programs):
    return programs.compile("index/plain.c", "index/gauge.c")


@pytest.fixture
def query(dwprobe):
    """Lists a binary's functions, and checks that the cache makes no difference."""
    def check(binary, glob="*", **how):
        args = ("funcs", "--long", "-x", binary, glob)
        cached, fresh = dwprobe(*args, **how), dwprobe(*args, "--no-cache")
        assert (cached.stdout, cached.stderr) == (fresh.stdout, "") and fresh.stdout
        return cached.stdout
    return check


def inodes(folder):
    return {path.name: path.stat().st_ino for path in folder.iterdir()}


def sources(dwprobe):
    entries = dwprobe("cache", "--format=json").json()["entries"]
    return [Path(entry["source"]).name for entry in entries]


def test_entries_are_reused_listed_and_cleared(dwprobe, query, folder):
    dwprobe("funcs", "--no-cache", "-x", LIBC, "malloc")
    assert not folder.exists()
    query(LIBC, "*alloc*")
    stored = inodes(folder)
    query(LIBC, "*alloc*")
    assert inodes(folder) == stored

    kinds = {entry["kind"] for entry in dwprobe("cache", "--format=json").json()["entries"]}
    assert {"functions", "debug_info"} <= kinds
    assert f"{len(stored)} entries" in dwprobe("cache").lines[0]
    (folder / "notes.txt").write_text("not ours")
    dwprobe("cache", "clear")
    assert list(inodes(folder)) == ["notes.txt"]


def flip_a_byte(path):
    contents, before = bytearray(path.read_bytes()), path.stat()
    contents[random.Random(1).randrange(len(contents) // 2)] ^= 0x40
    path.write_bytes(contents)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def make_fifo(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize("damage", [
    flip_a_byte,
    make_fifo,
    lambda path: path.write_bytes(b""),
    lambda path: path.write_bytes(path.read_bytes()[:-1]),
    lambda path: path.write_bytes(path.read_bytes()[4096:]),
    lambda path: path.chmod(0o666),
])
def test_damaged_entries_are_rebuilt(query, folder, damage):
    query(LIBC, "tcache*")
    for path in list(folder.iterdir()):
        damage(path)
    damaged = inodes(folder)
    query(LIBC, "tcache*")
    assert all(inode != damaged[name] for name, inode in inodes(folder).items())


def test_a_large_entry_is_checked_again_after_a_write(dwprobe, programs, folder):
    folder_built = programs.build("index", """
        gcc -O2 -g plain.c gauge.c -o big && objcopy --dump-section .debug_str=strings big
        truncate -s 40M strings && objcopy --update-section .debug_str=strings big
        objcopy --compress-debug-sections big && rm strings""")
    expected = dwprobe("where", "-x", folder_built / "big", "settle+8").stdout
    (entry,) = folder.glob("*debug_str*")
    inode = entry.stat().st_ino
    with open(entry, "r+b") as file:
        file.write(b"\xff" * 4096)
    assert dwprobe("where", "-x", folder_built / "big", "settle+8").stdout == expected
    assert entry.stat().st_ino != inode


def test_a_rebuilt_binary_gets_a_new_index(query, programs, folder, tmp_path):
    for name in ("raise_by", "lower_by"):
        flags = f"-O2 -Wl,--build-id=0x1234 -Draise_by={name}"
        built = programs.compile("index/plain.c", "index/gauge.c", flags=flags)
        shutil.copy2(built, tmp_path / "prog")
        assert name in query(tmp_path / "prog")


def test_concurrent_runs(dwprobe, folder):
    args = ("funcs", "--long", "-x", LIBC, "_int*")
    with ThreadPoolExecutor(6) as pool:
        outputs = set(pool.map(lambda _: dwprobe(*args).stdout, range(6)))
    assert outputs == {dwprobe(*args, "--no-cache").stdout}
    assert all(name.endswith(".cache") for name in inodes(folder))


def test_the_longest_unused_entry_goes_first(dwprobe, query, program, folder, tmp_path):
    for name in "abc":
        shutil.copy(program, tmp_path / name)
    query(tmp_path / "a")
    query(tmp_path / "b")
    for entry in dwprobe("cache", "--format=json").json()["entries"]:
        age = 2000 if entry["source"].endswith("a") else 1000
        os.utime(folder / entry["file"], (0, entry["last_used"] - age))
    query(tmp_path / "a")
    size = dwprobe("cache", "--format=json").json()["size"]
    query(tmp_path / "c", env={"DWPROBE_CACHE_SIZE": size})
    assert sorted(sources(dwprobe)) == ["a", "c"]


def test_bad_size_is_explained(dwprobe, query, program, folder):
    query(program, env={"DWPROBE_CACHE_SIZE": "lots"})
    assert "500M" in dwprobe("cache", env={"DWPROBE_CACHE_SIZE": "lots"}, status=2).stderr


@pytest.mark.parametrize("home", ["/proc/no-such-folder", "/dev/null"])
def test_a_cache_that_cannot_be_written(query, program, home):
    query(program, env={"XDG_CACHE_HOME": home})


def test_no_room_for_the_entry(query, folder):
    limited = run("prlimit", "--fsize=4096", DWPROBE, "funcs", "-l", "-x", LIBC, "free")
    assert not inodes(folder)
    assert limited.stdout == query(LIBC, "free")


def test_a_folder_that_others_can_write_to_is_not_used(dwprobe, query, program, folder):
    folder.mkdir(parents=True)
    if os.geteuid() == 0:
        os.chown(folder, 12345, 12345)
    else:
        folder.chmod(0o777)
    query(program)
    assert not inodes(folder)
    assert "another user" in dwprobe("cache", status=1).stderr


def test_long_work_shows_progress_on_a_terminal(kernel, folder):
    command = quote(DWPROBE, "funcs", "-k", kernel.vmlinux, "vfs_read")
    cold, warm = (run("script", "-qec", command, "/dev/null", env={"TERM": "xterm"}) for _ in "12")
    assert "Indexing DWARF" in cold.stdout
    assert warm.stdout.split() == ["vfs_read"]


@pytest.mark.parametrize("spec", ["list_del entry", "tcp_v4_rcv skb->dev->mtu tcp_hashinfo.ehash"])
def test_kernel_plans_do_not_depend_on_the_cache(dwprobe, kernel, folder, spec):
    args = ("sites", "--format=json", "-k", kernel.vmlinux, spec)
    fresh = run("taskset", "-c", min(os.sched_getaffinity(0)), DWPROBE, *args, "--no-cache").stdout
    assert [dwprobe(*args).stdout for _ in ("cold", "warm")] == [fresh, fresh]
