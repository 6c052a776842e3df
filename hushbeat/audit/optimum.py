"""The least variance that any table can have at a given leakage, with a certificate.

Once it is fixed what each symbol stands for, this is a convex program: the variance, ε and
unbiasedness are linear in the table, and mutual information is convex. The symbols here fill a
grid. A primal-dual interior-point method solves the program, and weak duality then gives a lower
bound that does not depend on how well it did.

The method is written out because it can eliminate each symbol's block, and so solves one of an
audit's programs in half a CPU second. Clarabel 0.11 with exponential cones took 5 to 8 seconds and
stalled on some, even with the spans pooled, and HiGHS with cutting planes was unfinished after 8.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, null_space

from hushbeat_core.arrays import Floats
from hushbeat_privacy.traits.people import joint_chances
from hushbeat_privacy.traits.problem import Problem

_GRID = (5, 33)  # estimates of whether there was a reading, and of its value
_MOST_STEPS = 100
_FIRST_GAP, _LAST_GAP = 10.0, 5e-3  # duality gaps, as parts of the variance
_CENTRING = 0.2  # each step aims at this part of the barrier parameter
_TO_BOUNDARY = 0.9  # and goes at most this far towards a slack or a dual of zero


@dataclass(frozen=True)
class Optimum:
    table: Floats
    variance: float  # of that table, as `Problem.variance`
    at_least: float  # no table on these symbols has less


def symbols_around(estimates: Floats, grid: tuple[int, int] = _GRID) -> Floats:
    """A table's own symbols and a grid over their range, which sets the release noise."""
    (least, lowest), (most, highest) = estimates.min(axis=0), estimates.max(axis=0)
    values = np.sinh(np.linspace(np.arcsinh(lowest), np.arcsinh(highest), grid[1]))
    crossed = np.meshgrid(np.linspace(least, most, grid[0]), values)
    return np.vstack([estimates, np.column_stack([one.ravel() for one in crossed])])


def solve(problem: Problem, epsilon: float, bound_bits: float, estimates: Floats) -> Optimum | None:
    """None unless the table meets every constraint and lies within 0.5% of the lower bound."""
    program = _Program(problem, epsilon, bound_bits, estimates)
    for _ in range(_MOST_STEPS):
        if found := program.certified():
            return found
        try:
            program.step()
        except np.linalg.LinAlgError:
            break
    return None


class _Program:
    """The program and its current iterate. Arrays are symbols by inputs.

        minimise    sum(costs * table)
        subject to  _left_sides(table) = right_sides   rows sum to 1, and are right up to offsets
                    floors ≤ table ≤ ratio * floors    ε, with one floor for each symbol
                    leakage(table) ≤ 1

    Their duals are `multipliers`, `box_duals` and `leakage_dual`. The leakage counts in units of
    its bound, and the variance in units of the uniform table's.
    """

    def __init__(self, problem: Problem, epsilon: float, bound: float, estimates: Floats) -> None:
        self.problem, self.bound, self.ratio = problem, bound, math.exp(epsilon)
        count, inputs = len(estimates), len(problem.prior)
        costs = np.outer(estimates[:, 1] ** 2, problem.variance_weights())
        self.unit = costs.sum() / count
        self.costs = costs / self.unit

        # Each input has three moments: the expectations of 1 and of the two estimates.
        self.points = np.column_stack([np.ones(count), estimates])
        # Offsets are free, so only the part of the moments that none can reach is constrained.
        fixed = null_space(problem.contrasts.T)
        self.equalities = block_diag(np.eye(inputs), fixed, fixed).T
        self.right_sides = self.equalities @ np.r_[np.ones(inputs), problem.targets.T.ravel()]

        # The start is strictly inside the inequalities and centred, but misses the equalities.
        self.table = np.full((count, inputs), 1 / count)
        self.floors = self.table[:, :1] * 2 / (1 + self.ratio)
        barrier = _FIRST_GAP / self.table.size
        self.leakage_slack, self.leakage_dual = 1.0, barrier
        self.box_duals = barrier / self._box_slacks(self.table, self.floors)
        self.multipliers = np.zeros(len(self.equalities))

    def certified(self) -> Optimum | None:
        """The iterate, if it is feasible and near the Lagrangian lower bound.

        The leakage lies above its tangent, which passes through zero. With the tangent in its place
        the Lagrangian is linear, and the floors sum to at most 1, so it is least on one symbol.
        """
        gradient, _ = self._leakage_derivatives()
        reduced = self._reduced_costs(gradient)
        cheapest = np.minimum(reduced, self.ratio * reduced).sum(axis=1).min()
        at_least = self.multipliers @ self.right_sides - self.leakage_dual + min(0, cheapest)
        variance, leakage = (self.costs * self.table).sum(), (gradient * self.table).sum()
        if (
            np.abs(self._left_sides(self.table) - self.right_sides).max() < 1e-5
            and leakage < 1 + 1e-3
            and variance - at_least < _LAST_GAP * variance
        ):
            return Optimum(self.table.T, float(variance * self.unit), float(at_least * self.unit))
        return None

    def step(self) -> None:
        """Mehrotra's predictor and then his corrector. `d_x` is the direction of `x`."""
        slacks, duals = self._box_slacks(self.table, self.floors), self.box_duals
        slack, dual = self.leakage_slack, self.leakage_dual
        barrier = ((slacks * duals).sum() + slack * dual) / (slacks.size + 1)
        newton, second_order = self._newton(), np.zeros_like(slacks)
        for target in (0.0, _CENTRING * barrier):
            targets = target - second_order
            d_table, d_floors, d_multipliers, d_dual = newton(targets, target)
            d_slacks = self._box_slacks(d_table, d_floors)
            d_duals = (targets - duals * d_slacks) / slacks - duals
            d_slack = (target - slack * d_dual) / dual - slack
            second_order = d_slacks * d_duals

        changes = (d_slacks / slacks).min(), (d_duals / duals).min(), d_slack / slack, d_dual / dual
        length = _TO_BOUNDARY / max(_TO_BOUNDARY, -min(changes))
        self.table += length * d_table
        self.floors += length * d_floors
        self.multipliers += length * d_multipliers
        self.box_duals += length * d_duals
        self.leakage_slack += length * d_slack
        self.leakage_dual += length * d_dual

    def _newton(self) -> Callable[[Floats, float], tuple[Floats, Floats, Floats, float]]:
        """A solver of the Newton system, given what each slack times its dual should become.

        It gives the directions of the table, the floors, the multipliers and the leakage's dual.
        The Hessian has a block for each symbol. Its floor is eliminated and then its entries, which
        leaves a small Schur complement in the multipliers and the leakage's dual.
        """
        gradient, factors = self._leakage_derivatives()
        slacks, (count, inputs) = self._box_slacks(self.table, self.floors), self.table.shape
        lower, upper = self.box_duals / slacks  # the barrier's curvature at each side of the box
        coupling = lower + upper * self.ratio  # of an entry with its floor
        pivot = (lower + upper * self.ratio**2).sum(axis=1, keepdims=True)  # of a floor with itself
        blocks = self.leakage_dual * factors.swapaxes(1, 2) @ factors
        blocks -= coupling[:, :, None] * (coupling / pivot)[:, None]
        blocks[:, range(inputs), range(inputs)] += lower + upper
        inverses = np.linalg.inv(blocks)

        def solve_blocks(vectors: Floats) -> Floats:
            solved: Floats = (inverses @ vectors[..., None])[..., 0]
            return solved

        pairs = (self.points[:, :, None] * self.points[:, None]).reshape(count, 9)
        summed = (pairs.T @ inverses.reshape(count, -1)).reshape(3, 3, inputs, inputs)
        inner = self.equalities @ summed.swapaxes(1, 2).reshape(3 * inputs, -1) @ self.equalities.T
        solved_gradient = solve_blocks(gradient)
        edge = -self._left_sides(solved_gradient)[:, None]
        corner = (gradient * solved_gradient).sum() + self.leakage_slack / self.leakage_dual
        schur = np.block([[inner, edge], [edge.T, np.array([[corner]])]])

        def newton(targets: Floats, leakage_target: float) -> tuple[Floats, Floats, Floats, float]:
            from_lower, from_upper = targets / slacks
            on_entries = from_lower - from_upper - self._reduced_costs(gradient)
            on_floors = (self.ratio * from_upper - from_lower).sum(axis=1, keepdims=True)
            # The direction if the duals stayed put, and what it would leave of the constraints.
            free = solve_blocks(on_entries + coupling * on_floors / pivot)
            residuals = self.right_sides - self._left_sides(self.table + free)
            excess = (gradient * (self.table + free)).sum() + leakage_target / self.leakage_dual - 1
            solution = np.linalg.solve(schur, np.r_[residuals, excess])
            d_multipliers, d_dual = solution[:-1], float(solution[-1])
            d_table = free + solve_blocks(self._adjoint(d_multipliers)) - d_dual * solved_gradient
            d_floors = (on_floors + (coupling * d_table).sum(axis=1, keepdims=True)) / pivot
            return d_table, d_floors, d_multipliers, d_dual

        return newton

    def _box_slacks(self, table: Floats, floors: Floats) -> Floats:
        return np.stack([table - floors, self.ratio * floors - table])

    def _left_sides(self, table: Floats) -> Floats:
        sides: Floats = self.equalities @ (self.points.T @ table).ravel()
        return sides

    def _adjoint(self, multipliers: Floats) -> Floats:
        """The transpose of `_left_sides`."""
        by_entry: Floats = self.points @ (multipliers @ self.equalities).reshape(3, -1)
        return by_entry

    def _reduced_costs(self, gradient: Floats) -> Floats:
        """The Lagrangian's gradient without the box, given the leakage's."""
        priced = self.costs + self.leakage_dual * gradient
        reduced: Floats = priced - self._adjoint(self.multipliers)
        return reduced

    def _leakage_derivatives(self) -> tuple[Floats, Floats]:
        """Its gradient, and for each symbol a factor F of its Hessian FᵀF, with a row a span."""
        shares = self.problem.shares
        joint = joint_chances(shares, self.table.T)
        given = joint / shares.sum(axis=2, keepdims=True)
        bits = np.log2(given / joint.sum(axis=1, keepdims=True))
        gradient = np.hstack([bits[:, side].T @ shares[:, side] for side in (0, 1)])
        scale = np.sqrt(joint.prod(axis=1) / joint.sum(axis=1) / math.log(2))
        signed = scale[:, None] * np.array([[1], [-1]]) / joint
        factors = signed.transpose(2, 0, 1)[..., None] * shares
        factors = factors.reshape(len(gradient), len(joint), -1)
        units = len(joint) * self.bound
        return gradient / units, factors / math.sqrt(units)
