"""A model that the fleet trains: each report is a gradient, and each window a round.

A device takes the weights that it holds, the time before a window as features and the window as
the target. Whatever the weights, the gradient is clipped and sent by the lock's encoding, so the
guarantees are those of any other question. docs/models.md has the argument.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, StrictBool, model_validator

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, describe_duration
from hushbeat_privacy.cohorts import first_repeated
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.fields import Bound, Duration, Section
from hushbeat_privacy.learning import descent
from hushbeat_privacy.learning.descent import MAX_WEIGHT, Descent, Positive
from hushbeat_privacy.learning.encodings import MAX_WEIGHTS, TableEncoding, VectorEncoding
from hushbeat_privacy.learning.features import MAX_LAGS, MAX_LOOK_BACK, Features, Lags, Target
from hushbeat_privacy.learning.network import Network
from hushbeat_privacy.local.symbols import SymbolAggregator, SymbolClient
from hushbeat_privacy.measurements import Measurement, Reduction
from hushbeat_privacy.observations import Observations
from hushbeat_privacy.question import DesignInputs, Question, QuestionName, QuestionSpec, Span
from hushbeat_privacy.questions.number import check_range
from hushbeat_privacy.reference import Reference, weighted_mean
from hushbeat_privacy.roles import Collector, Learner
from hushbeat_privacy.signals import HEART_RATE, Signal
from hushbeat_privacy.statistics import Statistic

_USUAL_HIDDEN_UNITS = 4
# A reported log loss is at most this: that of an outcome that was given a chance of 1 in 148.
_LOG_LOSS_CAP = 5.0
# For forecasts, as a part of the cap.
_TYPICAL_LOSS = 0.05
_WEIGHT_DECIMALS = 6


class FeatureSpec(Section):
    signal: str = HEART_RATE.name
    reduce: Reduction = "mean"
    last: Duration
    every: Duration | None = None
    range: tuple[Bound, Bound]

    @model_validator(mode="after")
    def _steps_fit(self) -> Self:
        check_range("range", self.range)
        if not 60 <= self.last <= MAX_LOOK_BACK:
            raise ValueError('`last` must be from 1m to 28d, as in "1h"')
        step = self.last if self.every is None else self.every
        if not step or step % 60 or self.last % step:
            raise ValueError("`every` must be whole minutes that divide `last` evenly")
        if (steps := self.last // step) > MAX_LAGS:
            raise ValueError(f"`every` cuts `last` into {steps:,} steps. Give at most {MAX_LAGS}")
        return self

    @property
    def step(self) -> int:
        return self.every or self.last


class ModelSpec(QuestionSpec):
    name: QuestionName
    kind: Literal["model"]
    model: Literal["linear", "logistic", "hidden-layer"]
    hidden_units: Annotated[int, Field(ge=2, le=32)] | None = None
    signal: str = HEART_RATE.name
    reduce: Reduction = "mean"
    above: Bound | None = None
    below: Bound | None = None
    range: tuple[Bound, Bound] | None = None
    features: Annotated[tuple[FeatureSpec, ...], Field(min_length=1, max_length=8)]
    time_of_day: StrictBool = False
    loss_share: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    staleness: Duration | None = None

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        has_limit = self.above is not None or self.below is not None
        if self.model == "logistic" and (self.range or not has_limit):
            raise ValueError("a logistic model needs `above` or `below`, and no `range`")
        if self.model == "linear" and (has_limit or not self.range):
            raise ValueError("a linear model needs a `range`, and no `above` or `below`")
        if has_limit == bool(self.range):
            raise ValueError("the target needs `above` or `below`, or else a `range`. Give one")
        if self.range:
            check_range("range", self.range)
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError("nothing is both `above` and `below` those limits. Exchange them")
        if self.hidden_units and self.model != "hidden-layer":
            raise ValueError('`hidden_units` needs `model = "hidden-layer"`. Remove it')
        if twice := first_repeated([feature.signal for feature in self.features]):
            raise ValueError(f"`features` names {twice!r:.60} twice. Remove one")
        if abs(100 * self.loss_share - round(100 * self.loss_share)) > 1e-9:
            raise ValueError("`loss_share` goes in steps of 0.01. Round it")
        if (size := self._network.size) > MAX_WEIGHTS:
            raise ValueError(
                f"the model would have {size} weights, and {MAX_WEIGHTS} is the most. "
                "Use fewer `hidden_units`, or longer steps in `features`"
            )
        return self

    @property
    def _network(self) -> Network:
        lags = sum(feature.last // feature.step + 1 for feature in self.features)
        units = (self.hidden_units or _USUAL_HIDDEN_UNITS) if self.model == "hidden-layer" else 0
        return Network(1 + lags + 2 * self.time_of_day, units)

    @property
    def covers(self) -> Span:
        return "window"

    @property
    def signal_names(self) -> tuple[str, ...]:
        return (self.signal, *(feature.signal for feature in self.features))

    def derive(self, inputs: DesignInputs) -> "Model":
        asked = Measurement(signal=inputs.signals[self.signal], reduce=self.reduce)
        target = Target(measurement=asked, above=self.above, below=self.below, range=self.range)
        self._check_lengths(asked.signal, inputs.window_seconds, "`time.window`")
        lags, spreads = zip(*(self._lags(one, inputs) for one in self.features), strict=True)
        features = Features(lags=lags, time_of_day=self.time_of_day)
        spread = asked.expected(inputs.window_seconds, self.range, 1).spread if self.range else 0
        network, percent = self._network, round(100 * self.loss_share)
        reports = inputs.expected_reports * inputs.cohorts
        stale = (inputs.release_lag + (self.staleness or 0)) / inputs.window_seconds
        steps = descent.design(features, target, network, [*spreads, spread], reports, stale)
        # The running sum's noise grows far more slowly than its reports, unless it is independent.
        noise_load = inputs.noise_load / math.sqrt(inputs.period_seconds / inputs.window_seconds)
        return Model(
            name=self.name,
            span="window",
            weight=self.weight,
            features=features,
            target=target,
            hidden_units=network.hidden_units,
            descent=steps,
            encoding=(
                VectorEncoding(size=network.size, loss_percent=percent)
                if inputs.shared_as_is
                else TableEncoding.design(network.size, percent, inputs.epsilon, noise_load)
            ),
            loss_cap=steps.error_clip**2 if self.range else _LOG_LOSS_CAP,
            share_with_target=asked.signal.share_with_value or inputs.expected_share_worn,
        )

    def _lags(self, feature: FeatureSpec, inputs: DesignInputs) -> tuple[Lags, float]:
        """With their expected spread. They centre on the target's limits, where it is in doubt."""
        measurement = Measurement(signal=inputs.signals[feature.signal], reduce=feature.reduce)
        self._check_lengths(measurement.signal, feature.step, "`every`")
        prior, (low, high) = measurement.expected(feature.step, feature.range, 1), feature.range
        limits = [limit for limit in (self.above, self.below) if limit is not None]
        alike = feature.signal == self.signal and (
            (feature.reduce != "sum" and self.reduce != "sum" and not prior.additive)
            or (feature.reduce, feature.step) == (self.reduce, inputs.window_seconds)
        )
        centre = sum(limits) / len(limits) if limits and alike else prior.typical
        lags = Lags(
            measurement=measurement,
            step_seconds=feature.step,
            count=feature.last // feature.step,
            range=feature.range,
            centre=min(max(centre, low), high),
        )
        return lags, min(max(prior.spread, (high - low) / 50), (high - low) / 2)

    def _check_lengths(self, signal: Signal, seconds: int, key: str) -> None:
        if signal.daily and seconds % DAY:
            raise UserError(
                f"The question {self.name!r} reads {signal.name}, which has one value a day. "
                f"Make {key} whole days."
            )


class Model(Question):
    kind: ClassVar[str] = "model"
    span: Literal["window"]
    features: Features
    target: Target
    hidden_units: Annotated[int, Field(ge=0)]
    descent: Descent
    encoding: Annotated[TableEncoding | VectorEncoding, Field(discriminator="method")]
    loss_cap: Positive  # in the unit of `Target.losses`
    share_with_target: Annotated[float, Field(ge=0, le=1)]  # expected, for forecasts

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        network, basis = self.network, self.descent.basis
        if not network.size == len(self.descent.initial) == self.encoding.size:
            raise ValueError("the initial weights and the encoding must fit the network")
        if {len(basis), *map(len, basis)} != {network.features}:
            raise ValueError("the basis needs a row and a column for each feature")
        if any(one.baseline_days or one.hours for one in self.measurements):
            raise ValueError("a model's measurements have no baseline and no hours")
        return self

    @property
    def network(self) -> Network:
        return Network(len(self.features.names), self.hidden_units)

    @property
    def client(self) -> "ModelClient":
        return ModelClient(self)

    @property
    def aggregator(self) -> SymbolAggregator:
        return SymbolAggregator(self.encoding.features)

    @property
    def collector(self) -> "ModelCollector":
        return ModelCollector(self)

    @property
    def reference(self) -> "ModelReference":
        return ModelReference(self)

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        return (self.target.measurement, *(lags.measurement for lags in self.features.lags))

    @property
    def signals(self) -> tuple[Signal, ...]:
        return tuple(dict.fromkeys(super().signals))

    @property
    def look_back(self) -> int:
        return self.features.look_back

    @property
    def subject(self) -> str:
        titles = " and ".join(lags.measurement.signal.title for lags in self.features.lags)
        return (
            f"the clipped gradient{' or loss' if self.encoding.loss_percent else ''} of a model "
            f"that predicts {self.target.phrase} from the wearer's {titles} in the "
            f"{describe_duration(self.look_back)} before"
        )

    @property
    def method(self) -> str:
        return f"{self.subject}, {self.encoding.phrase}"


@dataclass(frozen=True)
class ModelClient(SymbolClient):
    """An answer is the clipped gradient, then the loss as a part of its cap, or NaN."""

    question: Model

    @property
    def ratio(self) -> Fraction:
        return self.question.encoding.ratio

    def observe(self, observations: Observations) -> Floats:
        question, network, target = self.question, self.question.network, self.question.target
        weights = self._usable(observations.weights, observations.people)
        features, targets = question.features.of(observations), target.of(observations)
        outputs = network.outputs(weights, features)
        gradients = question.descent.gradients(
            network.slopes(weights, features),
            np.nan_to_num(target.means(outputs) - targets),
            question.encoding.norm,
        )
        losses = np.minimum(target.losses(outputs, targets) / question.loss_cap, 1)
        return np.column_stack([gradients, losses])

    def perturb(self, answers: Floats) -> Bytes:
        gradients = np.clip(np.nan_to_num(answers[:, :-1]), -1, 1)
        return self.question.encoding.perturb(gradients, np.clip(answers[:, -1], 0, 1))

    def _usable(self, held: Any, people: int) -> Floats:
        """The held weights, with the initial ones in place of any that are unfit."""
        initial = np.array(self.question.descent.initial)
        try:
            weights = np.asarray(held)
        except (TypeError, ValueError):
            return initial
        shapes = initial.shape, (people, len(initial))
        if weights.dtype.kind not in "fiu" or weights.shape not in shapes:
            return initial
        weights = weights.astype(np.float64)
        return np.where((np.abs(weights) <= MAX_WEIGHT).all(axis=-1)[..., None], weights, initial)


@dataclass(frozen=True)
class ModelCollector(Collector):
    question: Model

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        question, target = self.question, self.question.target
        unit = f"{target.measurement.signal.unit}²" if target.range else "nats"
        limits = (0.0, question.loss_cap * target.loss_unit)
        loss = Statistic(question.exported("loss"), "loss", unit, limits)
        return (loss, question.reports) if question.encoding.loss_percent else (question.reports,)

    @property
    def learner(self) -> "ModelLearner":
        return ModelLearner(self.question)

    def estimate(self, totals: Totals) -> dict[Statistic, Estimate]:
        question, unit = self.question, self.question.encoding.count_unit
        estimates = [Estimate.normal(totals.sums[:, -1] / unit, totals.noise_variance / unit**2)]
        if question.encoding.loss_percent:
            loss = question.encoding.loss(totals).telling_below(1).clipped(0, 1)
            estimates.insert(0, loss.scaled(question.loss_cap * question.target.loss_unit))
        return dict(zip(self.statistics, estimates, strict=True))


@dataclass(frozen=True)
class ModelLearner(Learner):
    question: Model

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        question = self.question
        return tuple(
            Statistic(
                question.exported(f"weight_{name}"), "weight", label=name, decimals=_WEIGHT_DECIMALS
            )
            for name in question.network.names(question.features.names)
        )

    @property
    def initial(self) -> Floats:
        return np.array(self.question.descent.initial)

    @property
    def classifies(self) -> bool:
        return self.question.target.range is None

    def weights(self, running: Totals, rounds: Ints) -> Floats:
        encoding, unit = self.question.encoding, self.question.encoding.gradient_unit
        reports = np.maximum(running.sums[:, -1] / encoding.count_unit, 0)
        variances = (running.noise_variance + reports * encoding.local_variance) / unit**2
        sums = running.sums[:, : encoding.size] / unit
        return self.question.descent.weights(sums, variances, reports, rounds)

    def features(self, observations: Observations) -> Floats:
        return self.question.features.of(observations)

    def targets(self, observations: Observations) -> Floats:
        return self.question.target.of(observations)

    def predict(self, weights: Floats, features: Floats) -> Floats:
        return self.question.target.predictions(self.question.network.outputs(weights, features))

    def loss(self, weights: Floats, features: Floats, targets: Floats) -> Floats:
        target, outputs = self.question.target, self.question.network.outputs(weights, features)
        return target.loss_unit * target.losses(outputs, targets)

    def fit(self, features: Floats, targets: Floats) -> Floats:
        from hushbeat_privacy.learning import fitting  # needs SciPy, which a device lacks

        question = self.question
        return fitting.fit(question.network, question.target, self.initial, features, targets)


@dataclass(frozen=True)
class ModelReference(Reference):
    question: Model

    def truth(self, answers: Floats, devices: Floats) -> dict[Statistic, float]:
        question, known = self.question, ~np.isnan(answers[:, -1])
        cap = question.loss_cap * question.target.loss_unit
        loss = cap * weighted_mean(answers[known, -1], devices[known])
        return dict.fromkeys(question.collector.statistics[:-1], loss)

    def extremes(self) -> Floats:
        answers = np.zeros((3, self.question.encoding.size + 1))
        answers[:, 0], answers[:, -1] = (1, -1, 0), (1, 0, np.nan)
        return answers

    def typical_features(self) -> Floats:
        return self.question.encoding.mean_features(_TYPICAL_LOSS, self.question.share_with_target)
