"""An aggregator's shares: how the job sums them, and how two sides' noisy nodes become one.

For each cohort, a sum holds a share of each feature's total, then the number of reports and the
sum of their identities. All are elements of Prio3's field. The last two get no noise: both sides
know them already, and compare them to find whether they summed the same reports.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bools, Bytes, Ints
from hushbeat_core.errors import UserError
from hushbeat_privacy.local.symbols import SymbolAggregator
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.prio3 import FIELD128, Histogram, Prio3, SumVec, totals
from hushbeat_privacy.question import Question
from hushbeat_privacy.release.noise import add_noise
from hushbeat_privacy.release.sensitivity import Strategy
from hushbeat_privacy.roles import Aggregator, Contributions, ExactSums
from hushbeat_privacy.secure.vectors import REACH, BoundedVector

_TAGS = 2  # the count and the checksum
_WORD_PLACES = np.array([2 ** (32 * word) for word in range(4)], object)


def symbols_of(question: Question) -> SymbolAggregator:
    """Raises `ValueError` unless a report on the question is one symbol, or a bounded vector."""
    plain = question.aggregator
    if not isinstance(plain, SymbolAggregator) or (plain.payload_bytes != 1 and not _vector(plain)):
        raise ValueError("only a report of one symbol, or a bounded vector, can be shared")
    return plain


def shares_a_vector(question: Question) -> bool:
    """Whether its reports are vectors, which nothing but the sharing hides."""
    plain = question.aggregator
    return isinstance(plain, SymbolAggregator) and _vector(plain) is not None


def vdaf_of(question: Question) -> Prio3:
    """The question's Prio3, which holds a forger to one symbol, or to a box around the vector."""
    plain = symbols_of(question)
    vector = _vector(plain)
    return _sum_vec(vector.length) if vector else _histogram(plain.features.alphabet[0])


def _vector(plain: SymbolAggregator) -> BoundedVector | None:
    return plain.features if isinstance(plain.features, BoundedVector) else None


@lru_cache(maxsize=64)
def _sum_vec(length: int) -> Prio3:
    return Prio3(SumVec(length, 2 * REACH))


@lru_cache(maxsize=64)
def _histogram(buckets: int) -> Prio3:
    return Prio3(Histogram(buckets))


@dataclass(frozen=True)
class ShareAggregator(Aggregator):
    """A payload is a verified output share, and the nonce beside it is the report's identity."""

    plain: SymbolAggregator

    @cached_property
    def _feature_matrix(self) -> Ints:
        if vector := _vector(self.plain):
            return vector.matrix
        symbols = np.arange(self.plain.features.alphabet[0])
        return self.plain.features.tally(symbols.astype(np.uint8)[:, None], symbols, len(symbols))

    @property
    def payload_bytes(self) -> int:
        return len(self._feature_matrix) * FIELD128.size

    @property
    def width(self) -> int:
        return (self.plain.width + _TAGS) * FIELD128.size // 8

    @property
    def squared_sensitivity(self) -> int:
        return self.plain.squared_sensitivity

    def is_valid(self, payloads: Bytes) -> Bools:
        return FIELD128.in_range(payloads[:, : self.payload_bytes])

    def decode(self, nonces: Bytes, cohorts: NDArray[np.uint16], payloads: Bytes) -> Contributions:
        return Contributions(nonces.copy(), cohorts, payloads[:, : self.payload_bytes].copy())

    def accumulate(self, contributions: Contributions, cohorts: int) -> ExactSums:
        present, groups = np.unique(contributions.cohorts, return_inverse=True)
        outputs, checksums = (
            totals.sum_by_group(FIELD128, rows, groups, len(present))
            for rows in (contributions.values, contributions.identities)
        )
        counts = np.bincount(groups)[:, None]
        features = totals.transform(FIELD128, outputs, self._feature_matrix)
        if vector := _vector(self.plain):
            constants = totals.from_signed(FIELD128, counts * vector.half_constants)
            features = totals.add(FIELD128, features, constants)
        sums = self.zeros(cohorts, 1)
        sums[present] = np.hstack([features, totals.from_signed(FIELD128, counts), checksums])
        return sums.reshape(1, -1)

    def merge(self, sums: ExactSums, groups: Ints, group_count: int) -> ExactSums:
        return totals.sum_by_group(FIELD128, sums, groups, group_count)

    def zeros(self, rows: int, cohorts: int) -> ExactSums:
        return np.zeros((rows, cohorts * self.width * 8), np.uint8)

    def noisy_nodes(
        self, strategy: Strategy, scales: Sequence[float], leaves: ExactSums, first: int
    ) -> Iterator[tuple[int, Ints, Ints]]:
        """The noise is added in the field.

        A share that was first cut to 64 bits would show whether it had wrapped around the modulus.
        The other side can steer that with reports of its own, and so learn an exact sum.
        """
        words = np.ascontiguousarray(leaves).view("<u4").astype(np.int64)
        for level, due, sums in strategy.nodes(words, first):
            shape = (-1, self.plain.width + _TAGS, len(_WORD_PLACES))
            elements = sums.reshape(shape).astype(object) @ _WORD_PLACES
            zeros = np.zeros((len(elements), self.plain.width), np.int64)
            elements[:, :-_TAGS] += add_noise(zeros, scales[level]).astype(object)
            elements %= FIELD128.modulus
            halves = np.stack([elements % 2**64, elements >> 64], axis=-1).astype("<u8")
            yield level, due, halves.view("<i8").reshape(len(due), words.shape[1] // 2)

    def combine(self, leader: Ints, helper: Ints) -> tuple[Ints, Bools]:
        """Two sides' noisy nodes as ordinary ones, and which of them cover the same reports."""
        nodes, cohorts = len(leader), leader.shape[1] // self.width
        end = self.plain.width * FIELD128.size
        ours, theirs = (
            np.ascontiguousarray(side, "<i8").view(np.uint8).reshape(-1, 8 * self.width)
            for side in (leader, helper)
        )
        sums, readable = totals.unshard(FIELD128, ours[:, :end], theirs[:, :end])
        agreed = readable & (ours[:, end:] == theirs[:, end:]).all(axis=1)
        return (
            sums.reshape(nodes, cohorts * self.plain.width),
            agreed.reshape(nodes, cohorts).all(axis=1),
        )


class SharedQuestion(Question):
    """A question as one aggregator's job knows it. Its shares mean nothing to any other role."""

    plain: Question

    @classmethod
    def of(cls, question: Question) -> "SharedQuestion":
        return cls(name=question.name, span=question.span, weight=question.weight, plain=question)

    @cached_property
    def aggregator(self) -> ShareAggregator:
        return ShareAggregator(symbols_of(self.plain))

    @property
    def client(self) -> NoReturn:
        raise _only_shares()

    @property
    def collector(self) -> NoReturn:
        raise _only_shares()

    @property
    def reference(self) -> NoReturn:
        raise _only_shares()

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        return self.plain.measurements

    @property
    def look_back(self) -> int:
        return self.plain.look_back

    @property
    def attributes(self) -> tuple[str, ...]:
        return self.plain.attributes

    @property
    def subject(self) -> str:
        return self.plain.subject

    @property
    def method(self) -> str:
        return self.plain.method


def _only_shares() -> UserError:
    return UserError(
        "That store holds one aggregator's shares, which mean nothing alone. "
        "Read the leader's release store."
    )
