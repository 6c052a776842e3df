"""The commit protocol, by which each node gets one noisy value, whatever crashes or is restored.

A crash is safe at any step, because only step 5 shows readers anything:

1. Claim the log for this store and plan, and refuse a store that is behind the claim's note.
2. Read every partition up to a watermark record past the deadline, and sum the spans exactly.
3. Draw fresh noise for each node that is now due.
4. Lock the series' position in the store, and insert the nodes that lie past it.
5. Commit the nodes together with the new position.
6. Refuse a store that has gone back, and note beside the log how far it has come.

`claim` is step 1, the pipeline step 2, `release` steps 3 to 5, and `confirm` step 6. After a crash
the sums are rebuilt from the log, and noise that is drawn again for a stored node is dropped in
step 4. So a query returns one noisy value of a node, ever.

The store's files hold more than queries return. A commit that failed can leave its noise in the
write-ahead log, beside the next attempt's, and the order of rows and their transaction ids show
where a pass was cut, which depends on exact counts. The release guarantee covers neither: files
and system columns are the operator's side (docs/privacy.md).
"""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from functools import partial

from hushbeat_core.arrays import Ints
from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.retry import retry_until_stopped
from hushbeat_core.times import format_time
from hushbeat_pipelines import metrics
from hushbeat_pipelines.elements import SpanSums
from hushbeat_pipelines.job import Control, Job
from hushbeat_privacy.deadlines import SeriesKey, in_last_zone
from hushbeat_privacy.design import Design
from hushbeat_privacy.roles import ExactSums
from hushbeat_releases.progress import Progress
from hushbeat_releases.store import Level, LostNodesError, Store
from hushbeat_transport.log import Claim, Log

_NUMBERS_A_COMMIT = 50_000
_ADVANCING = threading.Lock()
_LOGGER = logging.getLogger(__name__)


def claim(
    log: Log, store: Store, first: int, *, replay: bool, accept_gap: bool, restored_at: int | None
) -> None:
    """Tie the store and the log together, with `first` as the first period of a new store."""
    won = claim_for(log, store.lock.fingerprint, store)
    store.begin(first)
    if restored_at is not None:
        store.skip(in_last_zone(store.lock.plan.time, restored_at), "restored store")
    progress = store.progress()
    if accept_gap and progress.log_id not in (None, won.log_id):
        give_up(store, max(progress.next_span.values()), "another log")
    _refuse_older_copy(store, won, replay=replay, accept_gap=accept_gap)
    store.bind_log(won.log_id)


def claim_for(log: Log, fingerprint: str, store: Store) -> Claim:
    """Refuse every store but the first that asks for a plan's reports in this log."""
    won = log.claim(fingerprint, store.store_id)
    if won.store_id != store.store_id:
        raise UserError(
            f"Another store has claimed {log.address} for this plan, and a second one would "
            "spend the release budget again. Use that store, or move the fleet to a new plan."
        )
    return won


def _is_behind(progress: Progress, won: Claim) -> bool:
    return progress.next_deadline is not None and progress.next_deadline <= won.released_until


def _refuse_older_copy(store: Store, won: Claim, *, replay: bool, accept_gap: bool) -> None:
    if not _is_behind(store.progress(), won):
        return
    if not accept_gap:
        raise UserError(
            f"The store {store.address} is an older copy: this deployment has released what was "
            f"due by {format_time(won.released_until)}, and doing so again would draw the noise "
            "twice. Use the newest copy. If it is lost, give up those periods: --restored-at TIME "
            "is the safe way, and --accept-gap goes by the log's note (see the runbook)."
        )
    # The note trails the releases, so on a live log all that is due by now may have been seen.
    seen_until = max(won.released_until, 0 if replay else int(time.time()))
    give_up(store, in_last_zone(store.lock.plan.time, seen_until), "restored store")


def give_up(store: Store, until: int, reason: str) -> None:
    """Leave a gap, to the period boundary at or after `until` on the plan's clock."""
    store.skip(until, reason)
    resumed = format_time(store.progress().resume_from)
    _LOGGER.warning("Gave up the unreleased windows before %s (%s).", resumed, reason)


def noisy_nodes(
    design: Design, question: int, leaves: ExactSums, first: int
) -> Iterator[tuple[int, Ints, Ints]]:
    """`Aggregator.noisy_nodes`, under the design's strategy and noise scales."""
    strategy, scales = design.strategy_of(question), design.noise_scales[question]
    return design.questions[question].aggregator.noisy_nodes(strategy, scales, leaves, first)


def release(job: Job, series: SeriesKey, sums: list[SpanSums], start: int, stop: int) -> int:
    """Release the spans [start, stop), given merged sums from the start of their first period.

    Returns how far it came, which is short of `stop` only if the run is stopping.
    """
    lock, plan_time, control = job.lock, job.lock.plan.time, job.control
    aggregator, cohorts = job.aggregator(series[0]), len(lock.plan.cohorts)
    span = job.series[series].span_seconds
    longest = max(1, _NUMBERS_A_COMMIT // (cohorts * aggregator.width)) * span
    if not control.committed:
        _confirm_as_new_worker(job)
    # A runner may replay old triggers. The store refuses a write that starts past its position,
    # so starting no earlier than this keeps nodes that a failover has lost from being drawn again.
    start = max(start, min(stop, control.committed[series]))
    while start < stop and not control.stop.is_set():
        period = plan_time.period_start(start)
        end = min(stop, period + plan_time.period, start + longest)
        leaves = aggregator.zeros((end - period) // span, cohorts)
        for part in sums:
            inside = (part.span_starts >= period) & (part.span_starts < end)
            leaves[(part.span_starts[inside] - period) // span] = part.values[inside]
        levels = [
            Level(level, period + due * span, noisy)
            for level, due, noisy in noisy_nodes(lock, series[0], leaves, (start - period) // span)
        ]
        write = partial(job.store.write, series, start, end, levels)
        _advance(control, {series: retry_until_stopped(write, control.stop)})
        metrics.VOLUME.close(lock, series, end - span)
        start = end
    confirm(job)
    return start


def confirm(job: Job) -> Progress:
    """The store's progress, once it is known not to have gone back, and is noted beside the log."""
    control, committed = job.control, {**job.next_span, **job.control.committed}
    progress = retry_until_stopped(job.store.progress, control.stop)
    for series, position in committed.items():
        if progress.next_span[series] < position:
            raise LostNodesError(job.store.address, progress.next_span[series])
    _advance(control, progress.next_span)
    newest, due = progress.newest_deadline, progress.next_deadline
    whole_until = min(newest, due - 1) if newest and due else newest or 0
    if whole_until > control.noted_until:
        try:
            job.log.note_released(job.lock.fingerprint, whole_until)
            control.noted_until = whole_until
        except UnavailableError as error:
            _LOGGER.debug("The release was not noted beside the log. %s", error)
    return progress


def _confirm_as_new_worker(job: Job) -> None:
    """A process that has seen nothing of the store yet has only the log's note to go by."""
    stop, bid = job.control.stop, partial(job.log.claim, job.lock.fingerprint, job.store.store_id)
    won = retry_until_stopped(bid, stop)
    progress = retry_until_stopped(job.store.progress, stop)
    if _is_behind(progress, won):
        raise LostNodesError(job.store.address, min(progress.next_span.values()))
    confirm(job)


def _advance(control: Control, positions: Mapping[SeriesKey, int]) -> None:
    with _ADVANCING:
        known = control.committed
        control.committed = known | {
            key: max(at, known.get(key, at)) for key, at in positions.items()
        }
