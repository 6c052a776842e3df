"""Three Kafka processes that form one cluster."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

from hushbeat.broker.server import Broker, free_port, new_cluster_id

_NODE_IDS = (1, 2, 3)


class BrokerCluster:
    """Three brokers, each a controller too, that keep three copies of a new topic.

    Any one of `brokers`, which are keyed by node id, may be killed and started again.
    """

    def __init__(self, folder: Path) -> None:
        cluster_id, controller_ports = new_cluster_id(), {node: free_port() for node in _NODE_IDS}
        self.brokers: dict[int, Broker] = {
            node: _Node(folder / str(node), node, cluster_id, controller_ports)
            for node in _NODE_IDS
        }

    @property
    def servers(self) -> list[str]:
        return [broker.server for broker in self.brokers.values()]

    @property
    def address(self) -> str:
        return f"kafka://{','.join(self.servers)}"

    def __enter__(self) -> Self:
        try:
            for broker in self.brokers.values():  # none is ready until a majority runs
                broker.launch()
            for broker in self.brokers.values():
                broker.await_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def kill(self) -> None:
        """An orderly stop of the last broker would wait for a majority that has gone."""
        for broker in self.brokers.values():
            broker.kill()


class _Node(Broker):
    def __init__(
        self, folder: Path, node_id: int, cluster_id: str, controller_ports: Mapping[int, int]
    ) -> None:
        super().__init__(folder, properties={"default.replication.factor": str(len(_NODE_IDS))})
        self._node_id, self._cluster_id, self._quorum = node_id, cluster_id, controller_ports

    def _controller_ports(self) -> Mapping[int, int]:
        return self._quorum
