"""A model's weights among the exported rows."""

import csv
import io
import json

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import hushbeat
from hushbeat.cli import app
from hushbeat_core.errors import UserError
from hushbeat_releases.models import ModelReader
from hushbeat_releases.store import Store
from support.model_stores import model_store
from support.plans import DAY_ONE

HOUR = 3600


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return model_store(tmp_path_factory.mktemp("model") / "store.db", 2 * HOUR)


def export(*arguments):
    result = CliRunner().invoke(app, ["export", *map(str, arguments)], catch_exceptions=False)
    return result.stdout


def test_every_format_has_each_rounds_weights_as_they_are_served(store, tmp_path):
    with Store(store) as opened:
        served = [weight for one in ModelReader(opened).rounds() for weight in one.model.weights]
    assert len(set(served)) > 30
    everything = list(csv.DictReader(io.StringIO(export(store))))
    assert [float(row["value"]) for row in everything if "weight" in row["statistic"]] == served
    rows = json.loads(export(store, "--weights", "--format", "json"))
    assert [row["value"] for row in rows] == served
    assert rows[0] == {
        "cohort": "",
        "window_start": "2026-03-01T00:00:00Z",
        "window_end": "2026-03-01T00:15:00Z",
        "statistic": "high.weight_bias",
        "value": served[0],
        "low": None,
        "high": None,
        "revision": 0,
        "final": True,
    }
    export(store, "--weights", "--out", tmp_path / "weights.parquet")
    assert pq.read_table(tmp_path / "weights.parquet")["value"].to_pylist() == served


def test_weights_are_the_fleets_and_belong_to_single_rounds(store):
    def names(*view, **options):
        return hushbeat.read_releases(store, *view, **options)["statistic"].to_pylist()

    bias = "high.weight_bias"
    assert names(statistic=bias, since=DAY_ONE + 900, until=DAY_ONE + HOUR) == [bias] * 3
    assert {*names(cohort="a")} == {*names("to-date")} == {"high.loss", "high.reports"}
    with pytest.raises(UserError, match="view `window`"):
        names("trailing:1h", statistic=bias)
    with pytest.raises(UserError, match=f"Did you mean '{bias}'"):
        names(statistic="high.weight_bais")
