"""A fresh clone builds, installs and packages, and what it installed works without the clone."""

import os
import re
import shutil
from types import SimpleNamespace

import pytest

from harness.command import quote, run
from harness.paths import ROOT
from harness.programs import line_of

# What examples/orders.c passes to add_item().
ITEMS = [(30, 4), (7, 3), (5, 1)]


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def make(folder, *args, env=None):
    # The make that runs the tests must not pass on its build folder or flags.
    clean = ["env", *(f"--unset={name}" for name in ("MAKEFLAGS", "O", "SANITIZE", "WERROR"))]
    return run(*clean, "make", "-s", f"-j{os.cpu_count()}", *args, cwd=folder, env=env, timeout=900)


def clone_working_tree(work):
    """Through a repository of its own, so that changes are tested before they are committed."""
    git = ["git", f"--git-dir={work}/origin", f"--work-tree={ROOT}", "-c", "user.name=test",
           "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    run("git", "init", "-q", "--bare", work / "origin")
    run(*git, "add", "-A", cwd=ROOT)
    run(*git, "commit", "-q", "--no-verify", "-m", "All", cwd=ROOT)
    run("git", "clone", "-q", (work / "origin").as_uri(), work / "clone")
    return work / "clone"


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """All that one build of a clone gives. The clone is gone by the time the tests run."""
    work = tmp_path_factory.mktemp("shipped")
    clone = clone_working_tree(work)
    at = SimpleNamespace(prefix=work / "prefix", root=work / "root", stage=work / "it's staged")
    at.tracked = set(run("git", "ls-files", "-z", cwd=clone).stdout.split("\0")) - {""}

    def build(*args):
        return make(clone, "CFLAGS=-O0", "LDCONFIG=true", *args)

    build("LOWDOWN=false")
    build("install", f"prefix={at.prefix}")
    build("install", f"DESTDIR={at.stage}")
    at.staged = files_in(at.stage)
    (at.stage / "usr/local/bin/other").touch()
    build("uninstall", f"DESTDIR={at.stage}")
    at.deb, at.archive = (shutil.copy(clone / build(goal).lines[-1], work)
                          for goal in ("deb", "dist"))
    build("clean")
    at.left_in_clone = files_in(clone / "build") | set(run("git", "status", "-s", cwd=clone).lines)
    shutil.rmtree(clone)

    # dpkg's own database says whether this machine meets the Depends. Nothing of it is changed.
    admin = at.root / "var/lib/dpkg"
    for folder in ("info", "updates"):
        (admin / folder).mkdir(parents=True)
    shutil.copy("/var/lib/dpkg/status", admin)
    run("dpkg", f"--root={at.root}", f"--log={work}/log", "--force-not-root", "--force-bad-path",
        "--no-triggers", "--path-include=*", "--install", at.deb)
    return at


@pytest.fixture(scope="module")
def examples(shipped, tmp_path_factory):
    """The installed examples, built with nothing but the installed header and libraries."""
    folder = tmp_path_factory.mktemp("examples") / "examples"
    shutil.copytree(shipped.prefix / "share/doc/dwprobe/examples", folder)
    assert not make(folder, env={"PKG_CONFIG_PATH": shipped.prefix / "lib/pkgconfig"}).stderr
    return folder


def test_installed_programs_trace(guest, shipped, examples):
    for program in (shipped.prefix / "bin/dwprobe", shipped.root / "usr/bin/dwprobe"):
        hits = guest.run(
            f"{quote(program)} trace --format=json -o /dev/fd/9 -x orders 'add_item price count'"
            " -- ./orders 9>&1 >&2", cwd=examples,
        ).json_lines()
        assert [(hit["args"]["price"], hit["args"]["count"]) for hit in hits] == ITEMS


def test_installed_programs_do_the_first_job_of_the_readme(guest, shipped, kernel_source):
    for program in (shipped.prefix / "bin/dwprobe", shipped.root / "usr/bin/dwprobe"):
        result = guest.run(
            f"cd /tmp; {quote(program)} path -k $VMLINUX -s {quote(kernel_source)} -q --follow"
            " --repeat do_rmdir -- rmdir /dev/pts", status=1)
        assert re.search(r"origin at fs/namei.c:\d+: if \(is_local_mountpoint", result.stdout)


def test_example_attaches_at_every_inlined_copy(guest, shipped, examples):
    guest.require_bpf()
    run_example = f"LD_LIBRARY_PATH={quote(shipped.prefix / 'lib')} ./every-copy"
    result = guest.run(
        f"""{run_example} -x orders 'add_item price count' sh -c './orders >/dev/null'
        {run_example} -x orders 'add_item order->total' sh -c './orders >/dev/null'
        {run_example} -k $VMLINUX 'vfs_read count' sh -c 'head -c 77 /etc/passwd >/dev/null'""",
        cwd=examples,
    )
    hits = re.findall(r"^orders: add_item:\d+ < (\w+):(\d+) (.*)", result.stdout, re.M)
    assert [hit[0] for hit in hits] == ["buy_books", "buy_tea", "buy_tea"] * 2
    assert int(hits[2][1]) == line_of(examples / "orders.c", "postage")
    assert [hit[2] for hit in hits] == [
        *(f"price={price} count={count}" for price, count in ITEMS),
        "total=0", "total=0", "total=21",
    ]
    assert re.search(r"^head: vfs_read:\d+ count=77$", result.stdout, re.M)


def test_example_counts_only_what_a_guard_lets_through(dwprobe, guest, programs, shipped, examples):
    guest.require_bpf()
    looping = programs.case("entry-is-loop-head") / "prog"
    branching = programs.compile("library/guarded.c")
    for prog, spec, kind, numbers in [
        (looping, "drain n", "first_round", [3, 2]),
        (branching, f"guarded.c:{line_of('library/guarded.c', 'continue;')} n=(i * 2 - 7)", "flags",
         [-7, -1, 5, 11]),
    ]:
        sites = dwprobe("sites", "--format=json", "-x", prog, spec).json()["probes"][0]["sites"]
        assert kind in str([site.get("guard") for site in sites])
        result = guest.run(quote("env", f"LD_LIBRARY_PATH={shipped.prefix / 'lib'}", "./every-copy",
                                 "-x", prog, spec, prog), cwd=examples)
        assert [int(n) for n in re.findall(r" n=(\S+)", result.stdout)] == numbers


def test_example_links_statically(guest, shipped, examples):
    guest.require_bpf()
    flags = run("pkg-config", "--static", "--cflags", "--libs", "libdwprobe",
                env={"PKG_CONFIG_PATH": shipped.prefix / "lib/pkgconfig"}).stdout
    run("gcc", "-o", "static", "every-copy.c",
        *flags.replace("-ldwprobe", "-l:libdwprobe.a").split(), cwd=examples)
    shutil.copy(examples / "every-copy.bpf.o", examples / "static.bpf.o")
    result = guest.run("./static -x orders 'add_item price' ./orders", cwd=examples)
    assert re.findall(r"price=(\d+)", result.stdout) == [str(price) for price, _ in ITEMS]


def test_install_and_uninstall(shipped):
    assert shipped.staged == {f"usr/local/{name}" for name in files_in(shipped.prefix)}
    assert files_in(shipped.prefix) > {
        "bin/dwprobe", "include/dwprobe.h", "lib/libdwprobe.so", "lib/libdwprobe.so.0",
        "lib/libdwprobe.a", "lib/pkgconfig/libdwprobe.pc", "share/man/man3/libdwprobe.3",
    }
    assert files_in(shipped.stage) == {"usr/local/bin/other"}
    assert not shipped.left_in_clone


def test_man_finds_the_pages(shipped):
    for top in (shipped.prefix, shipped.root / "usr"):
        found = run("man", "-w", "-M", top / "share/man", "dwprobe", "dwprobe-trace",
                    "dwprobe-specs", "libdwprobe")
        assert len(found.lines) == 4


def test_package_depends_on_each_library_that_it_links(shipped):
    depends = run("dpkg-deb", "-f", shipped.deb, "Depends").stdout
    owned = run("dpkg", "-L", *(entry.split()[0] for entry in depends.split(","))).lines
    headers = run("objdump", "-p", shipped.root / "usr/bin/dwprobe").stdout
    needed = set(re.findall(r"NEEDED +(\S+)", headers))
    assert "libdw.so.1" in needed and needed <= {os.path.basename(path) for path in owned}
    assert "-dev" not in depends
    (pc,) = shipped.root.rglob("libdwprobe.pc")
    assert pc.read_text().startswith("prefix=/usr\n")


def test_source_archive_holds_the_tree(shipped):
    top = os.path.basename(shipped.archive).removesuffix(".tar.gz")
    assert f"dwprobe {top.removeprefix('dwprobe-')}" in run(
        shipped.prefix / "bin/dwprobe", "--version").lines
    names = run("tar", "--quoting-style=literal", "-tf", shipped.archive).lines
    assert {name for name in names if name[-1] != "/"} == {
        f"{top}/{name}" for name in shipped.tracked}


def test_program_in_the_manual(shipped, examples):
    (source,) = re.findall(r"```c\n(.*?)```", (ROOT / "Documentation/library.md").read_text(), re.S)
    run("gcc", "-Wall", "-Werror", "-o", "registers", "-xc", "-", f"-I{shipped.prefix}/include",
        f"-L{shipped.prefix}/lib", "-ldwprobe", stdin=source, cwd=examples)
    result = run("./registers", "orders", "buy_books price count", cwd=examples,
                 env={"LD_LIBRARY_PATH": shipped.prefix / "lib"})
    assert [line.split(": ")[1] for line in result.lines] == ["price is in %si", "count is in %dx"]
