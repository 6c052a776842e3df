"""A fleet's sealed reports on their way, and the benchmark's way of doing without the seals."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from hushbeat_device.answers import make_reports
from hushbeat_device_sim.delivery import Courier, Network
from hushbeat_privacy.prio3 import Role
from hushbeat_privacy.secure.sealing import seal_symbols
from hushbeat_privacy.secure.verification import Verifier
from hushbeat_schemas.reports import ReportCodec
from hushbeat_transport.log import END_OF_TIME_MS
from support.plans import DAY_ONE, make_lock
from support.secure import HELPER_KEY, KEYS, LEADER_KEY

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "secure.py"
PLAN = {"version": 2, "secure": KEYS, "expected_devices": 100_000, "cohorts": ["all"]}


@pytest.fixture(scope="module")
def lock():
    return make_lock(**PLAN, device={"reports_per_period": 96})


@pytest.mark.parametrize("corrupt", [0, 0.5])
def test_a_pack_of_sealed_reports_fits_a_record(lock, corrupt):
    (report,) = make_reports(lock, 0, DAY_ONE, np.zeros(1, int), np.full((1, 1), 70.0))
    courier = Courier(lock, Network(corrupt=corrupt, pack=3000))
    courier.post(report.repeat(3000, axis=0), DAY_ONE + 900, np.zeros(3000))
    rows = ReportCodec.of(lock).unpack(courier.collect(END_OF_TIME_MS)[0]).rows
    assert (rows == report).all(axis=1).sum() == 3000


def test_leaving_the_sharing_out_changes_no_sum_and_no_variance(lock):
    unshared = runpy.run_path(str(BENCHMARK))["without_sharing"](lock)
    assert unshared.questions == lock.questions and unshared.strategy == lock.strategy
    assert unshared.noise_variances(0) == pytest.approx(lock.noise_variances(0))

    answers = np.r_[np.linspace(30, 210, 200), np.full(100, np.nan)][:, None]
    (symbols,), cohorts = lock.questions[0].client.encode(answers), np.zeros(300, np.uint16)
    sealed, helped = seal_symbols(lock, 0, cohorts, DAY_ONE // 900, symbols), []

    def ask(_, request):
        helper = Verifier(lock, Role.HELPER, HELPER_KEY)
        response, own = helper.help(0, request, lambda rows, *_: np.zeros(len(rows)))
        helped.append(own)
        return response

    def node(design, nonces, payloads):
        """The first window's, with noise so slight that it is 0."""
        aggregator = design.questions[0].aggregator
        leaves = aggregator.accumulate(aggregator.decode(nonces, cohorts, payloads), 1)
        return next(aggregator.noisy_nodes(design.strategy, [1e-3], leaves, 0))[2]

    led = Verifier(lock, Role.LEADER, LEADER_KEY).lead(0, sealed, ask)
    sides = [node(lock.shares, side.identities, side.shares) for side in (led, *helped)]
    sums, agreed = lock.shares.questions[0].aggregator.combine(*sides)
    assert agreed.all() and sums.any()
    assert (sums == node(unshared, sealed.metadata.nonces, symbols)).all()
