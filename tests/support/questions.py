"""A question of every kind, and people to answer it."""

import numpy as np

from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.observations import Observations, SignalMinutes
from support.plans import make_lock

CATEGORY = {"kind": "category", "attribute": "workout", "candidates": ["none", "running", "yoga"]}
TABLES = {
    "yes-no": {"kind": "yes-no", "above_bpm": 100},
    "direct": CATEGORY,
    "sketch": {**CATEGORY, "method": "sketch"},
    "rappor": {**CATEGORY, "method": "rappor"},
    "regression": {"kind": "regression", "attribute": "age", "attribute_range": [18, 90]},
    "salient-points": {"kind": "salient-points", "curve_step": "3h", "turn_step": "12h"},
}
# These need a plan of version 2.
_OF_HEART_RATE = {"signal": "heart_rate", "span": "period"}
_NUMBER = {"kind": "number", **_OF_HEART_RATE, "range": [40, 120]}
MODEL = {
    "kind": "model",
    "model": "logistic",
    "above": 75,
    "features": [{"last": "15m", "every": "5m", "range": [40, 160]}],
    "loss_share": 0.5,
}
SIGNAL_TABLES = {
    "number": {**_NUMBER, "statistics": ["sd", "share_with_value"]},
    "change": {**_NUMBER, "range": [-20, 20], "baseline": "4d"},
    "threshold": {"kind": "yes-no", **_OF_HEART_RATE, "reduce": "p90", "above": 85},
    "bands": {"kind": "category", **_OF_HEART_RATE, "edges": [65, 75]},
    "codes": {"kind": "category", **_OF_HEART_RATE, "signal": "steps", "candidates": ["0", "2"]},
    "two-signals": {"kind": "regression", "against": "steps", "against_range": [0, 4320]},
    "model": MODEL,
}
HEART_RATE = {"zone_edges_bpm": [65, 75], "statistics": ["mean_bpm", "share_worn", "zones"]}
KINDS = ("heart-rate", *TABLES, *SIGNAL_TABLES)


def lock_of(kind, keys=None, **changes):
    """A lock whose last question is of this kind, and has half of the reports on each span.

    Unless it is the heart rate, it is named `q`.
    """
    if kind == "heart-rate":
        table = {"range_bpm": [40, 200], **HEART_RATE, **(keys or {})}
        asked = {"heart_rate": table, "time__window": "12h"}
    elif kind in SIGNAL_TABLES:
        asked = {"version": 2, "question": [{"name": "q", **SIGNAL_TABLES[kind], **(keys or {})}]}
        asked |= {"time__window": "12h"} if kind == "model" else {}
    else:
        asked = {"question": [{"name": "q", **TABLES[kind], **(keys or {})}]}
    return make_lock(**asked, release__mechanism="independent", **changes)


def question_of(kind, keys=None, **changes):
    return lock_of(kind, keys, **changes).questions[-1]


def wearing(minutes, **attributes):
    """People with these heart rates. Each takes 0 to 3 steps a minute, and is usually at 70.

    The quarter of an hour before the span was like its first minute.
    """
    minutes, person = np.array(minutes, np.float32), np.arange(len(minutes))[:, None]
    values = {"heart_rate": minutes, "steps": np.where(np.isnan(minutes), np.nan, person % 4)}
    end = 60 * minutes.shape[1]
    return Observations(
        len(minutes),
        {name: SignalMinutes.steady(0, end, own) for name, own in values.items()},
        {name: np.array(own) for name, own in attributes.items()},
        {"heart_rate mean": np.where(person % 7, np.full(4, 70.0), np.nan)},
        {n: SignalMinutes.steady(-900, 0, own[:, :1].repeat(15, 1)) for n, own in values.items()},
    )


def by_name(by_statistic):
    """Estimates or truths by exported name. The parts of a span are `name@0`, `name@1`, etc."""
    return {
        key.name if key.part is None else f"{key.name}@{key.part[0] // key.part[1]}": value
        for key, value in by_statistic.items()
    }


def some_people(count=200, minutes=1440):
    """Their heart rate rises with age. A few have no readings, no age or an unlisted workout."""
    random = np.random.default_rng(0)
    age = random.uniform(18, 90, count)
    hours = 55 + 0.3 * age[:, None] + random.normal(0, 8, (count, 1))
    bpm = (hours + random.normal(0, 12, (count, 24)))[:, np.arange(minutes) * 24 // minutes]
    bpm[::10] = bpm[1::10, : minutes // 3] = age[2::10] = np.nan
    workout = random.choice(["none", "running", "yoga", "chess"], count, p=[0.4, 0.3, 0.1, 0.2])
    return wearing(bpm, age=age, workout=workout)


def decoded(aggregator, payloads, cohorts, nonces=None):
    """Each report has a nonce of its own, unless they are given."""
    if nonces is None:
        nonces = np.arange(len(payloads), dtype="<u8").view(np.uint8).reshape(-1, 8)
    return aggregator.decode(nonces, np.asarray(cohorts, np.uint16), payloads)


def summed(question, answers, cohorts, cohort_count):
    """The exact sums of fresh reports on these answers, with a row for each cohort."""
    (payloads,), aggregator = question.client.encode(answers), question.aggregator
    sums = aggregator.accumulate(decoded(aggregator, payloads, cohorts), cohort_count)
    return sums.reshape(cohort_count, aggregator.width)


def surveyed(lock, answers, devices_each, runs=1):
    """The real path from answers to the last question's noisy totals, with a row for each run."""
    scale, rate = lock.noise_scales[-1][0], lock.plan.sampling_rate(-1)
    random = np.random.default_rng()
    reporting = random.binomial(devices_each, rate, runs * len(answers))
    run, person = np.divmod(np.repeat(np.arange(len(reporting)), reporting), len(answers))
    sums = summed(lock.questions[-1], answers[person], run, runs)
    return Totals(np.rint(random.normal(sums, scale)), np.full(runs, scale**2), rate)
