"""What a reader must be told of a chain: each plan's guarantee, and what changes between plans."""

from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from typing import Any

from hushbeat_core.times import format_duration, format_time
from hushbeat_privacy.guarantee import guarantee
from hushbeat_releases.chain import Chain
from hushbeat_releases.continuity import meanings, same_group, same_statistics
from hushbeat_releases.groups import has_group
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
    """A sentence for each thing that looks like one series across a hand-over, but is not quite."""
    return [
        f"At {format_time(at)}, {note}"
        for at, (old, new) in zip(chain.hand_overs, pairwise(chain.locks), strict=True)
        for note in changes_between(old, new, statistics)
    ]


def changes_between(
    old: Lock, new: Lock, statistics: Collection[str] | None = None
) -> Iterator[str]:
    """The notes on one hand-over, each to follow its time."""
    if old.plan.time.clock != new.plan.time.clock:
        yield "the clock changes, so every series ends and a new one begins."
        return
    same, before = same_statistics(new, old), {one.name for one in meanings(old)}
    asked = [one for one in meanings(new) if statistics is None or one.name in statistics]
    reused = (
        x.name for x in asked if x.name in before and (x not in same or same[x].name != x.name)
    )
    if names := _listed(reused):
        yield f"the meaning changes of {names}. The rows before and after are not one series."
    renamed = (
        f"{then.name} as {now.name}"
        for now, then in same.items()
        if then.name != now.name and (statistics is None or {then.name, now.name} & {*statistics})
    )
    if names := _listed(renamed):
        yield f"the series go on under other names: {names}."
    now, then = new.plan.cells, old.plan.cells
    groups = (x for x in (*now.names, *now.roll_ups) if has_group(then, x))
    if names := _listed(x for x in groups if same_group(x, now, then) != x):
        yield f"other people come to be meant by {names}. Those rows are not one series."
    if set(now.names) != set(then.names):
        yield "the cohorts change. The fleet and roll-ups go on, with whoever reports in them."
    if (window := new.plan.time.window) != old.plan.time.window:
        yield (
            f"windows change from {format_duration(old.plan.time.window)} to "
            f"{format_duration(window)}. A view crosses if it fits both. Spreads and shares of "
            "window means can shift with the length."
        )


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _NAMES_A_NOTE
    return ", ".join(distinct[:_NAMES_A_NOTE]) + f" and {more:,} more" * (more > 0)
