"""When a streaming run may release: once every reader shard has passed the deadline.

The watermark alone is not trusted with that. A drain moves it to the end of time, and a runner
may take it from the wrong shard. So triggers follow from an unbroken run of each shard's receipts,
and say how many batches the release step must have summed.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
from apache_beam.coders import PickleCoder
from apache_beam.transforms import userstate

from hushbeat_pipelines.elements import ChunkReceipt, ReleaseTrigger
from hushbeat_pipelines.job import Job
from hushbeat_privacy.deadlines import SeriesKey


@beam.typehints.with_input_types(ChunkReceipt)
@beam.typehints.with_output_types(ReleaseTrigger)
class TriggerReleases(beam.PTransform):
    """A trigger each time the slowest reader shard passes a series' deadline."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, receipts: Any) -> Any:
        return (
            receipts
            | "Key all alike" >> beam.WithKeys(0).with_output_types(tuple[int, ChunkReceipt])
            | "Follow the slowest shard" >> beam.ParDo(_FollowReceipts(self._job))
        )


@dataclass
class _ReadingProgress:
    """How far the reader shards have come, and what has been triggered."""

    triggered_until: dict[SeriesKey, int]
    triggers: Counter[SeriesKey] = field(default_factory=Counter)
    chunks: Counter[int] = field(default_factory=Counter)  # taken so far, by shard
    clocks: dict[int, tuple[int, int | None]] = field(default_factory=dict)  # and their log's end
    early: dict[tuple[int, int], ChunkReceipt] = field(default_factory=dict)
    batches: dict[SeriesKey, Counter[int]] = field(default_factory=dict)  # in no trigger yet

    def add(self, receipt: ChunkReceipt) -> None:
        """Receipts may come in any order."""
        shard = receipt.cursor.reader_shard
        self.early[shard, receipt.number] = receipt
        while following := self.early.pop((shard, self.chunks[shard]), None):
            self.chunks[shard] += 1
            self.clocks[shard] = following.cursor.clock_ms // 1000, following.cursor.sealed_until
            for (series, span), count in following.batches.items():
                self.batches.setdefault(series, Counter())[span] += count

    def take_triggers(self, job: Job) -> Iterator[ReleaseTrigger]:
        by_shard = [job.due_until(*clock) for clock in set(self.clocks.values())]
        for series, since in self.triggered_until.items():
            if (until := min(due[series] for due in by_shard)) > since:
                sent = self.batches.get(series, Counter())
                batches = {span: sent.pop(span) for span in list(sent) if span < until}
                yield ReleaseTrigger(series, since, until, self.triggers[series], batches)
                self.triggered_until[series] = until
                self.triggers[series] += 1


class _FollowReceipts(beam.DoFn):
    PROGRESS = userstate.ReadModifyWriteStateSpec("progress", PickleCoder())

    def __init__(self, job: Job) -> None:
        self._job = job

    def process(
        self, keyed: tuple[int, ChunkReceipt], state: Any = beam.DoFn.StateParam(PROGRESS)
    ) -> Iterator[ReleaseTrigger]:
        receipt, progress = keyed[1], state.read() or _ReadingProgress(dict(self._job.next_span))
        progress.add(receipt)
        if len(progress.clocks) == receipt.cursor.reader_shards:
            yield from progress.take_triggers(self._job)
        state.write(progress)
