"""A folder of Parquet, as its readers find it."""

import json
import re
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

import hushbeat
from hushbeat_releases.publishing import folder
from hushbeat_releases.rows import SCHEMA
from support.chains import DAY
from support.plans import DAY_ONE
from support.publishing import HOSTILE, exported, published


def test_pandas_duckdb_and_sparks_rules_find_one_table(feed, tmp_path):
    lake = tmp_path / "lake"
    hushbeat.publish(feed.until(DAY_ONE + 2 * DAY).address, lake)
    (lake / "date=2026-03-01" / ".draft").write_bytes(b"PAR1 left by a crash")
    count = len(exported(feed.address))

    frame = pd.read_parquet(lake)
    assert list(frame) == [*SCHEMA.names, "date"] and len(frame) == count
    assert set(frame.cohort) == {*HOSTILE, ""}
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as duck:
        totals = "SELECT count(*), count(DISTINCT date) FROM read_parquet(?)"
        for place in (f"{lake}/**/*.parquet", str(lake)):
            assert duck.execute(totals, [place]).fetchall() == [(count, 2)]

    # Spark skips names that begin with _ or a dot, and takes no time in nanoseconds.
    files = [p for p in lake.rglob("*") if p.is_file() and not p.name.startswith(("_", "."))]
    for path in files:
        assert re.fullmatch(r"date=[\d-]{10}/\d{6}-\w+\.parquet", str(path.relative_to(lake)))
        schema = pq.read_schema(path)
        assert schema.names == SCHEMA.names and schema.field("window_start").type.unit == "ms"
        assert json.loads(schema.metadata[b"hushbeat.guarantee"])["release"]["epsilon"] == 1


def test_a_long_day_is_cut_into_files_and_a_lost_place_doubles_nothing(feed, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_ROWS_A_FILE", 1)
    lake = tmp_path / "lake"
    hushbeat.publish(feed.address, lake)
    at_start = (lake / "_place.json").read_bytes()
    hushbeat.publish(feed.until(DAY_ONE + 2 * DAY).address, lake)
    (lake / "_place.json").write_bytes(at_start)
    hushbeat.publish(feed.address, lake)
    assert len(list(lake.glob("date=2026-03-01/*.parquet"))) == 4
    assert published(str(lake)) == exported(feed.address)


def test_a_folder_with_other_files_is_refused(feed):
    with pytest.raises(hushbeat.UserError, match="holds other files"):
        hushbeat.publish(feed.address, Path(feed.address).parent)
