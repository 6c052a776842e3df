"""Telling two wearers apart by one report on one question.

Attackers pick their two wearers, learn a score and set a threshold on trials of their own. Only
the most promising one then plays, on fresh trials, so nothing is tuned on what is counted.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hushbeat.audit.bounds import Game, best_threshold, play
from hushbeat.audit.leading import answer_chances, leading_number
from hushbeat.audit.payloads import draw_symbols, features_of, mean_features
from hushbeat_core.arrays import Bools, Bytes, Floats, Ints
from hushbeat_privacy.question import Question
from hushbeat_privacy.questions.number import Number
from hushbeat_schemas.locks import Lock

_TRIALS = 400_000
_SMALL_EPSILON = 2
_MOST_EXTREMES = 40
_MOST_CELLS = 8192
_FEATURE_CELLS = 20_000_000
_BLOCK_CELLS = 2_000_000


@dataclass(frozen=True)
class Attacker:
    pair: Floats  # the answers of its two wearers
    score: Callable[[Bytes], Floats]  # of symbols; high for the first wearer
    trials: int  # as many as it can afford


@dataclass(frozen=True)
class Attack:
    attacker: Attacker
    threshold: float
    game: Game

    def points_to_first(self, symbols: Bytes) -> Bools:
        return self.attacker.score(symbols) >= self.threshold


def attack_question(lock: Lock, number: int, alarm: float, effort: float) -> Attack:
    question = lock.questions[number]
    trials = max(4000, int(_TRIALS * effort / max(1, question.aggregator.payload_bytes - 3)))
    if (
        number == (leading_number(lock) or 0)
        and lock.plan.device.epsilon_per_report < _SMALL_EPSILON
    ):
        trials *= 3  # the same margin of error is a larger share of a small ε
    extremes = question.reference.extremes()
    kept = np.linspace(0, len(extremes) - 1, min(len(extremes), _MOST_EXTREMES))
    extremes = extremes[kept.round().astype(np.int64)]
    scouts = [draw_symbols(lock, number, row, trials // len(extremes)) for row in extremes]

    def draw(pair: Floats, count: int) -> list[Bytes]:
        return [draw_symbols(lock, number, row, count) for row in pair]

    attackers = []
    keys, counts = _counts(scouts)
    if len(keys) <= _MOST_CELLS:
        pair = extremes[_clearest_pair(counts.astype(np.float64))]
        attackers.append(Attacker(pair, _likelihood_ratio(*draw(pair, trials // 4)), trials))
    if isinstance(question, Number):
        attackers.append(_table_reader(question, extremes, trials))
    if question.aggregator.payload_bytes > 1 or not attackers:
        means = np.array([mean_features(question, symbols) for symbols in scouts])
        gaps = ((means[:, None] - means) ** 2).sum(axis=2)
        pair = extremes[list(divmod(int(gaps.argmax()), len(gaps)))]
        score = _projection(question, *draw(pair, trials // 4))
        attackers.append(
            Attacker(pair, score, min(trials, _FEATURE_CELLS // question.aggregator.width))
        )

    def scores(attacker: Attacker, count: int) -> tuple[Floats, Floats]:
        first, second = map(attacker.score, draw(attacker.pair, count))
        return first, second

    tuned = [(a, *best_threshold(*scores(a, a.trials // 4), alarm)) for a in attackers]
    best, threshold, _ = max(tuned, key=lambda entry: entry[2])
    return Attack(best, threshold, play(*scores(best, best.trials), threshold, alarm))


def _keys(symbols: Bytes) -> Ints:
    """One number for each distinct row. A rare collision only weakens the attacker."""
    keys = np.zeros(len(symbols), np.int64)
    for column in symbols.T:
        keys = keys * 1_000_003 + column
    return keys


def _counts(samples: list[Bytes]) -> tuple[Ints, Ints]:
    """The distinct reports, and how often each sample holds each."""
    keys, cells = np.unique(_keys(np.concatenate(samples)), return_inverse=True)
    rows = cells.reshape(len(samples), -1)
    return keys, np.array([np.bincount(row, minlength=len(keys)) for row in rows])


def _clearest_pair(counts: Floats) -> list[int]:
    """The two rows of counts with the largest likelihood ratio that is not down to chance."""
    promise = []
    for own in counts:
        order = np.argsort((counts + 1) / (own + 1), axis=1)
        hits, false_hits = own[order].cumsum(1), np.take_along_axis(counts, order, 1).cumsum(1)
        cautious = (hits - 3 * np.sqrt(hits)) / (false_hits + 3 * np.sqrt(false_hits) + 9)
        promise.append(cautious.max(axis=1))
    return list(divmod(int(np.argmax(promise)), len(counts)))


def _table_reader(question: Number, extremes: Floats, trials: int) -> Attacker:
    """The best attacker there is if the code follows the table. The others assume nothing."""
    chances = answer_chances(question, extremes)
    first, second = _clearest_pair(chances * trials)
    ratios = np.zeros(256)
    ratios[: chances.shape[1]] = np.log(chances[first] / chances[second])
    return Attacker(extremes[[first, second]], lambda symbols: ratios[symbols[:, 0]], trials)


def _likelihood_ratio(first: Bytes, second: Bytes) -> Callable[[Bytes], Floats]:
    keys, counts = _counts([first, second])
    ratios = np.log((counts[0] + 1) / (counts[1] + 1))

    def score(symbols: Bytes) -> Floats:
        wanted = _keys(symbols)
        cells = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[cells] == wanted, ratios[cells], 0.0)

    return score


def _projection(question: Question, first: Bytes, second: Bytes) -> Callable[[Bytes], Floats]:
    """For wide reports: the job's own features, along the line between the two wearers."""
    direction = mean_features(question, first) - mean_features(question, second)
    step = max(1, _BLOCK_CELLS // question.aggregator.width)

    def score(symbols: Bytes) -> Floats:
        blocks = (symbols[row : row + step] for row in range(0, len(symbols), step))
        return np.concatenate([features_of(question, block) @ direction for block in blocks])

    return score
