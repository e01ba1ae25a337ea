"""Each recipe of the manual tells of a real nginx what its client has sent."""

import re

import pytest

from harness import debian
from harness.command import quote, run
from harness.paths import CACHE, ROOT
from harness.tracing import SHELL_HELPERS

RECIPES = re.findall(r"(?m)^(\S.*)\n\n    dwprobe trace (.*)$",
                     (ROOT / "Documentation/recipes.md").read_text())
SENT = {"/small": 9, "/large": 5, "/missing": 3, "/slow": 2}
SIZES = {"/small": 100, "/large": 5000, "/slow": 3000}
CONFIGURATION = """
user root; worker_processes 3; pid nginx.pid; events {}
http { access_log off; server { listen 8080 reuseport; root .; location /slow { limit_rate 2k; } } }
"""
# Each request has a connection of its own, so that they spread over the workers.
CLIENT = r"""
get() { exec 8<>/dev/tcp/127.0.0.1/8080; printf 'GET %s HTTP/1.0\r\n\r\n' $1 >&8; cat <&8; }
client() { """ + "".join(f"get {uri} >>got & " for uri, n in SENT.items() for _ in range(n)) + """
    echo lost >/dev/udp/127.0.0.1/9; wait; }
"""


def rows(text, pattern):
    return re.findall(rf"(?m)^ *{pattern}", text)


def by_uri(text, pattern):
    return {found["uri"]: int(found["n"]) for found in re.finditer(pattern, text)}


def workers_served_all(text):
    counts = [int(count) for count in rows(text.split("After")[-1], r"(\d+)  exact")]
    return len(counts) > 1 and sum(counts) == sum(SENT.values())


# By a word of the question.
CHECKS = {
    "asked for most": lambda text: by_uri(text, r'(?P<n>\d+)  exact .* uri="(?P<uri>.*)"') == SENT,
    "each status": lambda text: rows(text, r"(\d+) .* status=(\d+)") == [
        ("16", "200"), ("3", "404")],
    "evenly": workers_served_all,
    "How large": lambda text: rows(text, r"(64|2048|4096) to \d+ +(\d+)") == [
        ("64", "9"), ("2048", "2"), ("4096", "5")],
    "for each URI": lambda text: SENT == by_uri(
        text, r'uri="(?P<uri>.*)": (?P<n>\d+) spans \(exact\)'),
    "are slow": lambda text: text.count('uri="/slow" took') == SENT["/slow"],
    "one function": lambda text: rows(text, r"\w+ result=(-?\d+): (\d+) calls") == [
        ("0", "16"), ("-1", "3")],
    "allocates": lambda text: rows(
        text, r"_start;.*;main;ngx_master_process_cycle;.*;ngx_alloc \d+$"),
    "in order": lambda text: all(
        re.search(rf'\[(\d+)\] ngx_http_process_request .*\n.*\[\1\] do_filp_open: name=".*{uri}"',
                  "".join(sorted(text.splitlines(True), key=lambda line: line.split()[1])))
        for uri in SENT),
    "Which files": lambda text: rows(text, r'(\d+) .* file="/tmp/site/large"') == ["5"],
    "calls fail": lambda text: rows(text, r"(\d+) .* id=257 error=-ENOENT") == ["3"],
    "system calls take": lambda text: len(rows(text, r"sys_enter id=\d+: \d+ spans")) == 5,
    "over TCP": lambda text: rows(text, r'\d+ +(\d+) .* comm="bash"') == [
        str(sum(n * len(f"GET {uri} HTTP/1.0\r\n\r\n") for uri, n in SENT.items()))],
    "drop packets": lambda text: rows(text, r"1 .* reason=SKB_DROP_REASON_NO_SOCKET\n +kfree_skb"),
    "are started": lambda text: rows(text, r'(\d+) .* filename=".*/cat"') == [
        str(sum(SENT.values()))],
}


@pytest.fixture(scope="module")
def nginx():
    folder = CACHE / "nginx"
    with debian.locked(folder):
        if not (folder / "objs/nginx").exists():
            run("tar", "xf", debian.upstream_source("nginx"), "--strip-components=1", cwd=folder)
            run("sh", "-ec", "./configure --with-cc-opt=-O2 --without-http_rewrite_module "
                "--without-http_gzip_module --without-http_proxy_module; make -j2", cwd=folder)
    return folder / "objs/nginx"


@pytest.fixture(scope="module")
def server(guest, nginx):
    guest.require_bpf()
    guest.run(f"""
        grep -q cgroup2 /proc/mounts || mount -t cgroup2 none /sys/fs/cgroup
        mkdir -p /tmp/site/logs /sys/fs/cgroup/system.slice/nginx.service; cd /tmp/site
        {"; ".join(f"truncate -s {size} .{uri}" for uri, size in SIZES.items())}
        echo {quote(CONFIGURATION)} >nginx.conf
        (echo 0 >/sys/fs/cgroup/system.slice/nginx.service/cgroup.procs
         exec {nginx} -p . -c nginx.conf)
        until [ "$(pgrep -cP $(cat nginx.pid))" = 3 ]; do sleep 0.1; done 2>&-""")
    yield
    guest.run("kill $(cat /tmp/site/nginx.pid)")


@pytest.mark.pinned
@pytest.mark.parametrize("question, arguments", RECIPES, ids=[each[0][:30] for each in RECIPES])
def test_recipe(guest, server, question, arguments):
    (check,) = [check for words, check in CHECKS.items() if words in question]
    result = guest.run(f"""{SHELL_HELPERS}{CLIENT}
        pid=$(cat site/nginx.pid); rm -f said
        dwprobe trace --symfs $KERNEL_ROOT {arguments} >shown 2>said & tracer=$!
        until grep -qs 'tracing [0-9]\\|error' said; do read -t 0.05 <> <(:); done
        (client); kill -INT $tracer; wait $tracer; status=$?
        cat shown; cat said >&2; exit $status""")
    assert check(result.stdout), result.stdout + result.stderr
