"""Which of the listed candidates a private attribute is.

Any other value, and no value, is one more input. Shares are of all reports, so they need not
add up to one.
"""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from hushbeat_core.arrays import Bytes, Floats
from hushbeat_core.errors import UserError
from hushbeat_privacy.fields import Label
from hushbeat_privacy.local.hashed import MAX_CANDIDATES, Hashed, Rows
from hushbeat_privacy.local.oracles import Direct
from hushbeat_privacy.local.rappor import BloomBits, BloomHashes, Rappor
from hushbeat_privacy.local.sketch import Columns, Sketch
from hushbeat_privacy.local.symbols import SymbolClient
from hushbeat_privacy.local.table import MAX_SYMBOLS
from hushbeat_privacy.question import DesignInputs, QuestionName, QuestionSpec, Span
from hushbeat_privacy.questions.attributes import texts
from hushbeat_privacy.questions.choice import Choice
from hushbeat_privacy.reference import Reference, weighted_mean
from hushbeat_privacy.signals import Observations
from hushbeat_privacy.statistics import Statistic

_KEYS_OF_METHOD = {
    "direct": (),
    "sketch": ("hash_rows", "sketch_columns"),
    "rappor": ("hash_rows", "bloom_bits", "bloom_hashes"),
}


def _candidate(text: str) -> str:
    return unicodedata.normalize("NFC", text)


class CategorySpec(QuestionSpec):
    name: QuestionName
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

    def derive(self, inputs: DesignInputs) -> "Category":
        oracle = self._oracle(inputs.epsilon)
        if isinstance(oracle, Hashed) and not oracle.separates:
            keys = " or ".join(f"`{key}`" for key in _KEYS_OF_METHOD[self.method][:2])
            raise UserError(
                f"The hashes of the question {self.name!r} collide too often to tell its "
                f"{len(self.candidates)} candidates apart. Raise {keys}."
            )
        return Category(
            name=self.name,
            span="period",
            weight=self.weight,
            attribute=self.attribute,
            candidates=self.candidates,
            oracle=oracle,
        )

    def _oracle(self, epsilon: Fraction) -> Direct | Sketch | Rappor:
        names, rows = self.candidates, self.hash_rows or 64
        if self.method == "sketch":
            return Sketch.design(names, rows, self.sketch_columns or 256, epsilon)
        if self.method == "rappor":
            bits = self.bloom_bits or (32 if len(names) <= 64 else 128)
            return Rappor.design(names, rows, bits, self.bloom_hashes or 2, epsilon)
        return Direct.design(len(names), epsilon)


class Category(Choice):
    kind: ClassVar[str] = "category"
    attribute: str
    candidates: tuple[str, ...]

    @model_validator(mode="after")
    def _every_candidate_is_an_input(self) -> Self:
        if self.oracle.listed != len(self.candidates):
            raise ValueError("the method needs an input for each candidate, and one more")
        return self

    @property
    def client(self) -> "CategoryClient":
        return CategoryClient(self)

    @property
    def reference(self) -> "CategoryReference":
        return CategoryReference(self)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.candidates

    @property
    def signals(self) -> tuple[()]:
        return ()

    @property
    def attributes(self) -> tuple[str]:
        return (self.attribute,)

    @property
    def method(self) -> str:
        return (
            f"which of {self.oracle.listed} candidates its {self.attribute} is, if any, "
            f"by {self.oracle.phrase}"
        )


@dataclass(frozen=True)
class CategoryClient(SymbolClient):
    question: Category

    @property
    def ratio(self) -> Fraction:
        return self.question.oracle.ratio

    def observe(self, observations: Observations) -> Floats:
        inputs = {candidate: index for index, candidate in enumerate(self.question.candidates)}
        values = texts(observations, self.question.attribute)
        return np.array([inputs.get(value, len(inputs)) for value in values], np.float64)[:, None]

    def perturb(self, answers: Floats) -> Bytes:
        index, unlisted = answers[:, 0], self.question.oracle.listed
        inputs = np.where((index >= 0) & (index < unlisted), index, unlisted)
        return self.question.oracle.perturb(inputs.astype(np.int64))


@dataclass(frozen=True)
class CategoryReference(Reference):
    question: Category

    def truth(self, answers: Floats, devices: Floats) -> dict[Statistic, float]:
        return {
            share: weighted_mean(answers[:, 0] == index, devices)
            for index, share in enumerate(self.question.shares)
        }

    def extremes(self) -> Floats:
        return np.arange(self.question.oracle.listed + 1, dtype=np.float64)[:, None]

    def typical_features(self) -> Floats:
        even: Floats = self.question.oracle.expected_features().mean(axis=0)
        return even
