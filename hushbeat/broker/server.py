"""Starting and stopping one Kafka process."""

import base64
import ctypes
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import javaproperties
from filelock import FileLock, Timeout

from hushbeat.broker.jars import find_classpath, find_java
from hushbeat_core.errors import UserError

HOST = "127.0.0.1"
_START_SECONDS = 180
_STOP_SECONDS = 30
_QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx768m")
_LOGGING = (
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)
_PR_SET_PDEATHSIG = 1
_BANNER = "# Written by `hushbeat broker` at each start.\n"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


class Broker:
    """Kafka with its data in `folder`. Start it again after `stop` or `kill` and the data is there.

    `port` speaks plaintext. `listeners` adds others by protocol, such as `{"SASL_SSL": 9094}`.
    `properties` go into server.properties last. `scram_users` maps names to passwords, for both
    SCRAM mechanisms, and takes effect when the folder is first used.
    """

    def __init__(
        self,
        folder: Path,
        port: int = 0,
        *,
        listeners: Mapping[str, int] | None = None,
        properties: Mapping[str, str] | None = None,
        scram_users: Mapping[str, str] | None = None,
    ) -> None:
        self.folder = folder.absolute()
        self.port = port or free_port()
        self.output = self.folder / "kafka.log"
        self._listeners = {"PLAINTEXT": self.port, **(listeners or {})}
        self._properties = dict(properties or {})
        self._scram_users = dict(scram_users or {})
        self._lock = FileLock(self.folder / ".lock", thread_local=False)
        self._process: subprocess.Popen[bytes] | None = None
        self._node_id = 1
        self._cluster_id = new_cluster_id()

    @property
    def server(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def address(self) -> str:
        return f"kafka://{self.server}"

    @property
    def pid(self) -> int | None:
        """Of the Java process, while it runs."""
        return self._process.pid if self._process and self._process.poll() is None else None

    @staticmethod
    def java_command(main_class: str, *arguments: str) -> list[str]:
        """The command for one of Kafka's programs, such as `org.apache.kafka.tools.AclCommand`."""
        options = [*_QUICK_START, *_LOGGING, "-Djava.net.preferIPv4Stack=true"]
        return [find_java(), *options, "-cp", find_classpath(), main_class, *arguments]

    def start(self) -> Self:
        """Return once the broker takes requests."""
        self.launch()
        self.await_ready()
        return self

    def launch(self) -> None:
        """Start the process, and return without waiting for it."""
        if self.pid:
            return
        for port in self._listeners.values():
            _require_free(port)
        config = self.folder / "server.properties"
        command = self.java_command("kafka.Kafka", str(config))
        with self._killed_on_failure():
            self._take_folder(config)
            if not (self.folder / "data" / "meta.properties").exists():
                self._format(config)
            self._spawn(command)

    def await_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with self._killed_on_failure():
            while not _answers(self.port):
                if not self.pid:
                    raise self._failure("stopped while starting")
                if time.monotonic() > deadline:
                    raise self._failure(f"did not start within {_START_SECONDS} s")
                time.sleep(0.1)

    def stop(self) -> None:
        try:
            if self._process:
                self._process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_STOP_SECONDS)
        finally:
            self.kill()

    def kill(self) -> None:
        """As `kill -9`."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None
        self._lock.release(force=True)

    def restart(self) -> None:
        self.stop()
        self.start()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _take_folder(self, config: Path) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            ours = config.exists() and config.read_bytes().startswith(_BANNER.encode())
            if not ours and any(self.folder.glob("[!.]*")):
                raise UserError(
                    f"{self.folder} holds other files but no broker. Give a new or empty --dir."
                )
            self._lock.acquire(timeout=0)
            config.write_text(self._config_text(), encoding="ascii")
        except Timeout:
            raise UserError(
                f"Another broker is running in {self.folder}. Stop it, or give another --dir."
            ) from None
        except OSError as error:
            raise UserError(
                f"Cannot keep the broker's data in {self.folder}: {error.strerror}. "
                "Give a --dir that is a folder you may write."
            ) from None

    def _controller_ports(self) -> Mapping[int, int]:
        """By node id. A static quorum of one lets it take any free port at each start."""
        return {self._node_id: free_port()}

    def _config_text(self) -> str:
        controllers = {node: f"{HOST}:{port}" for node, port in self._controller_ports().items()}
        listeners = ",".join(f"{name}://{HOST}:{port}" for name, port in self._listeners.items())
        protocols = ",".join(f"{name}:{name}" for name in self._listeners)
        settings = {
            "process.roles": "broker,controller",
            "node.id": str(self._node_id),
            "controller.quorum.voters": ",".join(f"{n}@{at}" for n, at in controllers.items()),
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{controllers[self._node_id]}",
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
            "advertised.listeners": listeners,
            "log.dirs": str(self.folder / "data"),
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": "1",
            "offsets.topic.num.partitions": "1",
            "transaction.state.log.replication.factor": "1",
            "transaction.state.log.min.isr": "1",
            "group.initial.rebalance.delay.ms": "0",
            "log.cleaner.dedupe.buffer.size": str(8 << 20),
            # After a kill, the broker waits this long for its former self to expire.
            "broker.session.timeout.ms": "4000",
            "broker.heartbeat.interval.ms": "300",
            **self._properties,
        }
        return _BANNER + javaproperties.dumps(settings, timestamp=False)

    def _format(self, config: Path) -> None:
        users = [
            f'--add-scram=SCRAM-SHA-{bits}=[name="{name}",password="{password}"]'
            for name, password in self._scram_users.items()
            for bits in (256, 512)
        ]
        arguments = ["format", f"--cluster-id={self._cluster_id}", f"--config={config}", *users]
        if self._spawn(self.java_command("kafka.tools.StorageTool", *arguments)).wait():
            raise self._failure("could not format its folder")

    def _spawn(self, command: list[str]) -> subprocess.Popen[bytes]:
        with self.output.open("ab") as sink:
            self._process = subprocess.Popen(
                command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                preexec_fn=_die_with_parent(),
            )
        return self._process

    @contextmanager
    def _killed_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.kill()
            raise

    def _failure(self, what: str) -> UserError:
        return UserError(f"Kafka {what}. Look in {self.output} for why, or try a new --dir.")


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = "is not open to you" if isinstance(error, PermissionError) else "is in use"
        raise UserError(f"Port {port} {cause}. Give another with --port.") from None


def _answers(port: int) -> bool:
    """Kafka binds its port early, but answers ApiVersions only once it is ready."""
    with suppress(OSError), socket.create_connection((HOST, port), timeout=1) as connection:
        connection.sendall(struct.pack(">ihhih", 10, 18, 0, 0, -1))
        return bool(connection.recv(4096))
    return False


def _die_with_parent() -> Callable[[], object] | None:
    """Leave no Java behind even a killed Python. Linux ties this to the thread that starts it."""
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
