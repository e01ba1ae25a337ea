"""An emulated machine that boots a Debian kernel and runs scripts as root.

The guest has no network. It sees this machine's files read-only, and has its own /tmp and /run.
It keeps what it has read, so give a changed file a new name.
"""

import lzma
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Callable, Sequence

from .command import Result, decode, quote, run
from .debian import Kernel, Lacks, arm64_userland
from .paths import BUILD, CACHE, ROOT

BOOT_TIMEOUT = 300
MEMORY = "3G"
# Where a build for tools/build/coverage leaves its counts.
COUNTS = "/run/counts"
MODULES = ("virtio_pci", "virtio_console", "virtiofs")


@dataclass(frozen=True)
class Machine:
    qemu: tuple[str, ...]
    console: str
    build: Path  # holds the dwprobe that runs there
    # The root of the programs and libraries that stand in for this machine's, if those cannot run.
    userland: Callable[[], Path] | None = None


MACHINES = {
    "amd64": Machine(("qemu-system-x86_64", "-cpu", "max"), "ttyS0", BUILD),
    # The standard algorithm for pointer authentication is far too slow to emulate.
    "arm64": Machine(
        ("qemu-system-aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on,sve=off"),
        "ttyAMA0", BUILD / "arm64", arm64_userland,
    ),
}


class GuestError(Exception):
    """The guest did not boot, hung or crashed."""


class Guest:
    """Boots when first used, and again after a failure. `shared` folders may lie under /tmp."""

    def __init__(self, kernel: Kernel, shared: Sequence[Path] = (), cpus: int = 2) -> None:
        self.kernel = kernel
        self._machine = MACHINES[kernel.arch]
        self._shared = [ROOT, BUILD, CACHE, *shared]
        self._cpus = cpus
        self._running = ExitStack()
        self._work = Path()
        self._link: tuple[socket.socket, BinaryIO] | None = None

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *_: object) -> None:
        if self._link and (folder := os.environ.get("DWPROBE_GUEST_COUNTS")):
            counts = self.run(f"mkdir -p {COUNTS}; tar -C {COUNTS} -c . | base64").stdout
            own = Path(tempfile.mkdtemp(dir=folder))
            run("sh", "-c", "base64 -d | tar -x", stdin=counts, cwd=own)
        self.stop()

    def run(
        self, script: str, status: int | None = 0, cwd: Path | None = None, timeout: float = 300
    ) -> Result:
        """Runs bash text and checks its exit status, unless `status` is None.

        The script finds dwprobe on its PATH, and has $VMLINUX, $KERNEL_ROOT and $TRACEFS.
        """
        prologue = self._prologue(script, cwd or Path("/tmp"))
        request = (prologue + script).encode(errors="surrogateescape")
        try:
            link, answers = self._link or self._boot()
            link.settimeout(timeout)
            link.sendall(b"%d\n" % len(request) + request)
            code, out_size, err_size = map(int, answers.readline().split())
            result = Result(
                script, code, decode(answers.read(out_size)), decode(answers.read(err_size))
            )
        except (OSError, ValueError) as error:
            logs = [self._work / name for name in ("log", "console")]
            tails = [decode(log.read_bytes()[-6000:]) for log in logs if log.exists()]
            self.stop()
            raise GuestError("\n".join([f"no answer ({error}) to: {script}", *tails])) from None
        if "the BPF backend needs Linux" in result.stderr:
            raise Lacks("BPF")
        if status == 0 and code != 0 and "[needs-bpf]" in result.stderr:
            self.require_bpf()
        return result.expect(status)

    def require_bpf(self) -> None:
        """For a test that would otherwise wait for a tracer that cannot start."""
        if [int(part) for part in self.kernel.release.split(".")[:2]] < [6, 0]:
            raise Lacks("BPF")

    def stop(self) -> None:
        self._link = None
        self._running.close()

    def _prologue(self, script: str, cwd: Path) -> str:
        variables = {
            "PATH": f"{self._machine.build}:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": "/tmp",
            "VMLINUX": self.kernel.vmlinux if "VMLINUX" in script else "",
            "KERNEL_ROOT": self.kernel.root,
            "TRACEFS": "/sys/kernel/tracing",
            "GCOV_PREFIX": COUNTS,
        }
        exports = quote("export", *(f"{name}={value}" for name, value in variables.items()))
        return f"{exports}; {quote('cd', cwd)} || exit; "

    def _boot(self) -> tuple[socket.socket, BinaryIO]:
        self._work = Path(self._running.enter_context(tempfile.TemporaryDirectory()))
        link, guest_end = socket.socketpair()
        self._running.enter_context(link)
        with guest_end, socket.socket(socket.AF_UNIX) as files:
            files.bind(str(self._work / "files"))
            files.listen()
            self._start(self._file_server(files), files)
            self._start(self._emulator(guest_end), guest_end)
        link.settimeout(BOOT_TIMEOUT)
        answers = self._running.enter_context(link.makefile("rb"))
        if answers.readline() != b"ready\n":
            raise OSError("the guest did not boot")
        self._link = (link, answers)
        return self._link

    def _start(self, argv: list[str], passed: socket.socket) -> None:
        with open(self._work / "log", "ab") as log:
            process = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[passed.fileno()]
            )
        self._running.callback(process.wait)
        self._running.callback(process.kill)

    @staticmethod
    def _file_server(listener: socket.socket) -> list[str]:
        # The server must be root, if only in a user namespace.
        as_root = ["unshare", "--map-root-user"] if os.geteuid() else []
        return [
            *as_root, "/usr/lib/qemu/virtiofsd", f"--fd={listener.fileno()}",
            "--rlimit-nofile=0" if as_root else "-f", "-o", "source=/,cache=always,sandbox=chroot",
        ]

    def _emulator(self, link: socket.socket) -> list[str]:
        return [
            *self._machine.qemu,
            # With a thread per CPU, QEMU 7 can run stale code after the kernel patches a probe in.
            "-accel", "tcg,thread=single", "-smp", str(self._cpus), "-m", MEMORY,
            "-nodefaults", "-display", "none", "-no-reboot", "-nic", "none",
            "-object", f"memory-backend-memfd,id=ram,size={MEMORY},share=on",
            "-numa", "node,memdev=ram",
            "-chardev", f"socket,id=files,path={self._work}/files",
            "-device", "vhost-user-fs-pci,chardev=files,tag=host",
            "-chardev", f"socket,id=link,fd={link.fileno()}",
            "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=link,nr=1",
            "-serial", f"file:{self._work}/console",
            "-kernel", str(self.kernel.image), "-initrd", str(self._make_initrd()),
            "-append", f"console={self._machine.console} quiet panic=-1 mitigations=off",
        ]

    def _make_initrd(self) -> Path:
        tree = self._work / "initrd"
        (tree / "bin").mkdir(parents=True)
        userland = self._machine.userland() if self._machine.userland else Path("/")
        shutil.copy(userland / "bin/busybox", tree / "bin")
        if self._machine.userland:
            (tree / "userland").write_text(f"{userland}\n")
        shutil.copy(Path(__file__).with_name("init"), tree)
        hidden = sorted({path for path in self._shared if Path("/tmp") in path.parents})
        (tree / "shared").write_text("".join(f"{path}\n" for path in hidden))
        self._copy_modules(tree / "modules")
        run("sh", "-c", "find . | cpio -o -H newc --quiet >../initrd.cpio", cwd=tree)
        return self._work / "initrd.cpio"

    def _copy_modules(self, folder: Path) -> None:
        """Those that the kernel does not have built in, numbered in load order."""
        folder.mkdir()
        steps = run(
            "/sbin/modprobe", "-d", self.kernel.root, "-S", self.kernel.release, "-a",
            "--show-depends", *MODULES,
        ).lines
        paths = [step.split(" ", 1)[1].strip() for step in steps if step.startswith("insmod ")]
        for number, path in enumerate(dict.fromkeys(paths)):
            data = Path(path).read_bytes()
            (folder / f"{number:02}.ko").write_bytes(
                lzma.decompress(data) if path.endswith(".xz") else data
            )
