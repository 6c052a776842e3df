"""A chain as it stood at some place, so that what is read does not show how far the job is."""

from collections.abc import Sequence
from dataclasses import replace

from hushbeat_releases.chain import Chain
from hushbeat_releases.progress import Progress
from hushbeat_releases.publishing.place import Place
from hushbeat_releases.store import Store


class StoreAsOf(Store):
    """Shares an open store's connections, and has a fixed progress."""

    def __init__(self, store: Store, progress: Progress) -> None:
        vars(self).update(vars(store))
        self._fixed = progress

    def progress(self) -> Progress:
        return self._fixed


def chain_as_of(chain: Chain, progress: Sequence[Progress], place: Place) -> Chain:
    stores = (
        StoreAsOf(store, replace(now, next_span=place.stores[store.store_id].next_span))
        for store, now in zip(chain.stores, progress, strict=True)
    )
    return Chain(tuple(stores), chain.hand_overs)
