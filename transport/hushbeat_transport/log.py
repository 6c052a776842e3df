"""What the job and the simulator need from a log, whether it is a Kafka topic or a folder.

The log has its own clock, which *watermark records* advance. The log stamps them like any other
record. A record's arrival time is the later of its own stamp and the latest watermark before it in
its partition, so nothing arrives behind a watermark.

A *live* log stamps records itself. A *replay* log holds a past span: its writer gives the stamps
and the watermarks, and finishes with an *end-of-log* record, a watermark for all time.

A *reader shard* is one reader's share of the partitions.

Every method raises `UnavailableError` when the broker or disk fails in a way that may pass.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from hushbeat_core.arrays import Ints
from hushbeat_core.errors import UserError
from hushbeat_schemas.v1.log_records import END_OF_TIME_MS as END_OF_TIME_MS


class DataLostError(UserError):
    """Retention removed records that the reader needs. The log is whole from `whole_from_ms`."""

    def __init__(self, message: str, whole_from_ms: int = 0) -> None:
        super().__init__(message)
        self.whole_from_ms = whole_from_ms


@dataclass(frozen=True)
class LogState:
    replay: bool
    partitions: int
    oldest_ms: int | None  # the stamp of the oldest record or watermark that it still holds
    sealed_until: int | None  # Unix seconds at which the span ends, once the log has ended


@dataclass(frozen=True)
class Records:
    """Consecutive records of one partition, without the watermarks among them."""

    partition: int
    offsets: Ints
    arrivals_ms: Ints
    values: list[bytes] = field(repr=False)


@dataclass(frozen=True)
class Position:
    offset: int  # of the next record to read
    clock_ms: int  # the latest watermark read


@dataclass(frozen=True)
class Cursor:
    """How far a reader has come. A reader opened on it goes on exactly where this one stood.

    A reader takes the partitions whose number is `reader_shard` modulo `reader_shards`, those added
    later too. One without a position starts at its first record stamped `since_ms` or later.
    """

    since_ms: int
    reader_shard: int = 0
    reader_shards: int = 1
    positions: Mapping[int, Position] = field(default_factory=dict)
    # The reader shard's records that arrived before this have all been read. It never goes back.
    clock_ms: int = 0
    sealed_until: int | None = None  # set at the end of the log, with the clock at END_OF_TIME_MS


@dataclass(frozen=True)
class Rejection:
    """Why bytes were set aside, and where they are. Never the bytes: they may be anything."""

    reason: str
    partition: int
    offset: int
    byte: int  # where in the record they start
    length: int
    arrival_ms: int


@dataclass(frozen=True)
class Claim:
    log_id: str  # random, fixed by the log's first claim of any plan
    store_id: str  # the first store to claim the log for this plan
    released_until: int  # that store has held every node due by this time, in Unix seconds


class Reader(Protocol):
    @property
    def cursor(self) -> Cursor: ...

    def read(self, max_bytes: int, timeout: float) -> list[Records]:
        """Read until about `max_bytes`, the end of the log, or `timeout` seconds have passed.

        At the end of the log with nothing read, it waits for a record or a watermark. The cursor
        moves only when this returns, and its clock only after a fresh look for new partitions.
        Raises `DataLostError` if records at or after the cursor may have been removed.
        """

    def mark(self) -> None:
        """Append a watermark to each partition of the reader shard. For live logs only."""

    def lag(self) -> int:
        """About how many records are still to read. Zero at the end of the log."""

    def close(self) -> None: ...


class Writer(Protocol):
    def append(self, values: Sequence[bytes], arrivals_ms: Sequence[int] | None = None) -> None:
        """Return once the log has acknowledged every record. Replay logs need arrival times."""

    def mark(self, time_ms: int) -> None:
        """Append a watermark to every partition of a replay log."""

    def seal(self, until: int) -> None:
        """End a replay log whose span runs to `until`, in Unix seconds."""

    def close(self) -> None: ...


class Log(Protocol):
    """An address and its settings. It pickles, holding no connection and no secret."""

    @property
    def address(self) -> str: ...

    def state(self) -> LogState | None:
        """None if the log does not exist yet."""

    def prepare(self, *, replay: bool, keep_seconds: int) -> LogState:
        """Create the log if it is missing; refuse one of the other kind or with wrong settings.

        `keep_seconds` is the least retention with which a restart can rebuild its sums.
        """

    def writer(self) -> Writer:
        """Refuses a replay log that has ended."""

    def reader(self, cursor: Cursor) -> Reader: ...

    def claim(self, fingerprint: str, store_id: str) -> Claim:
        """Claim the log for a plan, and return the first claim, which may be another store's."""

    def note_released(self, fingerprint: str, until: int) -> None:
        """Advance the claim's `released_until`, which shows up a store restored from a backup."""

    def set_aside(self, rejections: Sequence[Rejection]) -> None:
        """Add to the bounded dead-letter place beside the log."""

    def rejections(self) -> list[Rejection]:
        """What the dead-letter place holds, oldest first, each position once."""
