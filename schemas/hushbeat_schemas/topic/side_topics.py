"""The topics beside the log: `TOPIC.claims` and `TOPIC.rejected`, each read from one partition."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from hushbeat_privacy.errors import UserError
from hushbeat_schemas.avro_codec import decode, encode
from hushbeat_schemas.claims import CLAIM_MAGIC, Claims
from hushbeat_schemas.dead_letters import REJECTION_MAGIC, distinct_rejections, rejection_record
from hushbeat_schemas.log import Claim, Rejection
from hushbeat_schemas.topic.batches import Parsed, build_batches, parse_batches
from hushbeat_schemas.topic.client import EARLIEST, LATEST, Layout, TopicClient
from hushbeat_schemas.topic.connection import TransientError
from hushbeat_schemas.topic.settings import (
    CLAIMS_SETTINGS,
    REJECTED_SETTINGS,
    check_claims_settings,
)
from hushbeat_schemas.topic.writer import BATCH_BYTES, deliver

_FETCH_BYTES = 4 << 20


@dataclass
class _Followed:
    """What this process has read of a claims topic, so that it reads each record once."""

    topic_id: str
    claims: Claims = field(default_factory=Claims)
    offset: int = 0


_followed: dict[TopicClient, _Followed] = {}
_followed_lock = threading.Lock()


def claim(reports: TopicClient, fingerprint: str, store_id: str) -> Claim:
    # Compaction keeps a key's last record. A key used once can never move a claim behind another.
    def key() -> str:
        return f"claim/{fingerprint}/{secrets.token_hex(16)}"

    return _amend(reports, lambda claims: claims.bid(fingerprint, store_id), key)[fingerprint]


def note_released(reports: TopicClient, fingerprint: str, until: int) -> None:
    _amend(
        reports,
        lambda claims: claims.advance(fingerprint, until),
        lambda: f"released/{fingerprint}",
    )


def set_aside(reports: TopicClient, rejections: Sequence[Rejection]) -> None:
    client = _beside(reports, "rejected")
    client.retrying(lambda: _existing(client, REJECTED_SETTINGS))
    now_ms = int(time.time() * 1000)
    stamped = ((now_ms, encode("rejection", rejection_record(r))) for r in rejections)
    for batch in build_batches(stamped, BATCH_BYTES):
        client.retrying(partial(deliver, client, None, {0: batch}, live=False))


def rejections(reports: TopicClient) -> list[Rejection]:
    client = _beside(reports, "rejected")

    def attempt() -> list[Rejection]:
        layout = client.find()
        if layout is None:
            return []
        values = (value for part in _scan(client, layout, 0) for value in part.stamped.values)
        records = (decode("rejection", REJECTION_MAGIC, value) for value in values)
        return distinct_rejections(filter(None, records))

    return client.retrying(attempt)


def _amend(
    reports: TopicClient,
    amendment: Callable[[Claims], dict[str, Any] | None],
    key: Callable[[], str],
) -> dict[str, Claim]:
    """Append the amendment if one is needed, and let the topic's order decide."""
    client = _beside(reports, "claims")

    def attempt() -> dict[str, Claim]:
        layout = _existing(client, CLAIMS_SETTINGS)
        claims = _catch_up(client, layout)
        if record := amendment(claims):
            stamped = [(int(time.time() * 1000), encode("claim", record))]
            (batch,) = build_batches(stamped, BATCH_BYTES, key().encode())
            deliver(client, layout, {0: batch}, live=False)
            if amendment(_catch_up(client, layout)):
                raise TransientError("an acknowledged claim is not yet readable")
        return dict(claims.winners)

    with _followed_lock:
        return client.retrying(attempt)


def _catch_up(client: TopicClient, layout: Layout) -> Claims:
    followed = _followed.get(client)
    if followed is None or followed.topic_id != layout.topic_id:
        check_claims_settings(client, client.settings())
        followed = _followed[client] = _Followed(layout.topic_id)
    for stamped, next_offset in _scan(client, layout, followed.offset):
        for value in stamped.values:
            record = decode("claim", CLAIM_MAGIC, value)
            if record is None:  # it may be a claim that this version cannot read
                raise UserError(
                    f"{client.address} holds a record that is no claim, or is from a newer "
                    "version of Hushbeat. Upgrade, and let only the job write there."
                )
            followed.claims.take(record)
        followed.offset = next_offset
    return followed.claims


def _scan(client: TopicClient, layout: Layout, offset: int) -> Iterator[Parsed]:
    end = client.offsets(layout, [0], LATEST)[0].offset
    if offset < end:
        offset = max(offset, client.offsets(layout, [0], EARLIEST)[0].offset)
    while offset < end:
        data = client.fetch(layout, {0: offset}, _FETCH_BYTES)[0].data
        parsed = parse_batches(data or b"", 0, offset, live=False)
        if parsed.next_offset == offset:
            raise TransientError("the topic changed while it was being read")
        offset = parsed.next_offset
        yield parsed


def _beside(reports: TopicClient, suffix: str) -> TopicClient:
    return replace(reports, name=f"{reports.name}.{suffix}")


def _existing(client: TopicClient, settings: Mapping[str, str]) -> Layout:
    if layout := client.find():
        return layout
    client.create(1, settings)
    return client.layout()
