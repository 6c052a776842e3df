"""Copying released rows to where people work: SQL, Kafka or a folder of Parquet."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from threading import Event

from prometheus_client import CollectorRegistry, Counter, Gauge, start_http_server

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.retry import retry_until_stopped
from hushbeat_releases.chain import Addresses, Chain
from hushbeat_releases.publishing.address import open_target
from hushbeat_releases.publishing.publisher import Publisher, refuse_shares
from hushbeat_releases.publishing.target import TargetTakenError
from hushbeat_releases.store import StoreChangedError

_POLL_SECONDS = 0.25
_LOGGER = logging.getLogger(__name__)


def publish(
    store: Addresses,
    to: str | os.PathLike[str],
    *,
    follow: bool = False,
    roll_ups: bool = False,
    schema_id: int | None = None,
    kafka_config: str | os.PathLike[str] | None = None,
    metrics_host: str = "127.0.0.1",
    metrics_port: int | None = None,
    stop: Event | None = None,
) -> int:
    """Bring a target up to date with a store or a chain, and return how many rows it was given.

    With `follow` it goes on until `stop` is set, and waits out a store or target that goes away
    after the start.
    """
    addresses = [store] if isinstance(store, str | os.PathLike) else list(store)
    config, stop = None if kafka_config is None else Path(kafka_config), stop or Event()
    metrics, held, rows = _Metrics(), ExitStack(), 0
    publisher: Publisher | None = None

    def connect() -> Publisher:
        chain = held.enter_context(Chain.open(addresses))
        refuse_shares(chain)
        target = open_target(os.fspath(to), chain, config, schema_id)
        return Publisher(chain, held.enter_context(closing(target)), roll_ups=roll_ups)

    def reconnect() -> Publisher:
        try:
            return connect()
        except TargetTakenError:
            raise UnavailableError(
                "The target is still locked, by the connection that was lost or by another "
                "publisher."
            ) from None

    def take_round() -> bool:
        nonlocal publisher, rows
        try:
            publisher = publisher or reconnect()
            steps = publisher.round()
        except (UnavailableError, StoreChangedError) as error:
            publisher = None
            held.close()
            raise UnavailableError(str(error)) from None
        rows += (count := sum(len(step.rows) for step in steps))
        metrics.rows.inc(count)
        if not steps:
            metrics.caught_up.set_to_current_time()
            metrics.lacks_successor.set(publisher.lacks_successor)
        return bool(steps)

    with metrics.served(metrics_host, metrics_port), held:
        publisher = connect()
        if follow:
            with suppress(UnavailableError):  # raised only once `stop` is set
                while not stop.wait(0 if retry_until_stopped(take_round, stop) else _POLL_SECONDS):
                    pass
        else:
            while not stop.is_set() and take_round():
                pass
            if publisher and not stop.is_set() and publisher.holds_back:
                _LOGGER.warning(
                    "Some releases wait until the job has finished their deadline in every "
                    "question and revision. Publish again once it has."
                )
    return rows


class _Metrics:
    """None of them holds a count of reports."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self.rows = Counter("hushbeat_publish_rows", "Rows given to the target.", registry=registry)
        self.caught_up = Gauge(
            "hushbeat_publish_caught_up_timestamp_seconds",
            "When the target last had all that was due, or 0 if it never has since the start.",
            registry=registry,
        )
        self.lacks_successor = Gauge(
            "hushbeat_publish_lacks_successor",
            "1 if the newest store hands over to one that the publisher was not given.",
            registry=registry,
        )

    @contextmanager
    def served(self, host: str, port: int | None) -> Iterator[None]:
        if port is None:
            yield
            return
        try:
            server = start_http_server(port, host, self._registry)[0]
        except OSError as error:
            raise UserError(
                f"Cannot serve metrics on {host}:{port}: {error.strerror}. "
                "Choose another --metrics-port or --metrics-host."
            ) from None
        with server:
            try:
                yield
            finally:
                server.shutdown()
