"""The settings that each kind of topic is created with, and those it must have."""

import time
from collections.abc import Mapping

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY
from hushbeat_transport.kafka.access import Topic
from hushbeat_transport.log import END_OF_TIME_MS

PARTITIONS = 4
_ANY_TIME = str(2**63 - 1)
_STAMP_LIMITS = ("message.timestamp.before.max.ms", "message.timestamp.after.max.ms")
_NO_LOST_WRITES = {"unclean.leader.election.enable": "false"}
# Kafka removes whole segments, and by default fills each for a week.
_DAILY_SEGMENTS = {"segment.ms": str(DAY * 1000)}

CLAIMS_SETTINGS = {
    "cleanup.policy": "compact",
    "retention.ms": "-1",
    "segment.bytes": str(1 << 20),  # only closed segments are compacted
    **_DAILY_SEGMENTS,
    **_NO_LOST_WRITES,
}
REJECTED_SETTINGS = {
    "cleanup.policy": "delete",
    "retention.bytes": str(8 << 20),
    "retention.ms": str(30 * DAY * 1000),
    "segment.bytes": str(2 << 20),
    **_DAILY_SEGMENTS,
    **_NO_LOST_WRITES,
}
RELEASES_SETTINGS = {
    "cleanup.policy": "compact",
    "message.timestamp.type": "CreateTime",  # the broker's own stamps would be times of writing
    **dict.fromkeys(_STAMP_LIMITS, _ANY_TIME),
    **_NO_LOST_WRITES,
}


def reports_settings(*, replay: bool, keep_seconds: int, expires: bool = False) -> dict[str, str]:
    lasting = replay and not expires
    settings = {
        "message.timestamp.type": "CreateTime" if replay else "LogAppendTime",
        "retention.ms": "-1" if lasting else str(max(7 * DAY, 2 * keep_seconds) * 1000),
        "retention.bytes": "-1",
        "cleanup.policy": "delete",
        # Random bytes do not compress, and so no small batch can unpack to fill a reader's memory.
        "compression.type": "uncompressed",
        **_NO_LOST_WRITES,
    }
    any_stamp = dict.fromkeys(_STAMP_LIMITS, _ANY_TIME)
    return settings | (any_stamp if replay else {}) | ({} if lasting else _DAILY_SEGMENTS)


def is_replay(actual: Mapping[str, str]) -> bool | None:
    """None for a topic of neither kind, such as one made with Kafka's defaults."""
    if actual["message.timestamp.type"] == "LogAppendTime":
        return False
    return True if int(actual["retention.ms"]) < 0 else None


def check_reports_settings(
    topic: Topic,
    actual: Mapping[str, str],
    *,
    replay: bool,
    keep_seconds: int,
    expires: bool = False,
) -> None:
    wanted = reports_settings(replay=replay, keep_seconds=keep_seconds, expires=expires)
    exact = ("message.timestamp.type", "cleanup.policy", *_NO_LOST_WRITES)
    wrong = [name for name in exact if actual.get(name, wanted[name]) != wanted[name]]
    retention_ms = int(actual["retention.ms"])
    if retention_ms >= 0 and ((replay and not expires) or retention_ms < keep_seconds * 1000):
        wrong.append("retention.ms")
    if replay:
        wrong += [key for key in _STAMP_LIMITS if int(actual.get(key, _ANY_TIME)) < END_OF_TIME_MS]
    role = "a replay log" if replay else "a live log"
    _refuse(topic, role, actual, {name: wanted[name] for name in wrong})


def check_claims_settings(topic: Topic, actual: Mapping[str, str]) -> None:
    wrong = [name for name, value in _NO_LOST_WRITES.items() if actual.get(name, value) != value]
    limited = any(int(actual[name]) >= 0 for name in ("retention.ms", "retention.bytes"))
    if "delete" in actual["cleanup.policy"] and limited:
        wrong.append("cleanup.policy")
    _refuse(topic, "lasting claims", actual, {name: CLAIMS_SETTINGS[name] for name in wrong})


def check_releases_settings(topic: Topic, actual: Mapping[str, str]) -> None:
    wanted = RELEASES_SETTINGS
    exact = ("cleanup.policy", "message.timestamp.type", *_NO_LOST_WRITES)
    wrong = [name for name in exact if actual.get(name, wanted[name]) != wanted[name]]
    _refuse(topic, "published releases", actual, {name: wanted[name] for name in wrong})


def check_stamp(topic: Topic, actual: Mapping[str, str], stamp_ms: int) -> None:
    """Refuses a topic whose broker would reject a record with this timestamp."""
    ahead_ms = stamp_ms - 1000 * time.time()
    distances = zip(_STAMP_LIMITS, (-ahead_ms, ahead_ms), strict=True)
    wrong = [name for name, ms in distances if int(actual.get(name, _ANY_TIME)) < ms]
    _refuse(topic, "rows stamped with their deadline", actual, dict.fromkeys(wrong, _ANY_TIME))


def _refuse(topic: Topic, role: str, actual: Mapping[str, str], changes: Mapping[str, str]) -> None:
    if changes:
        has = ", ".join(f"{name}={actual[name]}" for name in changes)
        needs = ",".join(f"{name}={value}" for name, value in changes.items())
        raise UserError(
            f"The topic {topic.name} is wrongly configured for {role}: it has {has}. Use a new "
            f"topic, or run: kafka-configs.sh --bootstrap-server {topic.bootstrap} --alter "
            f"--entity-type topics --entity-name {topic.name} --add-config {needs}"
        )
