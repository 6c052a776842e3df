"""The short form of benchmarks/faults.py."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from support.kafka import require_kafka

pytestmark = pytest.mark.service

HARNESS = Path(__file__).parents[2] / "benchmarks" / "faults.py"


def test_random_kills_break_no_promise():
    require_kafka()
    command = [
        sys.executable,
        HARNESS,
        "--kills",
        "10",
        "--broker-kills",
        "1",
        "--leader-kills",
        "0",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| values that changed or vanished | 0 | 0 |" in done.stdout
    assert "| windows missing | 0 | 0 |" in done.stdout


def test_a_killed_leader_among_three_brokers_costs_no_report():
    require_kafka()
    command = [sys.executable, HARNESS, "--kills", "0", "--leader-kills", "1"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| final counts unlike the truth | 0 |" in done.stdout


def test_the_witness_notices_a_changed_and_a_vanished_value():
    witness = runpy.run_path(str(HARNESS))["Witness"]()
    witness.look({"kept": 1, "redrawn": 2, "lost": None})
    witness.look({"kept": 1, "redrawn": 3, "new": 4})
    assert witness.changed == {"redrawn", "lost"}
