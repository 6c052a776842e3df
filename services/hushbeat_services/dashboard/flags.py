"""Changes in the mean heart rate that exceed the noise, as the API gives them."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel, Field

from hushbeat_privacy.plan import Plan
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_releases.changes import Findings, Method, find_changes
from hushbeat_releases.status import newest_window_end
from hushbeat_services.dashboard.limits import searchable_blocks
from hushbeat_services.dashboard.source import Source

SMALLEST_CHANGE_BPM = 1.0
_RECENT_CYCLES = 21


class FlagMethod(BaseModel):
    cycle_seconds: int
    block_seconds: int
    z: float
    false_alarm_chance: float = Field(description="Of any false flag at all in one cycle.")
    smallest_change_bpm: float
    earlier_cycles: int

    @classmethod
    def of(cls, plan: Plan) -> Self:
        fields = asdict(Method.of(plan, SMALLEST_CHANGE_BPM))
        return cls(smallest_change_bpm=fields.pop("smallest_change"), **fields)


class Flag(BaseModel):
    cohort: str
    start: datetime
    end: datetime
    change_bpm: float = Field(description="Averaged over the flagged blocks, so it errs large.")


class Flags(BaseModel):
    since: datetime = Field(
        description="Where the search began: later than the span, past a limit."
    )
    compared: int = Field(description="Blocks of all cohorts that had an earlier day to go by.")
    flags: list[Flag]


def find_flags(source: Source, since: int, until: int) -> Flags:
    """Those that overlap the span, each with its own start and end, newest first."""
    mean = source.featured_mean
    signals = () if source.featured is None else source.lock.questions[source.featured].signals
    if source.featured is None or mean is None or signals[0].name != HEART_RATE.name:
        return _as_flags(Findings(since, 0, []))
    method = Method.of(source.lock.plan, SMALLEST_CHANGE_BPM)
    span, released = method.overlapping(since, until), method.released(source.progress(), mean)
    most = searchable_blocks(source.lock, source.featured, method.block_seconds)
    # A change can run on past the span, so each newly released block can alter the answer.
    return source.once(
        ("flags", span.start, min(span.stop, released.stop), released.stop),
        lambda: _as_flags(
            find_changes(source.store, mean, SMALLEST_CHANGE_BPM, span.start, span.stop, most)
        ),
    )


def find_recent_flags(source: Source, since: int, until: int) -> Flags:
    """In the span's last released weeks. Hours need fine nodes, which a long chart does not."""
    end = min(until, newest_window_end(source.progress()) or 0)
    cycle = Method.of(source.lock.plan, SMALLEST_CHANGE_BPM).cycle_seconds
    return find_flags(source, max(since, end - _RECENT_CYCLES * cycle), until)


def _as_flags(findings: Findings) -> Flags:
    flags = [
        Flag(
            cohort=change.cohort,
            start=_instant(change.start),
            end=_instant(change.end),
            change_bpm=round(change.size, 2),
        )
        for change in findings.changes
    ]
    return Flags(since=_instant(findings.since), compared=findings.compared, flags=flags)


def _instant(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
