"""A leader's run: verification, the job on its shares and collection, side by side."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

# Beam's imports are circular, and fail if two of the threads below begin them at once.
import apache_beam  # noqa: F401

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.retry import retry_until_stopped
from hushbeat_pipelines import commit, metrics
from hushbeat_pipelines.following import Watcher
from hushbeat_pipelines.secure.collecting import Collection
from hushbeat_pipelines.secure.driving import Driver, drive_apart
from hushbeat_pipelines.secure.helper_client import HelperClient
from hushbeat_pipelines.secure.verifying import Verification
from hushbeat_pipelines.startup import explain_loss, first_period_of, give_up_lost, probe, start_job
from hushbeat_privacy.secure.verification import Verifier
from hushbeat_releases.store import Store
from hushbeat_transport.log import DataLostError, Log

_ASK_AGAIN_SECONDS, _IDLE_SECONDS = 0.2, 2.0


def start_leader(
    log: Log,
    store: Store,
    share_log: Log,
    share_store: Store,
    verifier: Verifier,
    helper: HelperClient,
    *,
    since: int | None,
    until: int | None,
    replay: bool,
    accept_gap: bool,
    restored_at: int | None,
    shards: int,
    stop: Event,
) -> Verification:
    """Claim both logs, and begin both stores, no earlier than the helper's first period."""
    lock = store.lock
    state = log.prepare(replay=replay, keep_seconds=lock.plan.time.keep_seconds)
    theirs = helper.state()
    if theirs.store_id == share_store.store_id:
        raise UserError(
            f"{share_store.address} is the helper's share store. Give the leader one of its own."
        )
    if replay and not theirs.replay:
        raise UserError(
            f"{log.address} holds a past span, and the helper follows the clock. "
            "Ask its operator to start it with --replay and --since."
        )
    first = first_period_of(store, state, since, until)
    commit.claim_for(log, lock.fingerprint, share_store)
    share_store.begin(max(first, theirs.since))

    def started() -> Verification:
        job = start_job(
            share_log,
            share_store,
            until=until,
            replay=True,
            follows_clock=not replay,
            accept_gap=accept_gap,
            restored_at=restored_at,
            shards=shards,
            stop=stop,
        )
        return Verification(replace(job, collected=True), lock, log, replay, verifier, helper)

    verification = started()
    store.begin(verification.job.since)
    try:
        if theirs.mark.sealed_until is None:
            probe(log, verification.resume_cursor(theirs.mark.clock_ms))
    except DataLostError as error:
        if not accept_gap:
            raise explain_loss(error) from None
        give_up_lost(share_store, error)
        return started()
    return verification


def lead(verification: Verification, store: Store, drive: Driver, watch: Watcher | None) -> None:
    """The job runs in this thread. The first error of any part stops the others, and is raised."""
    job, stop = verification.job, verification.job.control.stop
    collection = Collection(job, verification.helper, store)
    released, finished = Event(), Event()
    errors: list[BaseException] = []

    def collect() -> None:
        metrics.observe(retry_until_stopped(store.progress, stop))
        while not stop.is_set():
            last = finished.is_set()
            released.clear()
            progress, waiting = collection.catch_up()
            metrics.observe(progress)
            if watch:
                watch(progress)
            if last and not waiting:
                return
            released.wait(_ASK_AGAIN_SECONDS if waiting else _IDLE_SECONDS)

    def guarded(part: Callable[[], None]) -> None:
        try:
            part()
        except BaseException as error:
            if not (stop.is_set() and isinstance(error, UnavailableError)):
                errors.append(error)
            stop.set()

    with ThreadPoolExecutor(2, "lead") as pool:
        verifying = pool.submit(guarded, verification.run)
        collecting = pool.submit(guarded, collect)
        guarded(lambda: drive_apart(drive, job, lambda _: released.set()))
        finished.set()
        released.set()
        try:
            collecting.result()
        finally:
            if not verifying.done():  # it would follow a live log past the store's end
                stop.set()
    if errors:
        raise errors[0]
