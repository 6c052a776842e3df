"""Where a comparison may not be the one that its reader had in mind."""

from collections.abc import Iterator, Sequence

import numpy as np

from hushbeat_core.times import describe_duration, format_time
from hushbeat_releases.comparing.request import Bounds, Comparison
from hushbeat_releases.comparing.selection import Part


def notes(comparison: Comparison, spans: Sequence[Sequence[Part]]) -> Iterator[str]:
    for what, bounds, parts in zip(("span", "baseline"), comparison.spans, spans, strict=False):
        yield from _moved_edges(what, bounds, parts)
    newest = spans[0][-1]
    if comparison.against is not None and np.intersect1d(newest.cells(0), newest.cells(1)).size:
        yield "The groups share people, so they differ by less than two separate groups would."
    starts, stops = zip(*map(_covered, spans), strict=True)
    if len(spans) == 2 and max(starts) < min(stops):
        yield "The span and the baseline overlap, so they show only part of any change."


def _covered(parts: Sequence[Part]) -> tuple[int, int]:
    return int(parts[0].ranges.starts[0]), int(parts[-1].ranges.stops[-1])


def _moved_edges(what: str, bounds: Bounds, parts: Sequence[Part]) -> Iterator[str]:
    ends = zip(("starts", "ends"), bounds, _covered(parts), (parts[0], parts[-1]), strict=True)
    for verb, asked, used, part in ends:
        length = part.side.reader.grain_seconds
        if asked is not None and 0 < used - asked < length:
            yield (
                f"The {what} {verb} at {format_time(used)}, not {format_time(asked)}: there is "
                f"one value every {describe_duration(length)}, which cannot be split."
            )
