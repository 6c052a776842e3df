"""A model's loss on people left out, beside that of the best that could be had with no privacy."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_device_sim.observing import observe_for
from hushbeat_device_sim.population import Population
from hushbeat_privacy.question import Question
from hushbeat_privacy.roles import Learner

_MOST_EXAMPLES = 300_000


@dataclass(frozen=True)
class Examples:
    """The features and the target of people's windows, for those that have a target."""

    features: Floats
    targets: Floats

    @classmethod
    def of(cls, people: Population, question: Question, learner: Learner, windows: range) -> Self:
        """All of them, or a sample if there are many. Profiles count as their devices do."""
        random = np.random.default_rng(0)
        devices = np.bincount(people.profile_of_device, minlength=len(people.cohort_of_profile))
        chances = devices / devices.max()
        chances *= min(1, _MOST_EXAMPLES / (chances.sum() * len(windows)))
        features, targets = [], []
        for start in windows:
            held = observe_for(people, question, start, start + windows.step)
            target = learner.targets(held)
            kept = ~np.isnan(target) & (random.random(len(target)) < chances)
            features.append(learner.features(held)[kept])
            targets.append(target[kept])
        return cls(np.concatenate(features), np.concatenate(targets))

    def __len__(self) -> int:
        return len(self.targets)

    def loss(self, learner: Learner, weights: Floats) -> float:
        return float(learner.loss(weights, self.features, self.targets).mean())

    def blind(self) -> "Examples":
        """With the same features in every row, so that a model can only give a constant."""
        bias = np.eye(1, self.features.shape[1])
        return Examples(np.broadcast_to(bias, self.features.shape), self.targets)


def scores(
    learner: Learner, weights: Floats, trained: Examples, left_out: Examples
) -> dict[str, float]:
    name, blind = "log_loss" if learner.classifies else "squared_error", trained.blind()
    plain = learner.fit(trained.features, trained.targets)
    constant = learner.fit(blind.features, blind.targets)
    return {
        name: left_out.loss(learner, weights),
        f"{name}_without_privacy": left_out.loss(learner, plain),
        f"{name}_of_constant": left_out.blind().loss(learner, constant),
    }
