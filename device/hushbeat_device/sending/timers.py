"""When the sender does what. Every time is drawn afresh, and none depends on a reading."""

import random
from dataclasses import dataclass
from typing import Self

_RANDOM = random.SystemRandom()


@dataclass(frozen=True)
class Timer:
    at: float
    drawn: float  # when it was drawn; a clock before that has been set back
    put_off: int = 0  # how often in a row it was drawn again without going off

    @classmethod
    def between(cls, now: float, least: float, most: float, put_off: int = 0) -> Self:
        """Uniformly from `least` to `most` seconds after `now`."""
        return cls(now + _RANDOM.uniform(least, most), now, put_off)

    @classmethod
    def after_gap(cls, now: float, longest: float, put_off: int = 0) -> Self:
        """At a fixed rate, a device could be known by its place in the cycle."""
        return cls.between(now, longest / 2, longest, put_off)

    def is_stale(self, now: float, tick: float, most_put_off: int = 1) -> bool:
        """Whether to draw it again, because the device was off or its clock was changed.

        All that is overdue would otherwise happen at once, and so be known for one device's. A
        timer is put off only so often, or an app that is always late would get nothing done.
        """
        return now < self.drawn - tick or (now > self.at + tick and self.put_off < most_put_off)
