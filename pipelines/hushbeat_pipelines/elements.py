"""What flows between the job's steps. Each holds many reports, and prints none of them."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_privacy.deadlines import SeriesKey
from hushbeat_privacy.roles import Aggregator, Contributions, ExactSums
from hushbeat_transport.log import Cursor, Records


@dataclass(frozen=True)
class LogChunk:
    """One read of the log by one reader shard."""

    number: int  # each shard numbers its chunks from 0
    records: list[Records] = field(repr=False)
    cursor: Cursor  # where the read ended

    @property
    def nbytes(self) -> int:
        return sum(sum(map(len, part.values)) for part in self.records)


@dataclass(frozen=True)
class ReportBatch:
    """Checked reports on one question and span, which arrived in time for one revision."""

    question: int
    span_start: int
    shard: int  # copies of a report share it
    arrived_in: int  # that revision
    # The revisions whose sums it is still to enter: its own to be counted, later ones to expose
    # its copies.
    revisions: range
    contributions: Contributions = field(repr=False)

    @property
    def nbytes(self) -> int:
        return self.contributions.nbytes


@dataclass(frozen=True)
class ChunkReceipt:
    """Says that a chunk was checked, and how many batches it sent to each series and span."""

    number: int
    cursor: Cursor
    batches: Counter[tuple[SeriesKey, int]] = field(repr=False)


@dataclass(frozen=True)
class SpanSums:
    """Exact sums of some spans of one series. A span may come in several parts."""

    series: SeriesKey
    span_starts: Ints
    values: ExactSums = field(repr=False)
    batches: Ints = field(repr=False)  # how many went into each span's row

    @classmethod
    def merged(
        cls, parts: "list[SpanSums]", since: int, aggregator: Aggregator
    ) -> "list[SpanSums]":
        """The parts as at most one, with a row for each span from `since` on."""
        spans = np.concatenate([np.zeros(0, np.int64), *(part.span_starts for part in parts)])
        kept = spans >= since
        if not kept.any():
            return []
        distinct, groups = np.unique(spans[kept], return_inverse=True)
        values = np.concatenate([part.values for part in parts])[kept]
        batches = np.bincount(groups, np.concatenate([part.batches for part in parts])[kept])
        merged = aggregator.merge(values, groups, len(distinct))
        return [cls(parts[0].series, distinct, merged, batches.astype(np.int64))]


@dataclass(frozen=True)
class ReleaseTrigger:
    """A series' spans in [since, until) are due. Empty ones would otherwise never be released."""

    series: SeriesKey
    since: int
    until: int
    number: int = 0  # a series' triggers are taken in this order, with none left out
    # By span, the batches sent since the trigger before. None where no runner can lose any.
    batches: dict[int, int] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Released:
    """A question and revision, and the time up to which they are now in the store."""

    stream: SeriesKey
    until: int
