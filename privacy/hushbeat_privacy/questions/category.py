"""Which of the listed candidates a private attribute is.

Any other value, and no value, is one more input. Shares are of all reports, so they need not
add up to one. With a `signal` in place of the attribute, the question is `Bands` or `Codes`.
"""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from hushbeat_core.arrays import Bytes, Floats
from hushbeat_core.errors import UserError
from hushbeat_privacy.cohorts import first_repeated
from hushbeat_privacy.fields import Bound, Label
from hushbeat_privacy.local.hashed import MAX_CANDIDATES, Hashed, Rows
from hushbeat_privacy.local.oracles import Direct
from hushbeat_privacy.local.rappor import BloomBits, BloomHashes, Rappor
from hushbeat_privacy.local.sketch import Columns, Sketch
from hushbeat_privacy.local.symbols import SymbolClient
from hushbeat_privacy.local.table import MAX_SYMBOLS
from hushbeat_privacy.measurements import Measurement, MeasurementKeys
from hushbeat_privacy.observations import Observations
from hushbeat_privacy.question import DesignInputs, QuestionName, QuestionSpec, Span
from hushbeat_privacy.questions.attributes import texts
from hushbeat_privacy.questions.choice import Choice
from hushbeat_privacy.questions.classified import Bands, Codes, band_names
from hushbeat_privacy.reference import Reference, weighted_mean
from hushbeat_privacy.signals import Signal
from hushbeat_privacy.statistics import Statistic

_KEYS_OF_METHOD = {
    "direct": (),
    "sketch": ("hash_rows", "sketch_columns"),
    "rappor": ("hash_rows", "bloom_bits", "bloom_hashes"),
}


def _candidate(text: str) -> str:
    return unicodedata.normalize("NFC", text)


class CategorySpec(MeasurementKeys, QuestionSpec):
    name: QuestionName
    kind: Literal["category"]
    attribute: Label | None = None
    edges: Annotated[tuple[Bound, ...], Field(max_length=63)] = ()
    span: Span = "period"
    candidates: Annotated[
        tuple[Annotated[Label, AfterValidator(_candidate)], ...],
        Field(max_length=MAX_CANDIDATES),
    ] = ()
    method: Literal["direct", "sketch", "rappor"] = "direct"
    hash_rows: Rows | None = None
    sketch_columns: Columns | None = None
    bloom_bits: BloomBits | None = None
    bloom_hashes: BloomHashes | None = None

    @model_validator(mode="after")
    def _keys_fit_what_is_asked(self) -> Self:
        if (self.attribute is None) == (self.signal is None):
            raise ValueError("a category needs an `attribute` or a `signal`. Give one")
        if not self.candidates and not self.edges:
            raise ValueError("`candidates` is missing. Add them, or `edges` to band a signal")
        if self.signal is None:
            if self.measures or self.edges or self.span != "period":
                raise ValueError(
                    "`edges`, `reduce`, `hours`, `baseline` and `span` apply to a `signal`, not "
                    "to an `attribute`. Remove them"
                )
        elif self.method != "direct" or len(self.candidates) > MAX_SYMBOLS - 2:
            raise ValueError(
                f"a signal takes the method `direct`, and at most {MAX_SYMBOLS - 2} candidates"
            )
        elif not self.edges:
            self._codes()
        elif any(a >= b for a, b in pairwise(self.edges)):
            raise ValueError("`edges` must rise, as in [5000, 10000]")
        elif len(self.candidates) not in (0, len(self.edges) + 1):
            raise ValueError(f"`edges` make {len(self.edges) + 1} bands. Name each in `candidates`")
        return self

    def _codes(self) -> list[float]:
        try:
            codes = [float(candidate) for candidate in self.candidates]
        except ValueError:
            codes = [np.nan]
        if not np.isfinite(codes).all() or len(set(codes)) < len(codes):
            raise ValueError(
                "a signal's values are numbers. List different numbers in `candidates`, as in "
                '["1", "2"], or add `edges` between named bands'
            )
        return codes

    @model_validator(mode="after")
    def _keys_fit_the_method(self) -> Self:
        if self.signal is not None and "with_value" in self.candidates:
            raise ValueError("`share_with_value` is a statistic already. Rename that candidate")
        if repeated := first_repeated(self.candidates or band_names(self.edges)):
            raise ValueError(f"the candidate {repeated!r} is listed twice. Remove one")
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
        return self.span

    @property
    def obstacle_to_sharing(self) -> str | None:
        return None if self.method == "direct" else f"a category by the method `{self.method}`"

    @property
    def signal_names(self) -> tuple[str, ...]:
        return () if self.signal is None else (self.signal,)

    def measurements(self, signals: Mapping[str, Signal]) -> tuple[Measurement, ...]:
        usual = "mean" if self.edges else "last"
        return tuple(self.measurement(signals[name], usual) for name in self.signal_names)

    def derive(self, inputs: DesignInputs) -> "Category | Bands | Codes":
        if self.attribute is None:
            (measurement,) = self.measurements(inputs.signals)
            common: dict[str, Any] = {
                "name": self.name,
                "span": self.span,
                "weight": self.weight,
                "measurement": measurement,
                "candidates": self.candidates or band_names(self.edges),
            }
            if self.edges:
                return Bands.design(inputs, **common, edges=self.edges)
            return Codes.design(inputs, **common, codes=self._codes())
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
    def measurements(self) -> tuple[()]:
        return ()

    @property
    def attributes(self) -> tuple[str]:
        return (self.attribute,)

    @property
    def subject(self) -> str:
        return f"which of {self.oracle.listed} candidates its {self.attribute} is, if any"

    @property
    def method(self) -> str:
        return f"{self.subject}, by {self.oracle.phrase}"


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
