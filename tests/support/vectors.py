"""The shared test vectors, and the Python device's part in them."""

import json
from datetime import timedelta
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np

import hushbeat_schemas
from hushbeat import Device, UserError, load_lock
from hushbeat_privacy import randomness
from hushbeat_privacy.local.table import Table
from hushbeat_privacy.observations import Observations, SignalMinutes
from hushbeat_schemas.v1 import report as wire
from support.plans import DAY_ONE

FOLDER = Path(hushbeat_schemas.__file__).with_name("vectors")
LOCKS = sorted(path.name.removesuffix(".lock.json") for path in FOLDER.glob("*.lock.json"))


def read(name):
    return json.loads((FOLDER / name).read_text(encoding="utf-8"))


@cache
def lock_named(name):
    return load_lock(FOLDER / f"{name}.lock.json")


def observing(question, value, other=None):
    """One wearer whose readings and attributes come to these, as the C library takes them."""
    given = [np.nan if one is None else one for one in (value, other)]
    signals, days = {}, {}
    for measurement, own in zip(question.measurements, given, strict=False):
        minutes, condition = [own], getattr(question, "condition", None)
        if condition and condition.minutes and value is not None:
            minutes = [condition.above + 1] * value + [condition.above]
        signals[measurement.signal.name] = SignalMinutes.steady(
            0, 60 * len(minutes), np.array([minutes], float)
        )
        days[measurement.daily_key] = np.zeros((1, measurement.baseline_days))
    attribute = other if question.measurements else value
    attributes = {name: np.array([attribute]) for name in question.attributes}
    return Observations(1, signals, attributes, days)


def answered(vector):
    """The row and the symbol that the Python client comes to, given the vector's draws."""
    question = lock_named(vector["lock"]).questions[vector["question"]]
    rounding = [vector[key] for key in ("other_draw", "value_draw") if key in vector]

    def bits(width, _):
        return np.array([vector["symbol_draw"] if width == 48 else rounding.pop(0)])

    answer = question.client.observe(observing(question, vector["value"], vector.get("other")))
    with (
        patch.object(randomness, "bits", bits),
        patch.object(Table, "sample", autospec=True, side_effect=Table.sample) as sample,
    ):
        (symbols,) = question.client.encode(answer)
    return sample.call_args.args[1].item(), symbols.item()


def _time(hour):
    return None if hour is None else DAY_ONE + round(hour * 3600)


class Wearer:
    """Takes the Python device through a scenario's steps. Each returns what came of it."""

    def __init__(self, ledger):
        self._ledger, self._device, self._offered = ledger, None, []
        self._offset, self._bytes = 0, {}

    def take(self, step):
        try:
            return getattr(self, f"_{step['do']}")(step) or {}
        except UserError:
            return {"refused": True}

    def _open(self, step):
        lock = lock_named(step["lock"])
        self._device = Device(
            lock,
            lock.plan.cohorts[step.get("cohort", 0)],
            self._ledger,
            max_epsilon_per_day=step.get("max_epsilon_per_day", 10),
            lifetime_epsilon=step.get("lifetime_epsilon"),
            since=_time(step.get("since")),
            wait_for_readings=step.get("wait_for_readings", 0) * 3600,
            zone=timedelta(hours=self._offset),
        )

    def _travel(self, step):
        self._offset = step["utc_offset"]
        if self._device:
            self._device.set_zone(timedelta(hours=self._offset), _time(step["at"]))

    def _tick(self, step):
        self._offered = self._device.reports(_time(step["at"]))
        status = self._device.status(_time(step["at"]))
        outcome = {
            "outbox": [self._described(report) for report in self._offered],
            "epsilon_spent": round(self._device.epsilon_spent, 9),
            "state": status.state != "active" and status.state,
            "silent_until": status.silent_until and (status.silent_until - DAY_ONE) / 3600,
            "outside_zones": status.outside_zones,
        }
        always = ("outbox", "epsilon_spent")
        return {key: value for key, value in outcome.items() if value or key in always}

    def _described(self, report):
        name = next(one for one in LOCKS if lock_named(one).fingerprint == report[-8:].hex())
        start = lock_named(name).plan.time.window_start(int.from_bytes(report[wire.WINDOW]))
        assert self._bytes.setdefault((name, start), report) == report
        return [name, int.from_bytes(report[2:4]), (start - DAY_ONE) // 3600]

    def _acknowledge(self, step):
        for report in self._offered[: step["first"]]:
            self._device.acknowledge(report)

    def _withdraw(self, _):
        self._device.withdraw()

    def _rejoin(self, step):
        self._device.rejoin(_time(step["at"]))

    def _damage(self, _):
        self._ledger.write_bytes(bytes(byte ^ 0x55 for byte in self._ledger.read_bytes()))
