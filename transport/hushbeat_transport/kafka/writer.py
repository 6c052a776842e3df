"""Appending to a topic. Apart from its value, nothing in a record points to a device."""

import os
from collections.abc import Sequence
from functools import partial

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_schemas.v1.log_records import WatermarkRecord
from hushbeat_transport.kafka.access import Layout, Topic
from hushbeat_transport.kafka.clients import OUTAGE_SECONDS
from hushbeat_transport.kafka.end_of_log import find_end_of_log
from hushbeat_transport.refusals import ended_log
from hushbeat_transport.watermarks import check_replay_watermark, writer_stamps

# The stored batch keeps the producer's timestamp beside the broker's, so it must say nothing.
LIVE_STAMP_MS = 0
_RECORDS_A_FLUSH = 10_000  # the producer's buffer has no bound of its own


class KafkaWriter:
    """Writes to a topic. A retry may store a record twice, which nonces make harmless."""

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
        self._send_watermark(WatermarkRecord(int(time_ms)))

    def seal(self, until: int) -> None:
        self._send_watermark(WatermarkRecord(int(until) * 1000, end_of_log=True))

    def close(self) -> None:
        """Nothing is buffered, and the producer belongs to the process's pool."""

    def _scatter(self, values: Sequence[bytes], stamps_ms: Ints) -> None:
        layout = self._open_layout()
        # A fresh draw for each record: a sticky or round-robin choice follows the senders' order.
        drawn = np.frombuffer(os.urandom(4 * len(values)), np.uint32) % len(layout.partitions)
        records = zip(drawn.tolist(), stamps_ms.tolist(), values, strict=True)
        self._topic.send(layout, records, live=not self._replay, resend=True)

    def _send_watermark(self, watermark: WatermarkRecord) -> None:
        check_replay_watermark(watermark, replay=self._replay)
        # Checked once: a second try may find the end-of-log record of the first.
        layout = self._topic.retrying(self._open_layout, OUTAGE_SECONDS)
        records = [
            (partition, watermark.stamp_ms, watermark.encode()) for partition in layout.partitions
        ]
        send = partial(self._topic.send, layout, records, live=False, resend=True)
        self._topic.retrying(send, OUTAGE_SECONDS)

    def _open_layout(self) -> Layout:
        layout = self._topic.layout()
        if self._replay and (until := find_end_of_log(self._topic, layout)) is not None:
            raise ended_log(self._topic.address, until)
        return layout
