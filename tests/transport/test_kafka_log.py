"""What only a topic has: settings, partitions, retention, other producers and stored batches."""

import gc
import logging
import re
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_schemas.avro_codec import encode
from hushbeat_schemas.v1.log_records import WatermarkRecord
from hushbeat_transport.address import open_log
from hushbeat_transport.kafka.clients import Cluster
from hushbeat_transport.log import END_OF_TIME_MS, Cursor, DataLostError, Rejection
from support.kafka import (
    admin,
    create,
    install_scripts,
    own_settings,
    produce,
    read_to_end,
    stored_batches,
)

T = 1_700_000_000_000


@pytest.fixture
def log(kafka_log):
    return open_log(kafka_log)


@pytest.fixture
def live(log):
    log.prepare(replay=False, keep_seconds=60)
    return log


@pytest.fixture
def topic(kafka_log):
    return kafka_log.rpartition("/")[2]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def add_partitions(broker, log, topic, total):
    with admin(broker) as client:
        client.create_partitions({topic: total})
    eventually(lambda: log.state().partitions == total)


def traces_of_the_sender(broker, topic):
    batches = stored_batches(broker, topic)
    assert batches
    traces = set()
    for batch in batches:
        if (batch.producer_id, batch.producer_epoch, batch.base_sequence) != (-1, -1, -1):
            traces.add("producer id")
        batch._header_data = (*batch._header_data[:5], 0, *batch._header_data[6:])  # CreateTime
        for record in batch:
            traces |= {"timestamp"} if record.timestamp else set()
            traces |= {"key"} if record.key is not None or record.headers else set()
    return traces


def test_promise_1_nothing_stored_follows_a_device(broker, live, topic):
    for _ in range(3):
        live.writer().append([b"report"] * 20)
    assert traces_of_the_sender(broker, topic) == set()


def test_promise_1_is_broken_by_a_default_producer(broker, live, topic):
    produce(broker, topic, [{"value": b"report"}])
    assert traces_of_the_sender(broker, topic) == {"producer id", "timestamp"}
    produce(broker, topic, [{"value": b"report", "key": b"device 7"}])
    assert "key" in traces_of_the_sender(broker, topic)


def test_promise_1_partitions_follow_neither_a_device_nor_the_order(live):
    """Each count is Binomial(about 2,000, 1/4): 150 off is over 7σ, a false alarm below 1e-11.

    A keyed choice would agree 2,000 times in the first count, a sticky one nearly as often in
    the second, and round robin never.
    """
    for turn in b"ab":
        live.writer().append([b"%c%d" % (turn, device) for device in range(2000)])
    reader, where = live.reader(Cursor(0)), {}
    while reader.lag():
        where |= {v: r.partition for r in reader.read(1 << 20, 5) for v in r.values}
    same_device = sum(where[b"a%d" % n] == where[b"b%d" % n] for n in range(2000))
    next_device = sum(where[b"a%d" % n] == where[b"a%d" % (n + 1)] for n in range(1999))
    assert abs(same_device - 500) < 150
    assert abs(next_device - 500) < 150


def test_no_payload_reaches_even_a_debug_log(live, caplog):
    with caplog.at_level(logging.DEBUG):
        live.writer().append([b"private"])
        assert len(read_to_end(live.reader(Cursor(0)))) == 1
    assert "private" not in caplog.text
    assert not [record for record in caplog.records if record.name.startswith("kafka")]


def test_another_client_in_the_process_is_still_heard(broker, live, topic, caplog, monkeypatch):
    """Even one with our client id, and after a producer of ours has been collected."""
    gc.collect()  # the plain producers of other tests switch this logger off
    monkeypatch.setattr("kafka.producer.kafka.log", logging.getLogger("kafka.producer.kafka"))
    Cluster((broker.server,), None).producer(resend=False).__del__()
    with caplog.at_level(logging.DEBUG):
        live.writer().append([b"private"])
        with closing(KafkaProducer(bootstrap_servers=broker.server, client_id="hushbeat")) as other:
            other.send(topic, b"theirs").get(30)
            heard = {(r.name, r.thread == threading.get_ident()) for r in caplog.records}
    assert heard >= {("kafka.producer.kafka", True), ("kafka.producer.sender", False)}
    assert "theirs" in caplog.text
    assert "private" not in caplog.text


def test_the_broker_is_told_the_configured_client_id(tmp_path):
    (tmp_path / "client.properties").write_text("client.id=ward-7")
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        log = open_log(
            f"kafka://127.0.0.1:{server.getsockname()[1]}", tmp_path / "client.properties"
        )
        pool.submit(log.state)
        with server.accept()[0] as connection:
            assert b"\x00\x06ward-7" in connection.recv(4096)
        server.close()


def test_other_producers_and_consumers_agree_with_ours(broker, live, topic):
    records = [
        {"value": None, "key": b"k" * 100},
        {"value": b"x" * 300, "headers": [("h", b"v")], "timestamp_ms": 5},
        {"value": b"plain"},
    ]
    produce(broker, topic, records, compression_type="gzip")
    live.writer().append([b"ours"] * 5)
    ours = read_to_end(live.reader(Cursor(0)))
    options = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 30_000}
    with closing(KafkaConsumer(topic, bootstrap_servers=broker.server, **options)) as consumer:
        theirs = [next(consumer) for _ in range(8)]
    assert sorted(ours) == sorted((record.timestamp, record.value or b"") for record in theirs)


def test_a_default_topic_is_refused_with_a_command_that_mends_it(broker, log, topic, tmp_path):
    create(broker, topic, {})
    with pytest.raises(UserError, match=r"replay log.*retention\.ms=-1"):
        log.prepare(replay=True, keep_seconds=60)
    with pytest.raises(UserError, match="wrongly configured for a live log") as caught:
        log.state()
    arguments = str(caught.value).partition("kafka-configs.sh ")[2].split()
    install_scripts(tmp_path)
    subprocess.run([tmp_path / "kafka-configs.sh", *arguments], check=True)
    assert not log.prepare(replay=False, keep_seconds=60).replay


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("cleanup.policy", "compact", "delete"),
        ("unclean.leader.election.enable", "true", "false"),
        ("retention.ms", "59999", "604800000"),
    ],
)
def test_settings_that_lose_reports_are_refused(broker, log, topic, name, value, remedy):
    create(broker, topic, {"message.timestamp.type": "LogAppendTime", name: value})
    with pytest.raises(UserError, match=re.escape(f"--add-config {name}={remedy}")):
        log.prepare(replay=False, keep_seconds=60)


def test_claims_that_could_expire_are_refused(broker, live, topic):
    create(broker, f"{topic}.claims", {})
    with pytest.raises(UserError, match=r"cleanup\.policy=compact"):
        live.claim("plan", "store")


def test_topics_are_created_with_room_and_bounds(broker, log, topic):
    assert log.prepare(replay=False, keep_seconds=10**6).partitions == 4
    log.set_aside([Rejection("foreign", 0, 0, 0, 1, T)])
    log.claim("plan", "store")
    reports, rejected, claims = (
        own_settings(broker, topic + suffix) for suffix in ("", ".rejected", ".claims")
    )
    assert reports["retention.ms"] == str(2 * 10**9)
    assert int(rejected["retention.bytes"]) > 0
    for settings in (reports, rejected, claims):
        assert (settings["segment.ms"], settings["min.insync.replicas"]) == ("86400000", "1")


@pytest.mark.parametrize("hours", [2, -2])
def test_a_wrong_clock_still_marks_claims_and_sets_aside(broker, live, topic, monkeypatch, hours):
    limits = {f"message.timestamp.{side}.max.ms": "60000" for side in ("before", "after")}
    create(broker, f"{topic}.claims", {"cleanup.policy": "compact", **limits})
    create(broker, f"{topic}.rejected", limits)
    true_time, true_ns = time.time, time.time_ns
    monkeypatch.setattr(time, "time", lambda: true_time() + hours * 3600)
    monkeypatch.setattr(time, "time_ns", lambda: true_ns() + hours * 3600 * 10**9)
    reader, letter = live.reader(Cursor(0)), Rejection("foreign", 0, 0, 0, 1, T)
    reader.mark()
    read_to_end(reader)
    assert abs(reader.cursor.clock_ms / 1000 - true_time()) < 600
    live.claim("plan", "store")
    live.note_released("plan", 60)
    assert live.claim("plan", "rival").released_until == 60
    live.set_aside([letter])
    assert live.rejections() == [letter]


def test_a_rival_claim_loses_whatever_compaction_keeps(broker, live, topic):
    first = live.claim("plan", "first")
    rival = {"magic": b"C\x01", "fingerprint": "plan", "log_id": "other", "store_id": "second"}
    value = encode("claim", {**rival, "released_until": 99})
    produce(broker, f"{topic}.claims", [{"key": b"claim/plan/1", "value": value}])
    assert live.claim("plan", "second") == first
    for until in (10, 20, 15, 20):
        live.note_released("plan", until)
    keys = [r.key for batch in stored_batches(broker, f"{topic}.claims") for r in batch]
    assert keys[2:] == [b"released/plan"] * 2
    assert keys.count(keys[0]) == 1


def test_the_clock_waits_for_a_new_partition(broker, live, topic):
    reader = live.reader(Cursor(0))
    reader.mark()
    read_to_end(reader)
    clock_ms = reader.cursor.clock_ms
    time.sleep(0.01)
    reader.mark()
    add_partitions(broker, live, topic, 6)
    live.writer().append([b"report"] * 200)
    assert len(read_to_end(reader)) == 200
    assert reader.cursor.clock_ms == clock_ms
    reader.mark()
    read_to_end(reader)
    assert reader.cursor.clock_ms > clock_ms
    assert set(reader.cursor.positions) == set(range(6))


@pytest.mark.parametrize("reader_shards", [1, 5])
def test_a_partition_added_after_the_seal_holds_nothing_up(broker, log, topic, reader_shards):
    log.prepare(replay=True, keep_seconds=0)
    log.writer().seal(T // 1000)
    add_partitions(broker, log, topic, 5)
    reader = log.reader(Cursor(0, reader_shards - 1, reader_shards))
    assert reader.read(1 << 20, 600) == []
    assert (reader.cursor.clock_ms, reader.cursor.sealed_until) == (END_OF_TIME_MS, T // 1000)


def test_a_writer_that_died_while_sealing_has_sealed(broker, log, topic):
    log.prepare(replay=True, keep_seconds=0)
    log.writer().append([b"report"] * 50, [T] * 50)
    seal = {
        "value": WatermarkRecord(T, end_of_log=True).encode(),
        "timestamp_ms": END_OF_TIME_MS,
        "partition": 2,
    }
    produce(broker, topic, [seal])
    reader = log.reader(Cursor(0))
    assert len(read_to_end(reader)) == 50
    assert reader.cursor.sealed_until == log.state().sealed_until == T // 1000


def test_retention_is_noticed_at_the_start_and_midway(broker, log, topic):
    log.prepare(replay=True, keep_seconds=0)
    writer, midway = log.writer(), log.reader(Cursor(0))
    writer.mark(T)
    read_to_end(midway)
    for step in (10, 20, 30):
        writer.mark(T + step)
    with admin(broker) as client:
        client.delete_records({TopicPartition(topic, 1): 2})
    for reader in (midway, log.reader(Cursor(T + 20))):
        with pytest.raises(DataLostError) as caught:
            reader.read(1 << 20, 5)
        assert caught.value.whole_from_ms == T + 21
    assert midway.cursor.clock_ms == T
    later = log.reader(Cursor(T + 21))
    read_to_end(later)
    assert later.cursor.clock_ms == T + 30
    with admin(broker) as client:
        client.delete_records({TopicPartition(topic, 1): 4})
    with pytest.raises(DataLostError):
        log.reader(Cursor(T + 21)).read(1 << 20, 5)


def test_a_topic_made_again_is_not_the_same_log(broker, live, topic):
    reader, first = live.reader(Cursor(0)), live.claim("plan", "first")
    with admin(broker) as client:
        client.delete_topics([f"{topic}.claims", topic])
        eventually(lambda: topic not in client.list_topics())
    live.prepare(replay=False, keep_seconds=60)
    with pytest.raises(DataLostError):
        reader.read(1 << 20, 5)
    assert live.claim("plan", "second").log_id != first.log_id


def test_a_live_topic_that_stops_stamping_is_noticed(broker, live, topic):
    writer = live.writer()
    with admin(broker) as client:
        client.alter_configs(
            [ConfigResource("topic", topic, {"message.timestamp.type": "CreateTime"})]
        )
    with pytest.raises(UserError, match="no longer stamps"):
        eventually(lambda: writer.append([b"report"]))


def test_a_process_that_closes_nothing_exits_in_silence(live):
    script = """if True:
        import sys
        from hushbeat_transport.address import open_log
        from hushbeat_transport.log import Cursor

        log = open_log(sys.argv[1])
        log.writer().append([b"report"])
        reader = log.reader(Cursor(0))
        reader.mark()
        reader.read(1 << 20, 5)
        reader.read(1 << 20, 0.01)
    """
    command = [sys.executable, "-c", script, live.address]
    done = subprocess.run(command, capture_output=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_refused_record_is_an_error(live):
    with pytest.raises(UserError, match="too large"):
        live.writer().append([b"fine", bytes(2_000_000)])


@pytest.mark.parametrize("silent", [False, True])
@pytest.mark.slow
def test_an_unreachable_broker_is_explained(silent, tmp_path):
    config = tmp_path / "client.properties"  # the library sets no limit on a TLS handshake
    config.write_text("security.protocol=SSL")
    before = set(threading.enumerate())
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if silent:
            port.listen()
        cause = "timed out" if silent else "refused"
        with pytest.raises(UnavailableError, match=f"{cause}.*hushbeat broker"):
            open_log(f"kafka://127.0.0.1:{port.getsockname()[1]}", config).state()
    assert set(threading.enumerate()) <= before


def test_one_dead_server_in_the_address_is_passed_over(broker, live, topic):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        log = open_log(f"kafka://127.0.0.1:{port.getsockname()[1]},{broker.server}/{topic}")
        log.writer().append([b"report"])
        assert len(read_to_end(log.reader(Cursor(0)))) == 1
