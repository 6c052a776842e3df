"""The requests that Hushbeat makes about one topic, each sent to the broker that can answer."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from kafka import errors
from kafka.protocol.admin import CreateTopicsRequest, DescribeConfigsRequest
from kafka.protocol.consumer import FetchRequest, ListOffsetsRequest
from kafka.protocol.metadata import MetadataRequest
from kafka.protocol.producer import ProduceRequest

from hushbeat_privacy.errors import UnavailableError, UserError
from hushbeat_schemas.topic.connection import REQUEST_SECONDS, Server, TransientError, send

EARLIEST, LATEST = -2, -1
_CONNECT_SECONDS = 5.0
_RETRY_SECONDS = 2.0
_BROKER_WAIT_MS = (REQUEST_SECONDS - 10) * 1000
_PARTITION_BYTES = 1_100_000  # a whole batch of the largest default size
_TOPIC_RESOURCE = 2

T = TypeVar("T")


@dataclass(frozen=True)
class Layout:
    topic_id: str  # changes if the topic is deleted and made again
    leaders: Mapping[int, Server | None]

    @property
    def partitions(self) -> list[int]:
        return sorted(self.leaders)

    def by_leader(self, partitions: Iterable[int]) -> dict[Server, list[int]]:
        groups: dict[Server, list[int]] = {}
        for partition in partitions:
            leader = self.leaders.get(partition)
            if leader is None:
                raise TransientError(f"partition {partition} has no leader")
            groups.setdefault(leader, []).append(partition)
        return groups


class Found(NamedTuple):
    offset: int
    stamp_ms: int


class Fetched(NamedTuple):
    data: bytes | None  # None if the offset is out of range
    end_offset: int


@dataclass(frozen=True)
class TopicClient:
    """Its methods try once and raise `TransientError`. Call them within `retrying`."""

    servers: tuple[Server, ...]
    name: str
    config: Path | None

    @property
    def bootstrap(self) -> str:
        return ",".join(map(str, self.servers))

    @property
    def address(self) -> str:
        return f"kafka://{self.bootstrap}/{self.name}"

    def retrying(self, attempt: Callable[[], T], seconds: float = _RETRY_SECONDS) -> T:
        deadline = time.monotonic() + seconds
        retried = False
        while True:
            began = time.monotonic()
            try:
                return attempt()
            except TransientError as error:
                now = time.monotonic()
                # A late failure gets one more try: it may be only an idle connection gone stale.
                if now > deadline and (retried or now - began >= _CONNECT_SECONDS - 0.5):
                    raise UnavailableError(
                        f"Cannot reach Kafka for {self.address} ({error}). Check that the broker "
                        "is running and the address and any --kafka-config are right; "
                        "`hushbeat broker` starts one."
                    ) from None
            time.sleep(0.1 if retried else 0)
            retried = True

    def find(self) -> Layout | None:
        """A fresh look at the topic's partitions. It never creates the topic."""
        topics = [MetadataRequest.MetadataRequestTopic(name=self.name)]
        response = self._ask_any(
            MetadataRequest(version=10, topics=topics, allow_auto_topic_creation=False)
        )
        (topic,) = response.topics
        if topic.error_code == errors.UnknownTopicOrPartitionError.errno:
            return None
        self._check(topic.error_code, "Describe")
        brokers = {broker.node_id: Server(broker.host, broker.port) for broker in response.brokers}
        leaders = {p.partition_index: brokers.get(p.leader_id) for p in topic.partitions}
        return Layout(str(topic.topic_id), leaders)

    def layout(self) -> Layout:
        if layout := self.find():
            return layout
        raise TransientError("the topic does not exist")

    def create(self, partitions: int, settings: Mapping[str, str]) -> None:
        """Create the topic unless another has, and wait until every partition answers."""
        spec = CreateTopicsRequest.CreatableTopic
        configs = [spec.CreatableTopicConfig(name=k, value=v) for k, v in settings.items()]
        topic = spec(
            name=self.name,
            num_partitions=partitions,
            replication_factor=-1,
            assignments=[],
            configs=configs,
        )

        def ask() -> None:
            request = CreateTopicsRequest(version=4, topics=[topic], timeout_ms=_BROKER_WAIT_MS)
            (result,) = self._ask_any(request).topics
            if result.error_code != errors.TopicAlreadyExistsError.errno:
                self._check(result.error_code, "Create", result.error_message)

        def probe() -> None:
            layout = self.layout()
            self.offsets(layout, layout.partitions, LATEST)

        self.retrying(ask, REQUEST_SECONDS)
        self.retrying(probe, REQUEST_SECONDS)

    def settings(self) -> dict[str, str]:
        resource = DescribeConfigsRequest.DescribeConfigsResource(
            resource_type=_TOPIC_RESOURCE, resource_name=self.name, configuration_keys=None
        )
        (result,) = self._ask_any(DescribeConfigsRequest(version=2, resources=[resource])).results
        self._check(result.error_code, "DescribeConfigs")
        return {config.name: config.value for config in result.configs}

    def offsets(self, layout: Layout, partitions: Iterable[int], time_ms: int) -> dict[int, Found]:
        """Each partition's first record stamped `time_ms` or later, if any; or one of its ends."""
        spec = ListOffsetsRequest.ListOffsetsTopic
        found = {}
        for leader, group in layout.by_leader(partitions).items():
            asked = [spec.ListOffsetsPartition(partition_index=p, timestamp=time_ms) for p in group]
            topics = [spec(name=self.name, partitions=asked)]
            request = ListOffsetsRequest(version=5, replica_id=-1, isolation_level=0, topics=topics)
            for answer in self._ask(leader, request).topics[0].partitions:
                self._check(answer.error_code, "Describe")
                if answer.offset >= 0:
                    found[answer.partition_index] = Found(answer.offset, answer.timestamp)
        return found

    def fetch(
        self, layout: Layout, offsets: Mapping[int, int], max_bytes: int, wait_seconds: float = 0
    ) -> dict[int, Fetched]:
        """Batches from `offsets`. The partitions named first are served first."""
        spec = FetchRequest.FetchTopic
        groups = layout.by_leader(offsets)
        max_bytes = max(1, min(max_bytes, 32 << 20))
        share = max(max_bytes // len(offsets), _PARTITION_BYTES)
        fetched = {}
        for leader, group in groups.items():
            asked = [
                spec.FetchPartition(partition=p, fetch_offset=offsets[p], partition_max_bytes=share)
                for p in group
            ]
            request = FetchRequest(
                version=11,
                max_wait_ms=int(wait_seconds * 1000 / len(groups)),
                min_bytes=1,
                max_bytes=max_bytes // len(groups) + 1,
                topics=[spec(topic=self.name, partitions=asked)],
            )
            response = self._ask(leader, request)
            self._check(response.error_code, "Read")
            for answer in (p for topic in response.responses for p in topic.partitions):
                data = None
                if answer.error_code != errors.OffsetOutOfRangeError.errno:
                    self._check(answer.error_code, "Read")
                    data = bytes(answer.records or b"")
                fetched[answer.partition_index] = Fetched(data, answer.high_watermark)
        if len(fetched) < len(offsets):
            raise TransientError("the broker is throttling this client")
        return fetched

    def produce(self, layout: Layout, batches: Mapping[int, bytes]) -> Iterator[tuple[int, Found]]:
        """Yield each partition whose batch all in-sync replicas hold, then raise for any other."""
        spec = ProduceRequest.TopicProduceData
        for leader, group in layout.by_leader(batches).items():
            data = [spec.PartitionProduceData(index=p, records=batches[p]) for p in group]
            request = ProduceRequest(
                version=8,
                acks=-1,
                timeout_ms=_BROKER_WAIT_MS,
                topic_data=[spec(name=self.name, partition_data=data)],
            )
            answers = self._ask(leader, request).responses[0].partition_responses
            for answer in sorted(answers, key=lambda answer: bool(answer.error_code)):
                self._check(answer.error_code, "Write")
                yield answer.index, Found(answer.base_offset, answer.log_append_time_ms)

    def _ask(self, server: Server, request: Any) -> Any:
        return send(server, self.config, request, _CONNECT_SECONDS)

    def _ask_any(self, request: Any) -> Any:
        causes = []
        for server in sorted(self.servers, key=lambda server: _failed_at.get(server, 0)):
            try:
                return send(server, self.config, request, _CONNECT_SECONDS / len(self.servers))
            except TransientError as error:
                _failed_at[server] = time.monotonic()
                causes.append(str(error))
        raise TransientError("; ".join(causes))

    def _check(self, code: int, right: str, detail: str | None = None) -> None:
        if not code:
            return
        kind = errors.for_code(code)
        if issubclass(kind, errors.AuthorizationError):
            raise UserError(
                f"Kafka denies this user the right {right} on the topic {self.name}. Grant it "
                "with kafka-acls.sh, or name another user in --kafka-config."
            )
        if kind.retriable or kind in (errors.UnknownError, errors.BrokerNotAvailableError):
            raise TransientError(f"it answers {kind.message}")
        if kind in (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError):
            raise UserError(
                f"A record is too large for {self.address}. Pack fewer reports in each, or "
                "raise the topic's max.message.bytes."
            )
        raise UserError(
            f"Kafka refused a {right} on {self.address}: {detail or kind.message}. "
            "Check the topic's settings and the broker's log."
        )


_failed_at: dict[Server, float] = {}  # so that a dead bootstrap server is tried last
