"""What a run in passes keeps between them: the reports of open spans, and open periods' sums."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from hushbeat_core.errors import UserError
from hushbeat_core.retry import retry_until_stopped
from hushbeat_pipelines import spool
from hushbeat_pipelines.copies import possible_copies
from hushbeat_pipelines.elements import LogChunk, ReleaseTrigger, ReportBatch, SpanSums
from hushbeat_pipelines.job import Control, Job
from hushbeat_privacy.deadlines import SeriesKey
from hushbeat_privacy.roles import Contributions
from hushbeat_releases.progress import Progress

_SpanKey = tuple[int, int]  # the question and the span's start


class PassFiles:
    """The files of the work folder. A write waits for a full disk until the run is stopped."""

    def __init__(self, folder: Path, control: Control) -> None:
        self.folder, self._control = folder, control
        # The first pipeline's input, and its note of each batch that it filed.
        self.chunks, self.filed = folder / "chunks", folder / "filed"
        # The second's inputs and its output.
        self.due_spans, self.triggers = folder / "due-spans", folder / "triggers"
        self.earlier_sums, self.new_sums = folder / "earlier-sums", folder / "new-sums"

    def reports(self, span: _SpanKey) -> Path:
        return self.folder / "reports-{}-{}".format(*span)

    def append(self, path: Path, elements: Sequence[object], *, create: bool = False) -> None:
        retry_until_stopped(
            partial(spool.append, path, elements, create=create), self._control.stop
        )

    def overwrite(self, path: Path, elements: Sequence[object] = ()) -> None:
        path.unlink(missing_ok=True)
        self.append(path, elements, create=True)


def file_batch(batch: ReportBatch, files: PassFiles) -> None:
    span = batch.question, batch.span_start
    files.append(files.reports(span), [batch], create=True)  # `DueSpan` counts them
    files.append(files.filed, [(span, batch.arrived_in, batch.nbytes)])


@dataclass(frozen=True)
class DueSpan:
    """A span's file of reports, and the revisions of it that have reports and close now."""

    path: Path
    batch_count: int
    revisions: list[int]

    def batches(self) -> Iterator[ReportBatch]:
        batches = list(spool.read(self.path))
        if len(batches) != self.batch_count:
            raise UserError(
                f"Something removed reports from the job's work folder {self.path.parent}. Nothing "
                "partial was released. Set TMPDIR to a folder that is not cleaned, and run again."
            )
        for revision in self.revisions:
            own = [batch for batch in batches if batch.arrived_in == revision]
            earlier = [batch for batch in batches if batch.arrived_in < revision]
            for batch in (*own, *_possible_copies(earlier, own)):
                yield replace(batch, revisions=range(revision, revision + 1))


def _possible_copies(earlier: list[ReportBatch], own: list[ReportBatch]) -> Iterator[ReportBatch]:
    """Earlier reports serve only to expose copies, so most need not cross the shuffle again."""
    late = Contributions.concatenate([batch.contributions for batch in own])
    for shard in {batch.shard for batch in earlier}:
        alike = [batch for batch in earlier if batch.shard == shard]
        reports = Contributions.concatenate([batch.contributions for batch in alike])
        yield replace(alike[0], contributions=possible_copies(reports, late))


class PassState:
    def __init__(self, job: Job, files: PassFiles) -> None:
        self._job, self.files = job, files
        self.unchecked = self.unchecked_bytes = 0  # records
        self._closed = 0  # deadlines up to here have been summed
        self._batches: Counter[_SpanKey] = Counter()
        self._bytes: dict[_SpanKey, Counter[int]] = defaultdict(Counter)  # by revision
        self._sums: dict[SeriesKey, list[SpanSums]] = defaultdict(list)
        for path in (files.chunks, files.filed):
            self.files.overwrite(path)

    def add_unchecked(self, chunk: LogChunk) -> int:
        """Returns its size in bytes."""
        if size := chunk.nbytes or len(chunk.records):
            self.files.append(self.files.chunks, [chunk])
        self.unchecked += sum(len(part.values) for part in chunk.records)
        self.unchecked_bytes += size
        return size

    def note_checked(self) -> None:
        for span, revision, size in spool.read(self.files.filed):
            self._batches[span] += 1
            self._bytes[span][revision] += size
        self.unchecked = self.unchecked_bytes = 0
        for path in (self.files.chunks, self.files.filed):
            self.files.overwrite(path)

    def reach(self, clock: int, max_bytes: int) -> int:
        """How far towards `clock` one pass may go without taking on too much at once.

        A span's sums cover every cohort, so with many cohorts they outweigh its reports.
        """
        job, size = self._job, 0
        for deadline, span, revision in sorted(self._closing(clock)):
            sums = job.aggregator(span[0]).zeros(1, len(job.lock.plan.cohorts))
            size += self._bytes[span][revision] + job.shards * sums.nbytes
            if size >= max_bytes:
                return deadline
        return clock

    def due_spans(self, clock: int, max_bytes: int) -> list[list[DueSpan]]:
        """The spans to sum up to `clock`, in one or more groups. Only a lone span is larger.

        Questions about a whole period share one deadline, at which `reach` cannot part them.
        """
        closing = defaultdict(list)
        for _, span, revision in self._closing(clock):
            closing[span].append(revision)
        groups: list[list[DueSpan]] = [[]]
        taken = 0
        for span, revisions in closing.items():
            size = sum(self._bytes[span][revision] for revision in revisions)
            if taken and taken + size > max_bytes:
                groups.append([])
                taken = 0
            groups[-1].append(DueSpan(self.files.reports(span), self._batches[span], revisions))
            taken += size
        return groups

    def prepare(self, due: list[DueSpan], triggers: list[ReleaseTrigger]) -> bool:
        """Write the second pipeline's inputs, and say whether it has anything to do."""
        files = self.files
        files.overwrite(files.due_spans, due)
        files.overwrite(files.triggers, triggers)
        files.overwrite(files.earlier_sums, [s for t in triggers for s in self._sums[t.series]])
        files.overwrite(files.new_sums)
        return bool(due or triggers)

    def note_summed(self) -> None:
        for part in spool.read(self.files.new_sums):
            self._sums[part.series].append(part)

    def note_released(self, clock: int, progress: Progress) -> None:
        """Forget what no later pass needs."""
        job, self._closed = self._job, clock
        for series, parts in self._sums.items():
            since = job.lock.plan.time.period_start(progress.next_span[series])
            self._sums[series] = SpanSums.merged(parts, since, job.aggregator(series[0]))
        for span in list(self._batches):
            if job.series[span[0], job.revisions[-1]].deadline(span[1]) <= clock:
                self.files.reports(span).unlink(missing_ok=True)
                del self._batches[span], self._bytes[span]

    def _closing(self, until: int) -> Iterator[tuple[int, _SpanKey, int]]:
        """Each deadline up to `until` whose reports are not summed, with span and revision."""
        for span, revisions in self._bytes.items():
            for revision in revisions:
                deadline = self._job.series[span[0], revision].deadline(span[1])
                if self._closed < deadline <= until:
                    yield deadline, span, revision
