"""A real Apache Kafka on loopback, of one node or three, for trials and tests."""

from hushbeat.broker.cluster import BrokerCluster
from hushbeat.broker.jars import MissingProgramError
from hushbeat.broker.server import Broker, free_port

__all__ = ["Broker", "BrokerCluster", "MissingProgramError", "free_port"]
