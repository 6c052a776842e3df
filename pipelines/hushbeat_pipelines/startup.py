"""Starting a run: the store's first period, and whether the log still holds what it needs."""

import logging
import time
from contextlib import closing
from threading import Event

from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_pipelines import commit
from hushbeat_pipelines.job import FOR_EVER, Control, Job
from hushbeat_privacy.clock import Time
from hushbeat_privacy.deadlines import first_period, in_last_zone
from hushbeat_releases.status import format_plan_time
from hushbeat_releases.store import Store
from hushbeat_transport.log import Cursor, DataLostError, Log, LogState

# A slip in a year would otherwise fill the store, for good, with windows that hold nothing.
MAX_EMPTY_WINDOWS = 500_000
_LOGGER = logging.getLogger(__name__)


def start_job(
    log: Log,
    store: Store,
    *,
    since: int | None = None,
    until: int | None = None,
    replay: bool = False,
    follows_clock: bool = False,
    accept_gap: bool = False,
    restored_at: int | None = None,
    shards: int = 1,
    stop: Event | None = None,
) -> Job:
    """Claim the log, fix the store's first period, and find where to resume.

    `since` is on the plan's clock. `until` and `restored_at` are Unix time, as deadlines are.
    `follows_clock` is for a replay log that is written as time passes, as a share log is.
    """
    lock, plan_time = store.lock, store.lock.plan.time
    lock.check_release()
    if lock.plan.secure and not lock.holds_shares:
        raise UserError(
            "This plan uses secure aggregation, so its job runs as the leader. Give `run` its "
            "--helper, --key, --share-log and --share-store."
        )
    past = replay and not follows_clock
    state = log.prepare(replay=replay, keep_seconds=plan_time.keep_seconds)
    if restored_at is not None and restored_at > time.time() + plan_time.period and not past:
        raise UserError("--restored-at lies in the future. Give the time when the store was lost.")
    first = first_period_of(store, state, since, until)
    commit.claim(log, store, first, replay=past, accept_gap=accept_gap, restored_at=restored_at)

    def job() -> Job:
        progress = store.progress()
        assert progress.since is not None
        return Job(
            store=store,
            log=log,
            replay=replay,
            since=progress.since,
            stop=FOR_EVER if progress.stop is None else progress.stop,
            resume_from=progress.resume_from,
            next_span=progress.next_span,
            until=FOR_EVER if until is None else min(until, FOR_EVER),
            shards=shards,
            control=Control(stop),
        )

    try:
        if (started := job()).resume_from < started.stop:
            probe(log, started.first_cursor())
    except DataLostError as error:
        if not accept_gap:
            raise explain_loss(error) from None
        give_up_lost(store, error)
    _warn_if_early(store, state, first)
    return job()


def _warn_if_early(store: Store, state: LogState, first: int) -> None:
    plan_time = store.lock.plan.time
    period = f"the first period, which starts at {format_plan_time(plan_time, first)}"
    if state.sealed_until is not None and state.sealed_until <= first:
        _LOGGER.warning("The log ends before %s.", period)
    elif not state.replay and time.time() < first - plan_time.offsets[1]:
        due = format_time(store.progress().next_deadline or first)
        _LOGGER.warning("Waiting for %s. The first release is due at %s.", period, due)


def give_up_lost(store: Store, error: DataLostError) -> None:
    whole_from = -(-error.whole_from_ms // 1000) + store.lock.plan.time.lead + 1
    commit.give_up(store, whole_from, "retention")


def explain_loss(error: DataLostError) -> UserError:
    return UserError(
        f"{error} Nothing partial was released. To give up the periods that need those records "
        "and go on, run again with --accept-gap; readers will see the gap."
    )


def first_period_of(store: Store, state: LogState, since: int | None, until: int | None) -> int:
    plan_time, kept = store.lock.plan.time, store.progress().since
    if kept is None and since is None and state.replay and state.oldest_ms is None:
        raise UserError("The replay log is still empty. Wait for `simulate`, or give --since.")
    oldest = _start_of_log(plan_time, state)
    first = first_period(plan_time, oldest if since is None else since) if kept is None else kept
    if since is not None and first_period(plan_time, since) != first:
        _LOGGER.warning("The store keeps its first period, from %s.", format_time(first))
    if kept is None and until is not None and in_last_zone(plan_time, until) <= first:
        earlier = "" if first == plan_time.origin else " or an earlier --since"
        raise UserError(
            f"Nothing can be due by --until: the first period starts at {format_time(first)}. "
            f"Give a later --until{earlier}."
        )
    empty = max(0, oldest - first) if kept is None else 0
    if until is not None and state.sealed_until is not None:
        empty += max(0, until - state.sealed_until - plan_time.delays[-1])
    if empty > MAX_EMPTY_WINDOWS * plan_time.window:
        raise UserError(
            f"That span has over {MAX_EMPTY_WINDOWS:,} windows outside the log. "
            "Check --since and --until, or leave them out."
        )
    return first


def _start_of_log(plan_time: Time, state: LogState) -> int:
    """On the plan's clock.

    A live log can get reports on any period that is still under way in some zone. A replay log
    starts when its span does, which is in the first zone.
    """
    oldest = int(time.time()) if state.oldest_ms is None else state.oldest_ms // 1000
    return oldest + plan_time.offsets[1] if state.replay else in_last_zone(plan_time, oldest)


def probe(log: Log, cursor: Cursor) -> None:
    """Raises `DataLostError` if the log no longer reaches back to the cursor."""
    with closing(log.reader(cursor)) as reader:
        reader.read(1, 0)
