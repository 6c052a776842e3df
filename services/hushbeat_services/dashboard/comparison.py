"""Which cohorts the page sets side by side: a bounded number, however many cells the plan has."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from hushbeat_privacy.cohorts import ANY, FLEET, SEPARATOR, Cells

MAX_COHORTS_COLOURED = 6  # as in palette.js
MAX_COHORTS_DRAWN = 24
MAX_VALUES_LISTED = 100
MAX_COHORTS_LISTED = 1_000


class Comparison(BaseModel):
    """The chosen cohort with each value of one dimension in turn, or a plain list's cohorts."""

    model_config = ConfigDict(frozen=True)

    by: str | None = Field(description="The dimension. Null for none, and for a plain list.")
    whole: str = Field(description="What the compared cohorts add up to.")
    count: int = Field(description="How many there are.")
    lines: tuple[str, ...] = Field(description="Those with a colour and an interval of their own.")
    backdrop: tuple[str, ...] = Field(description="Those drawn in grey, for the first question.")
    listed: tuple[str, ...] = Field(description="Those whose latest value is given.")


def compare(cells: Cells, chosen: str, by: str) -> Comparison:
    """`by` is a dimension, `*` for none, or empty for the first that `chosen` leaves open."""
    cells.members(chosen)
    if by not in ("", ANY):
        cells.grouped_by([by])
    if by == ANY:
        return Comparison(by=None, whole=chosen, count=0, lines=(), backdrop=(), listed=())
    if not cells.dimensions:
        return _of_plain_list(cells.names, chosen)
    names, values = [one.name for one in cells.dimensions], _values(cells, chosen)
    axis = names.index(by) if by else values.index(ANY) if ANY in values else len(names) - 1
    dimension = cells.dimensions[axis]

    def with_value(value: str) -> str:
        return _group([*values[:axis], value, *values[axis + 1 :]])

    sizes = np.array(dimension.sizes)
    if values[axis] != ANY:
        sizes[dimension.values.index(values[axis])] = np.inf
    ranked = np.argsort(-sizes, kind="stable")

    def largest(start: int, stop: int) -> tuple[str, ...]:
        return tuple(with_value(dimension.values[i]) for i in np.sort(ranked[start:stop]))

    drawn = len(ranked) if len(ranked) <= MAX_COHORTS_DRAWN else 0
    return Comparison(
        by=dimension.name,
        whole=with_value(ANY),
        count=len(ranked),
        lines=largest(0, MAX_COHORTS_COLOURED),
        backdrop=largest(MAX_COHORTS_COLOURED, drawn),
        listed=largest(0, MAX_VALUES_LISTED),
    )


def usual_name(cells: Cells, group: str) -> str:
    """A roll-up over every dimension is the fleet."""
    return _group(_values(cells, group)) if cells.dimensions else group


def _of_plain_list(names: Sequence[str], chosen: str) -> Comparison:
    few, own = len(names) <= MAX_COHORTS_COLOURED, (chosen,) if chosen else ()
    others = tuple(name for name in names if name != chosen)
    listed = names if len(names) <= MAX_COHORTS_LISTED else (*own, *others[:MAX_VALUES_LISTED])
    return Comparison(
        by=None,
        whole=FLEET,
        count=len(names),
        # A plan's only cohort is the fleet over again.
        lines=others if few and not chosen and len(names) > 1 else own,
        backdrop=others if not few and len(names) <= MAX_COHORTS_DRAWN else (),
        listed=tuple(listed),
    )


def _values(cells: Cells, group: str) -> list[str]:
    if group == FLEET:
        return [ANY] * len(cells.dimensions)
    return group.split(SEPARATOR) if len(cells.dimensions) > 1 else [group]


def _group(values: Sequence[str]) -> str:
    return FLEET if set(values) == {ANY} else SEPARATOR.join(values)
