"""Addresses and --kafka-config files, before any broker is contacted."""

import pickle
import subprocess
import sys

import pytest

from hushbeat_privacy.errors import UserError
from hushbeat_schemas.address import open_log
from hushbeat_schemas.topic.security import Login, load_security

SASL = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.username=u\nsasl.password=hunter2\n"


@pytest.mark.parametrize(
    ("given", "address"),
    [
        ("kafka://localhost:9092", "kafka://localhost:9092/hushbeat-reports"),
        ("KAFKA://localhost:1,[::1]:2/my.topic/", "kafka://localhost:1,[::1]:2/my.topic"),
    ],
)
def test_kafka_addresses(given, address):
    assert open_log(given).address == address


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("s3://bucket/log", "s3://"),
        ("kafka://user:hunter2@localhost:9092", "--kafka-config"),
        ("kafka://localhost:9092?password=hunter2", "--kafka-config"),
        ("kafka://localhost", "host and port"),
        ("kafka://localhost:70000", "host and port"),
        ("kafka://localhost:9092/a/b", "invalid topic"),
        ("localhost:9092", "lacks kafka://"),
        ("", "empty"),
        (__file__, "is a file"),
    ],
)
def test_bad_addresses_are_explained(address, message):
    with pytest.raises(UserError, match=message) as caught:
        open_log(address)
    assert "hunter2" not in str(caught.value)


def test_a_folder_does_not_import_kafka(tmp_path):
    script = (
        "import sys; from hushbeat_schemas.address import open_log\n"
        "open_log(sys.argv[1]).state(); sys.exit('kafka' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "client.properties",
            "# a comment\r\nbootstrap.servers=localhost:1\r\nsecurity.protocol = SASL_SSL\r\n"
            "sasl.mechanism: SCRAM-SHA-256\r\nsasl.jaas.config=x.ScramLoginModule required \\\r\n"
            '  username=\'job\' password="a=b \\\\"\\u00e9;";\r\n',
        ),
        (
            "librdkafka.conf",
            "security.protocol=sasl_ssl\nsasl.mechanisms=SCRAM-SHA-256\n"
            'sasl.username=job\nsasl.password=a=b "é;\n',
        ),
        (
            "kafka.toml",
            "security_protocol = 'SASL_SSL'\n[sasl]\nmechanism = 'SCRAM-SHA-256'\n"
            "username = 'job'\npassword = 'a=b \"é;'\n",
        ),
        (
            "secret",
            '{"security_protocol": "SASL_SSL", "sasl_mechanism": "SCRAM-SHA-256", '
            '"sasl_plain_username": "job", "sasl_plain_password": "a=b \\"é;"}',
        ),
    ],
)
def test_every_spelling_gives_the_same_settings(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode("utf-8-sig"))
    security = load_security(tmp_path / name)
    assert security.login == Login("SCRAM-SHA-256", "job", 'a=b "é;')
    assert security.tls.check_hostname
    assert "a=b" not in repr(security)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SASL + "sasl.pasword=hunter2", "sasl.pasword is not .* nearest is sasl.password"),
        (SASL + "hunter2", "entry 5 is not"),
        (SASL + "security.protocol=hunter2", "must be one of"),
        (SASL + "security.protocol=SSL", "would not use"),
        (SASL + "sasl.mechanism=hunter2", "must be one of"),
        (SASL + "sasl.username=", "lacks a user name"),
        (SASL + "ssl.truststore.type=JKS", "must be PEM"),
        (SASL + "ssl.ca.location=hunter2", "cannot load the CA"),
        (SASL + "ssl_certfile=hunter2", "cannot load the client"),
        ("ssl.ca.location=ca.pem", "would not use"),
        ('{"sasl.password": hunter2}', "not valid"),
    ],
)
def test_bad_settings_are_explained_without_their_values(tmp_path, text, message):
    (tmp_path / "kafka.conf").write_text(text)
    with pytest.raises(UserError, match=message) as caught:
        open_log("kafka://localhost:9092", tmp_path / "kafka.conf")
    assert "hunter2" not in str(caught.value)


def test_missing_settings_are_explained(tmp_path):
    with pytest.raises(UserError, match="Check --kafka-config"):
        open_log("kafka://localhost:9092", tmp_path / "absent")


def test_a_pickled_log_holds_the_path_and_no_secret(tmp_path):
    (tmp_path / "kafka.conf").write_text(SASL)
    pickled = pickle.dumps(open_log("kafka://localhost:9092", tmp_path / "kafka.conf"))
    assert b"kafka.conf" in pickled
    assert b"hunter2" not in pickled
