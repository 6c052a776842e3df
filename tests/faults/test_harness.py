"""The short form of benchmarks/faults.py."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from support.kafka import require_kafka

pytestmark = pytest.mark.service

HARNESS = Path(__file__).parents[2] / "benchmarks" / "faults.py"


def test_random_kills_of_the_job_the_broker_and_a_leader_break_no_promise():
    """It also fails unless two of the three brokers must have each record."""
    require_kafka()
    options = ["--kills", "4", "--broker-kills", "1", "--leader-kills", "1"]
    done = subprocess.run([sys.executable, HARNESS, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| values that changed or vanished | 0 | 0 | 0 |" in done.stdout
    assert "| windows missing | 0 | 0 | 0 |" in done.stdout
    assert re.search(r"final counts unlike the truth \| [1-9]\d* \| 0 \| 0 \|", done.stdout)


def test_the_witness_notices_a_changed_and_a_vanished_value():
    witness = runpy.run_path(str(HARNESS))["Witness"]()
    witness.look({"kept": 1, "redrawn": 2, "lost": None})
    witness.look({"kept": 1, "redrawn": 3, "new": 4})
    assert witness.changed == {"redrawn", "lost"}
