"""The fully linear proof that a measurement passes its circuit, which can be checked on shares.

The values on each of the gadget's input wires, behind a random seed, define a polynomial. The proof
is the seeds and the gadget applied to those polynomials. The verifiers take the gadget's results
from the proof, and test at one random point that it agrees with the wires.
"""

import numpy as np

from hushbeat_core.arrays import Bools
from hushbeat_privacy.prio3 import polynomials
from hushbeat_privacy.prio3.arithmetic import Arithmetic, Elements, padded
from hushbeat_privacy.prio3.circuits import Circuit


def prove(
    math: Arithmetic, circuit: Circuit, meas: Elements, seeds: Elements, joint_rand: Elements
) -> Elements:
    inputs = circuit.wires(math, meas, joint_rand, shares=1)
    wires = padded(np.concatenate([seeds[:, None], inputs], axis=1), circuit.layout.wire)
    halves = [
        circuit.gadget(math, values.swapaxes(1, 2))
        for values in (wires, polynomials.values_between(math, wires))
    ]
    interleaved = np.stack(halves, axis=2).reshape(len(meas), -1, meas.shape[2])
    return np.concatenate([seeds, interleaved[:, :-1]], axis=1)


def query(
    math: Arithmetic,
    circuit: Circuit,
    meas: Elements,
    proof: Elements,
    query_rand: Elements,
    joint_rand: Elements,
) -> tuple[Elements, Bools]:
    """From one of two shares, a share of the verifier, and whether it is safe to show.

    It is not if the random point is one at which the wires hold the measurement itself.
    """
    layout = circuit.layout
    seeds, gadget_values = proof[:, : layout.arity], proof[:, layout.arity :]

    checks = circuit.checks(math, meas, gadget_values[:, 2 : 2 * layout.calls + 1 : 2])
    check = math.dot(checks, query_rand[:, :-1]) if layout.checks > 1 else checks[:, 0]

    one = math.lift(np.ones((1, meas.shape[2]), np.int64))
    higher = polynomials.powers(math, query_rand[:, -1], 2 * layout.wire - 1)
    point_powers = np.concatenate([one, higher], axis=1)
    safe = ~math.is_zero(math.subtract(point_powers[:, layout.wire, None], one))

    inputs = circuit.wires(math, meas, joint_rand, shares=2)
    weights = polynomials.lagrange_weights(math, point_powers[:, : layout.wire])
    wires_at_point = math.dot(
        np.concatenate([seeds[:, None], inputs], axis=1), weights[:, : layout.calls + 1, None]
    )
    gadget_at_point = math.dot(
        polynomials.with_last_value(math, gadget_values),
        polynomials.lagrange_weights(math, point_powers),
    )
    return np.concatenate([check[:, None], wires_at_point, gadget_at_point[:, None]], axis=1), safe


def decide(math: Arithmetic, circuit: Circuit, verifier: Elements) -> Bools:
    mismatch = math.subtract(circuit.gadget(math, verifier[:, 1:-1]), verifier[:, -1])
    return math.is_zero(np.stack([verifier[:, 0], mismatch], axis=1))
