"""TLS, SCRAM and ACLs on a real broker, and what happens when that broker is killed."""

import logging
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_transport.address import open_log
from hushbeat_transport.log import Cursor, Rejection
from support.kafka import SecuredBroker, admin, fresh_topic, make_certificate, read_to_end, running

pytestmark = pytest.mark.service

PASSWORDS = {"job": "job-hunter2", "relay": "relay-hunter2", "odd": "a\\new\\\\hunter2\\"}
RIGHTS = {  # as docs/log.md lists them
    ("relay", ""): ["WRITE", "DESCRIBE_CONFIGS"],
    ("job", ""): ["READ", "WRITE", "DESCRIBE_CONFIGS"],
    ("job", ".claims"): ["READ", "WRITE", "DESCRIBE_CONFIGS"],
    ("job", ".rejected"): ["WRITE"],
}
LETTER = Rejection("foreign", 0, 0, 0, 1, 1)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with running(SecuredBroker(tmp_path_factory.mktemp("secured"), PASSWORDS)) as broker:
        yield broker


def test_the_documented_rights_are_enough_and_no_more_is_given(secured, tmp_path, caplog):
    topic = fresh_topic()
    acls = [
        ACL(
            f"User:{user}",
            "*",
            ACLOperation[right],
            ACLPermissionType.ALLOW,
            ResourcePattern(ResourceType.TOPIC, topic + suffix),
        )
        for (user, suffix), rights in RIGHTS.items()
        for right in rights
    ]
    with admin(secured) as client:
        client.create_acls(acls)
    owner = open_log(f"{secured.address}/{topic}")
    owner.prepare(replay=False, keep_seconds=60)
    owner.claim("earlier plan", "earlier store")
    owner.set_aside([LETTER])

    caplog.set_level(logging.DEBUG)
    job, relay = (
        open_log(f"{secured.sasl_address}/{topic}", secured.client_config(tmp_path / user, user))
        for user in ("job", "relay")
    )
    relay.prepare(replay=False, keep_seconds=60)
    relay.writer().append([b"report"])
    job.prepare(replay=False, keep_seconds=60)
    reader = job.reader(Cursor(0))
    reader.mark()
    assert [value for _, value in read_to_end(reader)] == [b"report"]
    assert job.claim("plan", "store").store_id == "store"
    job.note_released("plan", 60)
    job.set_aside([LETTER])
    with pytest.raises(UserError, match="denies this user the right Read"):
        read_to_end(relay.reader(Cursor(0)))
    with pytest.raises(UserError, match="denies this user the right DescribeConfigs"):
        open_log(f"{job.address}.rejected", tmp_path / "job").state()
    with pytest.raises(UserError, match=r"denies this user .*\.claims"):
        relay.claim("plan", "store")
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("sasl.password=wrong-hunter2", "Authentication failed"),
        ("sasl.mechanism=PLAIN", "does not offer this SASL mechanism"),
        ("ssl.ca.location=stranger.crt", "is not trusted"),
    ],
)
def test_wrong_credentials_are_explained_without_the_password(
    secured, tmp_path, caplog, mistake, message
):
    caplog.set_level(logging.DEBUG)
    make_certificate(tmp_path, "stranger")
    config = secured.client_config(tmp_path / "client.properties", "job")
    config.write_text(config.read_text() + mistake)
    with pytest.raises(UserError, match=message) as caught:
        open_log(secured.sasl_address, config).state()
    assert not isinstance(caught.value, UnavailableError)
    assert "hunter2" not in "".join(traceback.format_exception_only(caught.value)) + caplog.text


def test_a_librdkafka_password_with_backslashes_logs_in(secured, tmp_path):
    config = tmp_path / "librdkafka.conf"
    config.write_text(
        "security.protocol=SASL_SSL\nsasl.mechanisms=SCRAM-SHA-512\nsasl.username=odd\n"
        f"sasl.password={PASSWORDS['odd']}\nssl.ca.location={secured.authority}\n"
    )
    with pytest.raises(UserError, match="denies this user the right Describe"):
        open_log(secured.sasl_address, config).state()


def test_a_forgotten_config_is_hinted_at(secured):
    with pytest.raises(UnavailableError, match="expects TLS"):
        open_log(secured.sasl_address).state()


def test_a_client_certificate_and_an_inline_authority(secured, tmp_path):
    folder = secured.authority.parent
    inline = " \\\n".join(secured.authority.read_text().splitlines())
    config = tmp_path / "client.properties"
    config.write_text(
        f"security.protocol=SSL\nssl.truststore.certificates={inline}\n"
        f"ssl_certfile={folder / 'client.crt'}\nssl_keyfile={folder / 'client.key'}\n"
    )
    log = open_log(f"{secured.tls_address}/{fresh_topic()}", config)
    assert log.prepare(replay=False, keep_seconds=60).partitions == 4


def test_a_killed_broker_loses_nothing_and_a_writer_rides_it_out(secured):
    log = open_log(f"{secured.address}/{fresh_topic()}")
    log.prepare(replay=False, keep_seconds=60)
    writer, reader, claim = log.writer(), log.reader(Cursor(0)), log.claim("plan", "store")
    writer.append([b"before"])
    midway = log.reader(Cursor(0))
    midway.mark()
    assert len(read_to_end(midway)) == 1
    secured.kill()
    with ThreadPoolExecutor() as pool:
        try:
            with pytest.raises(UnavailableError):
                reader.read(1 << 20, 1)
            appended = pool.submit(writer.append, [b"during"] * 50)
        finally:
            secured.start()
        appended.result()
    assert {value for _, value in read_to_end(reader)} == {b"before", b"during"}
    clock_ms = midway.cursor.clock_ms
    midway.mark()
    assert {value for _, value in read_to_end(midway)} == {b"during"}
    assert midway.cursor.clock_ms > clock_ms
    assert log.claim("plan", "rival") == claim
