"""Turning answers into report bytes, for a single device and the simulated fleet alike."""

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy import randomness
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import ReportCodec


def make_reports(
    lock: Lock, question: int, span_start: int, cohorts: Ints, answers: Floats
) -> tuple[Bytes, ...]:
    """For each aggregator, a report on each answer. A device's reports share a nonce."""
    payloads = lock.questions[question].client.encode(answers)
    codec, window = ReportCodec.of(lock), span_start // lock.plan.time.window
    nonces = randomness.nonces(len(cohorts))
    return tuple(codec.encode(cohorts, question, window, nonces, own) for own in payloads)
