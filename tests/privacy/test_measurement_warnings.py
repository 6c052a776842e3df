"""Warnings of questions whose limits miss the values to expect."""

from pathlib import Path

import pytest

from hushbeat.plans import plan_warnings
from hushbeat_privacy.measurement_warnings import measurement_warnings
from hushbeat_schemas.files import load_plan
from support.plans import DAILY, ELEVATED, RESTING, STEPS, make_plan

EXAMPLES = Path(__file__).parents[2] / "examples/plans"
BANDS = {"name": "q", "kind": "category", "signal": "sleep_minutes"}
LINE = {"name": "q", "kind": "regression", "signal": "resting_bpm", "range": [40, 100]}


def asking(question):
    return make_plan(**DAILY | {"question": [question]}, signals={"own": {"unit": "x"}})


@pytest.mark.parametrize(
    ("question", "words"),
    [
        (RESTING | {"signal": "sleep_minutes", "range": [0, 12]}, "420 ± 80 minutes"),
        (RESTING | {"signal": "spo2_percent", "range": [0.9, 1.0]}, "Check the unit"),
        (RESTING | {"baseline": "28d"}, "about 0 ± 3 bpm"),
        (ELEVATED | {"baseline": None}, "add a `baseline`"),
        (ELEVATED | {"above": 80}, "the change from the wearer's own median"),
        (STEPS | {"reduce": "greatest"}, "single minutes"),
        (BANDS | {"signal": "spo2_percent", "edges": [0.9, 0.95]}, "`edges` lies far"),
        (LINE | {"against": "sleep_minutes", "against_range": [4, 10]}, "`against_range` lies"),
    ],
)
def test_limits_far_from_the_prior_get_a_warning(question, words):
    assert any(words in warning for warning in plan_warnings(asking(question)))


@pytest.mark.parametrize(
    "question",
    [
        RESTING | {"baseline": "28d", "range": [-15, 15]},
        RESTING | {"signal": "heart_rate", "reduce": "greatest", "range": [150, 220]},
        RESTING | {"signal": "heart_rate", "hours": [0, 6], "range": [35, 60]},
        RESTING | {"signal": "heart_rate", "reduce": "sum", "range": [0, 200_000]},
        RESTING | {"signal": "own"},
        ELEVATED | {"baseline": None, "signal": "spo2_percent", "above": None, "below": 88},
        ELEVATED | {"baseline": None, "signal": "steps", "above": 0},
        STEPS | {"reduce": "greatest", "range": [0, 250]},
        STEPS | {"hours": [2, 3], "range": [0, 100]},
    ],
)
def test_rare_values_can_be_asked_about_without_one(question):
    assert measurement_warnings(asking(question)) == []


@pytest.mark.parametrize("name", ["fever-watch", "all-questions", "study"])
def test_the_examples_get_none(name):
    assert measurement_warnings(load_plan(EXAMPLES / f"{name}.toml")) == []


def test_the_guarantee_says_that_the_greatest_steps_are_a_minutes():
    plan = asking(STEPS | {"reduce": "greatest"})
    (measurement,) = plan.question[0].measurements(plan.known_signals)
    assert measurement.phrase("window") == "the window's greatest steps in a minute"
