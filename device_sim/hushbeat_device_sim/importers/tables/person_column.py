"""Finds the column that tells people apart."""

from itertools import pairwise

from hushbeat_device_sim.importers.problems import printable
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.sheets import Row, filled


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
