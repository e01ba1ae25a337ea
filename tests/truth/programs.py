"""The real programs, and how each is built and run."""

import glob
import hashlib
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import debian
from harness.command import run

INPUTS = Path(__file__).parent / "inputs"


@dataclass(frozen=True)
class Program:
    package: str  # Debian's source package; inputs/PACKAGE is copied over it
    probed: str  # globs of the sources that points are taken from
    others: str
    arguments: str = ""
    flags: str = ""
    edits: tuple[tuple[str, str, str], ...] = ()  # file, old, new
    is_held_out: bool = field(default=False, repr=False)  # no rule may be fitted to it

    @property
    def key(self) -> str:
        """Changes with all that the truth depends on."""
        inputs = [path.read_bytes() for path in sorted((INPUTS / self.package).iterdir())]
        return hashlib.sha1(repr((self, inputs)).encode()).hexdigest()[:8]

    def driver(self, compiler: str) -> list[str]:
        """The words of a C compiler's command, for the language of this program."""
        name, *flags = shlex.split(compiler)
        if ".cc" in self.others:
            name = re.sub(r"(?:(g)cc|(clang))(?=[-\d]*$)", r"\1\2++", name)
        return [name, *flags, *self.flags.split()]

    def unpack(self, root: Path) -> None:
        root.mkdir(parents=True)
        run("tar", "xf", debian.upstream_source(self.package), "--strip-components=1", cwd=root)
        shutil.copytree(INPUTS / self.package, root, dirs_exist_ok=True)
        for name, old, new in self.edits:
            text = (root / name).read_text()
            assert old in text, f"{name} no longer holds {old}"
            (root / name).write_text(text.replace(old, new))

    def build(self, root: Path, compiler: str, more: Sequence[Path] = ()) -> Path:
        """Builds once for each command line."""
        binary = root / "bin" / re.sub(r"\W+", "_", compiler).strip("_")[-80:] / "prog"
        if not binary.exists():
            binary.parent.mkdir(parents=True, exist_ok=True)
            sources = expand(root, f"{self.probed} {self.others}")
            run(*self.driver(compiler), "-g", "-w", "-o", binary, *sources, *more, "-lm",
                cwd=root, timeout=900)
        return binary

    def workload(self, root: Path, binary: Path) -> list[str]:
        """Copies the build to ./prog, so that every build has the same argv[0]."""
        (root / "prog").unlink(missing_ok=True)
        shutil.copy(binary, root / "prog")
        return ["./prog", *self.arguments.split()]


def expand(root: Path, patterns: str) -> list[str]:
    return [
        name for pattern in patterns.split() for name in sorted(glob.glob(pattern, root_dir=root))
    ]


PROGRAMS = {program.package: program for program in [
    Program("bzip2", "blocksort.c huffman.c compress.c decompress.c bzlib.c",
            "crctable.c randtable.c driver.c", "LICENSE CHANGES"),
    Program("libyaml", "src/*.c", "tests/run-dumper.c",
            "work.yaml examples/anchors.yaml examples/json.yaml examples/tags.yaml",
            "-Iinclude -DYAML_VERSION_MAJOR=0 -DYAML_VERSION_MINOR=2 -DYAML_VERSION_PATCH=5 "
            '-DYAML_VERSION_STRING="0.2.5"'),
    Program("zlib", "adler32.c crc32.c deflate.c gz*.c inf[flt]*.c trees.c zutil.c", "driver.c",
            "README", "-DHAVE_UNISTD_H"),
    # Its hashes must not depend on addresses or the time.
    Program("lua5.4", "src/l[a-t]*.c src/lundump.c src/lutf8lib.c src/l[vz]*.c", "src/lua.c",
            "work.lua", "-Dluai_makeseed(L)=7 -Dl_randomizePivot()=0",
            (("src/lstring.c", "point2uint(str) % STRCACHE_N", "(unsigned char)*str % STRCACHE_N"),
             ("src/lmathlib.c", "(lua_Unsigned)time(NULL)", "1"),
             ("src/lmathlib.c", "(lua_Unsigned)(size_t)L", "2"))),
    Program("double-conversion", "double-conversion/*.cc", "driver.cc", flags="-DNDEBUG"),
    Program("lz4", "lib/lz4.c lib/lz4hc.c lib/lz4frame.c lib/xxhash.c", "driver.c", "lib/LICENSE",
            "-Ilib"),
    Program("tinyxml2", "tinyxml2.cpp", "driver.cc"),
    Program("libtommath", "bn_mp_*.c bn_s_*.c", "bn_cutoffs.c bn_prime_tab.c driver.c", "",
            # It counts on the optimiser to drop the calls of what is not there.
            "-Wl,--unresolved-symbols=ignore-all -static"),
    Program("pugixml", "src/pugixml.cpp", "driver.cc", flags="-DNDEBUG -DPUGIXML_NO_EXCEPTIONS"),
    Program("giflib", "?gif_lib.c gifalloc.c gif_hash.c gif_font.c",
            "openbsd-reallocarray.c driver.c", "pic/treescap.gif pic/treescap-interlaced.gif",
            is_held_out=True),
    Program("libdeflate", "lib/deflate_*.c lib/utils.c", "lib/x86/cpu_features.c driver.c",
            "COPYING", "-I."),
    Program("cjson", "cJSON.c cJSON_Utils.c", "driver.c",
            "tests/inputs/test1 tests/inputs/test4 tests/inputs/test7 tests/inputs/test9",
            is_held_out=True),
]}
