"""The release step: it keeps a series' sums for the open period, and commits what is due."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
from apache_beam.coders import PickleCoder
from apache_beam.transforms import userstate
from apache_beam.transforms.timeutil import TimeDomain

from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_pipelines import commit
from hushbeat_pipelines.elements import Released, ReleaseTrigger, SpanSums
from hushbeat_pipelines.job import Job
from hushbeat_pipelines.summing import TIMER_BEFORE_DEADLINE
from hushbeat_privacy.deadlines import SeriesKey

_Keyed = tuple[SeriesKey, SpanSums | ReleaseTrigger]


@beam.typehints.with_output_types(Released)
class ReleaseNodes(beam.PTransform):
    """A pair of `SpanSums` and `ReleaseTrigger`s in, noisy nodes into the store, `Released` out.

    Noise and the write happen in one step, because Beam keeps no order between steps. It fires
    once for each trigger: an early or repeated firing would spend the budget again.
    """

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, sums_and_triggers: Any) -> Any:
        keyed = [
            elements | f"Key {name} by series" >> beam.Map(_by_series).with_output_types(_Keyed)
            for name, elements in zip(("sums", "triggers"), sums_and_triggers, strict=True)
        ]
        return keyed | beam.Flatten() | "Add noise and store" >> beam.ParDo(_Release(self._job))


def _by_series(element: Any) -> tuple[SeriesKey, Any]:
    return element.series, element


@dataclass
class _SeriesState:
    """One series' triggers, and the batches that they have announced for the open period."""

    taken: int = 0
    waiting: dict[int, ReleaseTrigger] = field(default_factory=dict)  # by number
    announced: Counter[int] = field(default_factory=Counter)  # by span

    def check_complete(self, sums: list[SpanSums], since: int, until: int) -> None:
        """Refuse sums that lack a batch, or hold one twice. Forgets the spans before `since`."""
        summed: Counter[int] = Counter()
        for part in sums:
            summed.update(dict(zip(part.span_starts.tolist(), part.batches.tolist(), strict=True)))
        self.announced = Counter({span: n for span, n in self.announced.items() if span >= since})
        for span in sorted({*summed, *self.announced}):
            if span < until and summed[span] != self.announced[span]:
                raise UserError(
                    f"The runner lost or repeated reports of {format_time(span)} on their way. "
                    "Nothing partial was released. Run again, which reads them from the log."
                )


class _Release(beam.DoFn):
    SUMS = userstate.BagStateSpec("sums", PickleCoder())
    STATE = userstate.ReadModifyWriteStateSpec("series", PickleCoder())
    DUE = userstate.TimerSpec("due", TimeDomain.WATERMARK)

    def __init__(self, job: Job) -> None:
        self._job = job

    def process(
        self,
        keyed: _Keyed,
        sums: Any = beam.DoFn.StateParam(SUMS),
        stored: Any = beam.DoFn.StateParam(STATE),
        timer: Any = beam.DoFn.TimerParam(DUE),
    ) -> None:
        element = keyed[1]
        if isinstance(element, SpanSums):
            sums.add(element)
            return
        state = stored.read() or _SeriesState()
        state.waiting[element.number] = element
        stored.write(state)
        self._wait_for_next(state, timer)

    @userstate.on_timer(DUE)
    def release_due(
        self,
        now: Any = beam.DoFn.TimestampParam,
        sums: Any = beam.DoFn.StateParam(SUMS),
        stored: Any = beam.DoFn.StateParam(STATE),
        timer: Any = beam.DoFn.TimerParam(DUE),
    ) -> Iterator[Released]:
        job, state, ready = self._job, stored.read(), []
        while (first := state.waiting.get(state.taken)) and self._time_of(first) <= float(now):
            ready.append(state.waiting.pop(state.taken))
            state.taken += 1
            state.announced.update(first.batches or {})
        if ready:
            series, since, until = ready[0].series, ready[0].since, ready[-1].until
            aggregator, period_start = job.aggregator(series[0]), job.lock.plan.time.period_start
            known = SpanSums.merged(list(sums.read()), period_start(since), aggregator)
            with job.control.reporting():
                if ready[0].batches is not None:
                    state.check_complete(known, period_start(since), until)
                reached = commit.release(job, series, known, since, until)
            _replace(sums, SpanSums.merged(known, period_start(reached), aggregator))
            yield Released(series, reached)
        stored.write(state)
        self._wait_for_next(state, timer)

    def _time_of(self, trigger: ReleaseTrigger) -> float:
        deadline = trigger.until + self._job.series[trigger.series].delay_seconds
        return deadline - TIMER_BEFORE_DEADLINE

    def _wait_for_next(self, state: _SeriesState, timer: Any) -> None:
        if following := state.waiting.get(state.taken):
            timer.set(self._time_of(following))


def _replace(bag: Any, elements: Iterable[object]) -> None:
    bag.clear()
    for element in elements:
        bag.add(element)
