"""The examples in the README and the tutorial work, and print what they show."""

import pytest

from harness.command import quote
from harness.documents import Step, steps_in
from harness.paths import DWPROBE, ROOT

SHOWN_FOLDER = "/home/you/dwprobe"
END = "\x1e"


@pytest.fixture(scope="module")
def tree(programs):
    """Like the top of the source tree, with the examples built."""
    return programs.build(ROOT / "examples", f"""
        mkdir examples; mv *.[ch] examples; mkdir -p build/examples
        ln -s {quote(DWPROBE)} build
        for name in orders worker; do gcc -O2 -g -o build/examples/$name examples/$name.c; done
    """)


@pytest.mark.parametrize("page", ["README.md", "Documentation/tutorial.md"])
def test_examples(guest, tree, kernel_source, page):
    steps = steps_in(ROOT / page)
    assert steps
    session = "".join(f"{{ {step.command}\n}} 2>&1; printf '{END}%d{END}' $?\n" for step in steps)
    # A mount namespace makes the debuginfo and the source look installed, to this session alone.
    set_up = f"""
        mount --bind $KERNEL_ROOT/usr/lib/debug /usr/lib/debug
        mount -t tmpfs source /usr/src; ln -s {quote(kernel_source)} /usr/src
        cp -r {quote(tree)} /tmp/reader; cd /tmp/reader; ln -s $VMLINUX vmlinux
        trap 'rm -rf /tmp/reader /tmp/notes /tmp/demo' EXIT
        sudo() {{ "$@"; }}
    """
    script = f"set -e; {set_up}\nset +e\n{session}"
    printed = guest.run(quote("unshare", "--mount", "bash", "-c", script), timeout=900).stdout
    parts = printed.replace("/tmp/reader", SHOWN_FOLDER).replace(str(tree), SHOWN_FOLDER).split(END)
    wrong = [
        f"$ {step.command}\n{output}(exit status {status})"
        for step, output, status in zip(steps, parts[:-1:2], parts[1::2], strict=True)
        if status != "0" or not step.matches(output)
    ]
    if wrong:
        pytest.fail("\n\n".join([f"{page} shows something else for:", *wrong]), False)


def test_only_what_varies_is_overlooked():
    step = Step("", "1.000001 sh[7] f: n=0x2 s=... (fs/a.c:3 examples/b.c:4)\n...\nend\n")
    same = "9.999999 sh[81] f: n=0x2 s=any (fs/a.c:30 examples/b.c:4)\nmore\nend\n"
    assert step.matches(same)
    for old, new in [("0x2", "0x3"), ("b.c:4", "b.c:5"), ("sh", "ls"), ("end\n", "end\nextra\n")]:
        assert not step.matches(same.replace(old, new))
