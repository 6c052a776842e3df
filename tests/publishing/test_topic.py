"""What only a Kafka topic has."""

import time
from contextlib import closing

import pytest

import hushbeat
from hushbeat_core.times import format_time
from hushbeat_releases.chain import Chain
from hushbeat_releases.publishing import lease
from hushbeat_releases.publishing.address import open_target
from hushbeat_releases.publishing.publisher import Publisher
from hushbeat_releases.store import Store
from support.chains import DAY
from support.kafka import admin, create, own_settings, produce
from support.plans import DAY_ONE, make_lock
from support.publishing import (
    Feed,
    decoded,
    every_revision,
    exported,
    history,
    kafka_records,
    key_of,
    published,
)


def topic_of(address):
    return address.rpartition("/")[2]


def test_records_are_keyed_framed_and_stamped_with_their_deadline(broker, kafka_log, tmp_path):
    lock = make_lock(version=2, time__window="1d", cohorts={"region": ["n"], "age": ["=1+1"]})
    feed = Feed.create(tmp_path / "store.db", lock).end_log(DAY_ONE + DAY)
    hushbeat.publish(feed.address, kafka_log, schema_id=100_001)
    record = next(r for r in kafka_records(kafka_log) if key_of(r)[:2] == ("n/=1+1", "mean_bpm"))
    assert key_of(record)[2] == format_time(DAY_ONE)
    assert record.value[:5] == b"\0" + (100_001).to_bytes(4)
    assert record.timestamp == 1000 * (DAY_ONE + DAY + lock.plan.time.grace)
    row = decoded(record.value[5:])
    assert row["dimensions"] == {"region": "n", "age": "=1+1"}
    assert row["fingerprint"] == lock.fingerprint
    assert own_settings(broker, topic_of(kafka_log))["cleanup.policy"] == "compact"
    with pytest.raises(hushbeat.UserError, match="Give --schema-id"):
        hushbeat.publish(feed.address, kafka_log)


@pytest.mark.parametrize(
    ("settings", "refusal"),
    [
        ({}, "cleanup.policy=compact"),
        ({"cleanup.policy": "compact", "message.timestamp.type": "LogAppendTime"}, "CreateTime"),
        ({"cleanup.policy": "compact"}, "no note of"),
    ],
)
def test_a_topic_for_something_else_is_refused(settings, refusal, broker, kafka_log, feed):
    create(broker, topic_of(kafka_log), settings)
    produce(broker, topic_of(kafka_log), [{"key": b"theirs", "value": b"record"}])
    with pytest.raises(hushbeat.UserError, match=refusal):
        hushbeat.publish(feed.until(DAY_ONE + DAY).address, kafka_log)
    assert len(kafka_records(kafka_log)) == 1


def test_a_topic_that_rejects_a_deadline_still_to_come_is_given_its_remedy(
    broker, kafka_log, tmp_path
):
    """The end of a log releases revisions early, and Kafka 4 takes stamps up to an hour ahead."""
    create(broker, topic_of(kafka_log), {"cleanup.policy": "compact"})
    store = Store.create(tmp_path / "s.db", make_lock(time__window="6h", time__revisions=["1d"]))
    store.begin(yesterday := int(time.time()) - DAY)
    Feed(store).end_log(yesterday + DAY)
    with pytest.raises(hushbeat.UserError, match=r"add-config message\.timestamp\.after\.max\.ms"):
        hushbeat.publish(store.address, kafka_log)


def test_a_stalled_publisher_is_replaced_and_its_records_are_not_sent_again(
    broker, kafka_log, feed, monkeypatch
):
    with admin(broker) as client:
        wanted = {"num_partitions": 3, "configs": {"cleanup.policy": "compact"}}
        client.create_topics({topic_of(kafka_log): wanted}, wait_for_metadata=True)
    for name, seconds in {"LEASE": 0.4, "_VALID": 0.2, "_BEAT": 600}.items():
        monkeypatch.setattr(lease, f"{name}_SECONDS", seconds)
    with Chain.open(feed.address) as chain, closing(open_target(kafka_log, chain)) as stalled:
        publisher = Publisher(chain, stalled)
        publisher.round()
        feed.until(DAY_ONE + 2 * DAY)
        with monkeypatch.context() as crash:
            crash.setattr(lease.Lease, "keep", lambda *_: None)
            assert publisher.round()
        hushbeat.publish(feed.until(DAY_ONE + 3 * DAY).address, kafka_log)
        time.sleep(0.2)
        with pytest.raises(hushbeat.UserError, match="Another publisher"):
            publisher.round()
    assert published(kafka_log) == exported(feed.address)
    assert history(kafka_log) == every_revision(feed.address, 2)
