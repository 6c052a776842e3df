"""A device's readings, kept in memory as a sum and a count for each short step of time.

Memory, and the work of reading a span, follow the span's length and not the number of readings.
"""

import time as clock
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_core.times import DAY
from hushbeat_device.zones import Stretch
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
        self._restored: set[int] = set()  # the steps whose readings came from before a restart

    def __iter__(self) -> Iterator[tuple[int, float]]:
        """The start and the mean of each step that has a reading."""
        return ((time, total / count) for time, (total, count) in self.sums(0, 2**32).items())

    def __len__(self) -> int:
        return sum(int(np.count_nonzero(counts)) for _, counts in self._pages.values())

    def add(self, time: int, value: float) -> None:
        number, index = divmod(time // self._step, _PAGE_STEPS)
        if number not in self._pages:
            self._pages[number] = np.zeros((2, _PAGE_STEPS))
        page = self._pages[number]
        if time // self._step in self._restored:
            self._restored.remove(time // self._step)
            page[:, index] = 0
        page[0, index] += value
        page[1, index] += 1
        if len(self._pages) > self._most_pages:
            self._drop_outlying_page()

    def restore(self, time: int, total: float, count: int) -> bool:
        """Fill an empty step from before a restart. Readings given again will replace these."""
        number, index = divmod(time // self._step, _PAGE_STEPS)
        if number in self._pages and self._pages[number][1, index]:
            return False
        self.add(time, total)
        if number in self._pages:
            self._pages[number][1, index] = count
            self._restored.add(time // self._step)
        return True

    def sums(self, since: int, until: int) -> dict[int, tuple[float, int]]:
        """By its start, the sum and the count of each step in that time that has a reading."""
        return {
            time: (float(sums[index]), int(counts[index]))
            for number, (sums, counts) in sorted(self._pages.items())
            for index in np.flatnonzero(counts).tolist()
            if since <= (time := (number * _PAGE_STEPS + index) * self._step) < until
        }

    def minutes(self, start: int, end: int, stretches: Sequence[Stretch]) -> SignalMinutes:
        """A span of the plan's clock, with a column for every minute that it touches.

        It holds the readings of `stretches`. A minute that the clock showed twice has both sets.
        """
        size, empty = -(-end // 60) - start // 60, np.zeros((2, _PAGE_STEPS))
        totals = np.zeros((2, size))
        for since, until, offset in stretches:
            first, stop = -(-since // self._step), until // self._step  # whole steps only
            if first >= stop:
                continue
            numbers = range(first // _PAGE_STEPS, stop // _PAGE_STEPS + 1)
            pages = np.hstack([self._pages.get(number, empty) for number in numbers])
            steps = np.arange(first, stop)
            minute = (steps * self._step + offset) // 60 - start // 60
            rows = pages[:, steps - numbers.start * _PAGE_STEPS]
            totals += [np.bincount(minute, row, size) for row in rows]
        with np.errstate(invalid="ignore"):
            means = totals[0] / totals[1]
        return replace(SignalMinutes.steady(start, end, means[None]), counts=totals[1])

    def fit(self, step: int, keep_seconds: int) -> None:
        """Serve one more plan. The new step divides the old, whose readings stay at its start."""
        self._most_pages = keep_seconds // (step * _PAGE_STEPS) + _SPARE_PAGES
        if step != self._step:
            sums, restored = self.sums(0, 2**32), {one * self._step for one in self._restored}
            self.clear()
            self._step = step
            for time, (total, count) in sums.items():
                self.restore(time, total, count)
            self._restored = {time // step for time in restored}

    def forget_before(self, time: int) -> None:
        first, index = divmod(time // self._step, _PAGE_STEPS)
        self._pages = {number: page for number, page in self._pages.items() if number >= first}
        if first in self._pages:
            self._pages[first][:, :index] = 0
        self._restored = {step for step in self._restored if step >= time // self._step}

    def clear(self) -> None:
        self._pages.clear()
        self._restored.clear()

    def _drop_outlying_page(self) -> None:
        """Drop the oldest page, unless the newest lies in the future and further from the rest."""
        numbers = sorted(self._pages)
        oldest, median, newest = numbers[0], numbers[len(numbers) // 2], numbers[-1]
        in_future = newest * _PAGE_STEPS * self._step > clock.time() + DAY
        del self._pages[newest if in_future and newest - median > median - oldest else oldest]
