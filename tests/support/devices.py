"""Driving a single device in tests."""

from typing import NamedTuple

import numpy as np

from hushbeat import Device
from hushbeat_device import device as device_module
from hushbeat_schemas.v1 import report as wire
from support import plans
from support.plans import DAY_ONE

HOUR = 3600


def make_lock(**changes):
    """A lock whose reports count for two days, so that a test can collect them at leisure."""
    return plans.make_lock(**{"time__revisions": ["48h"], **changes})


def truthful_device(ledger, **options):
    """It reports each 8 hours with next to no noise. `said` reads its reports."""
    lock = make_lock(
        time__window="8h", device__reports_per_period=3, device__epsilon_per_period=10_000
    )
    device = Device(lock, "a", ledger, max_epsilon_per_day=10_000, since=DAY_ONE, **options)
    knots = (*lock.questions[0].grid.knots, None)
    return device, lambda reports: [knots[first_symbol(report)] for report in reports]


class Answer(NamedTuple):
    plan: str
    start: int
    value: float | None


def overhear(monkeypatch):
    """A list that gains each number that any device answers, before it is perturbed."""
    heard, make = [], device_module.make_reports

    def make_and_note(lock, question, start, cohorts, answers):
        value = answers[0, 0]
        heard.append(Answer(lock.plan.name, start, None if np.isnan(value) else float(value)))
        return make(lock, question, start, cohorts, answers)

    monkeypatch.setattr(device_module, "make_reports", make_and_note)
    return heard


def number_lock(asked, **changes):
    """A plan of version 2 with daily windows, whose one question is a number that never clips."""
    question = {"name": "q", "kind": "number", "range": [-1e9, 1e9], **asked}
    base = {"version": 2, "heart_rate": None, "time__window": "1d", "question": [question]}
    return make_lock(**{**base, **changes})


def first_symbol(report):
    """Of a report whose payload is under 64 bytes."""
    return report[wire.LENGTH + 1]


def start_of(report, window=900):
    return int.from_bytes(report[wire.WINDOW]) * window


def drain(device, times):
    sent = []
    for now in times:
        for report in device.reports(now):
            sent.append(report)
            device.acknowledge(report)
    return sent


def hours(first, last):
    return range(DAY_ONE + HOUR * first, DAY_ONE + HOUR * last + 1, HOUR)
