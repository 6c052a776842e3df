"""FIT files: activities, a chest strap's stored beats, and all-day monitoring."""

from collections.abc import Iterator
from typing import Any

import fitdecode

from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.problems import DamagedError, FileError
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.timestamps import Stamp

Fields = dict[str, Any]

_FIT_EPOCH = 631_065_600
_FIRST_REAL_TIME = 0x10000000  # below this, a device counts seconds since it was switched on
_TICKS_PER_SECOND = 1024


def recognises(source: Source) -> bool:
    return source.head[8:12] == b".FIT" and source.head[0] < 32


def read(source: Source, batch: Batch) -> None:
    batch.format = "fit_activity"
    monitor, strap = _Monitor(), _Strap()
    clock_unset = False
    for name, fields in _messages(source, batch):
        if name == "record" and "heart_rate" in fields:
            time = _number(fields.get("timestamp"))
            clock_unset |= time is not None and time < _FIRST_REAL_TIME
            _add(batch, time, fields["heart_rate"])
        elif name == "hr":
            for beat, bpm in strap.beats(fields):
                _add(batch, beat, bpm)
        elif name == "monitoring":
            batch.format = "fit_monitoring"
            time = monitor.time(fields)
            if "heart_rate" in fields:
                _add(batch, time, fields["heart_rate"])
        elif name == "monitoring_info" and monitor.latest is None:
            monitor.time(fields)
        elif name == "file_id":
            monitor = _Monitor()
    if clock_unset:
        batch.remarks.append("The device's clock was not set, so the dates mean nothing.")


class _Monitor:
    """Most monitoring messages carry only their time's low 16 bits."""

    def __init__(self) -> None:
        self.latest: int | None = None

    def time(self, fields: Fields) -> int | None:
        whole, low = _number(fields.get("timestamp")), _number(fields.get("timestamp_16"))
        if whole is not None:
            self.latest = whole
        elif low is not None and self.latest is not None:
            self.latest += (low - self.latest) & 0xFFFF
        return self.latest


class _Strap:
    """Times a chest strap's beats. One message gives the clock time; later ones, 12-bit ticks."""

    def __init__(self) -> None:
        self._time_of_tick_zero: float | None = None
        self._tick = 0

    def beats(self, fields: Fields) -> Iterator[tuple[float | None, Any]]:
        ticks = [
            tick for tick in _several(fields.get("event_timestamp")) if _number(tick) is not None
        ]
        time = _number(fields.get("timestamp"))
        if ticks:
            self._tick = ticks[-1]
            if time is not None:
                fraction = (_number(fields.get("fractional_timestamp")) or 0) / 32_768
                self._time_of_tick_zero = time + fraction - ticks[0] / _TICKS_PER_SECOND
        rates = _several(fields.get("filtered_bpm"))
        packed = bytes((_number(b) or 0) & 0xFF for b in _several(fields.get("event_timestamp_12")))
        bits = int.from_bytes(packed, "little")
        for beat in range(min(len(rates), len(packed) * 8 // 12)):
            if rates[beat] is not None:  # else padding
                self._tick += ((bits >> 12 * beat) - self._tick) & 0xFFF
            ticks.append(self._tick)
        for beat, bpm in enumerate(rates):
            if self._time_of_tick_zero is None or beat >= len(ticks):
                yield None, bpm
            else:
                yield self._time_of_tick_zero + ticks[beat] / _TICKS_PER_SECOND, bpm


def _messages(source: Source, batch: Batch) -> Iterator[tuple[str, Fields]]:
    """Each message's name and raw fields, through all the files chained in this one."""
    frames = iter(
        fitdecode.FitReader(
            source,
            processor=None,
            check_crc=fitdecode.CrcCheck.RAISE,
            error_handling=fitdecode.ErrorHandling.IGNORE,
        )
    )
    between_files = False
    while True:
        try:
            frame = next(frames, None)
        except FileError:
            raise
        except fitdecode.FitCRCError:
            raise DamagedError("its checksum is wrong") from None
        except Exception as error:  # on damaged input fitdecode raises far more than its own
            if (
                between_files
                and isinstance(error, fitdecode.FitHeaderError)
                and "not a FIT" in str(error)
            ):
                batch.remarks.append("What follows the last whole FIT file is not FIT data.")
                return
            raise DamagedError("its FIT messages break off") from None
        if frame is None:
            return
        between_files = frame.frame_type == fitdecode.FIT_FRAME_CRC
        if frame.frame_type == fitdecode.FIT_FRAME_DATA:
            yield frame.name, {f.name: f.raw_value for f in frame.fields if _is_stored(f)}


def _is_stored(field: Any) -> bool:
    """Leaves out apps' own fields and those that fitdecode derives, but for a header's time."""
    return not field.field_def.is_dev if field.field_def else field.name == "timestamp"


def _add(batch: Batch, time: float | None, bpm: Any) -> None:
    stamp: Stamp | None = None if time is None else (time + _FIT_EPOCH, True, None)
    batch.add(stamp, _number(bpm) or 0)  # fitdecode gives None for 255


def _number(value: Any) -> int | None:
    return value if isinstance(value, int) else None


def _several(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return value if isinstance(value, tuple) else (value,)
