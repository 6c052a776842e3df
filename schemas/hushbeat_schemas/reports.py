"""Reports in their Avro encoding (avro/report.v1.avsc), many at a time.

All reports of a plan have one size, so numpy reads and writes them as rows of bytes.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from hushbeat_core.arrays import Bytes, Ints
from hushbeat_schemas.locks import FINGERPRINT_BYTES, Lock
from hushbeat_schemas.prefixes import without_prefixes
from hushbeat_transport.log import MAX_RECORD_BYTES

TAG = b"R\x01"
COHORT, QUESTION, WINDOW, NONCE = slice(2, 4), 4, slice(5, 9), slice(9, 25)
LENGTH = 25  # Avro's length prefix of the symbols: twice their number, in one byte
SYMBOLS = slice(LENGTH + 1, -FINGERPRINT_BYTES)
_OVERHEAD = LENGTH + 1 + FINGERPRINT_BYTES


@dataclass(frozen=True)
class Fragment:
    """Bytes of a record that are no report of this plan."""

    record: int
    byte: int
    length: int
    reason: str


@dataclass(frozen=True)
class Unpacked:
    rows: Bytes = field(repr=False)
    records: Ints  # the record that each row came from
    bytes: Ints  # and where in it
    fragments: list[Fragment]


@dataclass(frozen=True)
class ReportCodec:
    fingerprint: bytes
    symbols: int

    @classmethod
    def of(cls, lock: Lock) -> "ReportCodec":
        return cls(bytes.fromhex(lock.fingerprint), lock.symbols)

    @property
    def size(self) -> int:
        return _OVERHEAD + self.symbols

    def encode(
        self, cohorts: Ints, question: int, window: int, nonces: Bytes, symbols: Bytes
    ) -> Bytes:
        """One row of bytes for each report."""
        head = TAG + bytes(2) + bytes([question]) + window.to_bytes(4) + bytes(16)
        blank = head + bytes([2 * self.symbols]) + bytes(self.symbols) + self.fingerprint
        rows = np.tile(np.frombuffer(blank, np.uint8), (len(cohorts), 1))
        rows[:, COHORT] = cohorts.astype(">u2").view(np.uint8).reshape(-1, 2)
        rows[:, NONCE] = nonces
        rows[:, SYMBOLS][:, : symbols.shape[1]] = symbols
        return rows

    def unpack(self, values: Sequence[bytes]) -> Unpacked:
        """Find this plan's reports in records that hold any number of them, and anything else."""
        lengths = np.fromiter(map(len, values), np.int64, len(values))
        whole = (lengths % self.size == 0) & (lengths > 0) & (lengths <= MAX_RECORD_BYTES)
        counts = np.where(whole, lengths // self.size, 0)
        joined = b"".join(values if whole.all() else compress(values, whole.tolist()))
        rows = np.frombuffer(joined, np.uint8).reshape(-1, self.size)
        records = np.repeat(np.arange(len(values)), counts)
        starts = (np.arange(len(rows)) - (np.cumsum(counts) - counts)[records]) * self.size
        ours = (
            (number(rows[:, :2]) == int.from_bytes(TAG))
            & (rows[:, LENGTH] == 2 * self.symbols)
            & (number(rows[:, -FINGERPRINT_BYTES:]) == int.from_bytes(self.fingerprint))
        )
        whole[records[~ours]] = False
        if whole.all():
            return Unpacked(rows, records, starts, [])
        found, places, fragments = self._search(values, np.flatnonzero(~whole).tolist())
        kept = whole[records]
        return Unpacked(
            np.vstack([rows[kept], np.frombuffer(found, np.uint8).reshape(-1, self.size)]),
            np.concatenate([records[kept], places[:, 0]]),
            np.concatenate([starts[kept], places[:, 1]]),
            fragments,
        )

    def _search(
        self, values: Sequence[bytes], damaged: list[int]
    ) -> tuple[bytes, Ints, list[Fragment]]:
        """Pick out reports by their two ends, so that a bad one costs none of its neighbours."""
        pattern = re.compile(
            b"%s.{%d}%s.{%d}%s"
            % (
                re.escape(TAG),
                LENGTH - len(TAG),
                re.escape(bytes([2 * self.symbols])),
                self.symbols,
                re.escape(self.fingerprint),
            ),
            re.DOTALL,
        )
        found, places, fragments = [], [], []
        for record in damaged:
            value, done = values[record], 0
            if not 0 < len(value) <= MAX_RECORD_BYTES:
                reason = "oversized" if value else "truncated"
                fragments.append(Fragment(record, 0, len(value), reason))
                continue
            for match in pattern.finditer(value):
                if match.start() > done:
                    fragments.extend(self._explain(value, record, done, match.start()))
                found.append(match.group())
                places.append((record, match.start()))
                done = match.end()
            fragments.extend(self._explain(value, record, done, len(value)))
        return b"".join(found), np.array(places, np.int64).reshape(-1, 2), fragments

    def _explain(self, value: bytes, record: int, start: int, stop: int) -> Iterator[Fragment]:
        for bounds in without_prefixes(value, start, stop, TAG):
            yield from self._classify(value, record, *bounds)

    def _classify(self, value: bytes, record: int, start: int, stop: int) -> Iterator[Fragment]:
        while start < stop:
            head = value[start : min(start + _OVERHEAD, stop)]
            size = _OVERHEAD + (head[LENGTH] // 2 if len(head) > LENGTH else 0)
            if not TAG.startswith(head[:2]):
                size, reason = stop - start, "foreign"
            elif start + size > stop:
                size, reason = stop - start, "truncated"
            elif value.endswith(self.fingerprint, start, start + size):
                reason = "oversized" if size > self.size else "truncated"
            elif (cut := value.find(TAG, start + 1, start + size)) > 0 and not (
                start + size == stop or value.startswith(TAG, start + size)
            ):
                size, reason = cut - start, "truncated"
            else:
                reason = "foreign"
            yield Fragment(record, start, size, reason)
            start += size


def number(columns: Bytes) -> np.ndarray:
    """Columns of bytes, read as one unsigned big-endian integer a row."""
    width = columns.shape[1]
    numbers: np.ndarray = columns.view(f">u{width}")[:, 0].astype(f"u{width}")
    return numbers
