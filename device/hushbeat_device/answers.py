"""Turning answers into report bytes, for a single device and the simulated fleet alike."""

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy import randomness
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import ReportCodec


def make_reports(
    lock: Lock, question: int, span_start: int, cohorts: Ints, answers: Floats
) -> tuple[Bytes, ...]:
    """For each log, a report on each answer. A sealed one holds both aggregators' shares."""
    payloads = lock.questions[question].client.encode(answers)
    codec, window = ReportCodec.of(lock), span_start // lock.plan.time.window
    if lock.plan.secure:
        from hushbeat_privacy.secure.sealing import seal_symbols  # needs the `secure` extra

        sealed = seal_symbols(lock, question, cohorts, window, payloads[0])
        return (codec.encode(cohorts, question, window, sealed.metadata.nonces, sealed.payloads),)
    nonces = randomness.nonces(len(cohorts))
    return tuple(codec.encode(cohorts, question, window, nonces, own) for own in payloads)
