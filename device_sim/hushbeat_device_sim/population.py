"""What a fleet needs to know about the people who wear its devices."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bools, Floats, Ints
from hushbeat_privacy.observations import SignalMinutes
from hushbeat_privacy.signals import HEART_RATE, Signal


class Population(Protocol):
    """Many devices that share a few thousand *profiles*, each one person's life.

    Sharing keeps a million devices small, and the truth over all of them cheap and exact. Every
    method gives the same answer for the same seed and time, in whatever order it is called. Times
    are on the plan's clock, except in `delays`, where they are Unix time.
    """

    @property
    def profile_of_device(self) -> NDArray[np.int32]: ...

    @property
    def cohort_of_profile(self) -> Ints:
        """Indexes into the plan's cohorts."""

    def minutes(self, first: int, count: int, signal: str = HEART_RATE.name) -> NDArray[np.float32]:
        """Mean heart rates, profiles by minutes, from minute `first`. NaN is no reading."""

    def readings(self, signal: Signal, start: int, end: int) -> SignalMinutes:
        """Every profile's readings in any span. A daily signal has one column a day, at noon."""

    def offsets(self, time: int) -> Ints:
        """By profile, the seconds by which the plan's clock is ahead of Unix time at `time`."""

    def attributes(self, time: int) -> Mapping[str, NDArray[Any]]:
        """Each profile's private attributes on that day: floats (NaN for none) or texts."""

    def active(self, time: int) -> Bools:
        """Which devices belong to the fleet at that time."""

    def delays(self, devices: Ints, time: int) -> Floats:
        """Seconds by which habits, drift and outages delay reports that are ready at `time`.

        Zero for a prompt device, and negative for one whose clock runs fast.
        """
