"""Samples of the noise that the release code really adds, converted to standard normals.

Each draw goes through the distribution function of the discrete Gaussian that the lock states,
with its step spread out at random, and then through the normal quantile. If the code is honest
the results are independent standard normals at any scale, so the tests on them are exact.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from hushbeat.audit.nodes import noisy_nodes
from hushbeat_core.arrays import Floats, Ints
from hushbeat_schemas.locks import Lock

_SMOOTH_SCALE = 2000  # from here on the steps are too fine to matter
_LIVE_CALLS = 8
_LIVE_SPANS = 3
_BACKLOG_SPANS = 2048
_LEAF_CELLS = 4_000_000
_BUSY_SUM = 2**30


@dataclass(frozen=True)
class Block:
    """The noise of one level in one call, nodes by coordinates."""

    question: int
    level: int
    call: int
    empty: bool  # whether the exact sums were all zero
    normals: Floats


@dataclass(frozen=True)
class NoiseSample:
    blocks: list[Block]  # in the order drawn
    as_planned: bool  # whether exactly the strategy's nodes came out

    def of(self, question: int, level: int) -> list[Block]:
        return [b for b in self.blocks if (b.question, b.level) == (question, level)]

    @property
    def levels(self) -> list[tuple[int, int]]:
        return sorted({(block.question, block.level) for block in self.blocks})


def pooled(blocks: list[Block]) -> Floats:
    return np.concatenate([np.empty(0), *(block.normals.ravel() for block in blocks)])


def sample_noise(lock: Lock, draws: int) -> NoiseSample:
    """Call the release code as a job does: on a backlog, and live on a few spans at a time."""
    random = np.random.default_rng()
    blocks, as_planned = [], True
    for number in range(len(lock.questions)):
        strategy = lock.strategy_of(number)
        # The leading question has the most nodes, and gets half of the draws.
        sharing = 1 if number == lock.leading_question else len(lock.questions) - 1
        share = draws // min(2, len(lock.questions)) // sharing
        for call, (first, stop, columns) in enumerate(_calls(lock, number, share)):
            empty = call // 2 % 2 == 1
            leaves = random.integers(1 if empty else _BUSY_SUM, size=(stop, columns))
            exact = {level: (due, sums) for level, due, sums in strategy.nodes(leaves, first)}
            for level, due, noisy in noisy_nodes(lock, number, leaves.copy(), first):
                planned = exact.pop(level, None)
                if planned is None or not np.array_equal(due, planned[0]):
                    as_planned = False
                elif noisy.size:
                    scale = lock.noise_scales[number][level]
                    normals = as_normals(noisy - planned[1], scale, random)
                    blocks.append(Block(number, level, call, empty, normals))
    return NoiseSample(blocks, as_planned)


def _calls(lock: Lock, number: int, draws: int) -> list[tuple[int, int, int]]:
    """The first span, the stop and the columns of each call. Live ones end on every level."""
    sizes = lock.strategy_of(number).sizes
    spans = lock.plan.time.period // lock.span_seconds(number)
    top = min(sizes[-1], spans)
    stop = top * min(spans // top, _LIVE_SPANS)
    first = max(0, stop - _LIVE_SPANS)
    nodes = sum(stop // size - first // size for size in sizes)
    columns = max(32, min(draws * 3 // 4 // _LIVE_CALLS // nodes, _LEAF_CELLS // stop))
    backlog = min(spans, _BACKLOG_SPANS)
    return [*[(first, stop, columns)] * _LIVE_CALLS, (0, backlog, max(2, draws // 4 // backlog))]


def as_normals(noise: Ints, scale: float, random: np.random.Generator) -> Floats:
    within = random.random(noise.shape)
    if scale >= _SMOOTH_SCALE:
        return np.clip((noise + within - 0.5) / scale, -40, 40)
    reach = int(10 * scale) + 2
    masses = np.exp(-((np.arange(-reach, reach + 1) / scale) ** 2) / 2)
    masses /= masses.sum()
    steps = np.clip(noise, -reach, reach) + reach
    uniform = np.cumsum(masses)[steps] - within * masses[steps]
    normals: Floats = ndtri(np.clip(uniform, 1e-15, 1 - 1e-15))
    return normals
