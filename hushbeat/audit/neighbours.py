"""The device whose presence moves a period's releases most, and a view of it through the noise."""

import math
from dataclasses import dataclass

import numpy as np

from hushbeat.audit.nodes import noisy_nodes
from hushbeat.audit.payloads import feature_map, features_of
from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy import schedule
from hushbeat_privacy.events import Neighbours
from hushbeat_privacy.question import Question
from hushbeat_privacy.secure.shares import shares_a_vector
from hushbeat_schemas.locks import Lock

_FEATURE_CELLS = 4_000_000
_DIRECTIONS_TRIED = 100
_SCHEDULES_TRIED = 96
_LEAF_CELLS = 4_000_000
_WINDOWS_WATCHED = 32


@dataclass(frozen=True)
class WorstDevice:
    """A device that spends every report on one question, on the answer that stands out most."""

    features: Ints
    instead: Ints  # the features in the neighbouring fleet: zeros, if the device is not in it
    reports: Ints  # in each span of the period
    costs: Floats  # the ρ that it spends at each level, at the lock's noise scales


def worst_device(
    lock: Lock, number: int, neighbours: Neighbours = Neighbours.ADD_OR_REMOVE
) -> WorstDevice:
    """Find it by running reports through the sums and nodes, not from the lock's sensitivity."""
    features, instead = _furthest_apart(lock.questions[number], neighbours)
    gap, reports = features - instead, _schedules(lock, number)
    loads = [
        (sums.astype(np.float64) ** 2).sum(axis=0)
        for _, _, sums in lock.strategy_of(number).nodes(reports, 0)
    ]
    prices = float(gap @ gap) / (2 * np.array(lock.noise_scales[number]) ** 2)
    costs = np.array(loads).T * prices
    worst = costs.sum(axis=1).argmax()
    return WorstDevice(features, instead, reports[:, worst], costs[worst])


def _furthest_apart(question: Question, neighbours: Neighbours) -> tuple[Ints, Ints]:
    symbols = _long_vectors(question) if shares_a_vector(question) else _any_symbols(question)
    features = features_of(question, symbols)
    others = features if neighbours is Neighbours.REPLACE else 0 * features[:1]
    gaps = (features**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * features @ others.T
    one, other = divmod(int(gaps.argmax()), len(others))
    return features[one], others[other]


def _any_symbols(question: Question) -> Bytes:
    """Every possible report, or if there are too many, the two extremes and a sample."""
    sizes = feature_map(question).alphabet
    alphabet, affordable = np.array(sizes), _FEATURE_CELLS // question.aggregator.width
    if math.prod(sizes) <= affordable:
        return np.indices(sizes).reshape(len(alphabet), -1).T.astype(np.uint8)
    drawn = np.random.default_rng().integers(alphabet, size=(affordable // 8, len(alphabet)))
    return np.vstack([0 * alphabet, alphabet - 1, drawn]).astype(np.uint8)


def _long_vectors(question: Question) -> Bytes:
    """What the client makes of extreme answers, and of ones at its clip and far beyond it.

    The guarantee is an honest device's, so a forger's longer vectors do not count.
    """
    extremes = question.reference.extremes()
    drawn = np.random.default_rng().normal(size=(_DIRECTIONS_TRIED, extremes.shape[1]))
    at_clip = drawn / np.linalg.norm(drawn, axis=1, keepdims=True)
    answers = np.vstack([extremes, at_clip, np.sign(drawn)])
    return question.client.encode(np.vstack([answers, -answers]))[0]


def _schedules(lock: Lock, number: int) -> Ints:
    """Reports in each span, with a column for each schedule tried, the costliest included."""
    windows, count = lock.plan.time.windows, lock.plan.device.reports_per_period
    if lock.questions[number].span == "period":
        return np.array([[count]])
    prices = 1 / np.array(lock.noise_scales[number]) ** 2
    phases = np.arange(0, windows, math.gcd(windows, count))
    costs = [
        lock.strategy.loads(rows, windows) @ prices for rows in schedule.permitted(windows, count)
    ]
    step = math.ceil(len(phases) / min(_SCHEDULES_TRIED, _LEAF_CELLS // windows))
    tried = np.append(phases[::step], phases[np.concatenate(costs).argmax()])
    chosen = schedule.windows_of(tried, windows, count)
    return np.array([np.bincount(row, minlength=windows) for row in chosen]).T


class Lens:
    """An attacker who knows every other report, and when the device would have sent its own.

    Taking the others away leaves the device's features plus noise in each node that it touches.
    The lens averages those nodes, or the most telling ones where there are very many.
    """

    def __init__(self, lock: Lock, number: int, reports: Ints) -> None:
        self._lock, self._number, self._reports = lock, number, reports
        scales = np.array(lock.noise_scales[number])
        self._weights = np.zeros((len(scales), len(reports)))
        nodes_due = np.zeros(len(reports), np.int64)
        for level, due, sums in lock.strategy_of(number).nodes(reports[:, None], 0):
            self._weights[level, due] = sums[:, 0] / scales[level] ** 2
            nodes_due[due] += 1
        told = ((self._weights * scales[:, None]) ** 2).sum(axis=0)
        telling = np.argsort(-told, kind="stable")[:_WINDOWS_WATCHED]
        self._watched = telling[told[telling] > 0]
        self.variance = float(1 / told[self._watched].sum())
        # Drawing a number costs about as much as summing a thousand leaves.
        self.draws_a_feature = int(nodes_due[self._watched].sum() + self._watched.sum() // 1000)

    def see(self, features: Ints) -> Floats:
        """Unbiased estimates of the features, each through fresh noise from the release code."""
        flat, seen = features.ravel(), np.zeros(features.size)
        for span in self._watched.tolist():
            step = max(1, _LEAF_CELLS // (span + 1))
            for start in range(0, len(flat), step):
                part = slice(start, start + step)
                leaves = self._reports[: span + 1, None] * flat[part]
                for level, due, noisy in noisy_nodes(self._lock, self._number, leaves, span):
                    seen[part] += self._weights[level, due] @ noisy
        return seen.reshape(features.shape) * self.variance
