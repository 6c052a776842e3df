"""Real brokers for tests."""

import secrets
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import ConfigResource
from kafka.record import MemoryRecords

from hushbeat.broker import Broker, MissingProgramError, free_port
from hushbeat_transport.log import Reader

PREFIXES = {  # what serializers put ahead of an Avro record
    "confluent": b"\x00" + (100_001).to_bytes(4),
    "apicurio": b"\x00" + (7).to_bytes(8),
    "single-object": b"\xc3\x01" + bytes(range(200, 208)),
    "glue": b"\x03\x00" + bytes(range(100, 116)),
}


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
