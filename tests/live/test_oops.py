"""`where` on an oops that the guest really prints."""

import json
import re

import pytest

from harness.command import quote, run
from harness.guest import Guest
from harness.programs import line_of

KERNEL_CODE = "-O2 -c -fno-pie -mcmodel=kernel -mno-red-zone -fcf-protection=branch"


@pytest.mark.on_source_kernel
def test_an_oops_in_a_call_from_a_module(dwprobe, kernel, kernel_source, programs):
    asked = ["&((struct module *)0)->name", "&((struct module *)0)->init", "sizeof(struct module)"]
    numbers = run("gdb", "-batch", *(f"-ex=print/d {each}" for each in asked), kernel.vmlinux)
    layout = " ".join(
        f"-D{name}={line.split()[-1]}"
        for name, line in zip(("NAME_AT", "INIT_AT", "SIZE"), numbers.lines)
    )
    module = programs.compile("crasher.c", name="crasher.ko",
                              flags=f"{KERNEL_CODE} -fno-asynchronous-unwind-tables {layout}")
    # A kernel that has oopsed is no place for other tests.
    with Guest(kernel, [module.parent]) as guest:
        oops = guest.run(f"dmesg -C; insmod {module} 2>&1; dmesg").stdout
        answers = dwprobe("where", "--format=json", "-k", kernel.vmlinux, "-m", module,
                          stdin=oops).json_lines()
        assert "Oops" in oops, oops
        fault = next(answer for answer in answers if "spec" in answer)
        trace = quote("dwprobe", "trace", "--format=json", "-k", kernel.vmlinux, fault["spec"])
        hit = json.loads(guest.run(f"{trace} -- busybox readlink /proc/self/exe >/tmp/hits; "
                                   "grep -m1 site /tmp/hits").stdout)

    def text(answer):
        return (kernel_source / answer["file"]).read_text().split("\n")[answer["line"] - 1]

    assert [answer["text"] for answer in answers] == oops.splitlines()
    assert fault["symbol"] == "d_path" and "path->dentry" in text(fault)
    assert (hit["site"]["address"], "path" in hit["args"]) == (fault["address"], True)
    held = {
        (each["register"], each["variable"], each["value"])
        for answer in answers for each in answer.get("registers", [])
    }
    assert {("RDI", "path", "0x0"), ("RDX", "buflen", 77)} <= held
    frames = {answer["symbol"]: answer for answer in answers if answer.get("return_address")}
    assert frames["init_module"]["line"] == line_of("crasher.c", "/* crash */")
    assert re.search(r"= fn\(\)", text(frames["do_one_initcall"]))
