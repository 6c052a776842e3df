"""Each round's model, worked out from the store: the same for everyone, for ever."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_core.errors import UserError
from hushbeat_privacy.estimates import Totals
from hushbeat_releases.progress import Progress
from hushbeat_releases.running_sums import RunningSums
from hushbeat_releases.store import Store
from hushbeat_schemas.models import Model, find_model, initial_model, model_names

__all__ = ["ModelReader", "Round", "model_names"]

_ROUNDS_A_READ = 1024


class Round(NamedTuple):
    window_start: int
    window_end: int
    model: Model


class ModelReader:
    """One question's models; by default, those of the first that has any. Any thread may read.

    Round n is a function of the nodes that were due by the first deadline of the store's nth span.
    It is *settled* once all of those are written or given up. Keep the reader: its first answer
    reads every period, and later ones only the last.
    """

    def __init__(self, store: Store, name: str | None = None) -> None:
        lock = store.lock
        if lock.holds_shares:
            raise UserError(
                f"The store {store.address} holds an aggregator's shares. Give the release store."
            )
        self._store = store
        self._question, self._learner = find_model(lock, name)
        self._span = lock.span_seconds(self._question)
        self._sums = RunningSums(store, self._question)
        self._newest = self._initial = initial_model(lock, name)

    def newest(self) -> Model:
        """The last settled round's, or the initial model."""
        progress, newest = self._store.progress(), self._newest
        if newest.round != (settled := self._settled(progress)):
            self._newest = newest = self._model(progress, settled)
        return newest

    def at(self, number: int) -> Model | None:
        """None unless that round is settled."""
        progress = self._store.progress()
        return self._model(progress, number) if 0 <= number <= self._settled(progress) else None

    def rounds(self, since: int | None = None, until: int | None = None) -> Iterator[Round]:
        """The settled rounds whose spans start from `since`, and before `until`."""
        progress = self._store.progress()
        if (begun := progress.since) is None:
            return
        first = 1 if since is None else max(1, 1 - (begun - since) // self._span)
        last = self._settled(progress)
        if until is not None:
            last = min(last, -((begun - until) // self._span))
        for start in range(first, last + 1, _ROUNDS_A_READ):
            numbers = np.arange(start, min(start + _ROUNDS_A_READ, last + 1))
            for model in self._models(progress, numbers):
                end = begun + model.round * self._span
                yield Round(end - self._span, end, model)

    def _settled(self, progress: Progress) -> int:
        if progress.since is None:
            return 0
        return (self._sums.settled_until(progress) - progress.since) // self._span

    def _model(self, progress: Progress, number: int) -> Model:
        return next(self._models(progress, np.array([number]))) if number else self._initial

    def _models(self, progress: Progress, numbers: Ints) -> Iterator[Model]:
        """Each is made on its own, so that its arithmetic is the same however it is asked for.

        Seven digits then hide the last bits, in which two machines can differ.
        """
        assert progress.since is not None
        ends = progress.since + numbers * self._span
        totals, released = self._sums.read(progress, ends), numbers.copy()
        for gap in progress.gaps:
            if gap.series == (self._question, 0):
                released -= (ends.clip(gap.start, gap.stop) - gap.start) // self._span
        for row, number in enumerate(numbers.tolist()):
            own = Totals(totals.sums[[row]], totals.noise_variance[[row]], totals.sampling_rate)
            (weights,) = self._learner.weights(own, released[[row]]).tolist()
            rounded = tuple(float(f"{weight:.7g}") for weight in weights)
            yield self._initial.model_copy(update={"round": number, "weights": rounded})
