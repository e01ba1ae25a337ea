"""Without libFuzzer: each target takes its seeds, what once broke it, and seeded damage."""

import random
import re

import pytest

from fuzz.seeds import REGRESSIONS, TARGETS
from harness.command import run
from harness.elf import damage
from harness.paths import BUILD, TESTS
from harness.toy_kernel import put

DAMAGED_INPUTS = 120


def test_no_target_or_regression_is_left_out():
    listed = re.findall(r'{ "([a-z-]+)", fuzz_', (TESTS / "fuzz/targets.c").read_text())
    assert listed == list(TARGETS)
    assert {folder.name for folder in REGRESSIONS.iterdir()} <= set(TARGETS)


@pytest.mark.parametrize("target", TARGETS)
def test_target(seeds, tmp_path, target):
    def replay(inputs):
        lines = run(BUILD / "tests/fuzz/replay", target, *inputs, cwd=tmp_path).lines
        assert len(lines) == len(inputs)
        return {line.split()[-1] for line in lines}

    seeds.prepare(tmp_path)
    sound, rng = seeds.of(target), random.Random(target)
    files = [put(tmp_path / f"seed-{n}", seed) for n, seed in enumerate(sound)]
    assert replay(files) == {"accepted"}
    replay(sorted((REGRESSIONS / target).glob("*")) + [
        put(tmp_path / f"damaged-{n}", damage(rng.choice(sound), rng))
        for n in range(DAMAGED_INPUTS)
    ])


@pytest.mark.parametrize("option, function", [("-x", "walk"), ("-k", "patched"), ("-m", "patched")])
def test_every_command_on_damaged_binaries(seeds, every_command, tmp_path, option, function):
    vmlinux, _, module = seeds.kernels()
    sound = {"-x": seeds.program().read_bytes(), "-k": vmlinux, "-m": module}[option]
    results = every_command(option, put(tmp_path / "sound", sound), function=function)
    assert not [result for result in results.values() if result.status]
    rng = random.Random(option)
    for number in range(6):
        every_command(option, put(tmp_path / str(number), damage(sound, rng)), function=function)
