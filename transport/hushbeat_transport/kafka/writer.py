"""Appending to a topic so that nothing but the value can follow a device."""

import os
from collections.abc import Sequence
from functools import partial

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_transport.kafka.access import Layout, Topic
from hushbeat_transport.kafka.clients import OUTAGE_SECONDS
from hushbeat_transport.kafka.seals import find_seal
from hushbeat_transport.refusals import sealed_log
from hushbeat_transport.watermarks import Mark, check_replay_mark, writer_stamps

# The stored batch keeps the producer's timestamp beside the broker's, so it must say nothing.
LIVE_STAMP_MS = 0
_RECORDS_A_FLUSH = 10_000  # the producer's buffer has no bound of its own


class KafkaWriter:
    """A retry may store a record twice, which the reports' nonces make harmless."""

    def __init__(self, topic: Topic, *, replay: bool) -> None:
        self._topic = topic
        self._replay = replay

    def append(self, values: Sequence[bytes], arrivals_ms: Sequence[int] | None = None) -> None:
        stamps_ms = writer_stamps(len(values), arrivals_ms, replay=self._replay)
        if stamps_ms is None:
            stamps_ms = np.full(len(values), LIVE_STAMP_MS)
        for start in range(0, len(values), _RECORDS_A_FLUSH):
            part = slice(start, start + _RECORDS_A_FLUSH)
            scatter = partial(self._scatter, values[part], stamps_ms[part])
            self._topic.retrying(scatter, OUTAGE_SECONDS)

    def mark(self, time_ms: int) -> None:
        self._mark_all(Mark(int(time_ms)))

    def seal(self, until: int) -> None:
        self._mark_all(Mark(int(until) * 1000, seal=True))

    def close(self) -> None:
        """Nothing is buffered, and the producer belongs to the process's pool."""

    def _scatter(self, values: Sequence[bytes], stamps_ms: Ints) -> None:
        layout = self._open_layout()
        # A fresh draw for each record: a sticky or round-robin choice follows the senders' order.
        drawn = np.frombuffer(os.urandom(4 * len(values)), np.uint32) % len(layout.partitions)
        records = zip(drawn.tolist(), stamps_ms.tolist(), values, strict=True)
        self._topic.send(layout, records, live=not self._replay, resend=True)

    def _mark_all(self, mark: Mark) -> None:
        check_replay_mark(mark, replay=self._replay)
        # Checked once: a second try at sealing may find its own seal.
        layout = self._topic.retrying(self._open_layout, OUTAGE_SECONDS)
        records = [(partition, mark.stamp_ms, mark.encode()) for partition in layout.partitions]
        send = partial(self._topic.send, layout, records, live=False, resend=True)
        self._topic.retrying(send, OUTAGE_SECONDS)

    def _open_layout(self) -> Layout:
        layout = self._topic.layout()
        if self._replay and (until := find_seal(self._topic, layout)) is not None:
            raise sealed_log(self._topic.address, until)
        return layout
