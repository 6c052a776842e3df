"""The lengths of time in the model, which follow from the length of a question's spans."""

from dataclasses import dataclass

from hushbeat_core.times import DAY

_WEEK = 7 * DAY
_QUICK, _SLOW_IN_QUICKS = 4 * 3600, 18
_MOST_HARMONICS = 24
_CYCLES_A_STRETCH, _MOST_SPANS_A_STRETCH = 28, 2688
_MARGINS_A_STRETCH = 14


@dataclass(frozen=True)
class Timescales:
    """In seconds. A series is fitted in *stretches*, which lie side by side from its store's start.

    So time and memory are linear, the rhythm can drift with the seasons, and a row does not depend
    on which others are asked for.
    """

    span: int

    @property
    def cycle(self) -> int:
        """The length of the rhythm."""
        return DAY if self.span < DAY else _WEEK

    @property
    def harmonics(self) -> int:
        return min(self.cycle // self.span // 2, _MOST_HARMONICS)

    @property
    def quick(self) -> int:
        """How long a passing departure from the rhythm is remembered."""
        return min(max(_QUICK, 3 * self.span), 64 * self.span)

    @property
    def slow(self) -> int:
        """The same for a drift of the level."""
        return _SLOW_IN_QUICKS * self.quick

    @property
    def stretch(self) -> int:
        spans = _CYCLES_A_STRETCH * max(self.cycle // self.span, _WEEK // DAY)
        return min(spans, _MOST_SPANS_A_STRETCH) * self.span

    def fitted(self, start: int, newest: int) -> tuple[int, int]:
        """The time that is read for the stretch from `start`, if releases end at `newest`.

        It has a margin on either side. A stretch that has only begun reaches further back.
        """
        margin = self.stretch // _MARGINS_A_STRETCH
        until = min(start + self.stretch + margin, newest)
        return until - self.stretch - 2 * margin, until
