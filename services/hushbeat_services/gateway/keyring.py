"""The issuer's public keys, as the gateway has learned them.

The first key learned for a period stands, at every replica. So an issuer cannot give some devices
a key of their own, and one that is away stops no admission until the keys run out.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from hushbeat_core.errors import UserError
from hushbeat_privacy.admission import periods
from hushbeat_privacy.admission.blind_rsa import TokenKey
from hushbeat_privacy.admission.tokens import Challenge, from_base64
from hushbeat_schemas.locks import Lock
from hushbeat_services.edge.fetching import Source
from hushbeat_services.edge.messages import Response
from hushbeat_services.edge.token_keys import KeyList, keyed_periods
from hushbeat_services.gateway.metrics import Metrics
from hushbeat_services.gateway.store import GatewayStore, PublicKeyRow

_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class PeriodKey:
    key: TokenKey
    challenge: Challenge
    expires: int

    @cached_property
    def refusal(self) -> Response:
        return Response(401, ((b"www-authenticate", self.challenge.header(self.key).encode()),))


class Keyring:
    def __init__(
        self,
        locks: Sequence[Lock],
        source: Source,
        store: GatewayStore,
        metrics: Metrics,
        clock: Callable[[], float],
    ) -> None:
        self._locks, self._source, self._store = locks, source, store
        self._metrics, self._clock = metrics, clock
        self.issuer: str | None = None
        self.keys: dict[tuple[bytes, int], PeriodKey] = {}  # replaced whole, and only if changed
        self._told: set[bytes] = set()
        self._load()
        for lock in locks:
            left = metrics.keys_left.labels(lock.plan.name, lock.fingerprint)
            left.set_function(partial(self._seconds_left, lock))

    def refresh(self) -> None:
        up = self._metrics.issuer_up.labels(self._source.host)
        try:
            issuer, offered = self._fetch()
        except UserError:
            up.set(0)
            self._load()  # another replica may reach it
            raise
        up.set(1)
        if self.issuer is None or any(row[:2] not in self.keys for row in offered):
            self._store.learn(issuer, offered)
            self._load()
        changed = [
            row
            for row in offered
            if issuer != self.issuer or self.keys[row[:2]].key.encode() != row.public_key
        ]
        self._metrics.key_conflicts.set(len(changed))
        if changed:
            raise UserError(
                "The issuer has changed its name or a period's key, and the first still stands. "
                "Give it back its own store."
            )

    def _fetch(self) -> tuple[str, list[PublicKeyRow]]:
        body, now, rows = self._source.get(), int(self._clock()), []
        try:
            listed = KeyList.model_validate_json(body)
            for lock in self._locks:
                if (keys := listed.plans.get(lock.digest.hex())) is None:
                    self._unserved(lock)
                    continue
                rows += [
                    PublicKeyRow(
                        lock.digest,
                        period,
                        periods.closes(lock.plan.time, period),
                        TokenKey.decode(from_base64(keys[period])).encode(),
                    )
                    for period in keyed_periods(lock, now)
                    if period in keys
                ]
        except ValueError:
            raise self._source.failure("its answer is not an issuer's list of keys") from None
        return listed.issuer, rows

    def _unserved(self, lock: Lock) -> None:
        if lock.digest not in self._told:
            self._told.add(lock.digest)
            _LOGGER.warning("The issuer lacks the plan %s. Give it that lock.", lock.plan.name)

    def _load(self) -> None:
        issuer, rows = self._store.learned()
        if issuer is None:
            return
        keys = {
            (plan, period): self.keys.get((plan, period))
            or PeriodKey(TokenKey.decode(key), Challenge.of_period(issuer, plan, period), expires)
            for plan, period, expires, key in rows
        }
        if keys.keys() != self.keys.keys():
            self.keys = keys
        self.issuer = issuer

    def _seconds_left(self, lock: Lock) -> float:
        time, now = lock.plan.time, self._clock()
        period = periods.served_periods(time, int(now)).start
        while (lock.digest, period) in self.keys:
            period += time.period
        return max(0.0, periods.opens(time, period) - now)
