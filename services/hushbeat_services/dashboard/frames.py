"""The span and steps on which each question is drawn, since their answers differ in length."""

from dataclasses import dataclass, replace

from hushbeat_privacy.question import Question
from hushbeat_releases.progress import Progress
from hushbeat_releases.status import newest_window_end
from hushbeat_releases.views import View
from hushbeat_services.dashboard.parameters import MAX_POINTS
from hushbeat_services.dashboard.selection import Selection

_LEAST_PERIODS = 14


@dataclass(frozen=True)
class Frame:
    chosen: Selection  # as it applies to this question
    span: int  # the seconds that one answer covers
    step: int  # between points
    stop: int  # rows are read up to here
    ends: list[tuple[int, int]]  # the start and end of each point, released or missing
    partial_blocks: list[tuple[int, int]]


def frame_of(progress: Progress, number: int, chosen: Selection) -> Frame:
    lock, time = progress.lock, progress.lock.plan.time
    span, newest = lock.span_seconds(number), newest_window_end(progress) or 0
    if span > lock.span_seconds(lock.leading_question) or has_parts(lock.questions[number]):
        newest = progress.next_span.get((number, 0), 0)
        chosen = _by_period(progress, number, chosen, newest)
    view = View.parse(chosen.view, time)
    starts, ends = view.ranges(span, time.period, chosen.since, chosen.rows_until, chosen.stride)
    first = progress.since or chosen.until
    # What reaches back before the store began, or is still filling, is not missing: it is not due.
    filling = (starts < newest) & (newest < ends)
    due = (starts >= first) & ~(filling & (view.kind == "every"))
    # The blocks that one of the store's edges cuts.
    length = view.seconds if view.kind == "every" else 1
    cut = {time.floor(edge, length) for edge in (first, newest) if time.floor(edge, length) < edge}
    return Frame(
        chosen,
        span,
        view.step(span, chosen.stride),
        # Nothing newer than `progress` is read, so that the parts agree with each other.
        min(chosen.rows_until, newest),
        list(zip(starts[due].tolist(), ends[due].tolist(), strict=True)),
        [(at, at + length) for at in sorted(cut) if chosen.since - length < at < chosen.until],
    )


def has_parts(question: Question) -> bool:
    return any(statistic.part for statistic in question.collector.statistics)


def _by_period(progress: Progress, number: int, chosen: Selection, newest: int) -> Selection:
    """A period's answers are pooled by a view of whole periods, unless they come in parts."""
    time, in_parts = progress.lock.plan.time, has_parts(progress.lock.questions[number])
    asked, period = View.parse(chosen.asked_view, time), time.period
    pooled = asked.seconds and asked.seconds % period == 0 and not in_parts
    view, step = (chosen.asked_view, asked.step(period)) if pooled else ("window", period)
    stop = min(time.ceil(chosen.until, step), newest)
    since = min(time.floor(chosen.since, period), stop - max(_LEAST_PERIODS * period, step))
    since = max(since, stop - MAX_POINTS * period, min(progress.since or 0, stop - period))
    since, stop = max(stop - period if in_parts else since, 0), max(stop, period)
    return replace(
        chosen, asked_view=view, view=view, since=since, until=stop, rows_until=stop, stride=1
    )
