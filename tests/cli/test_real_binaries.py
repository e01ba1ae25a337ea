"""Debugging jobs on Debian's kernels and glibc. Lines and symbols are looked up at test time."""

import collections
import re

import pytest

from harness.command import run

LIBC = "/lib/x86_64-linux-gnu/libc.so.6"


@pytest.fixture(scope="module")
def ask(dwprobe, kernel, kernel_source):
    def ask(command, *args, status=0):
        return dwprobe(command, "-k", kernel.vmlinux, "-s", kernel_source, *args, status=status)
    return ask


@pytest.fixture(scope="module")
def probe(ask):
    def probe(*args):
        (found,) = ask("sites", "--format=json", *args).json()["probes"]
        return found
    return probe


@pytest.fixture(scope="module")
def function_lines(kernel_source):
    def function_lines(file, start):
        """{number: text} of the function whose definition starts with that text."""
        lines = (kernel_source / file).read_text().split("\n")
        first = next(n for n, text in enumerate(lines) if text.startswith(start))
        return {n + 1: lines[n] for n in range(first, lines.index("}", first))}
    return function_lines


def matching(lines, text):
    return {number for number, line in lines.items() if line.strip().startswith(text)}


def lines_of(sites):
    return {site["line"] for site in sites}


def test_each_line_that_a_pattern_matches_is_probed_or_explained(ask, probe, function_lines):
    spec = "do_mmap;return -E*"
    found = probe(spec)
    returns = matching(function_lines("mm/mmap.c", "unsigned long do_mmap("), "return -E")
    assert lines_of(found["sites"]) | lines_of(found["skipped"]) == returns
    assert found["sites"] and found["skipped"]
    assert re.search(r"skipped \d+ of \d+ sites \(mm/mmap.c:\d+",
                     ask("def", "--format=json", spec).stderr)

    codeless = min(lines_of(found["skipped"]) - lines_of(found["sites"]))
    refusal = ask("def", f"mm/mmap.c:{codeless}", status=1).stderr
    assert "has no code of its own" in refusal and "the nearest lines" in refusal


def test_merged_returns_never_slide_to_the_entry(probe, function_lines):
    found = probe("do_mmap;return -E*")
    returns = matching(function_lines("mm/mmap.c", "unsigned long do_mmap("), "return -E")
    assert lines_of(found["sites"]) | lines_of(found["skipped"]) == returns
    assert all(site["offset"] > 4 for site in found["sites"])


def test_lines_agrees_with_def_on_a_long_function(ask):
    (listing,) = ask("lines", "--format=json", "tcp_v4_rcv").json()["listings"]
    marked = {f"tcp_v4_rcv:{line['offset']}": line["sites"] for line in listing["lines"]}
    usable = {spec: sites for spec, sites in marked.items() if sites}
    plan = ask("def", "--format=json", *usable).json()
    assert {probe["spec"]: sum(site["role"] != "companion" for site in probe["sites"])
            for probe in plan["probes"]} == usable
    assert len(usable) > 50


def test_a_macro_for_a_member_leads_to_the_member(ask):
    assert "__sk_common.skc_state" in ask("def", "tcp_v4_do_rcv sk->sk_state", status=1).stderr


def test_what_tracefs_cannot_say_is_never_printed(ask, probe):
    assert "tracefs cannot fetch" in ask("def", "tcp_v4_rcv &skb->cb", status=1).stderr
    (arg,) = probe("tcp_v4_rcv &skb->cb")["sites"][0]["args"]
    assert "value" in arg and "fetch" not in arg


def test_vars_at_an_entry_has_no_repeats_and_no_unfilled_slots(ask):
    (line,) = ask("def", "tcp_v4_rcv $params $vars").lines
    assert line.split()[2:] == ["skb=%di:x64"]


def test_an_inlined_helper_has_no_placeholders(ask, probe):
    result = ask("def", "skb_headlen skb->len")
    assert len(result.lines) > 128
    assert not [line for line in result.lines if "\\" in line]
    fields = collections.defaultdict(set)
    for line in result.lines:
        fields[line.split()[0]].add(tuple(re.findall(r" (\w+)=", line)))
    assert all(len(kinds) == 1 for kinds in fields.values())

    total = len(probe("skb_headlen")["sites"])
    assert f"{total} " in ask("def", "--max-probes=128", "skb_headlen", status=1).stderr


def test_copies_can_be_chosen_by_caller(ask, probe, function_lines):
    assert "--in CALLER" in ask("def", "pskb_may_pull@net/ipv4/tcp_ipv4.c", status=1).stderr
    calls = {
        number for number, text in function_lines("net/ipv4/tcp_ipv4.c", "int tcp_v4_rcv(").items()
        if "pskb_may_pull(" in text
    }
    sites = probe("--in", "tcp_v4_rcv", "pskb_may_pull")["sites"]
    assert {site["inlined_at"][0]["line"] for site in sites} == calls


def test_a_line_in_a_header(ask, probe, function_lines):
    body = function_lines("include/linux/skbuff.h", "pskb_may_pull_reason(")
    (listing,) = ask("lines", "--format=json", "pskb_may_pull_reason").json()["listings"]
    assert {line["line"] for line in listing["lines"]} == {*body, max(body) + 1}
    tests = matching(body, "if (")
    assert tests <= {line["line"] for line in listing["lines"] if line["sites"]}

    sites = probe("--in", "tcp_v4_rcv", f"include/linux/skbuff.h:{max(tests)} len")["sites"]
    assert {site["symbol"] for site in sites} == {"tcp_v4_rcv"}
    assert any("value" in site["args"][0] for site in sites)


def test_the_current_folder_serves_as_the_source_tree(dwprobe, kernel, kernel_source):
    result = dwprobe("lines", "-k", kernel.vmlinux, "tcp_v4_rcv", cwd=kernel_source)
    assert "int tcp_v4_rcv(struct sk_buff *skb)" in result.stdout


def test_functions_that_share_a_name_are_told_apart(ask, probe, kernel):
    symbols = re.findall(r"(?m)^(\w+) t type_show$", run("nm", kernel.vmlinux).stdout)
    found = probe("type_show")
    bodies = [site for site in found["sites"] + found["skipped"] if site["kind"] == "body"]
    assert sorted(site["address"] for site in bodies) == sorted(f"0x{at}" for at in symbols)
    assert all(" _text+" in site["definition"] for site in found["sites"])
    (site,) = probe("type_show@kernel/events/core.c")["sites"]
    assert site["file"] == "kernel/events/core.c"


def test_clones(ask, probe):
    (site,) = probe("do_execveat_common $params")["sites"]
    assert [arg["name"] for arg in site["args"]] == ["fd", "filename", "argv", "envp", "flags"]
    assert probe(f"{site['symbol']} fd")["sites"][0]["address"] == site["address"]
    (line,) = ask("def", "do_execveat_common%return $retval").lines
    assert line.startswith(f"r:probe/do_execveat_common__return {site['symbol']}+0 ")
    assert not [site for site in probe("do_softirq")["sites"] if ".part." in site["symbol"]]


def test_cold_parts(dwprobe, kernel61):
    def places(spec):
        return [line.split()[1] for line in dwprobe("def", "-k", kernel61.vmlinux, spec).lines]

    assert places("do_coredump") == ["do_coredump+0"]
    assert places("do_coredump.cold") == ["do_coredump.cold+0"]
    (listing,) = dwprobe("lines", "--format=json", "-k", kernel61.vmlinux, "do_coredump").json()[
        "listings"
    ]
    specs = [f"do_coredump:{line['offset']}" for line in listing["lines"] if line["sites"]]
    assert "do_coredump.cold+" in dwprobe("def", "-k", kernel61.vmlinux, *specs).stdout


def test_an_offset_inside_an_instruction_is_refused(ask):
    assert "inside an instruction" in ask("def", "tcp_v4_rcv+3", status=1).stderr


class TestGlibc:
    @pytest.fixture(scope="class")
    def symbols(self):
        """{name, with its version: address}"""
        found = re.findall(r"(?m)^(\w+) \w (\S+)$", run("nm", "-D", LIBC).stdout)
        return {name: int(address, 16) for address, name in found}

    @pytest.fixture(scope="class")
    def sites(self, dwprobe):
        def sites(spec):
            return dwprobe("sites", "--format=json", "-x", LIBC, spec).json()["probes"][0]["sites"]
        return sites

    def test_an_alias_has_the_functions_variables(self, sites, symbols):
        (site,) = sites("malloc bytes")
        assert int(site["address"], 16) == symbols["malloc@@GLIBC_2.2.5"]
        assert site["args"][0]["fetch"] == "%di:x64"
        assert {site["symbol"] for site in sites("malloc%return")} == {site["symbol"]}

    def test_globals_go_by_the_probes_address_and_thread_locals_by_bpf(self, sites):
        arena, cache = sites("__libc_malloc main_arena.system_mem tcache")[0]["args"]
        assert "(%ip)" in arena["fetch"]
        assert "value" in cache and "fetch" not in cache

    def test_every_version_is_probed_unless_one_is_named(self, sites, symbols):
        versions = {
            name: at for name, at in symbols.items() if name.startswith("pthread_cond_wait@")
        }
        assert len(versions) == 2
        assert {int(site["address"], 16) for site in sites("pthread_cond_wait")} == {
            *versions.values()
        }
        for name, address in versions.items():
            assert [int(site["address"], 16) for site in sites(name)] == [address]

    def test_an_indirect_function_is_probed_where_it_runs(self, sites, symbols):
        found = sites("strlen")
        assert symbols["strlen@@GLIBC_2.2.5"] not in {int(site["address"], 16) for site in found}
        assert {"__strlen_sse2", "__strlen_avx2"} <= {site["symbol"] for site in found}
