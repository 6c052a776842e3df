"""The payloads of real reports, and the features that they add to the job's sums."""

import numpy as np

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_device.answers import make_reports
from hushbeat_privacy.local.symbols import FeatureMap, SymbolAggregator
from hushbeat_privacy.question import Question
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import ReportCodec


def draw_payloads(lock: Lock, number: int, answers: Floats) -> Bytes:
    """The symbols and any padding of a fresh report on each answer, before any sharing."""
    if lock.plan.secure:
        return lock.questions[number].client.encode(answers)[0]
    (reports,) = make_reports(lock, number, 0, np.zeros(len(answers), np.int64), answers)
    return ReportCodec.of(lock).fields(reports).payloads


def draw_symbols(lock: Lock, number: int, answer: Floats, count: int) -> Bytes:
    """The payloads of `count` reports by one wearer."""
    return draw_payloads(lock, number, np.tile(answer, (count, 1)))


def feature_map(question: Question) -> FeatureMap:
    aggregator = question.aggregator
    if not isinstance(aggregator, SymbolAggregator):
        raise UserError(
            f"The audit has no attack on the question {question.title}, whose reports are not "
            "perturbed symbols. Audit a plan without it."
        )
    return aggregator.features


def features_of(question: Question, symbols: Bytes) -> Ints:
    """What each report adds to the job's sums."""
    features = feature_map(question)
    own = symbols[:, : len(features.alphabet)]
    return features.tally(own, np.arange(len(own)), len(own))


def mean_features(question: Question, symbols: Bytes) -> Floats:
    features = feature_map(question)
    own = symbols[:, : len(features.alphabet)]
    means: Floats = features.tally(own, np.zeros(len(own), np.int64), 1)[0] / len(own)
    return means
