"""Who may read: the Host header, the token, and the headers that keep the page to itself."""

import base64
import hmac
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hushbeat_core.errors import UserError
from hushbeat_core.hosts import is_loopback

MIN_TOKEN_LENGTH = 16
MAX_TOKEN_LENGTH = 512
MODELS_PATH = "/api/models/"
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
# Plotly fills an empty <style> element through the CSS object model; this is that element's hash.
_EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
_HEADERS = {
    "content-security-policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' {_EMPTY_STYLE}; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


@dataclass(frozen=True)
class Access:
    loopback: bool = True
    hosts: frozenset[str] | None = frozenset(_LOOPBACK_NAMES)  # None for any
    token: str | None = field(default=None, repr=False)
    public_models: bool = False

    @classmethod
    def of(
        cls,
        host: str,
        token: str | None,
        public: bool,
        allowed_hosts: Sequence[str],
        *,
        public_models: bool = False,
    ) -> Self:
        loopback = is_loopback(host)
        if token is not None:
            _check_token(token, public)
        elif not (loopback or public):
            raise UserError(
                f"--host {host} lets other machines in. Set a token in HUSHBEAT_TOKEN or with "
                "--token-file, or add --public to let anyone read the releases."
            )
        names = {*_LOOPBACK_NAMES, host.lower()}
        for allowed in allowed_hosts:
            if not (name := _host_name(allowed)):
                raise UserError(
                    f"--allowed-host {allowed!r} is not a host. Give one such as pulse.example.org."
                )
            names.add(name)
        hosts = frozenset(names) if loopback or allowed_hosts else None
        return cls(loopback, hosts, token, public_models)

    def needs_token(self, path: str) -> bool:
        is_open = path == "/healthz" or (self.public_models and path.startswith(MODELS_PATH))
        return self.token is not None and not is_open

    def refusal(self, path: str, headers: Headers) -> Response | None:
        # A cluster's probes come by whatever address the machine was given, with no token.
        probe = path == "/healthz"
        checks_host = self.loopback or not probe
        if checks_host and self.hosts and _host_name(headers.get("host", "")) not in self.hosts:
            detail = "This host name is not allowed. Start the dashboard with --allowed-host NAME."
            return JSONResponse({"detail": detail}, 400)
        if self.token and self.needs_token(path):
            offered = _offered_token(headers.get("authorization", ""))
            if not hmac.compare_digest(offered, self.token.encode()):
                detail = "Give the token: as a Bearer token, or as the password of any user name."
                challenge = {"www-authenticate": 'Basic realm="Hushbeat", charset="UTF-8"'}
                return JSONResponse({"detail": detail}, 401, challenge)
        return None


class Guard:
    """ASGI middleware that applies an `Access` to every request."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = None
        if scope["type"] == "http":
            refusal = self._access.refusal(scope["path"], Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send_guarded)


def read_token(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(2 * MAX_TOKEN_LENGTH).strip()
    except OSError as error:
        raise UserError(
            f"Cannot read the token file {path}: {error.strerror}. Check the path."
        ) from None


def _check_token(token: str, public: bool) -> None:
    if public:
        raise UserError("--public and a token contradict each other. Leave one of them out.")
    if not re.fullmatch(f"[!-~]{{{MIN_TOKEN_LENGTH},{MAX_TOKEN_LENGTH}}}", token):
        raise UserError(
            f"A token has {MIN_TOKEN_LENGTH} to {MAX_TOKEN_LENGTH} ASCII characters and no spaces. "
            "Make one with `openssl rand -hex 16`."
        )


def _host_name(header: str) -> str:
    """Without its port and brackets; empty if it is no host."""
    match = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?", header.lower())
    return (match[1] or match[2]) if match else ""


def _offered_token(authorization: str) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            return b""
    return credentials.strip().encode() if scheme.lower() == "bearer" else b""
