"""Addresses and --kafka-config files, before any broker is contacted."""

import pickle
import subprocess
import sys

import pytest

from hushbeat_core.errors import UserError
from hushbeat_transport.address import open_log
from hushbeat_transport.kafka.config_file import read_pairs
from hushbeat_transport.kafka.security import Login, load_security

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
        "import sys; from hushbeat_transport.address import open_log\n"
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
        (SASL + r'sasl.jaas.config=x password="\uhunter2";', "double any backslash"),
        (SASL + r'sasl.jaas.config=x password="\\uhunter2";', "Double it"),
        pytest.param("#" * 2**20 + "hunter2", "over 1 MiB", id="huge"),
    ],
)
def test_bad_settings_are_explained_without_their_values(tmp_path, text, message):
    (tmp_path / "kafka.conf").write_text(text)
    with pytest.raises(UserError, match=message) as caught:
        open_log("kafka://localhost:9092", tmp_path / "kafka.conf")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("password", [r"a\b\n\t", r"a\\b", r"\user", r"\u0041", "last\\"])
@pytest.mark.parametrize("key", ["sasl.password", "sasl_plain_password", "SASL-PASSWORD"])
def test_backslashes_are_literal_under_keys_that_java_lacks(tmp_path, key, password):
    text = f"{SASL}{key} = {password} \r\nsasl.username=DOMAIN\\nina\r\n"
    (tmp_path / "client.properties").write_text(text)
    login = load_security(tmp_path / "client.properties").login
    assert (login.username, login.password) == ("DOMAIN\\nina", password)


@pytest.mark.parametrize(
    ("key", "path", "password"),
    [
        ("ssl.key.location", r"C:\\new", r"a\\b"),
        ("ssl.keystore.location", r"C:\new", r"a\b"),
    ],
)
def test_a_keys_password_is_spelled_as_its_location_is(tmp_path, key, path, password):
    (tmp_path / "kafka.conf").write_text(f"ssl.key.password=a\\\\b\n{key}=C:\\\\new")
    assert read_pairs(tmp_path / "kafka.conf") == [("ssl.key.password", password), (key, path)]


@pytest.mark.parametrize(("encoding", "named"), [("latin-1", "Windows-1252"), ("utf-16", "UTF-16")])
def test_a_file_that_is_not_utf_8_is_read_with_one_note(tmp_path, caplog, encoding, named):
    (tmp_path / "kafka.conf").write_bytes(f"{SASL}sasl.password=café".encode(encoding))
    for _ in range(2):
        assert load_security(tmp_path / "kafka.conf").login.password == "café"
    assert caplog.text.count(f"read as {named}") == 1


def test_missing_settings_are_explained(tmp_path):
    with pytest.raises(UserError, match="Check --kafka-config"):
        open_log("kafka://localhost:9092", tmp_path / "absent")


def test_a_pickled_log_holds_the_path_and_no_secret(tmp_path):
    (tmp_path / "kafka.conf").write_text(SASL)
    pickled = pickle.dumps(open_log("kafka://localhost:9092", tmp_path / "kafka.conf"))
    assert b"kafka.conf" in pickled
    assert b"hunter2" not in pickled
