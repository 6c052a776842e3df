"""A wearer's private attributes, as texts or as numbers.

Nothing here raises on a value: a device that failed on some values would show them by its
silence. What cannot be read counts as absent.
"""

import unicodedata

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_privacy.observations import Observations


def texts(observations: Observations, attribute: str) -> list[str]:
    """Empty where absent. A whole number reads as its digits."""
    return [_text(value) for value in _values(observations, attribute)]


def numbers(observations: Observations, attribute: str) -> Floats:
    """NaN where absent."""
    return np.array([_number(value) for value in _values(observations, attribute)], np.float64)


def _values(observations: Observations, attribute: str) -> list[object]:
    values = observations.attributes.get(attribute)
    return [None] * observations.people if values is None else list(values.tolist())


def _text(value: object) -> str:
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    number = _number(value)
    return "" if np.isnan(number) else repr(number).removesuffix(".0")


def _number(value: object) -> float:
    try:
        return float(value) if isinstance(value, str | int | float | np.number) else np.nan
    except (ValueError, OverflowError):
        return np.nan
