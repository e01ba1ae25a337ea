"""Tiny stand-ins for a kernel, its module and a guest's /proc and /sys."""

import re
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

from .command import run
from .programs import Programs

RELEASE = "9.9.9-toy"
MODULE_PATH = f"lib/modules/{RELEASE}/kernel/fs/toy-fs.ko"
TEXT_START = 0xFFFFFFFF81000000


def build_id(path: Path) -> str:
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", path, status=None).stdout)
    assert found, f"{path} has no build ID"
    return found[1]


def put(path: Path, contents: Path | str | bytes) -> Path:
    """Makes a file, and its folders, from another file or from text or bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(contents, Path):
        shutil.copy(contents, path)
    else:
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def build_id_note(path: Path) -> bytes:
    """What /sys shows for a kernel or a module."""
    number = bytes.fromhex(build_id(path))
    return struct.pack("<III4s", 4, len(number), 3, b"GNU") + number


@dataclass(frozen=True)
class ToyKernel:
    vmlinux: Path
    module: Path  # without DWARF
    debug_module: Path

    @staticmethod
    def build(programs: Programs, flags: str = "", release: str = RELEASE) -> "ToyKernel":
        compile_ = f"""gcc -g -O2 -fno-pie -mcmodel=kernel {flags} '-DRELEASE="{release}"'"""
        ftrace = "-pg -mfentry -mrecord-mcount"
        folder = programs.build("search", f"""
            {compile_} -c kernel.c
            ld --build-id -e start_kernel -Ttext={TEXT_START:#x} --defsym '_text=ADDR(.text)' \\
                -o vmlinux kernel.o
            {compile_} {ftrace} -DMODULE -c kernel.c
            ld --build-id -r -o debug.ko kernel.o
            strip --strip-debug -o toy-fs.ko debug.ko
        """)
        return ToyKernel(folder / "vmlinux", folder / "toy-fs.ko", folder / "debug.ko")

    def addresses(self, slide: int = 0) -> dict[str, int]:
        """Of the kernel's code, once it is moved by `slide`."""
        rows = [line.split() for line in run("nm", "-n", self.vmlinux).lines]
        return {name: int(address, 16) + slide for address, kind, name in rows if kind in "tT"}

    def kallsyms(self, slide: int = 0) -> str:
        return "".join(f"{at:016x} T {name}\n" for name, at in self.addresses(slide).items())

    def mount(self, root: Path, module_at: int | None = None) -> Path:
        """Fills in the /proc and /sys of a guest that runs it, and maybe has the module loaded."""
        symbols = self.kallsyms(0x200000)
        put(root / "proc/sys/kernel/osrelease", RELEASE + "\n")
        put(root / "sys/kernel/notes", build_id_note(self.vmlinux))
        put(root / "proc/modules", f"toy_fs 4096 0 - Live {module_at:#x}\n" if module_at else "")
        if module_at:
            put(root / "sys/module/toy_fs/notes/.note.gnu.build-id", build_id_note(self.module))
            for line in run("nm", "-n", "--defined-only", self.module).lines:
                offset, _, name = line.split()
                if name in ("toy_read", "show"):
                    symbols += f"{module_at + int(offset, 16):016x} t {name}\t[toy_fs]\n"
        put(root / "proc/kallsyms", symbols)
        return root
