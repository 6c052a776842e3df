"""Roll-ups, the choice of groups and statistics, and views that count from an origin."""

import csv
import io

import numpy as np
import pytest
from typer.testing import CliRunner

from hushbeat import UserError, read_releases
from hushbeat.cli import app
from hushbeat_core.times import DAY
from hushbeat_releases.rows import Query, read_rows
from hushbeat_releases.store import Store
from support.daily_stores import daily_store
from support.plans import DAILY, DAY_ONE, EXACT, RESTING, make_lock
from support.stores import leaves_of, write_period

HOUR, DAYS = 3600, 1500
AGES = [f"a{number}" for number in range(8)]
PLAN = {
    **DAILY,
    "cohorts": {"region": {"north": 60, "=south": 39, "islands": 1}, "age": AGES},
    "question": [RESTING],
    "expected_devices": 45_000,
}
BPM = {"north": 60, "=south": 70, "islands": 80}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    lock = make_lock(**PLAN)
    question = lock.questions[0]
    knots, rows = np.array(question.grid.knots), question.encoding.table.probabilities[:-1]
    # Everyone in a region has the same rate, and rounds it to the knots on either side.
    weights = [[np.interp(bpm, knots, one) for one in np.eye(len(knots))] for bpm in BPM.values()]
    shares = np.repeat(weights @ rows, len(AGES), axis=0)
    path = tmp_path_factory.mktemp("roll-ups") / "store.db"
    with daily_store(path, lock, [[shares] * DAYS], 45_000) as opened:
        yield opened.address


def means(store, **options):
    return read_releases(store, statistic="resting.mean", **options).to_pandas()


def cohorts(store, **options):
    return means(store, until=DAY_ONE + DAY, **options).cohort.tolist()


@pytest.mark.slow
def test_the_intervals_of_roll_ups_cover_the_truth(store):
    # 1,500 days give a share good to 0.56 points, so these limits fail with a chance under 1e-6.
    rows = means(store, by="region")
    truths = {f"{region}/*": bpm for region, bpm in BPM.items()} | {"": 64.1}
    for name, truth in truths.items():
        own = rows[rows.cohort == name]
        assert 0.92 < ((own.low <= truth) & (truth <= own.high)).mean() < 0.99, name


def test_a_roll_up_has_the_noise_of_all_its_cells(store):
    rows = read_releases(store, statistic="resting.reports", cohort=["north/*", "north/a0"])
    rows = rows.to_pandas().assign(width=lambda rows: rows.high - rows.low).groupby("cohort")
    width, spread = rows.width.mean(), rows.value.std()
    assert width["north/*"] == pytest.approx(len(AGES) ** 0.5 * width["north/a0"], rel=1e-3)
    assert spread["north/*"] == pytest.approx(width["north/*"] / 3.92, rel=0.12)


@pytest.mark.slow
def test_a_region_is_shown_where_its_cells_are_not(store):
    shown = means(store, cohort="islands/*", by="age").set_index("cohort").value.notna()
    assert shown["islands/*"].all()
    assert shown.drop("islands/*").mean() < 0.05
    first = means(store, until=DAY_ONE + DAY).set_index("cohort").value
    assert first.isna().tolist() == [name.startswith("islands") for name in first.index]


def test_groups_are_chosen_by_name_and_by_dimension(store):
    cells = [f"{region}/{age}" for region in BPM for age in AGES]
    assert cohorts(store) == cohorts(store, by=["age", "region"]) == [*cells, ""]
    assert cohorts(store, by="age", fleet_name="all") == [*(f"*/{age}" for age in AGES), "all"]
    assert cohorts(store, cohort="north/*", by="age") == [*cells[:8], "north/*"]
    assert cohorts(store, cohort="north/*", by="region") == ["north/*"]
    mixed = ["islands/a1", "north/*", "*/a0", ""]
    assert cohorts(store, cohort=mixed[::-1]) == mixed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"statistic": "resting.maen"}, r"Did you mean 'resting\.mean'"),
        ({"cohort": "nroth/*"}, r"Did you mean 'north/\*'"),
        ({"by": "sex"}, "It has region, age"),
        ({"fleet_name": "north/*"}, "name of a cohort"),
    ],
)
def test_a_wrong_name_is_refused_with_a_remedy(store, options, message):
    with pytest.raises(UserError, match=message):
        read_releases(store, **options)


def test_export_writes_roll_ups_that_no_spreadsheet_runs(store):
    options = ["--by", "region", "--statistic", "resting.mean", "--until", "2026-03-02"]
    result = CliRunner().invoke(app, ["export", store, *options], catch_exceptions=False)
    rows = [(row["cohort"], row["statistic"]) for row in csv.DictReader(io.StringIO(result.stdout))]
    assert rows == [(name, "resting.mean") for name in ("north/*", "'=south/*", "islands/*", "")]


@pytest.mark.parametrize(
    ("view", "stride"),
    [("window", 1), ("to-date", 1), ("every:12h", 1), ("every:5d", 1), ("trailing:2d", DAY)],
)
def test_an_origin_only_shifts_the_rows(tmp_path, view, stride):
    shift = 20_000 * DAY + 5 * HOUR + 1800
    tables = []
    for start, origin in ((0, "1970-01-01"), (shift, "2024-10-04T05:30:00Z")):
        plan = {"time__window": "6h", "time__period": "3d", "time__origin": origin, **EXACT}
        lock = make_lock(version=2, heart_rate__range_bpm=[60, 70], **plan)
        with Store.create(tmp_path / f"{start}.db", lock) as store:
            store.begin(start + 3 * DAY)
            for period, reports in enumerate(np.arange(100, 196).reshape(4, 12, 2), 1):
                write_period(store, start + 3 * DAY * period, leaves_of(lock, reports))
            rows = read_rows(store, Query(view, stride=stride)).to_pandas()
        for column in ("window_start", "window_end"):
            rows[column] = rows[column].astype("int64") - start
        tables.append(rows)
    assert len(tables[0])
    assert tables[0].equals(tables[1])
