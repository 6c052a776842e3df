"""The planner under secure aggregation, and its choice between the two trust models."""

import json

import numpy as np
import pytest
from rich.console import Console

import hushbeat
from hushbeat.commands.plan_report import report
from hushbeat_core.times import DAY
from hushbeat_device.answers import make_reports
from hushbeat_privacy import advice
from hushbeat_privacy.capacity import Load, load_warnings
from hushbeat_privacy.derive import derive
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.forecast import forecast
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_privacy.trust_models import twin
from support.learning import WITH_LOSS
from support.plans import make_lock, make_plan, write_plan
from support.questions import summed
from support.secure import KEYS

HOURLY = {"cohorts": ["all"], "expected_devices": 10_000, "time__window": "1h"}
SHARED = {"version": 2, "secure": KEYS}
CURVE = {"name": "curve", "kind": "salient-points", "curve_step": "3h", "turn_step": "12h"}


def secure(reports=1, **changes):
    return {**HOURLY, **SHARED, "device": {"reports_per_period": reports}, **changes}


def assessed(tmp_path, plan, **options):
    facts = hushbeat.assess_plan(write_plan(tmp_path / "plan.toml", **plan), **options)
    assert json.loads(json.dumps(facts, allow_nan=False)) == facts
    return facts


def page(facts):
    console = Console(width=200, markup=False)
    with console.capture() as printed:
        console.print(*report(facts))
    return " ".join(printed.get().split())


@pytest.mark.parametrize(
    ("devices", "window", "by_reports"),
    [
        (10_000, "1h", {1: 4.2, 4: 2.1, 24: 0.85}),
        (100_000, "15m", {1: 1.85, 4: 0.93, 24: 0.38, 96: 0.18}),
        (1_000_000, "15m", {1: 0.24, 4: 0.12, 24: 0.05, 96: 0.02}),
    ],
)
def test_the_forecast_is_near_the_closed_form_on_recorded_days(devices, window, by_reports):
    """Of those people 38% to 90% are worn, by the hour, which errs as a steady 55% does."""
    fleet = {"expected_devices": devices, "time__window": window, "expected_share_worn": 0.55}
    for reports, rmse in by_reports.items():
        design = derive(twin(make_plan(**HOURLY | fleet), reports))
        assert forecast(design)[0].rmse == pytest.approx(rmse, rel=0.25)


@pytest.mark.parametrize("reports", [1, 24])
def test_the_forecast_fits_a_simulation_with_both_sides_noise(reports):
    """The limit is over five deviations wide, and one side's noise alone falls outside it."""
    lock = make_lock(**secure(reports, release__mechanism="independent"))
    question, rate, random = lock.questions[0], lock.plan.sampling_rate(0), np.random.default_rng()
    answers = np.clip(random.normal(HEART_RATE.typical, HEART_RATE.spread, (10_000, 1)), 40, 200)
    answers[6500:] = np.nan
    fleets = np.nonzero(random.random((100, len(answers))) < rate)
    sums = np.repeat(summed(question, answers[fleets[1]], fleets[0], 100), 40, axis=0)

    def rmse(draws):
        noise = random.normal(0, lock.noise_scales[0][0], (draws, *sums.shape)).sum(axis=0)
        totals = Totals(sums + noise, np.full(len(sums), lock.noise_variances(0)[0]), rate)
        mean, *_ = question.collector.estimate(totals).values()
        return np.sqrt(np.mean((mean.value - np.nanmean(answers)) ** 2))

    expected = forecast(lock)[0].rmse
    assert rmse(2) == pytest.approx(expected, rel=0.12)
    assert rmse(1) < 0.88 * expected


@pytest.mark.slow
def test_a_plan_of_version_1_is_set_beside_its_secure_twin(tmp_path):
    facts = assessed(tmp_path, HOURLY)
    models, locked = facts["trust_models"], make_lock(**secure(24))
    assert (models["current"], models["recommended"]) == ("local", "secure")
    assert models["local"]["rmse"] == facts["mean_bpm_rmse"]
    assert models["secure"]["rmse"] == pytest.approx(forecast(locked)[0].rmse)
    (sent,) = make_reports(locked, 0, 0, np.zeros(24, np.int64), np.full((24, 1), 70.0))
    assert models["secure"]["device_bytes_per_day"] == sent.size
    assert models["secure"]["cpu_seconds_per_day"] > models["local"]["cpu_seconds_per_day"]
    for phrase in ("Pick secure", "must not collude", "reports_per_period = 24", "21.2 kB"):
        assert phrase in page(facts)


def test_a_model_is_not_judged_by_its_estimate_of_the_loss(tmp_path):
    facts = assessed(tmp_path, {**HOURLY, **WITH_LOSS})
    assert (facts["models"], facts["trust_models"]["recommended"]) == (["high"], "local")
    for phrase in ("do not say how well high will learn", "rehearse each with `hushbeat train`"):
        assert phrase in page(facts)


@pytest.mark.parametrize(
    ("plan", "target", "pick", "why"),
    [
        (HOURLY, 5, "local", "meets the target"),
        (HOURLY, 1, "secure", "Only it meets"),
        (HOURLY | {"time__window": "1d", "expected_devices": 10**6}, None, "local", "small"),
        (HOURLY | {"time__window": "1d", "expected_devices": 500}, None, "local", "as accurate"),
        (HOURLY | {"expected_devices": 5}, None, "local", "drowns mean_bpm in both"),
        (HOURLY | {"device__epsilon_per_period": 50}, None, "secure", "next to nothing"),
        (HOURLY | {"question": [CURVE]}, None, "local", "'curve' is of the kind `salient-points`"),
        (HOURLY | SHARED, None, "secure", "table underneath"),
    ],
)
@pytest.mark.slow
def test_the_choice_is_explained(tmp_path, plan, target, pick, why):
    facts = assessed(tmp_path, plan, target=target)
    assert facts["trust_models"]["recommended"] == pick
    assert why in page(facts)
    assert (facts["trust_models"]["secure"] is None) == bool(facts["trust_models"]["ruled_out_by"])


@pytest.mark.slow
def test_a_secure_plan_is_advised_to_report_more_often(tmp_path):
    facts = assessed(tmp_path, secure(), target=1)
    best, *others = facts["would_help"]
    assert best["change"] == "device.reports_per_period = 24"
    assert best["rmse"] == pytest.approx(forecast(make_lock(**secure(24)))[0].rmse)
    assert not any("device.epsilon" in lever["change"] for lever in others)
    assert (facts["target"]["reports_per_period"], facts["target"]["device_epsilon"]) == (24, None)
    assert "and device.reports_per_period = 24" in facts["trust_models"]["reason"]
    assert "local ε" not in page(facts)


def test_longer_windows_are_open_to_a_plan_that_reports_in_each():
    lock = make_lock(**secure(24))
    (lever,) = (one for one in advice.levers(lock, advice.leading(lock)) if "2h" in one.change)
    assert lever.rmse == pytest.approx(forecast(make_lock(**secure(12, time__window="2h")))[0].rmse)


@pytest.mark.slow
def test_the_twin_sends_no_more_than_the_aggregators_can_verify(tmp_path):
    facts = assessed(tmp_path, HOURLY | {"expected_devices": 10**7})
    twinned = facts["trust_models"]["secure"]
    assert twinned["reports_per_period"] == 6
    assert twinned["cpu_seconds_per_day"] < DAY / 2


def test_capacity_warnings_count_verification_and_shares():
    assert load_warnings(make_lock(**secure(24))) == []
    (warning,) = load_warnings(make_lock(**secure(24, expected_devices=10**8)))
    assert "cannot keep up" in warning
    assert "Lower device.reports_per_period" in warning
    (warning,) = load_warnings(make_lock(**secure(expected_devices=10**7, time__window="1d")))
    assert "minutes late" in warning
    assert load_warnings(make_lock(**HOURLY | {"expected_devices": 10**8})) == []
    shared, local = Load.of(make_lock(**HOURLY, **SHARED)), Load.of(make_lock(**HOURLY))
    assert shared.memory_bytes > local.memory_bytes
