import csv
import io
import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from hushbeat import UserError, read_releases
from hushbeat_core.times import DAY
from hushbeat_privacy.estimates import Z_95
from hushbeat_privacy.guarantee import guarantee
from hushbeat_releases import rows as rows_module
from hushbeat_releases.export import write_csv, write_json, write_parquet
from hushbeat_releases.store import Store
from support.plans import DAY_ONE, EXACT, make_lock
from support.statistics import has_variance
from support.stores import leaves_of, write_period

VIEWS = ("window", "trailing:45m", "trailing:7h", "to-date", "every:1h", "every:6h")
PERIOD = 3 * 3600  # of 12 windows
NARROW = {"heart_rate__range_bpm": [68, 72]}  # or an exact plan's table would be slow to load


def make_store(path, **changes):
    store = Store.create(path, make_lock(**{"time__period": "3h", **changes}))
    store.begin(DAY_ONE)
    return store


def rows(store, view="window", statistic="reports", **filters):
    table = read_releases(store.address, view, **filters)
    return [row for row in table.to_pylist() if statistic in (None, row["statistic"])]


def window_of(time):
    return (int(time.timestamp()) - DAY_ONE) // 900


@pytest.mark.parametrize("mechanism", ["tree", "binary-tree", "sqrt", "independent"])
@pytest.mark.slow
def test_every_view_sums_its_own_windows(tmp_path, mechanism):
    store = make_store(tmp_path / "s.db", release__mechanism=mechanism, **EXACT, **NARROW)
    counts = np.random.default_rng(0).integers(500, 900, (12 * 4 + 5, 2))
    for period in range(5):
        write_period(
            store, DAY_ONE + period * PERIOD, leaves_of(store.lock, counts[12 * period :][:12])
        )
    for view, expected in zip(VIEWS, (53, 51, 26, 53, 13, 2), strict=True):
        found = rows(store, view)
        assert len(found) == 3 * expected, view
        for row in found:
            sums = counts[window_of(row["window_start"]) : window_of(row["window_end"])].sum(axis=0)
            truth = {"a": sums[0], "b": sums[1], "": sums.sum()}[row["cohort"]]
            assert row["value"] == pytest.approx(truth, abs=5 if mechanism == "sqrt" else 0)
    assert {row["window_start"].hour for row in rows(store, "to-date")} == {0, 3, 6, 9, 12}


@pytest.mark.parametrize("mechanism", ["binary-tree", "sqrt"])
@pytest.mark.slow
def test_a_row_never_changes_once_it_is_visible(tmp_path, mechanism, monkeypatch):
    store = make_store(
        tmp_path / "s.db", release__mechanism=mechanism, device__epsilon_per_period=10_000, **NARROW
    )
    leaves, seen = leaves_of(store.lock, np.full((12, 2), 5000)), dict.fromkeys(VIEWS, ())
    for step in range(0, 36, 4):
        write_period(store, DAY_ONE + step // 12 * PERIOD, leaves[: step % 12 + 4], first=step % 12)
        for view, before in seen.items():
            seen[view] = rows(store, view, None)
            assert seen[view][: len(before)] == list(before)
    monkeypatch.setattr(rows_module, "_CELLS_A_CHUNK", 1000)
    assert all(rows(store, view, None) == before for view, before in seen.items())
    assert rows(store, "trailing:7h", None, since=DAY_ONE + 8 * 3600) == seen["trailing:7h"][-24:]


def test_a_revision_adds_its_late_reports(tmp_path):
    store = make_store(tmp_path / "s.db", time__revisions=["1h", "2h"], **EXACT, **NARROW)
    for revision, windows in enumerate((3, 2, 1)):
        write_period(
            store,
            DAY_ONE,
            leaves_of(store.lock, np.full((windows, 2), 10**revision)),
            revision=revision,
        )
    found = [(r["value"], r["revision"], r["final"]) for r in rows(store, cohort="a")]
    assert found == [(111, 2, True), (11, 1, False), (1, 0, False)]
    assert [r["value"] for r in rows(store, "to-date", cohort="a")] == [111, 22, 3]
    assert [r["value"] for r in rows(store, cohort="a", revision=0)] == [1, 1, 1]


@pytest.mark.parametrize("mechanism", ["tree", "sqrt"])
@pytest.mark.slow
def test_an_interval_states_the_variance_of_the_noise(tmp_path, mechanism):
    cohorts = [str(number) for number in range(300)]
    changes = {"time__revisions": ["1h"], "release__mechanism": mechanism}
    store = make_store(tmp_path / "s.db", cohorts=cohorts, **changes)
    for revision, period in ((0, 0), (0, 1), (1, 0), (1, 1)):
        write_period(
            store, DAY_ONE + period * PERIOD, np.zeros((12, 1200), np.int64), revision=revision
        )
    for view in ("window", "trailing:4h", "to-date", "every:6h"):
        *cohort_rows, fleet = rows(store, view, since=DAY_ONE + 23 * 900)
        variance = ((cohort_rows[0]["high"] - cohort_rows[0]["value"]) / Z_95) ** 2
        values = [row["value"] for row in cohort_rows]
        assert has_variance(values, variance)
        assert not has_variance(values, variance * 3)
        assert ((fleet["high"] - fleet["value"]) / Z_95) ** 2 == pytest.approx(
            300 * variance, rel=1e-3
        )


def test_filters_go_by_the_start_of_the_window(tmp_path):
    store = make_store(tmp_path / "s.db")
    assert rows(store) == []
    write_period(store, DAY_ONE, np.zeros((12, 8), np.int64))
    found = rows(store, since="2026-03-01T00:10", until="2026-03-01T02:00+01:00", cohort="")
    assert [window_of(row["window_start"]) for row in found] == [1, 2, 3]
    assert rows(store, since=DAY_ONE + DAY) == rows(store, "trailing:7d") == []
    for filters, message in (
        ({"cohort": "A"}, "no cohort 'A'"),
        ({"view": "trailing:20m"}, "multiple of 15m"),
        ({"view": "trailing:999d"}, "up to 366d"),
        ({"view": "hourly"}, "not a view"),
        ({"since": "noon"}, "not a time"),
        ({"since": DAY_ONE, "until": DAY_ONE}, "span is empty"),
    ):
        with pytest.raises(UserError, match=message):
            rows(store, **filters)


def test_the_three_formats_agree_and_keep_text_as_text(tmp_path):
    cohorts = ["=1+1", "Zürich, 65+", '<img src=x onerror="alert(1)">']
    store = make_store(tmp_path / "s.db", cohorts=cohorts, name="x,=2+2")
    write_period(store, DAY_ONE, np.zeros((1, 12), np.int64))
    table, facts, files = read_releases(store.address), guarantee(store.lock), {}
    for write in (write_csv, write_json, write_parquet):
        write([table], files.setdefault(write, io.BytesIO()), facts)

    lines = files[write_csv].getvalue().decode().splitlines()
    assert not any(cell.startswith("=") for line in csv.reader(lines) for cell in line)
    assert any("ε = 4 per device per 3 hours" in line for line in lines if line.startswith("#"))
    from_csv = list(csv.DictReader(line for line in lines if not line.startswith("#")))
    assert (
        ",".join(from_csv[0])
        == "cohort,window_start,window_end,statistic,value,low,high,revision,final"
    )
    assert [row["cohort"] for row in from_csv[::2]] == ["'=1+1", *cohorts[1:], ""]
    assert from_csv[0]["window_end"] == "2026-03-01T00:15:00Z"

    from_json, from_parquet = (
        json.loads(files[write_json].getvalue()),
        pq.read_table(files[write_parquet]),
    )
    assert (
        from_json["guarantee"]
        == json.loads(from_parquet.schema.metadata[b"hushbeat.guarantee"])
        == facts
    )
    assert [row["cohort"] for row in from_json["rows"][::2]] == [*cohorts, ""]
    values = [float(row["value"]) if row["value"] else None for row in from_csv]
    assert (
        values == [row["value"] for row in from_json["rows"]] == from_parquet["value"].to_pylist()
    )
