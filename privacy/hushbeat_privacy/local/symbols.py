"""The client and aggregator of the local model, in which a payload is a few perturbed symbols.

There is one aggregator. It sums an integer vector of *features* for each report, in 64 bits.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bools, Bytes, Floats, Ints
from hushbeat_privacy.release.noise import add_noise
from hushbeat_privacy.release.sensitivity import Strategy
from hushbeat_privacy.roles import Aggregator, Client, Contributions, ExactSums


class FeatureMap(Protocol):
    """From a report's symbols to its features."""

    @property
    def alphabet(self) -> tuple[int, ...]:
        """How many values each symbol can take, at most 256."""

    @property
    def width(self) -> int:
        """The number of features."""

    @property
    def squared_sensitivity(self) -> int:
        """The largest squared length of one report's features, over the whole alphabet."""

    def tally(self, symbols: Bytes, groups: Ints, group_count: int) -> Ints:
        """The reports' features, summed for each group."""


class SymbolClient(Client):
    @abstractmethod
    def perturb(self, answers: Floats) -> Bytes:
        """A report's symbols for each answer."""

    def encode(self, answers: Floats) -> tuple[Bytes]:
        return (self.perturb(answers),)


@dataclass(frozen=True)
class SymbolAggregator(Aggregator):
    features: FeatureMap

    @property
    def payload_bytes(self) -> int:
        return len(self.features.alphabet)

    @property
    def width(self) -> int:
        return self.features.width

    @property
    def squared_sensitivity(self) -> int:
        return self.features.squared_sensitivity

    def is_valid(self, payloads: Bytes) -> Bools:
        padding = [1] * (payloads.shape[1] - self.payload_bytes)
        bounds = np.array([*self.features.alphabet, *padding], np.uint16)
        valid: Bools = np.all(payloads < bounds, axis=1)
        return valid

    def decode(self, nonces: Bytes, cohorts: NDArray[np.uint16], payloads: Bytes) -> Contributions:
        """Every field is part of the identity, so a forged twin cannot push a report out."""
        symbols = payloads[:, : self.payload_bytes].copy()
        cohort_bytes = cohorts.astype(">u2").view(np.uint8).reshape(-1, 2)
        return Contributions(np.hstack([nonces, cohort_bytes, symbols]), cohorts, symbols)

    def accumulate(self, contributions: Contributions, cohorts: int) -> ExactSums:
        groups = contributions.cohorts.astype(np.int64)
        return self.features.tally(contributions.values, groups, cohorts).reshape(1, -1)

    def merge(self, sums: ExactSums, groups: Ints, group_count: int) -> ExactSums:
        merged = np.zeros((group_count, sums.shape[1]), np.int64)
        np.add.at(merged, groups, sums)
        return merged

    def zeros(self, rows: int, cohorts: int) -> ExactSums:
        return np.zeros((rows, cohorts * self.width), np.int64)

    def noisy_nodes(
        self, strategy: Strategy, scales: Sequence[float], leaves: ExactSums, first: int
    ) -> Iterator[tuple[int, Ints, Ints]]:
        for level, due, sums in strategy.nodes(leaves, first):
            yield level, due, add_noise(sums, scales[level])
