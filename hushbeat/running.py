"""Running the job, alone or inside a pipeline of your own."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from threading import Event

from hushbeat.secure import Choices, Leader, run_leader
from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.times import Instant, parse_optional_time
from hushbeat_pipelines import metrics
from hushbeat_pipelines.beam_import import import_beam
from hushbeat_pipelines.following import Watcher
from hushbeat_pipelines.job import Job
from hushbeat_pipelines.startup import start_job
from hushbeat_releases.status import format_plan_time
from hushbeat_releases.store import Address, Store
from hushbeat_schemas.files import File, load_lock
from hushbeat_transport.address import open_log
from hushbeat_transport.log import Log

MAX_SHARDS = 256
STREAMING_SHARDS = 8
_LOGGER = logging.getLogger(__name__)


def open_job(
    plan: File,
    *,
    log: File,
    store: Address,
    since: Instant | None = None,
    until: Instant | None = None,
    replay: bool = False,
    accept_gap: bool = False,
    restored_at: Instant | None = None,
    shards: int = STREAMING_SHARDS,
    kafka_config: File | None = None,
    stop: Event | None = None,
) -> Job:
    """Make every check and claim the log. `ReadLog` and `PublishReleases` take the result."""
    lock, first, last = load_lock(plan), parse_optional_time(since), parse_optional_time(until)
    shards = shard_count(shards)
    source = open_log(str(log), None if kafka_config is None else Path(kafka_config))
    opened = Store(store, writable=True)
    opened.require(lock)
    replay = _is_replay(source, replay, is_live_run=first is None and last is None)
    return start_job(
        source,
        opened,
        since=first,
        until=last,
        replay=replay,
        accept_gap=accept_gap,
        restored_at=parse_optional_time(restored_at),
        shards=shards,
        stop=stop,
    )


def shard_count(shards: int | None, beam_options: Sequence[str] = ()) -> int:
    if shards is None:
        return STREAMING_SHARDS if beam_options else 1
    if not 1 <= shards <= MAX_SHARDS:
        raise UserError(f"--shards is out of range. Give 1 to {MAX_SHARDS}.")
    return shards


def _is_replay(source: Log, replay: bool, *, is_live_run: bool) -> bool:
    """Refuses a log that is missing by mistake, or whose times the user has not chosen to trust."""
    state, folder = source.state(), "://" not in source.address
    if state is None:
        # Only a plain live run may start a new folder: a mistyped one would be released as empty.
        place = Path(source.address)
        needed = place.parent if is_live_run else place
        if replay or (folder and not needed.is_dir()):
            raise UserError(
                f"There is no log at {source.address}. Check the address, or run `simulate` first."
            )
        _LOGGER.warning("There is no log at %s yet, so it starts empty.", source.address)
    elif folder:
        replay = replay or state.replay
    elif state.replay and not replay:
        raise UserError(
            f"{source.address} is a replay topic, whose writer sets the arrival times. "
            "Add --replay if you trust it, or use a live topic."
        )
    return replay


def driver(beam_options: Sequence[str]) -> Callable[[Job, Watcher | None], None]:
    """What runs a job: passes, or with options a streaming runner. Bad options are refused now."""
    if beam_options:
        import_beam()
        from hushbeat_pipelines.streaming import run_streaming, streaming_options

        options = streaming_options(beam_options)
        return lambda job, watch: run_streaming(job, options, watch)

    def in_passes(job: Job, watch: Watcher | None) -> None:
        import_beam()
        from hushbeat_pipelines.passes import run_passes

        run_passes(job, watch)

    return in_passes


def run(
    plan: File,
    *,
    log: File,
    store: Address,
    since: Instant | None = None,
    until: Instant | None = None,
    replay: bool = False,
    accept_gap: bool = False,
    restored_at: Instant | None = None,
    beam_options: Sequence[str] = (),
    shards: int | None = None,
    kafka_config: File | None = None,
    metrics_host: str = "127.0.0.1",
    metrics_port: int | None = None,
    metrics_file: File | None = None,
    stop: Event | None = None,
    watch: Watcher | None = None,
    leader: Leader | None = None,
) -> None:
    """Release all that is due by `until`, or all of a sealed log, or go on until `stop` is set.

    A plan with `[secure]` needs `leader`. Such a run may set `stop` as it ends.
    """
    stop, drive = stop or Event(), driver(beam_options)
    shards = shard_count(shards, beam_options)
    with ExitStack() as stack:
        file = None if metrics_file is None else Path(metrics_file)
        stack.enter_context(metrics.exposed(metrics_host, metrics_port, file))
        if leader is None:
            job = open_job(
                plan,
                log=log,
                store=store,
                since=since,
                until=until,
                replay=replay,
                accept_gap=accept_gap,
                restored_at=restored_at,
                shards=shards,
                kafka_config=kafka_config,
                stop=stop,
            )
            opened, work = stack.enter_context(job.store), partial(drive, job, watch)
        else:
            lock = load_lock(plan)
            source = open_log(str(log), None if kafka_config is None else Path(kafka_config))
            opened = stack.enter_context(Store(store, writable=True))
            opened.require(lock)
            choices = Choices(
                since=parse_optional_time(since),
                until=parse_optional_time(until),
                replay=_is_replay(source, replay, is_live_run=since is None and until is None),
                accept_gap=accept_gap,
                restored_at=parse_optional_time(restored_at),
                shards=shards,
                stop=stop,
            )
            work = partial(run_leader, leader, source, opened, kafka_config, choices, drive, watch)
        try:
            work()
            progress = opened.progress()
        except UnavailableError:
            if stop.is_set():
                return
            raise
        if progress.stop is not None and progress.next_deadline is None:
            retired = progress.stop == progress.retired_at
            why = "a successor plan takes over" if retired else "the lifetime cap is spent"
            end = format_plan_time(progress.lock.plan.time, progress.stop)
            _LOGGER.warning("Releases end at %s: %s.", end, why)
