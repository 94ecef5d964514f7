"""The soak. The suite runs a short one, to keep it working; `make soak` runs it in full."""

import os
from pathlib import Path

import pytest
from harness import compile_c, compile_yardstick, run

FULL = bool(os.environ.get("FULL_SOAK"))
CALLS, CYCLES, SECONDS = (1_000_000, 2_000, 1800) if FULL else (15_000, 60, 240)


@pytest.mark.linux
@pytest.mark.timeout(SECONDS + 60)
def test_every_call_ends_once_and_everything_returns_to_its_baseline(tmp_path):
    yardstick = compile_yardstick(tmp_path)
    soak = compile_c(Path(__file__).with_name("soak.c"), tmp_path)
    report = run([soak, yardstick, tmp_path / "ledger", str(CALLS), str(CYCLES)], timeout=SECONDS).stdout
    print(report)
    for missing in ("with 0 kills", " 0 answered", " 0 cancelled", " 0 timed out", " 0 lost"):
        assert missing not in report
