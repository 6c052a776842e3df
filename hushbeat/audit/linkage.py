"""Finding people in a table without names, from a few readings known about each."""

import math
from dataclasses import dataclass

import numpy as np

from hushbeat.audit.leading import number_question, report_symbols, symbol_chances
from hushbeat.audit.people import People, WindowMeans
from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy import schedule
from hushbeat_schemas.locks import Lock

KNOWN_READINGS = (1, 2, 3, 4, 6, 8)
KNOWN_ERROR_BPM = 2.0
_MINUTE_FROM_WINDOW_BPM = 6.0  # how far the attacker expects a minute to be from a window's mean
_COMPARISONS = 4_000_000
_TARGETS = 1000
_MOST_ROUNDS = 10
_GRID_BPM = np.arange(0, 400.25, 0.25)


@dataclass(frozen=True)
class Linkage:
    """Shares of people whose own row is the best match, for each number of known readings."""

    people: int
    known_readings: tuple[int, ...]
    share_pseudonymous: list[float]
    share_reports: list[float]
    share_reports_knowing_all: float
    share_by_chance: float


def link(lock: Lock, number: int, people: People) -> Linkage:
    """`number` is that of the question about each window's mean heart rate."""
    reports = lock.plan.device.reports_per_period
    minutes = people.minutes[: math.isqrt(_COMPARISONS // reports)]
    # Few people give a rough share, so they are attacked several times over.
    rounds = min(
        _MOST_ROUNDS, _TARGETS // len(minutes), _COMPARISONS // reports // len(minutes) ** 2
    )
    shares = np.mean([_round(lock, number, people, minutes) for _ in range(max(1, rounds))], axis=0)
    return Linkage(
        people=len(minutes),
        known_readings=KNOWN_READINGS,
        share_pseudonymous=shares[0:-1:2].tolist(),
        share_reports=shares[1:-1:2].tolist(),
        share_reports_knowing_all=float(shares[-1]),
        share_by_chance=1 / len(minutes),
    )


def _round(lock: Lock, number: int, people: People, minutes: Floats) -> list[float]:
    """One attack on everyone, as the shares of people found.

    For each number of known readings comes the share found among readings, then among reports.
    The last share is found among reports by an attacker who knows every reading.
    """
    time, count, random = people.time, len(minutes), np.random.default_rng()
    everyone, true_means = np.arange(count), WindowMeans(minutes, time)
    phases = schedule.draw_phases(time.windows, count)
    windows = schedule.windows_of(phases, time.windows, lock.plan.device.reports_per_period).T
    reported = np.array([true_means(column)[everyone, everyone] for column in windows])
    symbols = report_symbols(lock, number, reported.ravel()).reshape(reported.shape)
    exact, rough = _evidence(lock, number, reported.ravel())

    def from_reports(means: WindowMeans, evidence: Floats) -> float:
        matches = np.zeros((count, count))
        for column, sent in zip(windows, symbols, strict=True):
            matches += evidence[_grid_rows(means(column)), sent]
        return _share_found(matches)

    worn = np.isfinite(minutes[:, : people.period_minutes])
    order = np.argsort(np.where(worn, random.random(worn.shape), 2), axis=1)
    known, misfit, shares = np.full(minutes.shape, np.nan), np.zeros((count, count)), []
    for index in range(KNOWN_READINGS[-1]):
        when = order[everyone, index % worn.sum(axis=1)]
        known[everyone, when] = minutes[everyone, when] + random.normal(0, KNOWN_ERROR_BPM, count)
        misfit += np.nan_to_num((minutes[:, when].T - known[everyone, when, None]) ** 2, nan=1e6)
        if index + 1 in KNOWN_READINGS:
            shares += [_share_found(-misfit), from_reports(WindowMeans(known, time), rough)]
    return [*shares, from_reports(true_means, exact)]


def _evidence(lock: Lock, number: int, reported: Floats) -> tuple[Floats, Floats]:
    """Log likelihood ratios, rates by symbols, for a known mean and for a known minute.

    The last row is for no reading, which a few known minutes say nothing about.
    """
    chances = symbol_chances(number_question(lock, number), np.append(_GRID_BPM, np.nan))
    anyone = np.bincount(_grid_rows(reported), minlength=len(chances)) @ chances / len(reported)
    deviation = math.hypot(KNOWN_ERROR_BPM, _MINUTE_FROM_WINDOW_BPM * (lock.plan.time.window > 60))
    blur = np.exp(-(((_GRID_BPM[:, None] - _GRID_BPM) / deviation) ** 2) / 2)
    blurred = np.vstack([blur @ chances[:-1] / blur.sum(axis=1, keepdims=True), anyone])
    return np.log(chances / anyone), np.log(blurred / anyone)


def _grid_rows(bpm: Floats) -> Ints:
    steps = np.clip(bpm, 0, _GRID_BPM[-1]) / _GRID_BPM[1]
    rows: Ints = np.nan_to_num(steps, nan=len(_GRID_BPM)).astype(np.int64)
    return rows


def _share_found(matches: Floats) -> float:
    """The share of targets whose own row matches best. A tie is settled by lot."""
    best = matches == matches.max(axis=1, keepdims=True)
    return float(np.mean(best.diagonal() / best.sum(axis=1)))
