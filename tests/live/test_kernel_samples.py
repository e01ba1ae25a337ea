"""Recordings of a real kernel and its modules, read on this machine, where that kernel is not."""

import base64
import re
from collections import Counter

from harness import perf_data as perf
from harness.command import run

RECORD = """
perf record -q -N --no-bpf-event -a -e cpu-clock -F 400 -o kernel.data -- \
    busybox dd if=/dev/urandom of=/dev/null bs=64k count=200 2>/dev/null
base64 kernel.data
rm kernel.data
"""
LIST_MODULES = r"""
set -e
modprobe -d $KERNEL_ROOT -a tun dummy
cat /proc/modules
echo
grep -E ' [tT] \S+\s\[(tun|dummy)\]' /proc/kallsyms
rmmod tun dummy
"""


def symbol_address(listing, name):
    return int(re.search(rf"^(\w+) . {name}$", listing, re.M)[1], 16)


def test_kernel_counts_equal_perf_scripts(dwprobe, guest, kernel, kernel61, tmp_path):
    data = tmp_path / "perf.data"
    data.write_bytes(base64.b64decode(guest.run(RECORD).stdout))
    loaded_at = symbol_address(guest.run("grep -m1 ' _text$' /proc/kallsyms").stdout, "_text")
    slide = loaded_at - 0xffffffff81000000
    sampled = Counter(int(line, 16) - slide
                      for line in run("perf", "script", "-i", data, "-F", "ip").lines)

    # Without -k, the recorded release and build ID lead to the file.
    report = dwprobe("annotate", "-i", data, "--symfs", kernel.root, "--format=json").json()
    assert report["total_counts"] == [sampled.total()]
    hot = [row for row in report["functions"] if row["binary"] == "vmlinux" and row["symbol"]]
    assert "chacha_permute" in [row["symbol"] for row in hot[:5]]
    for row in hot[:4]:
        listing = dwprobe("annotate", "-i", data, "-k", kernel.vmlinux, "--format=json",
                          row["address"]).json()
        counts = {int(insn["address"], 16): insn["counts"][0] for insn in listing["instructions"]}
        assert counts == {address: sampled[address] for address in counts}
        assert sum(counts.values()) >= row["counts"][0] > 0

    refusal = dwprobe("annotate", "-i", data, "-k", kernel61.vmlinux, "vfs_read", status=1).stderr
    assert "is not the build that was recorded" in refusal


def test_module_code_is_placed_as_the_kernel_loads_it(dwprobe, each_guest, tmp_path):
    """One sample on each function, at the address that the kernel gives for it."""
    modules, symbols = map(str.splitlines, each_guest.run(LIST_MODULES).stdout.split("\n\n"))
    made, expected = perf.Recording(), {}
    for name, size, _, _, _, start, *_ in map(str.split, modules):
        made.map(f"[{name}]", int(start, 16), int(size), pid=-1, mode=perf.KERNEL)
    for address, _, name, module in map(str.split, symbols):
        if not name.startswith("__pfx_"):
            expected.setdefault(int(address, 16), set()).add((module.strip("[]"), name))
    for address in expected:
        made.sample(address, period=address % 2**32, mode=perf.KERNEL)

    report = dwprobe("annotate", "-i", made.write(tmp_path / "made"), "-k",
                     each_guest.kernel.vmlinux, "--format=json").json()
    found = {row["periods"][0]: (row["binary"], row["symbol"]) for row in report["functions"]}
    assert {("dummy", "dummy_xmit"), ("tun", "tun_net_xmit")} < set(found.values())
    # These lie in other sections than .text.
    assert {name for _, name in found.values()} & {"cleanup_module", "tun_cleanup"}
    assert not [names for at, names in expected.items() if found.get(at % 2**32) not in names]
