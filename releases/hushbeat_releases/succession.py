"""Handing a deployment over from one plan to the next."""

from hushbeat_core.errors import UserError
from hushbeat_core.times import format_duration, format_time
from hushbeat_privacy.caps import affordable_periods, charged, handed_over
from hushbeat_privacy.clock import Time
from hushbeat_privacy.spend import Spend
from hushbeat_releases.store import Address, Store
from hushbeat_schemas.locks import Lock


def create_successor(old: Store, address: Address, lock: Lock, at: int) -> Store:
    """Stop `old` at `at`, and make a store that starts there with the budget spent until then.

    If the new plan's origin is later than `at`, the store starts there instead. The old store is
    retired before the new one can start, so their releases never overlap. If this is interrupted,
    calling it again finishes the work.
    """
    if lock.holds_shares != old.lock.holds_shares:
        remedy = "Check --after and --shares" if old.lock.plan.secure else "Leave out --after"
        raise UserError(f"Only a share store succeeds a share store, and nothing else. {remedy}.")
    if lock.fingerprint == old.lock.fingerprint:
        raise UserError("The new plan is the old plan. Change it, or keep the old store.")
    start = _successors_start(old.lock.plan.time, lock.plan.time, at)
    before, resumed = old.progress(), Store.exists(address)
    if not resumed or before.since is None:
        before.check_can_retire(at)
    assert before.since is not None
    periods = (min(at, before.stop or at) - before.since) // old.lock.plan.time.period
    spent = handed_over(old.lock, before.inherited, periods)
    if affordable_periods(lock, spent) == 0:
        raise UserError(
            "The budget spent so far leaves no period under the new plan's "
            "`release.lifetime_epsilon`. Raise it, or stop releasing."
        )
    new = Store(address, writable=True) if resumed else Store.create(address, lock, spent)
    new.require(lock)
    # A successor that an earlier release made holds the local ε without the old device cap.
    uncapped = Spend.of_totals(
        charged(old.lock, before.inherited, periods).local_epsilon, spent.rho
    )
    made = new.progress()
    if made.inherited not in (spent, uncapped) or made.since not in (None, start):
        raise UserError(f"{new.address} is not this store's successor. Give a new store.")
    old.retire(at, new.store_id)
    new.begin(start)
    return new


def _successors_start(old: Time, new: Time, at: int) -> int:
    """Refuses a start that would put some of a device's time under both plans.

    Only an origin can leave a pause between them. Devices know it, and pay for nothing before it;
    in a pause that the store alone knew of, they would spend what no store has counted.
    """
    start = max(at, new.origin)
    if old.period_start(at) != at:
        around = map(format_time, (old.period_start(at), old.ceil(at, old.period)))
        raise UserError(
            f"{format_time(at)} is not a period boundary of both plans. Choose an `--at` that is: "
            f"the old plan's nearest are {' and '.join(around)}."
        )
    overlap = _most_gained(old, new)
    if start < at + overlap:
        safe = format_time(new.ceil(at + overlap, new.window))
        raise UserError(
            f"The new plan's clock can be {format_duration(overlap)} ahead of the old plan's, so "
            "that much of a wearer's time would be released under both. Leave a pause: set the "
            f"new plan's `time.origin` to {safe} or later."
        )
    if new.period_start(start) != start:
        raise UserError(
            f"{format_time(at)} is not a period boundary of both plans. Choose an `--at` that is, "
            "or set the new plan's `time.origin` to it or later."
        )
    return start


def _most_gained(old: Time, new: Time) -> int:
    """The most seconds by which a device's clock moves forward when it changes plans.

    UTC is a clock with one zone. A device outside a plan's zones is taken to keep the nearest.
    """
    return max(0, *(after - before for before, after in zip(old.offsets, new.offsets, strict=True)))
