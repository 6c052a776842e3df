"""How far a target has come, which the target itself keeps, and whether a chain can go on there."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.times import format_time
from hushbeat_privacy.deadlines import SeriesKey
from hushbeat_releases.chain import Chain
from hushbeat_releases.progress import Gap, Progress
from hushbeat_releases.store import Store

_CELLS_A_DIGEST = 16


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class SeriesPlace(_Frozen):
    question: int
    revision: int
    next_span: int
    digest: str = ""  # of the noisy node before `next_span`; empty if that was never released

    @property
    def key(self) -> SeriesKey:
        return self.question, self.revision


class StorePlace(_Frozen):
    plan: str  # its name, for messages
    since: int | None
    until: int | None  # where its releases end, once it has a successor
    successor_id: str | None
    clock: int  # the latest deadline that is published
    series: tuple[SeriesPlace, ...]

    @property
    def next_span(self) -> dict[SeriesKey, int]:
        return {one.key: one.next_span for one in self.series}


class Place(_Frozen):
    """It follows from the plans and the released values, so analysts may see it."""

    format: Literal[1] = 1
    roll_ups: bool
    stores: dict[str, StorePlace] = {}  # by `store_id`

    @classmethod
    def parse(cls, text: str | bytes, target: str) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            raise UserError(
                f"The place that {target} keeps is damaged, or from a newer Hushbeat. "
                "Upgrade, or publish to a new target."
            ) from None

    def with_store(self, store_id: str, place: StorePlace) -> Self:
        return self.model_copy(update={"stores": {**self.stores, store_id: place}})


def check_series(
    place: Place, chain: Chain, progress: Sequence[Progress], target: str, *, roll_ups: bool
) -> None:
    """Refuses a chain that is not the target's own, or that is behind it."""
    if place.roll_ups != roll_ups:
        has, remedy = ("", "Give") if place.roll_ups else ("no ", "Leave out")
        raise UserError(f"{target} has {has}roll-ups. {remedy} --roll-ups, or use a new target.")
    known = {*place.stores, *(one.successor_id for one in place.stores.values())}
    if place.stores and known.isdisjoint(store.store_id for store in chain.stores):
        raise UserError(
            f"{target} holds another series, from a store of the plan "
            f"{[*place.stores.values()][-1].plan!r}. Use a new target or, after a change of "
            "plan, give the earlier stores too."
        )
    for store, now in zip(chain.stores, progress, strict=True):
        if (seen := place.stores.get(store.store_id)) is None:
            continue
        if seen.successor_id and now.successor_id not in (None, seen.successor_id):
            raise UserError(
                f"{target} holds another series, in which {store.address} has another "
                "successor. Use a new target."
            )
        if seen.since is not None and now.since not in (None, seen.since):
            raise _released_twice(store, target, seen.since)
        lacks = any(now.next_span.get(key, 0) < span for key, span in seen.next_span.items())
        if lacks or (seen.successor_id and not now.successor_id):
            raise UnavailableError(
                f"The store {store.address} is an older copy than {target} was published from. "
                "Give the newest copy, or finish restoring it as the runbook says."
            )


def check_noise(store: Store, now: Progress, seen: StorePlace, target: str) -> None:
    """Refuses a store that went back and drew the noise of the last published spans again."""
    for one in seen.series:
        last = one.next_span - store.lock.span_seconds(one.question)
        checkable = one.digest and gap_at(now, one.key, last) is None
        if checkable and digests(store, one.key, last, one.next_span).get(last) != one.digest:
            raise _released_twice(store, target, last)


def has_lost_rows(now: Progress, seen: StorePlace) -> bool:
    """Whether the store, since restored, has given up spans that are published."""
    return any(one.digest and gap_at(now, one.key, one.next_span - 1) for one in seen.series)


def left_unfinished(place: Place, chain: Chain) -> list[StorePlace]:
    """The retired stores that the chain leaves out, although the target lacks some of theirs."""
    given = {store.store_id for store in chain.stores}
    return [
        seen
        for store_id, seen in place.stores.items()
        if store_id not in given and any(one.next_span < (seen.until or 0) for one in seen.series)
    ]


def gap_at(now: Progress, series: SeriesKey, time: int) -> Gap | None:
    return next((g for g in now.gaps if g.series == series and g.start <= time < g.stop), None)


def digests(store: Store, series: SeriesKey, start: int, stop: int) -> Mapping[int, str]:
    """For each span, a mark of its noise that stays the same when estimators change."""
    cells = range(min(len(store.lock.plan.cohorts), _CELLS_A_DIGEST))
    return {
        span: hashlib.sha256(sums.tobytes()).hexdigest()[:16]
        for part in store.scan(series, 0, start, stop, [cells])
        for span, sums in zip(part.span_starts.tolist(), part.sums, strict=True)
    }


def _released_twice(store: Store, target: str, time: int) -> UserError:
    return UserError(
        f"The store {store.address} has other noise at {format_time(time)} than {target} was "
        "given, so it was restored and released again. Readers of both would get twice the "
        "budget. Publish from the first copy, or see the runbook on restoring."
    )
