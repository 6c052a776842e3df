"""Requests and responses as a service sees them: whole, and with no address."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

Headers = tuple[tuple[bytes, bytes], ...]


@dataclass(slots=True, repr=False)
class Request:
    method: str
    path: str
    authorization: bytes
    content_type: bytes
    body: bytes | None  # None if it is longer than any that the service takes
    # From this call until the answer, a full server does not drop the connection for a newer one.
    protect: Callable[[], None]

    @property
    def media_type(self) -> str:
        return self.content_type.partition(b";")[0].strip().lower().decode("latin-1")


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Headers = ()
    body: bytes = field(default=b"", repr=False)
    keep_alive: bool = False

    @classmethod
    def of(cls, content_type: str, body: bytes, *headers: tuple[bytes, bytes]) -> "Response":
        return cls(200, ((b"content-type", content_type.encode()), *headers), body)


Handler = Callable[[Request], Awaitable[Response]]

HEALTHY = Response.of("application/json", b'{"status":"ok"}')
NOT_FOUND = Response(404)
UNAVAILABLE = Response(503)


def only(methods: str) -> Response:
    return Response(405, ((b"allow", methods.encode()),), keep_alive=True)
