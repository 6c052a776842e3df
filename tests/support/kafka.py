"""Real brokers for tests."""

import os
import secrets
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import pytest
from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import ConfigResource
from kafka.record import MemoryRecords

from hushbeat.broker import Broker, MissingProgramError, free_port
from hushbeat.broker.jars import find_classpath, find_java
from hushbeat_transport.address import open_log
from hushbeat_transport.log import Reader
from support.caches import cached_folder
from support.processes import wait_for

PREFIXES = {  # what serializers put ahead of an Avro record
    "confluent": b"\x00" + (100_001).to_bytes(4),
    "apicurio": b"\x00" + (7).to_bytes(8),
    "single-object": b"\xc3\x01" + bytes(range(200, 208)),
    "glue": b"\x03\x00" + bytes(range(100, 116)),
}
_SCRIPTS = {
    "kafka-acls.sh": ("org.apache.kafka.tools.AclCommand", "tools"),
    "kafka-configs.sh": ("kafka.admin.ConfigCommand", "tools"),
    "kafka-server-start.sh": ("kafka.Kafka", "broker"),
    "kafka-storage.sh": ("kafka.tools.StorageTool", "broker"),
    "kafka-topics.sh": ("org.apache.kafka.tools.TopicCommand", "tools"),
}


def require_kafka() -> None:
    """From here on, the brokers of this process and its children start in half the time."""
    try:
        sharing = shlex.join(_sharing("broker"))
    except MissingProgramError as error:
        pytest.skip(str(error))
    if sharing not in (given := os.environ.get("JDK_JAVA_OPTIONS", "")):
        os.environ["JDK_JAVA_OPTIONS"] = f"{given} {sharing}"


def install_scripts(folder: Path) -> None:
    """Those of Kafka's bin folder, which Maven does not have."""
    require_kafka()
    for name, (main_class, archive) in _SCRIPTS.items():
        java, *arguments = Broker.java_command(main_class)
        command = shlex.join([java, *_sharing(archive), *arguments])
        (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / name).chmod(0o755)


def _sharing(archive: str) -> list[str]:
    """Java passes over an archive that is missing, or was made for other jars."""
    return [f"-XX:SharedArchiveFile={_class_archives() / archive}.jsa", "-Xlog:cds*=off"]


@cache
def _class_archives() -> Path:
    """The classes that a broker and a tool load, ready parsed. Making them costs four starts."""
    sources = (Path(find_java()).resolve(), Path(find_classpath()).parent)
    key = repr([(str(path), path.stat().st_mtime_ns) for path in sources])

    def fill(folder):
        with tempfile.TemporaryDirectory(dir=folder.parent) as data:
            _record_classes(folder, Path(data, "broker"))

    return cached_folder("classes", key, fill)


def _record_classes(archives: Path, data: Path) -> None:
    def recording(archive, command):
        return [command[0], f"-XX:ArchiveClassesAtExit={archives / archive}.jsa", *command[1:]]

    class Recorded(Broker):
        @staticmethod
        def java_command(main_class, *arguments):
            command = Broker.java_command(main_class, *arguments)
            return recording("broker", command) if main_class == "kafka.Kafka" else command

    with Recorded(data) as broker:
        log = open_log(f"{broker.address}/reports")
        log.prepare(replay=False, keep_seconds=60)
        log.claim("plan", "store")
        arguments = ["--bootstrap-server", broker.server, "--create", "--topic", "another"]
        tool = Broker.java_command(_SCRIPTS["kafka-topics.sh"][0], *arguments)
        subprocess.run(recording("tools", tool), capture_output=True)
        # `stop` would kill a broker that a busy machine holds up half way through its archive.
        os.kill(broker.pid, signal.SIGTERM)
        wait_for(lambda: not broker.pid, "the broker to stop", 300)


@contextmanager
def running(broker: Broker) -> Iterator[Broker]:
    require_kafka()
    try:
        yield broker.start()
    finally:
        broker.kill()


def fresh_topic() -> str:
    return f"test-{secrets.token_hex(6)}"


def admin(broker: Broker) -> closing[KafkaAdminClient]:
    return closing(KafkaAdminClient(bootstrap_servers=broker.server))


def create(broker: Broker, topic: str, settings: Mapping[str, str]) -> None:
    """By hand, with one partition."""
    with admin(broker) as client:
        client.create_topics({topic: {"configs": settings}}, wait_for_metadata=True)


def own_settings(broker: Broker, topic: str) -> dict[str, str]:
    """Those that the topic does not take from the broker."""
    with admin(broker) as client:
        found = client.describe_configs([ConfigResource("topic", topic)], config_filter="all")
    return {
        name: setting["value"]
        for name, setting in found["topic"][topic].items()
        if setting["config_source"] == "DYNAMIC_TOPIC_CONFIG"
    }


def produce(broker: Broker, topic: str, records, **options) -> None:
    """As another program would."""
    with closing(KafkaProducer(bootstrap_servers=broker.server, **options)) as producer:
        futures = [producer.send(topic, **record) for record in records]
        producer.flush()
        for future in futures:
            future.get(30)


def stored_batches(broker: Broker, topic: str) -> list:
    """From the broker's disk, where the producer's own timestamp and id can still be seen."""
    segments = (broker.folder / "data").glob(f"{topic}-*/*.log")
    return [batch for path in segments for batch in MemoryRecords(path.read_bytes())]


def read_to_end(reader: Reader) -> list[tuple[int, bytes]]:
    """The (arrival time, value) of each record from the cursor on. Any kind of log will do."""
    found = []
    while reader.lag():
        for records in reader.read(1 << 20, 5):
            found += zip(records.arrivals_ms.tolist(), records.values, strict=True)
    return found


def make_certificate(folder: Path, name: str) -> Path:
    """Self-signed for 127.0.0.1: NAME.crt, its key in NAME.key, and both in NAME.pem."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl on PATH, to make a certificate")
    key, certificate = folder / f"{name}.key", folder / f"{name}.crt"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = [*request.split(), *names, "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    (folder / f"{name}.pem").write_text(key.read_text() + certificate.read_text())
    return certificate


class SecuredBroker(Broker):
    """ACLs apply to the SCRAM users on `sasl_address`. The plaintext port is the superuser's.

    `tls_address` lets in only the holder of client.pem, who may do anything too.
    """

    def __init__(self, folder: Path, passwords: Mapping[str, str]) -> None:
        self.authority = make_certificate(folder, "broker")
        self.passwords = passwords
        ports = {"SASL_SSL": free_port(), "SSL": free_port()}
        self.sasl_address = f"kafka://127.0.0.1:{ports['SASL_SSL']}"
        self.tls_address = f"kafka://127.0.0.1:{ports['SSL']}"
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        properties = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(folder / "broker.pem"),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": str(make_certificate(folder, "client")),
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:CN=client",
        }
        super().__init__(
            folder / "broker", listeners=ports, properties=properties, scram_users=passwords
        )

    def client_config(self, path: Path, user: str, password: str | None = None) -> Path:
        """Write the properties that Kafka's own tools would take."""
        module = "org.apache.kafka.common.security.scram.ScramLoginModule required"
        path.write_text(
            "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\n"
            f'sasl.jaas.config={module} \\\n  username="{user}" \\\n'
            f'  password="{password or self.passwords[user]}";\n'
            f"ssl.truststore.type=PEM\nssl.truststore.location={self.authority}\n"
        )
        return path
