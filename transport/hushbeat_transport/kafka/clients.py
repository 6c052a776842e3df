"""The settings of kafka-python's three clients."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from hushbeat_transport.kafka.fast_path import decode_whole_fetches
from hushbeat_transport.kafka.log_filter import THREAD_LABEL, install_log_filter, unlogged
from hushbeat_transport.kafka.network import CONNECT_SECONDS, Network
from hushbeat_transport.kafka.security import load_security

REQUEST_SECONDS = 30
OUTAGE_SECONDS = 60
# A report counts by its bytes and arrival times alone, whatever becomes of its transaction. Reading
# only what is committed would also let one open transaction hold up every release.
ISOLATION = "read_uncommitted"
_BATCH_BYTES = 256 << 10
_PARTITION_BYTES = 1_100_000  # a whole batch of the largest default size
_LINGER_MS = 1000  # a flush ends it; until then batches fill


class _Producer(KafkaProducer):  # type: ignore[misc]
    """Mends two faults of `close`, which tests/transport/test_library_faults.py shows."""

    def flush(self, timeout: float | None = None) -> None:
        """Never raises, which would leave `close` half done. The futures tell what was not sent."""
        with suppress(errors.KafkaTimeoutError):
            super().flush(timeout)

    def close(self, timeout: float = 0.5, null_logger: bool = False) -> None:
        """Close without `null_logger`, which would silence every producer in the process."""
        with unlogged():
            super().close(timeout, null_logger and sys.is_finalizing())


@dataclass(frozen=True)
class Cluster:
    """Open and use its clients through `pool.borrowed`, which keeps them out of the logs."""

    servers: tuple[str, ...]
    config: Path | None

    def admin(self) -> Any:
        return self._open(KafkaAdminClient, request_timeout_ms=REQUEST_SECONDS * 1000)

    def producer(self, *, resend: bool) -> Any:
        request_ms = 1000 * (REQUEST_SECONDS if resend else 10)
        return self._open(
            _Producer,
            acks="all",
            enable_idempotence=False,  # a producer id would link a sender's records
            retries=float("inf") if resend else 0,
            request_timeout_ms=request_ms,
            delivery_timeout_ms=OUTAGE_SECONDS * 1000 if resend else request_ms + _LINGER_MS,
            max_block_ms=CONNECT_SECONDS * 1000,
            batch_size=_BATCH_BYTES,
            linger_ms=_LINGER_MS,
            metrics_enabled=False,
        )

    def consumer(self, fetch_bytes: int) -> Any:
        consumer = self._open(
            KafkaConsumer,
            isolation_level=ISOLATION,
            enable_auto_commit=False,
            auto_offset_reset="none",  # removed records are an error, never skipped
            enable_incremental_fetch_sessions=False,  # so the order of assignment is kept
            fetch_max_bytes=fetch_bytes,
            max_partition_fetch_bytes=max(_PARTITION_BYTES, fetch_bytes // 4),
            max_poll_records=2**31 - 1,
            fetch_max_wait_ms=100,  # a fetch that is still waiting holds up one from a new offset
            retry_backoff_ms=10,
            request_timeout_ms=REQUEST_SECONDS * 1000,
            metrics_enabled=False,
        )
        decode_whole_fetches(consumer)
        return consumer

    def _open(self, kind: Any, **options: Any) -> Any:
        install_log_filter()
        security = load_security(self.config)
        protocol = "SSL" if security.tls else "PLAINTEXT"
        if login := security.login:
            protocol = f"SASL_{protocol}"
            options["sasl_mechanism"] = login.mechanism
            options["sasl_plain_username"] = login.username
            options["sasl_plain_password"] = login.password
        networks: list[Network] = []

        def network(**settings: Any) -> Network:
            networks.append(Network(security.client_id, **settings))
            return networks[-1]

        try:
            return kind(
                bootstrap_servers=list(self.servers),
                client_id=THREAD_LABEL,  # the library names its threads after this
                security_protocol=protocol,
                ssl_context=security.tls,
                bootstrap_timeout_ms=CONNECT_SECONDS * 1000,
                reconnect_backoff_max_ms=1000,
                kafka_client=network,
                **options,
            )
        except BaseException:
            for started in networks:  # a client that fails to start leaves its thread running
                started.close()
            raise
