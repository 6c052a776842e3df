"""The two aggregators, as a plan names them. Nothing here needs a cryptographic library."""

import base64
import re
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from hushbeat_privacy.fields import Section
from hushbeat_privacy.prio3 import Role

_PUBLIC_PREFIX = "hushbeat-public-"
SECRET_PREFIX = "HUSHBEAT-SECRET-"
KEY_BYTES = 32


def spell_keys(prefix: str, keys: bytes) -> str:
    return prefix + base64.urlsafe_b64encode(keys).decode().rstrip("=")


def read_keys(prefix: str, text: str) -> tuple[bytes, bytes] | None:
    """The two X25519 keys in a text, for sealing and for agreement. None if it holds no such."""
    if not re.fullmatch(re.escape(prefix) + "[A-Za-z0-9_-]{85}[AQgw]", text):
        return None
    keys = base64.urlsafe_b64decode(text.removeprefix(prefix) + "==")
    return keys[:KEY_BYTES], keys[KEY_BYTES:]


def spell_public_key(keys: bytes) -> str:
    return spell_keys(_PUBLIC_PREFIX, keys)


def read_public_key(text: str) -> tuple[bytes, bytes]:
    """The error never repeats the text, which may be a secret key given by mistake."""
    if keys := read_keys(_PUBLIC_PREFIX, text):
        return keys
    if SECRET_PREFIX in text:
        raise ValueError(
            "that is no public key, but a secret one. If anyone else may have seen it here, make "
            "a new key. Give the line that `hushbeat keygen` prints"
        )
    if text.startswith(_PUBLIC_PREFIX):
        raise ValueError(
            "that public key is cut short or damaged. Copy it again, whole and with nothing added"
        )
    raise ValueError(
        "that is no public key. Give the line that `hushbeat keygen FILE` prints, "
        f"`{_PUBLIC_PREFIX}…`. That file's first line repeats it"
    )


def _checked(text: str) -> str:
    read_public_key(text)
    return text


class Aggregators(Section):
    """A plan's `[secure]` table."""

    leader_key: Annotated[str, AfterValidator(_checked)]
    helper_key: Annotated[str, AfterValidator(_checked)]

    @model_validator(mode="after")
    def _keys_differ(self) -> Self:
        if set(read_public_key(self.leader_key)) & set(read_public_key(self.helper_key)):
            raise ValueError(
                "the leader and the helper have the same key, so one party would see every "
                "reading. Each runs `hushbeat keygen` for itself"
            )
        return self

    def key_of(self, role: Role) -> str:
        return (self.leader_key, self.helper_key)[role]
