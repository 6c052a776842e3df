"""Real brokers for tests."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from hushbeat.broker import Broker, MissingProgramError


def require_kafka() -> None:
    try:
        Broker.java_command("kafka.Kafka")
    except MissingProgramError as error:
        pytest.skip(str(error))


@contextmanager
def running(broker: Broker) -> Iterator[Broker]:
    require_kafka()
    try:
        yield broker.start()
    finally:
        broker.kill()


def fresh_topic() -> str:
    return f"test-{secrets.token_hex(6)}"
