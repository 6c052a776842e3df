"""Whole periods from the fleet and from single devices, and the checks on all but their ε."""

import math
from dataclasses import replace

from hushbeat.audit import envelopes
from hushbeat.audit.answers import check_answers
from hushbeat.audit.checks import Check
from hushbeat.audit.parties import Parties
from hushbeat.audit.periods import Sent, run_devices, run_fleet
from hushbeat.audit.populations import SparsePopulation
from hushbeat.audit.wearers import contrasting_wearers
from hushbeat_core.arrays import Floats
from hushbeat_core.times import DAY
from hushbeat_schemas.locks import Lock

_FLEET_REPORTS_A_WEARER = 40_000
_DEVICES_A_WEARER, _FEWEST_DEVICES_A_WEARER = 100, 4


def audit_senders(lock: Lock, pair: Floats, effort: float) -> tuple[Sent, list[Check]]:
    """What the fleet sent, and the checks. `pair` is as for `contrasting_wearers`.

    Sealing is slow, so under a secure plan only the single devices seal. Their reports are opened.
    """
    wearers, reports = contrasting_wearers(lock, pair), lock.plan.device.reports_per_period
    each = 4 * max(25, int(_FLEET_REPORTS_A_WEARER * effort / reports / 4))
    fleet = run_fleet(lock, wearers, each)
    # A device takes longer with each report and earlier day, and copies the lock to its ledger.
    baselines = [one.baseline_days for question in lock.questions for one in question.measurements]
    days = sum(earlier + lock.plan.time.period // DAY for earlier in baselines if earlier)
    slowness = max(1, reports / (4 if lock.plan.secure else 16), days / 60, len(lock.text) / 1e6)
    each = max(_FEWEST_DEVICES_A_WEARER, int(_DEVICES_A_WEARER / slowness * math.sqrt(effort)))
    sparse = SparsePopulation(lock, wearers)
    if lock.plan.secure:
        parties = Parties(lock)
        sealed = run_devices(parties.lock, sparse, each)
        devices = replace(sealed, reports=parties.collude(sealed.reports))
    else:
        devices = run_devices(lock, sparse, each)
    return fleet, [
        envelopes.check_independence(lock, wearers, fleet, "fleet"),
        envelopes.check_independence(lock, wearers, devices, "device"),
        envelopes.check_conformance(lock, [fleet, devices]),
        check_answers(lock, sparse, devices),
    ]
