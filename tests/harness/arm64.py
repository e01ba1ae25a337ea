"""Builds for arm64 on this machine: programs to probe, and dwprobe itself."""

import functools
import os
from pathlib import Path

from . import debian
from .command import run
from .paths import BUILD, CACHE, ROOT
from .programs import Case, Programs
from .toolchains import from_conda

VERSION = "6.12-arm64"
TRIPLET = "aarch64-linux-gnu"
CLANG_FLAGS = f"--target={TRIPLET} -fuse-ld=lld -Qunused-arguments"
RUST_TARGET = "aarch64-unknown-linux-gnu"
GNU_TOOLS = ["gcc", "g++", "ld", "objcopy", "objdump", "strip", "dwp"]


@functools.cache
def cross(programs: Programs) -> Programs:
    """The same, but with compilers for arm64 under the usual names."""
    modern = CACHE / "toolchains/rust-arm64"
    commands = {name: f"{TRIPLET}-{name}" for name in GNU_TOOLS} | {
        "clang": f"clang {CLANG_FLAGS}",
        "clang++": f"clang++ {CLANG_FLAGS}",
        "go": "env GOARCH=arm64 go",
        "rustc": f"{modern}/bin/rustc --target={RUST_TARGET} -Clinker={TRIPLET}-gcc",
    }
    return programs.with_tools(commands)


def prepare(with_rust: bool) -> None:
    """All that the live tests need to run on arm64."""
    if with_rust:
        from_conda("rust-arm64", f"rust=1.85 rust-std-{RUST_TARGET}=1.85")
    debian.arm64_userland("libc6-dbg")
    build_dwprobe("dwprobe")


def cases() -> list[Case]:
    """All but the one whose source names an x86 extension."""
    return [case for case in Case.all() if case.name != "ifunc-resolver-not-body"]


def sysroot() -> Path:
    """Adds the libraries of the build to the arm64 guest's own files."""
    lines = (ROOT / "tools/build/libraries").read_text().splitlines()
    wanted = [line.split()[0] for line in lines if line and not line.startswith("#")]
    needed = debian.with_dependencies(*wanted, "libcmocka-dev", arch="arm64")
    root = debian.arm64_userland(*(name for name in needed if "lib" in name))
    for link in root.glob(f"usr/lib/{TRIPLET}/*.so"):
        if link.is_symlink() and link.readlink().is_relative_to("/lib"):
            target = root / link.readlink().relative_to("/")
            link.unlink()
            link.symlink_to(target)
    return root


def build_dwprobe(*files: str) -> Path:
    """Makes files of the build folder, which it gives. That is on the arm64 guest's PATH."""
    root, folder = sysroot(), BUILD / "arm64"
    libraries = f"{root}/usr/lib/{TRIPLET}"
    run(
        "make", "-s", f"-j{os.cpu_count()}", f"O={folder}", "WERROR=1",
        f"CC={TRIPLET}-gcc", f"AR={TRIPLET}-ar", f"CPPFLAGS=--sysroot={root}",
        f"LDFLAGS=--sysroot={root} -L{libraries} -Wl,-rpath-link,{libraries}:{root}/lib/{TRIPLET}",
        *(folder / name for name in files), cwd=ROOT, timeout=3600,
        env={
            "PKG_CONFIG_SYSROOT_DIR": str(root),
            "PKG_CONFIG_LIBDIR": f"{libraries}/pkgconfig:{root}/usr/share/pkgconfig",
        },
    )
    return folder
