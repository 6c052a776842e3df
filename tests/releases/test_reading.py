"""What a read costs, which rows it calls final, and how cohorts are chosen and named."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from hushbeat import UserError, read_releases
from hushbeat_core.times import DAY
from hushbeat_releases import store as store_module
from hushbeat_releases import sums
from hushbeat_releases.estimation import QuestionReader
from hushbeat_releases.export import write_csv
from hushbeat_releases.groups import Groups
from hushbeat_releases.rows import Query, read_rows
from hushbeat_releases.store import Level, Store
from support.plans import DAY_ONE, make_lock
from support.stores import write_period

COHORTS = [f"c{number}" for number in range(200)]


def filled(address, days, cohorts=COHORTS):
    """Hourly windows whose nodes are exact: each holds its cohort's number in every feature."""
    store = Store.create(address, make_lock(cohorts=cohorts, time__window="1h"))
    store.begin(DAY_ONE)
    leaves = np.tile(
        np.repeat(np.arange(len(cohorts)), store.lock.questions[0].aggregator.width), (24, 1)
    )
    days = DAY_ONE + DAY * np.arange(days)
    levels = [
        Level(level, (days[:, None] + 3600 * due).ravel(), np.tile(nodes, (len(days), 1)))
        for level, due, nodes in store.lock.strategy.nodes(leaves, 0)
    ]
    store.write((0, 0), DAY_ONE, int(days[-1]) + DAY, levels)
    return store


@pytest.fixture(scope="module")
def long_store(tmp_path_factory):
    with filled(tmp_path_factory.mktemp("long") / "store.db", 160) as store:
        yield store


def peak_bytes(store, days, cohorts):
    query = Query(f"trailing:{days}d", DAY_ONE + 160 * DAY - 3600, cohorts=cohorts)
    tracemalloc.start()
    try:
        assert len(read_rows(store, query))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("cohorts", [None, [""]])
@pytest.mark.slow
def test_memory_does_not_grow_with_a_views_length(long_store, cohorts):
    assert peak_bytes(long_store, 160, cohorts) < 1.2 * peak_bytes(long_store, 40, cohorts)


@pytest.mark.slow
def test_cohorts_not_asked_for_stay_in_the_database(long_store, tmp_path):
    with filled(tmp_path / "narrow.db", 160, ["c0", "c199"]) as narrow:
        peaks = [peak_bytes(store, 100, ["c0", "c199"]) for store in (narrow, long_store)]
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_any_choice_of_ranges_and_cohorts_gives_their_own_sums(
    database, request, tmp_path, monkeypatch
):
    address = tmp_path / "s.db" if database == "sqlite" else request.getfixturevalue("postgres_url")
    store = filled(address, 6)
    monkeypatch.setattr(sums, "_NUMBERS_A_BATCH", 500)
    monkeypatch.setattr(store_module, "_NODES_A_FETCH", 7)
    hours = np.array([[130, 144], [-1, 5], [0, 1], [3, 77], [140, 145]])
    starts, stops = (DAY_ONE + 3600 * hours).T
    for cohorts in ([7], [199, 0, 1], [200], [3, 200], range(0, 200, 3), range(201)):
        groups = Groups.named(store.lock.plan.cells, [[*COHORTS, ""][one] for one in cohorts])
        reader = QuestionReader(store, store.progress(), 0, groups, 3600)
        found = reader.totals(reader.released(starts, stops, 1))
        each = [sum(range(200)) if cohort == 200 else cohort for cohort in cohorts]
        np.testing.assert_allclose(found.sums[:, 1], np.outer([14, 1, 74], each).ravel())
    assert found.noise_variance[200] == pytest.approx(200 * found.noise_variance[0])


def test_a_row_whose_next_revision_was_given_up_is_final(tmp_path):
    store = Store.create(tmp_path / "s.db", make_lock(time__revisions=["1h", "2h"]))
    store.begin(DAY_ONE)
    for revision, windows in enumerate((96, 2, 1)):
        write_period(store, DAY_ONE, np.zeros((windows, 8), np.int64), revision=revision)

    def states(view="window", **options):
        table = read_releases(store.address, view, cohort="a", **options).to_pandas()
        table = table[table.statistic == "reports"]
        return list(zip(table.revision, table.final, strict=True))

    assert states()[:3] == [(2, True), (1, False), (0, False)]
    store.skip(DAY_ONE + DAY, "retention")
    write_period(store, DAY_ONE + DAY, np.zeros((1, 8), np.int64))
    assert states() == [(2, True), (1, True), *[(0, True)] * 94, (0, False)]
    assert states("trailing:1h")[-1] == (0, True)
    assert states(revision=0)[:3] == [(0, False), (0, False), (0, True)]


def test_several_cohorts_can_be_read_at_once(long_store):
    def cohorts(wanted):
        table = read_releases(long_store.address, until=DAY_ONE + 3600, cohort=wanted)
        return table["cohort"].unique().to_pylist()

    assert cohorts(["", "c9", "c2", "c9"]) == ["c2", "c9", ""]
    assert cohorts(pd.Series(["c1", "c10"])) == ["c1", "c10"]
    assert cohorts("c10") == ["c10"]
    assert cohorts([]) == []
    with pytest.raises(UserError, match="no cohort 7"):
        cohorts(["c1", 7])


def test_a_named_fleet_survives_pandas(long_store):
    def through_csv(**options):
        file = io.BytesIO()
        write_csv([read_releases(long_store.address, until=DAY_ONE + 3600, **options)], file)
        return pd.read_csv(io.BytesIO(file.getvalue()))

    plain, named = through_csv(), through_csv(fleet_name="all")
    assert plain.cohort.isna().any()
    pd.testing.assert_frame_equal(named, plain.fillna({"cohort": "all"}))
    for cohort in ("", "all"):
        assert set(through_csv(fleet_name="all", cohort=cohort).cohort) == {"all"}
    for name, message in (("c3", "name of a cohort"), ("a\nb", "cannot be printed")):
        with pytest.raises(UserError, match=message):
            through_csv(fleet_name=name)
