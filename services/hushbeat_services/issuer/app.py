"""The issuer's keys and routes. It sees an account and a blinded number, and never a token."""

import json
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from hushbeat_core.errors import UnavailableError
from hushbeat_privacy.admission import periods, tokens
from hushbeat_schemas.locks import Lock
from hushbeat_services.edge.messages import (
    HEALTHY,
    NOT_FOUND,
    UNAVAILABLE,
    Request,
    Response,
    only,
)
from hushbeat_services.edge.token_keys import KeyList, keyed_periods
from hushbeat_services.issuer.accounts import IdentityProvider, RefusedJwtError
from hushbeat_services.issuer.metrics import Metrics
from hushbeat_services.issuer.quotas import Quotas
from hushbeat_services.issuer.signing import Signer
from hushbeat_services.issuer.store import IssuerStore, PrivateKeyRow

_TOKENS_PATH = re.compile(r"/tokens/([0-9a-f]{16})/([0-9]{1,11})")
_DIRECTORY_PATH = "/.well-known/private-token-issuer-directory"
_NO_STORE = (b"cache-control", b"no-store")
_LOGGER = logging.getLogger(__name__)


class Issuer:
    def __init__(
        self,
        name: str,
        locks: Sequence[Lock],
        store: IssuerStore,
        provider: IdentityProvider,
        metrics: Metrics,
        clock: Callable[[], float],
    ) -> None:
        self._name, self._locks = name, {lock.fingerprint: lock for lock in locks}
        self._store, self._quotas, self._provider = store, Quotas(store), provider
        self._metrics, self._clock = metrics, clock
        self._keys: dict[tuple[str, int], tuple[PrivateKeyRow, Signer]] = {}
        self._key_list = UNAVAILABLE
        self._told: set[str] = set()

    def renew_keys(self) -> None:
        """Load or make the keys that are now needed, and let go of the others."""
        now, keys = int(self._clock()), {}
        listed: dict[str, dict[int, str]] = {}
        for fingerprint, lock in self._locks.items():
            public = listed[lock.digest.hex()] = {}
            for period in keyed_periods(lock, now):
                key = self._keys.get((fingerprint, period)) or self._load(lock, period)
                keys[fingerprint, period] = key
                public[period] = tokens.to_base64(key[1].public.encode())
        document = KeyList(issuer=self._name, plans=listed).model_dump_json().encode()
        self._keys, self._key_list = keys, Response.of("application/json", document, _NO_STORE)

    async def answer(self, request: Request) -> Response:
        if wanted := _TOKENS_PATH.fullmatch(request.path):
            if request.method != "POST":
                return only("POST")
            outcome, response = await self._issue(request, wanted[1], int(wanted[2]))
            self._metrics.requests[outcome].inc()
            return response
        if request.path not in ("/keys", "/healthz", _DIRECTORY_PATH):
            return NOT_FOUND
        if request.method not in ("GET", "HEAD"):
            return only("GET, HEAD")
        if request.path == _DIRECTORY_PATH:
            return self._directory()
        return self._key_list if request.path == "/keys" else HEALTHY

    async def _issue(self, request: Request, fingerprint: str, period: int) -> tuple[str, Response]:
        try:
            account = self._provider.account(request.authorization)
        except UnavailableError:
            return "unavailable", UNAVAILABLE
        except RefusedJwtError as refusal:
            return "bad-jwt", self._refuse(str(refusal))
        lock = self._locks.get(fingerprint)
        if not lock or period not in periods.served_periods(lock.plan.time, int(self._clock())):
            return "not-open", NOT_FOUND
        if (key := self._keys.get((fingerprint, period))) is None:
            return "unavailable", UNAVAILABLE
        row, signer = key
        try:
            asked = tokens.TokenRequest.decode(request.body or b"")
        except ValueError:
            return "malformed", Response(422)
        if not asked.is_for(signer.public):
            return "malformed", Response(422)
        claim = row.claim(account, asked.blinded_message, lock.plan.device.reports_per_period)
        outcome = await self._quotas.charge(claim)
        if outcome == "unavailable":
            return outcome, UNAVAILABLE
        if outcome == "over-quota":
            return outcome, Response(429, keep_alive=True)
        signed = Response.of(tokens.RESPONSE_TYPE, signer.sign(asked.blinded_message), _NO_STORE)
        return outcome, replace(signed, keep_alive=True)

    def _refuse(self, cause: str) -> Response:
        """The operator is told of each cause once, so that the output is no log of requests."""
        if cause not in self._told:
            self._told.add(cause)
            _LOGGER.warning("Refused a JWT that %s. Further ones are only counted.", cause)
        challenge = f'Bearer error="invalid_token", error_description="The JWT {cause}"'
        return Response(401, ((b"www-authenticate", challenge.encode()),))

    def _load(self, lock: Lock, period: int) -> tuple[PrivateKeyRow, Signer]:
        row = self._store.key(lock.digest, period, periods.closes(lock.plan.time, period))
        return row, Signer(row.private_key)

    def _directory(self) -> Response:
        """RFC 9578 allows one place for requests, so this names the first plan's present period."""
        lock, now = next(iter(self._locks.values())), int(self._clock())
        time = lock.plan.time
        period = max(time.period_start(now), periods.served_periods(time, now).start)
        if (key := self._keys.get((lock.fingerprint, period))) is None:
            return UNAVAILABLE
        entry = {
            "token-type": tokens.TOKEN_TYPE,
            "token-key": tokens.to_base64(key[1].public.encode()),
        }
        document = {
            "issuer-request-uri": f"/tokens/{lock.fingerprint}/{period}",
            "token-keys": [entry],
        }
        fresh = (b"cache-control", b"max-age=%d" % (period + time.period - now))
        return Response.of(tokens.DIRECTORY_TYPE, json.dumps(document).encode(), fresh)
