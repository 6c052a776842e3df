"""A number's mean through a learned table, whose rows go by the value and by one trait.

Any two rows are neighbours, so the table's ε covers the trait as it does the value, and nothing in
that guarantee rests on training. The leakage and the mean's freedom from bias do rest on it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import model_validator

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy.local.grid import Grid
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.observations import Observations
from hushbeat_privacy.question import DesignInputs, Span
from hushbeat_privacy.questions.number import Number, NumberClient, NumberOptions, NumberReference
from hushbeat_privacy.traits.people import Histogram, Sample, leakage_bits
from hushbeat_privacy.traits.trait import Trait

_STEPS = 16
_UNKNOWN = 2  # the block of rows for a device that lacks the attribute


class LearnedNumber(Number):
    """Its table has three blocks of rows: without the trait, with it, and unknown.

    An answer is the clipped value, and the trait as `Trait.observe` gives it.
    """

    trait: Trait
    training: Histogram

    @model_validator(mode="after")
    def _table_fits_grid(self) -> Self:
        inputs, encoding = len(self.grid.knots) + 1, self.encoding
        if not len(encoding.table.weights) == len(encoding.prior) == 3 * inputs:
            raise ValueError("the table needs three rows for each knot, and three for no reading")
        if self.training.shares.shape[2] != inputs:
            raise ValueError("the training data does not fit the grid")
        if self.options.outputs != {"mean"} or self.grid.squares or self.grid.cells > 1:
            raise ValueError("a learned table gives the mean alone")
        return self

    @classmethod
    def learn(
        cls,
        measurement: Measurement,
        options: NumberOptions,
        inputs: DesignInputs,
        trait: Trait,
        people: Sample | Histogram,
        *,
        name: str = "",
        span: Span = "window",
        weight: int = 1,
    ) -> Self:
        """A histogram must come from a question with the same range."""
        # Imported here so that devices and readers never load the training.
        from hushbeat_privacy.traits.tables import learn_encoding

        prior = measurement.expected(inputs.length(span), options.range, inputs.expected_share_worn)
        grid = Grid.over(prior, options.range, _STEPS, mean=True)
        training = Histogram.of(people, grid) if isinstance(people, Sample) else people
        return cls(
            name=name,
            span=span,
            weight=weight,
            measurement=measurement,
            options=options,
            mechanism="learned",
            grid=grid,
            encoding=learn_encoding(grid, training, trait.leakage_bits, inputs),
            counts_rounding=True,
            trait=trait,
            training=training,
        )

    @property
    def client(self) -> "LearnedClient":
        return LearnedClient(self)

    @property
    def reference(self) -> "LearnedReference":
        return LearnedReference(self)

    @property
    def attributes(self) -> tuple[str]:
        return (self.trait.attribute,)

    @property
    def subject(self) -> str:
        return f"{super().subject}, and whether the wearer has {self.trait.phrase}"

    @property
    def leakage_bits(self) -> float:
        """Of the integer table, on the training data."""
        return leakage_bits(self.training.shares, self.encoding.table.probabilities)

    def first_rows(self, traits: Floats) -> Ints:
        """Where each answer's block of the table starts."""
        blocks: Ints = np.nan_to_num(traits, nan=_UNKNOWN).astype(np.int64)
        return blocks * (len(self.grid.knots) + 1)


@dataclass(frozen=True)
class LearnedClient(NumberClient):
    question: LearnedNumber

    def observe(self, observations: Observations) -> Floats:
        values = super().observe(observations)
        return np.column_stack([values, self.question.trait.observe(observations)])

    def perturb(self, answers: Floats) -> Bytes:
        question = self.question
        rows = question.first_rows(answers[:, 1]) + question.grid.rounded(answers[:, 0])
        return question.encoding.table.sample(rows)[:, None]


@dataclass(frozen=True)
class LearnedReference(NumberReference):
    def extremes(self) -> Floats:
        """A row for an unknown trait lies between the other two."""
        values = super().extremes()[:, 0]
        return np.column_stack([np.tile(values, 2), np.repeat([0.0, 1.0], len(values))])
