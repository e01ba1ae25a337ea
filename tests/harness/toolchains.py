"""Compilers for C++, Rust and Go: Debian's, and for `make matrix` those of conda-forge."""

from dataclasses import dataclass
from pathlib import Path

from .command import run
from .paths import CACHE

CXX = "-g -O2 -o prog"
CLANG = f"-std=c++20 -stdlib=libc++ -fstandalone-debug {CXX}"
GO = "build -ldflags=-B=0x0123456789abcdef -o prog"


def from_conda(name: str, packages: str) -> Path:
    root = CACHE / "toolchains" / name
    if not (root / "bin").exists():
        run("micromamba", "create", "-y", "-p", root, "-c", "conda-forge", *packages.split())
    return root


@dataclass(frozen=True)
class Toolchain:
    name: str
    compiler: str  # with its flags; {root} is where the packages are
    packages: str = ""

    def command(self, source: str) -> str:
        root = from_conda(self.name, self.packages) if self.packages else None
        return f"{self.compiler.format(root=root)} {source}"


def gcc(version: int, standard: int) -> Toolchain:
    return Toolchain(
        f"gcc{version}",
        f"{{root}}/bin/x86_64-conda-linux-gnu-g++ -std=c++{standard} -static-libstdc++ {CXX}",
        f"gxx_linux-64={version}")


def rust(version: str) -> Toolchain:
    return Toolchain(f"rust{version}", "{root}/bin/rustc -g -O -o prog", f"rust={version}")


def go(version: str) -> Toolchain:
    return Toolchain(f"go{version}", f"CGO_ENABLED=0 {{root}}/bin/go {GO}", f"go-nocgo={version}")


USUAL = {
    "c++": [Toolchain("g++", f"g++ -std=c++20 {CXX}"), Toolchain("libc++", f"clang++ {CLANG}")],
    "rust": [Toolchain("rustc", "${{RUSTC:-/usr/bin/rustc}} -g -O -o prog")],
    "go": [Toolchain("go", f"go {GO}")],
}
# Rust has changed how it returns results in 1.48, 1.61 and 1.78.
OTHERS = {
    "c++": [gcc(8, 17), gcc(16, 20), Toolchain(
        "libc++22",
        "{root}/bin/clang++ -nostdinc++ -isystem {root}/include/c++/v1 -L{root}/lib "
        f"-Wl,-rpath,{{root}}/lib {CLANG}", "clangxx=22 libcxx-devel=22")],
    "rust": [rust(version) for version in ("1.36", "1.48", "1.56", "1.77", "1.85", "1.95")],
    "go": [go("1.16"), go("1.26"),
           Toolchain("go-pie", f"go {GO} -buildmode=pie"),
           Toolchain("go-unoptimised", f"go {GO} -gcflags='-N -l'")],
}


def toolchains(language: str, with_others: bool) -> list[Toolchain]:
    return USUAL[language] + (OTHERS[language] if with_others else [])
