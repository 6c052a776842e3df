"""An aggregator's own log of verified shares, which its job reads as any other.

It is a replay log, whose arrival times and watermarks the leader fixes. Appending a share again is
harmless: it arrives no earlier than the first, and the job counts it as a copy.
"""

import threading

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_privacy.secure.layout import Metadata
from hushbeat_privacy.secure.verification import Verified
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import ReportCodec
from hushbeat_schemas.v2.helper import Mark
from hushbeat_transport.log import Log, Writer

_RECORD_BYTES = 250_000


class ShareLog:
    """Any thread may call any method."""

    def __init__(self, log: Log, share_lock: Lock) -> None:
        self._log, self._codec = log, ReportCodec.of(share_lock)
        self._writer: Writer | None = None
        self._writing, self._marked_ms = threading.Lock(), 0

    def append(
        self, question: int, metadata: Metadata, arrivals_ms: Ints, verified: Verified
    ) -> None:
        """Returns once the accepted reports of a batch are durable."""
        accepted = verified.accepted
        pairs = np.column_stack([arrivals_ms[accepted], metadata.windows[accepted]])
        distinct, group_of_row = np.unique(pairs, axis=0, return_inverse=True)
        values, stamps, most = [], [], max(1, _RECORD_BYTES // self._codec.size)
        for group, (arrival_ms, window) in enumerate(distinct.tolist()):
            rows = np.flatnonzero(group_of_row == group)
            cohorts, identities = metadata.cohorts[accepted[rows]], verified.identities[rows]
            shares = self._codec.encode(
                cohorts, question, window, identities, verified.shares[rows]
            )
            for first in range(0, len(shares), most):
                values.append(shares[first : first + most].tobytes())
                stamps.append(arrival_ms)
        if values:
            with self._writing:
                self._open().append(values, stamps)

    def mark(self, mark: Mark) -> None:
        """Does nothing if the log is known to have come that far, or has ended."""
        with self._writing:
            if mark.clock_ms <= self._marked_ms:
                return
            if (state := self._log.state()) is None or state.sealed_until is None:
                if mark.sealed_until is None:
                    self._open().mark(mark.clock_ms)
                else:
                    self._open().seal(mark.sealed_until)
            self._marked_ms = mark.clock_ms

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _open(self) -> Writer:
        self._writer = self._writer or self._log.writer()
        return self._writer
