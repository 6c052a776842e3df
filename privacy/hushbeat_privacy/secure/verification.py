"""The leader's and the helper's parts in verifying a batch of reports on one question.

Each step is a function of its input and the keys alone, so that a repeated request gets the same
verdict and the same shares.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from hushbeat_core.arrays import Bools, Bytes, Ints
from hushbeat_privacy.design import Design
from hushbeat_privacy.prio3 import Role, Verdicts, VerifyState
from hushbeat_privacy.secure.keys import SecretKey
from hushbeat_privacy.secure.layout import Metadata, SealedReports, context_of, digests, identities
from hushbeat_privacy.secure.sealing import unseal
from hushbeat_privacy.secure.shares import vdaf_of


class Verdict(IntEnum):
    """The values go over the wire."""

    ACCEPTED = 0
    BAD_SEAL = 1
    BAD_PROOF = 2
    CONFLICTING = 3  # the report was verified before, with another share of the leader's
    TOO_LATE = 4

    @property
    def label(self) -> str:
        """In metrics and dead letters."""
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True)
class Request:
    """What the leader asks the helper to verify."""

    metadata: Metadata
    helper_seals: Bytes = field(repr=False)
    verifier_shares: Bytes = field(repr=False)

    def take(self, rows: Ints) -> "Request":
        return Request(
            self.metadata.take(rows), self.helper_seals[rows], self.verifier_shares[rows]
        )


@dataclass(frozen=True)
class Response:
    verdicts: Bytes = field(repr=False)
    messages: Bytes = field(repr=False)  # Prio3's, and zeros for a report that is not accepted


@dataclass(frozen=True)
class Verified:
    """A verdict for every report, and for those accepted, their identities and output shares."""

    verdicts: Bytes = field(repr=False)
    identities: Bytes = field(repr=False)
    shares: Bytes = field(repr=False)

    @property
    def accepted(self) -> Ints:
        return np.flatnonzero(self.verdicts == Verdict.ACCEPTED)


# Given the rows of a batch that are still in play, and a request for just those.
AskHelper = Callable[[Ints, Request], Response]
# Given such rows, their identities and a digest of what is asked of each. It must remember these
# durably, and answers `ACCEPTED` for each that may be verified.
Admit = Callable[[Ints, Bytes, Bytes], Bytes]


class Verifier:
    """One side's part. It holds that side's secrets."""

    def __init__(self, design: Design, role: Role, key: SecretKey) -> None:
        self._design, self._role, self._key = design, role, key
        self.secrets = key.secrets(design.plan.aggregators, role, design.digest)

    def lead(self, question: int, reports: SealedReports, ask: AskHelper) -> Verified:
        """The leader's part: open its shares, ask the helper, and finish on its answer.

        A report goes to the helper only if the leader's share fits the public share. Anyone who
        sees a report can seal another share for the leader beside it, and were that twin verified
        first, the helper would refuse the real report.
        """
        vdaf = vdaf_of(self._design.questions[question])
        verdicts = np.full(len(reports.metadata), Verdict.BAD_SEAL, np.uint8)
        rows, shares = self._open(question, reports.metadata, reports.leader_seals)
        metadata = reports.metadata.take(rows)
        state, verifier_shares = self._start(question, metadata, shares)
        part = vdaf.sizes.public_share // 2
        fits = (verifier_shares[:, -part:] == metadata.public_shares[:, :part]).all(axis=1)
        verdicts[rows] = Verdict.BAD_PROOF
        sent = np.flatnonzero(fits & state.well_formed)
        request = Request(metadata, reports.helper_seals[rows], verifier_shares).take(sent)
        rows, state = rows[sent], VerifyState(*(column[sent] for column in vars(state).values()))

        response = ask(rows, request)

        accepted = response.verdicts == Verdict.ACCEPTED
        outputs = vdaf.verify_next(state, Verdicts(accepted, response.messages))
        verdicts[rows] = np.where(accepted, _by_proof(outputs.accepted), response.verdicts)
        own = self._identities(question, request)
        return Verified(verdicts, own[outputs.accepted], outputs.shares[outputs.accepted])

    def help(self, question: int, request: Request, admit: Admit) -> tuple[Response, Verified]:
        """The helper's part: verify each report whose seal opens and that `admit` lets through."""
        vdaf, count = vdaf_of(self._design.questions[question]), len(request.metadata)
        verdicts = np.full(count, Verdict.BAD_SEAL, np.uint8)
        rows, shares = self._open(question, request.metadata, request.helper_seals)
        request = request.take(rows)
        own = self._identities(question, request)
        verdicts[rows] = admit(rows, own, digests(b"request", request.verifier_shares))
        admitted = np.flatnonzero(verdicts[rows] == Verdict.ACCEPTED)
        rows, request, own = rows[admitted], request.take(admitted), own[admitted]

        state, verifier_shares = self._start(question, request.metadata, shares[admitted])
        combined = vdaf.combine(
            context_of(self._design.digest, question),
            request.metadata.public_shares,
            request.verifier_shares,
            verifier_shares,
            state,
        )
        outputs = vdaf.verify_next(state, combined)

        verdicts[rows] = _by_proof(outputs.accepted)
        messages = np.zeros((count, vdaf.sizes.verifier_message), np.uint8)
        messages[rows[outputs.accepted]] = combined.messages[outputs.accepted]
        verified = Verified(verdicts, own[outputs.accepted], outputs.shares[outputs.accepted])
        return Response(verdicts, messages), verified

    def _open(self, question: int, metadata: Metadata, seals: Bytes) -> tuple[Ints, Bytes]:
        opened, shares = unseal(self._design, question, self._role, self._key, metadata, seals)
        return np.flatnonzero(opened), shares

    def _start(self, question: int, metadata: Metadata, shares: Bytes) -> tuple[VerifyState, Bytes]:
        return vdaf_of(self._design.questions[question]).verify_init(
            self.secrets.verify_key,
            context_of(self._design.digest, question),
            self._role,
            metadata.nonces,
            metadata.public_shares,
            shares,
        )

    def _identities(self, question: int, request: Request) -> Bytes:
        return identities(context_of(self._design.digest, question), request.metadata)


def _by_proof(accepted: Bools) -> Ints:
    return np.where(accepted, Verdict.ACCEPTED, Verdict.BAD_PROOF)
