"""From paths to readings: recognise each file by its content and hand it to its reader."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import IO

from hushbeat_device_sim.importers import archives, formats
from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.dates import ORDERS
from hushbeat_device_sim.importers.options import ReadOptions
from hushbeat_device_sim.importers.problems import NotReadingsError, printable
from hushbeat_device_sim.importers.readings import Readings
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.tally import Tally
from hushbeat_device_sim.importers.workbooks import worksheets
from hushbeat_device_sim.importers.zones import find_zone
from hushbeat_privacy.errors import UserError

_NO_OPTIONS = ReadOptions()


def read_readings(paths: Sequence[Path], options: ReadOptions = _NO_OPTIONS) -> Readings:
    """Every distinct reading in these files, folders and archives.

    Readings that name no person belong to one person for each path. A path without any reading
    raises `UserError`, as does a damaged or ambiguous file anywhere under it.
    """
    if not paths:
        raise UserError("There is no file to read. Name an export, a table or a folder.")
    if options.date_order not in (None, *ORDERS):
        raise UserError(f"--date-order {options.date_order!r} is unknown. Give dmy, mdy or ymd.")
    zone = find_zone(options.timezone) if options.timezone else None
    tally = Tally()
    for path in dict.fromkeys(map(Path, paths)):
        loader = _Loader(str(path), tally, partial(Batch, options, zone))
        archives.visit(path, loader)
        loader.require_readings()
    return tally.readings()


class _Loader:
    """Reads all that lies under one path."""

    def __init__(self, owner: str, tally: Tally, new_batch: Callable[[], Batch]) -> None:
        self._owner = owner
        self._tally = tally
        self._new_batch = new_batch
        self._readings = 0
        self._fruitless: list[str] = []

    def file(self, source: Source) -> None:
        self._read(source.name, partial(formats.read_file, source))

    def workbook(self, source: Source, content: IO[bytes]) -> None:
        for sheet in worksheets(source, content):
            self._read(sheet.name, partial(formats.read_sheet, [sheet]))

    def passed_over(self, name: str, why: str) -> None:
        self._fruitless.append(f"{printable(name)} {why}.")
        self._tally.remark(name, f"Passed over: {why}.")

    def require_readings(self) -> None:
        if self._readings:
            return
        if len(self._fruitless) == 1:
            raise UserError(self._fruitless[0])
        owner = printable(self._owner)
        if not self._fruitless:
            raise UserError(f"{owner} is empty. Give a folder or archive that holds an export.")
        raise UserError(
            f"{owner} has no heart-rate readings in any of its {len(self._fruitless):,} files or "
            f"sheets. For example, {self._fruitless[0]}"
        )

    def _read(self, name: str, read: Callable[[Batch], None]) -> None:
        batch = self._new_batch()
        try:
            read(batch)
        except NotReadingsError as error:
            why = str(error)
        else:
            if count := self._tally.add(batch, name, self._owner):
                self._readings += count
                return
            why = _why_empty(batch)
        self._fruitless.append(f"{printable(name)} {why}")
        self._tally.remark(name, "Passed over: no heart-rate readings.")


def _why_empty(batch: Batch) -> str:
    start = f"holds no heart-rate readings (format: {batch.format})"
    if not batch.skipped:
        return f"{start}. Export it again with heart rate included."
    reason, count = batch.skipped.most_common(1)[0]
    line = batch.first_skipped_line[reason]
    return (
        f"{start}. In {count:,} row{'s' * (count > 1)}{f', from line {line}' if line else ''}: "
        f"{reason}. Mend those rows, or export it again with heart rate included."
    )
