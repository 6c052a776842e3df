"""The time under each plan of a chain, and what that plan calls the things on the page."""

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa

from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.chain import Chain
from hushbeat_releases.changes import flaggable
from hushbeat_releases.continuity import meanings, same_group, same_statistics
from hushbeat_releases.groups import has_group
from hushbeat_releases.rows import SCHEMA, Query, read_rows, statistic_names
from hushbeat_releases.views import views_of

FOREVER = 2**32


class Era:
    """The newest plan of `chain`. The page goes by the names of the last era, which has no `later`.

    A name that a hand-over keeps for something else is drawn on both sides of it, but *parted*.
    """

    def __init__(self, chain: Chain, later: "Era | None" = None) -> None:
        self.chain, self.later, self.lock = chain, later, chain.newest.lock
        self.since = chain.hand_overs[-1] if chain.hand_overs else 0
        self.until = (later and chain.newest.progress().stop) or FOREVER
        blocks = views_of(chain, "window")[-1]
        self.time = self.lock.plan.time.model_copy(update={"origin": blocks and blocks.origin})
        self.flaggable = flaggable(self.lock)
        self.statistic_names = [statistic_names(question) for question in self.lock.questions]
        self.question_of = {name: n for n, own in enumerate(self.statistic_names) for name in own}
        self.names = {name: name for name in self.question_of}  # the page's, each with this plan's
        self.parted: set[str] = set()
        if later is not None:
            self._take_names_from(later)

    def _take_names_from(self, later: "Era") -> None:
        def axis(one: Statistic) -> tuple[str, str, str]:
            return one.name, one.measure, one.unit

        same = {now.name: then.name for now, then in same_statistics(later.lock, self.lock).items()}
        axes = set(map(axis, meanings(self.lock))) if later.time.clock == self.time.clock else set()
        both = {one.name: one.name for one in meanings(later.lock) if axis(one) in axes} | same
        self.names = {name: both[own] for name, own in later.names.items() if own in both}
        paused = self.until != later.since
        self.parted = {name for name in self.names if paused or later.names[name] not in same}

    def group(self, name: str) -> str | None:
        """This plan's name for a group of the page, if it has the group."""
        if self.later is None:
            return name
        if (own := self.later.group(name)) is None:
            return None
        same = same_group(own, self.later.lock.plan.cells, self.lock.plan.cells)
        return own if same is None and has_group(self.lock.plan.cells, own) else same

    def groups(self, names: Iterable[str]) -> dict[str, str]:
        return {name: own for name in names if (own := self.group(name)) is not None}

    def parts_group(self, name: str) -> bool:
        if self.later is None or (own := self.later.group(name)) is None:
            return False
        return same_group(own, self.later.lock.plan.cells, self.lock.plan.cells) is None

    def read(self, query: Query) -> pa.Table:
        """The era's rows, for and under the page's names of some cohorts and statistics."""
        since, until = max(self.since, query.since or 0), min(self.until, query.until or 0)
        groups = self.groups(query.cohorts or ())
        names = {name: self.names[name] for name in query.statistics or () if name in self.names}
        if since >= until or not groups or not names:
            return SCHEMA.empty_table()
        own = replace(query, cohorts=[*groups.values()], statistics=[*names.values()])
        rows = read_rows(self.chain, replace(own, since=since, until=until))
        return _renamed(_renamed(rows, "cohort", groups), "statistic", names)


def eras_of(chain: Chain) -> list[Era]:
    """Oldest first."""
    eras = [Era(chain)]
    for index in reversed(range(len(chain.hand_overs))):
        eras.insert(0, Era(chain.through(index), eras[0]))
    return eras


def _renamed(rows: pa.Table, column: str, names: dict[str, str]) -> pa.Table:
    if all(name == own for name, own in names.items()):
        return rows
    pairs = pa.table({"new": [*names], column: [*names.values()]})
    rows = rows.join(pairs, column, join_type="inner").sort_by("window_end")
    return rows.drop_columns(column).rename_columns({"new": column}).select(SCHEMA.names)
