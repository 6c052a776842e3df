"""Gradients under secure aggregation, from the device's seals to the leader's release store."""

from dataclasses import replace

import numpy as np
import pytest

import hushbeat
from hushbeat_device.answers import make_reports
from hushbeat_privacy.prio3 import SumVec
from hushbeat_privacy.secure.sealing import seal_symbols
from hushbeat_privacy.secure.shares import vdaf_of
from hushbeat_releases.store import Store
from support.plans import DAY_ONE
from support.questions import MODEL, some_people
from support.secure import EXACT_SECURE, SecureTrial

pytestmark = pytest.mark.slow

PLAN = {**EXACT_SECURE, "time__revisions": [], "question": [{"name": "q", **MODEL}]}
LOCAL_TABLE = {
    "device": {"epsilon_per_period": 4.0, "mechanism": "randomized-response"},
    "release__mechanism": "sqrt",
}


@pytest.mark.parametrize("underneath", [{}, LOCAL_TABLE], ids=["vector", "local-table"])
def test_the_released_sums_are_those_of_the_gradients_sent(tmp_path, underneath):
    trial = SecureTrial(tmp_path, {**PLAN, **underneath})
    lock, question = trial.lock, trial.lock.questions[1]
    assert isinstance(vdaf_of(question).circuit, SumVec) == (not underneath)
    answers = question.client.observe(replace(some_people(30), weights=np.arange(5) / 5))
    leaves, cohorts, sizes = question.aggregator.zeros(4, 2), np.arange(30) % 3 // 2, set()
    for window in (0, 1, 3):
        (symbols,) = question.client.encode(answers)
        sealed = seal_symbols(lock, 1, cohorts, DAY_ONE // 900 + window, symbols)
        reports = trial.encoded(sealed, question=1)
        reports += trial.reports([0], window)  # on heart rate
        trial.send((window + 1) * 900, b"".join(reports), reports[0])
        leaves[window] = question.aggregator.features.tally(symbols, cohorts, 2).ravel()
        sizes |= set(map(len, reports))
    trial.seal(3600)
    with trial.helper():
        assert trial.run() == {"counted": 93, "duplicate": 3}

    (made,) = make_reports(lock, 1, DAY_ONE, cohorts, answers)
    assert sizes == {made.shape[1]}, "a report's size does not give its question away"
    with Store(trial.store) as store:
        for level, _, sums in lock.strategy.nodes(leaves, 0):
            released = store.nodes((1, 0), level, 0, 2**32).sums
            deviation = lock.noise_variances(1)[level] ** 0.5
            assert abs(released - sums).max() <= 8 * deviation < abs(sums).max() / 20
    counts = hushbeat.read_releases(trial.store, statistic="q.reports", cohort="")["value"]
    assert counts.to_pylist() == pytest.approx([30, 30, 0, 30], abs=1)
