"""Version 1 of the records that a log keeps besides reports. Their Avro schemas are in ../avro."""

import struct
from typing import NamedTuple, Self

END_OF_TIME_MS = 2**32 * 1000  # later than any time that a record can state

# The first bytes of each kind of record: a letter, then the version.
CLAIM_MAGIC = b"C\x01"
REJECTION_MAGIC = b"X\x01"
_WATERMARK_MAGIC = b"M\x01"

_WATERMARK = struct.Struct(">2sBQ")
WATERMARK_BYTES = _WATERMARK.size


class WatermarkRecord(NamedTuple):
    """Says that no later record of its partition arrived before it (mark.v1.avsc).

    With `end_of_log`, no record follows at all, and `time_ms` is where the log's span ends.
    """

    time_ms: int
    end_of_log: bool = False

    def encode(self) -> bytes:
        return _WATERMARK.pack(_WATERMARK_MAGIC, self.end_of_log, self.time_ms)

    @classmethod
    def decode(cls, value: bytes) -> Self | None:
        """None for any other value."""
        if len(value) != WATERMARK_BYTES:
            return None
        magic, end_of_log, time_ms = _WATERMARK.unpack(value)
        if magic != _WATERMARK_MAGIC or end_of_log > 1 or time_ms >= END_OF_TIME_MS:
            return None
        return cls(time_ms, bool(end_of_log))

    @property
    def stamp_ms(self) -> int:
        """Its stamp in a replay log. The end is stamped last, so a search by any time finds it."""
        return END_OF_TIME_MS if self.end_of_log else self.time_ms
