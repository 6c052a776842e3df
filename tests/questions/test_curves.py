"""Curve simplification against a search through every choice of points."""

from itertools import combinations

import numpy as np
import pytest

from hushbeat_privacy.questions import curves
from support.plans import EXACT
from support.questions import by_name, question_of, wearing

NAN = np.nan


def squared_error(curve, steps):
    steps = np.unique(steps)
    return np.nansum((np.interp(np.arange(len(curve)), steps, curve[steps]) - curve) ** 2)


@pytest.mark.parametrize("points", [3, 5, 14])
def test_the_points_are_the_best_local_extremes(points):
    random = np.random.default_rng(points)
    many = random.integers(60, 70, (60, 11)).astype(float)
    many[random.random(many.shape) < 0.25] = NAN
    for curve, chosen in zip(many, curves.simplify(many, points), strict=True):
        worn = np.flatnonzero(~np.isnan(curve))
        rises = np.diff(curve[worn])
        extremes = worn[1:-1][rises[:-1] * rises[1:] <= 0]
        least = min(
            squared_error(curve, [worn[0], *inner, worn[-1]])
            for count in range(points - 1)
            for inner in combinations(extremes, count)
        )
        assert squared_error(curve, chosen) == pytest.approx(least, abs=1e-4)
        assert {worn[0], worn[-1]} <= set(chosen) <= {worn[0], worn[-1], *extremes}
        assert (np.diff(chosen) >= 0).all()
        heights = curves.height_at(
            *(np.tile(x, (11, 1)) for x in (chosen, curve[chosen])), np.arange(11)
        )
        assert heights == pytest.approx(np.interp(range(11), chosen, curve[chosen]))


@pytest.mark.parametrize(
    ("bpm", "kinds"),
    [
        ([60, 90, 50, 70, 80], [0, 1, -1, 0, 0]),
        ([60, 90, 90, 50, 50], [0, 1, 0, 0, 0]),
        ([60, 60, 70, 70, 80], [0, 0, 0, 0, 0]),
        ([NAN] * 5, [0] * 5),
    ],
)
def test_only_a_change_of_direction_is_a_turn(bpm, kinds):
    assert curves.turns(np.array([bpm], float)).tolist() == [kinds]


def test_the_statistics_of_three_known_days():
    question = question_of("salient-points", **EXACT)
    days = [
        [60, 50, 70, 90, 250, 100, 80, 60],
        [NAN, NAN, 60, 80, 70, NAN, NAN, NAN],
        [NAN, NAN, NAN, NAN, NAN, NAN, NAN, 90],
    ]
    observations = question.client.observe(wearing(np.repeat(days, 180, axis=1)))
    truth = by_name(question.reference.truth(observations, np.array([2.0, 3.0, 2.0])))
    assert [truth[f"q.curve_bpm@{step}"] for step in (0, 2, 7)] == pytest.approx([60, 76, 75])
    assert [truth["q.peak_share@0"], truth["q.peak_share@1"]] == [0.75, 0.25]
    assert [truth["q.peak_bpm@0"], truth["q.peak_bpm@1"]] == [80, 200]
    assert [truth["q.trough_share@0"], truth["q.trough_bpm@0"]] == [1, 50]
    assert np.isnan(truth["q.trough_bpm@1"])


def test_gaps_are_kept_in_every_step_of_a_long_curve():
    question = question_of("salient-points", {"curve_step": "15m"})
    day = np.where(np.arange(96) % 5, 70.0, NAN)
    answers = question.client.observe(wearing([day.repeat(15)]))
    truth = by_name(question.reference.truth(answers, np.ones(1)))
    assert [truth[f"q.curve_bpm@{step}"] for step in range(96)] == pytest.approx(day, nan_ok=True)
