"""Charging quotas in batches: the requests that came during one transaction share the next."""

import asyncio
import logging

from hushbeat_core.errors import UserError
from hushbeat_services.issuer.store import Claim, IssuerStore

_CLAIMS_A_BATCH = 500
_LOGGER = logging.getLogger(__name__)


class Quotas:
    def __init__(self, store: IssuerStore) -> None:
        self._store = store
        self._waiting: list[tuple[Claim, asyncio.Future[str]]] = []
        self._charging: asyncio.Task[None] | None = None
        self._told = ""

    async def charge(self, claim: Claim) -> str:
        """One of the metrics' outcomes. After "unavailable", the same request is safe again."""
        outcome: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._waiting.append((claim, outcome))
        if self._charging is None or self._charging.done():
            self._charging = asyncio.create_task(self._charge_all())
        return await outcome

    async def _charge_all(self) -> None:
        while batch := self._waiting[:_CLAIMS_A_BATCH]:
            del self._waiting[:_CLAIMS_A_BATCH]
            try:
                outcomes = await asyncio.to_thread(self._store.grant, [one for one, _ in batch])
                self._told = ""
            except Exception as error:
                cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}."
                if cause != self._told:
                    _LOGGER.warning("%s Devices are told to try again.", cause)
                # Those behind would each wait as long to hear the same.
                batch, self._waiting, self._told = batch + self._waiting, [], cause
                outcomes = ["unavailable"] * len(batch)
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                if not future.done():
                    future.set_result(outcome)
