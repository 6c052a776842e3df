"""The facts of the written guarantee, each derived from what a period of the plan spends."""

import math
from typing import Any

from hushbeat_core.times import DAY, describe_duration
from hushbeat_privacy.accountants import ZcdpAccountant
from hushbeat_privacy.caps import (
    affordable_periods,
    describe_date,
    device_periods,
    earliest_end,
    most_spent,
)
from hushbeat_privacy.clock import Time
from hushbeat_privacy.design import Design
from hushbeat_privacy.events import Neighbours
from hushbeat_privacy.guarantee_words import in_words
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.questions.learned import LearnedNumber
from hushbeat_privacy.secure.shares import SharedQuestion, shares_a_vector
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_privacy.spend import Spend
from hushbeat_privacy.traits.drift import trait_facts
from hushbeat_privacy.trust_models import trust_model

HORIZON_DAYS = (30, 90, 365)
HOUSEHOLD_SIZES = (2, 4)


def guarantee(design: Design) -> dict[str, Any]:
    """Everything that a reader needs to know about how a release was made: facts and words."""
    facts = _facts(design)
    if design.plan.version > 1:
        facts |= _facts_of_version_2(design)
    if design.plan.secure:
        facts["secure"] = _secure_facts(design)
    for question in design.questions:
        if isinstance(question, LearnedNumber):
            facts["trait"] = trait_facts(question)
    if models := _model_facts(design):
        facts["models"] = models
    return {**facts, "words": in_words(facts)}


def _facts(design: Design) -> dict[str, Any]:
    plan, period = design.plan, Spend.of_period(design)
    clipping, randomized = plan.ranges.get(HEART_RATE.name), period.local_loss(design) is not None
    return {
        "plan": plan.name,
        "fingerprint": design.fingerprint,
        "unit": _unit(plan.time),
        "period_seconds": plan.time.period,
        "local": {
            "epsilon": period.local_loss(design),
            "reports_per_period": plan.device.reports_per_period,
            "mechanism": plan.device.mechanism if randomized else None,
            "lifetime_epsilon": plan.device.lifetime_epsilon,
            "lifetime_periods": device_periods(design, Spend()),
        },
        "release": {
            # The plan's round figure. `Design.check_release` holds the period's own ε below it.
            "epsilon": plan.release.epsilon_per_period,
            "delta": plan.release.delta,
            "rho": period.rho,
            "epsilon_if_changed": period.release_epsilon(design, Neighbours.REPLACE),
            "mechanism": plan.release.mechanism,
            "noise": "discrete Gaussian",
            "lifetime_epsilon": plan.release.lifetime_epsilon,
            "lifetime_periods": affordable_periods(design, Spend()),
        },
        "clipping_bpm": clipping and list(clipping),
        "questions": {q.title: q.method if randomized else q.subject for q in design.questions},
        "attributes": sorted({name for q in design.questions for name in q.attributes}),
        "totals": [
            {"days": days, **_total(design, -(-days * DAY // plan.time.period)).losses(design)}
            for days in HORIZON_DAYS
        ],
        "households": [
            {"devices": size, **period.for_group(size).losses(design)} for size in HOUSEHOLD_SIZES
        ],
    }


def _facts_of_version_2(design: Design) -> dict[str, Any]:
    plan, time = design.plan, design.plan.time
    return {
        "trust_model": trust_model(plan),
        "clock": time.clock,
        "origin": describe_date(time.origin) if time.origin else None,
        "earliest_cap_dates": {
            "local": earliest_end(time, device_periods(design, Spend())),
            "release": earliest_end(time, affordable_periods(design, Spend())),
        },
        "baseline": _baseline(design),
        "cohorts": cohort_facts(plan),
    }


def _secure_facts(design: Design) -> dict[str, Any]:
    """Who must not collude, and what one period costs against one of them and against both."""
    plan, period = design.plan, Spend.of_period(design)
    return {
        "leader_key": plan.aggregators.leader_key,
        "helper_key": plan.aggregators.helper_key,
        "one_aggregator": {
            "epsilon": period.aggregator_epsilon(design),
            "delta": plan.release.delta,
            "rho": ZcdpAccountant(Neighbours.REPLACE).rho(period.releases),
        },
        "both_aggregators": {"epsilon": period.local_loss(design)},
    }


def _model_facts(design: Design) -> list[dict[str, Any]]:
    """How far each model's reports look back, and how much longer a forged one can be."""
    return [
        {
            "question": question.title,
            "look_back_seconds": question.look_back,
            "periods": 1 + -(-question.look_back // design.plan.time.period),
            "forged_length": math.sqrt(question.aggregator.payload_bytes)
            if design.plan.secure and shares_a_vector(question)
            else None,
        }
        for question in (
            one.plain if isinstance(one, SharedQuestion) else one for one in design.questions
        )
        if question.collector.learner
    ]


def cohort_facts(plan: Plan) -> dict[str, Any]:
    """How finely the public cohorts cut the fleet."""
    smallest = int(plan.cells.shares.argmin())
    return {
        "dimensions": [dimension.name for dimension in plan.dimensions],
        "cells": len(plan.cohorts),
        "smallest": plan.cohorts[smallest],
        "smallest_devices": plan.expected_devices * float(plan.cells.shares[smallest]),
    }


def periods_reached(time: Time, baseline_days: int) -> int:
    """The most periods whose reports one day's readings can touch.

    Those are the periods that overlap the day itself or the `baseline_days` after it. There are
    most when the day starts as late in a period as a midnight can.
    """
    step = math.gcd(DAY, time.period)
    latest = time.period - step + -time.origin % step
    return -(-(latest + (baseline_days + 1) * DAY) // time.period)


def _baseline(design: Design) -> dict[str, Any] | None:
    """What one day's readings cost under the plan's longest baseline, if it has one."""
    kept = [one for q in design.questions for one in q.measurements if one.baseline_days]
    if not kept:
        return None
    days = max(measurement.baseline_days for measurement in kept)
    periods = periods_reached(design.plan.time, days)
    spend = _total(design, periods)
    return {
        "days": days,
        "signals": sorted({measurement.signal.title for measurement in kept}),
        "periods": periods,
        **spend.losses(design),
        "release_epsilon_if_changed": spend.release_epsilon(design, Neighbours.REPLACE),
    }


def _unit(time: Time) -> str:
    clock = "its wearer's local time" if time.clock == "local" else "UTC"
    counted = f", counted from {describe_date(time.origin)}" if time.origin else ""
    return f"one device for one period of {clock} ({describe_duration(time.period)}){counted}"


def _total(design: Design, periods: int) -> Spend:
    """Over the plan's first periods. Devices go on reporting after the release cap is spent."""
    most = affordable_periods(design, Spend())
    released = periods if most is None else min(periods, most)
    return Spend(
        reports=most_spent(design, Spend(), periods).reports,
        releases=most_spent(design, Spend(), released).releases,
    )
