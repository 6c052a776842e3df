"""The job's load under a plan, whatever the fleet's size: noise to draw, and sums to hold."""

from dataclasses import dataclass
from typing import Self

from hushbeat_privacy.design import Design

# OpenDP's exact sampler, on one core.
SLOW_DRAWS_PER_SECOND, FAST_DRAWS_PER_SECOND = 25_000, 45_000
# Fitted to a peak of 445 MB with 4 million sums: 690 cohorts, 1,440 windows and 4 features.
_BASE_BYTES = 250_000_000
_BYTES_A_SUM = 48
_MUCH_MEMORY_BYTES = 1_000_000_000
_LONG_WAIT_SECONDS = 300


@dataclass(frozen=True)
class Load:
    draws_per_second: float
    """Noisy numbers in all nodes that come due, on average."""
    memory_bytes: int
    """Roughly the job's peak, before any reports that it keeps to find duplicates."""
    draws_at_once: int
    """Noisy numbers in the nodes that come due together at a period's end."""

    @classmethod
    def of(cls, design: Design) -> Self:
        time, draws, sums, at_once = design.plan.time, 0, 0, 0
        for number, question in enumerate(design.questions):
            spans = time.period // design.span_seconds(number)
            numbers = len(design.plan.cohorts) * question.aggregator.width * len(time.delays)
            sizes = design.strategy_of(number).sizes
            draws += numbers * sum(spans // size for size in sizes)
            at_once += numbers // len(time.delays) * sum(spans % size == 0 for size in sizes)
            sums += numbers * spans
        return cls(draws / time.period, _BASE_BYTES + _BYTES_A_SUM * sums, at_once)

    def warnings(self) -> list[str]:
        remedy = "Use longer windows, or fewer cohorts, revisions or statistics"
        warnings = []
        # The job also reads the log, and needs time to spare to catch up after a stop.
        if self.draws_per_second > SLOW_DRAWS_PER_SECOND / 2:
            hopeless = self.draws_per_second > FAST_DRAWS_PER_SECOND
            warnings.append(
                f"The job {'cannot' if hopeless else 'may not'} keep up with this plan: it must "
                f"draw {self.draws_per_second:,.0f} noisy numbers a second, and a core that does "
                f"nothing else draws {SLOW_DRAWS_PER_SECOND:,} to {FAST_DRAWS_PER_SECOND:,}. "
                f"{remedy}."
            )
        elif (wait := self.draws_at_once / SLOW_DRAWS_PER_SECOND) > _LONG_WAIT_SECONDS:
            warnings.append(
                f"A period's last release can come {wait / 60:,.0f} minutes after its deadline, as "
                f"the job must draw {self.draws_at_once:,} noisy numbers for it. Use fewer cohorts "
                "or statistics."
            )
        if self.memory_bytes > _MUCH_MEMORY_BYTES:
            warnings.append(
                f"The job needs about {self.memory_bytes / 1e9:,.1f} GB of memory for a period's "
                f"sums, which grow with cohorts × windows. {remedy}, or give it that much."
            )
        return warnings
