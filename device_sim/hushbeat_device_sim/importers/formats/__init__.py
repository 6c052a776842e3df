"""One small module for each format. To add one, write `recognises` and `read` and list it here."""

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
    garmin_connect,
    garmin_labfront,
    google_fit,
    gpx,
    health_auto_export,
    huawei_health,
    mi_fit,
    mi_fitness,
    open_mhealth,
    polar_accesslink,
    polar_export,
    polar_flow,
    samsung,
    table,
    tcx,
    withings,
)
from hushbeat_device_sim.importers.problems import (
    NoHeartRateColumnError,
    NotReadingsError,
    OtherDataError,
    UnknownLayoutError,
)
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.tables.sheets import Sheet, text_sheets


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
    garmin_connect,
    huawei_health,
    polar_export,
    health_auto_export,
    apple_health,
    tcx,
    gpx,
)
_SHEET_FORMATS: tuple[_SheetFormat, ...] = (
    samsung,
    garmin_labfront,
    polar_flow,
    withings,
    mi_fit,
    mi_fitness,
    empatica_e4,
    fitabase,
)
_JSON = re.compile(r'^[\[{]\s*(["{\[\]}]|$)', re.MULTILINE)
_SQLITE_LOGS = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def file_format(source: Source) -> _FileFormat | None:
    """The vendor's format that the file is in, of those that are not tables."""
    return next((each for each in _FILE_FORMATS if each.recognises(source)), None)


def read_text_table(source: Source, batch: Batch) -> None:
    """Read a file that no other format claims as delimited text, or say why it is none."""
    start = source.head_text.lstrip()
    if not start:
        raise OtherDataError("is empty. Export or download it again.")
    if source.head.startswith(_OLD_EXCEL):
        raise NotReadingsError("is an old or encrypted Office file. Save it as xlsx or CSV.")
    if source.head.startswith(_SQLITE_LOGS):
        raise NotReadingsError(
            "holds a database's latest rows, which are read only from a folder. Unpack both files "
            "and give the database."
        )
    if start.startswith("<") and source.chosen:
        markup.refuse_entities(start)
    if start.startswith("<") and markup.root_name(source) == "ClinicalDocument":
        raise NotReadingsError(
            "is a clinical document, which is not read. In an Apple Health export, the other XML "
            "file has the readings."
        )
    if start.startswith("<") or _JSON.search(start[:1000]):
        raise UnknownLayoutError(
            "holds XML or JSON, but in no heart-rate format that Hushbeat knows, or cut short. "
            "Export it again, or save the readings as a table with a time and a heart-rate column."
        )
    try:
        read_sheet(text_sheets(source), batch)
    except NoHeartRateColumnError as error:
        if remark := source.encoding_remark:  # the header may have been decoded wrongly
            raise NotReadingsError(f"{error} {remark}") from None
        raise


def read_sheet(splits: Sequence[Sheet], batch: Batch) -> None:
    """Read a table, given the ways in which it may split into cells, the likeliest first."""
    batch.line_word = "row" if splits[0].typed else "line"
    for sheet in splits:
        for sheet_format in _SHEET_FORMATS:
            if sheet.head and sheet_format.recognises(sheet):
                sheet_format.read(sheet, batch)
                return
    table.read(splits, batch)
