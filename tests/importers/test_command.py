"""`hushbeat readings`, run as a user runs it."""

import json
import subprocess
import sys

from support.reading_files import write

TABLE = "time;pulse\n06/07/2025 12:00;64,5\n06/07/2025 12:01;\n06/07/2025 12:02;88\n"


def readings(*arguments, text=None):
    command = [sys.executable, "-m", "hushbeat", "readings", *map(str, arguments)]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def test_json_goes_to_stdout_and_notes_to_stderr(tmp_path):
    result = readings(write(tmp_path, TABLE), "--json", "--date-order", "dmy", "--timezone", "UTC")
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
    result = readings("/dev/stdin", "--date-order", "mdy", text=TABLE)
    assert "first     2025-06-07T12:00:00\n" in result.stdout


def test_an_ambiguous_file_exits_with_2_and_one_message(tmp_path):
    result = readings(write(tmp_path, TABLE))
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.count("\n") == 1 and "--date-order dmy" in result.stderr
