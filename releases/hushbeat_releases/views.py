"""Views: which range of windows each row of a series sums."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, format_duration, parse_duration
from hushbeat_privacy.clock import Time
from hushbeat_releases.chain import Chain

MAX_VIEW_SECONDS = 366 * DAY
# This view has the rows of `window`, with a model's values in them.
SMOOTHED = "smoothed"
SMOOTHED_NOTE = "Smoothed values are estimates by a model. Later releases may change them."


@dataclass(frozen=True)
class View:
    kind: str
    seconds: int = 0
    origin: int = 0  # periods, blocks and strides count from here

    @classmethod
    def parse(cls, text: str, time: Time) -> "View":
        kind, _, length = text.partition(":")
        if text in ("window", "to-date"):
            return cls(text, origin=time.origin)
        if kind not in ("trailing", "every") or not length:
            raise UserError(
                f"{text!r} is not a view. Use window, to-date, trailing:1h or every:1d. "
                "An export can also be smoothed."
            )
        seconds = parse_duration(length)
        if not 0 < seconds <= MAX_VIEW_SECONDS or seconds % time.window:
            raise UserError(
                f"The view {text} does not fit the windows. "
                f"Use a multiple of {format_duration(time.window)}, up to 366d."
            )
        return cls(kind, seconds, time.origin)

    def step(self, span: int, stride: int = 1) -> int:
        """The seconds from one row's end to the next."""
        return math.lcm(self.seconds if self.kind == "every" else span, stride)

    def ranges(
        self, span: int, period: int, since: int, until: int, stride: int = 1
    ) -> tuple[Ints, Ints]:
        """The start and end of each row whose last span starts in [since, until).

        Only rows that end at a multiple of `stride` seconds from the origin count. There are none
        if the view cannot be made of whole spans.
        """
        step = self.step(span, stride)
        first = since + span + (self.origin - since - span) % step
        ends = np.arange(first, until + span, step) if self.seconds % span == 0 else np.arange(0)
        if self.kind == "to-date":
            return ends - 1 - (ends - 1 - self.origin) % period, ends
        return ends - (self.seconds or span), ends


def views_of(chain: Chain, text: str) -> list[View | None]:
    """The view under each plan, or None where it does not fit the windows. It must fit some.

    Blocks go on from the earlier plan's origin, if that is a period boundary of the later plan.
    """
    views: list[View | None] = []
    origin = chain.locks[0].plan.time.origin
    for time in (lock.plan.time for lock in chain.locks):
        origin = origin if time.period_start(origin) == origin else time.origin
        try:
            views.append(replace(View.parse(text, time), origin=origin))
        except UserError:
            if len(views) == len(chain.locks) - 1 and not any(views):
                raise
            views.append(None)
    return views
