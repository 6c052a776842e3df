"""Change detection: its false-alarm rate, its blocks, and a search of a store."""

from dataclasses import replace

import numpy as np
import pytest

from hushbeat_core.times import DAY
from hushbeat_privacy.estimates import Z_95
from hushbeat_releases import changes as module
from hushbeat_releases.changes import FALSE_ALARM_CHANCE, Method, detectable_change, find_changes
from hushbeat_releases.rows import Query, read_rows
from hushbeat_releases.store import Store
from support.plans import DAY_ONE, EXACT, make_lock, make_plan
from support.stores import leaves_of, write_period

HOUR = 3600
SMALLEST_CHANGE = 1.0


def false_alarm_share(method, days=4000):
    """Of second days, whose true means all lie exactly the smallest change above the first's."""
    truth = np.repeat([70.0, 70.0 + SMALLEST_CHANGE], 24)[:, None]
    value = truth + np.random.default_rng(1).normal(0, 0.4, (48, days * 3))
    changes = method.changes(value, np.full(value.shape, 0.4))[24:]
    return (changes != 0).reshape(24, days, 3).any(axis=(0, 2)).mean()


def test_false_alarms_stay_under_the_stated_rate():
    # Ten of these days are expected, and 40 would fail: a chance under 1e-11 for any seed.
    method = Method.of(make_plan(), SMALLEST_CHANGE)
    assert false_alarm_share(method) < FALSE_ALARM_CHANCE
    assert false_alarm_share(replace(method, z=method.z / 1.3)) > FALSE_ALARM_CHANCE


def test_a_change_is_judged_against_most_earlier_days():
    value = np.full((4 * 24, 1), 70.0)
    value[[24 + 5, 48 + 9, 72 + 9]], value[72 + 2], value[7] = 75, 64, np.nan
    changes = Method.of(make_plan(), SMALLEST_CHANGE).changes(value, np.full(value.shape, 0.3))[
        :, 0
    ]
    flagged = {hour: changes[hour] for hour in np.flatnonzero(np.nan_to_num(changes))}
    # The return to normal on the day after a fever is no change, and a fever's second day is.
    assert flagged == {24 + 5: 5, 48 + 9: 5, 72 + 9: 5, 72 + 2: -6}
    assert np.isnan(changes[[*range(24), 24 + 7]]).all()


@pytest.mark.parametrize(
    ("window", "period", "cycle", "block"),
    [("2s", "1m", 86_400, HOUR), ("6h", "1d", 86_400, 6 * HOUR), ("7h", "7d", 604_800, 7 * HOUR)],
)
def test_blocks_fit_any_windows(window, period, cycle, block):
    method = Method.of(make_plan(time__window=window, time__period=period), SMALLEST_CHANGE)
    assert (method.cycle_seconds, method.block_seconds) == (cycle, block)


@pytest.mark.slow
def test_any_statistic_can_be_searched_for_changes_of_a_given_size(tmp_path):
    lock = make_lock(time__window="1h", heart_rate__range_bpm=[68, 72], **EXACT)
    usual, busy = np.full((2, 24, 2), 10_000)
    busy[5:8, 1] += 3000
    with Store.create(tmp_path / "store.db", lock) as store:
        store.begin(DAY_ONE)
        for day, reports in enumerate((usual, busy)):
            write_period(store, DAY_ONE + day * DAY, leaves_of(lock, reports))
        small, large = (
            find_changes(store, lock.questions[0].reports, smallest, DAY_ONE, DAY_ONE + 9 * DAY)
            for smallest in (500, 5000)
        )
    start, end = DAY_ONE + DAY + 5 * HOUR, DAY_ONE + DAY + 8 * HOUR
    assert [(c.cohort, c.start, c.end) for c in small.changes] == [
        ("b", start, end),
        ("", start, end),
    ]
    assert [change.size for change in small.changes] == pytest.approx([3000, 3000])
    assert (large.compared, large.changes) == (3 * 24, [])


def test_a_change_of_days_is_followed_to_its_ends_within_the_blocks_allowed(tmp_path, monkeypatch):
    lock = make_lock(time__window="6h", heart_rate__range_bpm=[68, 72], **EXACT)
    read, read_blocks = [], module.read_blocks
    reports = np.full((30 * 4, 2), 10_000)
    reports[41:52, 0] += 3000
    start, end = DAY_ONE + 41 * 6 * HOUR, DAY_ONE + 52 * 6 * HOUR

    def counted(store, statistics, blocks, groups):
        read.append(len(blocks))
        return read_blocks(store, statistics, blocks, groups)

    def search(since, until, most):
        read.clear()
        found = find_changes(store, lock.questions[0].reports, 500, since, until, most)
        assert sum(read) <= most
        return [(c.start, c.end) for c in found.changes if c.cohort == "a"]

    monkeypatch.setattr(module, "read_blocks", counted)
    with Store.create(tmp_path / "store.db", lock) as store:
        store.begin(DAY_ONE)
        for day, counts in enumerate(reports.reshape(30, 4, 2)):
            write_period(store, DAY_ONE + day * DAY, leaves_of(lock, counts))
        for since in (start, start + DAY, end - 1):
            assert search(since, since + 1, 60) == [(start, end)]
        for most in (0, 28, 29, 33, 60):
            search(start + DAY, start + DAY + 1, most)
            assert search(DAY_ONE, DAY_ONE + 30 * DAY, most) == []


def test_a_detectable_change_is_flagged_99_times_in_100(tmp_path):
    lock = make_lock(time__window="1h")
    count, method = lock.questions[0].reports, Method.of(lock.plan, 10)
    with Store.create(tmp_path / "store.db", lock) as store:
        store.begin(DAY_ONE)
        write_period(store, DAY_ONE, np.zeros((24, 2 * lock.questions[0].aggregator.width), int))
        size = detectable_change(store, count, 10, "a", DAY_ONE, DAY_ONE + HOUR)
        (row,) = read_rows(
            store, Query(until=DAY_ONE + HOUR, cohorts=["a"], statistics=[count.name])
        ).to_pylist()
        assert detectable_change(store, count, 10, "a", DAY_ONE + DAY, DAY_ONE + 2 * DAY) == np.inf
    error = (row["high"] - row["low"]) / (2 * Z_95)
    value = np.random.default_rng(1).normal(np.repeat([0, size], 24)[:, None], error, (48, 5000))
    # Seven standard errors of the share, so under 1e-11 for any seed.
    flagged = method.changes(value, np.full(value.shape, error))[24:] > 0
    assert flagged.mean() == pytest.approx(0.99, abs=0.002)
