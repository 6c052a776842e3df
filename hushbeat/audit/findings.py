"""A whole audit, and its findings as data."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

from hushbeat.audit.aggregator import AggregatorAudit, audit_aggregator
from hushbeat.audit.checks import FALSE_ALARM, Check
from hushbeat.audit.differencing import Differencing, difference
from hushbeat.audit.leading import heart_rate_number, leading_number, number_question
from hushbeat.audit.leakage import Leakage, trade_off, trade_off_for_own_trait
from hushbeat.audit.linkage import Linkage, link
from hushbeat.audit.local import LocalAudit, audit_local
from hushbeat.audit.people import gather, measure
from hushbeat.audit.release import ReleaseAudit, audit_release
from hushbeat.trait_people import sample_of
from hushbeat_core.errors import UserError
from hushbeat_device_sim.importers import Readings
from hushbeat_privacy.questions.number import Number
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_schemas.locks import Lock

AUDIT_FORMAT = 1
# Figures in bpm are given under these keys too, which came before other units did.
_KEYS_IN_BPM = {
    "error_exact_totals": "error_bpm_exact_totals",
    "error_releases": "error_bpm_releases",
    "error_no_data": "error_bpm_no_data",
    "error": "error_bpm",
    "trait_above": "trait_above_bpm",
}
_NO_NUMBER = "It aims at a number, and the plan asks for none."
_NO_HEART_RATE = (
    "It matches known minutes of heart rate, and the plan does not ask for each window's mean."
)
_NO_TABLE = (
    "It reads single reports, which only both aggregators together can. If they collude, they have "
    "every reading, rounded: this plan adds no noise on the device."
)


@dataclass(frozen=True)
class Attacks:
    """What the guarantee is worth. They aim at one number, and their figures are in its unit."""

    question: Number | None = None
    people: int = 0
    differencing: Differencing | None = None
    linkage: Linkage | None = None
    leakage: Leakage | None = None
    left_out: dict[str, str] = field(default_factory=dict)  # by attack, the reason

    @property
    def unit(self) -> str:
        return self.question.measurement.signal.unit if self.question else ""


@dataclass(frozen=True)
class Audit:
    lock: Lock
    recorded_people: bool
    local: LocalAudit | None  # None if devices add no noise
    release: ReleaseAudit
    attacks: Attacks
    aggregator: AggregatorAudit | None = None  # None in the local model

    @property
    def checks(self) -> list[Check]:
        parts = (self.local, self.aggregator, self.release)
        return [check for part in parts if part for check in part.checks]

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    def as_json(self) -> dict[str, Any]:
        attacks = self.attacks
        also = _KEYS_IN_BPM if attacks.unit == HEART_RATE.unit else {}
        return {
            "format": AUDIT_FORMAT,
            "plan": self.lock.plan.name,
            "fingerprint": self.lock.fingerprint,
            "passed": not self.failures,
            "findings": _plain(self.failures, {}),
            "confidence": 1 - FALSE_ALARM,
            "people": "recorded" if self.recorded_people else "built-in",
            "local": _plain(self.local, {}),
            "aggregator": _plain(self.aggregator, {}),
            "release": _plain(self.release, {}),
            "attacked": attacks.question
            and {"question": attacks.question.title, "unit": attacks.unit},
            "differencing": _plain(attacks.differencing, also),
            "linkage": _plain(attacks.linkage, also),
            "leakage": _plain(attacks.leakage, also),
            "left_out": attacks.left_out,
        }


def run_audit(
    lock: Lock, readings: Readings | None = None, announce: Callable[[str], object] = str
) -> Audit:
    """Test the device and release code under this lock. `announce` hears of each step."""
    attacks = run_attacks(lock, readings, announce)  # first, as unsuitable readings fail here
    local = aggregator = None
    if lock.plan.device.epsilon_per_period is not None:
        announce("Telling wearers apart by their reports")
        local = audit_local(lock)
    announce("Measuring the release noise")
    release = audit_release(lock)
    if lock.plan.secure:
        announce("Looking through one aggregator's eyes")
        aggregator = audit_aggregator(lock, release.noise)
    return Audit(lock, readings is not None, local, release, attacks, aggregator)


def run_attacks(
    lock: Lock, readings: Readings | None = None, announce: Callable[[str], object] = str
) -> Attacks:
    left_out, linkage, number = {"linkage": _NO_HEART_RATE}, None, leading_number(lock)
    if number is None:
        return Attacks(left_out={"differencing": _NO_NUMBER, **left_out, "leakage": _NO_NUMBER})
    question = number_question(lock, number)
    randomized = lock.plan.device.epsilon_per_period is not None
    if number == heart_rate_number(lock):
        people = gather(lock.plan.time, readings)
        values = people.values()
        if randomized:
            announce("Trying linkage")
            left_out, linkage = {}, link(lock, number, people)
    else:
        try:
            values = measure(lock.plan.time, question, readings)
        except UserError as error:
            return Attacks(left_out={"differencing": str(error), **left_out, "leakage": str(error)})
    announce("Trying differencing")
    differencing = difference(lock, number, values)
    if not randomized:
        left_out = dict.fromkeys(("linkage", "leakage"), _NO_TABLE)
        return Attacks(question, values.distinct_people, differencing, left_out=left_out)
    announce("Weighing distortion against leakage")
    leakage = None
    if lock.plan.device.trait is None:
        leakage = trade_off(lock, number, values)
    else:
        try:
            leakage = trade_off_for_own_trait(lock, sample_of(lock.plan, readings, draw=1))
        except UserError as error:
            left_out["leakage"] = str(error)
    return Attacks(question, values.distinct_people, differencing, linkage, leakage, left_out)


def _plain(value: Any, also: dict[str, str]) -> Any:
    """Fields that are kept out of `repr` hold single trials, and are for the plots alone."""
    if is_dataclass(value):
        table = {f.name: _plain(getattr(value, f.name), also) for f in fields(value) if f.repr}
        return table | {also[key]: table[key] for key in table if key in also}
    return [_plain(item, also) for item in value] if isinstance(value, list | tuple) else value
