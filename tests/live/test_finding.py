"""Probes land in what really runs: modules, containers, libraries, markers and bare kernels."""

import json

import pytest

from harness.command import quote
from harness.toy_kernel import build_id

# A datagram of 77 bytes is 105 with its UDP and IP headers.
SEND_DATAGRAM = "head -c 77 /dev/zero >/dev/udp/127.0.0.1/9"


def values(result):
    return [hit["args"] for hit in result.json_lines()]


def test_module_before_and_after_loading(guest):
    guest.require_bpf()  # and with it the BTF of modules
    result = guest.run(f"""
        set -e
        load() {{ modprobe -d $KERNEL_ROOT nf_conntrack enable_hooks=1; }}
        export -f load
        trap 'rmmod nf_conntrack' EXIT
        trace="dwprobe trace --format=json --symfs $KERNEL_ROOT"
        $trace -m nf_conntrack 'nf_conntrack_in skb->len' -- bash -c 'load; {SEND_DATAGRAM}' \\
            >/tmp/before
        $trace 'nf_conntrack_in skb->len' -- bash -c '{SEND_DATAGRAM}' >/tmp/after
        dwprobe trace --format=json 'nf_conntrack_in skb->len' -- bash -c '{SEND_DATAGRAM}' \\
            >/tmp/btf
        head -qn1 /tmp/before /tmp/after /tmp/btf
    """)
    assert values(result) == [{"len": 105}] * 3


def test_module_from_another_build_is_refused(guest, kernel61):
    foreign = kernel61.debug_module("nf_conntrack")
    result = guest.run(f"""
        dwprobe add --symfs $KERNEL_ROOT -m {foreign} 'nf_conntrack_in skb->len'; echo $?
        modprobe -d $KERNEL_ROOT nf_conntrack
        dwprobe add -m {foreign} 'nf_conntrack_in skb->len'; echo $?
        rmmod nf_conntrack
        grep -c nf_conntrack $TRACEFS/kprobe_events || :
    """)
    assert result.lines == ["1", "1", "0"]
    assert result.stderr.count("another build") == 2


def test_kallsyms_and_btf_alone(each_guest):
    report = each_guest.run("dwprobe debuginfo --format=json", status=1).json()
    assert report["symbols"] == {"type": "kallsyms", "origin": "k", "path": "/proc/kallsyms"}
    result = each_guest.run("""
        dwprobe trace --format=json 'vfs_read count name=file->f_path.dentry->d_name.name:string' \\
            -o /tmp/hits -- head -c 77 /etc/passwd >/dev/null && cat /tmp/hits
    """)
    assert {"count": 77, "name": "passwd"} in values(result)


def test_running_kernels_vmlinux_and_its_addresses(guest, kernel61):
    result = guest.run(f"""
        mkdir -p /tmp/stale; cd /tmp/stale; ln -sf {kernel61.vmlinux} vmlinux
        dwprobe debuginfo --format=json --symfs $KERNEL_ROOT | tr -d '\\n'; echo
        dwprobe where --symfs $KERNEL_ROOT 0x$(grep -m1 ' vfs_read$' /proc/kallsyms | cut -c-16)
    """)
    report = json.loads(result.lines[0])
    assert report["chosen"]["path"] == str(guest.kernel.vmlinux)
    assert [t["path"] for t in report["tried"] if t["result"] == "mismatch"] == ["./vmlinux"]
    assert "fs/read_write.c" in result.stdout


def test_malloc_in_glibc(guest, programs):
    prog = programs.compile("search/allocate.c", flags="-O0")
    result = guest.run(f"dwprobe trace --format=json -x libc 'malloc bytes' -- {prog}")
    assert {"bytes": 12345} in values(result)


def test_process_in_another_mount_namespace(guest, programs):
    built = programs.build("search", """
        gcc -g -O2 -o prog prog.c; objcopy --only-keep-debug prog prog.debug; strip prog
    """)
    number = build_id(built / "prog")
    result = guest.run(f"""
        mkdir -p /tmp/box; mkfifo /tmp/box.in /tmp/box.out
        unshare -m sh -ec '
            mount -t tmpfs box /tmp/box; mount -t tmpfs debug /usr/lib/debug
            mkdir -p /usr/lib/debug/.build-id/{number[:2]}
            cp {built}/prog.debug /usr/lib/debug/.build-id/{number[:2]}/{number[2:]}.debug
            cp {built}/prog "/tmp/box/my prog"; exec "/tmp/box/my prog"
        ' </tmp/box.in >/tmp/box.out &
        pid=$!
        exec 7>/tmp/box.in 8</tmp/box.out; read -r _ <&8
        weigh() {{
            dwprobe add -p $pid "box:$1=$2" >&2; echo 1 >$TRACEFS/events/box/enable
            echo $3 >&7; read -r _ <&8
            grep -o 'grams=.*' $TRACEFS/trace; echo 0 >$TRACEFS/events/box/enable
            dwprobe del 'box:*' >&2
        }}
        weigh inside 'weigh grams' 41
        rm "/proc/$pid/root/tmp/box/my prog"
        weigh deleted 'weigh grams' 42
        dwprobe def -p $pid 'malloc bytes' | grep -o 'bytes=.*'
        cp {built}/prog /proc/$pid/root/tmp/box/copy
        dwprobe def -x /proc/$pid/root/tmp/box/copy "weigh grams" | grep -o "root.tmp.box.copy"
        exec 7>&-; wait $pid; rm /tmp/box.in /tmp/box.out
    """)
    assert result.lines == ["grams=41", "grams=42", "bytes=%di:x64", "root/tmp/box/copy"]


@pytest.mark.parametrize("backend", ["tracefs", "bpf"])
def test_markers(guest, programs, backend):
    prog = programs.compile("markers.c")
    specs = ["%sdt_shop:sale item=arg1:string change=arg2 arg3", "%close"]
    expected = [{"item": "rope", "change": -3, "arg3": 7},
                {"item": "nails", "change": -4, "arg3": 7}, {"arg1": -18}]
    if backend == "bpf":
        specs.append("%stock left=arg1")
        expected.insert(2, {"left": 30})
    result = guest.run(quote("dwprobe", "trace", "--format=json", f"--backend={backend}",
                             "-x", prog, *specs, "--", prog))
    assert values(result) == expected
