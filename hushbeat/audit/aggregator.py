"""The guarantee against one of two aggregators: what it learns of a device's readings."""

from dataclasses import dataclass

import numpy as np

from hushbeat.audit.checks import Check
from hushbeat.audit.leading import leading_number, number_question
from hushbeat.audit.noise import NoiseSample
from hushbeat.audit.parties import Parties
from hushbeat.audit.release import Loss, measure_loss
from hushbeat.audit.senders import audit_senders
from hushbeat.audit.views import check_views
from hushbeat_privacy.events import Neighbours
from hushbeat_privacy.guarantee import guarantee
from hushbeat_privacy.guarantee_words import format_epsilon
from hushbeat_schemas.locks import Lock


@dataclass(frozen=True)
class AggregatorAudit(Loss):
    """The loss is for a change of one device's reports, through the other side's noise alone."""

    epsilon_stated: float
    rho_stated: float
    checks: list[Check]


def audit_aggregator(lock: Lock, sample: NoiseSample, effort: float = 1.0) -> AggregatorAudit:
    """`effort` scales the number of trials. Less of it loosens bounds, and keeps them sound."""
    stated = guarantee(lock)["secure"]["one_aggregator"]
    loss = measure_loss(lock, Neighbours.REPLACE, sample, effort)
    checks = [
        Check(
            "aggregator_loss",
            "The sums give one aggregator no more than the stated ε and 4ρ",
            loss.epsilon_lower_bound <= stated["epsilon"] and loss.rho_lower_bound <= stated["rho"],
            f"Measured ε ≥ {loss.epsilon_lower_bound:.3f} against "
            f"{format_epsilon(stated['epsilon'])}, and ρ ≥ {loss.rho_lower_bound:.4g} against "
            f"{stated['rho']:.4g}.",
        ),
        *check_views(Parties(lock), effort),
    ]
    if lock.plan.device.epsilon_per_period is None:  # otherwise the local audit has these
        number = leading_number(lock)
        ends = () if number is None else number_question(lock, number).options.range
        checks += audit_senders(lock, np.array(ends), effort)[1]
    return AggregatorAudit(
        **vars(loss), epsilon_stated=stated["epsilon"], rho_stated=stated["rho"], checks=checks
    )
