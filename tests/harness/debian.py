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

# Point releases move, so these are meta-packages.
KERNELS = {
    "6.12": ("k612", "linux-image-6.12-cloud-amd64", "amd64"),
    "6.1": ("k61", "linux-image-cloud-amd64", "amd64"),
    "6.12-arm64": ("k612-arm64", "linux-image-6.12-cloud-arm64", "arm64"),
}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other test runs out of a folder of the cache."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _apt_options(arch: str, state: Path) -> list[str]:
    settings = [f"APT::Sandbox::User={getpass.getuser()}"]
    if arch == run("dpkg", "--print-architecture").stdout.strip():
        return [f"-o{setting}" for setting in settings]
    # Another architecture gets package lists of its own, which leaves the system's alone.
    (state / "lists/partial").mkdir(parents=True)
    (state / "status").touch()
    settings += [
        f"APT::Architecture={arch}", f"APT::Architectures={arch}", f"Dir::Cache={state}",
        f"Dir::State::Lists={state}/lists", f"Dir::State::status={state}/status",
    ]
    options = [f"-o{setting}" for setting in settings]
    run("apt-get", "-qq", *options, "update")
    return options


def _unpack_one(name: str, root: Path, options: list[str], work: Path) -> None:
    package = name
    if name.startswith("linux-image-"):
        depends = run("apt-cache", *options, "depends", name).stdout
        if versioned := re.search(r"Depends: (linux-image-\S+)", depends):
            package = versioned[1]
    run("apt-get", "-qq", *options, "download", package, cwd=work, timeout=1200)
    (deb,) = work.glob("*.deb")
    run("dpkg-deb", "-x", deb, root, timeout=1200)
    deb.unlink()


def unpack(folder: str, *packages: str, arch: str = "amd64") -> Path:
    """Gives the folder of the cache in which the packages are unpacked."""
    root = CACHE / folder
    done = root / ".unpacked"
    with locked(done):
        missing = [name for name in packages if not (done / name).exists()]
        if missing:
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                options = _apt_options(arch, Path(work))
                for name in missing:
                    _unpack_one(name, root, options, Path(work))
                    (done / name).touch()
    return root


def with_dependencies(*packages: str, arch: str) -> list[str]:
    """All that installing the packages would bring to an empty machine of another architecture."""
    with tempfile.TemporaryDirectory() as work:
        options = _apt_options(arch, Path(work))
        plan = run("apt-get", *options, "-s", "--no-install-recommends", "install", *packages)
    return re.findall(r"(?m)^Inst (\S+)", plan.stdout)


@dataclass(frozen=True)
class Kernel:
    root: Path  # serves as --symfs
    release: str
    arch: str

    @property
    def image(self) -> Path:
        return self.root / f"boot/vmlinuz-{self.release}"

    @property
    def vmlinux(self) -> Path:
        return self.root / f"usr/lib/debug/boot/vmlinux-{self.release}"

    def module(self, name: str) -> Path:
        """The file that is loaded, which may be compressed."""
        return next((self.root / "lib/modules" / self.release).rglob(f"{name}.ko*"))

    def debug_module(self, name: str) -> Path:
        return next((self.root / "usr/lib/debug/lib/modules" / self.release).rglob(f"{name}.ko"))


def kernel(version: str = "6.12") -> Kernel:
    """One of KERNELS, with its debug files."""
    folder, package, arch = KERNELS[version]
    root = unpack(folder, package, f"{package}-dbg", arch=arch)
    (image,) = (root / "boot").glob("vmlinuz-*")
    release = image.name.removeprefix("vmlinuz-")
    with locked(root / ".unpacked"):
        if not (root / "lib/modules" / release / "modules.dep").exists():
            run("/sbin/depmod", "-b", root, release)
    return Kernel(root, release, arch)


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
