"""What a design will make of a study's arms: their errors, and the differences that it can tell.

Nothing is simulated. The question's own estimator is given the totals of the plan's prior, as in
`forecast`, and the variance between people is the one that a comparison adds.
"""

import bisect
import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy.advice import Focus, focus_on
from hushbeat_privacy.between_people import cautious_spread, variance_between_people, widest_spread
from hushbeat_privacy.design import Design
from hushbeat_privacy.estimates import Z_95, Totals
from hushbeat_privacy.forecast import Error, errors_of
from hushbeat_privacy.questions.number import Number
from hushbeat_privacy.release.tuning import range_variances
from hushbeat_privacy.statistics import SHARE_LIMITS
from hushbeat_privacy.study.brief import Brief
from hushbeat_privacy.suppression import usually_shown

_SIZES = [digits * 10**power for power in range(8) for digits in range(10, 100)]


@dataclass(frozen=True)
class Stretch:
    """A part of a study's time, such as one step or all of it, for one cell."""

    spans: float  # how many of the question's spans it holds
    enrolled: float  # the mean share of the study's people who report in them
    noise: float  # the release noise's variance in their sum


@dataclass(frozen=True)
class Outlook:
    design: Design
    brief: Brief

    @cached_property
    def focus(self) -> Focus:
        return focus_on(self.design, self.brief.statistic)

    @cached_property
    def step(self) -> Stretch:
        """The average step, once everyone has enrolled."""
        calendar = self.brief.calendar
        noise = self._noise(calendar.steps * calendar.step, calendar.step) / calendar.steps
        return Stretch(calendar.step / self._span, 1, noise)

    def until(self, end: int) -> Stretch:
        """From the origin to `end`. A device reports on each span that ends after it enrols."""
        ends = range(self._span, end + self._span, self._span)
        enrolled = sum(map(self.brief.calendar.share_enrolled, ends)) / len(ends)
        return Stretch(len(ends), enrolled, self._noise(ends[-1], ends[-1]))

    def error(self, stretch: Stretch) -> Error:
        """The error of the noisier arm's value, against the truth for the people in that arm."""
        plan, number = self.design.plan, self.focus.question
        totals = self._totals(stretch, plan.expected_devices)
        reports = self._people(stretch, plan.expected_devices) * self._reports_a_person(stretch)
        found = errors_of(
            plan, number, self.design.questions[number], reports, totals.noise_variance
        )
        own = [one for arm in found for one in arm if one.statistic == self.brief.statistic]
        return max(own, key=lambda one: one.rmse)

    @property
    def can_compare(self) -> bool:
        statistic = self.focus.statistic
        comparable = statistic.measure == "mean" or statistic.limits == SHARE_LIMITS
        return comparable and statistic.part is None and len(self.brief.arms) == 2

    @cached_property
    def spread(self) -> float | None:
        """Between people, as the plan expects it after clipping. None for a share."""
        question = self.design.questions[self.focus.question]
        if not isinstance(question, Number) or self.focus.statistic.measure != "mean":
            return None
        values, density = question.grid.signal.prior()
        return math.sqrt(np.cov(np.clip(values, *question.options.range), aweights=density, ddof=0))

    def detectable(self, stretch: Stretch, power: float, devices: int | None = None) -> float:
        """The least true difference for which a 95% comparison excludes zero with this chance.

        A comparison errs towards a wide spread, and takes the widest without a released `sd`. Its
        interval has that spread, while its estimate varies by the true one. The difference is
        infinite if an arm would be suppressed.
        """
        devices = devices or self.design.plan.expected_devices
        question, statistic = self.design.questions[self.focus.question], self.focus.statistic
        estimates = question.collector.estimate(self._totals(stretch, devices))
        estimate = estimates[statistic]
        if not usually_shown(estimate.clarity).all():
            return math.inf
        sds = [one for key, one in estimates.items() if key.measure == "sd" and self.spread]
        stated = true = float(estimate.variance.sum())
        for arm, people in enumerate(self._people(stretch, devices) * self._share_with_value):
            assumed = widest_spread(statistic.limits or SHARE_LIMITS, estimate.value[arm])
            if sds and sds[0].clarity[arm] >= 1:
                assumed = min(assumed, cautious_spread(sds[0].value[arm], sds[0].high[arm]))
            stated += variance_between_people(assumed, people)
            true += variance_between_people(self.spread or assumed, people)
        return Z_95 * math.sqrt(stated) + NormalDist().inv_cdf(power) * math.sqrt(true)

    def devices_for(self, difference: float, stretch: Stretch, power: float) -> int | None:
        """The study's size that detects a difference, to two figures, with the present table."""
        index = bisect.bisect_left(
            _SIZES, True, key=lambda size: self.detectable(stretch, power, size) <= difference
        )
        return _SIZES[index] if index < len(_SIZES) else None

    @property
    def _span(self) -> int:
        return self.design.span_seconds(self.focus.question)

    @property
    def _share_with_value(self) -> float:
        plan, question = self.design.plan, self.design.questions[self.focus.question]
        if self.focus.statistic.measure == "coverage" or not question.measurements:
            return 1
        signal = question.grid.signal if isinstance(question, Number) else question.signals[0]
        return signal.share_with_value or plan.expected_share_worn

    def _noise(self, end: int, step: int) -> float:
        """The total of the variances of the steps up to `end`. Periods have independent noise."""
        number, in_period = self.focus.question, self.design.plan.time.period // self._span
        last = -(-end // self._span)
        edges = np.union1d(range(0, last, max(1, step // self._span)), range(0, last, in_period))
        starts = edges % in_period
        ranges, times = np.unique(
            [starts, starts + np.diff(edges, append=last)], axis=1, return_counts=True
        )
        strategy, variances = self.design.strategy_of(number), self.design.noise_variances(number)
        return float(range_variances(strategy, variances, *ranges) @ times)

    @cached_property
    def _cells(self) -> list[Ints]:
        return [self.design.plan.cells.members(arm) for arm in self.brief.arms]

    def _people(self, stretch: Stretch, devices: int) -> Floats:
        shares = [self.design.plan.cells.shares[cells].sum() for cells in self._cells]
        return np.array([share * devices * stretch.enrolled for share in shares])

    def _reports_a_person(self, stretch: Stretch) -> float:
        plan = self.design.plan
        a_span = plan.expected_reports(self.focus.question) * len(plan.cohorts)
        return stretch.spans * a_span / plan.expected_devices

    def _totals(self, stretch: Stretch, devices: int) -> Totals:
        """A row for each arm."""
        number = self.focus.question
        reports = self._people(stretch, devices) * self._reports_a_person(stretch)
        return Totals(
            np.outer(reports, self.design.questions[number].reference.typical_features()),
            stretch.noise * np.array([len(cells) for cells in self._cells]),
            self.design.plan.sampling_rate(number),
        )
