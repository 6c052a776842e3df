"""The plans that a learned table serves, and what its roles promise."""

import hashlib
import json
import math
import pickle
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import hushbeat
from hushbeat_core.errors import UserError
from hushbeat_privacy.guarantee import guarantee
from hushbeat_privacy.traits.drift import bias
from hushbeat_privacy.traits.trait import Trait
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.plans import plan_of
from support.plans import DAY_ONE, ELEVATED, RESTING, plan_document
from support.questions import by_name, decoded, surveyed, wearing
from support.secure import KEYS
from support.statistics import fits
from support.traits import HIGH_RESTING, LEARNED, stored_lock

ONLY = {"heart_rate": None, "time__window": "1d"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 1}, "version = 2"),
        ({"device__trait": None}, r"Add `\[device.trait\]`"),
        ({"device__mechanism": "optimal"}, "hidden only by"),
        ({"secure": KEYS}, "for the local model"),
        ({"question": [RESTING], "time__window": "1d"}, "serves one question"),
        ({**ONLY, "question": [ELEVATED]}, "or a `number`"),
        ({**ONLY, "question": [{**RESTING, "statistics": ["sd"]}]}, "the mean alone"),
        ({"heart_rate__zone_edges_bpm": [100]}, "the mean alone"),
        ({"device__epsilon_per_period": 11}, "0.25 to 10 for each report"),
        ({"device__trait": {"attribute": "a", "leakage_bits": 0.1}}, "either limits"),
        ({"device__trait": HIGH_RESTING | {"values": ["x"]}}, "either limits"),
        ({"device__trait": HIGH_RESTING | {"below": 60}}, "nobody can have"),
        ({"device__trait": HIGH_RESTING | {"leakage_bits": 0}}, "leakage_bits"),
    ],
)
def test_what_it_cannot_serve_is_refused(changes, message):
    with pytest.raises(UserError, match=message):
        plan_of(plan_document(**LEARNED | changes), "plan")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"above": 68}, [0, 1, 1, None, None, None, 1]),
        ({"above": 60, "below": 70}, [1, 0, 0, None, None, None, 0]),
        ({"values": ["70", "é"]}, [0, 1, 1, 1, None, None, 0]),
    ],
)
def test_no_value_of_the_attribute_makes_a_device_fail(keys, expected):
    trait = Trait(attribute="a", leakage_bits=1, **keys)
    values = np.array([68, 70.0, "70", "e\u0301", None, 10**400, np.inf], object)
    found = trait.observe(wearing(np.zeros((7, 1)), a=values))
    assert np.array_equal(found, np.array(expected, float), equal_nan=True)


def test_reports_follow_the_row_of_their_value_and_trait():
    """Each of the nine comparisons raises a false alarm once in 10⁹ runs."""
    (question,) = stored_lock().questions
    blocks = np.split(question.encoding.table.probabilities, 3)
    for block, resting in enumerate([60, 75, np.nan]):
        for bpm, rows in ((75, [3, 4]), (999, [16]), (np.nan, [17])):
            answer = question.client.observe(wearing([[bpm]], resting_bpm=[resting]))
            (symbols,) = question.client.encode(answer.repeat(30_000, axis=0))
            counts = np.bincount(symbols[:, 0], minlength=question.encoding.table.symbols)
            assert fits(counts, blocks[block][rows].mean(axis=0))
            assert bpm != 75 or not fits(counts, blocks[block - 1][rows].mean(axis=0))


def test_the_ratio_and_the_sensitivity_are_the_worst_over_everything():
    (question,) = stored_lock().questions
    weights, aggregator = question.encoding.table.weights, question.aggregator
    worst = max(Fraction(a, b) for x in weights for y in weights for a, b in zip(x, y, strict=True))
    assert question.client.ratio == worst
    assert 3.9 < math.log(worst) <= 4
    payloads = np.arange(256, dtype=np.uint8)[:, None]
    valid = payloads[aggregator.is_valid(payloads)]
    sums = aggregator.accumulate(decoded(aggregator, valid, range(len(valid))), len(valid))
    assert aggregator.squared_sensitivity == (sums.reshape(len(valid), -1) ** 2).sum(axis=1).max()
    assert pickle.loads(pickle.dumps(stored_lock())).questions[0].client.ratio == worst


def test_the_leakage_matches_its_definition():
    (question,) = stored_lock().questions
    counts, weights, joint = (
        np.array(question.training.counts),
        question.encoding.table.weights,
        Counter(),
    )
    for (span, has, knot), count in np.ndenumerate(counts):
        for symbol, weight in enumerate(weights[18 * has + knot]):
            joint[has, (span, symbol)] += count / counts.sum() * weight / 2**48
    share = counts.sum(axis=(0, 2)) / counts.sum()
    bits = sum(
        p * math.log2(p / share[has] / (joint[0, report] + joint[1, report]))
        for (has, report), p in joint.items()
    )
    assert question.leakage_bits == pytest.approx(bits, rel=1e-4)
    assert bits <= 0.005


@pytest.mark.parametrize(
    ("trait", "stated"),
    [(0, "bias_if_none_have_it"), (1, "bias_if_all_have_it"), (np.nan, None)],
)
def test_real_reports_show_the_stated_bias_and_none_where_the_attribute_is_lacking(trait, stated):
    """The margins are seven deviations."""
    lock = stored_lock()
    (question,) = lock.questions
    values = np.r_[np.linspace(50, 110, 90), [np.nan] * 10]
    totals = surveyed(lock, np.column_stack([values, np.full(100, trait)]), 40_000)
    mean = by_name(question.collector.estimate(totals))["mean_bpm"]
    expected = 80 + guarantee(lock)["trait"].get(stated, 0)
    assert mean.variance[0] < 0.05**2
    assert mean.value[0] == pytest.approx(expected, abs=0.35)


def test_the_guarantee_gives_both_shifts():
    promised, (question,) = guarantee(stored_lock()), stored_lock().questions
    trait, pooled = promised["trait"], question.training.shares.mean(axis=0)
    share, effect = trait["if_share_shifts"], trait["if_effect_shifts"]
    assert share["bias"] == pytest.approx(
        0.05 * (bias(question, pooled * [[0], [1]]) - bias(question, pooled * [[1], [0]])), rel=0.05
    )
    assert effect["bias"] == pytest.approx(0, abs=0.005)
    assert effect["leakage_bits"] > 3 * trait["leakage_bits"]
    assert f"{share['bias']:+.2f} bpm" in promised["words"]["bias"]
    assert "must be public" in promised["words"]["trait"]


def edited(change):
    document = json.loads(stored_lock().text)
    del document["fingerprint"]
    change(document["questions"][0], document["plan"])
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"))
    fingerprint = hashlib.sha256(canonical.encode()).hexdigest()[:16]
    return Lock(json.dumps({"fingerprint": fingerprint, **document}))


@pytest.mark.parametrize("row", [0, 20, 53], ids=["without", "with", "unknown"])
def test_a_device_refuses_one_telling_row_in_any_block(tmp_path, row):
    def tell(question, _):
        weights = question["encoding"]["table"]["weights"]
        weights[row] = [2**48 - len(weights[0]) + 1] + [1] * (len(weights[0]) - 1)

    with pytest.raises(UserError, match="exceeds the plan's ε"):
        hushbeat.Device(edited(tell), "everyone", tmp_path / "ledger", since=DAY_ONE)


@pytest.mark.parametrize(
    "change",
    [
        lambda question, _: question["encoding"]["table"]["weights"].pop(),
        lambda question, _: question["training"]["counts"][0][1].pop(),
        lambda question, _: question["training"].update(counts=[[[1] * 18, [0] * 18]]),
        lambda question, _: question["training"].update(counts=[[[1] * 5, [1] * 5]]),
        lambda question, _: question["options"].update(outputs=["coverage", "mean"]),
        lambda question, _: question["trait"].update(attribute="pregnant"),
        lambda _, plan: plan["device"].update(trait=None, mechanism="optimal"),
    ],
)
def test_a_lock_whose_parts_disagree_is_refused(change):
    with pytest.raises(UserError, match=r"damaged|does not fit"):
        edited(change)
