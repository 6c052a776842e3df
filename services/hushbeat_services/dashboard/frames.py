"""The span and steps on which each question is drawn, since their answers differ in length."""

from dataclasses import dataclass, replace

from hushbeat_core.times import format_duration, parse_duration
from hushbeat_privacy.question import Question
from hushbeat_releases.progress import Progress
from hushbeat_releases.status import newest_window_end
from hushbeat_releases.views import View
from hushbeat_services.dashboard.eras import Era
from hushbeat_services.dashboard.parameters import MAX_POINTS
from hushbeat_services.dashboard.pooled_loss import pooled_seconds
from hushbeat_services.dashboard.selection import Selection, to_block_end
from hushbeat_services.dashboard.source import Source

_LEAST_PERIODS = 14
_LENGTHS_TO_DATE = 4


@dataclass(frozen=True)
class Leg:
    """A question's points under one plan."""

    era: Era
    view: str  # the chosen one, or single windows where those are longer than its blocks
    span: int  # the seconds that one answer covers
    step: int  # between points
    since: int
    ends: list[tuple[int, int]]  # the start and end of each point, released or missing


@dataclass(frozen=True)
class Frame:
    chosen: Selection  # as it applies to this question
    step: int  # between points, under the plan in force
    stop: int  # rows are read up to here
    legs: list[Leg]  # for each plan that has the question
    partial_blocks: list[tuple[int, int]]

    @property
    def ends(self) -> list[tuple[int, int]]:
        return [point for leg in self.legs for point in leg.ends]


def frame_of(source: Source, progress: Progress, number: int, chosen: Selection) -> Frame:
    lock, time = source.lock, source.time
    span, newest = lock.span_seconds(number), newest_window_end(progress) or 0
    if span > lock.span_seconds(lock.leading_question) or has_parts(lock.questions[number]):
        newest = progress.next_span.get((number, 0), 0)
        chosen = _by_period(source, number, chosen, newest)
    elif chosen.asked_view == "window":
        chosen = _with_clear_loss(source, number, chosen, newest)
    view, first = View.parse(chosen.view, time), source.since or chosen.until
    names = source.statistic_names[number]
    legs = [leg for era in source.eras if (leg := _leg(era, names, chosen, first, newest))]
    # The blocks that one of the chain's edges cuts.
    length = view.seconds if view.kind == "every" else 1
    cut = {time.floor(edge, length) for edge in (first, newest) if time.floor(edge, length) < edge}
    return Frame(
        chosen,
        view.step(span, chosen.stride),
        # Nothing newer than `progress` is read, so that the parts agree with each other.
        min(chosen.rows_until, newest),
        legs,
        [(at, at + length) for at in sorted(cut) if chosen.since - length < at < chosen.until],
    )


def fitted_view(era: Era, span: int, text: str) -> str:
    """An earlier plan is drawn in its own windows, if they do not make up the chosen view."""
    seconds = parse_duration(text.partition(":")[2] or "0s")
    return "window" if era.later and seconds % span else text


def _leg(era: Era, names: list[str], chosen: Selection, first: int, newest: int) -> Leg | None:
    own = next((era.names[name] for name in names if name in era.names), None)
    if own is None:
        return None
    span = era.lock.span_seconds(era.question_of[own])
    text = fitted_view(era, span, chosen.view)
    view = View.parse(text, era.time)
    since = max(era.since, era.time.floor(chosen.since, span) if era.later else chosen.since)
    until, step = min(era.until, chosen.rows_until), view.step(span, chosen.stride)
    if era.later and until - since > 2 * MAX_POINTS * step:
        return None
    starts, ends = view.ranges(span, era.time.period, since, until, chosen.stride)
    # What reaches back before the chain began, or is still filling, is not missing: it is not due.
    filling = (starts < newest) & (newest < ends)
    due = (starts >= first) & ~(filling & (view.kind == "every"))
    points = zip(starts[due].tolist(), ends[due].tolist(), strict=True)
    return Leg(era, text, span, step, since, list(points))


def has_parts(question: Question) -> bool:
    return any(statistic.part for statistic in question.collector.statistics)


def _with_clear_loss(source: Source, number: int, chosen: Selection, newest: int) -> Selection:
    """A model's rounds are pooled, if one alone is too noisy."""
    time, seconds = source.time, pooled_seconds(source, number, chosen.cohort)
    if seconds == time.window:
        return chosen
    length = format_duration(seconds)
    # A trailing view has no points in its first length, which is when the loss falls most.
    young = newest - (source.since or 0) <= min(_LENGTHS_TO_DATE * seconds, time.period)
    asked = "to-date" if young else f"trailing:{length}"
    if chosen.view == "window":
        return replace(chosen, asked_view=asked, view=asked)
    if View.parse(chosen.view, time).seconds >= seconds:
        return replace(chosen, asked_view=asked)
    return to_block_end(time, replace(chosen, asked_view=asked, view=f"every:{length}"), seconds)


def _by_period(source: Source, number: int, chosen: Selection, newest: int) -> Selection:
    """A period's answers are pooled by a view of whole periods, unless they come in parts."""
    time, in_parts = source.time, has_parts(source.lock.questions[number])
    asked, period = View.parse(chosen.asked_view, time), time.period
    pooled = asked.seconds and asked.seconds % period == 0 and not in_parts
    view, step = (chosen.asked_view, asked.step(period)) if pooled else ("window", period)
    stop = min(time.ceil(chosen.until, step), newest)
    since = min(time.floor(chosen.since, period), stop - max(_LEAST_PERIODS * period, step))
    since = max(since, stop - MAX_POINTS * period, min(source.since or 0, stop - period))
    since, stop = max(stop - period if in_parts else since, 0), max(stop, period)
    return replace(
        chosen, asked_view=view, view=view, since=since, until=stop, rows_until=stop, stride=1
    )
