"""The header's text. Every identifier in it comes from `name` and a number, never from the plan."""

import math
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import groupby

from hushbeat.firmware import c_text
from hushbeat.firmware.questions import Served, serve
from hushbeat_core.errors import UserError
from hushbeat_core.times import describe_duration
from hushbeat_privacy.accounting import ratio_within
from hushbeat_privacy.local.table import Table
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.question import Question
from hushbeat_schemas.locks import Lock

PLAN_FORMAT = 1
_BILLION = 10**9
# More than the library loses when it works out e^ε, rounding down.
_LIBRARY_ROUNDING = Fraction(1, 10**21)
_REDUCTIONS = {"mean": "HB_MEAN", "sum": "HB_SUM", "last": "HB_LAST"}
_PERCENTS = {"least": 0.0, "median": 50.0, "greatest": 100.0}


def header(lock: Lock, name: str = "hushbeat") -> str:
    """C that defines the `hb_plan` named `NAME_plan`. Raises `UserError` if there can be none."""
    if not re.fullmatch(r"(?!hb(_|$))[a-z][a-z0-9_]{0,29}", name):
        raise UserError(
            f"{name!r:.60} cannot begin the header's identifiers. Give a small letter and up to 29 "
            "more, digits or underscores, and leave `hb` to the library."
        )
    if lock.plan.secure:
        raise UserError(
            f"The plan {lock.plan.name} uses secure aggregation, and the C library serves only the "
            "local model. Use the Python device, or lock a plan without `[secure]`."
        )
    served = [serve(question) for question in lock.questions]
    lock.check_local()
    symbol = f"{name}_plan"
    # Two plans under one name then fail to compile, where the second would be skipped.
    guard = f"{symbol}_{lock.fingerprint}_H".upper()
    parts = [
        _introduction(lock),
        f'#ifndef {guard}\n#define {guard}\n\n#include "hushbeat.h"',
        f"#if HB_PLAN_FORMAT != {PLAN_FORMAT}\n"
        '#error "This header is for another version of the library. Run hushbeat header again."\n'
        "#endif",
        *_questions(lock, served, symbol),
        *_dimensions(lock.plan, symbol),
        f"static const hb_plan {symbol} = {c_text.fields(_plan_fields(lock, symbol))};",
        "#endif",
    ]
    return "\n\n".join(parts) + "\n"


def _introduction(lock: Lock) -> str:
    plan, time = lock.plan, lock.plan.time
    return c_text.comment(
        f"The plan {plan.name}, with the fingerprint {lock.fingerprint}. Written by `hushbeat "
        "header`; to change it, lock a new plan. Include it in one source file, since each gets "
        "its own copy of the tables.",
        f"Each {describe_duration(time.period)} costs a local epsilon of "
        f"{plan.device.epsilon_per_period:g}. Times are "
        f"{'on the local clock' if time.clock == 'local' else 'in UTC'}. Below, each question "
        "says what to give hb_answer. Give HB_NO_VALUE for what the wearer lacks.",
    )


def _questions(lock: Lock, served: Sequence[Served], symbol: str) -> Iterator[str]:
    entries = []
    for number, (question, own) in enumerate(zip(lock.questions, served, strict=True)):
        definitions, entry = _question(lock.plan, question, own, f"{symbol}_{number}")
        length = describe_duration(lock.span_seconds(number))
        words = [f"Question {number}, {question.title}, about one {question.span} ({length})."]
        words += [f"value: {own.value}.", *([f"other: {own.other}."] if own.other else [])]
        yield "\n".join([c_text.comment(*words), *definitions])
        entries.append(f"    {c_text.fields(entry, depth=1)},")
    yield "\n".join([f"static const hb_question {symbol}_questions[] = {{", *entries, "};"])


def _question(
    plan: Plan, question: Question, served: Served, symbol: str
) -> tuple[list[str], dict[str, object]]:
    """The definitions that its `hb_question` points to, and that struct's fields."""
    definitions = []
    entry: dict[str, object] = {
        "name": c_text.string(question.name),
        "kind": served.kind,
        "whole_period": question.span == "period",
        "weight": question.weight,
    }
    for key, measurement in zip(("measurement", "against"), question.measurements, strict=False):
        initializer = c_text.fields(_measurement_fields(plan, measurement))
        definitions.append(f"static const hb_measurement {symbol}_{key} = {initializer};")
        entry[key] = f"&{symbol}_{key}"
    if question.attributes:
        entry["attribute"] = c_text.string(question.attributes[0])
    for key, element, items in (
        ("candidate", "char *const", [*map(c_text.string, served.candidates)]),
        ("point", "double", [*map(repr, served.points)]),
    ):
        if items:
            definitions.append(c_text.array(f"{element} {symbol}_{key}s", items))
            entry |= {f"{key}s": f"{symbol}_{key}s", f"{key}_count": len(items)}
    table, runs = served.table, _runs(served.table)
    definitions.append(c_text.array(f"uint64_t {symbol}_runs", runs))
    shape = f"{{{symbol}_runs, {len(runs)}, {len(table.weights)}, {table.symbols}}}"
    return definitions, {**entry, **served.numbers, "table": shape}


def _runs(table: Table) -> list[str]:
    """Randomized response has three to a row, however many symbols it has."""
    return [
        f"HB_RUN({len([*equal])}, {weight})"
        for row in table.weights
        for weight, equal in groupby(row)
    ]


def _measurement_fields(plan: Plan, measurement: Measurement) -> dict[str, object]:
    signal, reduce = measurement.signal, measurement.reduce
    since, until = (round(hour * 60) % 1440 for hour in measurement.hours or (0, 0))
    percent = float(reduce[1:]) if reduce.startswith("p") else _PERCENTS.get(reduce)
    return {
        "signal": c_text.string(signal.name),
        "unit": c_text.string(signal.unit),
        "lowest": signal.limits[0],
        "highest": max((signal.limits[1], *plan.ranges.get(signal.name, ()))),
        "zero_counts": signal.zero_counts,
        "additive": signal.additive,
        "reduce": _REDUCTIONS.get(reduce, "HB_PERCENTILE"),
        "percent": percent,
        "from_minute": since,
        "until_minute": until,
        "baseline_days": measurement.baseline_days,
    }


def _dimensions(plan: Plan, symbol: str) -> Iterator[str]:
    listed = [(one.name, one.values, one.catch_all) for one in plan.dimensions]
    listed = listed or [("cohort", plan.cohorts, None)]
    names = ", then ".join(name for name, _, _ in listed)
    lines, entries = [c_text.comment(f"hb_cohort takes the wearer's {names}.")], []
    for number, (name, values, catch_all) in enumerate(listed):
        own = f"{symbol}_dimension_{number}"
        lines.append(c_text.array(f"char *const {own}", map(c_text.string, values)))
        rest = -1 if catch_all is None else values.index(catch_all)
        entries.append(f"{{{c_text.string(name)}, {own}, {len(values)}, {rest}}}")
    yield "\n".join([*lines, c_text.array(f"hb_dimension {symbol}_dimensions", entries)])


def _plan_fields(lock: Lock, symbol: str) -> dict[str, object]:
    plan, time = lock.plan, lock.plan.time
    lifetime = plan.device.lifetime_epsilon
    return {
        "name": c_text.string(plan.name),
        "fingerprint": "{" + ", ".join(f"{b:#04x}" for b in bytes.fromhex(lock.fingerprint)) + "}",
        "window": time.window,
        "period": time.period,
        "origin": time.origin,
        "last_allowance": time.allowances[-1],
        "local_clock": time.clock == "local",
        "west": time.offsets[0] // 60,
        "east": time.offsets[1] // 60,
        "reports": plan.device.reports_per_period,
        "epsilon": f"UINT64_C({_cost(lock)})",
        "lifetime_epsilon": lifetime and f"UINT64_C({min(int(_billionths(lifetime)), 2**64 - 1)})",
        "dimensions": f"{symbol}_dimensions",
        "dimension_count": len(plan.dimensions) or 1,
        "questions": f"{symbol}_questions",
        "question_count": len(lock.questions),
    }


def _billionths(epsilon: float) -> Fraction:
    """As written, so that a cap of 0.3 pays for three periods of 0.1."""
    return Fraction(repr(epsilon)) * _BILLION


def _cost(lock: Lock) -> int:
    """A period's ε, rounded up. It is one more if the library could not confirm a table at that."""
    budget = lock.plan.device
    cost = math.ceil(_billionths(budget.epsilon_per_period or 0))
    confirmed = Fraction(cost, _BILLION * budget.reports_per_period) - _LIBRARY_ROUNDING
    return cost + (not all(ratio_within(one.client.ratio, confirmed) for one in lock.questions))
