"""The weights of a plan's models, as statistics that a query can ask for."""

from collections.abc import Collection, Iterable
from functools import lru_cache

from hushbeat_privacy.question import Question
from hushbeat_releases.models import ModelReader
from hushbeat_releases.store import Store
from hushbeat_schemas.locks import Lock


def weight_names(question: Question) -> list[str]:
    """The exported name of each weight, in order. Empty unless the question trains a model."""
    learner = question.collector.learner
    return [one.name for one in learner.statistics] if learner else []


def all_weight_names(locks: Iterable[Lock]) -> list[str]:
    return [name for lock in locks for one in lock.questions for name in weight_names(one)]


def chosen_weights(question: Question, statistics: Collection[str] | None) -> dict[int, str]:
    """By their places in the model, those among the statistics; or all, if none are given."""
    names = enumerate(weight_names(question))
    return {place: name for place, name in names if statistics is None or name in statistics}


@lru_cache(maxsize=64)
def model_reader(store: Store, name: str) -> ModelReader:
    """One for all who read an open store, so that its earlier periods are summed once."""
    return ModelReader(store, name)
