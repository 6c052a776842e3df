"""What a reader must be told of a chain: each plan's guarantee, and what changes between plans."""

from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from math import isclose
from typing import Any

from hushbeat_core.times import format_duration, format_time
from hushbeat_privacy.guarantee import guarantee
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.blocks import question_of
from hushbeat_releases.chain import Chain
from hushbeat_releases.continuity import meanings, same_group, same_statistics
from hushbeat_releases.flag_method import flaggable
from hushbeat_releases.groups import has_group
from hushbeat_releases.pooling import poolable
from hushbeat_releases.sides import seconds_a_report
from hushbeat_schemas.locks import Lock

_NAMES_A_NOTE = 6


def chain_guarantee(chain: Chain) -> dict[str, Any]:
    """A single store's guarantee; or `plans`, each one's with its span, and `notes`."""
    if len(chain.stores) == 1:
        return guarantee(chain.newest.lock)
    plans = [
        {
            "since": now.since and format_time(now.since),
            "until": now.retired_at and format_time(now.stop or now.retired_at),
            **guarantee(now.lock),
        }
        for now in chain.progress()
    ]
    return {"plans": plans, "notes": notes(chain)}


def notes(chain: Chain, statistics: Collection[str] | None = None) -> list[str]:
    """A sentence for each thing that changes at a hand-over."""
    return [
        f"At {format_time(at)}, {note}"
        for at, (old, new) in zip(chain.hand_overs, pairwise(chain.locks), strict=True)
        for note in changes_between(old, new, statistics)
    ]


def missing_successor(chain: Chain, until: int | None = None) -> list[str]:
    """A sentence, if releases before `until` may be in a later store than the chain has."""
    at = chain.progress()[-1].retired_at
    if at is None or (until is not None and until <= at):
        return []
    return [
        f"The store {chain.newest.address} hands over at {format_time(at)}. "
        "Give its successor too, to go beyond that."
    ]


def missing_predecessor(chain: Chain, since: int | None = None) -> list[str]:
    """A sentence, if flags from `since` on would go by an earlier store than the chain has."""
    first = chain.through(0).progress()[0]
    if not first.inherited.rho or first.since is None:
        return []
    reach = (one.earlier_cycles * one.cycle_seconds for one in flaggable(first.lock).values())
    if max(since or 0, first.since) >= first.since + max(reach, default=0):
        return []
    return [
        f"The store {chain.stores[0].address} takes over at {format_time(first.since)}. Give its "
        "predecessor too, or a change just then is missed, and the return to normal can be flagged."
    ]


def changes_between(
    old: Lock, new: Lock, statistics: Collection[str] | None = None
) -> Iterator[str]:
    """The notes on one hand-over, each to follow its time."""
    yield from _changes_of_guarantee(old, new)
    if old.plan.time.clock != new.plan.time.clock:
        yield "the clock changes, so every series ends and a new one begins."
        return
    if (window := new.plan.time.window) != old.plan.time.window:
        yield (
            f"windows change from {format_duration(old.plan.time.window)} to "
            f"{format_duration(window)}. A view crosses the change if it fits both."
        )
    yield from _changes_of_statistics(old, new, statistics)
    now, then = new.plan.cells, old.plan.cells
    groups = (x for x in (*now.names, *now.roll_ups) if has_group(then, x))
    if names := _listed(x for x in groups if same_group(x, now, then) != x):
        yield f"other people come to be meant by {names}. Those rows are not one series."
    if set(now.names) != set(then.names):
        yield (
            "the cohorts change. The fleet and roll-ups go on with whoever reports in them, so "
            "they can shift, and be flagged, for that alone."
        )


def _changes_of_guarantee(old: Lock, new: Lock) -> Iterator[str]:
    both = "A row that lies across the change is made of releases under both."
    before, after = (
        (plan.time.period, plan.device.epsilon_per_period, plan.release.epsilon_per_period)
        for plan in (old.plan, new.plan)
    )
    if bool(old.plan.secure) != bool(new.plan.secure):
        way = "begins" if new.plan.secure else "ends"
        yield f"secure aggregation {way}, so the guarantees rest on other trust. {both}"
    elif before != after or old.plan.release.delta != new.plan.release.delta:
        yield f"the privacy budget changes, and with it the intervals' width. {both}"
    if old.plan.secure and new.plan.secure and old.plan.secure != new.plan.secure:
        yield "the aggregators' keys change. Earlier readings still rest on the old ones."
    noise_before, noise_after = (x.plan.device.epsilon_per_period is not None for x in (old, new))
    if noise_after and not noise_before:
        yield "devices begin to add noise. No local ε, or cap on it, covers the time before."
    elif noise_before and not noise_after:
        yield "devices stop adding noise. No local ε, or cap on it, covers the time after."


def _changes_of_statistics(old: Lock, new: Lock, chosen: Collection[str] | None) -> Iterator[str]:
    def asked(*statistics: Statistic) -> bool:
        return chosen is None or any(one.name in chosen for one in statistics)

    same = same_statistics(new, old)
    before, after = (
        dict.fromkeys(x.name for x in meanings(lock) if asked(x)) for lock in (old, new)
    )
    kept = {now.name for now, then in same.items() if now.name == then.name}
    if names := _listed(name for name in after if name in before and name not in kept):
        yield (
            f"the meaning changes of {names}. The rows before and after are not one series, and "
            "no view or flag joins them."
        )
    renamed = {now.name: then.name for now, then in same.items() if asked(now, then)}
    if names := _listed(f"{then} as {now}" for now, then in renamed.items() if then != now):
        yield f"series go on under other names: {names}."
    if names := _listed(name for name in after if name not in before and name not in renamed):
        yield f"new series begin: {names}."
    if names := _listed(x for x in before if x not in after and x not in renamed.values()):
        yield f"series end: {names}."
    rates = [
        {question.reports: seconds_a_report(lock, n) for n, question in enumerate(lock.questions)}
        for lock in (new, old)
    ]
    counts = (x for x in rates[0] if x in same and asked(x))
    if names := _listed(x.name for x in counts if not isclose(rates[0][x], rates[1][same[x]])):
        yield f"each device answers at another rate, which shifts {names}."
    unfit = (
        one.name
        for one, test in flaggable(new).items()
        if one in same and test.block_seconds % old.span_seconds(question_of(old, same[one]))
        if asked(one)
    )
    if names := _listed(unfit):
        yield (
            f"flags begin anew for {names}: the old windows do not fit the new blocks. A change "
            "just then is missed."
        )
    pooled = {one for question in new.questions for one in poolable(question)}
    if names := _listed(x.name for x in same if asked(x) and x not in pooled and x.part is None):
        yield f"no row of a longer view lies across the change for {names}. Their series go on."


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _NAMES_A_NOTE
    return ", ".join(distinct[:_NAMES_A_NOTE]) + f" and {more:,} more" * (more > 0)
