"""The topic `TOPIC.publisher`, which keeps a topic's checkpoint and gives it one publisher.

The holder writes a heartbeat every second. A newcomer that sees none for a lease writes a claim,
which names the offset that it must land at: so of rivals, and of a claim and a heartbeat, the first
wins. The holder sends rows only while its last heartbeat is recent, and stops at a valid claim.

Kafka's transactions would fence more tightly. But their markers would keep the times of writing
beside the rows, and a consumer with the default settings would see aborted rows twice.
"""

import json
import secrets
import time
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from threading import Event, Lock, Thread
from typing import Any

from hushbeat_core.errors import UserError
from hushbeat_releases.publishing.target import changed_meanwhile, second_publisher
from hushbeat_transport.kafka.access import Topic
from hushbeat_transport.kafka.creation import create_topic
from hushbeat_transport.kafka.settings import CLAIMS_SETTINGS, check_claims_settings
from hushbeat_transport.kafka.side_topics import NO_TIMESTAMP, scan

LEASE_SECONDS = 4.0
_VALID_SECONDS = 2.5
_BEAT_SECONDS = 1.0


class Lease:
    def __init__(self, rows: Topic) -> None:
        self._topic, self._address = replace(rows, name=f"{rows.name}.publisher"), rows.address
        self._id, self._offset, self._valid_until = secrets.token_hex(8), 0, 0.0
        self._vacant, self._holder = True, ""
        self._turn, self._closed = Lock(), Event()
        self.checkpoint: dict[str, Any] | None = None  # the newest that was read
        if self._topic.retrying(self._topic.find) is None:
            create_topic(self._topic, 1, CLAIMS_SETTINGS)
        self._layout = self._topic.retrying(self._topic.layout)
        check_claims_settings(self._topic, self._topic.retrying(self._topic.settings))
        self._topic.retrying(self._read)
        self._claim()
        self._heart = Thread(target=self._beat, daemon=True)
        self._heart.start()

    def _claim(self) -> None:
        deadline, signs_of_life = time.monotonic() + LEASE_SECONDS, 0
        while not self._vacant and time.monotonic() < deadline:
            time.sleep(0.2)
            seen = self._offset
            self._topic.retrying(self._read)
            if self._offset > seen and not self._vacant:
                # The first may be the last record of a publisher that has died since.
                deadline, signs_of_life = time.monotonic() + LEASE_SECONDS, signs_of_life + 1
                if signs_of_life > 1:
                    raise second_publisher(self._address)
        began = time.monotonic()
        self._send("holder", {"claim": self._id, "at": self._offset})
        self._topic.retrying(self._read)
        if self._holder != self._id:
            raise second_publisher(self._address)
        self._valid_until = began + _VALID_SECONDS

    def hold(self) -> None:
        """Returns only if no other publisher can have begun."""
        if time.monotonic() > self._valid_until:
            self._renew()

    def keep(self, checkpoint: dict[str, Any]) -> None:
        self.hold()
        self._send("checkpoint", {"checkpoint": checkpoint})

    def close(self, *, settled: bool) -> None:
        """If nothing can still be on its way to the broker, the next publisher need not wait."""
        self._closed.set()
        self._heart.join()
        if settled:
            with suppress(UserError):
                self.hold()
                self._send("holder", {"leaves": self._id})

    def _beat(self) -> None:
        while not self._closed.wait(_BEAT_SECONDS):
            with suppress(UserError):  # `hold` meets the same failure, and tells it
                self._renew()

    def _renew(self) -> None:
        with self._turn:
            began = time.monotonic()
            if self._holder == self._id:
                if self._topic.retrying(self._topic.find) != self._layout:
                    raise changed_meanwhile(self._topic.address)
                self._send("holder", {"beat": self._id})
                self._topic.retrying(self._read)
            if self._holder != self._id:
                self._valid_until = 0
                raise second_publisher(self._address)
            self._valid_until = began + _VALID_SECONDS

    def _send(self, key: str, note: dict[str, Any]) -> None:
        records = [(0, NO_TIMESTAMP, json.dumps(note).encode())]
        self._topic.retrying(
            lambda: self._topic.send(self._layout, records, live=False, key=key.encode())
        )

    def _read(self) -> None:
        parts = (part.stamped for part in scan(self._topic, self._layout, self._offset))
        notes = (zip(part.offsets.tolist(), part.values, strict=True) for part in parts)
        for offset, value in chain.from_iterable(notes):
            try:
                note = dict(json.loads(value))
            except (ValueError, TypeError):
                raise UserError(
                    f"{self._topic.address} holds a record that is not a publisher's. "
                    "Use another topic, and let only the publisher write there."
                ) from None
            self._offset, self._vacant = offset + 1, "leaves" in note
            self.checkpoint = note.get("checkpoint", self.checkpoint)
            if note.get("at") == offset:
                self._holder = note["claim"]
