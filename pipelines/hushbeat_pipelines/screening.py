"""Finding the reports in records, and the faults that need no look inside a payload.

What becomes of a report here depends on its own bytes and arrival time, and on nothing else.
"""

import logging
from collections import Counter

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_core.errors import UserError
from hushbeat_pipelines import metrics
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import ReportCodec
from hushbeat_transport.log import Log, Records, Rejection

# A flood of bad records is counted in full, and only sampled for the dead letters.
MAX_REJECTIONS_AT_ONCE = 10_000
_LOGGER = logging.getLogger(__name__)


class Screened:
    """The reports in some records, for a store whose periods run from `since` to `stop`."""

    def __init__(self, records: Records, lock: Lock, since: int, stop: int) -> None:
        time, codec = lock.plan.time, ReportCodec.of(lock)
        self._records, self._size = records, codec.size
        self._unpacked = codec.unpack(records.values)
        self.reports = reports = self._unpacked.reports
        self.starts = starts = time.window_start(reports.windows)
        self.arrivals_ms = records.arrivals_ms[self._unpacked.records]
        arrivals = self.arrivals_ms // 1000
        lengths = [lock.span_seconds(number) for number in range(len(lock.questions))]
        spans = np.take(lengths, reports.questions, mode="clip")
        self.revisions = np.searchsorted(time.delays, arrivals - starts - spans, side="right")
        self.late = self.revisions == len(time.delays)

        fragments = self._unpacked.fragments
        self.rejected = Counter(fragment.reason for fragment in fragments)
        self._places = [(f.reason, f.record, f.byte, f.length) for f in fragments]
        self._sound = np.ones(len(reports), np.bool_)
        faults = {
            "out-of-alphabet": (reports.questions >= len(lock.questions))
            | (reports.cohorts >= len(lock.plan.cohorts))
            | ((starts - time.origin) % spans != 0),
            "future-dated": arrivals < starts - time.lead,
            "out-of-span": (starts < time.origin)
            | ((starts < since) & ~self.late)
            | (starts >= stop),
        }
        for reason, fault in faults.items():
            self.reject(reason, np.flatnonzero(fault))

    def __len__(self) -> int:
        """Reports, good or bad."""
        return len(self.reports) + len(self._unpacked.fragments)

    def reject(self, reason: str, rows: Ints) -> None:
        """A report keeps the first reason that it is given."""
        rows = rows[self._sound[rows]]
        self._sound[rows] = False
        self.rejected[reason] += len(rows)
        self._places += [
            (reason, int(self._unpacked.records[row]), int(self._unpacked.bytes[row]), self._size)
            for row in rows[:MAX_REJECTIONS_AT_ONCE]
        ]

    def wanted(self, resume_from: int) -> Ints:
        """Periods before `resume_from` are released in full, so an earlier run counted theirs."""
        return np.flatnonzero(self._sound & ~self.late & (self.starts >= resume_from))

    @property
    def too_late(self) -> int:
        return int(np.count_nonzero(self._sound & self.late))

    @property
    def rejections(self) -> list[Rejection]:
        partition, offsets = self._records.partition, self._records.offsets
        return [
            Rejection(
                why, partition, int(offsets[i]), byte, size, int(self._records.arrivals_ms[i])
            )
            for why, i, byte, size in self._places[:MAX_REJECTIONS_AT_ONCE]
        ]

    def account_for(self, log: Log) -> None:
        """Count what will not be summed, and set the bad records aside."""
        metrics.count("too_late", self.too_late)
        for reason, count in self.rejected.items():
            metrics.count("rejected", count, reason)
        if rejections := self.rejections:
            try:
                log.set_aside(rejections)
            except UserError as error:
                _LOGGER.warning("Bad records were counted, but could not be set aside. %s", error)
