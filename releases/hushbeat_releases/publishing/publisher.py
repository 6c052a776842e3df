"""Rounds of publishing: each reads the stores' progress, and takes the steps that are due."""

import logging
from collections.abc import Sequence

from hushbeat_core.errors import UserError
from hushbeat_releases.chain import Chain
from hushbeat_releases.chain_notes import missing_predecessor, missing_successor
from hushbeat_releases.progress import Progress
from hushbeat_releases.publishing.flagging import with_flags
from hushbeat_releases.publishing.place import (
    Place,
    check_noise,
    check_series,
    has_lost_rows,
    left_unfinished,
)
from hushbeat_releases.publishing.steps import describing_steps, releasing_steps
from hushbeat_releases.publishing.target import Step, Target

_LOGGER = logging.getLogger(__name__)


def refuse_shares(chain: Chain) -> None:
    for store in chain.stores:
        if store.lock.holds_shares:
            raise UserError(
                f"{store.address} holds an aggregator's shares, which are no releases. "
                "Give the leader's store of releases."
            )


class Publisher:
    """The work of a round depends on what is new, and not on what the stores or target hold."""

    def __init__(self, chain: Chain, target: Target, *, roll_ups: bool = False) -> None:
        self._chain, self._target, self._roll_ups = chain, target, roll_ups
        self._done_with: Sequence[Progress] = ()
        self._told: set[str] = set()

    def round(self) -> list[Step]:
        """Takes a bounded number of steps and returns them. None means that it has caught up."""
        chain, target, progress = self._chain, self._target, self._chain.progress()
        if progress == self._done_with:
            return []
        place = target.place or Place(roll_ups=self._roll_ups)
        check_series(place, chain, progress, target.address, roll_ups=self._roll_ups)
        for store, now in zip(chain.stores, progress, strict=True):
            if seen := place.stores.get(store.store_id):
                check_noise(store, now, seen, target.address)
                if has_lost_rows(now, seen):
                    self._tell(
                        f"The store {store.address} has given up releases that it once had. "
                        f"{target.address} keeps their rows as they stood."
                    )
        for seen in left_unfinished(place, chain):
            self._tell(
                f"{target.address} lacks releases or revisions of the plan {seen.plan!r}. "
                "Give that plan's store too, until its job has ended."
            )
        steps = describing_steps(chain, progress, place)
        if not steps:
            steps = releasing_steps(chain, progress, place)
            if steps and target.takes_flags:
                first = place.stores[chain.stores[0].store_id]
                reached = min((x.next_span for x in first.series if not x.revision), default=None)
                self._tell(*missing_predecessor(chain.as_of(progress), reached))
                steps = with_flags(chain, progress, place, steps)
        if steps:
            target.write(steps)
        else:
            self._done_with = progress
            self._tell(*missing_successor(chain.as_of(progress)))
        return steps

    @property
    def holds_back(self) -> bool:
        """Once caught up: whether some releases wait for the job to finish their deadline."""
        place = self._target.place
        return place is not None and any(
            place.stores[store.store_id].next_span != now.next_span
            for store, now in zip(self._chain.stores, self._done_with, strict=False)
        )

    @property
    def lacks_successor(self) -> bool:
        """Once caught up: whether a later plan's releases are in a store that was not given."""
        return bool(self._done_with) and self._done_with[-1].retired_at is not None

    def _tell(self, *warnings: str) -> None:
        for warning in warnings:
            if warning not in self._told:
                self._told.add(warning)
                _LOGGER.warning("%s", warning)
