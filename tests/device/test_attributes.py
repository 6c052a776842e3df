"""An attribute reaches only the spans that it belongs to."""

import pytest

from hushbeat import Device
from hushbeat_core.times import DAY
from hushbeat_device.attributes import Attributes
from hushbeat_device.zones import Stretch
from hushbeat_schemas.v1 import report as wire
from support.devices import HOUR, first_symbol, make_lock, start_of
from support.plans import DAY_ONE

CANDIDATES = ["run", "swim"]
WORKOUT = {"name": "w", "kind": "category", "attribute": "workout", "candidates": CANDIDATES}


@pytest.fixture
def device(tmp_path):
    """Next to no noise. A day has no report on the workout with a chance of 1e-12."""
    lock = make_lock(
        time__revisions=["10d"],
        device__epsilon_per_period=10_000,
        device__reports_per_period=4,
        question=[{**WORKOUT, "method": "direct", "weight": 1000}],
    )
    return Device(lock, "a", tmp_path / "ledger", max_epsilon_per_day=10_000, since=DAY_ONE)


def in_window(attributes, start):
    return attributes.in_span(start, start + 900, [Stretch(start, start + 900, 0)])


def workouts(device, days):
    said = {
        start_of(report): [*CANDIDATES, None][first_symbol(report)]
        for report in device.reports(DAY_ONE + days * DAY + HOUR)
        if report[wire.QUESTION] == 1
    }
    return [said[DAY_ONE + day * DAY] for day in range(days)]


def test_a_lasting_value_stays_out_of_older_overdue_periods(device):
    device.set_attribute("workout", "swim")
    assert workouts(device, 3) == [None, None, "swim"]
    assert workouts(device, 5) == [None, None, "swim", "swim", "swim"]


def test_a_timed_value_counts_only_in_its_own_period(device):
    device.set_attribute("workout", "swim", DAY_ONE + DAY)
    device.set_attribute("workout", "run", "2026-03-04T00:30")
    assert workouts(device, 3) == [None, "swim", None]
    assert workouts(device, 5) == [None, "swim", None, "run", None]


@pytest.mark.parametrize("new", ["swim", None])
def test_overdue_periods_keep_the_value_that_was_replaced(device, new):
    device.set_attribute("workout", "run")
    device.reports(DAY_ONE)
    device.set_attribute("workout", new)
    assert workouts(device, 3) == ["run", "run", new]


def test_the_latest_timed_value_wins_and_overrides_a_lasting_one(device):
    device.set_attribute("workout", "run")
    device.reports(DAY_ONE)
    device.set_attribute("workout", "swim", DAY_ONE + DAY + 9)
    device.set_attribute("workout", "yoga", DAY_ONE + DAY + 5)
    assert workouts(device, 3) == ["run", "swim", "run"]


def test_a_window_is_a_span_of_its_own():
    attributes = Attributes()
    attributes.set("age", 40.0, None)
    attributes.set("load", 7.0, 900)
    attributes.date_new_values(3 * 900)
    spans = [in_window(attributes, start) for start in range(0, 3600, 900)]
    assert spans == [{}, {"load": 7}, {"age": 40}, {"age": 40}]


def test_values_are_kept_only_while_a_span_needs_them():
    attributes = Attributes()
    for day in range(4):
        attributes.set("age", float(day), None)
        attributes.set("load", float(day), day * DAY)
        attributes.date_new_values(day * DAY)
    needed = in_window(attributes, 2 * DAY)
    attributes.forget_before(2 * DAY)
    assert in_window(attributes, 2 * DAY) == needed == {"age": 2, "load": 2}
    assert in_window(attributes, DAY) == {}
