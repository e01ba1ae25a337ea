"""Real inputs: Debian packages, unpacked once into the cache and never installed."""

import fcntl
import getpass
import re
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from .command import run
from .paths import CACHE

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


@dataclass(frozen=True)
class KernelSource:
    folder: str
    package: str
    arch: str = "amd64"
    suite: str | None = None  # another Debian release than this machine's
    has_debuginfo: bool = True


# Point releases move, so these are meta-packages. 6.18.15 stays, for the fixes that it lacks.
KERNELS = {
    "5.10": KernelSource("k510", "linux-image-cloud-amd64", suite="bullseye"),
    "6.1": KernelSource("k61", "linux-image-cloud-amd64"),
    "6.12": KernelSource("k612", "linux-image-6.12-cloud-amd64"),
    "6.18.15": KernelSource(
        "k61815", "linux-image-6.18.15+deb13-cloud-amd64", suite="trixie-backports",
        has_debuginfo=False,
    ),
    "7.x": KernelSource("k7", "linux-image-cloud-amd64", suite="trixie-backports"),
    "6.12-arm64": KernelSource("k612-arm64", "linux-image-6.12-cloud-arm64", "arm64"),
}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other test runs out of a folder of the cache."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _mirror() -> str:
    """The Debian archive that this machine's apt is set to use."""
    targets = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    return targets.lines[0]


def _apt_options(arch: str, state: Path, suite: str | None = None, kind: str = "deb") -> list[str]:
    settings = [f"APT::Sandbox::User={getpass.getuser()}"]
    if not suite and arch == run("dpkg", "--print-architecture").stdout.strip():
        return [f"-o{setting}" for setting in settings]
    # Another architecture or release gets package lists of its own, and leaves the system's alone.
    (state / "lists/partial").mkdir(parents=True)
    (state / "status").touch()
    settings += [
        f"APT::Architecture={arch}", f"APT::Architectures={arch}", f"Dir::Cache={state}",
        f"Dir::State::Lists={state}/lists", f"Dir::State::status={state}/status",
    ]
    if suite:
        line = f"{kind} [signed-by={KEYRING}] {_mirror()} {suite} main\n"
        (state / "sources.list").write_text(line)
        settings += [
            f"Dir::Etc::SourceList={state}/sources.list", "Dir::Etc::SourceParts=-",
            "Acquire::Check-Valid-Until=false",
        ]
    options = [f"-o{setting}" for setting in settings]
    run("apt-get", "-qq", *options, "update")
    return options


def _with_parts(name: str, options: list[str]) -> list[str]:
    """A kernel's files lie in the packages that it depends on, and from 7.0 in several."""
    if not name.startswith("linux-image-"):
        return [name]
    depends = run("apt-cache", *options, "depends", name).stdout
    parts = re.findall(r"Depends: (linux-(?:image|binary|modules|base)-\d\S+)", depends)
    return [name, *(package for part in parts for package in _with_parts(part, options))]


def _unpack_one(name: str, root: Path, options: list[str], work: Path) -> None:
    run("apt-get", "-qq", *options, "download", *_with_parts(name, options), cwd=work, timeout=1200)
    for deb in work.glob("*.deb"):
        run("dpkg-deb", "-x", deb, root, timeout=1200)
        deb.unlink()


def unpack(folder: str, *packages: str, arch: str = "amd64", suite: str | None = None) -> Path:
    """Gives the folder of the cache in which the packages are unpacked."""
    root = CACHE / folder
    done = root / ".unpacked"
    with locked(done):
        missing = [name for name in packages if not (done / name).exists()]
        if missing:
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                options = _apt_options(arch, Path(work), suite)
                for name in missing:
                    _unpack_one(name, root, options, Path(work))
                    (done / name).touch()
    return root


def upstream_source(package: str) -> Path:
    """The authors' own archive of a source package of Debian 12."""
    folder, pattern = CACHE / "upstream", f"{package}_*.orig.tar.*[z2]"
    with locked(folder):
        if not any(folder.glob(pattern)):
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                options = _apt_options("amd64", Path(work), "bookworm", "deb-src")
                run("apt-get", "-qq", *options, "source", "--download-only", package,
                    cwd=Path(work))
                (archive,) = Path(work).glob(pattern)
                archive.rename(folder / archive.name)
    return next(folder.glob(pattern))


def with_dependencies(*packages: str, arch: str = "amd64", suite: str | None = None) -> list[str]:
    """All that the packages would bring to an empty machine of another architecture or release."""
    with tempfile.TemporaryDirectory() as work:
        options = _apt_options(arch, Path(work), suite)
        plan = run("apt-get", *options, "-s", "--no-install-recommends", "install", *packages)
    return re.findall(r"(?m)^Inst (\S+)", plan.stdout)


class Lacks(Exception):
    """The kernel does not have what a test is about. Only `make matrix` lets that pass."""


@dataclass(frozen=True)
class Kernel:
    root: Path  # serves as --symfs
    release: str
    arch: str

    @property
    def image(self) -> Path:
        in_boot = self.root / f"boot/vmlinuz-{self.release}"
        return in_boot if in_boot.exists() else self.root / f"lib/modules/{self.release}/vmlinuz"

    @property
    def vmlinux(self) -> Path:
        return self._debug_root() / f"boot/vmlinux-{self.release}"

    @property
    def has_debuginfo(self) -> bool:
        return (self.root / "usr/lib/debug").exists()

    def _debug_root(self) -> Path:
        if not self.has_debuginfo:
            raise Lacks("debuginfo")
        return self.root / "usr/lib/debug"

    def module(self, name: str) -> Path:
        """The file that is loaded, which may be compressed."""
        return next((self.root / "lib/modules" / self.release).rglob(f"{name}.ko*"))

    def debug_module(self, name: str) -> Path:
        return next((self._debug_root() / "lib/modules" / self.release).rglob(f"{name}.ko"))


def kernel(version: str = "6.12") -> Kernel:
    """One of KERNELS, with its debug files if Debian still serves them."""
    source = KERNELS[version]
    packages = [source.package] + [f"{source.package}-dbg"] * source.has_debuginfo
    root = unpack(source.folder, *packages, arch=source.arch, suite=source.suite)
    with locked(root / ".unpacked"):
        if not (root / "lib").exists():
            (root / "lib").symlink_to("usr/lib")
        (release,) = (folder.name for folder in (root / "lib/modules").iterdir())
        if not (root / "lib/modules" / release / "modules.dep").exists():
            run("/sbin/depmod", "-b", root, release)
    return Kernel(root, release, source.arch)


def arm64_userland(*more: str) -> Path:
    """Enough for the scripts of an arm64 guest, and for C and C++ programs."""
    return unpack(
        "arm64-root", "busybox-static", "bash-static", "libc6", "libgcc-s1", "libstdc++6",
        *more, arch="arm64",
    )


def kernel_source() -> Path:
    """The source tree of 6.12, without the large folders that no test reads."""
    root = unpack("src", "linux-source-6.12")
    tree = root / "linux-source-6.12"
    with locked(root / ".unpacked"):
        if not (root / ".unpacked/tree").exists():
            left_out = [f"--exclude={tree.name}/{name}" for name in ("drivers", "sound")]
            archive = root / f"usr/src/{tree.name}.tar.xz"
            run("tar", "-C", root, "-I", "xz -T0", *left_out, "-xf", archive, timeout=1200)
            (root / ".unpacked/tree").touch()
    return tree


def newest_bpftrace() -> list[str]:
    """The words that run the one of Debian's unstable release, with its own libraries."""
    root = CACHE / "sid-bpftrace"
    if not (root / ".unpacked/bpftrace").exists():
        libraries = [name for name in with_dependencies("bpftrace", suite="sid") if "lib" in name]
        unpack(root.name, *libraries, "bpftrace", suite="sid")
    folder = root / "usr/lib/x86_64-linux-gnu"
    return [f"{folder}/ld-linux-x86-64.so.2", "--library-path", str(folder),
            f"{root}/usr/bin/bpftrace"]
