"""What expressions become in a definition, and what their mistakes say."""

import pytest


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile("expressions/main.c", "expressions/session.c", flags="-O1 -g3")


@pytest.mark.parametrize("value, fetch", [
    ("((session_t *)peer)->phase", "+8(%di):x32"),
    ("container_of(&peer->v6, struct peer, v6)->ports[1]", "+28(%di):x16"),
    ("*(peer->ports + 1)", "+28(%di):x16"),
    ("((struct text *)%si)->length", "+0(%si):x64"),
    ("(unsigned char)peer->ports[0]", "+26(%di):x8"),
    ("(uint8_t)-1", "\\255:x8"),
    ("(size_t)-1", "\\0xffffffffffffffff:x64"),
    ("offsetof(struct peer, ports[1])", "\\28:x64"),
    ("sizeof(session_t)", "\\16:x64"),
    ("(LIMIT)*2", "\\10:s32"),
    ("peer->v4:ip", "+0(%di):u8[4]"),
])
def test_what_tracefs_can_fetch_is_folded(dwprobe, prog, value, fetch):
    assert dwprobe("def", "-x", prog, f"greet v={value}").stdout.split()[2:] == [f"v={fetch}"]


def test_a_macro_has_the_meaning_of_its_line(dwprobe, prog):
    assert dwprobe("def", "-x", prog, "main v=LIMIT").stdout.split()[2:] == ["v=\\100:s32"]


def test_a_plan_has_the_lowest_version_that_holds_it(dwprobe, prog):
    def plan(value):
        return dwprobe("def", "--format=json", "-x", prog, f"route {value}").json()

    assert plan("(index + 1)")["version"] == 1
    assert plan("(1 / index)")["version"] == plan("uri->data:string(index)")["version"] == 2
    assert plan("(index + 1)")["probes"][0]["sites"][0]["args"][0]["no_fetch"] == "needs-bpf"


@pytest.mark.parametrize("value, culprit, message", [
    ("((struct nothing *)peer)->a", "struct nothing", "no type 'struct nothing'"),
    ("(peer * 2)", "*", "'*' does not take 'struct peer *' and 'int'"),
    ("(peer->v4 + 1)", "peer->v4", "not with 'struct in_addr'"),
    ("peer->ports[peer]", "peer", "expected an integer, not 'struct peer *'"),
    ("(struct text)peer", "(struct text)", "'struct peer *' cannot be cast to 'struct text'"),
    ("peer->ports[0]:ip", "ip", "'short unsigned int' does not have the 4 or 16 bytes"),
    ("peer:path", "path", "'struct peer *' has no path"),
    ("container_of(peer, struct peer, v4)", "container_of", "the member is 'struct in_addr'"),
    ("(1 / 0)", "v=(1 / 0)", "division-by-zero"),
    ("peer->mac:hex(7)", "v=peer->mac:hex(7)", "out-of-range"),
])
def test_an_error_points_at_the_bad_part(dwprobe, prog, value, culprit, message):
    result = dwprobe("def", "-x", prog, f"greet v={value}", status=1)
    first, spec, carets = result.stderr.splitlines()[:3]
    assert message in first
    assert spec[carets.index("^"):len(carets)] == culprit


@pytest.mark.parametrize("value, message", [
    (5000 * "(" + "1" + 5000 * ")", "nested more than 64 deep"),
    (5000 * "-" + "1", "nested more than 64 deep"),
    ("peer" + 5000 * "[0]", "nested more than 64 deep"),
    ("1" + 5000 * "+1", "too many parts"),
], ids=["brackets", "prefixes", "suffixes", "terms"])
def test_nesting_and_size_are_bounded(dwprobe, prog, value, message):
    assert message in dwprobe("def", "-x", prog, f"greet v={value}", status=2).stderr


def test_a_module_sees_the_kernels_types_and_globals(dwprobe, kernel):
    def fetches(values):
        (probe,) = dwprobe("def", "--format=json", "-k", kernel.vmlinux, "-m",
                           kernel.debug_module("dummy"), f"dummy_xmit {values}").json()["probes"]
        return [arg.get("fetch") or arg["no_fetch"] for arg in probe["sites"][0]["args"]]

    assert fetches("jiffies max_threads runqueues.cpu current->pid") == [
        "@jiffies_64:x64", "@max_threads:s32", "needs-bpf", "needs-bpf"]
    assert fetches("offsetof(struct mount, mnt_parent)") == ["\\16:x64"]
