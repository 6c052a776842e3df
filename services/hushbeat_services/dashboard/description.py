"""The API's description of the plan, and of the store's status."""

from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, Field

from hushbeat_privacy.guarantee import guarantee
from hushbeat_privacy.questions.regression import Regression
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.chain_notes import changes_between
from hushbeat_releases.comparing.selection import comparable_statistics
from hushbeat_releases.status import describe_chain, newest_window_end
from hushbeat_services.dashboard import parameters
from hushbeat_services.dashboard.flags import FlagMethod
from hushbeat_services.dashboard.selection import default_range_seconds, step_seconds
from hushbeat_services.dashboard.source import Source
from hushbeat_services.dashboard.titles import labels_of, predictor_of, title_of

# A release takes a moment after its deadline. It is overdue after one window, within these bounds.
_ALLOWANCE_SECONDS = (15, 300)


class SignalDescription(BaseModel):
    name: str
    title: str
    unit: str


class DimensionDescription(BaseModel):
    name: str
    values: list[str]


class Predictor(BaseModel):
    name: str
    range: tuple[float, float]


class QuestionDescription(BaseModel):
    name: str = Field(description="Empty for heart rate.")
    title: str
    subject: str = Field(description="What its figure is, where the title does not say.")
    labels: dict[str, str] = Field(description="Each statistic in words, by its name.")
    change_from_baseline: bool
    against: Predictor | None = Field(description="For a regression.")
    signals: list[SignalDescription]
    kind: str
    featured: bool = Field(description="Whether it leads the page, and fills `series`.")
    span_seconds: int
    statistics: list[str]
    statistic_records: list[Statistic] = Field(
        description="What each name measures. A name has a record for each `part` of the span."
    )
    settings: dict[str, Any] = Field(description="The question's table in the plan.")


class HandOver(BaseModel):
    at: datetime = Field(description="Where the later plan begins.")
    earlier: str = Field(description="The name of the plan that ends.")
    later: str
    earlier_guarantee: dict[str, Any]
    notes: list[str] = Field(description='What changes. Each goes on from "At that time, ".')


class Description(BaseModel):
    name: str
    fingerprint: str
    cohorts: list[str] = Field(description="With dimensions, these are their cells.")
    dimensions: list[DimensionDescription]
    clock: str = Field(description="`local` if windows are in each wearer's own wall-clock time.")
    origin: datetime = Field(description="Windows, periods and blocks count from here.")
    step_seconds: int = Field(description="The shortest span of any question.")
    window_seconds: int
    period_seconds: int
    revision_delays_seconds: list[int]
    default_range_seconds: int
    questions: list[QuestionDescription]
    guarantee: dict[str, Any]
    flags: FlagMethod
    means_and_shares: list[str] = Field(
        description="The statistics that can be smoothed and compared. /compare takes the first."
    )
    limits: dict[str, int]
    simulated: bool
    hand_overs: list[HandOver] = Field(description="From earlier plans to this one, oldest first.")


class Gap(BaseModel):
    start: datetime
    end: datetime
    revision: int


class Budget(BaseModel):
    """The most that any one device has lost, over all periods begun."""

    periods: int
    local_epsilon: float | None = Field(description="Null if devices add no noise.")
    aggregator_epsilon: float | None = Field(
        default=None,
        description="Against one of two aggregators. Only a secure plan has it.",
        exclude_if=lambda epsilon: epsilon is None,
    )
    uncounted: list[str] = Field(
        default=[],
        description="What those two leave out of earlier plans, if anything.",
        exclude_if=lambda sentences: not sentences,
    )
    release_epsilon: float
    delta: float
    rho: float
    release_lifetime_epsilon: float | None
    release_epsilon_charged: float = Field(
        description="What counts against the release cap: every period, whoever reported in it."
    )
    device_lifetime_epsilon: float | None


class Status(BaseModel):
    version: str = Field(description="Changes whenever anything is released.")
    fingerprint: str
    since: datetime | None
    stop: datetime | None = Field(description="Where releases end for good, if they do.")
    device_cap_at: datetime | None = Field(
        description="When a device that reported in every period falls silent, at the earliest."
    )
    release_cap_at: datetime | None = Field(description="When the release cap is spent.")
    newest_window_start: datetime | None
    newest_window_end: datetime | None
    next_deadline: datetime | None
    overdue_seconds: int
    overdue: bool
    ahead: bool = Field(
        description="The newest window has yet to end in the last zone, so this is not live."
    )
    from_demo: bool = Field(description="A demo wrote the store, and this server is not that demo.")
    simulated: bool = Field(description="As in /plan. It changes if a demo takes the address.")
    ended: bool
    missing_windows: int
    gaps: list[Gap]
    budget_spent: Budget


def describe_plan(source: Source) -> Description:
    lock, plan = source.lock, source.lock.plan
    return Description(
        name=plan.name,
        fingerprint=lock.fingerprint,
        cohorts=list(plan.cohorts),
        dimensions=[
            DimensionDescription(name=one.name, values=list(one.values)) for one in plan.dimensions
        ],
        clock=plan.time.clock,
        origin=datetime.fromtimestamp(plan.time.origin, UTC),
        step_seconds=step_seconds(lock),
        window_seconds=plan.time.window,
        period_seconds=plan.time.period,
        revision_delays_seconds=list(plan.time.delays),
        default_range_seconds=default_range_seconds(lock),
        questions=[_describe_question(source, number) for number in range(len(lock.questions))],
        guarantee=guarantee(lock),
        flags=FlagMethod.of(source),
        means_and_shares=[one.name for one in comparable_statistics(lock)],
        limits={
            "flag_means": parameters.MAX_FLAG_MEANS,
            "numbers": parameters.MAX_NUMBERS,
            "page_rows": parameters.MAX_PAGE_ROWS,
            "points": parameters.MAX_POINTS,
            "smoothed_values": parameters.MAX_SMOOTHED_VALUES,
            "windows": parameters.MAX_WINDOWS,
        },
        simulated=source.simulated is not None,
        hand_overs=[
            HandOver(
                at=datetime.fromtimestamp(new.since, UTC),
                earlier=old.lock.plan.name,
                later=new.lock.plan.name,
                earlier_guarantee=guarantee(old.lock),
                notes=list(changes_between(old.lock, new.lock)),
            )
            for old, new in pairwise(source.eras)
        ],
    )


def _describe_question(source: Source, number: int) -> QuestionDescription:
    lock, plan = source.lock, source.lock.plan
    question, seconds, against = lock.questions[number], lock.span_seconds(number), None
    if isinstance(question, Regression):
        against = Predictor(name=predictor_of(question, seconds), range=question.attribute_range)
    title, subject = title_of(question, seconds)
    return QuestionDescription(
        name=question.name,
        title=title,
        subject=subject,
        labels=labels_of(question),
        change_from_baseline=any(one.baseline_days for one in question.measurements),
        against=against,
        signals=[
            SignalDescription(name=one.name, title=one.title, unit=one.unit)
            for one in question.signals
        ],
        kind="heart-rate" if plan.specs[number] is plan.heart_rate else question.kind,
        featured=number == 0,
        span_seconds=seconds,
        statistics=list(dict.fromkeys(source.statistic_names[number])),
        statistic_records=list(question.collector.statistics),
        settings=plan.specs[number].model_dump(),
    )


def describe_status(source: Source, from_demo: bool) -> Status:
    progress, (least, most) = source.progress(), _ALLOWANCE_SECONDS
    now, time = source.now(), source.lock.plan.time
    facts = describe_chain(source.all_progress(), now)
    ended = progress.since is not None and facts["next_deadline"] is None
    return Status(
        **facts,
        version=source.version(progress),
        overdue=facts["overdue_seconds"] > min(max(time.window, least), most),
        ahead=(newest_window_end(progress) or 0) + time.delays[0] - time.grace > now + most,
        simulated=source.simulated is not None,
        from_demo=from_demo,
        ended=ended or (source.simulated is not None and not source.simulated.running()),
    )
