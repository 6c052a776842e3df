"""Any table with a time and a heart-rate column. With persons too, it is a `population`."""

from collections.abc import Sequence
from functools import lru_cache

from hushbeat_core.times import DAY
from hushbeat_device_sim.importers.batch import OTHER_MEASURE, Batch, parse_bpm, person_name
from hushbeat_device_sim.importers.formats import signal_table
from hushbeat_device_sim.importers.problems import (
    DamagedError,
    NotReadingsError,
    printable,
)
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.layout import Layout, find_layout
from hushbeat_device_sim.importers.tables.sheets import Row, Sheet, cell
from hushbeat_device_sim.importers.tables.signal_columns import column_key
from hushbeat_device_sim.importers.tables.unused_columns import (
    RowSample,
    column_remarks,
    constant_columns,
)

_LOWEST_WHOLE_BPM = 25


def read(splits: Sequence[Sheet], batch: Batch) -> None:
    try:
        sheet, layout = _first_layout(splits, batch)
    except NotReadingsError:
        if signal_table.read(splits, batch):
            return
        raise
    # Takeout writes its daily resting rates under the same header as its readings.
    if not sheet.source.chosen and headers.names_other_measure(sheet.source.stem):
        raise NotReadingsError("is named for another measure. Give it alone to read it.")
    if headers.names_other_measure(sheet.title):
        raise NotReadingsError("is named for another measure. Save it as CSV to read it.")
    batch.format = "table" if layout.person is None else "population"
    if layout.header_row > 0:
        batch.remarks.append(f"Rows taken for titles, above the header: {layout.header_row}.")
    if layout.person is not None and not batch.options.person_column:
        name = layout.header[layout.person]
        batch.person_column_guessed = name * (headers.person_rank(name) < headers.SURE_PERSON)
    if layout.averaged and layout.kind is None:
        signal_table.read_beside_heart_rates(sheet, layout.bpm, batch)
    read_rows(sheet, layout, batch)


def read_rows(sheet: Sheet, layout: Layout, batch: Batch) -> None:
    """The readings below the header. Formats that are plain tables underneath come here too."""
    batch.remarks += layout.remarks
    batch.utc = batch.utc or layout.time.says_utc(layout.header)
    batch.averaged = layout.averaged
    stamp_of = layout.time.parser(layout.header, batch)
    sample = (
        None
        if batch.options.person_column or not (layout.unused or batch.person_column_guessed)
        else RowSample()
    )
    width, person, unknown_zone = len(layout.header), "", ""
    labels = [(column_key(layout.header[i]), i) for i in layout.unused if layout.header[i]]
    labelled: dict[str, float] = {}  # each person's latest day, so that labels are read once a day
    row: Row = []
    for batch.line, row in sheet.below(layout.header_row):
        if len(row) > width and "".join(row[width:]).strip():
            # An unquoted separator, such as a decimal comma, has shifted the cells.
            batch.skip("more cells than the header has")
            continue
        if layout.kind is not None:
            is_heart_rate, is_average = _row_kind(cell(row, layout.kind), layout.any_measure)
            if not is_heart_rate:
                batch.skip(OTHER_MEASURE)
                continue
            batch.averaged = layout.averaged or is_average
        if layout.person is not None and not (person := person_name(cell(row, layout.person))):
            batch.skip("no person")
            continue
        stamp = stamp_of(row)
        if layout.zone and stamp:
            batch.row_zone = layout.zone.parse(zone := cell(row, layout.zone.column))
            if not (batch.row_zone or stamp[1]):
                unknown_zone = unknown_zone or zone
        batch.date_only = bool(stamp and stamp[0] % DAY == 0 and layout.time.lacks_clock(row))
        if sample and stamp:
            sample.offer(stamp, row)
        if labels and stamp and labelled.get(person) != (day := stamp[0] // DAY):
            labelled[person] = day
            batch.labels.offer(person, ((key, cell(row, i)) for key, i in labels))
        batch.add(stamp, parse_bpm(cell(row, layout.bpm)), person)

    if layout.zone and unknown_zone and not batch.options.timezone:
        batch.remarks.append(
            f"The column {printable(layout.header[layout.zone.column], 40)!r} holds zones that are "
            f"not understood, such as {printable(unknown_zone, 40)!r}. Give --timezone for them."
        )
    if sample:
        batch.remarks += column_remarks(layout, sample.readings)
        if layout.person is None:
            batch.constants = constant_columns(layout.header, sample.readings, layout.unused)
    if (
        sheet.ends_mid_line
        and layout.bpm == len(row) - 1
        and 0 < parse_bpm(row[-1]) < _LOWEST_WHOLE_BPM
    ):
        raise DamagedError(f"it seems to end in the middle of a number, in line {batch.line}")


def _first_layout(splits: Sequence[Sheet], batch: Batch) -> tuple[Sheet, Layout]:
    errors = []
    for sheet in splits:
        try:
            return sheet, find_layout(sheet, batch.options)
        except NotReadingsError as error:
            errors.append(error)
    raise errors[0]


@lru_cache(maxsize=4096)
def _row_kind(kind: str, any_measure: bool) -> tuple[bool, bool]:
    """Whether a row of this kind holds a heart rate, and whether that is an average.

    `any_measure` is for a column such as `value`, where the kind has to name the heart rate.
    """
    if any_measure or headers.mentions_heart_rate(kind):
        return headers.bpm_rank(kind) >= headers.AVERAGE, headers.is_summary(kind)
    return True, headers.is_summary(kind)
