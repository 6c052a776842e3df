"""Reports cross between this implementation and the Rust crate `prio`."""

import numpy as np
import pytest

from hushbeat_privacy.prio3 import Histogram, MultihotCountVec, Prio3, Sum, SumVec, totals
from hushbeat_privacy.prio3.arithmetic import Integers
from hushbeat_privacy.prio3.limbs import Limbs
from support.prio_peer import Peer
from support.prio_reports import CIRCUITS, CTX, KEY, measurements, name, random_bytes, verify

pytestmark = pytest.mark.service

EXTREMES = [
    Sum(1),
    Sum(2**63 - 2**31),
    SumVec(1, 1),
    SumVec(3, 2**63 - 1),
    Histogram(1),
    Histogram(5, chunk_length=9),
    Histogram(40, chunk_length=1),
    MultihotCountVec(7, 7),
]


@pytest.mark.parametrize("circuit", CIRCUITS + EXTREMES, ids=name)
@pytest.mark.parametrize(("arithmetic", "count"), [(Integers, 4), (Limbs, 260)])
@pytest.mark.parametrize("maker", ["hushbeat", "prio"])
def test_both_compute_the_same_from_the_reports_of_either(circuit, arithmetic, count, maker):
    rng = np.random.default_rng(1)
    vdaf, peer = Prio3(circuit, arithmetic), Peer(circuit, CTX, KEY)
    (values, added), nonces = measurements(circuit, rng, count), random_bytes(rng, count, 16)
    shares = peer.shard(values, nonces) if maker == "prio" else vdaf.shard(CTX, values, nonces)
    shares.leader[-1, 0] ^= 1

    verifiers, verdicts, (leader, helper) = verify(vdaf, nonces, shares)
    ours = zip(*verifiers, verdicts.messages, leader.shares, helper.shares, strict=True)
    *theirs, damaged = peer.verify(nonces, shares)
    assert theirs == [[field.tobytes() for field in report] for report in ours][:-1]
    assert damaged is None
    assert not verdicts.accepted[-1]
    assert (totals.unshard(vdaf.field, leader.shares, helper.shares)[0] == added)[:-1].all()
