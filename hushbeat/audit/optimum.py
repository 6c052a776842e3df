"""The least variance that any table can have at a given leakage, with a certificate.

Once it is fixed what each symbol stands for, this is a convex program: the variance, ε and
unbiasedness are linear in the table, and mutual information is convex. The symbols here fill a
grid. A primal-dual interior-point method solves the program, and weak duality then gives a lower
bound that does not depend on how well it did.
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
_MOST_STEPS, _GAP = 100, 5e-3
_CENTRING, _FIRST_GAP = 0.2, 10.0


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
    """Each entry lies between its column's floor and e^ε times that. Arrays are symbols by inputs.

    The leakage counts in units of its bound, and the variance in units of a first guess.
    """

    def __init__(self, problem: Problem, epsilon: float, bound: float, estimates: Floats) -> None:
        self.problem, self.bound, self.ratio = problem, bound, math.exp(epsilon)
        count, inputs = len(estimates), len(problem.prior)
        self.points = np.column_stack([np.ones(count), estimates])
        costs = np.outer(estimates[:, 1] ** 2, problem.variance_weights())
        self.unit = costs.sum() / count
        self.costs = costs / self.unit
        # Offsets are free, so only the part of a row's expectation that none can reach is bound.
        fixed = null_space(problem.contrasts.T)
        self.rows = block_diag(np.eye(inputs), fixed, fixed).T
        self.wanted = self.rows @ np.r_[np.ones(inputs), problem.targets.T.ravel()]
        self.table = np.full((count, inputs), 1 / count)
        self.floors = self.table[:, :1] * 2 / (1 + self.ratio)
        self.room, self.price = (
            1.0,
            _FIRST_GAP / self.table.size,
        )  # what is left of the bound, and its multiplier
        self.pushes = _FIRST_GAP / (self.table.size * self._gaps(self.table, self.floors))
        self.multipliers = np.zeros(len(self.rows))

    def certified(self) -> Optimum | None:
        """Leakage lies above its tangent, which passes through zero; and the floors sum to ≤ 1."""
        slopes, _ = self._leakage()
        reduced = self._reduced_costs(slopes)
        cheapest = np.minimum(reduced, self.ratio * reduced).sum(axis=1).min()
        at_least = self.multipliers @ self.wanted - self.price + min(0, cheapest)
        variance = (self.costs * self.table).sum()
        if (
            np.abs(self._sides(self.table) - self.wanted).max() < 1e-5
            and (slopes * self.table).sum() < 1 + 1e-3
            and variance - at_least < _GAP * variance
        ):
            return Optimum(self.table.T, float(variance * self.unit), float(at_least * self.unit))
        return None

    def step(self) -> None:
        """Mehrotra's predictor and corrector. `gaps` are to the floor and the ceiling."""
        gaps, newton = self._gaps(self.table, self.floors), self._newton()
        mean = ((gaps * self.pushes).sum() + self.room * self.price) / (gaps.size + 1)
        aims = np.zeros_like(gaps)
        for aim in (0.0, _CENTRING * mean):
            table, floors, multipliers, price = newton(aims + aim, aim)
            moves = self._gaps(table, floors)
            pushes = (aims + aim - self.pushes * moves) / gaps - self.pushes
            room = (aim - self.room * price) / self.price - self.room
            size = min((moves / gaps).min(), (pushes / self.pushes).min())
            size = 0.9 / max(0.9, -min(size, room / self.room, price / self.price))
            aims = -moves * pushes
        self.table, self.floors = self.table + size * table, self.floors + size * floors
        self.room, self.price = self.room + size * room, self.price + size * price
        self.pushes += size * pushes
        self.multipliers += size * multipliers

    def _newton(self) -> Callable[[Floats, float], tuple[Floats, Floats, Floats, float]]:
        """From the products wanted of each gap and its push, and of room and price, to a step.

        Each symbol is a block of its own. Its floor is eliminated and then its entries, which
        leaves a small system in the multipliers and the price.
        """
        (slopes, roots), gaps = self._leakage(), self._gaps(self.table, self.floors)
        (count, inputs), (lower, upper) = self.table.shape, self.pushes / gaps
        link = lower + upper * self.ratio
        firm = (lower + upper * self.ratio**2).sum(axis=1, keepdims=True)
        blocks = self.price * roots.swapaxes(1, 2) @ roots
        blocks -= link[:, :, None] * (link / firm)[:, None]
        blocks[:, range(inputs), range(inputs)] += lower + upper
        inverses = np.linalg.inv(blocks)

        def through(vectors: Floats) -> Floats:
            solved: Floats = (inverses @ vectors[..., None])[..., 0]
            return solved

        pairs = (self.points[:, :, None] * self.points[:, None]).reshape(count, 9)
        summed = (pairs.T @ inverses.reshape(count, -1)).reshape(3, 3, inputs, inputs)
        equalities = self.rows @ summed.swapaxes(1, 2).reshape(3 * inputs, -1) @ self.rows.T
        along = through(slopes)
        edge, corner = -self._sides(along)[:, None], (slopes * along).sum() + self.room / self.price
        system = np.block([[equalities, edge], [edge.T, np.array([[corner]])]])

        def newton(aims: Floats, aim: float) -> tuple[Floats, Floats, Floats, float]:
            lift, press = aims / gaps
            on_floors = (self.ratio * press - lift).sum(axis=1, keepdims=True)
            free = through(lift - press - self._reduced_costs(slopes) + link * on_floors / firm)
            excess = (slopes * (self.table + free)).sum() + aim / self.price - 1
            misses = self.wanted - self._sides(self.table + free)
            changes = np.linalg.solve(system, np.r_[misses, excess])
            table = free + through(self._spread(changes[:-1])) - changes[-1] * along
            floors = (on_floors + (link * table).sum(axis=1, keepdims=True)) / firm
            return table, floors, changes[:-1], float(changes[-1])

        return newton

    def _gaps(self, table: Floats, floors: Floats) -> Floats:
        return np.stack([table - floors, self.ratio * floors - table])

    def _sides(self, table: Floats) -> Floats:
        """The left sides of the equalities."""
        sides: Floats = self.rows @ (self.points.T @ table).ravel()
        return sides

    def _spread(self, multipliers: Floats) -> Floats:
        """The transpose of `_sides`."""
        by_entry: Floats = self.points @ (multipliers @ self.rows).reshape(3, -1)
        return by_entry

    def _reduced_costs(self, slopes: Floats) -> Floats:
        reduced: Floats = self.costs + self.price * slopes - self._spread(self.multipliers)
        return reduced

    def _leakage(self) -> tuple[Floats, Floats]:
        """Its gradient, and for each symbol a root of its Hessian, with a row for each span."""
        shares = self.problem.shares
        joint = joint_chances(shares, self.table.T)
        given = joint / shares.sum(axis=2, keepdims=True)
        bits = np.log2(given / joint.sum(axis=1, keepdims=True))
        slopes = np.hstack([bits[:, side].T @ shares[:, side] for side in (0, 1)])
        scale = np.sqrt(joint.prod(axis=1) / joint.sum(axis=1) / math.log(2))
        signed = scale[:, None] * np.array([[1], [-1]]) / joint
        roots = (signed.transpose(2, 0, 1)[..., None] * shares).reshape(len(slopes), len(joint), -1)
        units = len(joint) * self.bound
        return slopes / units, roots / math.sqrt(units)
