"""A question and its statistics in plain words, for the page's titles and legends."""

from hushbeat_core.times import DAY, describe_duration
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.question import Question
from hushbeat_privacy.questions.category import Category
from hushbeat_privacy.questions.classified import Bands, Threshold, band_names
from hushbeat_privacy.questions.conditions import Condition
from hushbeat_privacy.questions.model import Model
from hushbeat_privacy.questions.number import Number
from hushbeat_privacy.questions.regression import Regression
from hushbeat_privacy.questions.salient_points import SalientPoints
from hushbeat_privacy.questions.yes_no import YesNo
from hushbeat_privacy.statistics import Statistic

_REDUCTIONS = {"mean": "", "sum": "total ", "least": "lowest ", "greatest": "highest "}
_MEASURES = {"sd": "Standard deviation", "coverage": "With a value"}


def title_of(question: Question, span_seconds: int) -> tuple[str, str]:
    """What it asks, as in `Mean daily steps`, and a line that says what its figure is."""
    title, subject = _asked(question, span_seconds)
    if days := next((one.baseline_days for one in question.measurements), 0):
        baseline = f"baseline: each wearer’s own median of the {days} days before"
        subject = f"{subject} · {baseline}" if subject else baseline
    return title[0].upper() + title[1:], subject


def labels_of(question: Question) -> dict[str, str]:
    """By a statistic's name, what to call it beside the question's title."""
    statistics = question.collector.statistics
    labels = {one.name: _label(one) for one in statistics}
    zones = [one for one in statistics if one.measure == "zone" and one.between]
    edges = [one.between[1] for one in zones[:-1] if one.between]
    if isinstance(question, Bands) and question.candidates == band_names(question.edges):
        zones, edges = [one for one in statistics if one.measure == "share"], list(question.edges)
    if zones:
        labels[zones[0].name] = f"under {_number(edges[0])}"
        labels[zones[-1].name] = f"{_number(edges[-1])} and over"
        for zone, low, high in zip(zones[1:-1], edges, edges[1:], strict=False):
            labels[zone.name] = _between(low, high)
    if not question.name:
        labels |= {one.name: "Devices worn" for one in statistics if one.measure == "coverage"}
    if question.kind == "yes-no":
        labels |= {one.name: "Share" for one in statistics if one.measure == "share"}
    return labels


def predictor_of(question: Regression, span_seconds: int) -> str:
    against = question.against
    return _noun(against, span_seconds) if against else question.attribute.replace("_", " ")


def _asked(question: Question, seconds: int) -> tuple[str, str]:
    if isinstance(question, Category):
        return question.attribute.replace("_", " "), "share of devices"
    measurement = question.measurements[0]
    noun = _noun(measurement, seconds)
    among = f"share of those with a {'baseline' if measurement.baseline_days else 'value'}"
    match question:
        case Number() if "mean" not in question.options.outputs:
            return noun, ""
        case Number() if measurement.reduce == "mean":
            return f"mean {noun}", ""
        case Number():
            return noun, "mean over wearers"
        case Threshold() | YesNo():
            title = _condition(measurement, question.condition, seconds)
            return title, among if isinstance(question, Threshold) else "share of devices"
        case Regression():
            return f"{noun} against {predictor_of(question, seconds)}", "slope of the fitted line"
        case SalientPoints():
            curve = f"each wearer’s curve in {question.points} points, averaged"
            title = f"{noun} through the {'day' if seconds == DAY else 'period'}"
            return title, f"{curve}, in {measurement.signal.unit}"
        case Model():
            return _predicted(question, noun, seconds)
        case Bands():
            return f"{noun}, by band", among
    return measurement.signal.title + _hours(measurement), among


def _predicted(question: Model, noun: str, seconds: int) -> tuple[str, str]:
    target = question.target
    limits = (("above", target.above), ("below", target.below))
    met = " and ".join(f"{word} {_number(limit)}" for word, limit in limits if limit is not None)
    what = f"{noun} {met} {target.measurement.signal.unit}" if met else noun
    title = f"predicting {what} in the next {describe_duration(seconds)}"
    if not question.encoding.loss_percent:
        return title, "the model’s weights · the plan has no loss_share, so no loss is estimated"
    loss = "squared error" if target.range else "log loss"
    return title, f"mean {loss} of the models that devices held · lower is better"


def _noun(measurement: Measurement, seconds: int, *, change: bool = True) -> str:
    """As in `daily steps`, or `change in lowest heart rate from 00:00 to 06:00`."""
    signal, reduce = measurement.signal, measurement.reduce
    adjective = _REDUCTIONS.get(reduce, f"{reduce} ")
    noun = adjective + signal.title
    if reduce.startswith("p"):
        noun = f"percentile {reduce[1:]} of {signal.title}"
    elif signal.additive and reduce in ("mean", "sum"):
        length = seconds if reduce == "sum" else min(seconds, DAY)
        daily = length == DAY
        noun = f"daily {signal.title}" if daily else f"{noun} per {describe_duration(length)}"
    return "change in " * bool(change and measurement.baseline_days) + noun + _hours(measurement)


def _hours(measurement: Measurement) -> str:
    return measurement.model_copy(update={"baseline_days": 0}).qualifier


def _condition(measurement: Measurement, condition: Condition, seconds: int) -> str:
    signal, above, below = measurement.signal, condition.above, condition.below
    unit = "" if signal.unit == signal.title else signal.unit
    if condition.minutes:
        return " ".join(f"{signal.title}{_hours(measurement)} {condition.phrase(unit)}".split())
    if measurement.baseline_days and (above is None) != (below is None):
        distance, side = (above, "above") if above is not None else (-(below or 0), "below")
        if distance >= 0:
            unit = "points" if unit == "%" else unit
            words = f"more than {_number(distance)} {unit} " * bool(distance) + f"{side} baseline"
            return " ".join(f"{_noun(measurement, seconds, change=False)} {words}".split())
    return f"{_noun(measurement, seconds)} {condition.phrase(unit)}".strip()


def _label(statistic: Statistic) -> str:
    if statistic.level is not None:
        return "Median" if statistic.level == 0.5 else f"p{100 * statistic.level:g}"
    if statistic.between is not None:
        return _between(*statistic.between)
    return statistic.label or _MEASURES.get(statistic.measure, statistic.measure.capitalize())


def _between(low: float, high: float) -> str:
    return f"{_number(low)}{' to ' if low < 0 else '–'}{_number(high)}"


def _number(value: float) -> str:
    return f"{value:,.10g}".replace("-", "−")
