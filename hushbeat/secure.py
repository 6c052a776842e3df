"""Running the two aggregators of secure aggregation."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from time import time
from typing import TYPE_CHECKING, TypedDict

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.hosts import is_loopback
from hushbeat_core.times import Instant, parse_optional_time
from hushbeat_privacy.deadlines import in_last_zone
from hushbeat_privacy.prio3 import Role
from hushbeat_releases.store import Address, Store
from hushbeat_schemas.files import File, load_lock
from hushbeat_schemas.locks import Lock
from hushbeat_transport.address import open_log
from hushbeat_transport.log import Log

if TYPE_CHECKING:
    from hushbeat_pipelines.following import Watcher
    from hushbeat_pipelines.secure.driving import Driver

HELPER_PORT = 8060


@dataclass(frozen=True)
class Leader:
    """What `run` needs to be the leader of a plan with `[secure]`.

    Args:
        key: the file from `keygen` whose public key is the plan's `leader_key`.
        helper: the helper's address, `https://host:port`. On loopback it may be `http`.
        share_log: a folder or Kafka topic for the leader's verified shares.
        share_store: the store of its noisy shares, made by `init` with `shares=True`.
        helper_ca: PEM certificates to trust for the helper, in place of the system's.
    """

    key: File
    helper: str
    share_log: File
    share_store: Address
    helper_ca: File | None = None


def keygen(path: File) -> str:
    """Write an aggregator's secret key to a new file, and return its public key."""
    from hushbeat_schemas.key_files import create_key

    return create_key(path).public


class Choices(TypedDict):
    """The options of `run`, as the leader's job takes them."""

    since: int | None
    until: int | None
    replay: bool
    accept_gap: bool
    restored_at: int | None
    shards: int
    stop: Event


def run_leader(
    leader: Leader,
    log: Log,
    store: Store,
    kafka_config: File | None,
    choices: Choices,
    drive: "Driver",
    watch: "Watcher | None",
) -> None:
    """The leader's part of `run`."""
    from hushbeat_pipelines.beam_import import import_beam

    import_beam()
    from hushbeat_pipelines.secure.helper_client import HelperClient
    from hushbeat_pipelines.secure.leading import lead, start_leader
    from hushbeat_privacy.secure.verification import Verifier
    from hushbeat_schemas.key_files import load_key

    lock, ca = store.lock, None if leader.helper_ca is None else Path(leader.helper_ca)
    verifier = Verifier(lock, Role.LEADER, load_key(leader.key))
    share_log, share_store = _open_shares(
        lock, leader.share_log, leader.share_store, kafka_config, replay=choices["replay"]
    )
    if share_log.address == log.address:
        raise UserError("--share-log is the log of the reports. Give another folder or topic.")
    helper = HelperClient(leader.helper, lock, verifier.secrets.token, ca, choices["stop"])
    with share_store, closing(helper):
        verification = start_leader(log, store, share_log, share_store, verifier, helper, **choices)
        lead(verification, store, drive, watch)


def _open_shares(
    lock: Lock, log: File, store: Address, kafka_config: File | None, *, replay: bool
) -> tuple[Log, Store]:
    """An aggregator's share log and share store. A past span's shares are kept for good."""
    share_lock = lock.shares
    if not Store.exists(store):
        raise UserError(
            "There is no share store at that address. Check it, or create one with "
            "`hushbeat init PLAN --store STORE --shares`."
        )
    config = None if kafka_config is None else Path(kafka_config)
    shares, opened = open_log(str(log), config, expires=not replay), Store(store, writable=True)
    opened.require(share_lock)
    return shares, opened


def run_helper(
    plan: File,
    *,
    key: File,
    share_log: File,
    share_store: Address,
    host: str = "127.0.0.1",
    port: int = HELPER_PORT,
    tls_cert: File | None = None,
    tls_key: File | None = None,
    since: Instant | None = None,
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
    watch: "Watcher | None" = None,
    ready: Callable[[str], object] | None = None,
) -> None:
    """Serve this plan's leader until `stop` is set. `ready` is given the helper's address.

    Its first period is that of `since`, or the present one. With `replay` it believes the leader's
    times, so that a past span can be run at full speed.
    """
    from hushbeat.running import driver, shard_count
    from hushbeat_pipelines import metrics
    from hushbeat_pipelines.secure.driving import drive_apart
    from hushbeat_pipelines.startup import start_job
    from hushbeat_privacy.secure.verification import Verifier
    from hushbeat_schemas.key_files import load_key
    from hushbeat_services.helper.app import create_app
    from hushbeat_services.helper.helper import Helper
    from hushbeat_services.server import Tls, listen, serving

    lock, stop, drive = load_lock(plan), stop or Event(), driver(beam_options)
    lock.check_release()
    verifier, tls = Verifier(lock, Role.HELPER, load_key(key)), Tls.of(tls_cert, tls_key)
    if tls is None and not is_loopback(host):
        raise UserError(f"--host {host} lets other machines in. Give --tls-cert and --tls-key.")
    first = parse_optional_time(since)
    with ExitStack() as stack:
        log, store = _open_shares(lock, share_log, share_store, kafka_config, replay=replay)
        stack.enter_context(store)
        listener = stack.enter_context(listen(host, port))
        file = None if metrics_file is None else Path(metrics_file)
        stack.enter_context(metrics.exposed(metrics_host, metrics_port, file))
        if replay and first is None and store.progress().since is None:
            raise UserError("--replay needs the start of the span. Give it with --since.")
        store.begin(in_last_zone(lock.plan.time, int(time())) if first is None else first)
        job = start_job(
            log,
            store,
            since=first,
            replay=True,
            follows_clock=not replay,
            accept_gap=accept_gap,
            restored_at=parse_optional_time(restored_at),
            shards=shard_count(shards, beam_options),
            stop=stop,
        )
        helper = stack.enter_context(closing(Helper(lock, verifier, job, replay=replay)))
        url = stack.enter_context(serving(create_app(helper), listener, tls))
        if ready:
            ready(url)
        with suppress(UnavailableError):  # raised only once `stop` is set
            drive_apart(drive, job, watch)
        stop.wait()  # the leader still needs the nodes of a log that has ended
