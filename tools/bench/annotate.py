"""A kernel function with its source and samples, beside `perf annotate --stdio`.

Both tools read one recording, which is made in the guest so that it is of Debian's kernel.
"""

import base64
import re
from pathlib import Path

from harness import debian
from harness.command import run
from harness.guest import Guest
from harness.paths import DWPROBE
from measure import Command, measure, print_row, speedup, start_table

FUNCTION = "vfs_read"
SOURCE_TEXT = "ret = rw_verify_area(READ, file, pos, count);"
TARGET = 10
RECORD = """
perf record -q -N --no-bpf-event -e cpu-clock:k -F 1000 -o kernel.data -- \
    busybox dd if=/dev/zero of=/dev/null bs=1 count=500000 2>/dev/null
base64 kernel.data
"""


def source_as_built(kernel: debian.Kernel, work: Path) -> Path:
    """A folder from which objdump finds the source: the DWARF names a relative build folder."""
    unit = run("sh", "-c", 'eu-readelf --debug-dump=info "$0" | grep -m1 comp_dir', kernel.vmlinux)
    built_in = work / "as-built" / re.findall(r'"(.*)"', unit.stdout)[0]
    built_in.parent.mkdir(parents=True)
    built_in.symlink_to(debian.kernel_source())
    return work / "as-built"


def measure_annotate(work: Path) -> None:
    kernel, data = debian.kernel(), work / "kernel.data"
    with Guest(kernel) as guest:
        data.write_bytes(base64.b64decode(guest.run(RECORD).stdout))
    common: Command = ["annotate", "--stdio", "-i", data, "-k", kernel.vmlinux]
    ours: Command = [DWPROBE, *common, "-s", debian.kernel_source(), FUNCTION]
    # perf shows source only with objdump, and its own decoders are tried first unless told.
    peer: Command = [
        "env", "-C", source_as_built(kernel, work), "perf", *common, "--objdump=objdump", FUNCTION,
    ]
    for command in (ours, peer):
        if SOURCE_TEXT not in run(*command).stdout:
            raise RuntimeError(f"no source in the output of {command}")

    start_table(
        "A kernel function with source and samples, warm",
        "Function", "perf annotate --stdio", "dwprobe", "Memory: perf", "dwprobe",
    )
    perf, warm = measure(work, peer), measure(work, ours)
    print_row(f"`{FUNCTION}`", perf.time, speedup(perf, warm, TARGET), perf.memory, warm.memory)
