"""What the keys of a `[[question]]` mean, and what a user hears of a mistake in them."""

import numpy as np
import pytest

from hushbeat_core.errors import UserError
from hushbeat_privacy.derive import derive
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.local import spline
from hushbeat_schemas.plans import parse_plan
from support.plans import write_plan
from support.questions import TABLES, by_name, lock_of, question_of, surveyed, wearing

NAN = np.nan
DAYS = [
    [130, 130, 130, 70, 70],
    [130, 70, 130, 70, 130],
    [130, 130, NAN, 130, 70],
    [120, 120, 120, 120, 120],
    [NAN, NAN, NAN, NAN, NAN],
]


def estimated(lock, answers, devices_each, runs=1):
    totals = surveyed(lock, answers, devices_each, runs)
    return by_name(lock.questions[1].collector.estimate(totals))


@pytest.mark.parametrize(
    ("keys", "answers"),
    [
        ({"above_bpm": 120, "for_at_least": "3m"}, [1, 0, 0, 0, 0]),
        ({"above_bpm": 120, "for_at_least": "3m", "consecutive": False}, [1, 1, 1, 0, 0]),
        ({"above_bpm": None, "below_bpm": 80}, [1, 1, 1, 0, 0]),
        ({"above_bpm": 100, "below_bpm": 125, "for_at_least": "5m"}, [0, 0, 0, 1, 0]),
        ({"for_at_least": "6m", "span": "window"}, [0, 0, 0, 0, 0]),
    ],
)
def test_yes_no_conditions(keys, answers):
    assert question_of("yes-no", keys).client.observe(wearing(DAYS))[:, 0].tolist() == answers


@pytest.mark.parametrize("method", ["direct", "sketch", "rappor"])
def test_candidates_are_any_text(method):
    names = ["café", '=1+1, "<b>"', "跑步", "reports", "7"]
    lock = lock_of(method, {"candidates": names})
    values = np.array(["cafe\u0301", names[1], "跑步", "Reports", 7.0], object)
    observations = lock.questions[1].client.observe(wearing(DAYS, workout=values))
    read = estimated(lock, observations, 20_000)
    shares = [read[f"q.share_{name}"].value[0] for name in names]
    assert shares == pytest.approx([0.2, 0.2, 0.2, 0, 0.2], abs=0.04)  # over 8 deviations


@pytest.mark.parametrize("method", ["sketch", "rappor"])
def test_a_common_value_stands_out_among_hundreds(method):
    lock = lock_of(method, {"candidates": [f"v{n}" for n in range(300)]})
    observations = lock.questions[1].client.observe(
        wearing(DAYS, workout=["v7"] * 2 + ["unlisted"] * 3)
    )
    read = estimated(lock, observations, 12_000)
    shares = [read[f"q.share_v{n}"].value[0] for n in range(300)]
    assert shares == pytest.approx(0.4 * np.eye(300)[7], abs=0.06)  # over 7 deviations


def test_the_line_is_in_the_attributes_own_units():
    lock = lock_of("regression", {"range_bpm": [50, 110]})
    ages = np.array([20, 35, 50, 80, NAN])
    wearers = wearing([[100 - 0.5 * age] for age in ages[:4]] + [[200]], age=ages)
    question = lock.questions[1]
    truth = question.reference.truth(question.client.observe(wearers), np.ones(5))
    read = estimated(lock, question.client.observe(wearers), 100_000)
    assert by_name(truth) == pytest.approx({"q.slope": -0.5, "q.intercept": 100})
    assert read["q.slope"].value == pytest.approx(-0.5, abs=0.04)  # over 8 deviations


def test_there_is_no_line_through_one_age():
    lock = lock_of("regression")
    observations = lock.questions[1].client.observe(wearing(DAYS, age=[40.0] * 5))
    slopes = estimated(lock, observations, 5_000, runs=20)["q.slope"]
    assert (slopes.clarity < 0.8).sum() >= 18
    truth = by_name(lock.questions[1].reference.truth(observations, np.ones(5)))
    assert np.isnan(truth["q.slope"])


@pytest.mark.parametrize("intervals", [1, 2, 5])
def test_spline_rounding_keeps_a_number_and_its_square(intervals):
    x = np.linspace(-1, 1, 101)
    chances = spline.rounding(x, intervals)
    assert chances.min() >= -1e-15
    assert chances @ np.column_stack(spline.powers(intervals)) == pytest.approx(np.c_[x, x**2])


@pytest.mark.parametrize(
    ("window", "period", "step", "slot"),
    [
        ("15m", "1d", 900, 10_800),
        ("1h", "1d", 3600, 10_800),
        ("2s", "10m", 60, 120),
        ("1d", "1d", 900, 10_800),
    ],
)
def test_salient_points_choose_steps_that_fit_the_plan(window, period, step, slot):
    keys = {"curve_step": None, "turn_step": None}
    question = question_of("salient-points", keys, time={"window": window, "period": period})
    read = question.collector.estimate(
        Totals(np.zeros((1, question.aggregator.width)), np.ones(1), 0.5)
    )
    statistics = by_name({statistic: statistic for statistic in read})
    assert statistics["q.curve_bpm@2"].part == (2 * step, step)
    assert statistics["q.trough_bpm@1"].part == (slot, slot)


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        ("yes-no", {"kind": "yesno"}, "'yes-no'"),
        ("yes-no", {"above_bpm": None}, "needs `above_bpm` or `below_bpm`"),
        ("yes-no", {"abov_bpm": 3}, "Did you mean `question.above_bpm`"),
        ("yes-no", {"below_bpm": 90}, "Raise `below_bpm`"),
        ("yes-no", {"for_at_least": "90s"}, "whole number of minutes"),
        ("yes-no", {"for_at_least": "20m", "span": "window"}, "a window lasts 15m"),
        ("direct", {"candidates": []}, "candidates"),
        ("direct", {"candidates": ["a", "a"]}, "'a' is listed twice"),
        ("direct", {"candidates": ["a\nb"]}, "line breaks"),
        ("direct", {"candidates": [str(n) for n in range(256)]}, 'method = "sketch"'),
        ("direct", {"bloom_bits": 32}, "does not apply"),
        ("sketch", {"candidates": [str(n) for n in range(1001)]}, "at most 1000"),
        ("sketch", {"hash_rows": 1, "sketch_columns": 2}, "Raise `hash_rows` or `sketch_columns`"),
        ("regression", {"attribute_range": [90, 18]}, "must rise"),
        ("regression", {"range_bpm": [60, 60]}, "must rise"),
        ("salient-points", {"points": 2}, "points"),
        ("salient-points", {"curve_step": "5m"}, "Change `curve_step`"),
        ("salient-points", {"turn_step": "4h"}, "multiple of 3h"),
    ],
)
def test_a_mistake_is_explained(tmp_path, kind, keys, message):
    table = {k: v for k, v in {"name": "q", **TABLES[kind], **keys}.items() if v is not None}
    path = write_plan(tmp_path / "plan.toml", question=[table])
    with pytest.raises(UserError, match=message):
        derive(parse_plan(path.read_bytes(), "plan.toml"))


def test_salient_points_need_a_period_of_a_few_minutes():
    with pytest.raises(UserError, match=r"Change `time\.period`"):
        question_of("salient-points", time={"window": "2s", "period": "1m"})
