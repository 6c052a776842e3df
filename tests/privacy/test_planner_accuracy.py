"""The planner's errors against those of real reports on real daily values."""

import numpy as np
import pandas as pd
import pytest

from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.forecast import forecast_groups
from hushbeat_privacy.observations import Observations, SignalMinutes
from support.plans import DAILY, make_lock
from support.questions import summed
from support.shared_data import shared_data

SIGNALS = ("resting_bpm", "steps")
CHECKED = ("resting.mean", "resting.sd", "steps.mean", "elevated.share_yes")
# Devices in a group, and the cells that it sums: a small cell, a roll-up and a large cell.
GROUPS = ((667, 1), (2_000, 3), (10_000, 1))
DEVICES, RUNS = 200_000, 750


def real_days():
    """What a device observes on each recorded day that has four weeks before it."""
    table = pd.read_csv(shared_data("daily/lifesnaps_days.csv"), parse_dates=["date"])
    people = [one.set_index("date").asfreq("D") for _, one in table.groupby("person")]
    lasting = [person for person in people if len(person) > 28]
    today = pd.concat([person[28:] for person in lasting])
    weeks = np.lib.stride_tricks.sliding_window_view
    earlier = np.vstack([weeks(person["resting_bpm"].to_numpy()[:-1], 28) for person in lasting])
    signals = {
        name: SignalMinutes(0, np.zeros(1, np.int64), today[[name]].to_numpy(), np.ones(1))
        for name in SIGNALS
    }
    return today, Observations(len(today), signals, {}, {"resting_bpm mean": earlier})


def measured_errors(lock, number, answers, devices, cells):
    """Each run has a fleet of its own, drawn from the answers, and its own truth."""
    question, rate = lock.questions[number], lock.plan.sampling_rate(number)
    random = np.random.default_rng()
    fleets = random.multinomial(devices, np.full(len(answers), 1 / len(answers)), RUNS)
    reporting = random.binomial(fleets, rate).ravel()
    run, person = np.divmod(np.repeat(np.arange(len(reporting)), reporting), len(answers))
    variance = cells * lock.noise_scales[number][0] ** 2
    sums = np.rint(random.normal(summed(question, answers[person], run, RUNS), variance**0.5))
    estimates = question.collector.estimate(Totals(sums, np.full(RUNS, variance), rate))
    truths = [question.reference.truth(answers, fleet) for fleet in fleets]
    return {
        key.name: np.sqrt(np.mean((estimates[key].value - [one[key] for one in truths]) ** 2))
        for key in truths[0]
    }


@pytest.mark.slow
def test_the_forecast_is_within_a_fifth_for_each_size_of_group():
    """The ratios lie within 8% of 1 and vary by about 2.6%: a false alarm is under 1 in 10,000."""
    today, observations = real_days()
    priors = {
        name: {
            "share_with_value": float(round(today[name].notna().mean(), 2)),
            "mean": round(today[name].mean()),
            "spread": round(today[name].std()),
        }
        for name in SIGNALS
    }
    priors["resting_bpm"]["daily_change"] = 2.65
    lock = make_lock(**DAILY, signals=priors, expected_devices=DEVICES)
    for devices, cells in GROUPS:
        (errors,) = forecast_groups(lock, [devices / DEVICES], [cells])
        expected = {error.statistic: error.rmse for error in errors if error.shown}
        measured = {}
        for number, question in enumerate(lock.questions):
            answers = question.client.observe(observations)
            measured |= measured_errors(lock, number, answers, devices, cells)
        assert {name: expected[name] / measured[name] for name in CHECKED} == pytest.approx(
            dict.fromkeys(CHECKED, 1), abs=0.2
        )
