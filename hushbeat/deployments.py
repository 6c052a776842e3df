"""Setting a deployment up, and reading what it has released."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hushbeat.plans import lock_of, warn_about, warn_about_deployment
from hushbeat_core.errors import UserError
from hushbeat_core.times import Instant, parse_optional_time, parse_time
from hushbeat_privacy.guarantee import guarantee
from hushbeat_privacy.questions.learned import LearnedNumber
from hushbeat_privacy.traits.people import Histogram
from hushbeat_releases.chain import Addresses, Chain
from hushbeat_releases.status import describe, describe_chain, in_force
from hushbeat_releases.store import Address, Store
from hushbeat_releases.succession import create_successor
from hushbeat_schemas.files import (
    File,
    is_lock_file,
    load_lock,
    load_plan,
    lock_path,
    plan_in,
    save_lock,
)
from hushbeat_schemas.locks import Lock

if TYPE_CHECKING:
    import pyarrow as pa

    from hushbeat_device_sim.importers import Readings


def init(
    plan: File,
    store: Address,
    *,
    after: Address | None = None,
    at: Instant | None = None,
    shares: bool = False,
    readings: "Readings | None" = None,
) -> Lock:
    """Lock the plan and create its store. Calling it again changes nothing.

    With `after` and `at`, the new store succeeds that one at that period boundary, or at the
    new plan's origin if that is later. With `shares` it is the share store of one of two
    aggregators. A learned table is trained on `readings`, or else on the built-in people. The lock
    is public and describes its training data, so that must be public too.
    """
    if (after is None) != (at is None):
        raise UserError("A successor needs both --after OLD_STORE and --at TIME. Give both.")
    if readings is not None:
        _check_trainable(plan)
    lock, is_new = _lock_for(plan, store, readings)
    if readings is not None and not is_new:
        _check_trained_on(lock, readings)
    own = lock.shares if shares else lock
    warn_about(lock.plan)
    if after is not None and at is not None:
        with Store(after, writable=True) as old:
            save_lock(plan, lock)
            create_successor(old, store, own, parse_time(at)).close()
    elif Store.exists(store):
        with Store(store) as existing:
            existing.require(own)
        Store.migrate(store)
        save_lock(plan, lock)
    else:
        save_lock(plan, lock)
        Store.create(store, own).close()
    if shares:
        from hushbeat_services.helper.verdicts import create_tables

        create_tables(store)
    with Store(store) as made:
        warn_about_deployment(lock, made.progress().inherited)
    return lock


def _check_trainable(plan: File) -> None:
    if plan_in(plan).device.trait is None:
        raise UserError(
            "--readings trains a learned table, and this plan has none. Leave it out, or set "
            '`device.mechanism = "learned"`.'
        )


def _check_trained_on(lock: Lock, readings: "Readings") -> None:
    from hushbeat.trait_people import sample_of

    (question,) = lock.questions
    assert isinstance(question, LearnedNumber)
    if Histogram.of(sample_of(lock.plan, readings), question.grid) != question.training:
        raise UserError(
            f"The plan {lock.plan.name} is already locked, with a table trained on other people. "
            "Leave --readings out, or save the plan under a new file name and give it a new store."
        )


def _lock_for(plan: File, store: Address, readings: "Readings | None") -> tuple[Lock, bool]:
    """The lock, and whether it is new.

    A lost lock file comes back from the store: solving again might give other tables.
    """
    if is_lock_file(plan) or (Path(plan).name and lock_path(plan).exists()):
        return load_lock(plan), False
    if Path(plan).name and Store.exists(store):
        wanted = load_plan(plan)
        with Store(store) as existing:
            if existing.lock.plan == wanted and not existing.lock.holds_shares:
                return existing.lock, False
    return lock_of(plan, readings), True


def read_releases(
    store: Addresses,
    view: str = "window",
    *,
    since: Instant | None = None,
    until: Instant | None = None,
    cohort: str | Iterable[str] | None = None,
    revision: int | None = None,
    fleet_name: str = "",
    by: str | Iterable[str] | None = None,
    statistic: str | Iterable[str] | None = None,
) -> "pa.Table":
    """The rows that `hushbeat export` writes, for all cohorts, one, or several.

    The whole fleet is the cohort `""`, which `fleet_name` renames. A cohort can be a roll-up such
    as `"north/*"`, and `by` gives the fleet, or each cohort, with its parts by those dimensions.
    `store` may be a list: the stores of successive plans, whose `notes` are in `status`.
    The view `"smoothed"` holds a model's estimates, which later releases may change.
    """
    from hushbeat_releases.rows import Query, listed, read_rows

    span = parse_optional_time(since), parse_optional_time(until)
    query = Query(
        view, *span, listed(cohort), revision, listed(statistic), fleet_name, by=listed(by) or ()
    )
    with Chain.open(store) as chain:
        return read_rows(chain, query)


def status(store: Addresses) -> dict[str, Any]:
    """What `hushbeat status --json` prints. A chain adds its `plans`, oldest first, and `notes`."""
    with Chain.open(store) as chain:
        progress, now = chain.progress(), time.time()
    plans = [{**describe(one, now), "guarantee": guarantee(one.lock)} for one in progress]
    if len(plans) == 1:
        return plans[0]
    from hushbeat_releases.chain_notes import notes

    whole = {**plans[in_force(progress)], **describe_chain(progress, now)}
    return {**whole, "plans": plans, "notes": notes(chain)}
