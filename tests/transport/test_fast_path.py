"""The numpy decoder against kafka-python's own, alone and inside a consumer."""

from types import SimpleNamespace

import pytest
from kafka.consumer.fetcher import Fetcher as LibraryFetcher
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder

from hushbeat_transport.kafka import clients, fast_path
from hushbeat_transport.kafka.access import Topic
from hushbeat_transport.kafka.fetching import Fetcher
from support.kafka import create, fresh_topic, produce, stored_batches

CODECS = [None, "gzip", "snappy", "lz4", "zstd"]  # by their number in a batch's flags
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


def batch(compression=0, base_offset=0):
    builder = DefaultRecordBatchBuilder(2, compression, False, -1, -1, -1, 1 << 20)
    for n, record in enumerate(RECORDS):
        builder.append(3 * n, *record)
    return base_offset.to_bytes(8) + bytes(builder.build())[8:]


def test_the_decoder_agrees_with_kafka_pythons():
    data = b"".join(batch(codec, 1000 * n) for n, codec in enumerate([0, 1, 2, 0, 3, 4]))
    slow = [(r.offset, r.timestamp, r.value or b"") for part in MemoryRecords(data) for r in part]
    whole = fast_path.decode_batches(data + data[:100], 10)
    offsets, stamps_ms, by_broker, values = whole.records
    assert list(zip(offsets, stamps_ms, values, strict=True)) == slow[4:]
    assert whole.next_offset == 5898
    assert not by_broker.any()


def test_damaged_batches_are_left_to_the_library():
    assert fast_path.decode_batches(batch()[:-1] + b"!", 0) is None


def test_a_fetch_that_unpacks_to_too_much_is_taken_in_parts(monkeypatch):
    monkeypatch.setattr(fast_path, "_MAX_UNPACKED_BYTES", 1000)
    whole = fast_path.decode_batches(batch(4) + batch(4, 1000), 0)
    assert (len(whole.records.values), whole.next_offset) == (300, 898)


class Renamed(LibraryFetcher.PartitionRecords):
    """A version whose fetcher lacks an attribute that the hook reads."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.first_offset = vars(self).pop("fetch_offset")


@pytest.mark.parametrize("library", [object, Renamed])
def test_a_version_that_the_hook_does_not_fit_is_left_alone(library, caplog):
    changed = SimpleNamespace(_fetcher=SimpleNamespace(PartitionRecords=library))
    for consumer in (object(), changed):
        fast_path.decode_whole_fetches(consumer)
    assert changed._fetcher.PartitionRecords is library
    assert "slower" in caplog.text


class Bypassing(LibraryFetcher.PartitionRecords):
    """A working version that no longer calls the method that the hook replaces."""

    def __init__(self, *arguments, **options):
        self._unpack_records = super()._unpack_records
        super().__init__(*arguments, **options)


@pytest.mark.parametrize("hooked", [True, False], ids=["fast", "slow"])
@pytest.mark.parametrize(
    ("codec", "by"), [(None, None), *((c, by) for c in CODECS[1:] for by in ("producer", "broker"))]
)
def test_every_codec_reads_the_same_either_way(broker, monkeypatch, hooked, codec, by):
    """The broker compresses as Java's producer does, with other framing than kafka-python's."""
    topic = Topic(clients.Cluster((broker.server,), None), fresh_topic())
    stored = codec if by == "broker" else "producer"
    create(broker, topic.name, {"compression.type": stored, "retention.ms": "-1"})
    records = [
        dict(zip(("timestamp_ms", "key", "value", "headers"), r, strict=True)) for r in RECORDS
    ]
    sent = codec if by == "producer" else None
    produce(broker, topic.name, records, compression_type=sent, linger_ms=1000, batch_size=1 << 19)
    assert codec in {CODECS[part.compression_type] for part in stored_batches(broker, topic.name)}
    if not hooked:
        monkeypatch.setattr(LibraryFetcher, "PartitionRecords", Bypassing)
    decoded, decode = [], fast_path.decode_batches
    monkeypatch.setattr(
        fast_path, "decode_batches", lambda *given: decoded.append(decode(*given)) or decoded[-1]
    )

    stamped, next_offset, _ = Fetcher(topic).fetch(topic.layout(), {0: 10}, 1 << 20)[0]
    expected = [(n, stamp_ms, value or b"") for n, (stamp_ms, _, value, _) in enumerate(RECORDS)]
    found = zip(stamped.offsets, stamped.arrivals_ms, stamped.values, strict=True)
    assert (list(found), next_offset) == (expected[10:], 300)
    assert any(whole and whole.next_offset == 300 for whole in decoded) == hooked
    live = Fetcher(topic, live=True).fetch(topic.layout(), {0: 0}, 1 << 20)[0].stamped
    assert len(live.values) == 300
    assert not live.arrivals_ms.any()
