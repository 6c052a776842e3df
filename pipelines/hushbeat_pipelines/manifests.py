"""Proof that a runner delivered every batch, so that a wrong watermark releases nothing partial.

Each lane counts the batches that it sends to each span of each stream, and hands the counts over
with its ticks. The release step compares them with the batches that were summed.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_pipelines.elements import Manifest, Sums, Tick


@dataclass
class Expected:
    """What the lanes have announced for one stream."""

    reached: list[int]  # by lane, with no tick missing
    batches: Counter[int] = field(default_factory=Counter)  # by span
    early: dict[tuple[int, int], tuple[int, Manifest]] = field(default_factory=dict)

    def add(self, tick: Tick, manifest: Manifest) -> None:
        """Ticks may come in any order."""
        reader_shard = manifest.reader_shard
        self.early[reader_shard, manifest.after] = tick.until, manifest
        while following := self.early.pop((reader_shard, self.reached[reader_shard]), None):
            self.reached[reader_shard] = following[0]
            self.batches.update(following[1].batches)

    def check(self, sums: Iterable[Sums], since: int, until: int) -> None:
        """Also forgets the spans before `since`."""
        summed: Counter[int] = Counter()
        for part in sums:
            summed.update(dict(zip(part.span_starts.tolist(), part.batches.tolist(), strict=True)))
        self.batches = Counter({span: n for span, n in self.batches.items() if span >= since})
        for span in sorted({*summed, *self.batches}):
            if span < until and summed[span] != self.batches[span]:
                raise UserError(
                    f"The runner lost or repeated reports of {format_time(span)} on their way. "
                    "Nothing partial was released. Run again, which reads them from the log."
                )
