"""What flows between the job's steps. Each holds many reports, and prints none of them."""

from dataclasses import dataclass, field

import numpy as np

from hushbeat_core.arrays import Bytes, Ints
from hushbeat_privacy.deadlines import SeriesKey

# A checked report keeps the fields that its batch does not fix, in this order.
NONCE_HEAD, COHORT, SYMBOLS = slice(0, 8), slice(16, 18), slice(18, None)


@dataclass(frozen=True)
class Batch:
    """Checked reports on one question and span, which arrived in one tier."""

    question: int
    span_start: int
    tier: int
    shard: int
    rows: Bytes = field(repr=False)


@dataclass(frozen=True)
class Sums:
    """Exact sums of some spans of one stream. A span may come in several parts."""

    stream: SeriesKey
    span_starts: Ints
    values: Ints = field(repr=False)  # spans by cohorts × features
    batches: Ints = field(repr=False)  # how many went into each span's row

    @classmethod
    def merged(cls, parts: "list[Sums]", since: int) -> "list[Sums]":
        """The parts as at most one, with a row for each span from `since` on."""
        if not parts:
            return []
        spans = np.concatenate([part.span_starts for part in parts])
        kept = spans >= since
        distinct, rows = np.unique(spans[kept], return_inverse=True)
        values = np.zeros((len(distinct), parts[0].values.shape[1]), np.int64)
        np.add.at(values, rows, np.concatenate([part.values for part in parts])[kept])
        batches = np.zeros(len(distinct), np.int64)
        np.add.at(batches, rows, np.concatenate([part.batches for part in parts])[kept])
        return [cls(parts[0].stream, distinct, values, batches)] if len(distinct) else []


@dataclass(frozen=True)
class Manifest:
    """The batches that one lane sent to a stream's spans, since its tick that ran to `after`."""

    reader_shard: int
    reader_shards: int
    after: int
    batches: dict[int, int] = field(repr=False)


@dataclass(frozen=True)
class Tick:
    """A stream's spans before `until` are due. Empty ones would otherwise never be released.

    Where lanes share out the log, each sends its own ticks with a manifest, and the slowest counts.
    """

    stream: SeriesKey
    until: int
    manifest: Manifest | None = None
