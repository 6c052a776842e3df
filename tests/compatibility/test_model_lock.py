"""A stored lock with a model gives the same gradients, sums and weights. It is never rewritten."""

import json
from pathlib import Path

import numpy as np
import pytest

import hushbeat
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.observations import Observations, SignalMinutes

STORED = Path(__file__).parent / "format-2" / "model"


def behaviour(lock):
    """What a device, the job and a reader make of fixed inputs."""
    (question,) = lock.questions
    features, learner = question.aggregator.features, question.collector.learner
    symbols = np.arange(1, 41)[:, None] ** 2 * np.arange(1, len(features.alphabet) + 1)
    symbols = (symbols % features.alphabet).astype(np.uint8)
    sums = features.tally(symbols, np.zeros(40, np.int64), 1)
    (weights,) = learner.weights(Totals(20.0 * sums, np.array([1e6]), 1.0), np.array([3]))
    bpm = np.linspace(70, 130, 75)[None]
    earlier, during = SignalMinutes.steady(2700, 3600, bpm[:, :15]), bpm[:, 15:]
    signals = {"heart_rate": SignalMinutes.steady(3600, 7200, during)}
    held = Observations(1, signals, {}, earlier={"heart_rate": earlier}, weights=weights)
    return {
        "fingerprint": lock.fingerprint,
        "names": [one.name for one in (*question.collector.statistics, *learner.statistics)],
        "sums": sums[0].tolist(),
        "weights": weights.tolist(),
        "answer": question.client.observe(held)[0].tolist(),
    }


@pytest.mark.parametrize("name", ["local", "secure"])
def test_it_opens_and_means_the_same(name):
    lock = hushbeat.load_lock(STORED / f"{name}.toml")
    lock.check_local()
    lock.check_release()
    for key, stored in json.loads((STORED / f"{name}.expected.json").read_bytes()).items():
        assert behaviour(lock)[key] == pytest.approx(stored), key
