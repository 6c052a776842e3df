"""Signals, which are what a wearable measures, and what a device knows of them over one span."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Floats


@dataclass(frozen=True)
class Signal:
    """A measured quantity, with a generic prior. A wrong prior costs accuracy, never privacy."""

    name: str
    title: str
    unit: str
    typical: float  # the median of a log-normal prior
    spread: float  # roughly its standard deviation
    highest: float  # where the prior ends


# Fitted to no data set: most readings lie between 50 and 110 bpm.
HEART_RATE = Signal("heart_rate", "heart rate", "bpm", typical=78.0, spread=15.0, highest=400.0)


@dataclass(frozen=True)
class SignalMeans:
    """One signal over one span, for each of some people. NaN means no reading."""

    span: Floats
    minutes: NDArray[np.float32]  # people by the minutes that the span touches


@dataclass(frozen=True)
class Observations:
    """What some people's devices hold about one span."""

    people: int
    signals: Mapping[str, SignalMeans]  # by name, for each of the question's `signals`
    attributes: Mapping[str, NDArray[Any]]  # floats or texts; a name may be absent
