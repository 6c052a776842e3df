"""Whether anything that one party sees of a shared report depends on its readings."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from hushbeat.audit.bounds import chance_of_gap
from hushbeat.audit.checks import FAMILY_ALARM, Check
from hushbeat.audit.parties import NO_SYMBOL, Parties, Seen
from hushbeat_core.arrays import Bytes, Ints
from hushbeat_device.answers import make_reports
from hushbeat_privacy.prio3 import FIELD128
from hushbeat_privacy.secure.layout import each_row
from hushbeat_schemas.reports import ReportCodec

_REPORTS = 8000  # over all questions and answers
_FEWEST_REPORTS, _MOST_ANSWERS = 100, 4
_WIDEST_GAPS = 8  # the exact test is slow, and only these can fail it

# By the name of its check: what it is, and its bytes.
_VIEWS: dict[str, tuple[str, Callable[[Seen], list[Bytes]]]] = {
    "traffic": ("the sealed report", lambda seen: [seen.traffic]),
    "leader_shares": ("the leader's share", lambda seen: [seen.leader_input, seen.leader_shares]),
    "helper_shares": ("the helper's share", lambda seen: [seen.helper_input, seen.helper_shares]),
    "verifier_messages": (
        "what the two exchange to verify it",
        lambda seen: [seen.to_helper, seen.to_leader],
    ),
}


@dataclass(frozen=True)
class Sample:
    """As many real reports on each of a question's most different answers."""

    question: str
    by_answer: list[Seen]


def check_views(parties: Parties, effort: float) -> list[Check]:
    lock = parties.lock
    samples = [
        _sample(parties, number, int(_REPORTS * effort / len(lock.questions)))
        for number in range(len(lock.questions))
    ]
    independent = [_check_independence(name, samples) for name in _VIEWS]
    return [*independent, _check_uniformity(samples), _check_recombination(samples)]


def _sample(parties: Parties, number: int, reports: int) -> Sample:
    lock, question = parties.lock, parties.lock.questions[number]
    extremes = question.reference.extremes()
    kept = np.linspace(0, len(extremes) - 1, min(len(extremes), _MOST_ANSWERS))
    each, by_answer = max(_FEWEST_REPORTS, reports // len(kept)), []
    for answer in extremes[kept.round().astype(np.int64)]:
        (made,) = make_reports(
            lock, number, 0, np.zeros(each, np.int64), np.tile(answer, (each, 1))
        )
        by_answer.append(parties.watch(number, ReportCodec.of(lock).fields(made)))
    return Sample(question.title, by_answer)


def _ones(rows: Bytes) -> Ints:
    """For each bit, in how many rows it is set."""
    ones: Ints = np.unpackbits(rows, axis=1).sum(axis=0, dtype=np.int64)
    return ones


def _check_independence(name: str, samples: list[Sample]) -> Check:
    """Fisher's exact test on every bit, between each answer and the others."""
    what, parts = _VIEWS[name]
    claim, bits, reports = f"Nothing in {what} depends on the readings", 0, 0
    for sample in samples:
        hits = np.array([_ones(np.hstack(parts(seen))) for seen in sample.by_answer])
        each = len(sample.by_answer[0].traffic)
        others, other_hits = each * (len(hits) - 1), hits.sum(axis=0) - hits
        share = hits.sum(axis=0) / (each + others)
        gaps = np.abs(hits - each * share) / np.sqrt(share * (1 - share) + 1e-12)
        widest = np.argsort(gaps, axis=None)[-_WIDEST_GAPS:]
        own, rest = hits.ravel()[widest], other_hits.ravel()[widest]
        chances = chance_of_gap(own, each, rest, others)
        if chances.min() <= FAMILY_ALARM / (len(_VIEWS) * len(samples) * hits.size):
            worst = chances.argmin()
            evidence = (
                f"On {sample.question}, bit {widest[worst] % hits.shape[1]:,} is set in "
                f"{own[worst] / each:.1%} of the reports on one answer, and in "
                f"{rest[worst] / others:.1%} of the others."
            )
            return Check(name, claim, False, evidence)
        bits, reports = bits + hits.shape[1], reports + each + others
    evidence = f"No difference between extreme answers in {bits:,} bits, over {reports:,} reports."
    return Check(name, claim, True, evidence)


def _check_uniformity(samples: list[Sample]) -> Check:
    """A share's bits are fair coins, to within 2⁻⁵⁸, and its 128-bit words never repeat."""
    claim, words = "Each side's shares are uniformly random, and never reused", 0
    for sample in samples:
        for side, rows in (
            ("leader", np.vstack([seen.leader_input for seen in sample.by_answer])),
            ("helper", np.vstack([seen.helper_input for seen in sample.by_answer])),
        ):
            whose, ones = f"On {sample.question}, the {side}'s shares", _ones(rows)
            rarest = int(np.minimum(ones, len(rows) - ones).min())
            if 2 * bdtr(rarest, len(rows), 0.5) <= FAMILY_ALARM / (2 * len(samples) * len(ones)):
                evidence = f"{whose} have a bit that is the same in {1 - rarest / len(rows):.1%}."
                return Check("share_randomness", claim, False, evidence)
            own = each_row(rows.reshape(-1, FIELD128.size))
            if len(set(own)) < len(own):
                return Check("share_randomness", claim, False, f"{whose} repeat a number.")
            words += len(own)
    return Check("share_randomness", claim, True, f"No bias or repeat in {words:,} numbers.")


def _check_recombination(samples: list[Sample]) -> Check:
    """Shares that held nothing would pass every other check."""
    symbols = np.concatenate([seen.symbols[:, 0] for one in samples for seen in one.by_answer])
    lost = np.count_nonzero(symbols == NO_SYMBOL)
    evidence = f"{len(symbols) - lost:,} of {len(symbols):,} reports do."
    claim = "An honest report is accepted, and its two shares add up to one symbol or vector"
    return Check("recombination", claim, not lost, evidence)
