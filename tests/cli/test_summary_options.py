"""A question that has no answer is refused before any probe is placed."""

import pytest


@pytest.mark.parametrize("arguments, message", [
    ("--count --hist size", "choose one of"),
    ("--sum size --latency", "choose one of"),
    ("--count --max-hits 3", "end a summary with --duration"),
    ("--slower-than 1s --by pid", "have no keys"),
    ("--latency --pair-by size", "needs the other point"),
    ("--count --step 5", "--step needs"),
    ("--hist size --step 0", "a number from 1 up"),
    ("--latency --step fast", "a time such as"),
    ("--top 3", "need --count"),
    ("--format=folded --interval 1s", "one number each"),
    ("--by size --max-keys 99999999", "at most"),
    ("--by size --by size", "two keys are called 'size'"),
    ("--by $params", "name one value"),
    ("--by size+", "--by"),
    ("--by sise", "did you mean 'size'"),
    ("--hist verb:string", "takes an integer"),
    ("--to weigh --pair-by size", "means nothing at the end"),
    ("--children", "needs -p or a command"),
    ("--cgroup / -p 1", "takes no -p"),
    ("-p 1,x", "not 'x'"),
    ("-p ,", "a process ID"),
])
def test_refusals(dwprobe, programs, arguments, message):
    prog = programs.compile("summaries.c", flags="-O2 -pthread")
    assert message in dwprobe("trace", "-x", prog, *arguments.split(), "serve", status=2).stderr


def test_a_folder_that_is_no_cgroup(dwprobe, tmp_path):
    assert "is no cgroup" in dwprobe("trace", "--cgroup", tmp_path, "serve", status=1).stderr
