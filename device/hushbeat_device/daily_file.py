"""The one file in which a device keeps anything that it has measured, readable by its owner alone.

Nothing in it decides whether or when a device reports, so a file that is lost or damaged is empty.
"""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from hushbeat_core.arrays import Floats
from hushbeat_core.files import atomic_write, sync_folder
from hushbeat_privacy.measurements import Measurement

_log = logging.getLogger(__name__)

Tally = tuple[FiniteFloat, Annotated[int, Field(ge=1, lt=2**53)]]  # a number, of so many readings


class DailyRecord(BaseModel):
    format: Literal[1] = 1
    consent: str  # the ledger's `Account.consent` when it was written
    days: dict[str, dict[int, Tally]] = {}  # daily values, by `Measurement.daily_key` and day
    readings: dict[str, dict[int, Tally]] = {}  # sums of once-a-day signals, by name and Unix time

    def earlier_days(self, measurements: Iterable[Measurement], start: int) -> dict[str, Floats]:
        """The daily values before a span, as `Observations` holds them."""
        found = {}
        for one in sorted(measurements, key=lambda one: one.baseline_days):
            if one.baseline_days:
                values = {day: tally[0] for day, tally in self.days.get(one.daily_key, {}).items()}
                days = one.baseline_days_of(start)
                found[one.daily_key] = np.array([[values.get(day, np.nan) for day in days]])
        return found


class DailyFile:
    """Load and save it inside a transaction of the ledger, which makes processes take turns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._draft = Path(f"{path}-draft")
        self._on_disk: bytes | None = None  # None if it could not be read
        self._warned = False

    def load(self, consent: str) -> DailyRecord:
        """What it holds, unless that was saved before a withdrawal or beside another ledger."""
        try:
            self._on_disk = self.path.read_bytes()
            record = DailyRecord.model_validate_json(self._on_disk)
            if record.consent == consent:
                return record
            self.erase()
        except FileNotFoundError:
            self._on_disk = b""
        except OSError as error:
            self._on_disk = None
            self._warn(error.strerror)
        except ValidationError:
            self._warn("it is damaged")
        return DailyRecord(consent=consent)

    def save(self, record: DailyRecord) -> None:
        """Replace what `load` found. A file that could not be read is left for the next try."""
        text = record.model_dump_json().encode() if record.days or record.readings else b""
        if self._on_disk in (None, text):
            return
        try:
            if text:
                self._draft.unlink(missing_ok=True)
                self._draft.touch(0o600)
                with atomic_write(self.path, draft_name=self._draft.name) as file:
                    file.write(text)
            else:
                self.erase()
            self._on_disk = text
        except OSError as error:
            self._warn(error.strerror)

    def erase(self) -> None:
        """Overwrite it and remove it, with any draft that a crash left. Raises `OSError`."""
        for path in filter(Path.is_file, (self.path, self._draft)):
            # A full disk may refuse even this, and the file must go all the same.
            with suppress(OSError), path.open("r+b") as file:
                file.write(bytes(path.stat().st_size))
                file.flush()
                os.fsync(file.fileno())
            path.unlink(missing_ok=True)
            sync_folder(path.parent)
        self._on_disk = b""

    def _warn(self, cause: str | None) -> None:
        if not self._warned:
            _log.warning(
                "Cannot use the daily values in %s: %s. Reports go on, perhaps with no baseline.",
                self.path,
                cause,
            )
        self._warned = True
