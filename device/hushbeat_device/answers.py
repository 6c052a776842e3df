"""The one way from observations to report bytes, shared by a single device and the fleet."""

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy import randomness
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import ReportCodec


def make_reports(
    lock: Lock, question: int, span_start: int, cohorts: Ints, observations: Floats
) -> Bytes:
    symbols = lock.questions[question].perturb(observations)
    window = span_start // lock.plan.time.window
    nonces = randomness.nonces(len(cohorts))
    return ReportCodec.of(lock).encode(cohorts, question, window, nonces, symbols)
