"""A sum of two shares modulo a prime, added here alone, with no edit to the job or the store.

Each aggregator runs the ordinary job on its own log and store. Nothing proves that a share is of
an honest report, so this shows where a trust model goes, and is not one to deploy.
"""

import secrets
from dataclasses import dataclass

import numpy as np
import pytest

import hushbeat
from hushbeat_device.answers import make_reports
from hushbeat_privacy.local.symbols import SymbolAggregator
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.questions.heart_rate import HeartRateSpec
from hushbeat_privacy.questions.number import Number, NumberClient
from hushbeat_privacy.release.noise import add_noise
from hushbeat_privacy.roles import Aggregator, Contributions
from hushbeat_releases.store import Level, Store
from hushbeat_transport.address import open_log
from support.deployments import DRIVERS
from support.extensions import locked
from support.plans import DAY_ONE, EXACT, make_lock
from support.statistics import fits

PRIME = 2**127 - 1
LIMBS = np.array([1, 2**43, 2**86], object)  # a stored number is 64 bits, so an element takes three
PLAN = {**EXACT, "time__period": "1h", "release__mechanism": "binary-tree"}
RANGE = {"range_bpm": [60, 70]}


def to_bytes(elements):
    data = b"".join(element.to_bytes(16) for element in elements.flat)
    return np.frombuffer(data, np.uint8).reshape(len(elements), -1)


def to_elements(payloads):
    halves = np.ascontiguousarray(payloads).view(">u8").astype(object)
    return halves[:, ::2] * 2**64 + halves[:, 1::2]


class SharingClient(NumberClient):
    def encode(self, answers):
        features = self.question.encoding.feature_matrix[self.perturb(answers)[:, 0]].astype(object)
        mask = np.array([secrets.randbelow(PRIME) for _ in features.flat], object)
        mask = mask.reshape(features.shape)
        return to_bytes(mask), to_bytes((features - mask) % PRIME)


@dataclass
class ShareAggregator(Aggregator):
    plain: SymbolAggregator

    @property
    def payload_bytes(self):
        return 16 * self.plain.width

    @property
    def width(self):
        return len(LIMBS) * self.plain.width

    @property
    def squared_sensitivity(self):
        return self.plain.squared_sensitivity

    def is_valid(self, payloads):
        return (to_elements(payloads) < PRIME).all(axis=1)

    def decode(self, nonces, cohorts, payloads):
        """The two sides hold different shares, and must agree on which reports are copies."""
        return Contributions(nonces.copy(), cohorts, to_elements(payloads))

    def accumulate(self, contributions, cohorts):
        return self.merge(contributions.values, contributions.cohorts, cohorts).reshape(1, -1)

    def merge(self, sums, groups, group_count):
        merged = np.zeros((group_count, sums.shape[1]), object)
        np.add.at(merged, groups, sums)
        return merged % PRIME

    def zeros(self, rows, cohorts):
        return np.zeros((rows, cohorts * self.plain.width), object)

    def noisy_nodes(self, strategy, scales, leaves, first):
        for level, due, sums in strategy.nodes(leaves, first):
            noisy = (sums + add_noise(np.zeros(sums.shape, np.int64), scales[level])) % PRIME
            limbs = (noisy[:, :, None] // LIMBS % LIMBS[1]).astype(np.int64)
            yield level, due, limbs.reshape(len(due), len(LIMBS) * sums.shape[1])


class SharedNumber(Number):
    @property
    def client(self):
        return SharingClient(self)

    @property
    def aggregator(self):
        return ShareAggregator(super().aggregator)


class SharedSpec(HeartRateSpec):
    name: str = ""

    def derive(self, inputs):
        return SharedNumber(**dict(super().derive(inputs)))


class SharedPlan(Plan):
    question: tuple[SharedSpec, ...]


def collect(stores, into):
    """Add the sides' noisy shares, read them as signed integers, and write an ordinary store."""
    levels = []
    for level in range(len(into.lock.strategy.sizes)):
        sides = [store.nodes((0, 0), level, 0, 2**32) for store in stores]
        total = sum(s.sums.reshape(len(s.sums), -1, 3).astype(object) @ LIMBS for s in sides)
        signed = (total + PRIME // 2) % PRIME - PRIME // 2
        levels.append(Level(level, sides[0].span_starts, signed.astype(np.int64)))
    into.begin(DAY_ONE)
    into.write((0, 0), DAY_ONE, DAY_ONE + 3600, levels)


@pytest.mark.parametrize("run", DRIVERS.values(), ids=DRIVERS)
def test_two_sides_sum_shares_that_add_up_to_the_truth(tmp_path, monkeypatch, run):
    lock, path = locked(tmp_path, monkeypatch, SharedPlan, SharedNumber, question=[RANGE], **PLAN)
    assert lock.payload_bytes > 63
    cohorts, rates = np.array([0] * 30 + [1] * 10), np.array([[62.0]] * 30 + [[69.0]] * 10)
    sent = [make_reports(lock, 0, DAY_ONE + 900 * window, cohorts, rates) for window in range(4)]

    stores = []
    for side in (0, 1):
        log, store = open_log(str(tmp_path / f"log-{side}")), tmp_path / f"side-{side}.db"
        log.prepare(replay=True, keep_seconds=0)
        writer = log.writer()
        for window, reports in enumerate(sent):
            outside_the_field = reports[side][0].copy()
            outside_the_field[-24:-8] = 255
            records = [outside_the_field.tobytes(), *[reports[side].tobytes()] * 2]
            writer.append(records, [1000 * (DAY_ONE + 900 * (window + 1))] * 3)
        writer.seal(DAY_ONE + 3600)
        hushbeat.init(path, store)
        run(path, log=log.address, store=store, shards=3)
        assert [rejection.reason for rejection in log.rejections()] == ["out-of-alphabet"] * 4
        stores.append(Store(store))
        top_bits = stores[side].nodes((0, 0), 0, 0, 2**32).sums[:, 2::3] >> 40
        assert fits(np.bincount(top_bits.ravel(), minlength=2), [0.5, 0.5]), "one side sees no sum"

    with Store.create(tmp_path / "releases.db", make_lock(heart_rate=RANGE, **PLAN)) as releases:
        collect(stores, releases)
    rows = hushbeat.read_releases(tmp_path / "releases.db", "every:1h").to_pylist()
    values = {(row["cohort"], row["statistic"]): row["value"] for row in rows}
    assert [values[cohort, "reports"] for cohort in "ab"] == [120, 40]
    assert [values[cohort, "mean_bpm"] for cohort in ("a", "b", "")] == [62, 69, 63.75]
