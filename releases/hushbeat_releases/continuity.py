"""Which statistics and groups of one plan are the same in another."""

from collections.abc import Hashable

from hushbeat_privacy.cohorts import ANY, FLEET, SEPARATOR, Cells, Dimension
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.groups import fixed_values, has_group
from hushbeat_schemas.locks import Lock


def meanings(lock: Lock) -> dict[Statistic, Hashable]:
    """Every statistic of a plan, with what it means."""
    return {
        one: (lock.plan.time.clock, question.meaning(one, lock.span_seconds(number)))
        for number, question in enumerate(lock.questions)
        for one in question.collector.statistics
    }


def same_statistics(new: Lock, old: Lock) -> dict[Statistic, Statistic]:
    """For the statistics of `new` that `old` has too, the one of `old`: its namesake if that is.

    A count of reports belongs to its question, so it goes on only under its own name.
    """
    before = meanings(old)
    namesakes = {(one.name, meaning): one for one, meaning in before.items()}
    others = {meaning: one for one, meaning in before.items() if one.measure != "reports"}
    return {
        one: same
        for one, meaning in meanings(new).items()
        if (same := namesakes.get((one.name, meaning)) or others.get(meaning))
    }


def same_group(name: str, new: Cells, old: Cells) -> str | None:
    """The name under `old` of a group of `new`, or None if that has no such group.

    The fleet is whoever reports, so it is always the same. A cell or a roll-up is the same if it
    fixes the same values of the same dimensions. A catch-all also needs the same values beside it.
    """
    fixed = fixed_values(new, name)
    if name == FLEET or fixed == {}:
        return FLEET
    if fixed is None or not old.dimensions:
        catch_alls = {one.catch_all for cells in (new, old) for one in cells.dimensions}
        kept = name not in catch_alls or set(new.names) == set(old.names)
        return name if kept and name in old.places else None
    now, then = ({one.name: one for one in cells.dimensions} for cells in (new, old))
    if not all(key in then and _same_value(fixed[key], now[key], then[key]) for key in fixed):
        return None
    same = SEPARATOR.join(fixed.get(key, ANY) for key in then)
    return same if has_group(old, same) else None


def _same_value(value: str, new: Dimension, old: Dimension) -> bool:
    if value not in (new.catch_all, old.catch_all):
        return True
    return new.catch_all == old.catch_all and set(new.values) == set(old.values)
