"""`dwprobe complete`, and the scripts that bring it to bash and zsh."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from harness.command import quote, run
from harness.paths import BUILD, ROOT
from harness.programs import line_of

SCRIPTS = ROOT / "tools/completion"
PARCELS = "plans/parcels.c"

# Ctrl-T shows the line between marks, and clears it.
SHELLS = {
    "bash": (
        ["bash", "--norc", "--noprofile", "-i"],
        f"""source {quote(SCRIPTS / "dwprobe.bash")}
        bind -x '"\\C-t": printf "<%s%s>>\\n" "<" "$READLINE_LINE"; READLINE_LINE='""",
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        f"""fpath=({quote(SCRIPTS)} $fpath); autoload -U compinit; compinit -u -D
        show() {{ zle -I; printf "<%s%s>>\\n" "<" "$BUFFER"; BUFFER=; }}
        bindkey -e; zle -N show; bindkey '^T' show; unsetopt automenu""",
    ),
}


@pytest.fixture(scope="module")
def folder(programs, tmp_path_factory):
    path = tmp_path_factory.mktemp("completion")
    shutil.copy(programs.compile(PARCELS), path / "parcels")
    shutil.copy(programs.compile(PARCELS), path / "with blank")
    shutil.copy(programs.compile("shelves.cc", flags="-O0"), path / "shelves")
    shutil.copy(programs.compile("markers.c"), path / "markers")
    (path / "sources").mkdir()
    (path / "sources.txt").touch()
    return path


@pytest.fixture
def offers(dwprobe, folder):
    def ask(line, **env):
        answer = dwprobe("complete", f"dwprobe {line}", cwd=folder, env=env).lines
        return [candidate.split("\t")[0] for candidate in answer[2:]]
    return ask


class Terminal:
    def __init__(self, shell, folder):
        argv, setup = SHELLS[shell]
        self._keyboard, screen = pty.openpty()
        self._process = subprocess.Popen(
            argv, stdin=screen, stdout=screen, stderr=screen, cwd=folder, start_new_session=True,
            env=os.environ | {
                "PATH": f"{BUILD}:{os.environ['PATH']}", "HOME": str(folder), "TERM": "vt100",
                "INPUTRC": "/dev/null", "HISTFILE": "/dev/null", "COLUMNS": "200",
            },
        )
        os.close(screen)
        (folder / f".{shell}").write_text(setup)
        self._send(f"source ~/.{shell}; unexported=parcels; PS1='<''<ready>''>'\n")

    def _send(self, keys, end="<<ready>>"):
        os.write(self._keyboard, keys.encode())
        shown = ""
        while not re.search(end, shown):
            assert select.select([self._keyboard], [], [], 60)[0], shown
            shown += os.read(self._keyboard, 65536).decode()
        return shown

    def type(self, keys):
        """Gives the line after those keys, and all that was shown."""
        line = r"<<(dwprobe[^\r\n]*)>>\r?\n"
        shown = self._send(f"dwprobe {keys}\x14", line + r"[\s\S]*<<ready>>")
        return re.search(line, shown)[1].removeprefix("dwprobe "), shown

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._keyboard)


@pytest.fixture(scope="module", params=SHELLS)
def terminal(request, folder):
    opened = Terminal(request.param, folder)
    yield opened
    opened.close()


@pytest.mark.parametrize("keys, line", [
    ("debu\t", "debuginfo "),
    ("def --max-p\t", "def --max-probes "),
    ("def --format=boo\t", "def --format=bootconfig "),
    ("def --format boo\t", "def --format bootconfig "),
    ("def -x parc\t", "def -x parcels "),
    ("def --exec=parc\t", "def --exec=parcels "),
    ("def -s sou\t", "def -s sources/"),
    ("def -x parcels wei\t", "def -x parcels weigh"),
    ("def -x $unexported wei\t", "def -x $unexported weigh"),
    ("def -x ~/parcels wei\t", "def -x ~/parcels weigh"),
    ("def -x with\\ blank g:e=forg\t%\t", "def -x with\\ blank g:e=forget%return"),
    ("def -x parcels forget@par\t:4\t", "def -x parcels forget@parcels.c:4"),
    ("def -x parcels parcels.c:3\t", "def -x parcels parcels.c:3"),
    ("def -x parcels 'shi\t do\t pa\t->ne\t->la\t:st\t'",
     "def -x parcels 'ship dock parcel->next->label:string'"),
    ('def -x parcels "ship:2 \\$pa\t', 'def -x parcels "ship:2 \\$params'),
    ("def -x parcels ship\\ parcel-\\>zo\t", "def -x parcels ship\\ parcel-\\>zone"),
    ("def -x shelves depot::Sh\t", "def -x shelves depot::Shelf::stock"),
    ("def -x shelves depot::tw\t", "def -x shelves depot::twice\\<int\\>"),
    ("def -x shelves 'Shelf:\t this->wei\t", "def -x shelves 'Shelf::stock this->weight"),
    ("def -x markers %sdt_shop:cl\t", "def -x markers %sdt_shop:close"),
    ("probe -x parcels -V 'stam\t", "probe -x parcels -V 'stamp"),
    ("trace -x parcels ship -- sha224s\t", "trace -x parcels ship -- sha224sum "),
    ("def -x missing shi\t", "def -x missing shi"),
    ("def -x parcels wei --strict" + "\x02" * 9 + "\t", "def -x parcels weigh --strict"),
])
def test_a_real_shell_completes(terminal, keys, line):
    assert terminal.type(keys)[0] == line


def test_a_real_shell_lists_only_the_last_part(terminal):
    line, shown = terminal.type("def -x parcels 'ship parcel->s\t\t")
    assert line == "def -x parcels 'ship parcel->s"
    assert re.search(r"(?<!>)\bservice\s+size\b", shown)


def test_every_command_and_option_of_the_help_is_offered(dwprobe, offers):
    commands = re.findall(r"^  (\w+)  +\w", dwprobe("--help").stdout, re.M)
    assert offers("") == sorted(commands) and "probe" in commands
    for command in commands:
        options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", dwprobe(command, "-h").stdout, re.M)
        assert sorted(offers(f"{command} --")) == sorted(options), command


def test_lines_are_those_with_code(offers):
    counted = line_of(PARCELS, "/* counted */")
    assert str(counted) in offers("lines -x parcels parcels.c:")
    assert str(line_of(PARCELS, "int shipped")) not in offers("lines -x parcels parcels.c:")
    assert str(counted - line_of(PARCELS, "long ship(")) in offers("def -x parcels ship:")


def test_variables_are_those_of_the_point(offers):
    assert offers("def -x parcels 'ship ") == ["dock", "parcel"]
    assert offers("def -x parcels 'ship n=shipp") == ["shipped"]
    assert offers("def -x shelves 'stock:2 this->w") == ["weight", "width"]
    assert offers("def -x shelves 'stock:2 n=(1 + ((Shelf *)this)->w") == ["weight", "width"]
    assert "$retval" in offers("def -x parcels 'ship%return $")
    assert "$retval" not in offers("def -x parcels 'ship $")


def test_names_beyond_ascii(offers, programs):
    prog = programs.compile("typed/src/sizes.c")
    assert offers(f"def -x {prog} grö") == ["größe"]
    assert offers(f"def -x {prog} 'größe zäh") == ["zähler"]
    assert offers(f"def -x {prog} 'größe p->hö") == ["höhe"]


def test_make_install_puts_the_scripts_where_shells_look(tmp_path):
    make = ["make", "-s", "-C", ROOT, "-o", "all", f"O={BUILD}", f"DESTDIR={tmp_path}"]
    run(*make, "install", "prefix=/usr", "LOWDOWN=none")
    for script, path in (
        ("dwprobe.bash", "bash-completion/completions/dwprobe"),
        ("_dwprobe", "zsh/site-functions/_dwprobe"),
    ):
        assert (tmp_path / "usr/share" / path).read_text() == (SCRIPTS / script).read_text()
    run(*make, "uninstall", "prefix=/usr")
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == []


def test_the_kernel_and_module_on_the_line_are_used(offers, kernel):
    where = {"V": kernel.vmlinux, "M": kernel.debug_module("fat")}
    assert offers("def -k $V pskb_may_pull_r", **where) == ["pskb_may_pull_reason"]
    assert offers("def -k $V fs/read_w", **where) == ["fs/read_write.c:"]
    assert offers("vars -m ${M} fat_search_l", **where) == ["fat_search_long"]


def test_nothing_on_the_line_is_run_or_written(dwprobe, folder):
    dwprobe("complete", "dwprobe def -o out -x parcels --in $(touch ran) shi", cwd=folder)
    assert not (folder / "out").exists() and not (folder / "ran").exists()


def test_debuginfod_serves_only_what_it_has_fetched(dwprobe, offers, folder, tmp_path):
    (build_id,) = re.findall(r"Build ID: (\w+)", run("readelf", "-n", folder / "parcels").stdout)
    served = tmp_path / "server/buildid" / build_id
    served.mkdir(parents=True)
    shutil.copy(folder / "parcels", served / "debuginfo")
    run("strip", "-g", "-o", tmp_path / "bare", folder / "parcels")
    env = {"DEBUGINFOD_URLS": f"file://{tmp_path}/server", "DEBUGINFOD_CACHE_PATH": tmp_path / "c"}
    assert offers(f"def -x {tmp_path}/bare wei", **env) == []
    dwprobe("def", "-x", tmp_path / "bare", "weigh", env=env)
    assert offers(f"def -x {tmp_path}/bare wei", **env) == ["weigh"]
