"""Lock files: a design as JSON, under a format number and a fingerprint."""

import hashlib
import json
from functools import cached_property, lru_cache
from typing import Any, Protocol, Self

from hushbeat_core.errors import UserError
from hushbeat_privacy.design import FINGERPRINT_BYTES, Design
from hushbeat_schemas.v1 import lock as lock_v1
from hushbeat_schemas.v2 import lock as lock_v2

MAX_LOCK_BYTES = 32_000_000


class LockFormat(Protocol):
    """Documents here are a lock file's keys, apart from `format` and `fingerprint`."""

    def read(self, document: dict[str, Any]) -> Design:
        """Raises `ValueError` for anything that the format does not allow."""

    def write(self, design: Design) -> dict[str, Any] | None:
        """None if the format cannot say all that the design does."""


LOCK_FORMATS: dict[int, LockFormat] = {1: lock_v1, 2: lock_v2}


class Lock(Design):
    """A lock file's text, and the design that it holds."""

    text: str

    def __init__(self, text: str | bytes, source: str = "The lock file") -> None:
        """Parse a lock. Nothing is trusted yet: see `check_local` and `check_release`."""
        remedy = "Restore it from your copy, or run `hushbeat init` on a new plan."
        try:
            document = json.loads(text)
            fingerprint = document.pop("fingerprint")
            if (version := document["format"]) not in LOCK_FORMATS:
                raise UserError(f"{source} has a newer format. Upgrade Hushbeat.")
            digest = _digest(document)
            if fingerprint != digest[:FINGERPRINT_BYTES].hex():
                raise UserError(f"{source} was changed: its fingerprint does not match. {remedy}")
            content = {key: value for key, value in document.items() if key != "format"}
            design = LOCK_FORMATS[version].read(content)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise UserError(f"{source} is damaged, or is not a lock file. {remedy}") from None
        if not design.fits_plan:
            raise UserError(f"{source} does not fit its own plan. {remedy}")
        super().__init__(**{**vars(design), "digest": digest})
        self.text = json.dumps({"fingerprint": fingerprint, **document}, ensure_ascii=False)

    @classmethod
    def of(cls, design: Design) -> Self:
        """In the oldest format that holds the design, so that the most devices can read it."""
        for version, lock_format in sorted(LOCK_FORMATS.items()):
            if (content := lock_format.write(design)) is not None:
                document = {"format": version, **content}
                fingerprint = _digest(document)[:FINGERPRINT_BYTES].hex()
                return cls(json.dumps({"fingerprint": fingerprint, **document}))
        raise UserError(f"No lock format holds the plan {design.plan.name}. Upgrade Hushbeat.")

    @property
    def symbols(self) -> int:
        """Another name for `payload_bytes`."""
        return self.payload_bytes

    @cached_property
    def shares(self) -> "Lock":
        """The lock of an aggregator's share log and share store, which has its own fingerprint."""
        self.plan.aggregators  # noqa: B018 - refuses a plan of the local model
        return Lock.of(self.of_shares())

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.text,)


@lru_cache(maxsize=4)
def _unpickle(text: str) -> Lock:
    """Beam copies the lock into every step of every pass."""
    return Lock(text)


def _digest(document: dict[str, Any]) -> bytes:
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).digest()
