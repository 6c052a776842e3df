"""A real single-node Apache Kafka on loopback, for trials and tests."""

from hushbeat.broker.jars import MissingProgramError
from hushbeat.broker.server import Broker, free_port

__all__ = ["Broker", "MissingProgramError", "free_port"]
