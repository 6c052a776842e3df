"""A Kafka topic as a log."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hushbeat_schemas.log import END_OF_TIME_MS, Claim, Cursor, LogState, Reader, Rejection, Writer
from hushbeat_schemas.refusals import missing_log, other_kind, sealed_log
from hushbeat_schemas.topic import side_topics
from hushbeat_schemas.topic.client import Layout, TopicClient
from hushbeat_schemas.topic.connection import REQUEST_SECONDS, Server
from hushbeat_schemas.topic.reader import KafkaReader
from hushbeat_schemas.topic.seals import find_seal
from hushbeat_schemas.topic.security import load_security
from hushbeat_schemas.topic.settings import (
    PARTITIONS,
    check_reports_settings,
    is_replay,
    reports_settings,
)
from hushbeat_schemas.topic.writer import BATCH_BYTES, KafkaWriter


class _Topic(NamedTuple):
    layout: Layout
    replay: bool
    max_batch_bytes: int


class KafkaLog:
    def __init__(self, servers: Sequence[str], topic: str, config: Path | None) -> None:
        load_security(config)  # a mistake in the file shows now; its content is not kept
        parts = (server.rpartition(":") for server in servers)
        self._client = TopicClient(
            tuple(Server(host.strip("[]"), int(port)) for host, _, port in parts),
            topic,
            config.absolute() if config else None,
        )

    @property
    def address(self) -> str:
        return self._client.address

    def state(self) -> LogState | None:
        topic = self._inspect()
        return self._state(topic.replay) if topic else None

    def prepare(self, *, replay: bool, keep_seconds: int) -> LogState:
        if self._inspect(replay, keep_seconds) is None:
            settings = reports_settings(replay=replay, keep_seconds=keep_seconds)
            self._client.create(PARTITIONS, settings)
            self._inspect(replay, keep_seconds)  # another may have made it first
        return self._state(replay)

    def writer(self) -> Writer:
        topic = self._require()
        if topic.replay and (until := self._state(replay=True).sealed_until) is not None:
            raise sealed_log(self.address, until)
        batch_bytes = min(BATCH_BYTES, topic.max_batch_bytes)
        return KafkaWriter(self._client, replay=topic.replay, batch_bytes=batch_bytes)

    def reader(self, cursor: Cursor) -> Reader:
        topic = self._require()
        return KafkaReader(self._client, cursor, topic.layout.topic_id, replay=topic.replay)

    def claim(self, fingerprint: str, store_id: str) -> Claim:
        return side_topics.claim(self._client, fingerprint, store_id)

    def note_released(self, fingerprint: str, until: int) -> None:
        side_topics.note_released(self._client, fingerprint, until)

    def set_aside(self, rejections: Sequence[Rejection]) -> None:
        if rejections:
            side_topics.set_aside(self._client, rejections)

    def rejections(self) -> list[Rejection]:
        found = side_topics.rejections(self._client)
        if not found and self._client.retrying(self._client.find) is None:
            raise missing_log(self.address)
        return found

    def _require(self) -> _Topic:
        if topic := self._inspect():
            return topic
        raise missing_log(self.address)

    def _inspect(self, wanted_replay: bool | None = None, keep_seconds: int = 0) -> _Topic | None:
        layout = self._client.retrying(self._client.find)
        if layout is None:
            return None
        actual = self._client.retrying(self._client.settings)
        replay = is_replay(actual)
        if replay is None:
            replay = bool(wanted_replay)
        elif wanted_replay not in (None, replay):
            raise other_kind(self.address, replay=replay)
        check_reports_settings(self._client, actual, replay=replay, keep_seconds=keep_seconds)
        return _Topic(layout, replay, int(actual.get("max.message.bytes", BATCH_BYTES)))

    def _state(self, replay: bool) -> LogState:
        def attempt() -> LogState:
            layout = self._client.layout()
            firsts = self._client.offsets(layout, layout.partitions, 0).values()
            stamps_ms = [first.stamp_ms for first in firsts if first.stamp_ms < END_OF_TIME_MS]
            sealed_until = find_seal(self._client, layout) if replay else None
            return LogState(replay, len(layout.leaders), min(stamps_ms, default=None), sealed_until)

        # The broker has just answered, but partitions that are new may still lack their leaders.
        return self._client.retrying(attempt, REQUEST_SECONDS)
