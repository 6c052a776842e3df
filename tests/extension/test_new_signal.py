"""A steps signal, added here alone, from the fleet to exports with no edit to the project."""

import numpy as np
import pytest

import hushbeat
from hushbeat_device_sim.delivery import Network
from hushbeat_device_sim.fleet import Fleet
from hushbeat_device_sim.simulation import Simulation
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.question import QuestionSpec
from hushbeat_privacy.questions.number import Number, NumberOptions
from hushbeat_privacy.signals import Signal
from hushbeat_transport.address import open_log
from support.deployments import DRIVERS
from support.extensions import locked
from support.plans import DAY_ONE

STEPS = Signal("steps", "steps", "steps a minute", typical=20, spread=20, highest=300)
DEVICES = 40_000


class StepsSpec(QuestionSpec):
    name: str
    range: tuple[float, float]

    @property
    def covers(self):
        return "window"

    def derive(self, inputs):
        options = NumberOptions(range=self.range, outputs={"mean", "zones"}, zone_edges=(60,))
        return Number.design(
            Measurement(signal=STEPS), options, inputs, name=self.name, weight=self.weight
        )


class StepsPlan(Plan):
    question: tuple[StepsSpec, ...]


class Walkers:
    """In the first cohort half sit still and half walk. In the second all walk."""

    cohort_of_profile = np.array([0, 0, 1, 1])
    profile_of_device = np.arange(DEVICES, dtype=np.int32) % 4

    def minutes(self, first, count, signal):
        return np.repeat({"steps": np.float32([[0], [100], [100], [100]])}[signal], count, axis=1)

    def attributes(self, time):
        return {}

    def active(self, time):
        return np.ones(DEVICES, bool)

    def delays(self, devices, time):
        return np.zeros(len(devices))


@pytest.mark.parametrize("run", DRIVERS.values(), ids=DRIVERS)
@pytest.mark.slow
def test_steps_go_the_whole_way(tmp_path, monkeypatch, run):
    lock, path = locked(
        tmp_path,
        monkeypatch,
        StepsPlan,
        Number,
        question=[{"name": "pace", "range": [0, 200]}],
        expected_devices=DEVICES,
        time__window="12h",
    )
    assert hushbeat.Device(lock, "a", tmp_path / "ledger").record_signal("steps", DAY_ONE, 0)
    store, log = tmp_path / "store.db", open_log(str(tmp_path / "log"))
    hushbeat.init(path, store)
    log.prepare(replay=True, keep_seconds=0)
    simulation = Simulation(Fleet(lock, Walkers()), log.writer(), DAY_ONE, Network(pack=1000))
    simulation.advance(DAY_ONE + 86_400)
    simulation.seal()

    run(path, log=log.address, store=store)

    rows = hushbeat.read_releases(store, "every:1d").to_pylist()
    values = {(row["cohort"], row["statistic"]): row["value"] for row in rows}
    # Each bound is over eight standard errors.
    assert [values[cohort, "pace.mean"] for cohort in "ab"] == pytest.approx([50, 100], abs=5)
    assert values["a", "pace.share_zone_0_60"] == pytest.approx(0.5, abs=0.05)
    status = hushbeat.status(store)
    assert status["newest_window_end"] == "2026-03-02T00:00:00Z"
    assert "0–200 steps a minute" in status["guarantee"]["words"]["method"]
    assert "bpm" not in " ".join(status["guarantee"]["words"].values())
