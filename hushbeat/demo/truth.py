"""The simulation's true means, kept to be set beside the releases."""

import math
from collections.abc import Iterable
from typing import IO

from hushbeat_device_sim.truth import TruthRow, TruthWriter


class TrueMeans:
    """A truth sink that writes every row to a CSV file and remembers the means."""

    def __init__(self, out: IO[str], window_seconds: int) -> None:
        self._write, self._window = TruthWriter(out), window_seconds
        self._values: dict[tuple[str, str, int], float] = {}

    def __call__(self, rows: Iterable[TruthRow]) -> None:
        listed = list(rows)
        self._write(listed)
        for row in listed:
            if row.statistic in ("mean_bpm", "share_worn") and not math.isnan(row.value):
                self._values[row.statistic, row.cohort, row.window_start] = row.value

    def mean_bpm(self, cohort: str, start: int, end: int) -> float | None:
        """Over several windows, each counts by the devices worn in it, as in a release."""
        total = worn = 0.0
        for window in range(start, end, self._window):
            share = self._values.get(("share_worn", cohort, window), 0.0)
            total += share * self._values.get(("mean_bpm", cohort, window), 0.0)
            worn += share
        return total / worn if worn else None
