"""A device's readings, kept in memory as a sum and a count for each short step of time.

Memory, and the work of reading a span, follow the span's length and not the number of readings.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_privacy.observations import SignalMinutes

HIGHEST_BPM = 300  # a heart rate above this is a fault of the sensor or the file

_PAGE_STEPS = 1024
_SPARE_PAGES = 256  # 4 MB, for readings with stray times and those given far ahead


class Readings:
    """One signal's readings, in pages of consecutive steps.

    Args:
        step: seconds. It divides a minute and the bounds of the spans that will be read.
        keep_seconds: the longest stretch of time that reports can need at once.
    """

    def __init__(self, step: int, keep_seconds: int) -> None:
        self._step = step
        self._most_pages = keep_seconds // (step * _PAGE_STEPS) + _SPARE_PAGES
        self._pages: dict[int, Floats] = {}  # a row of sums and a row of counts

    def __iter__(self) -> Iterator[tuple[int, float]]:
        """The start and the mean of each step that has a reading."""
        for number, (sums, counts) in sorted(self._pages.items()):
            for index in np.flatnonzero(counts).tolist():
                yield (number * _PAGE_STEPS + index) * self._step, sums[index] / counts[index]

    def __len__(self) -> int:
        return sum(int(np.count_nonzero(counts)) for _, counts in self._pages.values())

    def add(self, time: int, value: float) -> None:
        number, index = divmod(time // self._step, _PAGE_STEPS)
        if number not in self._pages:
            self._pages[number] = np.zeros((2, _PAGE_STEPS))
        page = self._pages[number]
        page[0, index] += value
        page[1, index] += 1
        if len(self._pages) > self._most_pages:
            self._drop_outlying_page()

    def minutes(self, start: int, end: int) -> SignalMinutes:
        """The readings of a span, with a column for every minute that it touches."""
        first, stop = -(-start // self._step), end // self._step  # whole steps only
        numbers = range(first // _PAGE_STEPS, stop // _PAGE_STEPS + 1)
        empty = np.zeros((2, _PAGE_STEPS))
        pages = np.hstack([self._pages.get(number, empty) for number in numbers])
        steps = np.arange(first, stop)
        sums, counts = pages[:, steps - numbers.start * _PAGE_STEPS]
        minute, size = steps * self._step // 60 - start // 60, -(-end // 60) - start // 60
        counts = np.bincount(minute, counts, size)
        with np.errstate(invalid="ignore"):
            means = np.bincount(minute, sums, size) / counts
        return replace(SignalMinutes.steady(start, end, means[None]), counts=counts)

    def forget_before(self, time: int) -> None:
        first, index = divmod(time // self._step, _PAGE_STEPS)
        self._pages = {number: page for number, page in self._pages.items() if number >= first}
        if first in self._pages:
            self._pages[first][:, :index] = 0

    def clear(self) -> None:
        self._pages.clear()

    def _drop_outlying_page(self) -> None:
        """Drop the page furthest from the median one; of two as far, the older."""
        numbers = sorted(self._pages)
        median = numbers[len(numbers) // 2]
        del self._pages[max(numbers[0], numbers[-1], key=lambda number: abs(number - median))]
