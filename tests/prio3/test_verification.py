"""Honest reports count, and a damaged or dishonest one costs only itself."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushbeat_privacy.prio3 import (
    Count,
    Histogram,
    MultihotCountVec,
    Prio3,
    Role,
    Shares,
    Sum,
    SumVec,
    Verdicts,
    best_chunk_length,
    totals,
)
from hushbeat_privacy.prio3.arithmetic import Integers
from hushbeat_privacy.prio3.derivations import Derivations
from hushbeat_privacy.prio3.limbs import Limbs
from support.prio_reports import (
    CIRCUITS,
    CTX,
    KEY,
    measurements,
    name,
    random_bytes,
    unchecked,
    verify,
)

each_circuit = pytest.mark.parametrize("circuit", CIRCUITS, ids=name)
each_arithmetic = pytest.mark.parametrize("arithmetic", [Integers, Limbs], ids=name)


def honest(vdaf, count):
    rng = np.random.default_rng(count)
    (values, added), nonces = measurements(vdaf.circuit, rng, count), random_bytes(rng, count, 16)
    rand = random_bytes(rng, count, vdaf.sizes.rand)
    return nonces, vdaf.shard(CTX, values, nonces, rand=rand), added


def assert_only_rejected(vdaf, outputs, added, rejected):
    good = ~np.isin(np.arange(len(added)), rejected)
    for side in outputs:
        assert (side.accepted == good).all()
        assert not side.shares[~good].any()
    values, _ = totals.unshard(vdaf.field, *(side.shares for side in outputs))
    assert (values[good] == added[good]).all()


@each_circuit
@pytest.mark.parametrize("count", [0, 1, 2_100])
@pytest.mark.slow
def test_a_batch_of_any_size_gives_its_measurements(circuit, count):
    vdaf = Prio3(circuit)
    nonces, shares, added = honest(vdaf, count)
    assert_only_rejected(vdaf, verify(vdaf, nonces, shares)[2], added, [])


@each_circuit
def test_shares_are_fresh_each_time_and_stay_out_of_a_repr(circuit):
    values = measurements(circuit, np.random.default_rng(5), 1)[0].repeat(2, axis=0)
    vdaf, nonces = Prio3(circuit), np.zeros((2, 16), np.uint8)
    batches = [vdaf.shard(CTX, values, nonces) for _ in range(2)]
    assert len({bytes(row[:8]) for shares in batches for row in shares.leader}) == 4
    state, _ = vdaf.verify_init(KEY, CTX, Role.LEADER, nonces, batches[0].public, batches[0].leader)
    assert "array" not in repr([batches, state, verify(vdaf, nonces, batches[0])[1:]])


@each_circuit
def test_reports_for_another_context_are_rejected(circuit):
    vdaf = Prio3(circuit)
    nonces, shares, added = honest(vdaf, 3)
    assert_only_rejected(vdaf, verify(vdaf, nonces, shares, b"another")[2], added, [0, 1, 2])


@each_arithmetic
@pytest.mark.parametrize(
    ("circuit", "encoded"),
    [
        (Count(), [2]),
        (Count(), [-1]),
        (Sum(5), [2, 1, 1]),
        (Sum(5), [0, 0, -1]),
        (SumVec(2, 3), [0, 0, 1, 2]),
        (SumVec(2, 3), [-(2**62), 0, 0, 0]),
        (Histogram(4), [1, 0, 1, 0]),
        (Histogram(4), [0, 0, 0, 0]),
        (Histogram(4), [0, 1000, 0, -999]),
        (MultihotCountVec(4, 2), [1, 1, 1, 0, 1, 1]),
        (MultihotCountVec(4, 2), [1, 1, 1, 0, 1, 2]),
        (MultihotCountVec(4, 2), [2, 0, 0, 0, 1, 1]),
    ],
    ids=name,
)
def test_a_cheating_device_is_rejected_alone(circuit, encoded, arithmetic):
    rng = np.random.default_rng(6)
    (values, added), nonces = measurements(circuit, rng, 5), random_bytes(rng, 5, 16)
    rows = circuit.encode(values).copy()
    rows[2] = encoded
    shares = Prio3(unchecked(circuit), arithmetic).shard(CTX, rows, nonces)
    vdaf = Prio3(circuit, arithmetic)
    assert_only_rejected(vdaf, verify(vdaf, nonces, shares)[2], added, [2])


@each_circuit
@each_arithmetic
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_damage_to_any_message_rejects_that_report_alone(circuit, arithmetic, data):
    vdaf = Prio3(circuit, arithmetic)
    nonces, shares, added = honest(vdaf, 3)
    names = ["leader", "helper", "leader's verifier", "helper's verifier"]
    names += ["public", "nonce", "message"] if circuit.layout.joint_rand else []
    target, row = data.draw(st.sampled_from(names)), data.draw(st.integers(0, 2))

    def sent(message, rows):
        if message == target:
            at, before = data.draw(st.integers(0, rows.shape[1] - 1)), rows[row].copy()
            junk = data.draw(st.binary(min_size=1) | st.sampled_from([b"\xff" * 999, bytes(999)]))
            rows[row, at : at + len(junk)] = list(junk[: rows.shape[1] - at])
            rows[row, at] ^= (rows[row] == before).all()
        return rows

    nonces, public = sent("nonce", nonces), sent("public", shares.public)
    leader, first = vdaf.verify_init(KEY, CTX, 0, nonces, public, sent("leader", shares.leader))
    helper, second = vdaf.verify_init(KEY, CTX, 1, nonces, public, sent("helper", shares.helper))
    verifiers = sent("leader's verifier", first), sent("helper's verifier", second)
    verdicts = vdaf.combine(CTX, public, *verifiers)
    verdicts = Verdicts(verdicts.accepted, sent("message", verdicts.messages))
    outputs = [vdaf.verify_next(state, verdicts) for state in (leader, helper)]
    assert_only_rejected(vdaf, outputs, added, [row])


@each_arithmetic
def test_an_element_written_as_itself_plus_the_modulus_is_rejected(arithmetic, monkeypatch):
    """Such a report would verify if decoding wrapped. Zeros for the helper keep elements small."""
    zeros = [np.zeros((2, size), np.uint8) for size in (8, 40, 0)]
    monkeypatch.setattr(Derivations, "expand_helper_share", lambda *_: zeros)
    vdaf = Prio3(Count(), arithmetic)
    nonces, shares, added = honest(vdaf, 2)

    (first, second), verdicts, _ = verify(vdaf, nonces, shares)
    assert verdicts.accepted.all()
    first.view("<u8")[0, 0] += np.uint64(vdaf.field.modulus)
    for pair in (first, second), (second, first):
        assert vdaf.combine(CTX, shares.public, *pair).accepted.tolist() == [False, True]

    shares.leader.view("<u8")[0, 0] += np.uint64(vdaf.field.modulus)
    assert_only_rejected(vdaf, verify(vdaf, nonces, shares)[2], added, [0])


@each_arithmetic
def test_no_verifier_share_is_shown_for_a_point_that_would_reveal_a_wire(arithmetic, monkeypatch):
    vdaf = Prio3(Count(), arithmetic)
    nonces, shares, added = honest(vdaf, 3)
    points = totals.from_signed(vdaf.field, np.array([[-1], [5], [1]]))
    monkeypatch.setattr(Derivations, "query_rand", lambda *_: points)
    verifiers, _, outputs = verify(vdaf, nonces, shares)
    assert all((side[[0, 2]] == 0xFF).all() for side in verifiers)
    assert_only_rejected(vdaf, outputs, added, [0, 2])


def test_a_misstated_public_share_is_rejected_by_both_sides_though_the_proof_holds():
    vdaf = Prio3(Histogram(4))
    nonces, shares, _ = honest(vdaf, 2)
    verifiers, _, _ = verify(vdaf, nonces, shares)
    shares.public[0, -1] ^= 1
    assert vdaf.combine(CTX, shares.public, *verifiers).accepted.tolist() == [False, True]


@pytest.mark.parametrize(
    ("circuit", "value"),
    [
        (Count(), 2),
        (Count(), 0.5),
        (Sum(100), 101),
        (Sum(100), np.uint64(2**63)),
        (SumVec(2, 9), [1, -1]),
        (SumVec(2, 9), [1, 2, 3]),
        (Histogram(18), 18),
        (Histogram(18), -1),
        (MultihotCountVec(3, 1), [1, 1, 0]),
    ],
    ids=name,
)
def test_an_invalid_measurement_is_not_sharded(circuit, value):
    with pytest.raises(ValueError, match="measurement"):
        Prio3(circuit).shard(CTX, np.array([value]), np.zeros((1, 16), np.uint8))


def test_arrays_of_the_wrong_shape_are_refused():
    vdaf = Prio3(Histogram(4))
    nonces, shares, _ = honest(vdaf, 2)
    for broken in (shares.leader[:, 1:], shares.leader[:1], shares.leader.astype(int)):
        with pytest.raises(ValueError, match="input_shares"):
            verify(vdaf, nonces, Shares(shares.public, broken, shares.helper))
    with pytest.raises(ValueError, match="verification key"):
        vdaf.verify_init(KEY[1:], CTX, Role.LEADER, nonces, shares.public, shares.leader)
    with pytest.raises(ValueError, match="ctx"):
        verify(vdaf, nonces, shares, bytes(2**16))


@pytest.mark.parametrize(
    "make",
    [lambda: Sum(0), lambda: Sum(2**63), lambda: Histogram(3, 0), lambda: MultihotCountVec(2, 3)],
)
def test_impossible_parameters_are_refused(make):
    with pytest.raises(ValueError, match="must be"):
        make()


def test_no_chunk_length_gives_a_shorter_proof_than_the_chosen_one():
    for bits in [*range(1, 130), 1000]:
        shortest = min(Histogram(bits, chunk).layout.proof for chunk in range(1, bits + 1))
        assert Histogram(bits, best_chunk_length(bits)).layout.proof == shortest
