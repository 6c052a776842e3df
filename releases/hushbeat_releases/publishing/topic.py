"""A compacted Kafka topic, with one record for each revision of a row.

A checkpoint holds the place and the topic's end at that place. After a crash the records beyond it
are read back and not sent again, so no consumer sees one twice.
"""

import json
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_releases.publishing.lease import Lease
from hushbeat_releases.publishing.place import Place
from hushbeat_releases.publishing.records import Codec, Version
from hushbeat_releases.publishing.target import Step, changed_meanwhile
from hushbeat_transport.address import kafka_servers_and_topic
from hushbeat_transport.kafka.access import EARLIEST, LATEST, Topic
from hushbeat_transport.kafka.clients import OUTAGE_SECONDS, Cluster
from hushbeat_transport.kafka.creation import create_topic
from hushbeat_transport.kafka.failures import TransientError
from hushbeat_transport.kafka.pool import borrowed
from hushbeat_transport.kafka.security import load_security
from hushbeat_transport.kafka.settings import (
    RELEASES_SETTINGS,
    check_releases_settings,
    check_stamp,
)
from hushbeat_transport.kafka.side_topics import scan

DEFAULT_TOPIC = "hushbeat-releases"
_LONGEST_NAME = 249 - len(".publisher")


class _Sent(NamedTuple):
    version: Version
    fingerprint: str
    stamp_ms: int


class TopicTarget:
    takes_flags = False

    @classmethod
    def open(cls, address: str, config: Path | None, schema_id: int | None) -> Self:
        servers, name = kafka_servers_and_topic(address, DEFAULT_TOPIC)
        if len(name) > _LONGEST_NAME:
            raise UserError(f"The topic's name is too long. Use up to {_LONGEST_NAME} characters.")
        load_security(config)
        cluster = Cluster(servers, config.absolute() if config else None)
        return cls(Topic(cluster, name), Codec(schema_id))

    def __init__(self, topic: Topic, codec: Codec) -> None:
        self._topic, self._codec, self.address = topic, codec, topic.address
        if topic.retrying(topic.find) is None:
            create_topic(topic, 1, RELEASES_SETTINGS)
        self._settings = topic.retrying(topic.settings)
        check_releases_settings(topic, self._settings)
        self._layout = topic.retrying(topic.layout)
        self._lease, self._settled = Lease(topic), True
        self.place: Place | None = None
        self._offsets: list[int] = []  # of the checkpoint, for each partition that is in use
        self._sent: dict[bytes, _Sent] = {}  # beyond those offsets, and still to come as steps
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            topic.retrying(self._recover)
            on_failure.pop_all()

    def _recover(self) -> None:
        kept = self._lease.checkpoint
        if kept is None or kept.get("topic_id") != self._layout.topic_id:
            self._offsets = self._ends(self._layout.partitions)
            if self._offsets != self._ends(self._layout.partitions, EARLIEST):
                raise UserError(
                    f"{self.address} holds records that this publisher has no note of. "
                    "Give a new or empty topic."
                )
            return
        self.place = Place.parse(json.dumps(kept["place"]), self.address)
        if kept["framed"] != (self._codec.schema_id is not None):
            has, remedy = ("have", "Give") if kept["framed"] else ("lack", "Leave out")
            raise UserError(
                f"The records of {self.address} {has} a Schema Registry's framing. "
                f"{remedy} --schema-id, or use a new topic."
            )
        self._offsets = kept["offsets"]
        ends = self._ends(range(len(self._offsets)))
        if any(end < offset for end, offset in zip(ends, self._offsets, strict=True)):
            raise UserError(f"{self.address} has lost records. Delete it, or use a new topic.")
        for partition, offset in enumerate(self._offsets):
            for records, _, _ in scan(self._topic, self._layout, offset, partition):
                for stamp_ms, value in zip(
                    records.arrivals_ms.tolist(), records.values, strict=True
                ):
                    if found := self._codec.identify(value):
                        self._sent[found[0]] = _Sent(*found[1:], stamp_ms)

    def write(self, steps: Sequence[Step]) -> None:
        self._settled = False
        now = self._topic.retrying(self._topic.find)
        if now is None or now.topic_id != self._layout.topic_id:
            raise changed_meanwhile(self.address)
        for step in steps:
            if len(step.rows):
                self._send(step)
        clocks_ms = {step.lock.fingerprint: 1000 * step.clock for step in steps}
        self._sent = {
            key: one
            for key, one in self._sent.items()
            if one.stamp_ms >= clocks_ms.get(one.fingerprint, 0)
        }
        if not self._sent:
            self._offsets = self._topic.retrying(partial(self._ends, range(len(self._offsets))))
        self.place = steps[-1].place
        self._lease.keep(
            {
                "topic_id": self._layout.topic_id,
                "offsets": self._offsets,
                "framed": self._codec.schema_id is not None,
                "place": self.place.model_dump(),
            }
        )
        self._settled = True

    def _send(self, step: Step) -> None:
        """Flushes, so that no stored batch spans two steps. It never tries a record again."""
        topic, futures = self._topic, []
        check_stamp(topic, self._settings, 1000 * step.clock)
        open_producer = partial(topic.cluster.producer, resend=False)
        try:
            with topic.using("Write"), borrowed((topic, self._layout), open_producer) as producer:
                for key, version, value in self._codec.records(step):
                    if (sent := self._sent.get(key)) and version <= sent.version:
                        if version == sent.version:
                            del self._sent[key]
                        continue
                    self._lease.hold()
                    # Partitions that are added later stay unused, or a key would move.
                    partition = zlib.crc32(key) % len(self._offsets)
                    futures.append(
                        producer.send(topic.name, value, key, None, partition, 1000 * step.clock)
                    )
                producer.flush(OUTAGE_SECONDS)
                for future in futures:
                    future.get(1)
        except TransientError as error:
            raise UnavailableError(
                f"Cannot write to {self.address} ({error}). Check that the broker is running."
            ) from None

    def _ends(self, partitions: range, which: int = LATEST) -> list[int]:
        found = self._topic.offsets(partitions, which)
        return [found[partition].offset for partition in partitions]

    def close(self) -> None:
        self._lease.close(settled=self._settled)
