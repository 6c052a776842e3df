"""A store that grows as under a job, and each kind of target read back as its users read it."""

import io
import json
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from functools import lru_cache
from pathlib import Path

import fastavro
import numpy as np
import psycopg
import pyarrow.parquet as pq
from kafka import KafkaConsumer, TopicPartition

import hushbeat
from hushbeat_core.times import format_time
from hushbeat_privacy.deadlines import release_series
from hushbeat_releases.rows import SCHEMA
from hushbeat_releases.store import Level, Store
from hushbeat_schemas.avro_codec import load_schema
from support.chains import _symbol_shares, steady
from support.kafka import create, fresh_topic
from support.plans import DAY_ONE

HOSTILE = ["=1+1", "a/b", "'; drop table releases; --", '../"é %s :x']
COLUMNS = ", ".join(SCHEMA.names)


class Feed:
    """Releases what is due. A seed gives the same nodes, in whatever pieces they are written."""

    def __init__(self, store, bpm=steady, seed=1):
        self.store, self.address, self._bpm, self._seed = store, store.address, bpm, seed
        self._levels = lru_cache(maxsize=32)(self._draw)

    @classmethod
    def create(cls, address, lock, **options):
        store = Store.create(address, lock)
        store.begin(DAY_ONE)
        return cls(store, **options)

    def until(self, clock, only=None):
        """All that has its deadline by then, or that of one series."""
        for key, series in release_series(self.store.lock).items():
            if only in (None, key):
                self._write(key, series.closed_until(clock))
        return self

    def end_log(self, end):
        for key, series in release_series(self.store.lock).items():
            self._write(key, end - end % series.span_seconds)
        return self

    def _write(self, key, stop):
        now, plan_time = self.store.progress(), self.store.lock.plan.time
        start, stop = now.next_span[key], min(stop, now.stop or stop)
        while start < stop:
            period = plan_time.period_start(start)
            end = min(stop, period + plan_time.period)
            start = self.store.write(key, start, end, self._levels(*key, period))

    def _draw(self, number, revision, period):
        lock = self.store.lock
        random = np.random.default_rng([self._seed, number, revision, period])
        question, span = lock.questions[number], lock.span_seconds(number)
        starts = range(period, period + lock.plan.time.period, span)
        means = np.array([[self._bpm(one, at) for one in lock.plan.cohorts] for at in starts])
        distinct, places = np.unique(means, return_inverse=True)
        shares = np.array([_symbol_shares(question, mean) for mean in distinct])[places]
        devices = 10_000 if revision else 200_000
        reports = random.binomial(devices, lock.plan.sampling_rate(number), means.shape)
        leaves = random.multinomial(reports, shares) @ question.encoding.feature_matrix
        nodes = lock.strategy_of(number).nodes(leaves.reshape(len(starts), -1).astype(np.int64), 0)
        scales = lock.noise_scales[number]
        return [
            Level(level, period + due * span, random.normal(sums, scales[level]).round())
            for level, due, sums in nodes
        ]


def _plain(row):
    return tuple(format_time(x.timestamp()) if isinstance(x, datetime) else x for x in row)


def in_order(rows):
    return sorted(map(_plain, rows), key=lambda row: (*row[:4], *row[7:9]))


def exported(stores, **options):
    rows = hushbeat.read_releases(stores, **options).to_pylist()
    return in_order(row.values() for row in rows)


def query(target, statement):
    if target.startswith("sqlite:///"):
        connection = sqlite3.connect(target.removeprefix("sqlite:///"))
    else:
        connection = psycopg.connect(target)
    with closing(connection):
        return [_plain(row) for row in connection.execute(statement).fetchall()]


def uncompacted_topic(broker):
    """Records are stamped with past deadlines, so the broker would soon drop older revisions."""
    topic, century_ms = fresh_topic(), 100 * 365 * 86_400_000
    create(broker, topic, {"cleanup.policy": "compact", "min.compaction.lag.ms": str(century_ms)})
    return f"{broker.address}/{topic}"


def kafka_records(target):
    """Every record, as a consumer with the default settings gets them."""
    server, topic = target.removeprefix("kafka://").split("/")
    with closing(KafkaConsumer(bootstrap_servers=server, max_poll_records=100_000)) as consumer:
        partitions = [TopicPartition(topic, p) for p in consumer.partitions_for_topic(topic)]
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        ends, records, deadline = consumer.end_offsets(partitions), [], time.monotonic() + 120
        while any(consumer.position(p) < ends[p] for p in partitions):
            assert time.monotonic() < deadline
            records += [one for some in consumer.poll(200).values() for one in some]
    return records


def decoded(value):
    return fastavro.schemaless_reader(io.BytesIO(value), load_schema("release"))


def row_of(value):
    return tuple(map(decoded(value).get, SCHEMA.names))


def published(target):
    """The rows at their newest revision: of a topic, those that compaction would keep."""
    if target.startswith("kafka://"):
        newest = {record.key: record.value for record in kafka_records(target)}
        return in_order(map(row_of, newest.values()))
    if "://" in target:
        return in_order(query(target, f"SELECT {COLUMNS} FROM releases"))
    if not any(Path(target).glob("*/*.parquet")):
        return []
    return in_order(row.values() for row in pq.read_table(target, columns=SCHEMA.names).to_pylist())


def history(target):
    """Every record of a topic, or every row of the history, without `final`."""
    if target.startswith("kafka://"):
        rows = [row_of(record.value) for record in kafka_records(target)]
    else:
        rows = query(target, f"SELECT {COLUMNS} FROM release_history")
    return [row[:-1] for row in in_order(rows)]


def every_revision(stores, revisions):
    return [
        row[:-1]
        for row in in_order(
            row
            for revision in range(revisions + 1)
            for row in exported(stores, revision=revision)
            if row[7] == revision
        )
    ]


def published_flags(target):
    return sorted(
        query(target, "SELECT cohort, statistic, window_start, window_end, change FROM flags")
    )


def listed_flags(stores):
    return sorted(tuple(flag.values()) for flag in hushbeat.read_flags(stores)["flags"])


def key_of(record):
    return tuple(json.loads(record.key))
