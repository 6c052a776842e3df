"""kafka-python's own network client, adjusted through its `kafka_client` option. Left alone, it:

- reports any failure of a first contact as a timeout, after trying a wrong password many times;
- drops an answer that comes together with a hang-up, as the refusal of a password does;
- waits for ever on a TLS handshake;
- lets a broker create a missing topic, whatever `allow_auto_create_topics` says;
- closes sockets under its own running thread.

tests/transport/test_library_faults.py shows each. Remove a patch when its test there fails.
"""

from typing import Any
from weakref import WeakSet

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from hushbeat_transport.kafka.failures import refused_login

CONNECT_SECONDS = 6.0
_LEAST_CONNECT_SECONDS = 2.0


class Network(KafkaNetClient):  # type: ignore[misc]
    def __init__(self, id_for_brokers: str, **options: Any) -> None:
        self._loop = NetworkSelector(**options)
        manager = _WatchedConnections(self._loop, **options | {"client_id": id_for_brokers})
        manager.cluster.config["allow_auto_create_topics"] = False
        super().__init__(self._loop, manager, **options)

    def close(self, node_id: Any = None) -> None:
        if node_id is None:
            self._loop.stop()
        super().close(node_id)


class _WatchedConnections(KafkaConnectionManager):  # type: ignore[misc]
    def __init__(self, loop: Any, **options: Any) -> None:
        super().__init__(loop, **options)
        self._loop = loop
        self._watched: WeakSet[Any] = WeakSet()
        self._failures: dict[Any, Exception] = {}

    def get_connection(self, node_id: Any, timeout_ms: float | None = None, **options: Any) -> Any:
        seconds = CONNECT_SECONDS if timeout_ms is None else timeout_ms / 1000
        if self.cluster.is_bootstrap(node_id):
            servers = len(self.cluster.bootstrap_brokers())
            self._try_each_once(node_id, servers)
            seconds = min(seconds, max(_LEAST_CONNECT_SECONDS, CONNECT_SECONDS / servers))
        connection = super().get_connection(node_id, seconds * 1000, **options)
        if connection not in self._watched:
            self._watch(connection, seconds)
        return connection

    def _try_each_once(self, node_id: Any, servers: int) -> None:
        for error in self._failures.values():
            if refused_login(error) or len(self._failures) >= servers:
                raise error
        if node_id in self._failures:
            raise errors.NodeNotReadyError(node_id)  # the library then draws another

    def _watch(self, connection: Any, seconds: float) -> None:
        server = self.cluster.broker_metadata(connection.node_id)

        def note(error: Exception) -> None:
            if not isinstance(error, errors.KafkaError):
                error = errors.KafkaConnectionError(error)
            error.add_note(f"{server.host}:{server.port}")
            self._failures[connection.node_id] = error

        def give_up() -> None:
            if connection.initializing:
                connection.close(errors.KafkaTimeoutError())

        def connection_made(transport: Any) -> None:
            _read_before_hang_up(transport)
            type(connection).connection_made(connection, transport)

        self._watched.add(connection)
        connection.connection_made = connection_made
        connection.close_future.add_errback(note)
        self._loop.call_later(seconds, give_up)


def _read_before_hang_up(transport: Any) -> None:
    """Pass on the bytes that came before the broker hung up. The next read then fails."""
    if receive := getattr(transport, "_sock_recv", None):

        def data_first() -> tuple[bytes, Exception | None]:
            data, error = receive()
            return data, None if data else error

        transport._sock_recv = data_first
