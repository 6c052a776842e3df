"""What a fever or a heat wave adds to heart rates."""

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_device_sim.people.parameters import MINUTES_PER_DAY
from hushbeat_device_sim.people.scenario import Event


def added_bpm(event: Event, start: int, minutes: Ints, local_minutes: Ints) -> Floats:
    """The rise in each Unix minute, for someone whom the event touches."""
    since, until = event.between(start)
    middles = minutes * 60 + 30
    seconds_inside = np.minimum(middles - since, until - middles)
    if event.local_hours:
        first, last = (hour * 60 for hour in event.local_hours)
        into = (local_minutes + 0.5 - first) % MINUTES_PER_DAY
        left = (last - first) % MINUTES_PER_DAY - into
        seconds_inside = np.minimum(seconds_inside, 60 * np.minimum(into, left))
    return event.bpm * np.clip(seconds_inside / max(event.ramp, 1), 0, 1)
