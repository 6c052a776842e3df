"""The gateway's routes, directly and inside Oblivious HTTP."""

import json
from collections.abc import Sequence

from hushbeat_privacy.admission import bhttp, ohttp
from hushbeat_privacy.admission.keys import GatewayKey
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import ReportCodec
from hushbeat_services.edge.messages import HEALTHY, NOT_FOUND, Request, Response, only
from hushbeat_services.gateway.admission import Admission
from hushbeat_services.gateway.announcer import Announcer
from hushbeat_services.gateway.metrics import Metrics

_KEYS_PATH = "/.well-known/ohttp-gateway"
_ROOM_AROUND_A_REPORT = 8192  # inside Oblivious HTTP: the token, other headers and padding
_ANSWER_BYTES = 1024  # every answer to a report is padded to this, so that a relay can tell none
_SEALED = ((b"content-type", ohttp.RESPONSE_TYPE.encode()), (b"cache-control", b"no-store"))
_STORED = bhttp.padded(bhttp.Response(204).encode(), _ANSWER_BYTES)
_UNKNOWN_KEY = Response(
    400,
    ((b"content-type", b"application/problem+json"),),
    json.dumps({"type": ohttp.KEY_PROBLEM, "title": "key identifier unknown"}).encode(),
    keep_alive=True,
)


class Gateway:
    """Only Oblivious HTTP keeps a connection. Reports that shared another would share a device."""

    def __init__(
        self,
        locks: Sequence[Lock],
        admission: Admission,
        announcer: Announcer | None,
        keys: Sequence[GatewayKey],
        metrics: Metrics,
    ) -> None:
        self._admission, self._announcer, self._metrics = admission, announcer, metrics
        self._keys = [key.ohttp for key in keys]
        self._files = {
            f"/locks/{lock.fingerprint}": Response.of("application/json", f"{lock.text}\n".encode())
            for lock in locks
        }
        self.most_body_bytes = max(ReportCodec.of(lock).size for lock in locks)
        if keys:
            self.most_body_bytes += _ROOM_AROUND_A_REPORT
            listed = ohttp.encode_keys(key.config for key in self._keys)
            self._files[_KEYS_PATH] = Response.of(ohttp.KEYS_TYPE, listed)

    async def answer(self, request: Request) -> Response:
        if self._keys and request.path in ("/ohttp", _KEYS_PATH):
            if request.method == "POST":
                return await self._oblivious(request)
            if request.path != _KEYS_PATH:
                return only("POST")
        if request.path == "/healthz":
            return HEALTHY if request.method in ("GET", "HEAD") else only("GET, HEAD")
        return await self._target(request)

    async def _target(self, request: Request) -> Response:
        if request.path == "/reports":
            return await self._admission.take(request) if request.method == "POST" else only("POST")
        if request.path == "/announcement" and self._announcer:
            found = self._announcer.current()
        else:
            found = self._files.get(request.path, NOT_FOUND)
        return found if request.method == "GET" or found is NOT_FOUND else only("GET")

    async def _oblivious(self, outer: Request) -> Response:
        opened = self._open(outer)
        if isinstance(opened, Response):
            self._metrics.unopened.inc()
            return opened
        self._metrics.opened.inc()
        plain, exchange = opened
        try:
            inner = bhttp.Request.decode(plain)
        except ValueError:
            response = Response(400)
        else:
            path, token = inner.path.partition("?")[0], inner.header("authorization") or ""
            response = await self._target(
                Request(
                    inner.method, path, token.encode("latin-1"), b"", inner.content, outer.protect
                )
            )
        return Response(200, _SEALED, exchange.seal_response(_encode(response)), keep_alive=True)

    def _open(self, outer: Request) -> tuple[bytes, ohttp.Exchange] | Response:
        if outer.body is None:
            return Response(413)
        if outer.media_type != ohttp.REQUEST_TYPE:
            return Response(415, keep_alive=True)
        try:
            return ohttp.open_request(self._keys, outer.body)
        except ohttp.UnknownKeyError:
            return _UNKNOWN_KEY
        except ValueError:
            return Response(400, keep_alive=True)


def _encode(response: Response) -> bytes:
    if response.status == 204:
        return _STORED
    headers = tuple((name.decode(), value.decode()) for name, value in response.headers)
    return bhttp.padded(
        bhttp.Response(response.status, headers, response.body).encode(), _ANSWER_BYTES
    )
