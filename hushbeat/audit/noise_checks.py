"""Whether the release noise is as large, as Gaussian and as fresh as the guarantee assumes."""

import math
from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np
from scipy.special import chdtr, gammaincinv, ndtr

from hushbeat.audit.checks import FAMILY_ALARM, Check
from hushbeat.audit.noise import Block, NoiseSample, pooled
from hushbeat_core.arrays import Floats
from hushbeat_schemas.locks import Lock

Pairs = list[tuple[Floats, Floats]]


def variance_limit(normals: Floats, alarm: float) -> float:
    """An upper confidence limit on the variance, as a multiple of the stated one."""
    return float(normals @ normals / (2 * gammaincinv(len(normals) / 2, alarm)))


def check_size(lock: Lock, sample: NoiseSample) -> Check:
    """Chi-squared tests of each level, and of every part of it that a fault might single out."""
    parts = []
    for key in sample.levels:
        blocks, place = sample.of(*key), _place(lock, *key)
        for what, chosen in (
            (place, blocks),
            (f"empty nodes of {place}", [b for b in blocks if b.empty]),
        ):
            if chosen:
                parts.append((what, pooled(chosen)[None]))
        parts += [(f"one node of {place}", block.normals) for block in blocks]
        parts += [(f"one coordinate of {place}", block.normals.T) for block in blocks]
    limit = FAMILY_ALARM / sum(len(rows) for _, rows in parts)
    claim = "Every node gets as much noise as the lock states"
    for what, rows in parts:
        least = (rows**2).sum(axis=1).min()
        if chdtr(rows.shape[1], least) <= limit:
            share = math.sqrt(least / rows.shape[1])
            return Check("noise_size", claim, False, f"The noise on {what} is {share:.0%} of it.")
    normals = pooled(sample.blocks)
    evidence = f"It is {normals.std():.1%} of the stated size, over {len(normals):,} draws."
    return Check("noise_size", claim, True, evidence)


def check_shape(lock: Lock, sample: NoiseSample) -> Check:
    """The Dvoretzky–Kiefer–Wolfowitz limit on each level's distance from the stated law."""
    claim = "Each release is the planned sum plus discrete Gaussian noise"
    if not sample.as_planned:
        return Check("noise_shape", claim, False, "Nodes came out that the plan does not have.")
    largest = 0.0
    for key in sample.levels:
        uniform = np.sort(ndtr(pooled(sample.of(*key))))
        count = len(uniform)
        distance = np.abs(uniform - (np.arange(count) + 0.5) / count).max() + 0.5 / count
        if distance > math.sqrt(math.log(2 * len(sample.levels) / FAMILY_ALARM) / (2 * count)):
            evidence = f"The noise on {_place(lock, *key)} is {distance:.1%} off that distribution."
            return Check("noise_shape", claim, False, evidence)
        largest = max(largest, distance)
    evidence = f"No level is more than {largest:.1%} off that distribution, which chance explains."
    return Check("noise_shape", claim, True, evidence)


def check_freshness(lock: Lock, sample: NoiseSample) -> Check:
    """Correlations between draws that a fault might tie together, then at every lag."""
    normals = pooled(sample.blocks)
    groups = [(what, pairs) for what, pairs in _pairings(lock, sample) if pairs]
    surprise = math.log(2 * (len(groups) + len(normals)) / FAMILY_ALARM)
    claim = "Noise is never reused across nodes, levels, coordinates or calls"

    def strays(total: Floats, count: Floats) -> bool:
        # Laurent and Massart's tail bound, for products in which no normal appears over twice.
        return bool((np.abs(total) > np.sqrt(2 * count * surprise) + 2 * surprise).any())

    found = []
    for what, pairs in groups:
        left, right = (
            np.concatenate([x.ravel() for x in side]) for side in zip(*pairs, strict=True)
        )
        if strays(left @ right, np.array(len(left))):
            found.append((what, round(left @ right / math.sqrt(left @ left * (right @ right)), 2)))
    if found:
        # One kind of reuse upsets the other pairings too. The strongest names the cause.
        what, correlation = max(found, key=lambda entry: abs(entry[1]))
        evidence = f"Noise has a correlation of {correlation:.2f} between {what}."
        return Check("noise_freshness", claim, False, evidence)
    spectrum = np.abs(np.fft.rfft(normals, 2 * len(normals))) ** 2
    lags = np.arange(1.0, len(normals))
    if strays(np.fft.irfft(spectrum)[1 : len(normals)], len(normals) - lags):
        return Check("noise_freshness", claim, False, "The stream of noise repeats itself.")
    evidence = f"No correlation in {len(groups)} pairings, or at any of {len(lags):,} lags."
    return Check("noise_freshness", claim, True, evidence)


def _pairings(lock: Lock, sample: NoiseSample) -> Iterator[tuple[str, Pairs]]:
    for key in sample.levels:
        blocks, place = sample.of(*key), _place(lock, *key)
        grids, width = [block.normals for block in blocks], lock.questions[key[0]].aggregator.width
        yield f"nodes of {place}", [(g[1:], g[:-1]) for g in grids]
        yield f"coordinates of {place}", [(g[:, 1:], g[:, :-1]) for g in grids]
        yield f"cohorts of {place}", [(g[:, width:], g[:, :-width]) for g in grids]
        yield f"calls for {place}", [_heads(a, b) for a, b in pairwise(blocks)]
    for one, other in combinations(sample.levels, 2):
        by_call = {block.call: block for block in sample.of(*other)}
        both = [(a, by_call[a.call]) for a in sample.of(*one) if a.call in by_call]
        what = f"{_place(lock, *one)} and {_place(lock, *other)}"
        yield what, [_heads(a, b) for a, b in both]
        if one[0] == other[0]:
            yield what, [(a.normals[-1], b.normals[-1]) for a, b in both]


def _heads(one: Block, other: Block) -> tuple[Floats, Floats]:
    count = min(one.normals.size, other.normals.size)
    return one.normals.ravel()[:count], other.normals.ravel()[:count]


def _place(lock: Lock, question: int, level: int) -> str:
    return f"level {level} of {lock.questions[question].title}"
