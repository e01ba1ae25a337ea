"""The first inputs of each fuzz target, made from the fixtures, and the folder that it runs in."""

import json
import subprocess
from pathlib import Path
from typing import Callable

from harness import perf_data
from harness.command import run
from harness.paths import DWPROBE, FIXTURES, TESTS
from harness.programs import Programs
from harness.toy_kernel import RELEASE, build_id, put

# Inputs that once broke a target, in a folder named after it.
REGRESSIONS = TESTS / "fuzz/regressions"

SMALL = "-shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,--build-id"
CACHE_TRAILER_SIZE = 512
COMPRESSED_RECORD = 81

SPECS = [
    "shop:sold=walk@shapes.c:3 n=node->cells[1][2]:s16 *node &pair.left total:x8[4] $vars",
    "ns::Box<int, 2>::operator()(char const*) const%return $retval->next name:string@user",
    "dir/a.c;'for (* = [0-9]*' +8(-u4(%di)):b4@2/32 @total+8 $stack3 $arg1 $comm \\\"a\" \\-7",
    "walk+0x1c/0x80 @+0x10:symbol", "./a.c:12:7:", "walk:out", "0x1139", "%sdt_shop:sale arg1",
    "memcpy@GLIBC_2.2.5 $params", "net/http.(*Server).Serve",
]
EXPRESSIONS = [
    "p->next->row[i % 16] + (unsigned char)p->bits << 2", "a ? b / c : -sizeof(T) & ~0x1fUL",
    "container_of(&p->next, struct T, next)->row:string(n - 1)", "(T *)q - p", "(u8)-x:hex(4)",
    "ntohl((*(int (*)[2])p->row)[offsetof(T, row[1]) - 16]):ip", "&p[1] >= NULL || ENOENT",
]
FILTERS = [
    "skb->len > 0x10 && !(delta == -3 || state != IDLE)", 'name == "a\\"b" || comm != "x"',
    "len & 4 && pid <= tid && cpu >= 1", "gone < 1 || len & 0xff == delta",
]
KERNEL_LISTS = """\
ffffffff81200000 T _text
ffffffff81200000 T start_kernel
ffffffff81200040 t show
ffffffff81200080 t show
ffffffff81200100 T _etext
ffffffff81300000 D total
ffffffff81400000 T _sinittext
ffffffff81400100 T _einittext
ffffffffc0001000 t toy_read\t[toy_fs]
toy_fs 4096 0 - Live 0xffffffffc0001000
kernel/fs/toy-fs.ko.xz: kernel/lib/crc.ko
"""


class Seeds:
    def __init__(self, programs: Programs) -> None:
        self._programs = programs

    def of(self, target: str) -> list[bytes]:
        return TARGETS[target](self)

    def prepare(self, folder: Path) -> Path:
        """Fills the folder in which a target runs."""
        put(folder / "program", self.program())
        put(folder / "guest/proc/sys/kernel/osrelease", RELEASE + "\n")
        put(folder / f"guest/lib/modules/{RELEASE}/modules.dep", "")
        return folder

    def program(self, flags: str = "-O2", cc: str = "gcc") -> Path:
        return self._programs.compile("fuzz/shapes.c", flags=f"{flags} {SMALL}", cc=cc)

    def _compiled(self, source: str, flags: str) -> bytes:
        return self._programs.compile(source, flags=f"{flags} {SMALL}").read_bytes()

    def dwarf(self) -> list[bytes]:
        builds = [
            ("-O2", "gcc"), ("-O2 -gdwarf-4 -fdebug-types-section", "gcc"),
            ("-O0 -gdwarf-2 -fno-asynchronous-unwind-tables", "gcc"),
            ("-O2 -gdwarf64 -flto", "gcc"), ("-O2 -ffunction-sections", "clang"),
        ]
        return [self.program(*build).read_bytes() for build in builds] + [
            self._compiled("fuzz/members.cc", "-O2")
        ]

    def markers(self) -> list[bytes]:
        return [self._compiled("markers.c", flags) for flags in ("-O2", "-O0 -g0")]

    def kernels(self) -> list[bytes]:
        folder = self._programs.build("fuzz", """
            flags='-O2 -fno-pie -mcmodel=kernel -pg -mfentry -mrecord-mcount -c kernel.c'
            link='ld --build-id -n -e start_kernel -Ttext=0xffffffff81000000 kernel.o
                --defsym _text=ADDR(.text) --defsym __fentry__=_text'
            gcc -g $flags && $link -o vmlinux
            gcc -gbtf $flags && $link -o btf
            gcc -g -DMODULE $flags && ld --build-id -r -o tables.ko kernel.o
        """)
        return [(folder / name).read_bytes() for name in ("vmlinux", "btf", "tables.ko")]

    def whole_files(self) -> list[bytes]:
        folder = self._programs.build("fuzz", f"""
            objcopy --compress-debug-sections=zlib {self.program()} zlib
            objcopy --compress-debug-sections=zlib-gnu {self.program()} zlib-gnu
            objcopy --compress-debug-sections=zstd {self.program()} zstd
            strip -o stripped {self.program()}
            objcopy --strip-debug --only-keep-debug {self.program()} symbols && xz -0 symbols
            objcopy --add-section .gnu_debugdata=symbols.xz --add-gnu-debuglink=zlib stripped mini
        """)
        names = ("zlib", "zlib-gnu", "zstd", "stripped", "mini")
        made = [(folder / name).read_bytes() for name in names]
        return made + self.dwarf() + self.markers()[:1] + self.kernels()

    def indexes(self) -> list[bytes]:
        folder = self._programs.build("fuzz", f"""
            XDG_CACHE_HOME=$PWD {DWPROBE} def -x {self.program()} 'shapes.c:22 total'
            XDG_CACHE_HOME=$PWD {DWPROBE} def -x {self.program()} 'walk nothing' || true
        """)
        return [
            bytes([part]) + next(folder.glob(f"dwprobe/*-{kind}.cache")).read_bytes()[
                :-CACHE_TRAILER_SIZE]
            for part, kind in enumerate(("functions", "globals", "files"))
        ]

    def plans(self) -> list[bytes]:
        specs = ["walk *node turns calls %di", "shapes.c:40 kind", "add pair->left scale"]
        return [(FIXTURES / "plans/version-1.json").read_bytes()] + [
            run(DWPROBE, "sites", "--format=json", "-x", self.program(), spec).stdout.encode()
            for spec in specs
        ]

    def probe_caches(self) -> list[bytes]:
        specs = ["walk node->depth node->cells[1] kind total", "walk%return $retval", "add scale"]
        return [
            f"#shop:sold={spec}\n{run(DWPROBE, 'def', '-x', self.program(), spec).stdout}".encode()
            for spec in specs
        ]

    def _sites(self) -> list[dict[str, str]]:
        plan = run(DWPROBE, "sites", "--format=json", "-x", self.program(), "walk", "add").json()
        keys = ("address", "function", "file", "inlined_at")
        return [{key: probe["sites"][0][key] for key in keys} for probe in plan["probes"]]

    def hits(self) -> list[bytes]:
        hits = [{"event": site["function"], "site": site} for site in self._sites()]
        counts = {"counts": [hit | {"count": 7} for hit in hits], "lost": 2}
        lines = "".join(f"{json.dumps(hit)}\nwhat the command printed\n" for hit in hits)
        return [lines.encode(), json.dumps(counts).encode()]

    def recordings(self) -> list[bytes]:
        base, size = 0x400000, self.program().stat().st_size
        first, second = (base + int(site["address"], 16) for site in self._sites())
        branches = [perf_data.Branch(second, first, 3), perf_data.Branch(second, second, 9, False)]
        every_field = perf_data.IDENTIFIER | 0xFFF & ~perf_data.READ
        made = []
        for recording in (perf_data.Recording(), perf_data.Recording(every_field, nr_events=2)):
            recording.map(self.program(), base, size)
            recording.map("[kernel.kallsyms]_text", 1 << 63, 4096, pid=-1, mode=perf_data.KERNEL)
            recording.sample(first, branches=branches)
            recording.fork(2, 1, time=2)
            recording.end_round()
            recording.sample(second, pid=2, time=3, event=recording.nr_events - 1)
            recording.execute(2, time=4)
            recording.sample(1 << 63, mode=perf_data.KERNEL, time=5)
            recording.build_id(self.program(), build_id(self.program()))
            made.append(recording.write(self.program().with_name("perf.data")).read_bytes())
            records = recording.build_ids_for_pipe() + b"".join(recording.records)
            made.append(recording.pipe_header() + records)
        packed = subprocess.run(["zstd"], input=records, capture_output=True, check=True).stdout
        return made + [recording.pipe_header() + perf_data.record(COMPRESSED_RECORD, packed)]


def texts(*items: str) -> Callable[[Seeds], list[bytes]]:
    return lambda _: [item.encode() for item in items]


TARGETS: dict[str, Callable[[Seeds], list[bytes]]] = {
    "spec": texts(*SPECS),
    "filter": texts(*FILTERS),
    "crash-text": texts(
        "[ 1.5] RIP: 0010:walk+0x1c/0x80 [toy 0af3]", " ? walk.cold+0x0/0x10 (P)",
        "RSP: 0018:ffffc90000013e08 R08: 0000000000000001", "x9 : 0000000000000001 sp : 0",
        "./a b/prog(walk+0x1c) [0x4011d6]", "/bin/prog[0x4011d6]", "CPU: 0 Comm: x 6.1.0 #1",
        "  #1 0x4011d6  (/bin/prog+0x11d6) (BuildId: 0af3)",
    ),
    "expression": texts(*EXPRESSIONS),
    "scan": Seeds.dwarf,
    "lines": Seeds.dwarf,
    "values": Seeds.dwarf,
    "markers": Seeds.markers,
    "code": Seeds.dwarf,
    "kernel": Seeds.kernels,
    "elf": Seeds.whole_files,
    "kernel-lists": texts(KERNEL_LISTS),
    "jit-map": texts("7f0000001000 40 LazyCompile:*add a.js:1\r\n0x7f0000001020 0x10 stub\n"),
    "index": Seeds.indexes,
    "plan": Seeds.plans,
    "probe-cache": Seeds.probe_caches,
    "perf-data": Seeds.recordings,
    "hits": Seeds.hits,
}
