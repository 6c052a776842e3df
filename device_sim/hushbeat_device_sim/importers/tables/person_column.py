"""Finds the column that tells people apart, and unused columns that look as if they do."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from hushbeat_device_sim.importers.problems import printable
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.sheets import Row, cell, filled
from hushbeat_device_sim.importers.timestamps import Stamp

_SAMPLE_ROWS = 2000
# P017, sub-04, a UUID or a hash.
_CODE = re.compile(r"[A-Za-z]{1,12}[-_ ]?\d{2,}|[PS]\d|(?=.*[a-f])[\da-f-]{12,}")

Reading = tuple[Stamp, Row]


def find_person_column(
    header: Row, data: list[Row], columns: list[int], times: list[str], remarks: list[str]
) -> int | None:
    """The best named of `columns`, unless it only numbers the rows."""
    named = [i for i in columns if headers.person_rank(header[i]) and filled(data, i)]
    named.sort(key=lambda i: -headers.person_rank(header[i]))
    if named and headers.person_rank(header[named[0]]) >= headers.SURE_PERSON:
        return named[0]
    counts = {i: len(set(filled(data, i))) for i in named}
    unique = [i for i in named if counts[i] == len(data) > 1]
    if repeating := [i for i in named if i not in unique]:
        # A `study_id` that never changes names the study, if another column does change.
        return max(repeating, key=lambda i: counts[i] > 1 and "device" not in header[i].lower())
    if not unique:
        return None
    name = printable(header[unique[0]], 40)
    if len(set(times)) < len(times):
        remarks.append(
            f"Took the column {name!r} for persons, though it differs in every row. If it only "
            "numbers the rows, give --person-column another column, or none."
        )
        return unique[0]
    if len(data) < 3 or not _counts_up(filled(data, unique[0])):
        remarks.append(
            f"The column {name!r} differs in every row, so it was not taken for "
            "persons. If it does name them, give --person-column."
        )
    return None


def _counts_up(texts: list[str]) -> bool:
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 20]
    return len(numbers) == len(texts) and all(b == a + 1 for a, b in pairwise(numbers))


class RowSample:
    """A bounded sample from all through a table, since its head may show only the first person.

    Rows are chosen by their time, so that rows with the same time are kept or dropped together.
    """

    def __init__(self) -> None:
        self.readings: list[Reading] = []
        self._stride = 1

    def offer(self, stamp: Stamp, row: Row) -> None:
        if _time_hash(stamp) % self._stride == 0:
            self.readings.append((stamp, row))
            if len(self.readings) > _SAMPLE_ROWS:
                kept = [r for r in self.readings if _time_hash(r[0]) % (2 * self._stride) == 0]
                if _SAMPLE_ROWS / 4 < len(kept) < _SAMPLE_ROWS * 3 / 4:
                    self.readings, self._stride = kept, 2 * self._stride
                else:  # too few different times
                    del self.readings[::2]


def _time_hash(stamp: Stamp) -> int:
    return hash((stamp[0],)) >> 16


def unused_person_remark(
    header: Row, sample: list[Reading], columns: list[int], person: int | None
) -> str | None:
    """A note on those of `columns` that repeat as a column of persons would."""
    surely_named = person is not None and headers.person_rank(header[person]) >= headers.SURE_PERSON
    taken = [] if person is None else [person]
    clashes, reversals = _disorder(sample, taken)
    persons = len({cell(row, person) for _, row in sample}) if person is not None else 1
    suspects = []
    for column in columns:
        name, texts = header[column], [cell(row, column) for _, row in sample]
        values = set(texts) - {""}
        if not 1 < len(values) < len(texts) + bool(clashes) or any(map(_is_fraction, values)):
            continue
        numeric = all(text.lstrip("-").removesuffix(".0").isdecimal() for text in values)
        coded = all(map(_CODE.fullmatch, values)) and not headers.is_not_a_person(name)
        identifies = headers.is_identifier(name) or coded
        clashes_left, reversals_left = _disorder(sample, [*taken, column])
        separates = clashes_left * 10 < clashes
        if not (clashes or surely_named or len(values) == len(texts)):
            separates = reversals_left * 10 < reversals and not headers.is_not_a_person(name)
        if numeric and not identifies:  # a measure, such as steps, separates rows by chance
            runs = 1 + sum(a != b for a, b in pairwise(texts))
            at_once = max(Counter(stamp for stamp, _ in sample).values())
            few = len(values) * 2 <= len(texts) and (runs == len(values) or len(values) <= at_once)
            separates = separates and few
        if separates or (identifies and not surely_named and len(values) > persons):
            suspects.append((not identifies, column))
    if not suspects:
        return None
    names = [printable(header[i], 40) or str(i + 1) for _, i in sorted(suspects)[:3]]
    return (
        f"The column {' or '.join(map(repr, names))} repeats as if it named persons, but was not "
        f"used. If it does name them, give --person-column {names[0]!r}."
    )


def _is_fraction(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*", text))


def _disorder(sample: list[Reading], columns: list[int]) -> tuple[int, int]:
    """Among rows that agree in the columns: how often a time repeats, and turns back."""
    groups: dict[tuple[str, ...], list[Stamp]] = defaultdict(list)
    for stamp, row in sample:
        groups[tuple(cell(row, column) for column in columns)].append(stamp)
    clashes = sum(len(stamps) - len(set(stamps)) for stamps in groups.values())
    steps = [b[0] - a[0] for stamps in groups.values() for a, b in pairwise(stamps) if a[2] == b[2]]
    return clashes, min(sum(step < 0 for step in steps), sum(step > 0 for step in steps))
