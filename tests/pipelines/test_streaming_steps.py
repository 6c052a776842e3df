"""The streaming transforms under what a runner may do: wait, reorder, lose, repeat and drain."""

from collections import Counter
from dataclasses import replace

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.direct.direct_runner import BundleBasedDirectRunner
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.test_stream import TestStream as Script
from apache_beam.testing.util import assert_that, equal_to

import hushbeat
from hushbeat_pipelines import metrics, source
from hushbeat_pipelines.checking import check
from hushbeat_pipelines.elements import ChunkReceipt, LogChunk, ReleaseTrigger, SpanSums
from hushbeat_pipelines.releasing import ReleaseNodes
from hushbeat_pipelines.summing import SumDistinct
from hushbeat_pipelines.triggering import TriggerReleases
from hushbeat_transport.log import Cursor, Records
from support.deployments import GRACE, REVISION, SMALL, Deployment
from support.plans import DAY_ONE, EXACT

FIRST_DEADLINE = DAY_ONE + 900 + GRACE


@pytest.fixture
def exact(tmp_path):
    return Deployment(tmp_path, **SMALL, **EXACT)


@pytest.fixture
def job(exact):
    job = hushbeat.open_job(exact.plan, log=exact.folder, store=exact.store, shards=1)
    with job.store:
        yield job


def records(second, *values):
    return Records(0, np.arange(len(values)), np.full(len(values), 1000 * second), list(values))


def cursor(second, shard=0, shards=1):
    return Cursor(0, shard, shards, clock_ms=1000 * second)


def streaming():
    return beam.Pipeline(BundleBasedDirectRunner(), PipelineOptions([], streaming=True))


def when_released(released, at=beam.DoFn.TimestampParam):
    return released.stream, released.until - DAY_ONE, float(at) - DAY_ONE


@pytest.mark.slow
def test_each_revision_is_released_as_the_watermark_passes_its_deadline(exact, job):
    prompt, late = exact.report(), exact.report()
    reads = [
        (DAY_ONE + 901, [prompt]),
        (FIRST_DEADLINE, []),
        (FIRST_DEADLINE + 1, [prompt, late, exact.report(window=1)]),
        (DAY_ONE + 900 + REVISION, []),
    ]
    script, clock = Script(), DAY_ONE
    for number, (second, values) in enumerate(reads):
        chunk = LogChunk(number, [records(second, *values)] if values else [], cursor(second))
        script.add_elements([chunk], event_timestamp=clock).advance_watermark_to(clock := second)
    with streaming() as pipeline:
        chunks = pipeline | script.advance_watermark_to_infinity()
        released = (chunks | hushbeat.PublishReleases(job))["released"] | beam.Map(when_released)
        first, second = (0, 0), (0, 1)
        expected = [(first, 900, 1019.75), (first, 3600, 3719.75), (second, 900, 4499.75)]
        assert_that(released, equal_to(expected))
    assert (exact.counts(revision=0), exact.counts()) == ([1, 1, 0, 0], [2, 1, 0, 0])


@pytest.mark.slow
def test_a_trigger_waits_for_the_watermark_and_so_for_every_sum(exact, job):
    def batches():
        return check(records(FIRST_DEADLINE - 1, exact.report()), job).batches

    script = (
        Script(output_tags=["batches", "triggers"])
        .add_elements([ReleaseTrigger((0, 0), DAY_ONE, DAY_ONE + 900)], "triggers", DAY_ONE)
        .add_elements(batches(), "batches", DAY_ONE)
        .advance_watermark_to_infinity("triggers")
        .advance_watermark_to(FIRST_DEADLINE - 1, "batches")
        .add_elements(batches(), "batches")
        .advance_watermark_to_infinity("batches")
    )
    with streaming() as pipeline:
        inputs = pipeline | script
        (inputs["batches"] | SumDistinct(job), inputs["triggers"]) | ReleaseNodes(job)
    assert exact.counts() == [2]


def drain(job, receipts=(), sums=(), triggers=None):
    """An input's end moves the watermark to the end of time, as a drain does."""
    with beam.Pipeline(FnApiRunner()) as pipeline:

        def given(name, elements, kind):
            return pipeline | name >> beam.Create(elements, reshuffle=False).with_output_types(kind)

        if triggers is None:
            triggers = given("Receipts", receipts, ChunkReceipt) | TriggerReleases(job)
        else:
            triggers = given("Triggers", triggers, ReleaseTrigger)
        (given("Sums", sums, SpanSums), triggers) | ReleaseNodes(job)


def receipt(shard, number, windows, batches=0):
    sent = Counter({((0, 0), DAY_ONE): batches})
    return ChunkReceipt(number, cursor(DAY_ONE + 900 * windows + GRACE, shard, 2), sent)


@pytest.mark.parametrize(
    ("receipts", "windows"),
    [
        ([receipt(0, 0, 3)], 0),
        ([receipt(0, 0, 3), receipt(1, 0, 1), receipt(1, 2, 3)], 1),
        ([receipt(0, 0, 3), receipt(1, 1, 2), receipt(1, 0, 1)], 2),
    ],
    ids=["a silent shard", "a lost receipt", "receipts out of order"],
)
def test_a_drained_job_releases_only_what_every_shard_has_read(exact, job, receipts, windows):
    drain(job, receipts)
    assert len(exact.counts()) == windows


@pytest.mark.parametrize(("numbers", "windows"), [([1, 2], 0), ([0, 2], 1), ([2, 0, 1], 3)])
def test_triggers_are_taken_in_order_with_none_left_out(exact, job, numbers, windows):
    spans = [(DAY_ONE + 900 * n, DAY_ONE + 900 * (n + 1), n) for n in numbers]
    drain(job, triggers=[ReleaseTrigger((0, 0), *span, {}) for span in spans])
    assert len(exact.counts()) == windows


@pytest.mark.parametrize("copies", [0, 2], ids=["lost", "repeated"])
def test_a_batch_that_the_runner_mishandled_stops_the_release(exact, job, copies):
    one = SpanSums((0, 0), np.array([DAY_ONE]), job.aggregator(0).zeros(1, 2), np.array([1]))
    with pytest.raises(Exception, match="The runner lost or repeated reports"):
        drain(job, [receipt(0, 0, 1), receipt(1, 0, 1, batches=1)], [one] * copies)
    assert exact.counts() == []


def test_the_source_does_no_work_that_it_has_not_claimed(exact, job, monkeypatch):
    exact.send(901, b"a bad record")
    monkeypatch.setattr(source, "Follower", lambda *_: pytest.fail("it read the log"))
    finished = source.LogTracker(source.LogRestriction(job.first_cursor(), finished=True))
    before = metrics.outcomes()
    assert list(source.FollowLog(job).process(job.first_cursor(), finished, None)) == []
    assert (metrics.outcomes(), exact.log.rejections()) == (before, [])


def test_a_checkpoint_never_falls_inside_a_read(job):
    start = source.LogRestriction(job.first_cursor())
    tracker, after = source.LogTracker(start), source.LogRestriction(cursor(DAY_ONE), 1)
    assert tracker.try_claim(start.cursor)
    assert tracker.try_split(0) is None
    assert tracker.try_claim(after)
    assert tracker.try_split(0) == (replace(after, finished=True), after)
    assert not tracker.try_claim(after.cursor)
