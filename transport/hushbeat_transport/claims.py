"""Which store may release from a log: the first claim for each plan wins."""

import secrets
from dataclasses import asdict, replace
from typing import Any

from hushbeat_schemas.v1.log_records import CLAIM_MAGIC
from hushbeat_transport.log import Claim


class Claims:
    """The outcome of a log's claim records, taken in their order."""

    def __init__(self) -> None:
        self.winners: dict[str, Claim] = {}

    def take(self, record: dict[str, Any]) -> None:
        store_id, until = record["store_id"], record["released_until"]
        first = Claim(self._log_id() or record["log_id"], store_id, until)
        winner = self.winners.setdefault(record["fingerprint"], first)
        if winner.store_id == store_id and until > winner.released_until:
            self.winners[record["fingerprint"]] = replace(winner, released_until=until)

    def bid(self, fingerprint: str, store_id: str) -> dict[str, Any] | None:
        """The record that claims the log, or None if it is claimed already."""
        if fingerprint in self.winners:
            return None
        return _record(fingerprint, Claim(self._log_id() or secrets.token_hex(16), store_id, 0))

    def advance(self, fingerprint: str, until: int) -> dict[str, Any] | None:
        """The record that advances a claim, or None if there is nothing to advance."""
        winner = self.winners.get(fingerprint)
        if winner is None or until <= winner.released_until:
            return None
        return _record(fingerprint, replace(winner, released_until=int(until)))

    def records(self) -> list[dict[str, Any]]:
        return [_record(fingerprint, claim) for fingerprint, claim in self.winners.items()]

    def _log_id(self) -> str | None:
        return next((claim.log_id for claim in self.winners.values()), None)


def _record(fingerprint: str, claim: Claim) -> dict[str, Any]:
    return {"magic": CLAIM_MAGIC, "fingerprint": fingerprint, **asdict(claim)}
