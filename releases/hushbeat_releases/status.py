"""The state of a store or a chain: the newest window, what is missing, what is spent."""

from collections.abc import Sequence
from typing import Any

from hushbeat_core.times import format_time
from hushbeat_privacy.clock import Time
from hushbeat_releases.progress import Progress
from hushbeat_releases.uncounted import uncounted

_YEAR_10000 = 253_402_300_800  # a generous cap lasts longer than dates go


def format_plan_time(time: Time, seconds: int) -> str:
    """A time on the plan's clock, for a sentence. One that is not UTC says so."""
    text = format_time(seconds)
    return f"{text.removesuffix('Z')} local time" if time.clock == "local" else text


def newest_window_end(progress: Progress) -> int | None:
    """The end of the newest window that has a release."""
    leading = progress.lock.leading_question, 0
    end = progress.next_span.get(leading)
    for gap in reversed(progress.gaps):
        if gap.series == leading and gap.stop == end:
            end = gap.start
    return None if end == progress.since else end


def describe(progress: Progress, now: float) -> dict[str, Any]:
    """`next_deadline` is in UTC. Every other time is on the plan's clock."""
    lock, time = progress.lock, progress.lock.plan.time
    newest, due = newest_window_end(progress), progress.next_deadline
    gaps = [gap for gap in progress.gaps if gap.series[0] == lock.leading_question]
    missing_seconds = sum(gap.stop - gap.start for gap in gaps if gap.series[1] == 0)

    def instant(seconds: int | None) -> str | None:
        return None if seconds is None or seconds >= _YEAR_10000 else format_time(seconds)

    return {
        "plan": lock.plan.name,
        "fingerprint": lock.fingerprint,
        **({"holds_shares": True} if lock.holds_shares else {}),
        "clock": time.clock,
        "origin": instant(time.origin),
        "since": instant(progress.since),
        "stop": instant(progress.stop),
        "device_cap_at": instant(progress.device_cap_at),
        "release_cap_at": instant(progress.release_cap_at),
        "newest_window_start": instant(
            newest and newest - lock.span_seconds(lock.leading_question)
        ),
        "newest_window_end": instant(newest),
        "next_deadline": instant(due),
        "overdue_seconds": max(0, int(now) - due) if due else 0,
        "missing_windows": missing_seconds // time.window,
        "gaps": [
            {
                "start": instant(gap.start),
                "end": instant(gap.stop),
                "revision": gap.series[1],
                "reason": gap.reason,
            }
            for gap in gaps
        ],
        "budget_spent": _budget_spent([progress]),
    }


def _budget_spent(chain: Sequence[Progress]) -> dict[str, Any]:
    """The last store's totals, which include all that it inherited."""
    progress, caveats = chain[-1], uncounted(chain)
    lock, spent = progress.lock, progress.spent
    return {
        "periods": sum(one.periods_spent for one in chain),
        **spent.losses(lock),
        **({"uncounted": caveats} if caveats else {}),
        "delta": lock.plan.release.delta,
        "rho": spent.rho,
        "release_lifetime_epsilon": lock.plan.release.lifetime_epsilon,
        "release_epsilon_charged": progress.charged.release_epsilon(lock),
        "device_lifetime_epsilon": lock.plan.device.lifetime_epsilon,
    }


def in_force(chain: Sequence[Progress]) -> int:
    """Which store has the newest release. Its successor may be waiting for its time."""
    return max((n for n, one in enumerate(chain) if newest_window_end(one)), default=0)


def describe_chain(chain: Sequence[Progress], now: float) -> dict[str, Any]:
    """The plan in force, with the span, lateness, gaps and periods of the whole chain."""
    each = [describe(one, now) for one in chain]
    # A successor inherits all of the old plan's periods, even those that are still to come.
    begun = max((n for n, one in enumerate(chain) if one.periods_spent), default=0)
    return {
        **each[in_force(chain)],
        "since": each[0]["since"],
        **{key: each[-1][key] for key in ("stop", "device_cap_at", "release_cap_at")},
        "next_deadline": min(filter(None, (one["next_deadline"] for one in each)), default=None),
        "overdue_seconds": max(one["overdue_seconds"] for one in each),
        "missing_windows": sum(one["missing_windows"] for one in each),
        "gaps": [gap for one in each for gap in one["gaps"]],
        "budget_spent": _budget_spent(chain[: begun + 1]),
    }
