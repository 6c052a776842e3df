"""The fleet under plans of version 2, worn by people who are made by hand."""

import time
from collections import Counter
from threading import Event

import numpy as np
import pytest

from hushbeat import UserError
from hushbeat_core.times import DAY, format_time
from hushbeat_device_sim.delivery import Courier, Network
from hushbeat_device_sim.fleet import Fleet
from hushbeat_device_sim.simulation import Simulation
from hushbeat_device_sim.truth import Truth
from hushbeat_privacy.observations import SignalMinutes
from hushbeat_schemas.reports import ReportCodec
from hushbeat_transport.log import END_OF_TIME_MS
from support.plans import DAILY, DAY_ONE, ELEVATED, make_lock

HOUR = 3600
LOCAL = {"version": 2, "time__clock": "local", "time__window": "1h"}


class Rising:
    """Profile p has cell p and zone p. Its daily signals are 60 + p on day one, and rise by p."""

    def __init__(self, devices_of_profile, offset_hours=None):
        self.cohort_of_profile = np.arange(len(devices_of_profile))
        self.profile_of_device = np.repeat(self.cohort_of_profile, devices_of_profile)
        self._offsets = (np.array(offset_hours or 0) * HOUR).astype(np.int64)
        self.days_read, self.ready = Counter(), set()

    def readings(self, signal, start, end):
        self.days_read[signal.name, start] += 1
        values = 60.0 + self.cohort_of_profile * (1 + (start - DAY_ONE) // DAY)
        return SignalMinutes(start, np.array([start]), values[:, None], np.ones(1))

    def offsets(self, time):
        return self._offsets

    def attributes(self, time):
        return {}

    def active(self, time):
        return np.ones(len(self.profile_of_device), bool)

    def delays(self, devices, time):
        self.ready.add(time)
        return np.zeros(len(devices))


class Tape:
    """A writer that keeps each report's cell, window and arrival, and the watermarks."""

    def __init__(self, lock):
        self._lock, self.reports, self.marks, self.sealed = lock, [], [], None

    def append(self, values, arrivals_ms=None):
        unpacked = ReportCodec.of(self._lock).unpack(values)
        arrivals = np.array(arrivals_ms or [1000 * time.time()] * len(values))[unpacked.records]
        starts = self._lock.plan.time.window_start(unpacked.reports.windows)
        self.reports += zip(unpacked.reports.cohorts, starts, arrivals / 1000, strict=True)

    def mark(self, time_ms):
        self.marks.append(time_ms / 1000)

    def seal(self, until):
        self.sealed = until


def test_baselines_reach_before_the_start_and_each_day_is_worked_out_once():
    week = {**ELEVATED, "name": "week", "kind": "number", "baseline": "7d", "range": [-30, 30]}
    del week["above"]
    lock = make_lock(**{**DAILY, "cohorts": ["a", "b"], "question": [week, ELEVATED]})
    people = Rising([5, 5])
    fleet = Fleet(lock, people)
    for day in range(3):
        change, elevated = fleet.close_window(DAY_ONE + day * DAY)
        assert change.observations[:, 0].tolist() == [0, 4]
        truth = {(row.cohort, row.statistic): row.value for row in Truth(fleet).rows(elevated)}
        assert [truth[cohort, "elevated.share_yes"] for cohort in ("a", "b", "")] == [0, 1, 0.5]
    before = [people.days_read["resting_bpm", DAY_ONE - back * DAY] for back in range(1, 30)]
    assert before == [1] * 28 + [0]


def test_periods_count_from_the_origin_and_nothing_precedes_it():
    origin, resting = DAY_ONE + 5 * HOUR, {**DAILY["question"][0], "span": "period"}
    changes = {"time__origin": format_time(origin), "time__period": "7d", "question": [resting]}
    fleet = Fleet(make_lock(**{**DAILY, **changes}), Rising([50]))
    made = [a for day in range(-8, 14) for a in fleet.close_window(origin + day * DAY)]
    assert [(a.span_start, len(a.reports)) for a in made] == [(origin, 50), (origin + 7 * DAY, 50)]


def test_the_truth_has_every_cell_and_roll_up_and_the_fleet():
    lock = make_lock(**DAILY)
    fleet = Fleet(lock, Rising([100, 300, 200, 200, 200]))  # nobody is in islands/old
    resting, *_ = fleet.close_window(DAY_ONE)
    rows = list(Truth(fleet).rows(resting))
    values = {(row.cohort, row.statistic): row.value for row in rows}
    groups = [*lock.plan.cohorts, *lock.plan.cells.roll_ups, ""]
    statistics = [one.name for one in lock.questions[0].collector.statistics]
    assert [(row.cohort, row.statistic) for row in rows] == [
        (group, name) for group in groups for name in statistics
    ]
    means = [values[group, "resting.mean"] for group in ("north/*", "*/old", "islands/*", "")]
    assert means == pytest.approx([60.75, 61.8, 64, 62.1])
    assert values["south/*", "resting.sd"] == pytest.approx(0.5)
    assert np.isnan(values["islands/old", "resting.mean"])
    assert values["north/*", "resting.reports"] == np.count_nonzero(resting.devices < 400)


@pytest.mark.parametrize(
    ("zones", "admitted"), [([14, -12], None), ([9, 5.5], [5, 9]), ([-5, -8], [-8, -5])]
)
def test_a_report_arrives_when_its_window_ends_in_its_zone(zones, admitted):
    lock = make_lock(**LOCAL, **({"time__utc_offsets": admitted} if admitted else {}))
    tape, people = Tape(lock), Rising([500, 500], zones)
    simulation = Simulation(Fleet(lock, people), tape, DAY_ONE, Network())
    for hour in range(1, 25):
        simulation.advance(DAY_ONE + hour * HOUR)
        simulation.catch_up(120)
    simulation.seal()
    # A watermark that ran ahead of a report would have pushed its arrival back.
    waits = [arrival + zones[cell] * HOUR - start - HOUR for cell, start, arrival in tape.reports]
    assert len(waits) == 1000
    assert 0 <= min(waits) <= max(waits) <= 24
    assert tape.marks[0] == DAY_ONE - zones[0] * HOUR
    assert (tape.marks[-1], tape.sealed) == (tape.marks[0] + DAY + 120, DAY_ONE + DAY)
    assert min(people.ready) == tape.marks[0] + HOUR


def test_a_zone_that_the_plan_does_not_admit_is_refused():
    lock = make_lock(**LOCAL, time__utc_offsets=[-8, 2])
    simulation = Simulation(Fleet(lock, Rising([5, 5], [1, 5.5])), Tape(lock), DAY_ONE, Network())
    with pytest.raises(UserError, match=r"UTC\+5.5, outside .* \[-8, 2\]"):
        simulation.advance(DAY_ONE + DAY)


def test_a_gateway_sends_its_pack_before_a_deadline_that_counts_from_the_origin():
    origin = DAY_ONE + 1234
    lock = make_lock(**LOCAL, time__origin=format_time(origin), time__period="1h")
    (answers,) = Fleet(lock, Rising([100])).close_window(origin)
    courier, allowed = Courier(lock, Network(pack=1000)), lock.plan.time.delays[0]
    courier.post(answers.reports, answers.span_end, allowed + np.repeat([-30.0, 1.0], [70, 30]))
    values, arrivals = courier.collect(END_OF_TIME_MS)
    assert [len(value) // answers.reports.shape[1] for value in values] == [70, 30]
    assert arrivals[0] < 1000 * (answers.span_end + allowed) < arrivals[1]


@pytest.mark.slow
def test_a_live_fleet_sends_each_zone_as_its_own_clock_passes():
    lock = make_lock(
        **{**LOCAL, "time__window": "1s"},
        time__period="1s",
        time__grace="1s",
        time__utc_offsets=[-1 / 60, 0],
    )
    now, tape, stop = int(time.time()), Tape(lock), Event()
    simulation = Simulation(Fleet(lock, Rising([1, 1], [0, -1 / 60])), tape, now - 60, Network())
    seen = []

    def watch(until, reports):
        if any(cell == 1 for cell, _, _ in tape.reports):
            seen.extend(tape.reports)
            stop.set()

    simulation.live(None, stop, watch)
    assert all(arrival >= start + 1 + 60 * cell for cell, start, arrival in seen)
    assert Counter(cell for cell, _, _ in seen)[0] >= 60
    assert len(tape.reports) == simulation.reports
