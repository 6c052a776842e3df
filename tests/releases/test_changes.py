"""Change detection: its false-alarm rate, its blocks, and a search of a store."""

from dataclasses import replace

import numpy as np
import pytest

from hushbeat_core.times import DAY
from hushbeat_releases.changes import FALSE_ALARM_CHANCE, Method, find_changes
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


def test_any_statistic_can_be_searched_for_changes_of_a_given_size(tmp_path):
    lock = make_lock(time__window="1h", **EXACT)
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
