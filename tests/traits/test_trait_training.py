"""The two networks, the table that they leave, and the optimum that it is measured against."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

from hushbeat.audit import optimum
from hushbeat_privacy.accounting import ratio_within
from hushbeat_privacy.derive import derive
from hushbeat_privacy.local.grid import Grid
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_privacy.traits import game
from hushbeat_privacy.traits.adversary import Adversary
from hushbeat_privacy.traits.drift import bias
from hushbeat_privacy.traits.mechanism import SYMBOLS, Mechanism
from hushbeat_privacy.traits.networks import Adam
from hushbeat_privacy.traits.people import Histogram, Sample, joint_chances
from hushbeat_privacy.traits.problem import Problem
from hushbeat_privacy.traits.tables import problem_and_estimates
from support.plans import make_plan
from support.traits import HIGH_RESTING, LEARNED, some_sample, stored_lock

pytestmark = pytest.mark.slow


def problem_on(steps):
    grid = Grid.over(HEART_RATE, (40, 140), steps, mean=True)
    return Problem.of(Histogram.of(some_sample(), grid).shares, grid.knots)


def shaken(parameters):
    """Away from the start, where some gradients vanish."""
    random = np.random.default_rng(1)
    for one in parameters:
        one += random.normal(0, 0.03, one.shape)


def check_gradients(loss, parameters, gradients):
    """By central differences, along random directions in each array."""
    random = np.random.default_rng(2)
    for one, gradient in zip(parameters, gradients, strict=True):
        for direction in random.normal(0, 1e-5, (3, *one.shape)):
            one += direction
            above = loss()
            one -= 2 * direction
            below = loss()
            one += direction
            assert (above - below) / 2 == pytest.approx((gradient * direction).sum(), rel=1e-3)


def test_the_mechanisms_gradients_match_finite_differences():
    problem, random = problem_on(5), np.random.default_rng(0)
    mechanism = Mechanism(problem, 2.0, random)
    shaken(mechanism.parameters)
    prices = random.normal(0, 0.1, (len(problem.prior), SYMBOLS))  # stand for an adversary

    def loss():
        made = mechanism.forward(1e-13)
        return game.distortion(problem, made, 0.1)[0] + (prices * made.table).sum()

    made = mechanism.forward(1e-13)
    _, by_entry, *others = game.distortion(problem, made, 0.1)
    gradients = mechanism.backward(made, by_entry + prices, *others)
    check_gradients(loss, mechanism.parameters, gradients)


def test_the_adversarys_do_too_and_its_score_climbs_to_the_leakage():
    problem, random = problem_on(5), np.random.default_rng(0)
    table = Mechanism(problem, 4.0, random).forward(1e-6).table
    adversary = Adversary(problem.shares, SYMBOLS, random)
    joint = joint_chances(problem.shares, table)
    shaken(adversary.parameters)

    def score():
        return (adversary.play(joint)[0] * table).sum()

    check_gradients(score, adversary.parameters, adversary.play(joint)[1])
    adam = Adam(adversary.parameters)
    for step in range(400):
        adam.step([-one for one in adversary.play(joint)[1]], 0.03 * (1 - step / 400))
    assert 0.97 * problem.leakage_bits(table) < score() <= problem.leakage_bits(table)


def test_any_weights_give_a_private_table():
    random = np.random.default_rng(0)
    mechanism = Mechanism(problem_on(5), 1.0, random)
    for one in mechanism.parameters[:2]:
        one += random.normal(0, 10, one.shape)
    table = mechanism.forward(1e-6).table
    assert math.e**0.9 < (table.max(axis=0) / table.min(axis=0)).max() <= math.e * (1 + 1e-12)


@pytest.fixture(scope="module")
def trained():
    return derive(make_plan(**LEARNED), some_sample()).questions[0]


def test_it_hides_a_trait_that_moves_both_the_value_and_the_wearing(trained):
    fresh = Histogram.of(some_sample(1), trained.grid).shares
    ordinary = derive(make_plan()).questions[0].encoding.table.probabilities
    problem = Problem.of(fresh, trained.grid.knots)
    assert trained.leakage_bits <= 0.005
    assert problem.leakage_bits(trained.encoding.table.probabilities) < 0.007
    assert problem.leakage_bits(np.vstack([ordinary, ordinary])) > 0.035


def test_no_change_of_values_or_of_wearing_biases_the_mean_but_one_of_share_does(trained):
    pooled = trained.training.shares.mean(axis=0)
    moved = pooled.copy()
    moved[1, :-1] = np.roll(moved[1, :-1], 5)
    moved[:, -1] *= 3
    assert [bias(trained, pooled), bias(trained, moved)] == pytest.approx([0, 0], abs=0.01)
    assert bias(trained, pooled * [[1], [2]]) < -0.5


@pytest.mark.parametrize(("people", "most"), [("built-in", 1.05), ("worn half as much", 1.35)])
def test_its_variance_is_near_the_certified_optimum(trained, people, most):
    """A trait that shows in the wearing is harder: training ends about 1.2 times the optimum."""
    if people == "built-in":
        (trained,) = derive(stored_lock().plan, stored_lock().questions[0].training).questions
    problem, estimates = problem_and_estimates(trained.grid, trained.training, trained.encoding)
    best = optimum.solve(
        problem, 4, trained.leakage_bits, optimum.symbols_around(estimates, (3, 9))
    )
    own = problem.variance(trained.encoding.table.probabilities[:36], estimates)
    assert best.at_least <= own < most * best.at_least
    assert problem.leakage_bits(best.table) < 1.002 * trained.leakage_bits
    assert (best.table.max(axis=0) <= math.exp(4) * best.table.min(axis=0)).all()


def by_cutting_planes(problem, epsilon, bound, estimates):
    """The same program by HiGHS, with the offsets as variables and tangents for the leakage."""
    inputs, count = len(problem.prior), len(estimates)
    size, points = inputs * count, np.column_stack([np.ones(count), estimates])
    # The unknowns: the entries, each symbol's floor, its part of the leakage, and the offsets.
    entries, floors, parts, offsets = np.split(
        np.eye(size + 2 * count + 4), np.cumsum([size, count, count])
    )
    entries, floors = entries.reshape(inputs, count, -1), floors[None]
    equal = np.einsum("ijv,jk->ikv", entries, points)
    equal[:, 1:] -= np.einsum("ic,ckv->ikv", problem.contrasts, offsets.reshape(2, 2, -1))
    limits = [*(floors - entries), *(entries - math.exp(epsilon) * floors)]
    cost = np.einsum("i,j,ijv->v", problem.variance_weights(), estimates[:, 1] ** 2, entries)
    for _ in range(40):
        rows = np.vstack([parts.sum(axis=0), *limits])
        solved = linprog(
            cost,
            rows,
            np.eye(len(rows))[0] * bound,
            equal.reshape(3 * inputs, -1),
            np.column_stack([np.ones(inputs), problem.targets]).ravel(),
            bounds=[(0, None)] * (size + 2 * count) + [(None, None)] * 4,
        )
        table = entries @ solved.x + 1e-12
        if problem.leakage_bits(table) < 1.002 * bound:
            return solved.fun
        joint = joint_chances(problem.shares, table)
        bits = np.log2(joint / joint.sum(1, keepdims=True) / joint.sum(2, keepdims=True))
        slopes = np.einsum("wsi,wsj->sij", problem.shares, bits).reshape(inputs, -1) / len(bits)
        limits.append(np.einsum("ij,ijv->jv", slopes, entries) - parts)
    raise AssertionError("the planes did not close in")


def test_the_optimum_agrees_with_another_solver():
    problem = problem_on(2)
    symbols = np.array([[worn, value] for worn in (-1, 1, 2) for value in (-5, -1, 1, 6)], float)
    found = {bound: optimum.solve(problem, 3, bound, symbols) for bound in (0.002, 0.02)}
    assert found[0.002].at_least > 1.01 * found[0.02].variance  # so the bound matters
    for bound, best in found.items():
        other = by_cutting_planes(problem, 3, bound, symbols)
        assert [best.at_least, best.variance] == pytest.approx([other, other], rel=0.006)


def test_a_program_with_no_solution_gets_no_certificate():
    assert optimum.solve(problem_on(2), 3, 0.01, np.array([[0, 0], [1, -0.1], [1, 0.1]])) is None


@pytest.mark.parametrize(
    ("epsilon", "bound", "values"),
    [(0.25, 1e-4, [60, 80]), (10, 1e-4, [0, 900]), (4, 1, [40, 40])],
    ids=["least ε", "apart", "alike"],
)
@pytest.mark.usefixtures("short_training")
def test_poor_training_on_odd_people_keeps_every_promise(epsilon, bound, values):
    keys = {"device__trait": HIGH_RESTING | {"leakage_bits": bound}}
    plan = make_plan(**LEARNED | keys, device__epsilon_per_period=epsilon)
    sample = Sample(np.array(values, float)[:, None], np.array([False, True]), "people")
    (question,) = derive(plan, sample).questions
    assert ratio_within(question.client.ratio, Fraction(epsilon))
    assert question.leakage_bits <= bound
    assert bias(question, question.training.shares[0]) == pytest.approx(0, abs=0.2)
