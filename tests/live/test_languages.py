"""C++, Rust and Go values are shown as the fixtures' source has them."""

import json
import re

import pytest

from harness import arm64
from harness.command import quote
from harness.toolchains import toolchains
from harness.tracing import trace

LONG = "a text that is too long for the object\0itself"
ANN, BOB, DI = ({"id": id, "name": name} for id, name in [(7, "ann"), (8, "bob"), (12, "di")])


def missing(reason):
    return ("unavailable", reason)


def cut(value):
    return ("truncated", value)


BEYOND = missing("out-of-range")
INACTIVE = missing("inactive-variant")

# For each spec, a row for each hit.
CXX = {
    "text s view n=len(s) c=s[1] h=view:hex(2)": [
        ["short", "GET", 5, ord("h"), "4745"], [LONG, "", 45, ord(" "), ""],
        [cut(4096 * "x"), "z", 5000, ord("x"), "7a"]],
    "numbers v n=len(v) at=v[i] first=v[0]": [
        [[4, 5, 6], 3, 6, 4], [[4, 5, 6], 3, BEYOND, 4], [[], 0, BEYOND, BEYOND],
        [cut(256 * [7]), 1000, 7, 7]],
    "words v last=v[len(v)-1]": [
        [["one", "", "the third is longer than the others"],
         "the third is longer than the others"]],
    "rows v x=v[2][0]": [[[[1, 2], [], [-3]], -3]],
    "ship o=*&order price=order.price twice=(*order.price*2)": [
        [{"name": "rope", "sizes": [1, 2], "price": 30, "note": {"first": 5, "second": "five"}},
         30, 60],
        [("empty", {"name": "", "sizes": [], "price": None, "note": {"first": 0, "second": ""}}),
         missing("empty"), missing("empty")]],
    "own_them a=*owners.only n=owners.nobody b=*owners.shared id=owners.only->id "
    "name=owners.custom->name x=owners.numbers[1] no=owners.nobody->id": [
        [ANN, "0x0", BOB, 7, "cy", 11, missing("fault")]],
    "count a=counters.served b=counters.ready c=counters.last->name d=counters.ports "
    "e=(counters.served+counters.ports[1])": [[-4, 1, "di", [80, 443, 8080], 439]],
    "look_up t=*&tables n=len(tables.list)": [
        [{"map": {"len": 2}, "hashed": {"len": 1}, "list": {"len": 3}, "set": {"len": 0}}, 3]],
    "maybe buyer id=buyer->id": [[DI, 12], 2 * [missing("empty")]],
    "choose token text=token.1 id=token.2.id": [
        [{"0": 5}, INACTIVE, INACTIVE], [{"1": "five"}, "five", INACTIVE],
        [{"2": DI}, INACTIVE, 12]],
    "large a last=a[999] beyond=a[len(a)-a[0]+1]": [[cut([1, 2, 3] + 253 * [0]), 9, BEYOND]],
    "shout%return $retval word marks m=marks[0]": [
        ["# word that needs the heap!", "a word that needs the heap", [4, 5, 6], 4]],
    "half%return $retval": [[4], [missing("empty")]],
    "divide%return $retval": [[{"first": 3, "second": 2}]],
}
CXX_20 = {"spans some two": [[[4, 5, 6], [5, 6]]]}


def peer(port):
    return {"port": port, "name": f"p{port}"}


RUST = {
    "show::text s owned n=len(owned) t=s:string": [["GET", "né", 3, "GET"]],
    "show::numbers v part at=v[i] n=len(part)": [[[4, 5, 6], [5, 6], 6, 2], [[], [], BEYOND, 0]],
    "show::words v": [[["one", ""]]],
    "show::send message text=message.Say.0 b=message.Pair.1 x=message.Move.x q=message.Quit": [
        ["Quit", INACTIVE, INACTIVE, INACTIVE, 1], [{"Say": "hi"}, "hi", INACTIVE, INACTIVE, 0],
        [{"Pair": [1, 2]}, INACTIVE, 2, INACTIVE, 0],
        [{"Move": {"x": 3}}, INACTIVE, INACTIVE, 3, 0]],
    "show::paint colour n=size.Some.0": [["Green", 7], ["Red", INACTIVE]],
    "show::nest n=*niches": [
        [{"flag": {"Some": "None"}, "letter": {"Some": 97}, "text": {"Some": "t"},
          "colour": {"Some": "Green"}, "wide": {"Some": 1 << 64}, "only": {"One": [1, 2]},
          "signed": "Low"}],
        [{"flag": "None", "letter": "None", "text": "None", "colour": "None", "wide": "None",
          "only": {"One": [3, 4]}, "signed": "High"}]],
    "show::own_them a=owners.boxed.port b=owners.counted.name c=owners.shared->port "
    "d=owners.cell:string e=owners.counted": [[1, "p2", 3, "hi", peer(2)]],
    "show::tuple t x=t.2.0": [[[1, "two", [3]], 3]],
    "show::walk v=list.next.Some.0.next.Some.0.value": [[47]],
    "show::strange s=*s": [[{"vec": [104]}]],
    "show::shout%return $retval word": [["QUIET!", "quiet"]],
    "show::half%return $retval": [[{"Some": 4}], ["None"]],
    "show::parse%return $retval": [[{"Ok": -12}], [{"Err": "bad x"}]],
    "show::first%return $retval": [[{"Some": "a"}], ["None"]],
    "show::divide%return $retval": [[[2, 3]]],
    "show::small%return $retval": [[{"Ok": 2}], [{"Err": 3}]],
    "show::triple%return $retval": [[[1, 2, 3]]],
    "show::mixed%return $retval": [[{"Ok": 2}], [{"Err": 4}]],
    "show::either%return $retval": [[{"Ok": 2}], [{"Err": 5}]],
    "show::measure%return n=$retval.1": [[6]],
}
# Before 1.60 the DWARF lacks the length of a pointer to a Path or to an Arc's text.
RUST_1_60 = {
    "show::text path": [["/etc"]],
    "show::own_them o=**owners": [
        [{"boxed": peer(1), "counted": peer(2), "shared": peer(3), "cell": [104, 105],
          "text": "arc", "slice": [-1, 1], "table": {"len": 2}, "path": "/tmp/a"}]],
    "show::parse%return s": [["-12"], ["x"]],
}

TOO_LARGE = {"main.tooLarge": {"limit": 9}}
GO = {
    "main.text s raw t=raw:string n=len(s)": [["GET", [104, 105], "hi", 3], ["", [], "", 0]],
    "main.numbers v at=v[i]": [[[4, 5, 6], 6], [[4], BEYOND]],
    "main.visit a=p.name b=p.tags c=p.next.port d=p.tags[1]": [["ann", ["a", "bc"], 2, "bc"]],
    "main.lookUp table n=len(table)": [[{"len": 2}, 2], [{"len": 0}, 0]],
    "main.ignore s pair n": [["unused", [1, 2], -7]],
    "main.cut%return head rest err s": [
        ["a", ["b", "c"], "nil", "a b c"], ["", [], {"*errors.errorString": {"s": "empty"}}, ""]],
    "main.spill%return a=$retval b=$retval1 c=$retval2": [[5, [6, 7], "end"]],
    "main.clobber%return v first=v[0]": [[[4, 5, 6], 4]],
    "main.descend%return depth=c.depth": [[100], [101], [102]],
}

SOURCES = {"c++": "show.cc", "rust": "show.rs", "go": "show.go"}


def pytest_generate_tests(metafunc):
    for language in SOURCES:
        if (name := language.replace("c++", "cxx")) in metafunc.fixturenames:
            chosen = toolchains(language, metafunc.config.getoption("kernel") == "6.12")
            # Debian's libc++ cannot be installed for two architectures.
            chosen = chosen[:1] if metafunc.config.getoption("kernel") == arm64.VERSION else chosen
            metafunc.parametrize(name, chosen, ids=[each.name for each in chosen], indirect=True)


def built(programs, toolchain, language):
    return programs.build("languages", toolchain.command(SOURCES[language])) / "prog"


@pytest.fixture
def cxx(request, programs):
    return built(programs, request.param, "c++")


@pytest.fixture
def rust(request, programs):
    return built(programs, request.param, "rust")


@pytest.fixture
def go(request, programs):
    return built(programs, request.param, "go")


def row(hit):
    def cell(name, value):
        if reason := hit.get("unavailable", {}).get(name):
            return missing(reason) if value is None else (reason, value)
        return cut(value) if name in hit.get("truncated", []) else value

    return [cell(name, value) for name, value in hit["args"].items()]


def assert_shown(guest, program, table, *options):
    specs = [f"e{number}={spec}" for number, spec in enumerate(table)]
    hits = trace(guest, *options, "-x", program, *specs, "--", program).hits
    seen = {spec: [row(hit) for hit in hits if hit["event"] == f"e{number}"]
            for number, spec in enumerate(table)}
    wrong = [f"{spec}: {rows}" for spec, rows in seen.items() if rows != table[spec]]
    assert not wrong, "\n".join(wrong)


def test_cxx(guest, cxx, dwprobe):
    has_spans = dwprobe("funcs", "-x", cxx, "spans", status=None).stdout
    assert_shown(guest, cxx, CXX | (CXX_20 if has_spans else {}))


def test_rust(guest, rust):
    minor = int(re.search(rb"rustc version 1\.(\d+)", rust.read_bytes())[1])
    assert_shown(guest, rust, RUST | (RUST_1_60 if minor >= 60 else {}))


def test_go(guest, go):
    assert_shown(guest, go, GO)


def test_a_layout_that_is_not_the_librarys_is_a_structure(guest, cxx):
    (args,) = trace(guest, "-x", cxx, "strange v=*&v bits=*&bits", "--", cxx).args
    assert list(args["v"]) == ["_M_start", "_M_finish", "__begin_", "__end_"]
    assert isinstance(args["bits"], dict)


def test_a_list_is_cut_and_marked(guest, rust):
    guest.require_bpf()
    (hit,) = trace(guest, "-x", rust, "show::walk list=*list", "--", rust).hits
    node, values = hit["args"]["list"], []
    while isinstance(node, dict):
        values.append(node["value"])
        node = node["next"]["Some"]
    assert values == list(range(49, 42, -1)) and hit["truncated"] == ["list"]


def test_an_interface_says_what_it_holds(guest, go):
    guest.require_bpf()
    hits = trace(guest, "-x", go, "main.fail err", "main.anything v", "--", go)
    errors, others = ([args[name] for args in hits.args if name in args] for name in ("err", "v"))
    assert errors[:3] == ["nil", {"*errors.errorString": {"s": "boom"}}, TOO_LARGE]
    assert errors[3] == {
        "*io/fs.PathError": {"Op": "open", "Path": "/no/such", "Err": {"syscall.Errno": 2}}}
    assert errors[4]["*fmt.wrapError"]["msg"] == "x: too large"
    assert others[:3] == ["nil", {"int": 1000}, {"string": "text"}]
    assert others[3]["*main.peer"]["port"] == 3
    assert others[4] == {"main.counter": {"depth": 4}} and list(others[5]) == ["*sync.Mutex"]


def test_hits_carry_their_goroutine(guest, go):
    hits = trace(guest, "-x", go, "main.work%return id r=$retval", "--", go).hits
    assert len({hit["goroutine"] for hit in hits}) == len(hits) == 20
    assert all(hit["goroutine"] == hit["args"]["id"] == hit["args"]["r"] for hit in hits)


@pytest.fixture(scope="module")
def usual(programs):
    return {language: built(programs, toolchains(language, False)[0], language)
            for language in SOURCES}


@pytest.mark.parametrize("language, spec, test, passing", [
    ("c++", "numbers i", "len(v) == 3 && v[1] == 5", [2, 3]),
    ("c++", "text i=len(s) s", 's == "short" || starts_with(view, "z")', [5, 5000]),
    ("c++", "maybe i=buyer->id buyer", 'buyer->name == "di"', [12]),
    ("rust", "show::half%return i=n $retval", "$retval.Some", [8]),
    ("rust", "show::half%return i=n", "$retval.None", [9]),
    ("rust", "show::shout%return i=len(word)", 'word == "quiet"', [5]),
    ("go", "main.cut%return i=len(s) err", "err != nil", [0]),
])
def test_filters(guest, usual, language, spec, test, passing):
    program = usual[language]
    assert trace(guest, "-x", program, "--if", test, spec, "--", program).values("i") == passing


def test_tracefs_shows_what_needs_no_pointer(guest, usual):
    table = {"show::half%return $retval": RUST["show::half%return $retval"],
             "show::send message": [["Quit"], [("needs-bpf", {"Say": None})], [{"Pair": [1, 2]}],
                                    [{"Move": {"x": 3}}]],
             "show::numbers n=len(v) x=v[1]": [[3, 5], [0, BEYOND]]}
    assert_shown(guest, usual["rust"], table, "--backend=tracefs")


@pytest.mark.parametrize("language, spec", [
    ("c++", "shout%return $retval marks"), ("rust", "show::own_them o=**owners"),
    ("go", "main.fail err")])
@pytest.mark.x86
def test_a_plan_shows_them_without_debuginfo(guest, usual, language, spec):
    program = usual[language]
    guest.run(f"{quote('dwprobe', 'def', '--format=json', '-x', program, spec)} >/tmp/plan\n"
              f"objcopy --strip-debug {program} /tmp/stripped-{language}")
    assert json.loads(guest.run("cat /tmp/plan").stdout)["version"] == 2
    stripped = f"/tmp/stripped-{language}"
    planned = trace(guest, "--plan", "/tmp/plan", "-x", stripped, "--", stripped)
    direct = trace(guest, "-x", program, spec, "--", program)
    assert planned.args[:4] == direct.args[:4] != []


def test_gofmt(guest, programs):
    gofmt = programs.build("languages", "go build -o gofmt cmd/gofmt") / "gofmt"
    guest.run("""printf 'package p\\nimport ("os"; "fmt")\\n' >/tmp/a.go""")
    hits = trace(
        guest, "-x", gofmt, "go/ast.sortSpecs n=len(specs) first=specs[0]",
        "os.OpenFile%return name err=$retval1", "--", "sh", "-c",
        f"{gofmt} /tmp/a.go >/dev/null; {gofmt} /proc/sys/vm/drop_caches || true")
    opened, imports, refused = hits.args
    assert opened == {"name": "/tmp/a.go", "err": "nil"}
    assert imports["n"] == 2 and list(imports["first"]) == ["*go/ast.ImportSpec"]
    assert refused["err"] == {"*io/fs.PathError": {
        "Op": "open", "Path": "/proc/sys/vm/drop_caches", "Err": {"syscall.Errno": 13}}}
