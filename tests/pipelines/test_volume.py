"""The metrics behind the alerts on volume, from the real job."""

import numpy as np
import pytest

import hushbeat
from hushbeat_pipelines import metrics
from hushbeat_pipelines.volume import SpanVolume
from hushbeat_privacy import randomness
from hushbeat_schemas.reports import ReportCodec
from hushbeat_transport.address import open_log
from support.plans import DAY_ONE, make_lock, write_plan


def counted(revision):
    labels = {"question": "heart rate", "revision": str(revision)}
    return [
        metrics.REGISTRY.get_sample_value("hushbeat_span_reports", {**labels, "cohort": cohort})
        for cohort in "ab"
    ]


def test_each_cohorts_newest_window_is_counted_beside_the_plans_volume(tmp_path):
    plan = write_plan(tmp_path / "plan.toml", name="volume", time__revisions=["5m"])
    codec = ReportCodec.of(hushbeat.init(plan, tmp_path / "store.db"))
    log = open_log(str(tmp_path / "log"))
    log.prepare(replay=True, keep_seconds=0)
    writer = log.writer()

    def send(second, cohorts):
        symbols, nonces = np.zeros((len(cohorts), 1), np.uint8), randomness.nonces(len(cohorts))
        record = codec.encode(np.array(cohorts), 0, DAY_ONE // 900, nonces, symbols).tobytes()
        writer.append([record, record], [1000 * (DAY_ONE + second)] * 2)

    def run(second):
        writer.mark(1000 * (DAY_ONE + second))
        hushbeat.run(plan, log=log.address, store=tmp_path / "store.db", until=DAY_ONE + second)

    send(901, [0] * 3 + [1] * 100)
    send(1100, [0] * 7)
    run(1300)
    assert (counted(0), counted(1)) == ([3, 100], [7, 0])
    run(2000)
    assert (counted(0), counted(1)) == ([0, 0], [7, 0])
    labels = {"question": "heart rate"}
    expected = metrics.REGISTRY.get_sample_value("hushbeat_span_reports_expected", labels)
    assert expected == pytest.approx(1_000_000 / 96)


def test_shards_add_up_and_a_span_counted_again_does_not():
    volume, lock = SpanVolume(), make_lock()
    for span, shard, cohorts in [(900, 0, [0]), (900, 1, [0, 1]), (900, 1, [0, 1]), (0, 2, [1])]:
        volume.count(lock, (0, 0), span, shard, np.array(cohorts))
    (gauge,) = volume.collect()
    assert [sample.value for sample in gauge.samples] == [2, 1]
