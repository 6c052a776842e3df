"""A plan together with every table and noise scale that was derived from it."""

from dataclasses import dataclass
from fractions import Fraction

from hushbeat_core.errors import UserError
from hushbeat_privacy.accounting import epsilon_of_rho, ratio_within
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.question import Question
from hushbeat_privacy.release import integers, sensitivity
from hushbeat_privacy.release.sensitivity import Strategy
from hushbeat_privacy.release.tree import Tree
from hushbeat_privacy.secure import layout
from hushbeat_privacy.secure.shares import SharedQuestion, vdaf_of

FINGERPRINT_BYTES = 8
_ONE_NODE = Tree(sizes=(1,))


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """What a lock file says. Nothing in it is trusted: see `check_local` and `check_release`."""

    plan: Plan
    rho: float
    strategy: Strategy
    questions: tuple[Question, ...]
    # The noise's standard deviation, for each question and level.
    noise_scales: tuple[tuple[float, ...], ...]
    digest: bytes = b""  # the SHA-256 of the lock file, once there is one

    @property
    def fingerprint(self) -> str:
        return self.digest[:FINGERPRINT_BYTES].hex()

    @property
    def holds_shares(self) -> bool:
        """Whether it is the design by which each of two aggregators sums its own shares."""
        return isinstance(self.questions[0], SharedQuestion)

    def of_shares(self) -> "Design":
        questions = tuple(map(SharedQuestion.of, self.questions))
        return Design(self.plan, self.rho, self.strategy, questions, self.noise_scales)

    @property
    def fits_plan(self) -> bool:
        """Whether the parts have the shapes that the plan specifies, and bounded numbers."""
        specified = [(spec.covers, spec.weight) for spec in self.plan.specs]
        levels = [len(self.strategy_of(number).sizes) for number in range(len(self.questions))]
        traits = {getattr(question, "trait", None) for question in self.questions}
        return (
            [(question.span, question.weight) for question in self.questions] == specified
            and [len(scales) for scales in self.noise_scales] == levels
            and traits == {self.plan.device.trait}
            and integers.within_bounds(self.plan, self.strategy, self.noise_scales)
        )

    @property
    def payload_bytes(self) -> int:
        """In every report. A question that needs fewer pads them with zeros."""
        if self.plan.secure and not self.holds_shares:
            return max(layout.payload_bytes(vdaf_of(question).sizes) for question in self.questions)
        return max(question.aggregator.payload_bytes for question in self.questions)

    @property
    def leading_question(self) -> int:
        """The first of the questions with the shortest span. The newest window is its newest."""
        return min(range(len(self.questions)), key=self.span_seconds)

    def strategy_of(self, question: int) -> Strategy:
        return self.strategy if self.questions[question].span == "window" else _ONE_NODE

    def noise_variances(self, question: int) -> list[float]:
        """For each level, that of all the noise in a released node."""
        return [self.plan.noise_draws * scale**2 for scale in self.noise_scales[question]]

    def span_seconds(self, question: int) -> int:
        return self.plan.time.length(self.questions[question].span)

    def check_local(self) -> None:
        """Refuse tables whose exact loss exceeds the plan's ε."""
        for question in self.questions:
            if not ratio_within(question.client.ratio, self.plan.device.epsilon_per_report):
                raise UserError(
                    f"The table for {question.title} exceeds the plan's ε. "
                    "Do not use this lock file; run `hushbeat init` on a new plan."
                )

    def release_cost(self) -> Fraction:
        """The ρ that these noise scales really spend on one device in one period."""
        free = Fraction(0)
        prices = {"window": [[free] * len(self.strategy.sizes)], "period": [[free]]}
        for question, scales in zip(self.questions, self.noise_scales, strict=True):
            squared = question.aggregator.squared_sensitivity
            prices[question.span].append([squared / (2 * Fraction(s) ** 2) for s in scales])
        dearest = [max(level) for level in zip(*prices["window"], strict=True)]
        costs = sensitivity.window_costs(
            self.strategy, dearest, self.plan.time.windows, self.plan.device.reports_per_period
        )
        return sensitivity.period_cost(costs, max(prices["period"])[0])

    def check_release(self) -> None:
        """Refuse noise that is too slight for the plan's (ε, δ)."""
        integers.check_sums(self.plan, self.strategy, self.questions)
        release = self.plan.release
        if (
            self.release_cost() > Fraction(self.rho)
            or epsilon_of_rho(self.rho, release.delta) > release.epsilon_per_period
        ):
            raise UserError(
                "The lock file's noise is too slight for the plan's ε and δ. "
                "Do not use it; run `hushbeat init` on a new plan."
            )
