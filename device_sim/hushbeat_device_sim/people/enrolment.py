"""Which of the real people each cell may draw on, by the columns of their tables."""

import logging
import math
from collections.abc import Mapping, Sequence

import numpy as np

from hushbeat_core.arrays import Bools, Ints
from hushbeat_core.errors import UserError
from hushbeat_device_sim.importers.labels import Labels
from hushbeat_device_sim.importers.problems import printable
from hushbeat_device_sim.importers.tables.signal_columns import column_key
from hushbeat_device_sim.people.ages import ADULT_YEARS, named_ages
from hushbeat_privacy.cohorts import SEPARATOR, Cells, Dimension

_ENDINGS = ("", "_band", "_group", "_range", "_bracket", "_class", "_category", "_name", "_years")
_SYNONYMS = {"sex": "gender", "gender": "sex"}
_COHORT = "cohort"
_UNPLACED, _EXAMPLES = -1, 4
_LOGGER = logging.getLogger(__name__)


def enrol(cells: Cells, persons: Sequence[str], labels: Labels) -> tuple[list[Ints], Ints]:
    """The distinct pools of persons, some of which may be empty, and the pool of each cell."""
    plain = Dimension.model_construct(name=_COHORT, values=cells.names, catch_all=None)
    places = np.indices(cells.shape).reshape(len(cells.shape), -1)
    wanted, held = [np.zeros(len(cells.names), np.int64)], [np.zeros(len(persons), np.int64)]
    for axis, dimension in enumerate(cells.dimensions or (plain,)):
        if found := _texts(cells, axis, dimension, persons, labels):
            own, of_value = _placed(dimension, *found)
            held.append(own)
            wanted.append(of_value[places[axis]])
    members: dict[tuple[int, ...], list[int]] = {}
    for person, key in enumerate(np.transpose(held).tolist()):
        members.setdefault(tuple(key), []).append(person)
    keys, pool_of_cell = np.unique(np.transpose(wanted), axis=0, return_inverse=True)
    pools = [np.array(members.get(tuple(key), []), np.int64) for key in keys.tolist()]
    return pools, pool_of_cell.ravel()


def note_empty_cells(cells: Cells, empty: Bools, wanted: Bools) -> None:
    """Say which of the wanted cells get no devices. Raises `UserError` if none is left."""
    names = [cells.names[place] for place in np.flatnonzero(empty & wanted)]
    if len(names) == wanted.sum() > 0:
        raise UserError(
            "No person in the readings belongs to a cohort that is to have devices. Check the "
            "columns that give the cohort against the plan and the scenario's weights."
        )
    if names:
        _LOGGER.warning("No person in the readings is in %s: no devices there.", _listed(names))


def _texts(
    cells: Cells, axis: int, dimension: Dimension, persons: Sequence[str], labels: Labels
) -> tuple[str, list[str]] | None:
    """The column that gives a dimension, and each person's text in it."""
    name = column_key(dimension.name)
    names = [stem + ending for stem in (name, _SYNONYMS.get(name, name)) for ending in _ENDINGS]
    if not cells.dimensions and all(map(named_ages, cells.names)):
        names += [f"age{ending}" for ending in _ENDINGS]
    for column in dict.fromkeys([*names, _COHORT]):
        own: Mapping[str, str] = labels.texts.get(column, {})
        texts = [own.get(person, "") for person in persons]
        if column not in names and len(cells.shape) > 1:
            texts = _parts(texts, axis, cells)
        if any(texts):
            if column in labels.changing:
                _LOGGER.warning("Some people's %s changes. Took the first of each.", column)
            return column, texts
    return None


def _parts(texts: list[str], axis: int, cells: Cells) -> list[str]:
    """From a column of whole cohorts, such as `north/65+`, or of this dimension's values alone."""
    parts = [text.split(SEPARATOR) for text in texts]
    if any(len(own) == len(cells.shape) for own in parts):
        return [own[axis].strip() if len(own) == len(cells.shape) else "" for own in parts]
    found = set(map(_plain, texts))
    matches = [len(found.intersection(map(_plain, one.values))) for one in cells.dimensions]
    return texts if matches.index(max(matches)) == axis else []


def _placed(dimension: Dimension, column: str, texts: list[str]) -> tuple[Ints, Ints]:
    """Each person's value as an index, and for each value the index of the people who fill it."""
    index_of = _indexes(dimension, set(texts))
    own = np.array([index_of.get(text, _UNPLACED) for text in texts])
    of_value = np.arange(len(dimension.values))
    lacking = own == _UNPLACED
    note = f"The column {column} gives each person's {dimension.name}."
    strays = _listed(sorted({text for text in texts if text not in index_of}))
    who = f"{lacking.sum():,} of {len(own):,} people have values that the plan lacks ({strays})"
    vacant = ~np.isin(of_value, own)
    if lacking.any() and dimension.catch_all is not None:
        own[lacking] = dimension.values.index(dimension.catch_all)
        note += f" {who}, and count as {dimension.catch_all!r}."
    elif lacking.all():
        of_value[:] = _UNPLACED
        note = (
            f"The column {column} is not used, as its values ({strays}) are not those of the "
            f"plan's {dimension.name} ({_listed(dimension.values)}). Each is drawn from everyone."
        )
    elif lacking.mean() > 0.5 and vacant.any():
        of_value[vacant] = _UNPLACED
        unfilled = [dimension.values[index] for index in np.flatnonzero(vacant)]
        note += f" {who}, and stand in for {_listed(unfilled)}, which nobody has."
    elif lacking.any():
        note += f" {who}, and are left out. A catch-all would keep them."
    _LOGGER.warning("%s", note)
    return own, of_value


def _indexes(dimension: Dimension, texts: set[str]) -> dict[str, int]:
    """For the texts that name a value, or an age within one, that value's index."""
    exact = {value: index for index, value in enumerate(dimension.values)}
    loose = {_plain(value): index for value, index in exact.items()}
    found = {text: exact.get(text, loose.get(_plain(text), _UNPLACED)) for text in texts if text}
    bands = [(index, ages) for value, index in exact.items() if (ages := named_ages(value))]

    def band_of(ages: tuple[float, float]) -> int:
        for index, (youngest, oldest) in bands:
            if youngest <= ages[0] and (ages[1] <= oldest or oldest >= ADULT_YEARS[1]):
                return index
        return _UNPLACED

    rest = [text for text, index in found.items() if index == _UNPLACED]
    years = {text: math.floor(float(text)) for text in rest if _is_years(text)}
    found |= {text: band_of((age, age)) for text, age in years.items()}
    # Bands count only if all of them fit: else the young alone might be placed, and the rest not.
    nested = {text: band_of(ages) for text in rest if (ages := named_ages(text))}
    if _UNPLACED not in nested.values():
        found |= nested
    return {text: index for text, index in found.items() if index != _UNPLACED}


def _is_years(text: str) -> bool:
    return len(text) < 20 and text.replace(".", "", 1).isdecimal() and float(text) <= 120


def _plain(text: str) -> str:
    return "".join(text.casefold().replace("–", "-").split())


def _listed(texts: Sequence[str]) -> str:
    shown = ", ".join(repr(printable(text, 40)) if text else "blank" for text in texts[:_EXAMPLES])
    return shown + f" and {len(texts) - _EXAMPLES:,} more" * (len(texts) > _EXAMPLES)
