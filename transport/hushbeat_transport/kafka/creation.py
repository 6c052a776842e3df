"""Creating a topic with as many of its settings as the cluster allows."""

import logging
from collections.abc import Mapping
from functools import partial
from itertools import combinations
from typing import Any

from kafka import errors

from hushbeat_core.errors import UserError
from hushbeat_transport.kafka.access import LATEST, Topic
from hushbeat_transport.kafka.clients import REQUEST_SECONDS

_LOGGER = logging.getLogger(__name__)
_IN_SYNC = "min.insync.replicas"
_OPTIONAL = {  # the settings that a topic can do without, least missed first, and what that costs
    "compression.type": "senders may compress their records",
    "segment.bytes": "it takes more disk",
    "segment.ms": "old records are removed later",
    "unclean.leader.election.enable": "the cluster's own must be false",
    _IN_SYNC: "the cluster's own decides whether an acknowledged record survives a broker",
}
_REFUSALS = (errors.PolicyViolationError, errors.InvalidConfigurationError)
_REFUSAL_CODES = {refusal.errno for refusal in _REFUSALS}


def create_topic(topic: Topic, partitions: int, settings: Mapping[str, str]) -> None:
    """Create the topic unless another has, and wait until every partition answers."""
    rehearsal, _ = _negotiate(topic, partitions, settings, validate_only=True)
    wanted = {**settings, **_in_sync_setting(rehearsal)}
    answer, left_out = _negotiate(topic, partitions, wanted, validate_only=False)
    if answer["error_code"] in _REFUSAL_CODES:
        needed = ",".join(f"{name}={wanted[name]}" for name in wanted if name not in _OPTIONAL)
        raise UserError(
            f"Kafka refuses to create the topic {topic.name}, even without its optional settings: "
            f"{answer['error_message']}. Have an administrator create it with {needed}."
        )
    if answer["error_code"] != errors.TopicAlreadyExistsError.errno:
        for name in left_out:
            _LOGGER.warning(
                "Kafka refuses %s=%s, so the topic %s was created without it: %s.",
                *(name, wanted[name], topic.name, _OPTIONAL[name]),
            )
    topic.retrying(lambda: topic.offsets(topic.layout().partitions, LATEST), REQUEST_SECONDS)


def _negotiate(
    topic: Topic, partitions: int, settings: Mapping[str, str], *, validate_only: bool
) -> tuple[Mapping[str, Any], tuple[str, ...]]:
    """Kafka's last answer, and the fewest optional settings that had to be left out for it.

    A policy words its refusal as it likes, so only asking again shows which setting it meant.
    """
    optional = [name for name in _OPTIONAL if name in settings]
    for left_out in (c for size in range(len(optional) + 1) for c in combinations(optional, size)):
        kept = {name: value for name, value in settings.items() if name not in left_out}
        ask = partial(
            topic.request_creation, partitions, kept, validate_only=validate_only, allow=_REFUSALS
        )
        answer = topic.retrying(ask, REQUEST_SECONDS)
        if answer["error_code"] not in _REFUSAL_CODES:
            break
    return answer, left_out


def _in_sync_setting(rehearsal: Mapping[str, Any]) -> dict[str, str]:
    """Two copies wherever a third can be lost, and never fewer than the cluster's default."""
    if rehearsal["error_code"] in _REFUSAL_CODES:  # the policy may insist on this very setting
        return {_IN_SYNC: "2"}
    if not rehearsal.get("configs"):  # the topic exists, or this user may not see the defaults
        return {}
    default = int(rehearsal["configs"].get(_IN_SYNC, {}).get("value") or 1)
    return {_IN_SYNC: str(max(default, 2 if rehearsal["replication_factor"] > 2 else 1))}
