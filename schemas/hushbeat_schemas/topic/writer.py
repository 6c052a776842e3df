"""Appending to a topic so that nothing but the value can follow a device."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from hushbeat_privacy.errors import UserError
from hushbeat_schemas.marks import Mark, check_replay_mark, writer_stamps
from hushbeat_schemas.refusals import sealed_log
from hushbeat_schemas.topic.batches import build_batches
from hushbeat_schemas.topic.client import Layout, TopicClient
from hushbeat_schemas.topic.connection import TransientError
from hushbeat_schemas.topic.seals import find_seal

# The stored batch keeps the producer's timestamp beside the broker's, so it must say nothing.
LIVE_STAMP_MS = 0
BATCH_BYTES = 256 << 10
_OUTAGE_SECONDS = 60


def deliver(
    client: TopicClient, layout: Layout | None, batches: dict[int, bytes], *, live: bool
) -> None:
    """Send a batch to each partition. Only what is not acknowledged stays in `batches`."""
    for partition, appended in client.produce(layout or client.layout(), dict(batches)):
        del batches[partition]
        if live and appended.stamp_ms < 0:
            raise UserError(
                f"{client.address} no longer stamps its records. Set the topic's "
                "message.timestamp.type back to LogAppendTime."
            )


class KafkaWriter:
    """A retry may store a batch twice, which the reports' nonces make harmless."""

    def __init__(self, client: TopicClient, *, replay: bool, batch_bytes: int) -> None:
        self._client = client
        self._replay = replay
        self._batch_bytes = batch_bytes

    def append(self, values: Sequence[bytes], arrivals_ms: Sequence[int] | None = None) -> None:
        stamps_ms = writer_stamps(len(values), arrivals_ms, replay=self._replay)
        if not len(values):
            return
        if stamps_ms is None:
            stamps_ms = np.full(len(values), LIVE_STAMP_MS)
        layout = self._client.retrying(self._open_layout, _OUTAGE_SECONDS)
        # A fresh draw for each record: a sticky or round-robin choice follows the senders' order.
        drawn = np.frombuffer(os.urandom(4 * len(values)), np.uint32) % len(layout.partitions)
        shares = {}
        for partition in layout.partitions:
            chosen = np.flatnonzero(drawn == partition)
            shares[partition] = zip(
                stamps_ms[chosen].tolist(), map(values.__getitem__, chosen.tolist()), strict=True
            )
        self._send(layout, shares)

    def mark(self, time_ms: int) -> None:
        self._mark_all(Mark(int(time_ms)))

    def seal(self, until: int) -> None:
        self._mark_all(Mark(int(until) * 1000, seal=True))

    def close(self) -> None:
        """Nothing is buffered, and connections belong to the process's pool."""

    def _mark_all(self, mark: Mark) -> None:
        check_replay_mark(mark, replay=self._replay)
        layout = self._client.retrying(self._open_layout, _OUTAGE_SECONDS)
        self._send(layout, {p: [(mark.stamp_ms, mark.encode())] for p in layout.partitions})

    def _open_layout(self) -> Layout:
        layout = self._client.layout()
        if self._replay and (until := find_seal(self._client, layout)) is not None:
            raise sealed_log(self._client.address, until)
        return layout

    def _send(self, layout: Layout, shares: Mapping[int, Iterable[tuple[int, bytes]]]) -> None:
        queues = {p: build_batches(share, self._batch_bytes) for p, share in shares.items()}
        while batches := {p: batch for p, queue in queues.items() if (batch := next(queue, None))}:
            try:
                deliver(self._client, layout, batches, live=not self._replay)
            except TransientError:
                again = partial(deliver, self._client, None, batches, live=not self._replay)
                self._client.retrying(again, _OUTAGE_SECONDS)
                layout = self._client.retrying(self._client.layout, _OUTAGE_SECONDS)
