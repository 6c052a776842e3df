"""What the sketch and RAPPOR share: hashed names, and features that score each name.

The lock lists the candidates, so a report is scored against each of them before it is summed.
That needs far less release noise than a sum of the whole sketch, and since the collisions are
known the decoder undoes them exactly. Every unlisted value is sent as the empty name, and so
biases no candidate.
"""

import hashlib
import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy.local.oracles import FrequencyOracle
from hushbeat_privacy.local.table import Table

MAX_CANDIDATES = 1000
Rows = Annotated[int, Field(ge=1, le=256, strict=True)]
_BLOCK_CELLS = 2_000_000
# The most by which undoing collisions may multiply a share's variance.
_MAX_INFLATION = 4.0


class Hashed(FrequencyOracle):
    """The first feature counts reports. The others score one input each."""

    names: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_CANDIDATES)]
    rows: Rows  # families of hashes, of which a report draws one whatever its value
    table: Table  # for one bit

    @model_validator(mode="after")
    def _table_is_for_one_bit(self) -> Self:
        if (len(self.table.weights), self.table.symbols) != (2, 2):
            raise ValueError("the table must turn one bit into one bit")
        return self

    @property
    @abstractmethod
    def top_score(self) -> int:
        """The largest score, which some report gives to every input at once."""

    @property
    @abstractmethod
    def hashes(self) -> Ints:
        """Rows by inputs by the `top_score` places that a name hashes to."""

    @property
    def listed(self) -> int:
        return len(self.names)

    @property
    def width(self) -> int:
        return self.listed + 2

    @property
    def count_scale(self) -> int:
        """The count's feature, which balances its noise against that of the scores."""
        return round(math.pow((self.listed + 1) * self.top_score**2, 0.25))

    @property
    def squared_sensitivity(self) -> int:
        return self.count_scale**2 + (self.listed + 1) * self.top_score**2

    @property
    def contrast(self) -> float:
        """The mean of a perturbed bit, read as ±1 with the true bit positive."""
        chances = self.table.probabilities
        return float(chances[1, 1] - chances[0, 1])

    @cached_property
    def digests(self) -> Ints:
        """Rows by inputs by the first 8 bytes of SHA-256 over the row's byte and the name."""
        data = b"".join(
            hashlib.sha256(bytes([row]) + name.encode(errors="replace")).digest()[:8]
            for row in range(self.rows)
            for name in (*self.names, "")
        )
        return np.frombuffer(data, np.uint8).reshape(self.rows, -1, 8).astype(np.int64)

    def shared_places(self, row: int) -> Ints:
        """Inputs by inputs: how many of their hashes agree."""
        shared: Ints = np.sum([place[:, None] == place for place in self.hashes[row].T], axis=0)
        return shared

    @cached_property
    def overlap(self) -> Floats:
        mean: Floats = sum(map(self.shared_places, range(self.rows)), np.zeros(1)) / self.rows
        return mean

    @property
    def separates(self) -> bool:
        """Whether the hashes tell the inputs apart at a tolerable price."""
        values, vectors = np.linalg.eigh(self.overlap / self.top_score)
        return bool((vectors**2 @ (1 / np.maximum(values, 1e-12))).max() <= _MAX_INFLATION)

    def summed(
        self, groups: Ints, counts: Ints, scores: Callable[[slice], Ints], group_count: int
    ) -> Ints:
        """Features by group, from items in order of group, each of `counts` reports."""
        sums = np.zeros((group_count, self.width), np.int64)
        step = max(1, _BLOCK_CELLS // self.width)
        for start in range(0, len(groups), step):
            block = slice(start, start + step)
            present, firsts = np.unique(groups[block], return_index=True)
            sums[present, 0] += self.count_scale * np.add.reduceat(counts[block], firsts)
            sums[present, 1:] += np.add.reduceat(scores(block), firsts)
        return sums

    def with_count(self, mean_scores: Floats) -> Floats:
        return np.column_stack([np.full(len(mean_scores), self.count_scale), mean_scores])

    def decoder(self, per_report: Floats, per_score: Floats) -> Floats:
        """The decoder, given each input's count as a combination of the reports and the scores."""
        first = np.append(1, per_report) / self.count_scale
        return np.vstack([first, np.column_stack([np.zeros(len(per_score)), per_score])])[:, :-1]
