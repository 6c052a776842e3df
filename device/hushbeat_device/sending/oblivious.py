"""The way to a gateway through an Oblivious HTTP relay."""

from collections.abc import Sequence
from dataclasses import replace

from hushbeat_core.errors import UnavailableError
from hushbeat_device.sending.client import SHORT_ANSWER_BYTES, Server
from hushbeat_privacy.admission import bhttp, ohttp
from hushbeat_privacy.admission.keys import GatewayPublicKey

_PADDED_TO = 256
_AUTHORITY = "gateway.invalid"  # the gateway is its own target


class ObliviousChannel:
    """Only what the gateway has sealed is an answer, so a relay cannot have a report forgotten."""

    def __init__(self, relay: Server, keys: Sequence[GatewayPublicKey]) -> None:
        self._relay, self._keys = relay, keys

    def ask(self, request: bhttp.Request, limit: int = SHORT_ANSWER_BYTES) -> bhttp.Response:
        message = bhttp.padded(replace(request, authority=_AUTHORITY).encode(), _PADDED_TO)
        for key in self._keys:  # always from the first, so that the choice marks no device
            sealed, exchange = ohttp.seal_request(key.ohttp, message)
            outer = bhttp.Request("POST", "", (("content-type", ohttp.REQUEST_TYPE),), sealed)
            answer = self._relay.ask(outer, limit + SHORT_ANSWER_BYTES)
            if answer.status in (400, 422):  # how a gateway refuses a key
                continue
            if answer.status != 200:
                raise UnavailableError(f"The Oblivious HTTP relay answers {answer.status}.")
            try:
                return bhttp.Response.decode(exchange.open_response(answer.content))
            except ValueError:
                raise UnavailableError(
                    "The Oblivious HTTP relay gave an answer that is not the gateway's."
                ) from None
        raise UnavailableError("The gateway has none of the pinned keys. Check `gateway_key`.")
