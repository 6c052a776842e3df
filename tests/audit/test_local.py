"""An honest plan fails any one of these audits with a chance below 1e-6."""

from dataclasses import replace

import numpy as np
import pytest

from hushbeat.audit.local import audit_local
from hushbeat_device import device
from hushbeat_device.answers import make_reports
from hushbeat_device.daily_file import DailyRecord
from hushbeat_device_sim import fleet
from hushbeat_privacy import schedule
from hushbeat_privacy.local.table import Table
from hushbeat_schemas.reports import ReportCodec
from support.audit_faults import claiming_less, failed
from support.plans import DAILY, ELEVATED, RESTING, STEPS, make_lock

pytestmark = pytest.mark.slow

QUICK = 0.05
CANDIDATES = {"kind": "category", "attribute": "workout", "candidates": ["run", "swim", "yoga"]}
QUESTIONS = [
    {"name": "yes", "kind": "yes-no", "above_bpm": 120, "for_at_least": "10m"},
    {"name": "direct", **CANDIDATES},
    {"name": "sketch", "method": "sketch", **CANDIDATES},
    {"name": "rappor", "method": "rappor", "bloom_bits": 16, **CANDIDATES},
    {"name": "line", "kind": "regression", "attribute": "age", "attribute_range": [18, 90]},
    {"name": "shape", "kind": "salient-points", "curve_step": "2h"},
]
FEVER = DAILY | {"time__clock": "local", "time__origin": "2026-01-05"}
SKIN = {"skin": {"unit": "°C", "limits": [-5, 5]}}
MEASURED = [
    {
        **STEPS,
        "reduce": "sum",
        "hours": [22, 6],
        "span": "period",
        "range": [-5e3, 5e3],
        "baseline": "3d",
    },
    {**RESTING, "name": "low", "signal": "heart_rate", "reduce": "p10", "baseline": "2d"},
    {"name": "warm", "kind": "category", "signal": "skin", "edges": [-1, 1], "span": "window"},
    {
        "name": "line",
        "kind": "regression",
        "signal": "skin",
        "range": [-2, 2],
        "against": "hrv_ms",
        "against_range": [10, 90],
    },
]


@pytest.mark.parametrize("epsilon", [1.0, 4.0])
@pytest.mark.usefixtures("few_devices")
def test_the_bound_reaches_nine_tenths_of_epsilon_even_on_fewer_trials(epsilon):
    lock = make_lock(device__epsilon_per_period=epsilon, device__mechanism="optimal")
    result = audit_local(lock, 0.25)
    assert not failed(result)
    assert 0.9 * epsilon <= result.epsilon_lower_bound <= epsilon


@pytest.mark.usefixtures("few_devices")
def test_every_kind_of_question_is_attacked_in_earnest():
    result = audit_local(make_lock(question=QUESTIONS), 0.15)
    assert not failed(result)
    bounds = {loss.question: loss.game.epsilon_lower_bound for loss in result.questions}
    assert len(bounds) == 7
    assert min(bounds.values()) > 2.5, bounds


@pytest.mark.parametrize(
    "changes",
    [
        {"device__reports_per_period": 24},
        {"device__reports_per_period": 7, "time__period": "2h", "question": QUESTIONS[:1]},
        {"time": {"window": "2s", "period": "2s"}},
        {"time": {"window": "2s", "period": "2h"}},
    ],
    ids=["24 reports", "uneven reports", "one window", "short windows"],
)
@pytest.mark.usefixtures("few_devices")
def test_odd_plans_pass(changes):
    assert not failed(audit_local(make_lock(**changes), 0.01))


@pytest.mark.parametrize("reports", [1, 4])
@pytest.mark.usefixtures("few_devices")
def test_a_table_that_exceeds_its_epsilon_is_measured(reports):
    lock = claiming_less(make_lock(device__reports_per_period=reports), 2.0)
    assert {"tables", "report_loss"} <= failed(audit_local(lock, QUICK))


@pytest.mark.usefixtures("few_devices")
def test_an_excess_too_slight_to_measure_is_still_found():
    assert failed(audit_local(claiming_less(make_lock(), 3.9999), QUICK)) == {"tables"}


@pytest.mark.usefixtures("few_devices")
def test_a_sampler_that_strays_from_an_honest_table_is_measured(monkeypatch):
    honest = Table.sample

    def sample(table, inputs):
        likeliest = table.probabilities.argmax(axis=1)[inputs].astype(np.uint8)
        return np.where(np.arange(len(inputs)) % 4, likeliest, honest(table, inputs))

    monkeypatch.setattr(Table, "sample", sample)
    result = audit_local(make_lock(), QUICK)
    assert "report_loss" in failed(result)
    assert "tables" not in failed(result)
    assert result.epsilon_lower_bound > 4


@pytest.mark.parametrize("reports", [1, 4])
def test_a_device_that_schedules_by_its_readings_is_caught(monkeypatch, reports):
    honest = device.Device._draw_slots

    def early_when_fast(self, period_start):
        with monkeypatch.context() as patch:
            if any(bpm > 220 for _, bpm in self._readings):
                patch.setattr(schedule, "draw_phases", lambda *_: np.zeros(1, np.int64))
            return honest(self, period_start)

    monkeypatch.setattr(device.Device, "_draw_slots", early_when_fast)
    lock = make_lock(device__reports_per_period=reports)
    assert failed(audit_local(lock, QUICK)) == {"device_schedule"}


@pytest.mark.usefixtures("few_devices")
def test_a_fleet_that_now_and_then_skips_empty_windows_is_caught(monkeypatch):
    honest = fleet.Fleet.close_window

    def close_window(self, start):
        for answers in honest(self, start):
            profiles = self.population.profile_of_device[answers.devices]
            kept = ~np.isnan(answers.observations[profiles, 0]) | (answers.devices % 20 > 0)
            yield replace(answers, reports=answers.reports[kept], devices=answers.devices[kept])

    monkeypatch.setattr(fleet.Fleet, "close_window", close_window)
    assert "fleet_schedule" in failed(audit_local(make_lock(), QUICK))


def test_a_question_chosen_by_the_readings_is_caught(monkeypatch):
    honest = device.Device._draw_slots

    def heart_rate_if_worn(self, period_start):
        with monkeypatch.context() as patch:
            patch.setattr(
                schedule, "draw_questions", lambda *_: np.array([0 if self._readings else 1])
            )
            return honest(self, period_start)

    monkeypatch.setattr(device.Device, "_draw_slots", heart_rate_if_worn)
    assert "device_schedule" in failed(audit_local(make_lock(question=QUESTIONS[:1]), QUICK))


@pytest.mark.usefixtures("few_devices")
def test_a_reading_hidden_in_the_nonce_is_caught(monkeypatch):
    def leaky(lock, question, start, cohorts, observations):
        (reports,) = make_reports(lock, question, start, cohorts, observations)
        ReportCodec.of(lock).fields(reports).nonces[:, 5] = np.nan_to_num(observations[:, 0])
        return (reports,)

    monkeypatch.setattr(fleet, "make_reports", leaky)
    assert failed(audit_local(make_lock(), QUICK)) == {"fleet_schedule"}


def test_a_device_that_sends_its_reading_as_it_is_is_caught(monkeypatch):
    def bare(lock, question, start, cohorts, observations):
        (reports,) = make_reports(lock, question, start, cohorts, observations)
        ReportCodec.of(lock).fields(reports).payloads[:] = np.nan_to_num(observations)
        return (reports,)

    monkeypatch.setattr(device, "make_reports", bare)
    assert failed(audit_local(make_lock(), QUICK)) == {"device_answers"}


@pytest.mark.parametrize("windows", [[3, 4], [3, 3], [3, 27, 51]], ids=str)
@pytest.mark.usefixtures("few_devices")
def test_schedules_that_the_noise_was_not_sized_for_are_caught(monkeypatch, windows):
    honest = device.Device._draw_slots

    def draw_slots(self, start):
        slot = honest(self, start)[0]
        return [
            replace(slot, span_start=start + 900 * w, span_end=start + 900 * w + 900)
            for w in windows
        ]

    monkeypatch.setattr(device.Device, "_draw_slots", draw_slots)
    assert failed(audit_local(make_lock(device__reports_per_period=2), 0.01)) == {"conformance"}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"question": [ELEVATED], "cohorts": {key: list(map(str, range(100))) for key in "ab"}},
        {
            "question": MEASURED,
            "signals": SKIN,
            "time__window": "6h",
            "time__origin": "2031-01-05T04:00:00",
        },
    ],
    ids=["daily signals", "no number in 10,000 cells", "hours, baselines and a signal of its own"],
)
def test_plans_without_heart_rate_are_attacked_in_earnest(changes):
    result = audit_local(make_lock(**FEVER | changes), QUICK)
    assert not failed(result)
    assert min(loss.game.epsilon_lower_bound for loss in result.questions) > 3
    assert result.period.epsilon_lower_bound > 0.5


def test_a_device_that_loses_its_baseline_is_caught(monkeypatch):
    honest = DailyRecord.earlier_days

    def lost(*arguments):
        return {key: days * np.nan for key, days in honest(*arguments).items()}

    monkeypatch.setattr(DailyRecord, "earlier_days", lost)
    lock = make_lock(**FEVER | {"question": [ELEVATED]})
    assert failed(audit_local(lock, QUICK)) == {"device_answers"}


def test_a_device_whose_reports_show_its_zone_is_caught(monkeypatch):
    honest = device.Device._draw_slots

    def steps_in_the_east(self, start):
        east = self._zones.offset(start) > 12 * 3600
        return [replace(slot, question=int(east)) for slot in honest(self, start)]

    monkeypatch.setattr(device.Device, "_draw_slots", steps_in_the_east)
    assert failed(audit_local(make_lock(**FEVER), QUICK)) == {"device_schedule"}


@pytest.mark.usefixtures("few_devices")
def test_a_daily_table_that_exceeds_its_epsilon_is_measured():
    lock = claiming_less(make_lock(**FEVER), 2.0)
    assert {"tables", "report_loss"} <= failed(audit_local(lock, QUICK))
