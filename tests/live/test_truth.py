"""A slice of `make truth`: real programs, held against copies of them that log their values."""

import pytest

from harness.command import quote
from harness.paths import DWPROBE
from truth.oracle import load_truth, sample
from truth.ours import Dwprobe
from truth.programs import PROGRAMS
from truth.score import judge, values_that_are

MAX_HITS = 100  # the guest is slow
POINTS = 300


@pytest.mark.parametrize("compiler, most_wrong, least_right", [
    ("gcc -O2", 0.0025, 0.6), ("clang -O2", 0.0025, 0.55), ("gcc -O2 -flto", 0.004, 0.45),
])
def test_few_values_are_silently_wrong(guest, tmp_path, compiler, most_wrong, least_right):
    guest.require_bpf()
    tracer = Dwprobe(DWPROBE, lambda words, cwd: guest.run(quote(*words), cwd=cwd), ())
    verdicts = []
    for name in ("bzip2", "zlib"):
        program = PROGRAMS[name]
        root, points = load_truth(program)
        points = sample([p for p in points if p.count <= MAX_HITS and p.values], POINTS)
        binary, folder = program.build(root, compiler), tmp_path / name
        program.unpack(folder)
        seen = tracer(folder, folder / "prog", program.workload(folder, binary), points)
        verdicts += [judge(point, seen.get(point.name)) for point in points]
    right, wrong = (values_that_are(word, verdicts) for word in ("right", "SILENT"))
    assert len(wrong) <= most_wrong * (len(right) + len(wrong)), wrong
    assert len(right) >= least_right * sum(len(verdict.values) for verdict in verdicts) > 500
