"""A Gaussian process over some windows, laid out so that no large matrix is needed.

A curve is a level, a rhythm, a slow and a quick Ornstein-Uhlenbeck process, and a part that is new
in each window. The windows are cut into *blocks* of whole runs. Given the *coefficients* (the
level, the rhythm's harmonics, and both processes at the blocks' edges) the blocks are independent,
in their curve and in their noise. So the posterior takes a small inverse for each block, and one
for the coefficients.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

import numpy as np
from scipy import linalg, sparse

from hushbeat_core.arrays import Floats, Ints
from hushbeat_releases.ranges import Ranges
from hushbeat_releases.smoothing.timescales import Timescales

_LEAST_BLOCK = 32
_LAST_BROAD_HARMONIC, _LAST_MIDDLE_HARMONIC = 2, 6


class Component(IntEnum):
    """Each has a scale of its own. The rhythm has three, for its harmonics in three bands."""

    LEVEL = 0
    BROAD = 1
    MIDDLE = 2
    FINE = 3
    SLOW = 4
    QUICK = 5
    FRESH = 6


@dataclass(frozen=True)
class Posterior:
    """Each array has a row for each series."""

    mean: Floats  # by window, like the next two
    variance: Floats
    quick: Floats  # that component's part of the mean
    # By component: its fitted squared length in units of its scale, and its effective number of
    # parameters. They are equal where the scale is the likeliest.
    energy: Floats
    freedom: Floats
    fresh_information: Floats  # Fisher's, about the fresh part's variance, roughly


class Process:
    """`noise` has the covariance of each run of the windows in turn, for a gain of 1."""

    def __init__(self, windows: Ranges, noise: Sequence[Floats], timescales: Timescales) -> None:
        self.timescales, count = timescales, len(windows.starts)
        edges = _block_edges([len(run) for run in noise])
        sizes, self.windows = np.diff(edges), count
        # Shorter blocks are padded with copies of their last window, which get no weight.
        self._real = np.arange(sizes.max()) < sizes[:, None]
        self._places = np.minimum(edges[:-1, None] + np.arange(sizes.max()), edges[1:, None] - 1)
        self._noise = _in_blocks(noise, edges)
        self.window_noise = np.concatenate([np.diag(run) for run in noise])

        times = ((windows.starts + windows.stops) / 2)[self._places]
        rhythm, bands = _rhythm(times, (windows.stops - windows.starts)[self._places], timescales)
        knots = np.append(windows.starts[edges[:-1]], windows.stops[-1]).astype(np.float64)
        slow, quick = (_markov(times, knots, x) for x in (timescales.slow, timescales.quick))
        self._design = np.concatenate([rhythm, slow[0], quick[0]], axis=2)
        self._bridges = {Component.SLOW: slow[1], Component.QUICK: quick[1]}
        self._prior = linalg.block_diag(np.eye(len(bands)), slow[2], quick[2])
        self._owners = np.concatenate([bands, np.repeat(list(self._bridges), len(knots))])
        sides = len(bands) + np.arange(len(sizes))[:, None] + [0, 1, len(knots), len(knots) + 1]
        # For each block, the coefficients that its columns of the design stand for.
        self._used = np.hstack([np.tile(np.arange(len(bands)), (len(sizes), 1)), sides])
        self._pairs = self._used[:, :, None] * len(self._owners) + self._used[:, None, :]
        self._add_up = _adder(self._used, len(self._owners))
        self._add_up_pairs = _adder(self._pairs, self._prior.size)

    @property
    def numbers_a_series(self) -> int:
        """Roughly the size of the largest arrays in `posterior`."""
        return int(self._noise.size + self._design.size + self._prior.size)

    def posterior(
        self, observed: Floats, variance: Floats, gain: Floats, scales: Floats, surge: Floats
    ) -> Posterior:
        """The noise is independent with `variance`, plus `gain` times the runs' own.

        `scales` has each series' deviation of each component, and `surge` multiplies the quick
        one's in each window. The rest are series by windows too.
        """
        y, variance, gain, surge = (
            x[:, self._places] * self._real for x in (observed, variance, gain, surge)
        )
        diagonal, series = np.arange(y.shape[-1]), len(y)
        noise = gain[..., None] * self._noise * gain[..., None, :]
        noise[..., diagonal, diagonal] += variance + ~self._real
        amplitudes = {
            Component.SLOW: scales[:, Component.SLOW, None, None] * self._real,
            Component.QUICK: scales[:, Component.QUICK, None, None] * surge,
        }
        bridges = {
            one: size[..., None] * self._bridges[one] * size[..., None, :]
            for one, size in amplitudes.items()
        }
        fresh = scales[:, Component.FRESH, None, None] ** 2 * self._real
        within = noise + bridges[Component.SLOW] + bridges[Component.QUICK]
        within[..., diagonal, diagonal] += fresh
        design = (
            self._design
            * self._real[..., None]
            * scales[:, None, None, self._owners[self._used[0]]]
        )
        design[..., -2:] *= surge[..., None]

        inverse = _inverse(within)
        weighted = inverse @ design
        precision = (design.mT @ weighted).reshape(series, -1) @ self._add_up_pairs
        covariance = _inverse(self._prior + precision.reshape(series, *self._prior.shape))
        coefficients = _times(covariance, _times(weighted.mT, y).reshape(series, -1) @ self._add_up)
        local = coefficients[:, self._used]
        # The inverse of the observations' whole covariance: times them, and its diagonal blocks.
        pull = _times(inverse, y) - _times(weighted, local)
        inverse -= weighted @ covariance.reshape(series, -1)[:, self._pairs] @ weighted.mT

        owned = np.eye(len(Component))[self._owners]
        energy = (coefficients * (coefficients @ self._prior)) @ owned
        freedom = (1 - (covariance * self._prior).sum(axis=2)) @ owned
        parts = {one: _times(bridge, pull) for one, bridge in bridges.items()}
        for one, bridge in bridges.items():
            energy[:, one] += (pull * parts[one]).sum(axis=(1, 2))
            freedom[:, one] += np.einsum("sbij,sbij->s", inverse, bridge)
        energy[:, Component.FRESH] = (fresh * pull**2).sum(axis=(1, 2))
        freedom[:, Component.FRESH] = (fresh * inverse[..., diagonal, diagonal]).sum(axis=(1, 2))
        errors = noise[..., diagonal, diagonal] - np.vecdot(noise @ inverse, noise)
        quick = parts[Component.QUICK] + _times(design[..., -2:], local[..., -2:])
        mean, errors, quick = (x[:, self._real] for x in (y - _times(noise, pull), errors, quick))
        information = (inverse[..., diagonal, diagonal][:, self._real] ** 2).sum(axis=1) / 2
        return Posterior(mean, np.maximum(errors, 0), quick, energy, freedom, information)


def _inverse(matrices: Floats) -> Floats:
    return np.asarray(np.linalg.inv(matrices), np.float64)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]


def _block_edges(runs: Sequence[int]) -> Ints:
    most, edges, reached = max(runs) * math.ceil(_LEAST_BLOCK / max(runs)), [0], 0
    for length in runs:
        if reached + length - edges[-1] > most:
            edges.append(reached)
        reached += length
    return np.array([*edges, reached])


def _in_blocks(runs: Sequence[Floats], edges: Ints) -> Floats:
    size = np.diff(edges).max()
    blocks = np.zeros((len(edges) - 1, size, size))
    for run, (first, stop) in zip(runs, pairwise(np.cumsum([0, *map(len, runs)])), strict=True):
        block = np.searchsorted(edges, first, "right") - 1
        within = slice(first - edges[block], stop - edges[block])
        blocks[block, within, within] = run
    return blocks


def _rhythm(times: Floats, lengths: Ints, timescales: Timescales) -> tuple[Floats, Ints]:
    """A constant and the harmonics, averaged over each window, and the component of each."""
    orders = np.arange(1, timescales.harmonics + 1)
    bands = Component.BROAD + np.searchsorted([_LAST_BROAD_HARMONIC, _LAST_MIDDLE_HARMONIC], orders)
    power = orders**-2.0 / np.bincount(bands, orders**-2.0)[bands]
    heights = np.sqrt(power) * np.sinc(lengths[..., None] * orders / timescales.cycle)
    angles = 2 * np.pi * (times[..., None] / timescales.cycle % 1) * orders
    columns = [np.ones((*times.shape, 1)), heights * np.cos(angles), heights * np.sin(angles)]
    return np.concatenate(columns, axis=2), np.concatenate([[Component.LEVEL], bands, bands])


def _markov(times: Floats, knots: Floats, memory: float) -> tuple[Floats, Floats, Floats]:
    """An Ornstein-Uhlenbeck process of variance 1, by its values at the knots around each block.

    Returns the two knots' weights in each window, the covariance that they leave within each
    block, and the knots' precision.
    """

    def kernel(first: Floats, second: Floats) -> Floats:
        return np.exp(-np.abs(first[..., :, None] - second[..., None, :]) / memory)

    ends = np.column_stack([knots[:-1], knots[1:]])
    weights = kernel(times, ends) @ _inverse(kernel(ends, ends))
    bridge = kernel(times, times) - weights @ kernel(ends, times)
    return weights, bridge, _inverse(kernel(knots, knots))


def _adder(places: Ints, size: int) -> sparse.csr_array:
    """The matrix that adds each entry of a row into its place."""
    entries = np.ones(places.size), (np.arange(places.size), places.ravel())
    return sparse.csr_array(entries, shape=(places.size, size))
