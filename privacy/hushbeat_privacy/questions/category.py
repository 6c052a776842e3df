"""Which of the listed candidates a private attribute is.

Any other value, and no value, is one more input. Shares are of all reports, so they need not
add up to one.
"""

import unicodedata
from collections import Counter
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from hushbeat_core.arrays import Bytes, Floats
from hushbeat_core.errors import UserError
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.fields import Label
from hushbeat_privacy.local.table import MAX_SYMBOLS
from hushbeat_privacy.questions.attributes import texts
from hushbeat_privacy.questions.base import DesignInputs, Observations, QuestionSpec, Span
from hushbeat_privacy.questions.hashed import MAX_CANDIDATES, Hashed, Rows
from hushbeat_privacy.questions.oracles import Direct, NamingQuestion, weighted_mean
from hushbeat_privacy.questions.rappor import BloomBits, BloomHashes, Rappor
from hushbeat_privacy.questions.sketch import Columns, Sketch

_KEYS_OF_METHOD = {
    "direct": (),
    "sketch": ("hash_rows", "sketch_columns"),
    "rappor": ("hash_rows", "bloom_bits", "bloom_hashes"),
}


def _candidate(text: str) -> str:
    if "@" in text:
        raise ValueError("a candidate cannot hold `@`. Spell it another way")
    return unicodedata.normalize("NFC", text)


class CategorySpec(QuestionSpec):
    kind: Literal["category"]
    attribute: Label
    candidates: Annotated[
        tuple[Annotated[Label, AfterValidator(_candidate)], ...],
        Field(min_length=1, max_length=MAX_CANDIDATES),
    ]
    method: Literal["direct", "sketch", "rappor"] = "direct"
    hash_rows: Rows | None = None
    sketch_columns: Columns | None = None
    bloom_bits: BloomBits | None = None
    bloom_hashes: BloomHashes | None = None

    @model_validator(mode="after")
    def _keys_fit_the_method(self) -> Self:
        commonest, times = Counter(self.candidates).most_common(1)[0]
        if times > 1:
            raise ValueError(f"the candidate {commonest!r} is listed twice. Remove one")
        if self.method == "direct" and len(self.candidates) >= MAX_SYMBOLS:
            raise ValueError(
                f'`direct` takes at most {MAX_SYMBOLS - 1} candidates. Set `method = "sketch"`'
            )
        for key in (*_KEYS_OF_METHOD["sketch"], *_KEYS_OF_METHOD["rappor"]):
            if getattr(self, key) is not None and key not in _KEYS_OF_METHOD[self.method]:
                raise ValueError(f"`{key}` does not apply to the method `{self.method}`. Remove it")
        return self

    @property
    def covers(self) -> Span:
        return "period"

    def derive(self, setting: DesignInputs) -> "Category":
        naming = self._naming(setting.epsilon)
        if isinstance(naming, Hashed) and not naming.separates:
            keys = " or ".join(f"`{key}`" for key in _KEYS_OF_METHOD[self.method][:2])
            raise UserError(
                f"The hashes of the question {self.name!r} collide too often to tell its "
                f"{len(self.candidates)} candidates apart. Raise {keys}."
            )
        return Category(name=self.name, span="period", weight=self.weight, ask=self, naming=naming)

    def _naming(self, epsilon: Fraction) -> Direct | Sketch | Rappor:
        names, rows = self.candidates, self.hash_rows or 64
        if self.method == "sketch":
            return Sketch.design(names, rows, self.sketch_columns or 256, epsilon)
        if self.method == "rappor":
            bits = self.bloom_bits or (32 if len(names) <= 64 else 128)
            return Rappor.design(names, rows, bits, self.bloom_hashes or 2, epsilon)
        return Direct.design(len(names), epsilon)


class Category(NamingQuestion):
    kind: Literal["category"] = "category"
    ask: CategorySpec
    naming: Annotated[Direct | Sketch | Rappor, Field(discriminator="method")]

    @model_validator(mode="after")
    def _every_candidate_is_an_input(self) -> Self:
        if self.naming.listed != len(self.ask.candidates):
            raise ValueError("the method needs an input for each candidate, and one more")
        return self

    @property
    def method(self) -> str:
        return (
            f"which of {self.naming.listed} candidates its {self.ask.attribute} is, if any, "
            f"by {self.naming.phrase}"
        )

    @cached_property
    def _statistics(self) -> list[str]:
        return [self.statistic(f"share_{candidate}") for candidate in self.ask.candidates]

    def observe(self, wearers: Observations) -> Floats:
        inputs = {candidate: index for index, candidate in enumerate(self.ask.candidates)}
        values = texts(wearers, self.ask.attribute)
        return np.array([inputs.get(value, len(inputs)) for value in values], np.float64)[:, None]

    def perturb(self, observations: Floats) -> Bytes:
        index, unlisted = observations[:, 0], self.naming.listed
        inputs = np.where((index >= 0) & (index < unlisted), index, unlisted)
        return self.naming.perturb(inputs.astype(np.int64))

    def extremes(self) -> Floats:
        return np.arange(self.naming.listed + 1, dtype=np.float64)[:, None]

    def typical_features(self) -> Floats:
        even: Floats = self.naming.expected_features().mean(axis=0)
        return even

    def read(self, totals: Totals) -> dict[str, Estimate]:
        reports, shares = self.naming.read(totals)
        named = dict(zip(self._statistics, shares, strict=True))
        return {**named, self.statistic("reports"): reports}

    def truth(self, observations: Floats, devices: Floats) -> dict[str, float]:
        return {
            name: weighted_mean(observations[:, 0] == index, devices)
            for index, name in enumerate(self._statistics)
        }
