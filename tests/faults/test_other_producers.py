"""The whole job on what other producers write: transactions, codecs and serializers' prefixes."""

import time
from contextlib import closing

import numpy as np
import pytest
from kafka import KafkaProducer

import hushbeat
from hushbeat_privacy import randomness
from hushbeat_schemas.reports import ReportCodec
from hushbeat_transport.address import open_log
from hushbeat_transport.kafka import clients
from hushbeat_transport.kafka.settings import reports_settings
from hushbeat_transport.log import Cursor
from support.kafka import PREFIXES, create, produce, read_to_end, stored_batches
from support.plans import DAY_ONE
from support.trials import BRIEF, HOUR, Trial

pytestmark = pytest.mark.service

ARRIVAL_MS = (DAY_ONE + HOUR) * 1000


@pytest.fixture(params=["fast", "slow"])
def either_decoder(request, monkeypatch):
    if request.param == "slow":
        monkeypatch.setattr(clients, "decode_whole_fetches", lambda consumer: None)


@pytest.fixture
def topic(kafka_log):
    return kafka_log.rpartition("/")[2]


@pytest.fixture
def trial(broker, kafka_log, topic, tmp_path):
    """On a hand-made replay topic, which keeps each producer's codec."""
    settings = reports_settings(replay=True, keep_seconds=0) | {"compression.type": "producer"}
    create(broker, topic, settings)
    return Trial(tmp_path, kafka_log, plan=BRIEF)


def reports(trial, count):
    """Of the first window."""
    cohorts, symbols = np.zeros(count, np.int64), np.zeros((count, 1), np.uint8)
    codec = ReportCodec.of(trial.lock)
    rows = codec.encode(cohorts, 0, DAY_ONE // HOUR, randomness.nonces(count), symbols)
    return [row.tobytes() for row in rows]


def release(trial):
    """The released number of reports."""
    hushbeat.run(trial.plan, log=trial.log, store=trial.store, since=DAY_ONE, replay=True)
    return trial.counts()["", DAY_ONE]


def transactional(broker, topic):
    producer = KafkaProducer(bootstrap_servers=broker.server, transactional_id=topic)
    producer.init_transactions()
    return closing(producer)


def begin(producer, topic, values, **options):
    producer.begin_transaction()
    for future in [producer.send(topic, value, **options) for value in values]:
        future.get(30)


def test_promise_4_a_report_counts_whatever_becomes_of_its_transaction(
    broker, topic, trial, either_decoder
):
    committed, aborted, undecided = reports(trial, 1), reports(trial, 10), reports(trial, 100)
    with transactional(broker, topic) as producer:
        begin(producer, topic, aborted, timestamp_ms=ARRIVAL_MS)
        producer.abort_transaction()
        begin(producer, topic, committed + aborted[:5], timestamp_ms=ARRIVAL_MS)
        producer.commit_transaction()
        begin(producer, topic, undecided, timestamp_ms=ARRIVAL_MS)
        log = open_log(trial.log)
        log.writer().seal(DAY_ONE + HOUR)
        assert release(trial) == 111
        seen = read_to_end(log.reader(Cursor(0)))
        producer.abort_transaction()
    assert read_to_end(log.reader(Cursor(0))) == seen, "a restarted job would read the same"
    assert log.rejections() == []


def test_an_open_transaction_holds_up_no_clock(broker, kafka_log, topic, either_decoder):
    log = open_log(kafka_log)
    log.prepare(replay=False, keep_seconds=60)
    reader = log.reader(Cursor(0))
    with transactional(broker, topic) as producer:
        begin(producer, topic, [b"report"])
        reader.mark()
        ((arrival_ms, _),) = read_to_end(reader)
        assert reader.cursor.clock_ms >= arrival_ms
        producer.commit_transaction()
    reader.mark()
    assert read_to_end(reader) == []


def test_compressed_and_prefixed_reports_count_and_none_is_rejected(
    broker, topic, trial, either_decoder
):
    for codec, prefix in zip(("gzip", "snappy", "lz4", "zstd"), PREFIXES.values(), strict=True):
        records = [{"value": prefix + r, "timestamp_ms": ARRIVAL_MS} for r in reports(trial, 50)]
        produce(broker, topic, records, compression_type=codec, linger_ms=1000)
    assert {batch.compression_type for batch in stored_batches(broker, topic)} >= {1, 2, 3, 4}
    log = open_log(trial.log)
    log.writer().seal(DAY_ONE + HOUR)
    assert release(trial) == 200
    assert log.rejections() == []


def test_a_job_whose_clock_is_two_hours_fast_releases_the_same(trial, monkeypatch):
    log, true_time = open_log(trial.log), time.time
    log.writer().append([*reports(trial, 3), b"junk"], [ARRIVAL_MS] * 4)
    log.writer().seal(DAY_ONE + HOUR)
    monkeypatch.setattr(time, "time", lambda: true_time() + 2 * HOUR)
    assert release(trial) == 3
    assert len(log.rejections()) == 1
