"""Values are C expressions, and mean what the compiler makes of them."""

import json

import pytest

from harness import expressions
from harness.command import quote, run
from harness.paths import FIXTURES
from harness.tracing import trace

PER_SPEC = 12
URIS = ["/etc/a.con", "/etc/a.conf", "a\0b", 4096 * "x", ""]
READ_77 = ("dd", "bs=77", "count=1", "if=/dev/zero", "of=/dev/null")


@pytest.fixture(scope="module")
def prog(programs):
    return programs.compile("expressions/main.c", "expressions/session.c", flags="-O1 -g3")


@pytest.mark.parametrize("cc, seed", [("gcc", 1), ("clang", 2)])
def test_random_expressions_equal_the_compilers(guest, programs, tmp_path, backend, cc, seed):
    source, texts = expressions.generate(seed, count=10 * PER_SPEC, rounds=6)
    (tmp_path / "look.c").write_text(source)
    program = programs.compile(tmp_path / "look.c", cc=cc, flags="-O0 -fwrapv -w")
    printed = [json.loads(line) for line in guest.run(quote(program)).lines]
    right = {f"e{n}": printed[n::len(texts)] for n in range(len(texts))}
    # A value that no site can read is refused: one that is always undefined, or needs BPF.
    values = [f"{name}=(+({text}))" for (name, results), text in zip(right.items(), texts)
              if any(result is not None for result in results)
              and ("bpf" in backend or "row[" not in text)]
    specs = [" ".join([f"p{first}=look", *values[first:first + PER_SPEC]])
             for first in range(0, len(values), PER_SPEC)]
    seen = {}
    for hit in trace(guest, backend, "-x", program, *specs, "--", program).hits:
        for name, value in hit["args"].items():
            seen.setdefault(name, []).append(value)
    assert not [(texts[int(name[1:])], seen[name], right[name])
                for name in seen if seen[name] != right[name]]
    assert len(seen) == len(values) > len(texts) / 2


def test_addresses_are_shown_as_people_write_them(guest, prog, backend):
    spec = ("greet v4=peer->v4:ip v6=peer->v6:ip mac=peer->mac:mac port=ntohs(peer->first_port) "
            "raw=peer->mac:hex(3) close=peer->on_close:symbol sum=(LIMIT * 2) "
            "ours=(peer->on_close == close_session)")
    result = trace(guest, backend, "-x", prog, "--if", 'v4 == "127.0.0.9"', spec, "--", prog)
    assert result.args == [{
        "v4": "127.0.0.9", "v6": "fe80::1", "mac": "02:00:ab:04:05:06", "port": 8080,
        "raw": "0200ab", "close": "close_session+0x0", "ours": 1, "sum": 8}]


def test_counted_bytes_end_at_their_length_or_are_marked(guest, prog):
    result = trace(guest, "-x", prog, "route s=uri->data:string(uri->length) "
                   "h=uri->data:hex(uri->length > 3 ? 2 : uri->length) q=(10 / index)", "--", prog)
    assert result.values("s") == URIS
    assert result.values("h") == ["2f65", "2f65", "610062", "7878", ""]
    assert [hit.get("truncated") for hit in result.hits] == [None, None, None, ["s"], None]
    assert result.values("q") == [10, None, 5, 10, 10]
    assert result.hits[1]["unavailable"] == {"q": "division-by-zero"}


@pytest.mark.parametrize("test, passing", [
    ('s == "/etc/a.conf" || s == "a" || s == ""', [1, 4]),
    ('s ~ "/etc/*" && s != "/etc/a.con"', [1]),
    ('s ~ "/*.conf"', [1]),
    ('s !~ "*.con?"', [0, 2, 3, 4]),
    ('starts_with(uri->data:string(uri->length), "xx")', [3]),
    ('&uri->data[1] ~ "*HTTP" && index', [0]),
    ("uri->length % 2 && 4 / index > 1", [2]),
])
def test_a_filter_tests_strings_and_what_is_not_captured(guest, prog, test, passing):
    options = ("-x", prog, "--if", test, "route s=uri->data:string(uri->length)", "--", prog)
    assert trace(guest, *options).args == [{"s": URIS[n]} for n in passing]
    if '"*' in test:
        (counted,) = trace(guest, "--count", *options).hits
        assert [row["count"] for row in counted["counts"]] == [len(passing)]


def test_types_and_constants_of_another_unit(guest, prog, backend):
    result = trace(guest, backend, "-x", prog, "--if", "((session_t *)session)->phase == BUSY",
                   "close_session ((struct session *)session)->opened", "--", prog)
    assert result.args == [{"opened": 42}]


def test_latency_and_path_test_what_is_not_captured(guest, prog):
    options = ("-x", prog, "--if", "uri->length / 10 == 1", "route", "--", prog)
    assert [call.get("args") for call in trace(guest, *options, command="path").hits] == 2 * [None]
    assert trace(guest, "--latency", *options).hits[0]["latency"][0]["count"] == 2


def test_a_plan_carries_all_of_it_to_a_stripped_program(guest, dwprobe, prog, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stripped")
    run("eu-strip", "-o", folder / "prog", prog)
    dwprobe("def", "--format=json", "-o", folder / "plan", "-x", prog,
            "route s=uri->data:string(uri->length) q=(10 / index) index")
    result = trace(guest, "--plan", folder / "plan", "-x", folder / "prog", "--if",
                   "index * 2 != 2", "--", folder / "prog")
    assert result.args == [{"s": URIS[1], "q": None, "index": 0},
                           {"s": URIS[2], "q": 5, "index": 2}]


@pytest.mark.parametrize("flags", ["", "-no-pie", "-static"])
def test_errno_after_a_failed_call(guest, programs, flags):
    program = programs.compile("expressions/main.c", "expressions/session.c", flags=f"-O1 {flags}")
    result = trace(guest, "-x", program, "complain e=errno:errno result", "--", program)
    assert result.args == [{"e": "ENOENT", "result": -1}, {"e": "EISDIR", "result": -1}]


def test_errno_in_the_c_library(guest, prog):
    result = trace(guest, "-x", "libc", "--if", "$retval < 0", "open64%return e=errno:errno",
                   "--", prog)
    assert result.args == [{"e": "ENOENT"}, {"e": "EISDIR"}]


@pytest.mark.parametrize("cc", ["g++", "clang++"])
def test_names_resolve_as_in_cplusplus(guest, programs, cc):
    program = programs.compile("expressions/scopes.cc", cc=cc, flags="-O0")
    spec = ("net::Pool::grow depth shared plain own most spare=SPARE global=::shared "
            "outer=net::shared on=(mode == Mode::On) down=((Pool *)base)->uses")
    assert trace(guest, "-x", program, spec, "--", program).args == [{
        "depth": 10, "shared": 200, "plain": 3, "own": 5, "most": 64, "spare": 9, "global": 2,
        "outer": 20, "on": 1, "down": 6}]


def test_the_addresses_and_ports_of_a_dropped_packet(guest, kernel):
    guest.run("busybox ip link set lo up")
    result = trace(
        guest, "-k", kernel.vmlinux,
        "tcp_v4_rcv:discard_it ((struct iphdr *)(skb->head + skb->network_header))->daddr:ip "
        "((struct iphdr *)(skb->head + skb->network_header))->saddr:ip "
        "ntohs(((struct tcphdr *)(skb->head + skb->transport_header))->dest)",
        "--", "sh", "-c", "bash -c 'exec 3<>/dev/tcp/127.0.0.9/81'; true")
    assert result.args == [{"daddr": "127.0.0.9", "saddr": "127.0.0.1", "dest": 81}]


def test_a_tcp_sock_from_a_sock(guest, kernel, backend):
    guest.run("busybox ip link set lo up")
    result = trace(
        guest, backend, "-k", kernel.vmlinux, "--if", "sk->__sk_common.skc_state == TCP_SYN_SENT",
        "tcp_connect ((struct tcp_sock *)sk)->snd_cwnd port=ntohs(sk->__sk_common.skc_dport)",
        "--", "sh", "-c", "bash -c 'exec 3<>/dev/tcp/127.0.0.1/82'; true")
    assert result.args == [{"snd_cwnd": 10, "port": 82}]


def test_the_path_of_a_file_that_is_read(each_guest):
    script = FIXTURES / "expressions/read-files.sh"
    options = ("-k", each_guest.kernel.vmlinux, "--if")
    result = trace(each_guest, *options, "count == 77",
                   "vfs_read p=file:path d=file->f_path.dentry:path", "--", "bash", script)
    name = "/tmp/outer/a b/inner/file.conf"
    assert result.values("p") == result.values("d") == [name, f"{name} (deleted)", None]
    assert result.hits[2]["unavailable"]["p"] == "no-path"
    test = f'file:path ~ "/tmp/outer/*.conf" && file->f_path:path == "{name}"'
    assert trace(each_guest, *options, test, "vfs_read count", "--", "bash", script).args == [
        {"count": 77}]


def test_the_task_per_cpu_data_and_declared_globals(each_guest):
    result = trace(
        each_guest, "-k", each_guest.kernel.vmlinux, "--if", "count == 77",
        "vfs_read current->tgid current->comm runqueues.cpu near=(jiffies_64 - jiffies + 9 < 99) "
        "same=(this_cpu(&runqueues)->curr == current) "
        "own=(this_cpu(init_net.loopback_dev->pcpu_refcnt) != init_net.loopback_dev->pcpu_refcnt)",
        "--", *READ_77)
    (hit,) = result.hits
    assert hit["args"] == {"tgid": hit["pid"], "comm": "dd", "cpu": hit["cpu"], "same": 1,
                           "near": 1, "own": 1}


def test_casts_and_current_need_only_btf(guest):
    result = trace(guest, "--if", "$arg3 == 77 && ((struct file *)$arg1)->f_mode & 1",
                   "vfs_read current->comm p=file:path", "--", *READ_77)
    assert result.args == [{"comm": "dd", "p": "/dev/zero"}]


@pytest.mark.x86
def test_a_script_computes_the_same(guest, dwprobe, prog):
    script = dwprobe("def", "--format=bpftrace", "-x", prog, "route q=(10 / index)",
                     "greet peer->v4:ip").stdout
    output = guest.run(quote("bpftrace", "-e", script, "-c", prog)).stdout
    assert "v4=127.0.0.9" in output and output.count("q=10") == 3 and "q=0" not in output


def test_the_kernels_globals_and_types_from_a_module(guest):
    guest.run(f"insmod {guest.kernel.module('tun')}; mknod /tmp/tun c 10 200")
    result = trace(
        guest, "-k", guest.kernel.vmlinux, "-m", guest.kernel.debug_module("tun"),
        "tun_chr_open runqueues.cpu near=(jiffies_64 - jiffies + 9 < 99) init=init_task.comm "
        "size=sizeof(struct rq) same=(this_cpu(&runqueues)->curr == current)",
        "--", "sh", "-c", ": </tmp/tun")
    guest.run("rm /tmp/tun; rmmod tun")
    (hit,) = result.hits
    assert hit["args"].pop("size") > 1000
    assert hit["args"] == {"cpu": hit["cpu"], "near": 1, "init": "swapper/0", "same": 1}
