"""Notes on columns that were left unused, and look as if they change what a table means."""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import median

from hushbeat_device_sim.importers.problems import printable
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.layout import Layout
from hushbeat_device_sim.importers.tables.sheets import Row, cell
from hushbeat_device_sim.importers.timestamps import Stamp

_SAMPLE_ROWS = 2000
# P017, sub-04, a UUID or a hash.
_CODE = re.compile(r"[A-Za-z]{1,12}[-_ ]?\d{2,}|[PS]\d|(?=.*[a-f])[\da-f-]{12,}")
_LONG_PAUSE = 30
"""A pause of this many usual gaps parts one recording from the next."""

Reading = tuple[Stamp, Row]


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


def column_remarks(layout: Layout, sample: list[Reading]) -> list[str]:
    header, person = layout.header, layout.person
    taken = [] if person is None else [person]
    clashes, reversals = _disorder(sample, taken)
    suspects = [
        i for i in layout.unused if _repeats_like_persons(layout, sample, i, clashes, reversals)
    ]
    row_keys = [i for i in suspects if len({cell(row, i) for _, row in sample}) == len(sample)]
    suspects.sort(key=lambda i: (not headers.is_identifier(header[i]), i in row_keys))
    if suspects and _names_persons_surely(layout):
        return [
            f"The column {_name(header, suspects[0])} tells apart rows of the same person and "
            "time. If those are different people, give --person-column a column that is unique "
            "to each."
        ]
    if suspects:
        names = [_name(header, i) for i in suspects[:3]]
        return [
            f"The column {' or '.join(names)} repeats as if it named persons, but was not used. "
            f"If it does name them, give --person-column {names[0]}."
        ]
    if clashes * 4 > len(sample):
        for column in layout.unused:
            is_id = headers.words(header[column]).endswith("id")
            if not is_id and _counts_within_a_time(sample, column, taken):
                return [
                    f"Rows share a time, and the column {_name(header, column)} counts up among "
                    "them. If it is a part of the time, name it hour, minute or second; if it "
                    "numbers persons, give --person-column."
                ]
    if person is not None and _may_name_recordings(layout, sample, person):
        return [
            f"Took the column {_name(header, person)} for persons. If it names one person's "
            "recordings, give --person-column none."
        ]
    return []


def _name(header: Row, column: int) -> str:
    return repr(printable(header[column], 40) or str(column + 1))


def _names_persons_surely(layout: Layout) -> bool:
    name = "" if layout.person is None else layout.header[layout.person]
    return headers.person_rank(name) >= headers.SURE_PERSON


def _repeats_like_persons(
    layout: Layout, sample: list[Reading], column: int, clashes: int, reversals: int
) -> bool:
    """Whether the column's name, its values or the order of the times suggest persons."""
    name, texts = layout.header[column], [cell(row, column) for _, row in sample]
    values = set(texts) - {""}
    if not 1 < len(values) < len(texts) + bool(clashes) or any(map(_is_fraction, values)):
        return False
    taken = [] if layout.person is None else [layout.person]
    clashes_left, reversals_left = _disorder(sample, [*taken, column])
    separates = clashes_left * 10 < clashes
    sure, named_otherwise = _names_persons_surely(layout), headers.is_not_a_person(name)
    if sure and re.search("device|sensor|source", name.lower()):
        return False
    if headers.is_identifier(name) or (all(map(_CODE.fullmatch, values)) and not named_otherwise):
        persons = len({cell(row, i) for _, row in sample for i in taken})
        return separates or (not sure and len(values) > persons)

    changes = [i for i, (a, b) in enumerate(pairwise(texts)) if a != b]
    in_blocks = len(changes) + 1 == len(values) and len(values) * 2 <= len(texts)
    numeric = all(text.lstrip("-").removesuffix(".0").isdecimal() for text in values)
    if not (clashes or sure or named_otherwise):
        gaps = [abs(b[0][0] - a[0][0]) for a, b in pairwise(sample)]
        pause = _LONG_PAUSE * median(gaps)
        apart = in_blocks and not numeric and all(gaps[i] > pause for i in changes)
        separates = apart or reversals_left * 10 < reversals
    if numeric:  # a measure, such as steps, separates rows by chance
        at_once = max(Counter(stamp for stamp, _ in sample).values())
        return separates and (in_blocks or len(values) <= min(at_once, len(texts) / 2))
    return separates


def _counts_within_a_time(sample: list[Reading], column: int, taken: list[int]) -> bool:
    """Whether the column rises, within 0 to 60, from each row to the next with the same time."""
    steps = [
        (cell(a, column), cell(b, column))
        for (first, a), (second, b) in pairwise(sample)
        if first == second and all(cell(a, i) == cell(b, i) for i in taken)
    ]
    numbers = [(int(a), int(b)) for a, b in steps if re.fullmatch(r"\d\d? \d\d?", f"{a} {b}")]
    return (
        len(numbers) == len(steps)
        and all(a <= b <= 60 for a, b in numbers)
        and any(a < b for a, b in numbers)
    )


def _may_name_recordings(layout: Layout, sample: list[Reading], person: int) -> bool:
    """Whether a mere `id` or `name` was taken for persons whose times never overlap."""
    if headers.words(layout.header[person]) not in ("id", "name"):
        return False
    times: dict[str, list[float]] = defaultdict(list)
    for stamp, row in sample:
        times[cell(row, person)].append(stamp[0])
    spans = sorted((min(own), max(own)) for own in times.values() if len(own) > 1)
    return len(spans) > 1 and all(a[1] < b[0] for a, b in pairwise(spans))


def constant_columns(header: Row, sample: list[Reading], columns: list[int]) -> dict[str, str]:
    """Those of `columns` that hold one value, which may be a person's if other files differ."""
    found = {}
    for column in columns:
        name, values = header[column], {cell(row, column) for _, row in sample}
        is_time = headers.time_rank(name) != headers.UNKNOWN_NAME and not headers.is_identifier(
            name
        )
        if len(values) == 1 and name and not (is_time or headers.is_not_a_person(name)):
            found[name] = values.pop()
    return found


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
