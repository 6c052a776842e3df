"""Tables of least variance, from linear programs.

Privacy is a linear constraint: each entry lies between its column's floor and e^ε times that.
What a solver returns is rounded to integers and checked exactly, so its tolerances cannot leak.
"""

import math
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from hushbeat_core.arrays import Floats
from hushbeat_privacy.local.table import MAX_SYMBOLS


def plain_table(epsilon: float, inputs: int = 81) -> tuple[Floats, Floats]:
    """The unbiased table of least worst-case variance on [-1, 1], and what its symbols stand for.

    This is the problem as papers state it, with no prior and no "no reading". Its inputs are
    evenly spaced, and its outputs are chosen from a grid.
    """
    values = np.linspace(-1, 1, inputs)
    outputs = np.linspace(-1.25, 1.25, 101) / math.tanh(epsilon / 2)
    # The unknowns: each entry's height above its column's floor, the floors, the worst variance.
    size, each_input = inputs * len(outputs), sparse.eye(inputs)
    floors = sparse.kron(np.ones((inputs, 1)), sparse.eye(len(outputs)))
    entries, limits = (
        sparse.hstack([sparse.eye(size), factor * floors, np.zeros((size, 1))]).tocsr()
        for factor in (math.exp(-epsilon), math.expm1(-epsilon))
    )
    worst = np.eye(1, entries.shape[1], entries.shape[1] - 1)
    excess = sparse.kron(each_input, outputs[None] ** 2) @ entries - np.repeat(worst, inputs, 0)
    solved = linprog(
        worst[0],
        A_ub=sparse.vstack([limits, sparse.csr_array(excess)]),
        b_ub=np.r_[np.zeros(size), values**2],
        A_eq=sparse.kron(each_input, np.array([outputs**0, outputs])) @ entries,
        b_eq=np.column_stack([values**0, values]).ravel(),
        method="highs-ipm",
    )
    table = (entries @ solved.x).reshape(inputs, -1)
    used = table.max(axis=0) > 1e-9
    return table[:, used], outputs[used]


def refine(starts: list[Floats], workload: Floats, prior: Floats, epsilon: float) -> Floats:
    """A blend of tables that estimates many statistics at once with little variance.

    `workload` has a column for each statistic, with its weighted value at each input. The
    variance is convex in the columns' weights. Each round solves a linear program for the table
    that lowers it fastest, from columns that are e^ε times higher on one run of inputs than
    elsewhere, and re-weights the blend.
    """
    inputs = len(prior)
    steps = np.arange(inputs)
    runs = np.array([(steps >= a) & (steps <= b) for a in steps for b in steps[a:]])
    stairs = np.where(np.vstack([runs, runs | (steps == inputs - 1)]), 1.0, math.exp(-epsilon))
    pool = np.vstack([stairs, *(start.T for start in starts)])
    mass = pool @ prior
    ends = np.cumsum([len(stairs), *(start.shape[1] for start in starts)])
    index = np.arange(len(pool))
    blends = [((index >= a) & (index < b)) * 1.0 for a, b in pairwise(ends)]
    shares = np.full(len(blends), 1 / len(blends))

    def slopes(amounts: Floats, among: np.ndarray) -> Floats:
        used = amounts > 0
        information = (pool[used].T * (amounts / mass)[used]) @ pool[used]
        duals = np.linalg.solve(information + 1e-10 * np.eye(inputs), workload)
        gains: Floats = ((pool[among] @ duals) ** 2).sum(axis=1) / mass[among]
        return gains

    # A round's cost grows with the cube of the inputs, and the first rounds gain the most.
    for _ in range(24 if inputs <= 45 else 4):
        stack = np.array(blends)
        used = np.flatnonzero(stack.sum(axis=0))
        for _ in range(60):
            shares *= np.sqrt(stack[:, used] @ slopes(shares @ stack, used))
            shares /= shares.sum()
        amounts = shares @ stack
        gains = slopes(amounts, index)
        step = linprog(-gains / gains.max(), A_eq=pool.T, b_eq=np.ones(inputs))
        if not step.success or (step.x @ gains) < 1.01 * (amounts @ gains):
            break
        vertex = np.where(step.x > 1e-12, step.x, 0)
        if np.count_nonzero(amounts + vertex) > MAX_SYMBOLS:
            break
        blends.append(vertex)
        shares = np.r_[0.9 * shares, 0.1]
    table: Floats = (pool * amounts[:, None])[amounts > 1e-9].T
    return table
