"""The numpy decoder against kafka-python's own, alone and inside a consumer."""

from contextlib import closing
from types import SimpleNamespace

import pytest
from kafka import KafkaProducer
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder

from hushbeat_schemas.topic import clients, fast_path
from hushbeat_schemas.topic.access import Topic
from hushbeat_schemas.topic.fetching import Fetcher
from hushbeat_schemas.topic.settings import reports_settings
from support.kafka import fresh_topic

T = 1_700_000_000_000
RECORDS = [  # stamp, key, value, headers
    (
        T + (-n) ** 3,
        b"k" * n if n % 2 or n % 7 == 0 else None,
        None if n % 7 == 0 else bytes([n % 256]) * n,
        [("h", b"v" * n)] * (n % 3),
    )
    for n in range(300)
]


def batch(compression=0):
    builder = DefaultRecordBatchBuilder(2, compression, False, -1, -1, -1, 1 << 20)
    for n, record in enumerate(RECORDS):
        builder.append(3 * n, *record)
    return bytes(builder.build())


def test_the_decoder_agrees_with_kafka_pythons():
    data = batch()
    slow = [(r.offset, r.timestamp, r.value or b"") for r in next(MemoryRecords(data))]
    whole = fast_path.decode_batches(data + data[:100], 10)
    offsets, stamps_ms, by_broker, values = whole.records
    assert list(zip(offsets, stamps_ms, values, strict=True)) == slow[4:]
    assert whole.next_offset == 898
    assert not by_broker.any()


def test_compressed_and_damaged_batches_are_left_to_the_library():
    assert fast_path.decode_batches(batch() + batch(compression=1), 0) is None
    assert fast_path.decode_batches(batch()[:-1] + b"!", 0) is None


def test_a_consumer_without_the_hook_is_left_alone():
    changed = SimpleNamespace(_fetcher=SimpleNamespace(PartitionRecords=object))
    for consumer in (object(), changed):
        fast_path.decode_whole_fetches(consumer)
    assert changed._fetcher.PartitionRecords is object


@pytest.mark.parametrize(("hooked", "compression"), [(True, None), (True, "gzip"), (False, None)])
def test_either_way_a_fetch_gives_the_same(broker, monkeypatch, hooked, compression):
    topic = Topic(clients.Cluster((broker.server,), None), fresh_topic())
    topic.create(
        1, reports_settings(replay=True, keep_seconds=0) | {"compression.type": "producer"}
    )
    options = {"compression_type": compression, "linger_ms": 1000, "batch_size": 1 << 19}
    with closing(KafkaProducer(bootstrap_servers=broker.server, **options)) as producer:
        for stamp_ms, key, value, headers in RECORDS:
            producer.send(topic.name, value, key, headers, timestamp_ms=stamp_ms)
    decoded, decode = [], fast_path.decode_batches
    monkeypatch.setattr(
        fast_path, "decode_batches", lambda *given: decoded.append(decode(*given)) or decoded[-1]
    )
    if not hooked:
        monkeypatch.setattr(clients, "decode_whole_fetches", lambda consumer: None)

    stamped, next_offset, _ = Fetcher(topic).fetch(topic.layout(), {0: 10}, 1 << 20)[0]
    expected = [(n, stamp_ms, value or b"") for n, (stamp_ms, _, value, _) in enumerate(RECORDS)]
    found = zip(stamped.offsets, stamped.arrivals_ms, stamped.values, strict=True)
    assert (list(found), next_offset) == (expected[10:], 300)
    assert any(decoded) == (hooked and not compression)
    live = Fetcher(topic, live=True).fetch(topic.layout(), {0: 0}, 1 << 20)[0].stamped
    assert len(live.values) == 300
    assert not live.arrivals_ms.any()
