"""The known answers of draft-irtf-cfrg-vdaf-20."""

import json

import numpy as np
import pytest

from hushbeat_privacy import prio3
from hushbeat_privacy.prio3 import FIELD128, Prio3, Role, Verdicts, totals, xof
from hushbeat_privacy.prio3.arithmetic import Integers
from hushbeat_privacy.prio3.limbs import Limbs
from support.shared_data import shared_data

PARAMETERS = ("length", "max_measurement", "max_weight", "chunk_length")
TYPES = ("Count", "Sum", "SumVec", "Histogram", "MultihotCountVec")


def vectors(kind):
    files = sorted(shared_data("vdaf").glob(f"Prio3{kind}_*.json"))
    loaded = {file.stem: json.loads(file.read_text()) for file in files}
    return {name: vector for name, vector in loaded.items() if vector["shares"] == 2}


def replay(kind, vector, arithmetic, copies):
    """Runs the vector's steps on so many copies of its reports. Returns the step that failed."""
    circuit = getattr(prio3, kind)(**{key: vector[key] for key in PARAMETERS if key in vector})
    vdaf, reports = Prio3(circuit, arithmetic), vector["reports"] * copies
    ctx, key = bytes.fromhex(vector["ctx"]), bytes.fromhex(vector["verify_key"])
    steps = {operation["operation"] for operation in vector["operations"]}

    def column(*path):
        cells = reports
        for part in path:
            cells = [cell[part] for cell in cells]
        return np.array([list(bytes.fromhex(cell)) for cell in cells], np.uint8)

    same = np.testing.assert_array_equal
    nonces, public = column("nonce"), column("public_share")
    if "shard" in steps:
        measurements = np.array([report["measurement"] for report in reports])
        shares = vdaf.shard(ctx, measurements, nonces, rand=column("rand"))
        same(shares.public, public)
        same(shares.leader, column("input_shares", 0))
        same(shares.helper, column("input_shares", 1))

    roles = sorted(
        {op["aggregator_id"] for op in vector["operations"] if op["operation"] == "verify_init"}
    )
    states, verifiers = [], []
    for role in map(Role, roles):
        inputs = column("input_shares", role)
        state, verifier = vdaf.verify_init(key, ctx, role, nonces, public, inputs)
        same(verifier, column("verifier_shares", 0, role))
        states.append(state)
        verifiers.append(verifier)

    if "verifier_shares_to_message" in steps:
        verdicts = vdaf.combine(ctx, public, *verifiers)
        if not verdicts.accepted.any():
            return "verifier_shares_to_message"
        same(verdicts.messages, column("verifier_messages", 0))
    else:
        verdicts = Verdicts(np.ones(len(reports), bool), column("verifier_messages", 0))

    sums = []
    for role, state in enumerate(states):
        outputs = vdaf.verify_next(state, verdicts)
        if not outputs.accepted.any():
            return "verify_next"
        assert outputs.accepted.all()
        same(outputs.shares, column("out_shares", role))
        groups = np.arange(len(reports)) // len(vector["reports"])
        sums.append(totals.sum_by_group(vdaf.field, outputs.shares, groups, copies))
        assert {row.tobytes().hex() for row in sums[-1]} == {vector["agg_shares"][role]}
    values, readable = totals.unshard(vdaf.field, *sums)
    assert readable.all()
    same(values, np.tile(vector["agg_result"], (copies, 1)))
    return None


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(
    ("arithmetic", "copies"),
    [(Integers, 1), (Limbs, 1), pytest.param(Limbs, 70, marks=pytest.mark.slow)],
)
def test_good_vectors_pass_and_bad_ones_fail_at_their_step(kind, arithmetic, copies):
    for name, vector in vectors(kind).items():
        failing = [step["operation"] for step in vector["operations"] if not step["success"]]
        assert bool(failing) == ("_bad_" in name)
        assert replay(kind, vector, arithmetic, copies) == next(iter(failing), None), name


def test_no_vector_is_left_out():
    assert [len(vectors(kind)) for kind in TYPES] == [6, 2, 1, 6, 2]


@pytest.mark.parametrize("copies", [1, 500])
def test_xof(copies):
    vector = json.loads(shared_data("vdaf/XofTurboShake128.json").read_text())
    tag, seed, binder = (bytes.fromhex(vector[key]) for key in ("dst", "seed", "binder"))
    seeds = np.tile(np.frombuffer(seed, np.uint8), (copies, 1))
    assert xof.derive_seeds(tag, seeds, binder).tobytes().hex() == vector["derived_seed"] * copies
    expanded = xof.expand(FIELD128, vector["length"], tag, seeds, binder)
    assert expanded.tobytes().hex() == vector["expanded_vec_field128"] * copies
