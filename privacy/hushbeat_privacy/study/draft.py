"""The user's plan, made ready for a search that changes its times and keeps its questions."""

from dataclasses import dataclass
from typing import Any, Self

from hushbeat_core.times import DAY
from hushbeat_privacy.advice import Focus
from hushbeat_privacy.design import Design
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.question import Question
from hushbeat_privacy.questions.number import Number, NumberSpec


@dataclass(frozen=True)
class Draft:
    """A mean is the same quantity over windows of any length. A total, a peak or a threshold is
    not, so such a question keeps the length of its span."""

    plan: Plan
    window: int | None  # that every design must keep
    period: int | None
    adds_sd: bool

    @classmethod
    def of(cls, plan: Plan, design: Design, focus: Focus, origin: int) -> Self:
        """`design` has the plan's questions, under any tables. `origin` is for a plan with none."""
        time = plan.time
        kept = {
            number: design.span_seconds(number)
            for number, question in enumerate(design.questions)
            if _depends_on_length(question, design.span_seconds(number))
            or (number == focus.question and focus.statistic.measure != "mean")
        }
        document = plan.model_dump(mode="json")
        document["version"] = 2
        document["time"]["origin"] = time.origin or origin
        tables = [table for table in (document["heart_rate"], *document["question"]) if table]
        adds_sd = _lacks_sd(plan, focus)
        if adds_sd:
            tables[focus.question]["statistics"].append("sd")
        as_written = Plan.model_validate(document)
        moved = [tables[n] for n in {*kept, focus.question} if plan.specs[n].covers == "period"]
        lengths = set(kept.values())
        if len(lengths) > 1 or not all("span" in table for table in moved):
            return cls(as_written, time.window, time.period, adds_sd)
        for table in moved:
            table["span"] = "window"
        window = next(iter(lengths), None)
        document["time"]["window"] = f"{window or time.period}s"
        document["device"]["reports_per_period"] = 1
        try:
            return cls(Plan.model_validate(document), window, None, adds_sd)
        except ValueError:
            return cls(as_written, time.window, time.period, adds_sd)


def with_changes(plan: Plan, **tables: dict[str, Any]) -> Plan:
    """The plan with some keys of its tables replaced. Raises `ValueError` if that is not valid."""
    document = plan.model_dump(mode="json")
    changed = {name: document[name] | keys for name, keys in tables.items()}
    return Plan.model_validate(document | changed)


def _depends_on_length(question: Question, seconds: int) -> bool:
    return any(
        not isinstance(question, Number)
        or one.reduce != "mean"
        or one.baseline_days
        or (one.signal.additive and seconds < DAY)
        for one in question.measurements
    )


def _lacks_sd(plan: Plan, focus: Focus) -> bool:
    """Whether the mean's question could release the spread that a comparison needs."""
    spec = plan.specs[focus.question]
    return (
        focus.statistic.measure == "mean"
        and isinstance(spec, NumberSpec)
        and "sd" not in spec.statistics
        and plan.device.mechanism in ("optimal", "randomized-response")
    )
