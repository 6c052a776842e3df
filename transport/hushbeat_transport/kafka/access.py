"""One topic: what the admin client says about it, and sending to it."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

from kafka import OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.retry import retry
from hushbeat_transport.kafka.clients import ISOLATION, OUTAGE_SECONDS, Cluster
from hushbeat_transport.kafka.failures import TransientError, explain
from hushbeat_transport.kafka.network import CONNECT_SECONDS
from hushbeat_transport.kafka.pool import borrowed

EARLIEST: int = OffsetSpec.EARLIEST
LATEST: int = OffsetSpec.LATEST
_RETRY_SECONDS = 1.5

T = TypeVar("T")
Outgoing = tuple[int, int, bytes]  # partition, timestamp in milliseconds, value


class Layout(NamedTuple):
    topic_id: str  # changes if the topic is deleted and made again
    partitions: range


class Found(NamedTuple):
    offset: int
    stamp_ms: int


@dataclass(frozen=True)
class Topic:
    """One Kafka topic. Methods raise `TransientError`, since the admin client never retries.

    Call them within `retrying`.
    """

    cluster: Cluster
    name: str

    @property
    def bootstrap(self) -> str:
        return ",".join(self.cluster.servers)

    @property
    def address(self) -> str:
        return f"kafka://{self.bootstrap}/{self.name}"

    def retrying(self, attempt: Callable[[], T], seconds: float = _RETRY_SECONDS) -> T:
        try:
            return retry(attempt, TransientError, _pauses(time.monotonic(), seconds))
        except TransientError as error:
            raise UnavailableError(
                f"Cannot reach Kafka for {self.address} ({error}). Check that the broker is "
                "running and the address and any --kafka-config are right; `hushbeat broker` "
                "starts one."
            ) from None

    @contextmanager
    def using(self, right: str) -> Iterator[None]:
        """Explain the library's errors. `right` is the ACL operation that the block needs."""
        try:
            yield
        except errors.KafkaError as error:
            raise explain(error, self.name, right) from None

    def find(self) -> Layout | None:
        """A fresh look at the topic's partitions. It never creates the topic."""
        described = self._describe()
        if described is None:
            return None
        return Layout(str(described["topic_id"]), range(len(described["partitions"])))

    def layout(self) -> Layout:
        if layout := self.find():
            return layout
        raise TransientError("the topic does not exist")

    def request_creation(
        self,
        partitions: int,
        settings: Mapping[str, str],
        *,
        validate_only: bool,
        allow: Iterable[type[Exception]],
    ) -> Mapping[str, Any]:
        """Ask for the topic. Raises Kafka's error, unless it is in `allow` or the topic exists."""
        wanted = {self.name: {"num_partitions": partitions, "configs": settings}}
        with self._admin("Create") as admin:
            answers = admin.create_topics(wanted, validate_only=validate_only, raise_errors=False)
        answer: Mapping[str, Any] = answers["topics"][0]
        if errors.for_code(answer["error_code"]) not in (*allow, errors.TopicAlreadyExistsError):
            self._check(answer, "Create")
        return answer

    def settings(self) -> dict[str, str]:
        with self._admin("DescribeConfigs") as admin:
            found = admin.describe_configs(
                [ConfigResource("topic", self.name)], config_filter="all"
            )
        if configs := found["topic"][self.name]:
            return {name: config["value"] for name, config in configs.items()}
        # The library drops the error code of this answer.
        described = self._describe()
        if described and "DESCRIBE_CONFIGS" not in described["authorized_operations"]:
            raise explain(errors.TopicAuthorizationFailedError(), self.name, "DescribeConfigs")
        raise TransientError("the topic's settings are not known yet")

    def offsets(self, partitions: Iterable[int], time_ms: int) -> dict[int, Found]:
        """Each partition's first record stamped `time_ms` or later, if any; or one of its ends."""
        asked = {TopicPartition(self.name, partition): time_ms for partition in partitions}
        with self._admin("Describe") as admin:
            found = admin.list_partition_offsets(asked, ISOLATION, timeout_ms=_RETRY_SECONDS * 1000)
        return {
            p.partition: Found(f.offset, f.timestamp) for p, f in found.items() if f.offset >= 0
        }

    def send(
        self,
        layout: Layout,
        records: Iterable[Outgoing],
        *,
        live: bool,
        resend: bool = False,
        key: bytes | None = None,
    ) -> None:
        """Return once all in-sync replicas hold every record.

        With `resend` the producer rides out an outage, and may store a record twice.
        """
        # A producer is slow to learn of new partitions, so each layout has its own.
        open_producer = partial(self.cluster.producer, resend=resend)
        with self.using("Write"), borrowed((self, layout, resend), open_producer) as producer:
            if not producer.partitions_for(self.name).issuperset(layout.partitions):
                raise TransientError("the brokers disagree on the topic's partitions")
            futures = [
                producer.send(self.name, value, key, partition=partition, timestamp_ms=stamp_ms)
                for partition, stamp_ms, value in records
            ]
            producer.flush(OUTAGE_SECONDS)
            unstamped = [future for future in futures if future.get(1).timestamp <= 0]
        if live and unstamped:
            raise UserError(
                f"{self.address} no longer stamps its records. Set the topic's "
                "message.timestamp.type back to LogAppendTime."
            )

    def _describe(self) -> Any:
        with self._admin("Describe") as admin:
            (described,) = admin.describe_topics([self.name])
        if described["error_code"] == errors.UnknownTopicOrPartitionError.errno:
            return None
        self._check(described, "Describe")
        return described

    @contextmanager
    def _admin(self, right: str) -> Iterator[Any]:
        with self.using(right), borrowed(self.cluster, self.cluster.admin) as admin:
            yield admin

    def _check(self, answer: Mapping[str, Any], right: str) -> None:
        if code := answer["error_code"]:
            raise explain(errors.for_code(code)(), self.name, right, answer.get("error_message"))


def _pauses(began: float, seconds: float) -> Iterator[float]:
    """Pauses between tries, until `seconds` after `began`."""
    # A first failure that comes late may be only an idle client gone stale. One that took as long
    # as a connection may take is a broker that does not answer.
    if time.monotonic() - began < max(seconds, CONNECT_SECONDS - 0.5):
        yield 0
    while time.monotonic() - began < seconds:
        yield 0.1
