"""Each kind's ε and sensitivity by brute force, on cases small enough to list every report."""

import hashlib
import json
import math
from fractions import Fraction
from functools import reduce
from itertools import product

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.linalg import hadamard
from scipy.stats import chisquare

from hushbeat_core.errors import UserError
from hushbeat_privacy.local.oracles import Direct
from hushbeat_privacy.local.sketch import Sketch
from hushbeat_privacy.questions.classified import Classified
from hushbeat_schemas.locks import Lock
from support.questions import decoded, lock_of, question_of

SMALL = {
    "yes-no": ("yes-no", {}),
    "direct": ("direct", {}),
    "sketch": ("sketch", {"hash_rows": 4, "sketch_columns": 8}),
    "rappor": ("rappor", {"hash_rows": 3, "bloom_bits": 8}),
    "rappor-three-hashes": ("rappor", {"hash_rows": 5, "bloom_bits": 8, "bloom_hashes": 3}),
    "regression": ("regression", {}),
    "salient-points": ("salient-points", {"curve_step": "6h"}),
    "number": ("number", {}),
    "threshold": ("threshold", {}),
    "bands": ("bands", {}),
    "codes": ("codes", {}),
    "model": ("model", {}),
    "model-with-no-loss": ("model", {"loss_share": 0.0, "model": "hidden-layer"}),
    "heart-rate": ("heart-rate", {"statistics": ["mean_bpm"]}),
    "heart-rate-zones": ("heart-rate", {"statistics": ["zones"]}),
}
BUDGET = {"device__epsilon_per_period": 2.0}
every_case = pytest.mark.parametrize(("kind", "keys"), SMALL.values(), ids=SMALL)


def chances(table, row):
    return np.array([Fraction(weight, 2**48) for weight in table.weights[row]])


def law(question, observation):
    """The exact chance of every report, as the manual tells firmware to make one."""
    if isinstance(question, Classified):
        return chances(question.table, -1 if np.isnan(observation[0]) else int(observation[0]))
    if question.kind == "number" and question.grid.squares and not np.isnan(observation[0]):
        return spline_law(question, observation[0])
    if question.kind == "number":
        (bpm,), knots = observation, np.array(question.grid.knots)
        row = -1 if np.isnan(bpm) else np.searchsorted(knots, bpm, side="right") - 1
        return chances(question.encoding.table, row)
    if question.kind == "yes-no":
        return chances(question.oracle.table, 0 if observation[0] else 1)
    if question.kind == "regression":
        age, bpm = observation
        knots = len(question.grid.knots)
        corner = (age == 90) * (question.intervals + 1) * knots + (bpm == 200) * (knots - 1)
        return chances(question.table, -1 if np.isnan(bpm) else corner)
    if question.kind == "salient-points":
        return salient_law(question, observation)
    if question.kind == "model":
        return model_law(question.encoding, observation)
    oracle, index = question.oracle, int(observation[0])
    if isinstance(oracle, Direct):
        return chances(oracle.table, index)
    name, rows = (*question.candidates, "")[index].encode(), []
    for row in range(oracle.rows):
        digest = hashlib.sha256(bytes([row]) + name).digest()
        if isinstance(oracle, Sketch):
            signs = hadamard(oracle.columns)[digest[0] % oracle.columns]
            rows.append([chances(oracle.table, int(sign < 0)) / len(signs) for sign in signs])
        else:
            size = 8 // oracle.bits_set
            ones = {digest[number] % size + number * size for number in range(oracle.bits_set)}
            bits = [chances(oracle.table, bit in ones) for bit in reversed(range(8))]
            rows.append(reduce(np.kron, bits))
    return np.array(rows) / oracle.rows


def spline_law(question, value):
    """For a grid of one cell, by SciPy's quadratic B-splines."""
    knots, table = question.grid.knots, question.encoding.table
    breaks = np.pad(np.linspace(knots[0], knots[-1], len(knots) - 1), 2, mode="edge")
    ways = BSpline.design_matrix([value], breaks, 2).toarray()[0]
    ways = np.array([Fraction(way) for way in ways])
    return sum(way * chances(table, row) for row, way in enumerate(ways / ways.sum()))


def model_law(encoding, observation):
    """For any gradient and loss, by SciPy's Hadamard matrix."""
    *gradient, loss = observation
    groups, of_gradient = encoding.table.symbols // 2, []
    for signs in hadamard(encoding.rows):
        row = (1 - sum(Fraction(abs(one)) for one in gradient)) * chances(encoding.table, -1)
        for j in np.flatnonzero(gradient):
            answer = 2 * (j % groups) + (gradient[j] * signs[j // groups] < 0)
            row += Fraction(abs(gradient[j])) * chances(encoding.table, answer)
        of_gradient.extend(row / encoding.rows)
    ways = [0, 0, 1] if np.isnan(loss) else [Fraction(loss), 1 - Fraction(loss), 0]
    of_loss = sum(way * chances(encoding.loss_table, row) for row, way in enumerate(ways))
    share = Fraction(encoding.loss_percent, 100)
    return np.append((1 - share) * np.array(of_gradient), share * of_loss if share else [])


def salient_law(question, observation):
    """For a curve that is flat but for its second step, which lies in the first slot."""
    points, knots = question.points, [*question.curve.grid.knots]
    curve = np.interp(range(4), observation[:points], observation[points : 2 * points])
    turn = -1
    if curve[1] > curve[0]:
        turn = len(question.turning.grid.knots) - 1
    elif curve[1] < curve[0]:
        turn = question.turning.slots * len(question.turning.grid.knots)
    reports = np.full(question.aggregator.features.alphabet, Fraction(0))
    reports[1, 0, 0] = chances(question.turning.table, turn) / 2
    for step, bpm in enumerate(curve):
        if np.isnan(bpm) or bpm in knots:
            row = chances(question.curve.encoding.table, -1 if np.isnan(bpm) else knots.index(bpm))
        else:
            ways = [Fraction(np.interp(bpm, knots, unit)) for unit in np.eye(len(knots))]
            row = sum(w * chances(question.curve.encoding.table, k) for k, w in enumerate(ways))
        reports[0, step, :, 0] = row / 8
    return reports


def worst_ratio(question):
    laws = np.array([law(question, row).ravel() for row in question.reference.extremes()])
    return max(max(report) / min(report) for report in laws.T if max(report))


@every_case
def test_the_ratio_is_the_worst_over_all_reports(kind, keys):
    question = question_of(kind, keys, **BUDGET)
    assert question.client.ratio == worst_ratio(question)


def test_filters_that_always_share_a_bit_cost_less():
    names = ["yoga"]  # in row 0, one of its two hashes meets that of the empty name
    question = question_of("rappor", {"candidates": names, "hash_rows": 1, "bloom_bits": 8})
    assert question.client.ratio == worst_ratio(question) == question.oracle.table.ratio**2


@every_case
@pytest.mark.slow
def test_reports_follow_that_law_and_not_a_weaker_one(kind, keys):
    """Each of about 70 comparisons raises a false alarm less than once in 10⁸ runs."""
    question = question_of(kind, keys, **BUDGET)
    for observation in question.reference.extremes():
        (symbols,) = question.client.encode(np.tile(observation, (50_000, 1)))
        expected = law(question, observation).astype(float).ravel()
        reports = np.ravel_multi_index(tuple(symbols.T), question.aggregator.features.alphabet)
        counts = np.bincount(reports, minlength=len(expected))[expected > 0]
        expected = expected[expected > 0]
        weaker = expected**1.3  # the law at an ε that is 30% higher
        assert chisquare(counts, expected * len(symbols)).pvalue > 1e-9
        assert chisquare(counts, weaker / weaker.sum() * len(symbols)).pvalue < 1e-9


@every_case
def test_the_sensitivity_is_the_longest_report(kind, keys):
    question = question_of(kind, keys, **BUDGET)
    reports = np.array(list(product(*map(range, question.aggregator.features.alphabet))), np.uint8)
    aggregator, count = question.aggregator, len(reports)
    assert aggregator.is_valid(reports).all()
    sums = aggregator.accumulate(decoded(aggregator, reports, range(count)), count)
    features = sums.reshape(count, aggregator.width)
    assert question.aggregator.squared_sensitivity == (features**2).sum(axis=1).max()


@pytest.mark.parametrize("epsilon", [0.5, 4.0, 12.0])
def test_a_gradient_between_the_corners_follows_the_law_and_reads_back_unbiased(epsilon):
    """Each of the three comparisons raises a false alarm once in 10⁹ runs."""
    question = question_of("model", device__epsilon_per_period=epsilon)
    encoding, answer = question.encoding, np.array([0.25, -0.125, 0, 0.0625, -0.5, 0.3])
    expected = law(question, answer).astype(float)
    (symbols,) = question.client.encode(np.tile(answer, (50_000, 1)))
    counts = np.bincount(symbols[:, 0], minlength=len(expected))
    rare = expected < 1e-3  # these are pooled with the likeliest symbol
    pools = np.where(rare, expected.argmax(), np.arange(len(expected)))
    observed, wanted = (np.bincount(pools, one, len(rare))[~rare] for one in (counts, expected))
    assert chisquare(observed, 50_000 * wanted).pvalue > 1e-9

    each = np.arange(len(expected))
    features = expected @ encoding.tally(each.astype(np.uint8)[:, None], each, len(each))
    assert features[:5] / encoding.gradient_unit == pytest.approx(answer[:5], abs=1e-9)


def test_at_ln_3_yes_no_is_the_two_coin_survey():
    table = question_of("yes-no", device__epsilon_per_period=math.log(3)).oracle.table
    assert table.probabilities.tolist() == [[0.75, 0.25], [0.25, 0.75]]


def edited(lock, path, value):
    """The lock with one value of its question replaced, under a fingerprint that matches."""
    document = json.loads(lock.text)
    del document["fingerprint"]
    *parents, key = path.split(".")
    holder = reduce(dict.get, parents, document["questions"][-1])
    holder[key] = value(holder[key]) if callable(value) else value
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"))
    fingerprint = hashlib.sha256(canonical.encode()).hexdigest()[:16]
    return Lock(json.dumps({"fingerprint": fingerprint, **document}))


def one_row(weights):
    return weights[:1]


def truthful(weights):
    size = len(weights)
    return (1 + (2**48 - size) * np.eye(size, dtype=int)).tolist()


@pytest.mark.parametrize(
    ("kind", "path", "value"),
    [
        *((kind, "naming.table.weights", one_row) for kind in list(SMALL)[:4]),
        ("yes-no", "naming.table.weights", [[2**48]]),
        ("direct", "ask.candidates", ["a", "b", "c", "d", "e"]),
        ("sketch", "naming.names", ["a"]),
        ("sketch", "naming.rows", 257),
        ("sketch", "naming.columns", 512),
        ("rappor", "naming.bits", 12),
        ("rappor", "naming.table.weights", [[2**47, 2**47], [2**46, 3 * 2**46]]),
        ("heart-rate", "encoding.table.weights", one_row),
        ("heart-rate", "encoding.features", one_row),
        ("regression", "table.weights", one_row),
        ("regression", "intervals", 40),
        ("model", "encoding.table.weights", one_row),
        ("model", "encoding.loss_table.weights", one_row),
        ("model", "encoding.rows", 3),
        ("model", "encoding", {"method": "vector", "size": 5, "loss_percent": 0}),
        ("model", "descent.initial", [0.0]),
        ("model", "descent.basis", one_row),
        ("model", "descent.clip", 0.0),
        ("model", "hidden_units", 10**9),
        ("model", "span", "period"),
        ("model", "target.range", [40, 160]),
        ("model", "target.measurement.baseline_days", 7),
        ("model", "features.lags", lambda lags: [{**lags[0], "step_seconds": 10**7}]),
        ("salient-points", "steps", 258),
        ("salient-points", "turning.slots", 4),
        ("salient-points", "turning.table.weights", one_row),
        ("salient-points", "curve.encoding.table.weights", one_row),
    ],
)
def test_a_lock_whose_tables_do_not_fit_is_refused(kind, path, value):
    with pytest.raises(UserError, match="damaged"):
        edited(lock_of(kind), path, value)


@pytest.mark.parametrize(
    ("kind", "path", "value"),
    [
        *((kind, "naming.table.weights", truthful) for kind in list(SMALL)[:4]),
        ("rappor", "naming.bits_set", 4),
        ("heart-rate", "encoding.table.weights", lambda w: [truthful(w[0])[0], *w[1:]]),
        ("regression", "table.weights", truthful),
        ("model", "encoding.table.weights", truthful),
        ("model", "encoding.loss_table.weights", truthful),
        ("salient-points", "turning.table.weights", truthful),
        (
            "salient-points",
            "curve.encoding.table.weights",
            lambda w: [[*truthful(w[0])[0]], *w[1:]],
        ),
    ],
)
def test_a_lock_that_would_leak_more_is_refused(kind, path, value):
    lock = edited(lock_of(kind), path, value)
    with pytest.raises(UserError, match="exceeds the plan's ε"):
        lock.check_local()
