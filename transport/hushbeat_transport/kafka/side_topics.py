"""The topics beside the log: `TOPIC.claims` and `TOPIC.rejected`, each read from one partition."""

import secrets
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hushbeat_core.errors import UserError
from hushbeat_schemas.avro_codec import decode, encode
from hushbeat_schemas.v1.log_records import CLAIM_MAGIC, REJECTION_MAGIC
from hushbeat_transport.claims import Claims
from hushbeat_transport.dead_letters import distinct_rejections, rejection_record
from hushbeat_transport.kafka.access import EARLIEST, LATEST, Layout, Topic
from hushbeat_transport.kafka.creation import create_topic
from hushbeat_transport.kafka.failures import TransientError
from hushbeat_transport.kafka.fetching import Fetched, Fetcher
from hushbeat_transport.kafka.settings import (
    CLAIMS_SETTINGS,
    REJECTED_SETTINGS,
    check_claims_settings,
)
from hushbeat_transport.log import Claim, Rejection

_FETCH_BYTES = 4 << 20
# Kafka refuses a timestamp far from its own clock. It takes a record without one from any clock,
# and ages it by when its segment was last written.
NO_TIMESTAMP = -1


@dataclass
class _Followed:
    """What this process has read of a claims topic, so that it reads each record once."""

    topic_id: str
    claims: Claims = field(default_factory=Claims)
    offset: int = 0


_followed: dict[Topic, _Followed] = {}
_followed_lock = threading.Lock()


def claim(reports: Topic, fingerprint: str, store_id: str) -> Claim:
    # Compaction keeps a key's last record. A key used once can never move a claim behind another.
    def key() -> str:
        return f"claim/{fingerprint}/{secrets.token_hex(16)}"

    return _amend(reports, lambda claims: claims.bid(fingerprint, store_id), key)[fingerprint]


def note_released(reports: Topic, fingerprint: str, until: int) -> None:
    _amend(
        reports,
        lambda claims: claims.advance(fingerprint, until),
        lambda: f"released/{fingerprint}",
    )


def set_aside(reports: Topic, rejections: Sequence[Rejection]) -> None:
    topic = _beside(reports, "rejected")
    records = [(0, NO_TIMESTAMP, encode("rejection", rejection_record(r))) for r in rejections]
    topic.retrying(lambda: topic.send(_existing(topic, REJECTED_SETTINGS), records, live=False))


def rejections(reports: Topic) -> list[Rejection]:
    topic = _beside(reports, "rejected")

    def attempt() -> list[Rejection]:
        layout = topic.find()
        if layout is None:
            return []
        values = (value for part in scan(topic, layout, 0) for value in part.stamped.values)
        records = (decode("rejection", REJECTION_MAGIC, value) for value in values)
        return distinct_rejections(filter(None, records))

    return topic.retrying(attempt)


def _amend(
    reports: Topic,
    amendment: Callable[[Claims], dict[str, Any] | None],
    key: Callable[[], str],
) -> dict[str, Claim]:
    """Append a claim record if one is needed. Of rival claims, the first in the topic wins."""
    topic = _beside(reports, "claims")

    def attempt() -> dict[str, Claim]:
        layout = _existing(topic, CLAIMS_SETTINGS)
        claims = _catch_up(topic, layout)
        if record := amendment(claims):
            # Never resent under the same key: compaction would keep a copy behind a rival's claim.
            records = [(0, NO_TIMESTAMP, encode("claim", record))]
            topic.send(layout, records, live=False, resend=False, key=key().encode())
            if amendment(_catch_up(topic, layout)):
                raise TransientError("an acknowledged claim is not yet readable")
        return dict(claims.winners)

    with _followed_lock:
        return topic.retrying(attempt)


def _catch_up(topic: Topic, layout: Layout) -> Claims:
    followed = _followed.get(topic)
    if followed is None or followed.topic_id != layout.topic_id:
        check_claims_settings(topic, topic.settings())
        followed = _followed[topic] = _Followed(layout.topic_id)
    for stamped, next_offset, _ in scan(topic, layout, followed.offset):
        for value in stamped.values:
            record = decode("claim", CLAIM_MAGIC, value)
            if record is None:  # it may be a claim that this version cannot read
                raise UserError(
                    f"{topic.address} holds a record that is no claim, or is from a newer "
                    "version of Hushbeat. Upgrade, and let only the job write there."
                )
            followed.claims.take(record)
        followed.offset = next_offset
    return followed.claims


def scan(topic: Topic, layout: Layout, offset: int, partition: int = 0) -> Iterator[Fetched]:
    """A partition's records from an offset to its present end."""
    end = topic.offsets([partition], LATEST)[partition].offset
    if offset < end:
        offset = max(offset, topic.offsets([partition], EARLIEST)[partition].offset)
    while offset < end:
        fetched = Fetcher(topic).fetch(layout, {partition: offset}, _FETCH_BYTES)[partition]
        if fetched.next_offset == offset:
            raise TransientError("the topic changed while it was being read")
        offset = fetched.next_offset
        yield fetched


def _beside(reports: Topic, suffix: str) -> Topic:
    return replace(reports, name=f"{reports.name}.{suffix}")


def _existing(topic: Topic, settings: Mapping[str, str]) -> Layout:
    if layout := topic.find():
        return layout
    create_topic(topic, 1, settings)
    return topic.layout()
