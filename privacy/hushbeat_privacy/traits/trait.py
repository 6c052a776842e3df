"""The plan's `[device.trait]` table: what is to be hidden, and how well."""

import unicodedata
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Floats
from hushbeat_privacy.fields import Bound, Label, Section
from hushbeat_privacy.observations import Observations
from hushbeat_privacy.questions.attributes import numbers, texts

# The ε of one report at which training is known to work.
LEAST_EPSILON, MOST_EPSILON = 0.25, 10.0
LEAST_BITS = 1e-4


class Trait(Section):
    """A yes or no about a private attribute: strict limits on it, or a list of its values."""

    attribute: Label
    above: Bound | None = None
    below: Bound | None = None
    values: Annotated[tuple[Label, ...], Field(max_length=100)] = ()
    # The most mutual information between the trait and one report, on the training data.
    leakage_bits: Annotated[float, Field(ge=LEAST_BITS, le=1)]

    @model_validator(mode="after")
    def _is_one_condition(self) -> Self:
        if bool(self.values) == (self.above is not None or self.below is not None):
            raise ValueError("give the trait either limits (`above`, `below` or both) or `values`")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError("nobody can have this trait. Put `above` under `below`")
        return self

    @property
    def phrase(self) -> str:
        """As in `resting_bpm above 70`."""
        if self.values:
            return f"{self.attribute} of {' or '.join(self.values)}"
        limits = {"above": self.above, "below": self.below}
        given = (f"{word} {limit:g}" for word, limit in limits.items() if limit is not None)
        return f"{self.attribute} {' and '.join(given)}"

    def observe(self, observations: Observations) -> Floats:
        """1 for those who have it, 0 for the others, and NaN where the attribute is absent."""
        if self.values:
            listed = {unicodedata.normalize("NFC", value) for value in self.values}
            own = texts(observations, self.attribute)
            return np.array([text in listed if text else np.nan for text in own], np.float64)
        values = numbers(observations, self.attribute)
        inside = np.ones(len(values), np.bool_)
        if self.above is not None:
            inside &= values > self.above
        if self.below is not None:
            inside &= values < self.below
        return np.where(np.isnan(values), np.nan, inside)
