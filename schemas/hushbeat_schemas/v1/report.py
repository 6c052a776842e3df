"""Version 1 of the report in its Avro encoding (../avro/report.v1.avsc), many at a time.

All reports of a plan have one size, so numpy reads and writes them as rows of bytes.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bytes, Ints
from hushbeat_privacy.design import Design
from hushbeat_schemas.prefixes import without_prefixes

MAX_RECORD_BYTES = 1_000_000
TAG = b"R\x01"
COHORT, QUESTION, WINDOW, NONCE = slice(2, 4), 4, slice(5, 9), slice(9, 25)
# Then come Avro's length of the payload, the payload, and the lock's fingerprint.
LENGTH, _FINGERPRINT_BYTES = 25, 8


@dataclass(frozen=True)
class Fragment:
    """Bytes of a record that are no report of this plan."""

    record: int
    byte: int
    length: int
    reason: str


@dataclass(frozen=True)
class Reports:
    """Whole reports of one plan, a row of bytes each, and their fields."""

    rows: Bytes = field(repr=False)
    payload_bytes: int

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Ints) -> "Reports":
        return Reports(self.rows.take(rows, axis=0), self.payload_bytes)

    @property
    def cohorts(self) -> NDArray[np.uint16]:
        return _number(self.rows[:, COHORT])

    @property
    def questions(self) -> Bytes:
        return self.rows[:, QUESTION]

    @property
    def windows(self) -> Ints:
        """The start of each one's span in Unix seconds, divided by the length of a window."""
        return _number(self.rows[:, WINDOW]).astype(np.int64)

    @property
    def nonces(self) -> Bytes:
        return self.rows[:, NONCE]

    @property
    def payloads(self) -> Bytes:
        return self.rows[:, -_FINGERPRINT_BYTES - self.payload_bytes : -_FINGERPRINT_BYTES]


@dataclass(frozen=True)
class Unpacked:
    reports: Reports
    records: Ints  # the record that each row came from
    bytes: Ints  # and where in it
    fragments: list[Fragment]

    @property
    def rows(self) -> Bytes:
        return self.reports.rows


@dataclass(frozen=True)
class ReportCodec:
    fingerprint: bytes
    symbols: int  # bytes in every payload

    @classmethod
    def of(cls, lock: Design) -> "ReportCodec":
        return cls(bytes.fromhex(lock.fingerprint), lock.payload_bytes)

    @property
    def size(self) -> int:
        return LENGTH + len(self._length) + self.symbols + _FINGERPRINT_BYTES

    @cached_property
    def _length(self) -> bytes:
        """Avro writes twice the length, 7 bits a byte and the lowest first."""
        doubled = 2 * self.symbols
        *low, high = (doubled >> shift & 127 for shift in range(0, doubled.bit_length() or 1, 7))
        return bytes([*(part | 128 for part in low), high])

    def encode(
        self, cohorts: Ints, question: int, window: int, nonces: Bytes, symbols: Bytes
    ) -> Bytes:
        """One row of bytes for each report. `symbols` holds the payloads, which are padded."""
        head = TAG + bytes(2) + bytes([question]) + window.to_bytes(4) + bytes(16)
        blank = head + self._length + bytes(self.symbols) + self.fingerprint
        rows = np.tile(np.frombuffer(blank, np.uint8), (len(cohorts), 1))
        rows[:, COHORT] = cohorts.astype(">u2").view(np.uint8).reshape(-1, 2)
        rows[:, NONCE] = nonces
        self.fields(rows).payloads[:, : symbols.shape[1]] = symbols
        return rows

    def is_report(self, value: bytes) -> bool:
        """Whether it is exactly one of this plan's. For one value, far quicker than `unpack`."""
        return (
            len(value) == self.size
            and value.startswith(TAG)
            and value.startswith(self._length, LENGTH)
            and value.endswith(self.fingerprint)
        )

    def fields(self, rows: Bytes) -> Reports:
        """Rows that are known to be this plan's reports."""
        return Reports(rows, self.symbols)

    def unpack(self, values: Sequence[bytes]) -> Unpacked:
        """Find this plan's reports in records that hold any number of them, and anything else."""
        lengths = np.fromiter(map(len, values), np.int64, len(values))
        whole = (lengths % self.size == 0) & (lengths > 0) & (lengths <= MAX_RECORD_BYTES)
        counts = np.where(whole, lengths // self.size, 0)
        joined = b"".join(values if whole.all() else compress(values, whole.tolist()))
        rows = np.frombuffer(joined, np.uint8).reshape(-1, self.size)
        records = np.repeat(np.arange(len(values)), counts)
        starts = (np.arange(len(rows)) - (np.cumsum(counts) - counts)[records]) * self.size
        ours = (_number(rows[:, :2]) == int.from_bytes(TAG)) & (
            _number(rows[:, -_FINGERPRINT_BYTES:]) == int.from_bytes(self.fingerprint)
        )
        for place, byte in enumerate(self._length, start=LENGTH):
            ours &= rows[:, place] == byte
        whole[records[~ours]] = False
        if whole.all():
            return Unpacked(self.fields(rows), records, starts, [])
        found, places, fragments = self._search(values, np.flatnonzero(~whole).tolist())
        kept = whole[records]
        rescued = np.frombuffer(found, np.uint8).reshape(-1, self.size)
        return Unpacked(
            self.fields(np.vstack([rows[kept], rescued])),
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
                re.escape(self._length),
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
            head = value[start : min(start + LENGTH + 3, stop)]
            size = LENGTH + _payload_size(head[LENGTH:]) + _FINGERPRINT_BYTES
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


def _payload_size(length: bytes) -> int:
    """The size of a payload that starts with these bytes, its Avro length included."""
    doubled = 0
    for index, byte in enumerate(length):
        doubled |= (byte & 127) << 7 * index
        if byte < 128:
            return index + 1 + doubled // 2
    return len(length) + 1 + doubled // 2


def _number(columns: Bytes) -> np.ndarray:
    """Columns of bytes, read as one unsigned big-endian integer a row."""
    width = columns.shape[1]
    numbers: np.ndarray = columns.view(f">u{width}")[:, 0].astype(f"u{width}")
    return numbers
