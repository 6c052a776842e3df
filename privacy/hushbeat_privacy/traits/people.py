"""The people that a table is trained on, and what its reports say about their trait."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Bools, Floats
from hushbeat_privacy.fields import Label, Section
from hushbeat_privacy.local.grid import Grid

MAX_SPANS = 48
_PARTS = 1000  # of a person, who is shared between the two knots around their value
_Count = Annotated[int, Field(ge=0, le=10**12)]


@dataclass(frozen=True)
class Sample:
    """Each person's measurement in some of a period's spans, and whether they have the trait."""

    values: Floats  # people by spans. NaN is no reading
    trait: Bools
    source: str  # who they are, as in `built-in people`


class Histogram(Section):
    """A sample as a lock holds it, so that anyone can compute a table's leakage again."""

    source: Label
    people: Annotated[int, Field(ge=1)]
    # By span, by trait (without, with) and by input: the knots, then no reading.
    counts: Annotated[
        tuple[tuple[tuple[_Count, ...], tuple[_Count, ...]], ...],
        Field(min_length=1, max_length=MAX_SPANS),
    ]

    @model_validator(mode="after")
    def _both_sides_have_readings(self) -> Self:
        counts = np.array(self.counts)  # raises `ValueError` if it is ragged
        if not (counts.sum(axis=2).all() and counts[..., :-1].sum(axis=(0, 2)).all()):
            raise ValueError("training needs readings of people with and without the trait")
        return self

    @classmethod
    def of(cls, sample: Sample, grid: Grid) -> Self:
        sides = np.array([~sample.trait, sample.trait], np.float64)
        clipped = np.clip(sample.values, grid.knots[0], grid.knots[-1])
        counts = np.array([sides @ grid.rounding(span) for span in clipped.T])
        whole = np.rint(_PARTS * counts).astype(np.int64)
        return cls(source=sample.source, people=len(sample.trait), counts=whole.tolist())

    @cached_property
    def shares(self) -> Floats:
        """The counts as shares of their span."""
        counts = np.array(self.counts, np.float64)
        shares: Floats = counts / counts.sum(axis=(1, 2), keepdims=True)
        return shares


def joint_chances(shares: Floats, table: Floats) -> Floats:
    """By span, trait and symbol. The table's rows are those without the trait, then with it."""
    inputs = shares.shape[2]
    return np.stack([shares[:, 0] @ table[:inputs], shares[:, 1] @ table[inputs : 2 * inputs]], 1)


def surprise_bits(joint: Floats) -> Floats:
    """For each span, trait and symbol: the log of how much likelier the symbol makes the trait."""
    apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=2, keepdims=True)
    bits: Floats = np.log2(np.divide(joint, apart, out=np.ones_like(joint), where=joint > 0))
    return bits


def mutual_information_bits(joint: Floats) -> float:
    """A report shows its span, which is drawn whatever the trait: so average over spans."""
    return max(0.0, float((joint * surprise_bits(joint)).sum() / len(joint)))


def leakage_bits(shares: Floats, table: Floats) -> float:
    """I(S;X), where S is the trait and X is a report with its span."""
    return mutual_information_bits(joint_chances(shares, table))
