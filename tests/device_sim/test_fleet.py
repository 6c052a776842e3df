import random
from types import SimpleNamespace

import numpy as np
import pytest

from hushbeat import Device
from hushbeat_core.times import DAY
from hushbeat_device_sim.damage import damaged
from hushbeat_device_sim.delivery import Courier, Network
from hushbeat_device_sim.fleet import Fleet
from hushbeat_device_sim.observing import observe
from hushbeat_device_sim.people import populate
from hushbeat_device_sim.truth import Truth
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_schemas.reports import ReportCodec
from hushbeat_transport.log import END_OF_TIME_MS
from support.plans import DAY_ONE, make_lock
from support.statistics import fits

QUARTERS = np.array([55.0, np.nan, 112.5, 230.0])  # each hour's four windows


class Steady:
    """Everyone has the same heart rates."""

    cohort_of_profile = np.zeros(1, np.int64)

    def __init__(self, devices):
        self.profile_of_device = np.zeros(devices, np.int32)

    def minutes(self, first, count, signal):
        return QUARTERS[np.arange(first, first + count) // 15 % 4][None].astype(np.float32)

    def attributes(self, time):
        return {}

    def active(self, time):
        return np.ones(len(self.profile_of_device), bool)


def run_fleet(lock, people, seconds):
    fleet = Fleet(lock, people)
    windows = range(DAY_ONE, DAY_ONE + seconds, lock.plan.time.window)
    return [answers for start in windows for answers in fleet.close_window(start)]


@pytest.mark.slow
def test_the_fleet_and_the_device_have_one_output_distribution(tmp_path):
    lock, periods = make_lock(time__period="1h", time__revisions=["100d"]), 1500
    question = lock.questions[0]
    device = Device(lock, "a", tmp_path / "ledger", max_epsilon_per_day=96, since=DAY_ONE)
    for window in range(4 * periods):
        device.record(DAY_ONE + 900 * window, QUARTERS[window % 4])
    from_device = np.array([list(r) for r in device.reports(DAY_ONE + 3600 * periods)], np.uint8)
    from_fleet = np.vstack([answers.reports for answers in run_fleet(lock, Steady(100_000), 3600)])

    def chances(bpm):
        inputs = question.grid.rounding(bpm.clip(40, 200))
        return (inputs @ question.encoding.table.probabilities).ravel() / 4

    assert (len(from_device), len(from_fleet)) == (periods, 100_000)
    for rows in (from_device, from_fleet):
        fields = ReportCodec.of(lock).fields(rows)
        window, symbol = fields.windows % 4, fields.payloads[:, 0]
        counts = np.bincount(
            window * question.aggregator.features.alphabet[0] + symbol,
            None,
            4 * question.aggregator.features.alphabet[0],
        )
        assert fits(counts, chances(QUARTERS))
        assert not fits(counts, chances(QUARTERS + 25))


@pytest.mark.parametrize("reports", [1, 5, 96])
def test_each_device_sends_its_number_of_reports_a_period(reports):
    answers = run_fleet(make_lock(device__reports_per_period=reports), Steady(300), DAY)
    assert (np.bincount(np.concatenate([a.devices for a in answers])) == reports).all()


def test_the_fleet_stops_at_the_lifetime_cap():
    lock = make_lock(time__period="1h", device__lifetime_epsilon=9.0)
    assert sum(len(a.reports) for a in run_fleet(lock, Steady(50), 4 * 3600)) == 100


@pytest.mark.slow
def test_a_seed_fixes_the_people_and_nothing_else():
    lock = make_lock(time__period="30m")

    def run():
        random.seed(1)
        np.random.seed(1)  # noqa: NPY002
        people = populate(("a", "b"), 2000, start=DAY_ONE, seed=1)
        return run_fleet(lock, people, 900)[0]

    first, second = run(), run()
    np.testing.assert_array_equal(first.observations, second.observations)
    assert set(first.devices) != set(second.devices)
    nonces = ReportCodec.of(lock).fields(np.vstack([first.reports, second.reports])).nonces
    assert len(np.unique(nonces, axis=0)) == len(nonces)


def test_a_window_weighs_minutes_by_their_overlap():
    def mean(start, end):
        observed = observe(Steady(1), [HEART_RATE], DAY_ONE + start, DAY_ONE + end)
        return Measurement(signal=HEART_RATE).observe(observed)[0]

    assert mean(44 * 60 + 30, 46 * 60) == pytest.approx((112.5 + 2 * 230) / 3)
    assert np.isnan(mean(900, 902))


def test_the_truth_is_over_all_devices_and_clipped():
    fleet = Fleet(make_lock(), Steady(1000))
    (answers,) = fleet.close_window(DAY_ONE + 2700)
    values = {(row.cohort, row.statistic): row.value for row in Truth(fleet).rows(answers)}
    assert values["a", "mean_bpm"] == values["", "mean_bpm"] == 200
    assert np.isnan(values["b", "mean_bpm"])
    assert (values["a", "reports"], values["b", "reports"]) == (len(answers.reports), 0)


@pytest.mark.parametrize("pack", [1, 50])
def test_the_network_delays_repeats_and_damages_as_asked(pack):
    lock = make_lock(time__period="15m")
    (answers,) = run_fleet(lock, Steady(20_000), 900)
    courier = Courier(lock, Network(late=0.2, duplicates=0.1, corrupt=0.01, pack=pack))
    courier.post(answers.reports, DAY_ONE, np.zeros(20_000))
    values, arrivals = courier.collect(END_OF_TIME_MS)
    assert arrivals == sorted(arrivals)
    unpacked, first = ReportCodec.of(lock).unpack(values), {}
    sent = {row.tobytes() for row in answers.reports}
    delivered = [
        (arrivals[i], row.tobytes()) for i, row in zip(unpacked.records, unpacked.rows, strict=True)
    ]
    good = sorted(pair for pair in delivered if pair[1] in sent)
    for arrival, report in good:
        first.setdefault(report, arrival / 1000 - DAY_ONE)
    late = sum(delay >= 120 for delay in first.values())
    broken = len(unpacked.fragments) + len(delivered) - len(good)
    assert first.keys() == sent
    for count, share in ((late, 0.2), (len(good) - 20_000, 0.1), (broken, 0.011)):
        assert fits([count, 20_000 - count], [share, 1 - share])
    # A report is at most a day late, and its pack then waits for others until the next deadline.
    assert max(first.values()) <= (DAY if pack == 1 else DAY + lock.plan.time.grace)


@pytest.mark.parametrize("size", [1, 63, 64, 127])
def test_an_oversized_copy_is_set_aside_as_one_whatever_the_payloads_size(size):
    lock = SimpleNamespace(fingerprint="ab" * 8, payload_bytes=size)
    codec, zeros = ReportCodec.of(lock), np.zeros((1, 16), np.uint8)
    report = codec.encode(np.zeros(1, np.int64), 0, 7, zeros, zeros[:, :1]).tobytes()
    copy = damaged(report, "oversized", lock, np.random.default_rng())
    assert [fragment.reason for fragment in codec.unpack([copy]).fragments] == ["oversized"]
