"""Columns of signals other than heart rate: their usual headings, their numbers and their units."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_device_sim.importers.batch import BLANKS
from hushbeat_device_sim.importers.problems import printable
from hushbeat_device_sim.importers.tables import headers
from hushbeat_privacy.signals import HRV_MS, RESTING_BPM, SLEEP_MINUTES, SPO2_PERCENT, STEPS

_FILLERS = re.compile(
    r"\b(total|daily|nightly|avg|average|mean|value|summary|count|number|num|n|of|in|per|day)\b"
)
_TIME_UNIT = r"(min(ute)?s?|h(ou)?rs?|h|sec(ond)?s?|s|ms|millis(econds)?)"
# Each is matched against a heading without its fillers and spaces.
_HEADINGS = {
    RESTING_BPM.name: r"(rest(ing)?(hr|heartrate|pulse|bpm)|(hr|heartrate)rest(ing)?|rhr|ruhepuls)"
    r"(bpm|beatsminute|min)?",
    STEPS.name: r"(total)?steps?(count|total|taken)?|schritte|pasos|stappen",
    HRV_MS.name: r"((hrv|heartratevariability)(rmssd)?|rmssd(hrv)?)(ms|milli)?",
    SPO2_PERCENT.name: r"(spo2|bloodoxygen(saturation)?|oxygensaturation)(percent(age)?|pct)?",
    SLEEP_MINUTES.name: rf"(total)?({_TIME_UNIT}|time)?(a?sleep|sleeping|slept)(duration|time)?"
    rf"{_TIME_UNIT}?",
}
_NUMBER = re.compile(r"([+-]?[\d.,' ]*\d(?:e[+-]?\d+)?) ?(?:%|bpm|ms|min|steps)?")
_HOURS_AND_MINUTES = re.compile(r"(\d\d?) ?[:h] ?(\d\d?) ?(?:m|min|:(\d\d(?:\.\d+)?))?")
# The longest sleep that each unit could mean, with the unit's seconds.
_SLEEP_UNITS = ((24, 3600, "hours"), (1440, 60, "minutes"), (86_400, 1, "seconds"))


def column_key(header: str) -> str:
    """A heading spelt as a plan spells names: `Skin Temp` as `skin_temp`."""
    return headers.words(header).replace(" ", "_")


@lru_cache(maxsize=4096)
def signal_named(header: str) -> str | None:
    """The built-in signal that a heading stands for."""
    bare = _FILLERS.sub("", headers.words(header)).replace(" ", "")
    return next((name for name, usual in _HEADINGS.items() if re.fullmatch(usual, bare)), None)


def column_values(
    header: str, signal: str | None, cells: Sequence[str], remarks: list[str]
) -> Floats:
    """The cells' numbers in the signal's unit: NaN for a blank, and infinity for anything else."""
    name = repr(printable(header, 40))
    texts = [
        unicodedata.normalize("NFKC", text).replace("−", "-").lower().strip("'\"= ")
        for text in cells
    ]
    separators = "".join(mark for mark in ",." if _groups_thousands(mark, texts, signal))
    if separators:
        remarks.append(f"Took {separators[0]!r} in the column {name} to group thousands.")
    values = np.array([_number(text, separators) for text in texts])
    known = values[np.isfinite(values) & (values > 0)]
    usual = float(np.median(known)) if len(known) else math.nan
    if signal == SPO2_PERCENT.name and usual <= 1:
        remarks.append(f"Took the column {name} for fractions, and made them percentages.")
        values *= 100
    if signal == SLEEP_MINUTES.name:
        values *= (headers.unit_seconds(header) or _sleep_unit(name, usual, remarks)) / 60
        for index, text in enumerate(texts):
            if match := _HOURS_AND_MINUTES.fullmatch(text):
                values[index] = 60 * int(match[1]) + int(match[2]) + float(match[3] or 0) / 60
    return values


def _groups_thousands(mark: str, texts: list[str], signal: str | None) -> bool:
    """Whether the mark always has three digits after it, in a column that has large counts."""
    marked = [text for text in texts if mark in text and _NUMBER.fullmatch(text)]
    grouped = re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\d{mark}]\d*)?")
    if not marked or not all(map(grouped.fullmatch, marked)):
        return False
    if signal is None:
        return mark == "," and any(text.isdecimal() or "." in text for text in texts)
    return signal == STEPS.name or (
        signal == SLEEP_MINUTES.name and any(text.isdecimal() and len(text) == 3 for text in texts)
    )


def _number(text: str, separators: str) -> float:
    if text in BLANKS:
        return math.nan
    if not (match := _NUMBER.fullmatch(text)):
        return math.inf
    try:
        return float(re.sub(rf"[' {separators}](?=\d{{3}})", "", match[1]).replace(",", "."))
    except ValueError:
        return math.inf


def _sleep_unit(name: str, usual: float, remarks: list[str]) -> float:
    if math.isnan(usual):
        return 60
    fitting = (unit[1:] for unit in _SLEEP_UNITS if usual <= unit[0])
    seconds, unit = next(fitting, (0.001, "milliseconds"))
    remarks.append(f"The column {name} names no unit. By their size, its values are {unit}.")
    return seconds
