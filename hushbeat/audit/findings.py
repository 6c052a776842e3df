"""A whole audit, and its findings as data."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from hushbeat.audit.checks import FALSE_ALARM, Check
from hushbeat.audit.differencing import Differencing, difference
from hushbeat.audit.leakage import Leakage, trade_off
from hushbeat.audit.linkage import Linkage, link
from hushbeat.audit.local import LocalAudit, audit_local
from hushbeat.audit.people import gather
from hushbeat.audit.release import ReleaseAudit, audit_release
from hushbeat_device_sim.importers import Readings
from hushbeat_schemas.locks import Lock

AUDIT_FORMAT = 1


@dataclass(frozen=True)
class Audit:
    lock: Lock
    recorded_people: bool
    local: LocalAudit
    release: ReleaseAudit
    differencing: Differencing
    linkage: Linkage
    leakage: Leakage

    @property
    def checks(self) -> list[Check]:
        return [*self.local.checks, *self.release.checks]

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    def as_json(self) -> dict[str, Any]:
        parts = ("local", "release", "differencing", "linkage", "leakage")
        return {
            "format": AUDIT_FORMAT,
            "plan": self.lock.plan.name,
            "fingerprint": self.lock.fingerprint,
            "passed": not self.failures,
            "findings": _plain(self.failures),
            "confidence": 1 - FALSE_ALARM,
            "people": "recorded" if self.recorded_people else "built-in",
            **{name: _plain(getattr(self, name)) for name in parts},
        }


def run_audit(
    lock: Lock, readings: Readings | None = None, announce: Callable[[str], object] = str
) -> Audit:
    """Test the device and release code under this lock. `announce` hears of each step."""
    announce("Telling wearers apart by their reports")
    local = audit_local(lock)
    announce("Measuring the release noise")
    release = audit_release(lock)
    announce("Trying differencing and linkage")
    people = gather(lock.plan.time, readings)
    differencing, linkage = difference(lock, people), link(lock, people)
    announce("Weighing distortion against leakage")
    leakage = trade_off(lock, people)
    return Audit(lock, people.recorded, local, release, differencing, linkage, leakage)


def _plain(value: Any) -> Any:
    """Fields that are kept out of `repr` hold single trials, and are for the plots alone."""
    if is_dataclass(value):
        return {f.name: _plain(getattr(value, f.name)) for f in fields(value) if f.repr}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
