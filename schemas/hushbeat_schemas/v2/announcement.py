"""Version 1 of a gateway's announcement: its plans, when each takes over, and their token keys.

It is a line of JSON, then one line for each of the gateway's keys with its Ed25519 signature of
that JSON. Nothing in it may differ from one device to the next.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from hushbeat_privacy.admission.blind_rsa import TokenKey
from hushbeat_privacy.admission.keys import GatewayKey, GatewayPublicKey
from hushbeat_privacy.admission.tokens import ISSUER_NAME, from_base64, to_base64
from hushbeat_privacy.fields import Section

CONTENT_TYPE = "text/plain"
MAX_ANNOUNCEMENT_BYTES = 4_000_000
MAX_SIGNATURES = 8
_LABEL = b"hushbeat announcement\n"


def _token_key(text: str) -> str:
    TokenKey.decode(from_base64(text))
    return text


_Time = Annotated[int, Field(ge=0, lt=2**33)]


class AnnouncedPlan(Section):
    """`since`, `until` and the periods' starts are on the plan's clock."""

    fingerprint: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
    digest: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    since: _Time | None = None  # the hand-over at which it takes over from another plan
    until: _Time | None = None  # where it ends. The plan with that `since`, if any, follows it
    token_keys: dict[_Time, Annotated[str, AfterValidator(_token_key)]] = Field(
        default_factory=dict
    )

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if not self.digest.startswith(self.fingerprint):
            raise ValueError("the fingerprint is not the start of the digest")
        if self.until is not None and self.until <= (self.since or 0):
            raise ValueError("the plan ends before it takes over")
        return self


class Announcement(Section):
    version: Literal[1] = 1
    issued_at: _Time
    expires_at: _Time
    # None where the gateway asks for no tokens.
    issuer: Annotated[str, Field(pattern=f"^{ISSUER_NAME}$")] | None = None
    plans: Annotated[tuple[AnnouncedPlan, ...], Field(max_length=64)]

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if len({plan.fingerprint for plan in self.plans}) < len(self.plans):
            raise ValueError("a plan is listed twice")
        if self.expires_at <= self.issued_at:
            raise ValueError("it expires before it is issued")
        return self

    def plan(self, fingerprint: str) -> AnnouncedPlan | None:
        return next((plan for plan in self.plans if plan.fingerprint == fingerprint), None)

    def sign(self, keys: Iterable[GatewayKey]) -> bytes:
        """The same announcement and keys give the same bytes, at any replica."""
        document = self.model_dump(mode="json")
        line = json.dumps(document, sort_keys=True, separators=(",", ":")).encode()
        signatures = (to_base64(key.signing.sign(_LABEL + line)).encode() for key in keys)
        return b"\n".join([line, *signatures, b""])

    @classmethod
    def verify(cls, signed: bytes, keys: Sequence[GatewayPublicKey]) -> Self:
        """Raises `ValueError` unless one of the keys signed it. Nothing is parsed before that."""
        if len(signed) > MAX_ANNOUNCEMENT_BYTES or signed.count(b"\n") > MAX_SIGNATURES + 1:
            raise ValueError("it is too long")
        line, *lines = signed.removesuffix(b"\n").split(b"\n")
        try:
            signatures = [from_base64(one.decode()) for one in lines]
        except ValueError:
            signatures = []
        if not any(key.verifies(_LABEL + line, one) for key in keys for one in signatures):
            raise ValueError("no pinned key has signed it")
        try:
            return cls.model_validate_json(line, strict=True)
        except ValidationError:
            raise ValueError("it is of a newer version, or malformed") from None
