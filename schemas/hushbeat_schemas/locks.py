"""The lock: a plan with every table and noise scale derived from it, under one fingerprint."""

import hashlib
import json
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError

from hushbeat_core.errors import UserError
from hushbeat_privacy.accounting import epsilon_of_rho, ratio_within
from hushbeat_privacy.fields import Section
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.questions import AnyQuestion
from hushbeat_privacy.questions.base import MAX_REPORT_SYMBOLS
from hushbeat_privacy.release import integers, sensitivity
from hushbeat_privacy.release.sensitivity import Strategy
from hushbeat_privacy.release.tree import Tree

LOCK_FORMAT = 1
FINGERPRINT_BYTES = 8
MAX_LOCK_BYTES = 32_000_000
_ONE_NODE = Tree(sizes=(1,))


class Derived(Section):
    """A lock file's content, apart from its format and fingerprint."""

    plan: Plan
    rho: Annotated[float, Field(gt=0)]
    strategy: Annotated[Strategy, Field(discriminator="kind")]
    questions: tuple[AnyQuestion, ...]
    # The noise's standard deviation, for each question and level.
    noise_scales: tuple[tuple[Annotated[float, Field(gt=0)], ...], ...]


class Lock:
    """A lock file's text, and what it says.

    The fingerprint is taken from the document as written, so a later release that adds optional
    keys reads the same fingerprint from it.
    """

    def __init__(self, text: str | bytes, source: str = "The lock file") -> None:
        """Parse a lock. Nothing is trusted yet: see `check_local` and `check_release`."""
        remedy = "Restore it from your copy, or run `hushbeat init` on a new plan."
        try:
            document = json.loads(text)
            self.fingerprint: str = document.pop("fingerprint")
            if document["format"] != LOCK_FORMAT:
                raise UserError(f"{source} has a newer format. Upgrade Hushbeat.")
            if self.fingerprint != _fingerprint(document):
                raise UserError(f"{source} was changed: its fingerprint does not match. {remedy}")
            derived = Derived.model_validate({k: v for k, v in document.items() if k != "format"})
        except (ValueError, KeyError, TypeError, AttributeError, ValidationError, RecursionError):
            raise UserError(f"{source} is damaged, or is not a lock file. {remedy}") from None
        self.text = json.dumps({"fingerprint": self.fingerprint, **document}, ensure_ascii=False)
        self.plan, self.rho, self.strategy = derived.plan, derived.rho, derived.strategy
        self.questions, self.noise_scales = derived.questions, derived.noise_scales
        asked = [(ask.covers, ask.weight) for ask in self.plan.specs]
        levels = [len(self.strategy_of(number).sizes) for number in range(len(self.questions))]
        if (
            [(question.span, question.weight) for question in self.questions] != asked
            or [len(scales) for scales in self.noise_scales] != levels
            or self.symbols > MAX_REPORT_SYMBOLS
            or not integers.within_bounds(
                self.plan, self.strategy, self.questions, self.noise_scales
            )
        ):
            raise UserError(f"{source} does not fit its own plan. {remedy}")

    @classmethod
    def of(cls, derived: Derived) -> Self:
        document = {"format": LOCK_FORMAT, **derived.model_dump(mode="json")}
        return cls(json.dumps({"fingerprint": _fingerprint(document), **document}))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.text,)

    @property
    def symbols(self) -> int:
        """Symbols in every report. A question that needs fewer pads them with zeros."""
        return max(len(question.alphabet) for question in self.questions)

    def strategy_of(self, question: int) -> Strategy:
        return self.strategy if self.questions[question].span == "window" else _ONE_NODE

    def span_seconds(self, question: int) -> int:
        return self.plan.time.length(self.questions[question].span)

    def check_local(self) -> None:
        """Refuse tables whose exact loss exceeds the plan's ε."""
        for question in self.questions:
            if not ratio_within(question.ratio, self.plan.device.epsilon_per_report):
                raise UserError(
                    f"The table for {question.name or 'heart rate'} exceeds the plan's ε. "
                    "Do not use this lock file; run `hushbeat init` on a new plan."
                )

    def release_cost(self) -> Fraction:
        """The ρ that these noise scales really spend on one device in one period."""
        prices: dict[str, list[list[Fraction]]] = {"window": [], "period": [[Fraction(0)]]}
        for question, scales in zip(self.questions, self.noise_scales, strict=True):
            squared = question.squared_sensitivity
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


@lru_cache(maxsize=4)
def _unpickle(text: str) -> Lock:
    """Beam copies the lock into every step of every pass."""
    return Lock(text)


def _fingerprint(document: dict[str, Any]) -> str:
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).digest()[:FINGERPRINT_BYTES].hex()
