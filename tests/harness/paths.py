"""Where things are."""

import os
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
ROOT = TESTS.parent
FIXTURES = TESTS / "fixtures"
CASES = TESTS / "cases"
BUILD = (ROOT / os.environ.get("DWPROBE_BUILD", "build")).resolve()
DWPROBE = BUILD / "dwprobe"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "dwprobe-tests"
