"""From a plan to its design. This runs once; nothing is solved again afterwards."""

import difflib
import math
from dataclasses import dataclass
from fractions import Fraction

from hushbeat_core.errors import UserError
from hushbeat_privacy.accounting import rho_of_epsilon
from hushbeat_privacy.design import Design
from hushbeat_privacy.forecast import noise_of
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.question import DesignInputs, Question, Span
from hushbeat_privacy.questions.heart_rate import HeartRateSpec
from hushbeat_privacy.questions.learned import LearnedNumber
from hushbeat_privacy.questions.number import NumberSpec
from hushbeat_privacy.release import sensitivity
from hushbeat_privacy.release.sensitivity import Strategy
from hushbeat_privacy.release.tuning import choose_strategy
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_privacy.traits.people import Histogram, Sample
from hushbeat_privacy.traits.trait import Trait

# Covers the floating point between the exact calibration and the scales that are stored.
_MARGIN = 1 + 1e-9


@dataclass(frozen=True)
class Calibration:
    rho: float
    strategy: Strategy
    variances: dict[Span, list[float]]  # for each level, at sensitivity 1


def calibrate(plan: Plan) -> Calibration:
    """The least noise at which the worst device costs ρ."""
    rho = rho_of_epsilon(plan.release.epsilon_per_period, plan.release.delta)
    strategy, shares = choose_strategy(plan)
    prices = [Fraction(share) for share in shares]
    costs = sensitivity.window_costs(
        strategy, prices, plan.time.windows, plan.device.reports_per_period
    )
    fit = Fraction(rho) / costs[-1]
    period_price = sensitivity.affordable_period_price([fit * c for c in costs], Fraction(rho))
    by_level = [float(1 / (2 * fit * price)) for price in prices]
    return Calibration(rho, strategy, {"window": by_level, "period": [float(0.5 / period_price)]})


def design_inputs(plan: Plan, question: int, calibration: Calibration) -> DesignInputs:
    span = plan.specs[question].covers
    noise = calibration.variances[span][0]
    if span == "window":
        noise = noise_of(calibration.strategy, calibration.variances[span], plan.time.windows, 1)
    shared_as_is = plan.device.epsilon_per_period is None
    return DesignInputs(
        epsilon=plan.device.epsilon_per_report,
        mechanism="optimal" if shared_as_is else plan.device.mechanism,
        ranges=plan.ranges,
        window_seconds=plan.time.window,
        period_seconds=plan.time.period,
        expected_share_worn=plan.expected_share_worn,
        expected_reports=plan.expected_reports(question),
        noise_variance=plan.noise_draws * noise,
        secure=plan.secure is not None,
        shared_as_is=shared_as_is,
        signals=plan.known_signals,
        cohorts=len(plan.cohorts),
        release_lag=plan.time.delays[0] + plan.time.offsets[1],
    )


def learned_question(plan: Plan) -> tuple[HeartRateSpec | NumberSpec, Measurement, Trait]:
    """The one question of a plan whose mechanism is `learned`, what it measures, and the trait."""
    (spec,), signals = plan.specs, plan.known_signals
    assert isinstance(spec, HeartRateSpec | NumberSpec)
    assert plan.device.trait
    (measurement,) = spec.measurements(signals) or (Measurement(signal=signals[HEART_RATE.name]),)
    return spec, measurement, plan.device.trait


def derive_question(
    plan: Plan, number: int, inputs: DesignInputs, people: Sample | Histogram | None
) -> Question:
    if inputs.mechanism != "learned":
        return plan.specs[number].derive(inputs)
    if people is None:
        raise UserError("A learned table needs people to train on. Lock the plan with `init`.")
    spec, measurement, trait = learned_question(plan)
    name, span = getattr(spec, "name", ""), spec.covers
    return LearnedNumber.learn(
        measurement, spec.options, inputs, trait, people, name=name, span=span, weight=spec.weight
    )


def derive(plan: Plan, people: Sample | None = None) -> Design:
    """`people` are those that a learned table is trained on."""
    calibration = calibrate(plan)
    questions = tuple(
        derive_question(plan, number, design_inputs(plan, number, calibration), people)
        for number in range(len(plan.specs))
    )
    scales = tuple(
        tuple(
            math.sqrt(variance * question.aggregator.squared_sensitivity) * _MARGIN
            for variance in calibration.variances[question.span]
        )
        for question in questions
    )
    _check_least_changes(plan, questions)
    design = Design(plan, calibration.rho, calibration.strategy, questions, scales)
    design.check_local()
    design.check_release()
    return design


def _check_least_changes(plan: Plan, questions: tuple[Question, ...]) -> None:
    released = {one.name: one for question in questions for one in question.collector.statistics}
    for name in plan.least_change:
        if name in released and released[name].part is not None:
            raise UserError(
                f"`flags.least_change` names {name!r}, a curve, which cannot be flagged. Remove it."
            )
        if name not in released:
            nearest = difflib.get_close_matches(name, released, n=1, cutoff=0)[0]
            raise UserError(
                f"`flags.least_change` names {name!r}, which the plan does not release. "
                f"Did you mean {nearest!r}?"
            )
