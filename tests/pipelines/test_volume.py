"""The metrics behind the alerts on volume, from the real job."""

import numpy as np
import pytest

import hushbeat
from hushbeat_pipelines import metrics
from hushbeat_pipelines.volume import SpanVolume
from hushbeat_privacy import randomness
from hushbeat_schemas.reports import ReportCodec
from hushbeat_transport.address import open_log
from support.plans import DAILY, DAY_ONE, make_lock, write_plan


def counted(revision):
    labels = {"question": "heart rate", "revision": str(revision)}
    return [
        metrics.REGISTRY.get_sample_value("hushbeat_span_reports", {**labels, "cohort": cohort})
        for cohort in "ab"
    ]


@pytest.mark.slow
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
    gauge, _ = volume.collect()
    assert [sample.value for sample in gauge.samples] == [2, 1]


def volume_of(lock, counts):
    volume = SpanVolume()
    volume.count(lock, (0, 0), DAY_ONE, 0, np.repeat(np.arange(len(counts)), counts))
    return [{s.labels["cohort"]: s.value for s in gauge.samples} for gauge in volume.collect()]


def test_a_cell_is_held_to_its_own_share():
    lock = make_lock(**DAILY, expected_devices=30_000)
    usual = np.round(10_000 * lock.plan.cells.shares).astype(int)
    by_cell, over = volume_of(lock, usual)
    assert (by_cell["north/old"], by_cell["islands/old"], over) == (3000, 50, {})
    assert volume_of(lock, 10 * usual)[1] == {}, "a larger fleet is another alert's matter"
    assert volume_of(lock, usual + 400)[1].keys() == {"islands/young", "islands/old"}


@pytest.mark.parametrize(
    ("cohorts", "label", "labels"),
    [
        ({"region": [f"r{n}" for n in range(500)], "age": list("abc")}, "r0/*", 500),
        ({"region": [f"r{n}" for n in range(1500)]}, "", 1),
    ],
)
def test_very_many_cells_are_counted_by_roll_up_and_only_the_worst_are_named(
    cohorts, label, labels
):
    lock = make_lock(**{**DAILY, "cohorts": cohorts}, expected_devices=45_000)
    counts = np.full(1500, 10)
    counts[:30] = 200 - np.arange(30)
    by_label, over = volume_of(lock, counts)
    assert label in by_label
    assert (len(by_label), sum(by_label.values())) == (labels, counts.sum())
    assert list(over) == list(lock.plan.cohorts[:10])
