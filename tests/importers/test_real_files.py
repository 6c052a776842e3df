"""Every real export gives the answer recorded beside it."""

import csv
import re

import numpy as np
import pytest

from hushbeat_device_sim.importers import read_readings
from hushbeat_device_sim.importers.tally import DUPLICATE
from support.shared_data import shared_data

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "answers", ["MANIFEST.tsv", "quirks/EXPECTED.tsv", "reported/EXPECTED.tsv"]
)
def test_every_row_of_the_answers(answers):
    table = shared_data(answers)
    rows = list(csv.DictReader(table.read_text("utf-8").splitlines(), delimiter="\t"))
    assert rows
    for row in rows:
        path = table.parent / (row.get("path") or row["file"])
        readings = read_readings([path])
        summary = readings.summary()
        for name in {"format", "first", "last", "persons"} & set(row):
            assert str(summary[name]) == row[name], path
        if persons := re.search(r"persons=(\d+)", row.get("note", "")):
            assert summary["persons"] == int(persons[1]), path

        # The manifest counts exact repeats, and Hushbeat counts each once.
        repeats = readings.skipped.get(DUPLICATE, 0) if "repeated_timestamps" in row else 0
        assert repeats == int(row.get("repeated_timestamps", 0)), path
        assert summary["readings"] + repeats == int(row["readings"]), path
        low, high = (
            np.append(readings.bpm, [repeated] * repeats).mean()
            for repeated in (readings.bpm.min(), readings.bpm.max())
        )
        assert low - 0.0051 <= float(row["mean_bpm"]) <= high + 0.0051, path
