"""The audit as both aggregators: it verifies sealed reports, and keeps what each party saw."""

from dataclasses import dataclass, field, replace

import numpy as np

from hushbeat_core.arrays import Bytes, Ints
from hushbeat_privacy.design import Design
from hushbeat_privacy.prio3 import FIELD128, Role, totals
from hushbeat_privacy.secure.aggregators import Aggregators
from hushbeat_privacy.secure.keys import SecretKey
from hushbeat_privacy.secure.layout import SealedReports
from hushbeat_privacy.secure.sealing import unseal
from hushbeat_privacy.secure.shares import shares_a_vector, vdaf_of
from hushbeat_privacy.secure.vectors import REACH
from hushbeat_privacy.secure.verification import Request, Response, Verdict, Verified, Verifier
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import Reports

NO_SYMBOL = 255


@dataclass(frozen=True)
class Seen:
    """What passed for some reports, a row each. What a report never came to is zeros."""

    vector: bool  # whether a report is a vector of symbols, and not one
    traffic: Bytes = field(repr=False)  # the report as it travels
    leader_shares: Bytes = field(repr=False)  # of the symbol, as the leader sums them
    helper_shares: Bytes = field(repr=False)
    leader_input: Bytes = field(repr=False)  # what is under the leader's seal
    helper_input: Bytes = field(repr=False)
    to_helper: Bytes = field(repr=False)
    to_leader: Bytes = field(repr=False)  # the verdict, and Prio3's message

    @property
    def symbols(self) -> Bytes:
        """Rows of what the two shares add up to, or of `NO_SYMBOL` if that is no valid report."""
        sums, readable = totals.unshard(FIELD128, self.leader_shares, self.helper_shares)
        if self.vector:
            symbols, valid = sums, self.leader_shares.any(axis=1) & (sums.max(axis=1) <= 2 * REACH)
        else:
            symbols, valid = sums.argmax(axis=1, keepdims=True), sums.sum(axis=1) == 1
        valid &= readable & (sums.min(axis=1) >= 0)
        return np.where(valid[:, None], symbols, NO_SYMBOL).astype(np.uint8)


class Parties:
    """`lock` has the plan's tables and noise, under keys that last only for this audit."""

    def __init__(self, lock: Lock) -> None:
        self._keys = {role: SecretKey.generate() for role in Role}
        leader, helper = (self._keys[role].public for role in (Role.LEADER, Role.HELPER))
        secure = Aggregators(leader_key=leader, helper_key=helper)
        plan = lock.plan.model_copy(update={"secure": secure})
        design = Design(plan, lock.rho, lock.strategy, lock.questions, lock.noise_scales)
        self.lock = Lock.of(design)
        self._sides = {role: Verifier(self.lock, role, key) for role, key in self._keys.items()}

    def watch(self, number: int, reports: Reports) -> Seen:
        """Take reports on one question through both sides' real verification."""
        sizes, count = vdaf_of(self.lock.questions[number]).sizes, len(reports)
        sealed = SealedReports.parse(
            sizes, reports.cohorts, reports.windows, reports.nonces, reports.payloads
        )
        exchanges: list[tuple[Ints, Request, Response, Verified]] = []

        def ask(rows: Ints, request: Request) -> Response:
            response, verified = self._sides[Role.HELPER].help(number, request, _admit_all)
            exchanges.append((rows, request, response, verified))
            return response

        def spread(rows: Ints, values: Bytes) -> Bytes:
            whole = np.zeros((count, values.shape[1]), np.uint8)
            whole[rows] = values
            return whole

        def opened(role: Role, seals: Bytes) -> Bytes:
            key = self._keys[role]
            opens, shares = unseal(self.lock, number, role, key, sealed.metadata, seals)
            return spread(np.flatnonzero(opens), shares)

        led = self._sides[Role.LEADER].lead(number, sealed, ask)
        ((rows, request, response, helped),) = exchanges
        return Seen(
            vector=shares_a_vector(self.lock.questions[number]),
            traffic=reports.rows,
            leader_shares=spread(led.accepted, led.shares),
            helper_shares=spread(rows[helped.accepted], helped.shares),
            leader_input=opened(Role.LEADER, sealed.leader_seals),
            helper_input=opened(Role.HELPER, sealed.helper_seals),
            to_helper=spread(rows, request.verifier_shares),
            to_leader=spread(rows, np.column_stack([response.verdicts, response.messages])),
        )

    def collude(self, reports: Reports) -> Reports:
        """The same reports, with each payload replaced by its symbols and zeros."""
        plain = replace(reports, rows=reports.rows.copy())
        plain.payloads[:] = 0
        for number in range(len(self.lock.questions)):
            if len(rows := np.flatnonzero(reports.questions == number)):
                symbols = self.watch(number, reports.take(rows)).symbols
                plain.payloads[rows, : symbols.shape[1]] = symbols
        return plain


def _admit_all(rows: Ints, _identities: Bytes, _requests: Bytes) -> Bytes:
    return np.full(len(rows), Verdict.ACCEPTED, np.uint8)
