"""Records from given offsets, through a consumer that joins no group."""

import math
import time
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
from kafka import TopicPartition, errors

from hushbeat_core.errors import UserError
from hushbeat_transport.kafka.access import LATEST, Layout, Topic
from hushbeat_transport.kafka.clients import REQUEST_SECONDS
from hushbeat_transport.kafka.failures import TransientError
from hushbeat_transport.kafka.fast_path import Decoded, WholeFetch
from hushbeat_transport.kafka.pool import borrowed, discard
from hushbeat_transport.log import Records

_MAX_FETCH_BYTES = 8 << 20
_POLL_MS = 1000


class OutOfRangeError(TransientError):
    """A partition no longer has the offset that was asked for."""

    def __init__(self, partition: int) -> None:
        super().__init__("the topic changed while it was being read")
        self.partition = partition


class Fetched(NamedTuple):
    stamped: Records
    next_offset: int
    end_offset: int  # as it stood before the fetch


class Fetcher:
    """On a live log only the broker's stamps are believed: any other record is stamped zero.

    Fetchers of one topic with the same `owner` share their consumers.
    """

    def __init__(self, topic: Topic, *, live: bool = False, owner: Hashable = None) -> None:
        self._topic = topic
        self._live = live
        self._owner = owner
        self._key: Hashable = None

    def fetch(
        self, layout: Layout, offsets: Mapping[int, int], max_bytes: int, wait_seconds: float = 0
    ) -> dict[int, Fetched]:
        """At least one batch, unless every partition is at its end and stays there for the wait."""
        ends = {p: end.offset for p, end in self._topic.offsets(offsets, LATEST).items()}
        polled: dict[int, Any] = {}
        reached = dict(offsets)
        if ends != reached or wait_seconds:
            # A consumer's fetch size is fixed, so like sizes share one.
            fetch_bytes = min(_MAX_FETCH_BYTES, 1 << round(math.log2(max(1, max_bytes))))
            key = (self._topic, layout.topic_id, fetch_bytes, self._owner)
            if key != self._key:
                self.close()
                self._key = key
            open_consumer = partial(self._topic.cluster.consumer, fetch_bytes)
            with self._topic.using("Read"), borrowed(key, open_consumer) as consumer:
                polled, reached = self._poll(consumer, offsets, ends, wait_seconds)
        return {
            p: Fetched(self._stamped(p, polled.get(p, ())), reached[p], ends[p]) for p in offsets
        }

    def close(self) -> None:
        discard(self._key)

    def _poll(
        self, consumer: Any, offsets: Mapping[int, int], ends: dict[int, int], wait_seconds: float
    ) -> tuple[dict[int, Any], dict[int, int]]:
        starts = {TopicPartition(self._topic.name, p): offset for p, offset in offsets.items()}
        behind = ends != offsets
        deadline = time.monotonic() + REQUEST_SECONDS
        try:
            moved = consumer.assignment() != starts.keys()
            consumer.assign(list(starts))
            for partition, offset in starts.items():
                if moved or consumer.position(partition, _POLL_MS) != offset:
                    consumer.seek(partition, offset)
            while True:
                polled = consumer.poll(_POLL_MS if behind else wait_seconds * 1000)
                if any(consumer.highwater(p) > consumer.position(p, _POLL_MS) for p in polled):
                    # This sends the next fetch, which the broker serves while the caller works.
                    for partition, more in consumer.poll(0).items():
                        polled.setdefault(partition, []).extend(more)
                reached = {p.partition: consumer.position(p, _POLL_MS) for p in starts}
                if reached != offsets or not behind:
                    return {p.partition: records for p, records in polled.items()}, reached
                self._topic.layout()  # `poll` says nothing of a broker that has gone
                if time.monotonic() > deadline:
                    raise TransientError("timed out")
        except errors.OffsetOutOfRangeError as error:
            raise OutOfRangeError(min(error.args[0]).partition) from None
        except errors.LogTruncationError as error:
            raise OutOfRangeError(min(error.divergent_offsets).partition) from None
        except UnicodeDecodeError:  # the fast path skips headers
            raise UserError(
                f"{self._topic.address} holds a header whose name is not UTF-8, which this version "
                "of kafka-python cannot pass. Install the version that Hushbeat requires."
            ) from None

    def _stamped(self, partition: int, polled: Sequence[Any]) -> Records:
        parts: list[Decoded] = []
        for whole, run in groupby(polled, lambda item: isinstance(item, WholeFetch)):
            items = list(run)
            parts += [item.records for item in items] if whole else [_gathered(items)]
        empty = np.empty(0, np.int64)
        stamps_ms = (part.stamps_ms * (part.by_broker if self._live else 1) for part in parts)
        return Records(
            partition,
            np.concatenate([empty, *(part.offsets for part in parts)]),
            np.concatenate([empty, *stamps_ms]),
            list(chain.from_iterable(part.values for part in parts)),
        )


def _gathered(records: list[Any]) -> Decoded:
    """The library's own records, in the form that the fast path gives."""
    rows = [
        (record.offset, record.timestamp or 0, record.timestamp_type or 0) for record in records
    ]
    offsets, stamps_ms, by_broker = np.array(rows, np.int64).T
    values = [record.value or b"" for record in records]
    return Decoded(offsets, stamps_ms, by_broker, values)
