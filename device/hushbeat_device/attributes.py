"""A wearer's private attributes, and the spans in which each value counts. Times are Unix time."""

from collections.abc import Sequence

from hushbeat_device.zones import Stretch

Value = float | str | None  # None is absent


class Attributes:
    """A timed value counts in the span that holds it, and there overrides a lasting one.

    A lasting value is dated by the next call of `date_new_values`. It counts from the newest span
    finished by that date, so older spans keep the value that it replaced, or have none.
    """

    def __init__(self) -> None:
        self._timed: dict[str, dict[int, Value]] = {}
        self._lasting: dict[str, list[tuple[int, Value]]] = {}  # in the order they were set
        self._undated: dict[str, Value] = {}

    def set(self, name: str, value: Value, time: int | None) -> None:
        if time is None:
            self._undated[name] = value
        else:
            self._timed.setdefault(name, {})[time] = value

    def date_new_values(self, now: int) -> None:
        for name, value in self._undated.items():
            self._lasting.setdefault(name, []).append((now, value))
        self._undated.clear()

    def in_span(self, start: int, end: int, stretches: Sequence[Stretch]) -> dict[str, float | str]:
        """The values for a span, of which timed ones must lie in one of `stretches`."""
        next_end = end + (end - start)  # from then on, this span is not the newest finished
        values = {
            name: value
            for name, history in self._lasting.items()
            for date, value in history
            if date < next_end
        }
        for name, timed in self._timed.items():
            if inside := [time for time in timed if any(a <= time < b for a, b, _ in stretches)]:
                values[name] = timed[max(inside)]
        return {name: value for name, value in values.items() if value is not None}

    def forget_before(self, start: int) -> None:
        """Forget the values that count in no span from `start` on."""
        for name, timed in self._timed.items():
            self._timed[name] = {time: value for time, value in timed.items() if time >= start}
        for history in self._lasting.values():
            in_force = [index for index, (date, _) in enumerate(history) if date <= start]
            del history[: max(in_force, default=0)]

    def clear(self) -> None:
        self._timed.clear()
        self._lasting.clear()
        self._undated.clear()
