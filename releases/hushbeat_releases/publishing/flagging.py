"""The flags that change at each step, found with one search for many steps."""

from collections.abc import Sequence
from dataclasses import replace

from hushbeat_releases.blocks import question_of
from hushbeat_releases.chain import Chain
from hushbeat_releases.flag_method import flaggable
from hushbeat_releases.flags import search_chain
from hushbeat_releases.progress import Progress
from hushbeat_releases.publishing.place import Place
from hushbeat_releases.publishing.target import Flags, Step


def with_flags(
    chain: Chain, progress: Sequence[Progress], before: Place, steps: Sequence[Step]
) -> list[Step]:
    """A step has flags if it completes a flagged block. They are those that stood at that step."""
    completed = _completed_blocks(chain, before, steps)
    if not completed:
        return list(steps)

    def search(number: int, since: int) -> Flags:
        # A flag that ends where the chain begins is of an earlier store, which was not given.
        since = max(since, (progress[0].since or 0) + 1)
        places = (steps[number].place.stores[store.store_id] for store in chain.stores)
        then = chain.as_of(
            replace(now, next_span=seen.next_span)
            for now, seen in zip(progress, places, strict=True)
        )
        changes = search_chain(then, since=since - 1).changes
        return Flags(since, sorted(changes, key=lambda c: (c.start, c.statistic, c.cohort)))

    last, flagged = max(completed), list(steps)
    overall = search(last, min(blocks.start for blocks in completed.values()))
    if _overtaken(chain, [steps[number] for number in completed]):
        flagged[last] = replace(steps[last], flags=overall)
        return flagged
    for number, blocks in completed.items():
        if any(one.start < blocks.stop and one.end > blocks.start for one in overall.changes):
            flags = overall if len(completed) == 1 else search(number, blocks.start)
            if any(one.end > blocks.start for one in flags.changes):
                flagged[number] = replace(steps[number], flags=flags)
    return flagged


def _completed_blocks(chain: Chain, before: Place, steps: Sequence[Step]) -> dict[int, range]:
    """For each step that completes any blocks, by its number, the time that they cover."""
    tests = [
        (store.store_id, question_of(store.lock, statistic), method)
        for store in chain.stores
        for statistic, method in flaggable(store.lock).items()
    ]
    grids = {(store_id, q, test.origin, test.block_seconds) for store_id, q, test in tests}
    completed = {}
    for number, step in enumerate(steps):
        edges = []
        for store_id, question, origin, block in grids:
            ends = (
                x.stores[store_id].next_span.get((question, 0), 0) for x in (before, step.place)
            )
            start, stop = (end - (end - origin) % block for end in ends)
            edges += [start, stop] if start < stop else []
        if edges:
            completed[number] = range(min(edges), max(edges))
        before = step.place
    return completed


def _overtaken(chain: Chain, steps: Sequence[Step]) -> bool:
    """Whether a later plan was tested before these blocks came, so that its flags may change."""
    order = [lock.fingerprint for lock in chain.locks]
    return any(
        span != later.since
        for step in steps
        for store in chain.stores[order.index(step.lock.fingerprint) + 1 :]
        for later in [step.place.stores[store.store_id]]
        for span in later.next_span.values()
    )
