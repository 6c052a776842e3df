"""Tokens go by the same periods and deadlines as the job."""

import pytest

from hushbeat_privacy.admission import periods
from hushbeat_privacy.deadlines import release_series
from support.plans import DAY_ONE, STEPS, make_lock

HOUR = 3600
BASE = {"version": 2, "time__window": "6h", "question": [{**STEPS, "span": "period"}]}
CLOCKS = {
    "utc": {},
    "revisions": {"time__revisions": ["2h", "50h"]},
    "origin": {"time__origin": "2026-03-02T05:00:00Z"},
    "local": {"time__clock": "local"},
    "east": {"time__clock": "local", "time__utc_offsets": [8, 10]},
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_period_is_open_for_as_long_as_a_report_of_it_can_count(clock):
    lock = make_lock(**BASE, **CLOCKS[clock])
    time, series = lock.plan.time, release_series(lock)
    first = time.period_start(max(DAY_ONE, time.origin))
    assert {lock.span_seconds(question) for question in (0, 1)} == {time.window, time.period}
    for period in range(first, first + 3 * time.period, time.period):
        deadlines = []
        for question in (0, 1):
            last = series[question, len(time.revisions)]
            for start in range(period, period + time.period, last.span_seconds):
                number = start // time.window
                assert periods.period_of(time, number) == period
                assert periods.last_deadline(lock, question, number) == last.deadline(start)
                deadlines.append(last.deadline(start))
        opens, closes = period - time.offsets[1], max(deadlines)
        assert (periods.opens(time, period), periods.closes(time, period)) == (opens, closes)
        for listed, since in (
            (periods.open_periods, opens),
            (periods.served_periods, opens - 2 * time.period),
        ):
            edges = [period in listed(time, now) for now in (since - 1, since, closes - 1, closes)]
            assert edges == [False, True, True, False]


def test_no_period_lies_before_the_origin():
    time = make_lock(**BASE, **CLOCKS["origin"]).plan.time
    assert not periods.open_periods(time, time.origin - 1)
    assert list(periods.served_periods(time, time.origin - 30 * HOUR)) == [time.origin]
