"""`hushbeat readings`, run as a user runs it."""

import json
import subprocess
import sys

import pytest

from support.commands import hushbeat
from support.reading_files import write

pytestmark = pytest.mark.slow

TABLE = "time;pulse\n06/07/2025 12:00;64,5\n06/07/2025 12:01;\n06/07/2025 12:02;88\n"


def test_json_goes_to_stdout_and_notes_to_stderr(tmp_path):
    options = ("--json", "--date-order", "dmy", "--timezone", "UTC")
    result = hushbeat("readings", write(tmp_path, TABLE), *options)
    assert json.loads(result.stdout) == {
        "format": "table",
        "persons": 1,
        "readings": 2,
        "mean_bpm": 76.25,
        "first": "2025-07-06T12:00:00Z",
        "last": "2025-07-06T12:02:00Z",
        "skipped": {"no heart rate": 1},
    }
    assert result.stderr.startswith("note: Skipped 1 row: no heart rate")


def test_a_pipe_is_read_too():
    command = [sys.executable, "-m", "hushbeat", "readings", "/dev/stdin", "--date-order", "mdy"]
    result = subprocess.run(command, input=TABLE, capture_output=True, text=True, check=True)
    assert "first     2025-06-07T12:00:00\n" in result.stdout


def test_an_ambiguous_file_exits_with_2_and_one_message(tmp_path):
    result = hushbeat("readings", write(tmp_path, TABLE), status=2)
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1 and "--date-order dmy" in result.stderr
