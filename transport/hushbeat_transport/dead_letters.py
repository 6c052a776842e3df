"""Rejections as they are stored."""

from collections.abc import Iterable
from typing import Any

from hushbeat_schemas.v1.log_records import REJECTION_MAGIC
from hushbeat_transport.log import Rejection


def rejection_record(rejection: Rejection) -> dict[str, Any]:
    return {"magic": REJECTION_MAGIC, **vars(rejection)}


def distinct_rejections(records: Iterable[dict[str, Any]]) -> list[Rejection]:
    """Oldest first and each position once: a restarted job sets the same bytes aside again."""
    found: dict[tuple[int, int, int], Rejection] = {}
    for record in records:
        rejection = Rejection(**{key: value for key, value in record.items() if key != "magic"})
        found.setdefault((rejection.partition, rejection.offset, rejection.byte), rejection)
    return sorted(found.values(), key=lambda r: (r.arrival_ms, r.partition, r.offset, r.byte))
