"""Changes in the mean heart rate that exceed the noise, as the API gives them."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel, Field

from hushbeat_privacy.plan import Plan
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_releases.changes import Findings, Method, find_changes
from hushbeat_services.dashboard.source import Source

SMALLEST_CHANGE_BPM = 1.0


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
    since: datetime = Field(description="Where the search began: at most 7 days before its end.")
    compared: int = Field(description="Blocks of all cohorts that had an earlier day to go by.")
    flags: list[Flag]


def find_flags(source: Source, since: int, until: int) -> Flags:
    """Among the released blocks that overlap the span, newest first."""
    mean = source.featured_mean
    if mean is None or mean.unit != HEART_RATE.unit:
        return _as_flags(Findings(since, 0, []))
    method = Method.of(source.lock.plan, SMALLEST_CHANGE_BPM)
    span = method.searchable(source.progress(), mean, since, until)
    if not span:
        return _as_flags(Findings(span.start, 0, []))
    return source.once(
        ("flags", span.start, span.stop),
        lambda: _as_flags(
            find_changes(source.store, mean, SMALLEST_CHANGE_BPM, span.start, span.stop)
        ),
    )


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
