"""Handing a deployment over from one plan to the next."""

from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_privacy.caps import affordable_periods, charged, handed_over
from hushbeat_privacy.spend import Spend
from hushbeat_releases.store import Address, Store
from hushbeat_schemas.locks import Lock


def create_successor(old: Store, address: Address, lock: Lock, at: int) -> Store:
    """Stop `old` at `at`, and make a store that starts there with the budget spent until then.

    The old store is retired before the new one can start, so their releases never overlap. If
    this is interrupted, calling it again finishes the work.
    """
    if lock.fingerprint == old.lock.fingerprint:
        raise UserError("The new plan is the old plan. Change it, or keep the old store.")
    if at % old.lock.plan.time.period or at % lock.plan.time.period:
        raise UserError(
            f"{format_time(at)} is not a period boundary of both plans. Choose an `--at` that is."
        )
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
    if made.inherited not in (spent, uncapped) or made.since not in (None, at):
        raise UserError(f"{new.address} is not this store's successor. Give a new store.")
    old.retire(at, new.store_id)
    new.begin(at)
    return new
