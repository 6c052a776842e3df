"""A chain: the stores of one deployment's successive plans, checked and put in order."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Self

from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_privacy.caps import handed_over
from hushbeat_releases.progress import Progress
from hushbeat_releases.store import Address, Store
from hushbeat_schemas.locks import Lock

Addresses = Address | Iterable[Address]
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Chain:
    """A single store is a chain of one. A chain may lack its oldest stores, or its newest."""

    stores: tuple[Store, ...]  # oldest first
    # Where each store but the first begins, on its plan's clock.
    hand_overs: tuple[int, ...] = ()
    fixed_progress: tuple[Progress, ...] = field(default=(), kw_only=True)  # set by `as_of`

    @classmethod
    def open(cls, addresses: Addresses) -> "Chain":
        """For reading, from one address or from several in any order."""
        several = [addresses] if isinstance(addresses, str | os.PathLike) else addresses
        with ExitStack() as opened:
            chain = cls.of([opened.enter_context(Store(address)) for address in several])
            opened.pop_all()
        return chain

    @classmethod
    def of(cls, source: "Store | Chain | Iterable[Store]") -> "Chain":
        """From open stores in any order. Raises `UserError` unless they are one chain."""
        if isinstance(source, Chain):
            return source
        stores = [source] if isinstance(source, Store) else list(source)
        if not stores:
            raise UserError("No store is given. Give one, or the stores of successive plans.")
        if len(stores) == 1:
            return cls((stores[0],))
        progress = {store: store.progress() for store in stores}
        _refuse_repeats(stores, progress)
        ordered = _in_order(progress)
        return cls(tuple(ordered), tuple(progress[store].since or 0 for store in ordered[1:]))

    @property
    def newest(self) -> Store:
        return self.stores[-1]

    @property
    def locks(self) -> list[Lock]:
        return [store.lock for store in self.stores]

    def progress(self) -> list[Progress]:
        """Each store's, as it is now unless `as_of` has fixed it."""
        return list(self.fixed_progress) or [store.progress() for store in self.stores]

    def as_of(self, progress: Iterable[Progress]) -> "Chain":
        """The chain as it stood at each store's earlier progress, whatever has come since."""
        return replace(self, fixed_progress=tuple(progress))

    def through(self, index: int) -> "Chain":
        """The chain up to and including that store."""
        stop = index + 1
        return Chain(self.stores[:stop], self.hand_overs[:index]).as_of(self.fixed_progress[:stop])

    def reopened(self) -> "Chain":
        """Whatever chain lies at these addresses now. It is closed together with this one."""
        return Chain.of([store.reopened() for store in self.stores])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for store in self.stores:
            store.close()


def _refuse_repeats(stores: list[Store], progress: dict[Store, Progress]) -> None:
    seen: dict[str, Store] = {}
    for store in stores:
        if (twin := seen.get(store.store_id)) is None:
            seen[store.store_id] = store
        elif len({progress[one].successor_id for one in (twin, store)} - {None}) > 1:
            raise UserError(
                f"The chain forks: {twin.address} and {store.address} are copies of one store, "
                "with different successors. Give one of them, with its own successor."
            )
        elif twin.address == store.address:
            raise UserError(f"The store {store.address} is given twice. Give it once.")
        else:
            raise UserError(f"{store.address} is a copy of {twin.address}. Give one of them.")


def _in_order(progress: dict[Store, Progress]) -> list[Store]:
    by_id = {store.store_id: store for store in progress}
    named = {now.successor_id for now in progress.values()}
    runs = [[store] for store in progress if store.store_id not in named]
    for run in runs:
        while (later := by_id.pop(progress[run[-1]].successor_id or "", None)) is not None:
            _check_hand_over(run[-1], later, progress)
            run.append(later)
    if len(runs) > 1:
        runs.sort(key=lambda run: (progress[run[0]].inherited.rho, -len(run)))
        raise _break_between(runs[0], runs[1][0], progress)
    return runs[0]


def _start_after(old: Progress, new: Progress) -> int | None:
    return None if old.retired_at is None else max(old.retired_at, new.lock.plan.time.origin)


def _inherits(old: Progress, new: Progress) -> bool:
    """Whether the new store starts from at least all that the old one hands over."""
    periods = ((old.stop or 0) - (old.since or 0)) // old.lock.plan.time.period
    due = handed_over(old.lock, old.inherited, periods)
    pairs = (new.inherited.rho, due.rho), (new.inherited.local_epsilon, due.local_epsilon)
    return all(has >= owed * (1 - _ROUNDING) for has, owed in pairs)


def _check_hand_over(old: Store, new: Store, progress: dict[Store, Progress]) -> None:
    before, after = progress[old], progress[new]
    if after.since is None:
        raise _unfinished(old, new)
    if after.since != _start_after(before, after):
        raise UserError(
            f"{new.address} starts at {format_time(after.since)}, which is not where "
            f"{old.address} hands over. One of them was altered: read from a backup."
        )
    if not _inherits(before, after):
        raise UserError(
            f"{new.address} inherits less than the budget spent under {old.address}. "
            "One of them was altered: read from a backup."
        )


def _unfinished(old: Store, new: Store) -> UserError:
    return UserError(
        f"The hand-over from {old.address} to {new.address} is not finished. Repeat its "
        "`hushbeat init --after`, or leave the new store out."
    )


def _break_between(run: list[Store], other: Store, progress: dict[Store, Progress]) -> UserError:
    """Why a store, which none of those given names as its successor, does not follow this run."""
    theirs, last = progress[other], progress[run[-1]]
    if theirs.inherited.rho and theirs.since is None:
        return _unfinished(run[-1], other)
    for store in run if theirs.inherited.rho else ():
        if _start_after(progress[store], theirs) == theirs.since:
            return UserError(
                f"The chain forks: {other.address} takes over when {store.address} ends, but "
                "that names another successor. Give the successor that was made from it."
            )
    later = last.retired_at is not None and (theirs.since or 0) > last.retired_at
    if later and theirs.inherited.rho and _inherits(last, theirs):
        return UserError(
            f"A store is missing between {run[-1].address}, which hands over at "
            f"{format_time(last.retired_at or 0)}, and {other.address}, which starts at "
            f"{format_time(theirs.since or 0)}. Give the stores of the plans between them too."
        )
    return UserError(
        f"{other.address} is not in one chain with {run[-1].address}: neither was made with "
        "`hushbeat init --after` the other. Read them apart."
    )
