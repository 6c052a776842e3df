"""One small module a format. To add one, write `recognises` and `read` and list it here."""

import re
from collections.abc import Sequence
from typing import Protocol

from hushbeat_device_sim.importers import markup
from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.formats import (
    apple_health,
    empatica_e4,
    fhir,
    fit,
    fitabase,
    fitbit_api,
    fitbit_takeout,
    garmin_labfront,
    google_fit,
    gpx,
    open_mhealth,
    polar_accesslink,
    polar_flow,
    samsung,
    table,
    tcx,
    withings,
)
from hushbeat_device_sim.importers.problems import NotReadingsError
from hushbeat_device_sim.importers.sheets import Sheet, text_sheets
from hushbeat_device_sim.importers.source import Source


class _FileFormat(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source, batch: Batch) -> None: ...


class _SheetFormat(Protocol):
    def recognises(self, sheet: Sheet) -> bool: ...

    def read(self, sheet: Sheet, batch: Batch) -> None: ...


_FILE_FORMATS: tuple[_FileFormat, ...] = (
    fit,
    fitbit_api,
    fitbit_takeout,
    google_fit,
    polar_accesslink,
    fhir,
    open_mhealth,
    apple_health,
    tcx,
    gpx,
)
_SHEET_FORMATS: tuple[_SheetFormat, ...] = (
    samsung,
    garmin_labfront,
    polar_flow,
    withings,
    empatica_e4,
    fitabase,
)
_JSON = re.compile(r'^[\[{]\s*(["{\[\]}]|$)', re.MULTILINE)
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read_file(source: Source, batch: Batch) -> None:
    for file_format in _FILE_FORMATS:
        if file_format.recognises(source):
            file_format.read(source, batch)
            return
    start = source.head_text.lstrip()
    if not start:
        raise NotReadingsError("is empty. Export or download it again.")
    if source.head.startswith(_OLD_EXCEL):
        raise NotReadingsError("is an old or encrypted Office file. Save it as xlsx or CSV.")
    if start.startswith("<") and source.chosen:
        markup.refuse_entities(start)
    if start.startswith("<") or _JSON.search(start[:1000]):
        raise NotReadingsError(
            "holds XML or JSON, but in no heart-rate format that Hushbeat knows, or cut short. "
            "Export it again, or save the readings as a table with a time and a heart-rate column."
        )
    read_sheet(text_sheets(source), batch)


def read_sheet(splits: Sequence[Sheet], batch: Batch) -> None:
    """Read a table, given the ways in which it may split into cells, the likeliest first."""
    for sheet in splits:
        for sheet_format in _SHEET_FORMATS:
            if sheet.head and sheet_format.recognises(sheet):
                sheet_format.read(sheet, batch)
                return
    table.read(splits, batch)
