"""A gateway put together from its settings, and run."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from hushbeat_core.errors import UserError
from hushbeat_core.hosts import is_loopback
from hushbeat_core.times import Instant, parse_time
from hushbeat_schemas.files import File, load_lock
from hushbeat_schemas.key_files import load_gateway_key
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import ReportCodec
from hushbeat_services.edge.fetching import Source
from hushbeat_services.edge.serving import Limits, serving
from hushbeat_services.edge.token_keys import KEPT_SECONDS, check_periods, upkeep_seconds
from hushbeat_services.edge.upkeep import Service, repeating
from hushbeat_services.gateway.admission import Admission, Route
from hushbeat_services.gateway.announcer import Announcer, check_hand_overs
from hushbeat_services.gateway.app import Gateway
from hushbeat_services.gateway.keyring import Keyring
from hushbeat_services.gateway.metrics import Metrics
from hushbeat_services.gateway.packer import Packer
from hushbeat_services.gateway.store import GatewayStore
from hushbeat_services.server import Tls, listen
from hushbeat_transport.address import open_log

_PRUNE_SECONDS = 60


@dataclass(frozen=True, repr=False)
class Settings:
    """The options of `hushbeat gateway`."""

    routes: Sequence[tuple[File, str]]
    hand_overs: Sequence[Instant] = ()
    keys: Sequence[File] = ()
    host: str = "127.0.0.1"
    port: int = 0
    tls: Tls | None = None
    kafka_config: Path | None = None
    issuer: str | None = None
    issuer_ca: Path | None = None
    store: File | None = None
    no_tokens: bool = False
    hold_seconds: float = 1.0
    capacity: int = 10_000
    max_connections: int | None = 4096
    request_seconds: float = 10
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None

    def __post_init__(self) -> None:
        if not 0.01 <= self.hold_seconds <= 30 or self.capacity < 1:
            raise UserError("Give --hold-seconds from 0.01 to 30, and a --capacity of 1 or more.")
        if self.issuer is None:
            if self.store is not None or self.issuer_ca is not None:
                raise UserError("--store and --issuer-ca are for tokens. Give --issuer too.")
        elif self.no_tokens:
            raise UserError("--issuer asks for tokens, and --no-tokens for none. Give one of them.")
        elif self.store is None:
            raise UserError("--issuer needs a place for spent tokens. Give it with --store.")
        if self.hand_overs and not self.keys:
            raise UserError("A --hand-over is announced under a signature. Give --key too.")
        if not is_loopback(self.host):
            reach = f"--host {self.host} lets other machines in."
            if self.tls is None:
                raise UserError(f"{reach} Give --tls-cert and --tls-key.")
            if self.issuer is None and not self.no_tokens:
                raise UserError(
                    f"{reach} Give --issuer and --store, or --no-tokens to let anyone send any "
                    "number of reports."
                )


@contextmanager
def running_gateway(
    settings: Settings, clock: Callable[[], float] = time.time
) -> Iterator[Service]:
    """Serve until the block ends, and then answer the reports that it still holds."""
    locks, metrics = _load_locks([plan for plan, _ in settings.routes]), Metrics()
    keys = [load_gateway_key(file) for file in settings.keys]
    hand_overs = [parse_time(at) for at in settings.hand_overs]
    check_hand_overs(locks, hand_overs)
    logs = [open_log(address, settings.kafka_config) for _, address in settings.routes]
    with ExitStack() as stack:
        listener = stack.enter_context(listen(settings.host, settings.port, backlog=4096))
        stack.enter_context(metrics.exposed(settings.metrics_host, settings.metrics_port))
        store = keyring = None
        if settings.issuer is not None and settings.store is not None:
            for lock in locks:
                check_periods(lock)
            source = Source(f"{settings.issuer.rstrip('/')}/keys", "--issuer", settings.issuer_ca)
            store = stack.enter_context(closing(GatewayStore(settings.store)))
            keyring = Keyring(locks, source, store, metrics, clock)
        announcer = Announcer(locks, hand_overs, keys, keyring, clock) if keys else None

        def prune() -> None:
            if store:
                store.forget(int(clock()) - KEPT_SECONDS)

        def catch_up() -> None:
            prune()
            if keyring:
                keyring.refresh()

        routes = []
        for lock, log in zip(locks, logs, strict=True):
            log.prepare(replay=False, keep_seconds=lock.plan.time.keep_seconds)
            packer = Packer(log.writer(), store, settings.hold_seconds, settings.capacity, metrics)
            routes.append(Route(lock, ReportCodec.of(lock), packer))
        if keyring:
            stack.enter_context(repeating(keyring.refresh, upkeep_seconds(locks), now=True))
            stack.enter_context(repeating(prune, _PRUNE_SECONDS))

        def close_packers() -> None:
            for route in routes:
                route.packer.close()

        stack.callback(close_packers)
        for route in routes:
            route.packer.start()
        metrics.held.set_function(lambda: sum(len(route.packer) for route in routes))
        admission = Admission(routes, keyring, metrics, clock)
        gateway = Gateway(locks, admission, announcer, keys, metrics)
        limits = Limits(gateway.most_body_bytes, settings.max_connections, settings.request_seconds)
        with serving(gateway.answer, listener, settings.tls, limits, metrics, close_packers) as url:
            yield Service(url, catch_up)


def _load_locks(plans: Sequence[File]) -> list[Lock]:
    locks: dict[str, Lock] = {}
    for plan in plans:
        lock = load_lock(plan)
        if locks.setdefault(lock.fingerprint, lock) is not lock:
            raise UserError(f"{plan} is routed twice. Give each plan one log.")
    return list(locks.values())
