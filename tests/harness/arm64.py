"""Builds for arm64 on this machine: programs to probe, and dwprobe itself."""

import os
import re
from pathlib import Path

from . import debian
from .command import run
from .paths import BUILD, CASES, ROOT
from .programs import Case, Programs

VERSION = "6.12-arm64"
TRIPLET = "aarch64-linux-gnu"
CLANG_FLAGS = f"--target={TRIPLET} -fuse-ld=lld"


def compile_program(programs: Programs, *sources: str | Path, cc: str, flags: str) -> Path:
    """`cc` is gcc, g++, clang or clang++."""
    if cc.startswith("clang"):
        return programs.compile(*sources, cc=cc, flags=f"{CLANG_FLAGS} {flags}")
    return programs.compile(*sources, cc=f"{TRIPLET}-{cc}", flags=flags)


def cases() -> list[Case]:
    """All but the one whose source names an x86 extension, and Rust's, which need its library."""
    return [case for case in Case.all()
            if case.name != "ifunc-resolver-not-body" and "rustc" not in case.build]


def build_case(programs: Programs, case: Case) -> Path:
    script = re.sub(r"(^|&& )(gcc|g\+\+|objcopy|strip|dwp) ", rf"\1{TRIPLET}-\2 ", case.build)
    script = script.replace("go build", "GOARCH=arm64 go build")
    return programs.build(CASES / case.name, script.replace("clang ", f"clang {CLANG_FLAGS} "))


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
