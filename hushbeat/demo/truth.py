"""The simulation's true means, kept to be set beside the releases."""

import math
from collections.abc import Iterable
from typing import IO

from hushbeat_device_sim.truth import TruthRow, TruthWriter
from hushbeat_releases.rows import statistics_of
from hushbeat_schemas.locks import Lock


class TrueMeans:
    """A truth sink that writes every row to a CSV file and remembers the means."""

    def __init__(self, out: IO[str], lock: Lock) -> None:
        self._write, self._window = TruthWriter(out, lock), lock.plan.time.window
        question = lock.questions[lock.leading_question]
        (self.statistic,) = statistics_of(question, "mean")
        self._coverage = next((one.name for one in statistics_of(question, "coverage")), None)
        self._values: dict[tuple[str, str, int], float] = {}

    def __call__(self, rows: Iterable[TruthRow]) -> None:
        listed = list(rows)
        self._write(listed)
        kept = (self.statistic.name, self._coverage)
        for row in listed:
            if row.statistic in kept and not math.isnan(row.value):
                self._values[row.statistic, row.cohort, row.window_start] = row.value

    def mean(self, cohort: str, start: int, end: int) -> float | None:
        """Over several windows, each counts by the devices worn in it, as in a release.

        So a plan that does not release the share worn has a truth for single windows only.
        """
        if self._coverage is None:
            single = end - start == self._window
            return self._values.get((self.statistic.name, cohort, start)) if single else None
        total = worn = 0.0
        for window in range(start, end, self._window):
            share = self._values.get((self._coverage, cohort, window), 0.0)
            total += share * self._values.get((self.statistic.name, cohort, window), 0.0)
            worn += share
        return total / worn if worn else None
