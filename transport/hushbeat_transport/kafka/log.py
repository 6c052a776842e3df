"""A Kafka topic as a log."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hushbeat_transport.kafka import side_topics
from hushbeat_transport.kafka.access import Layout, Topic
from hushbeat_transport.kafka.clients import REQUEST_SECONDS, Cluster
from hushbeat_transport.kafka.creation import create_topic
from hushbeat_transport.kafka.end_of_log import find_end_of_log
from hushbeat_transport.kafka.reader import KafkaReader
from hushbeat_transport.kafka.security import load_security
from hushbeat_transport.kafka.settings import (
    PARTITIONS,
    check_reports_settings,
    is_replay,
    reports_settings,
)
from hushbeat_transport.kafka.writer import KafkaWriter
from hushbeat_transport.log import (
    END_OF_TIME_MS,
    Claim,
    Cursor,
    LogState,
    Reader,
    Rejection,
    Writer,
)
from hushbeat_transport.refusals import ended_log, missing_log, other_kind


class _Inspected(NamedTuple):
    layout: Layout
    replay: bool


class KafkaLog:
    def __init__(
        self, servers: Sequence[str], topic: str, config: Path | None, *, expires: bool = False
    ) -> None:
        self._expires = expires
        load_security(config)  # a mistake in the file shows now; its content is not kept
        self._topic = Topic(Cluster(tuple(servers), config.absolute() if config else None), topic)

    @property
    def address(self) -> str:
        return self._topic.address

    def state(self) -> LogState | None:
        found = self._inspect()
        return self._state(found.replay) if found else None

    def prepare(self, *, replay: bool, keep_seconds: int) -> LogState:
        if self._inspect(replay, keep_seconds) is None:
            settings = reports_settings(
                replay=replay, keep_seconds=keep_seconds, expires=self._expires
            )
            create_topic(self._topic, PARTITIONS, settings)
            self._inspect(replay, keep_seconds)  # another may have made it first
        return self._state(replay)

    def writer(self) -> Writer:
        found = self._require()
        if found.replay and (until := self._state(replay=True).sealed_until) is not None:
            raise ended_log(self.address, until)
        return KafkaWriter(self._topic, replay=found.replay)

    def reader(self, cursor: Cursor) -> Reader:
        found = self._require()
        return KafkaReader(self._topic, cursor, found.layout.topic_id, replay=found.replay)

    def claim(self, fingerprint: str, store_id: str) -> Claim:
        return side_topics.claim(self._topic, fingerprint, store_id)

    def note_released(self, fingerprint: str, until: int) -> None:
        side_topics.note_released(self._topic, fingerprint, until)

    def set_aside(self, rejections: Sequence[Rejection]) -> None:
        if rejections:
            side_topics.set_aside(self._topic, rejections)

    def rejections(self) -> list[Rejection]:
        found = side_topics.rejections(self._topic)
        if not found and self._topic.retrying(self._topic.find) is None:
            raise missing_log(self.address)
        return found

    def _require(self) -> _Inspected:
        if found := self._inspect():
            return found
        raise missing_log(self.address)

    def _inspect(
        self, wanted_replay: bool | None = None, keep_seconds: int = 0
    ) -> _Inspected | None:
        layout = self._topic.retrying(self._topic.find)
        if layout is None:
            return None
        actual = self._topic.retrying(self._topic.settings)
        replay = is_replay(actual)
        if replay is None:
            replay = bool(wanted_replay) or self._expires
        elif wanted_replay not in (None, replay):
            raise other_kind(self.address, replay=replay)
        check_reports_settings(
            self._topic, actual, replay=replay, keep_seconds=keep_seconds, expires=self._expires
        )
        return _Inspected(layout, replay)

    def _state(self, replay: bool) -> LogState:
        def attempt() -> LogState:
            layout = self._topic.layout()
            firsts = self._topic.offsets(layout.partitions, 0).values()
            stamps_ms = [first.stamp_ms for first in firsts if first.stamp_ms < END_OF_TIME_MS]
            end_of_log = find_end_of_log(self._topic, layout) if replay else None
            return LogState(
                replay, len(layout.partitions), min(stamps_ms, default=None), end_of_log
            )

        # The broker has just answered, but partitions that are new may still lack their leaders.
        return self._topic.retrying(attempt, REQUEST_SECONDS)
