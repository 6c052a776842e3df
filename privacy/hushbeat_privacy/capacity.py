"""The load under a plan: noise to draw, sums to hold, and shared reports to verify."""

from dataclasses import dataclass
from typing import Self

from hushbeat_privacy.design import Design
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.trust_models import usual_shared_reports

# OpenDP's exact sampler, on one core.
SLOW_DRAWS_PER_SECOND, FAST_DRAWS_PER_SECOND = 25_000, 45_000
# Fitted to a peak of 445 MB with 4 million sums: 690 cohorts, 1,440 windows and 4 features.
_BASE_BYTES = 250_000_000
_BYTES_A_SUM = 48
_MUCH_MEMORY_BYTES = 1_000_000_000
_LONG_WAIT_SECONDS = 300
# CPU seconds for one report, from the log to the sums. A shared one counts both aggregators.
_LOCAL_REPORT_SECONDS = 4e-6
_SHARED_REPORT_SECONDS, _SHARED_BYTE_SECONDS = 5e-4, 1e-7
# Each aggregator verifies in one process, and needs time to spare to catch up after a stop.
_BUSY_CORES, _MOST_CORES = 0.5, 2


def reports_per_second(plan: Plan) -> float:
    return plan.expected_devices * plan.device.reports_per_period / plan.time.period


def cores_for_reports(design: Design) -> float:
    """The cores that the fleet's reports keep busy on average, over all aggregators."""
    shared = _SHARED_REPORT_SECONDS + _SHARED_BYTE_SECONDS * design.payload_bytes
    return reports_per_second(design.plan) * (
        shared if design.plan.secure else _LOCAL_REPORT_SECONDS
    )


def most_reports(design: Design) -> int:
    """The reports a period to advise for a secure plan: the usual, if there is time to verify them.

    Otherwise it is the most that divides the windows evenly.
    """
    plan, usual = design.plan, usual_shared_reports(design.plan)
    most = int(plan.device.reports_per_period * _BUSY_CORES / cores_for_reports(design))
    even = (count for count in range(min(most, usual), 0, -1) if plan.time.windows % count == 0)
    return usual if most >= usual else next(even, 1)


def load_warnings(design: Design) -> list[str]:
    return [
        *Load.of(design).warnings(),
        *(_verifying_warnings(design) if design.plan.secure else ()),
    ]


def _verifying_warnings(design: Design) -> list[str]:
    plan, cores = design.plan, cores_for_reports(design)
    several = plan.device.reports_per_period > 1
    remedy = "Lower device.reports_per_period" if several else "Use the local model"
    if cores > _BUSY_CORES:
        return [
            f"The aggregators {'cannot' if cores > _MOST_CORES else 'may not'} keep up with this "
            f"plan: they must verify {reports_per_second(plan):,.0f} reports a second, which takes "
            f"about {cores:,.1f} cores between them, and each verifies in one process. {remedy}, "
            "or split the fleet among plans."
        ]
    # Reports on a span are all ready when it ends, and those on the period when that does.
    weights = sum(question.weight for question in design.questions)
    spans = sum(q.weight * design.span_seconds(n) for n, q in enumerate(design.questions))
    if (wait := cores * spans / weights - plan.time.grace) > _LONG_WAIT_SECONDS:
        return [
            f"If devices send as soon as they can, a release can come {wait / 60:,.0f} minutes "
            "late, as the aggregators must first verify its reports. Lengthen time.grace, or "
            "expect the delay."
        ]
    return []


@dataclass(frozen=True)
class Load:
    """That of one job, whatever the fleet's size. Under secure aggregation each side has it."""

    draws_per_second: float
    """Noisy numbers in all nodes that come due, on average."""
    memory_bytes: int
    """Roughly the job's peak, before any reports that it keeps to find duplicates."""
    draws_at_once: int
    """Noisy numbers in the nodes that come due together at a period's end."""

    @classmethod
    def of(cls, design: Design) -> Self:
        time, draws, sums, at_once = design.plan.time, 0, 0, 0
        summed = design.of_shares() if design.plan.secure else design
        for number, question in enumerate(design.questions):
            spans = time.period // design.span_seconds(number)
            numbers = len(design.plan.cohorts) * question.aggregator.width * len(time.delays)
            sizes = design.strategy_of(number).sizes
            draws += numbers * sum(spans // size for size in sizes)
            at_once += numbers // len(time.delays) * sum(spans % size == 0 for size in sizes)
            held = summed.questions[number].aggregator.width
            sums += numbers // question.aggregator.width * held * spans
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
