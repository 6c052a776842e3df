"""The network that makes the table, from the value and the trait.

Whatever its weights, the table is ε-private. Each symbol has a *cap*, and the network's output
says how much of that an input *fills*. A row of the table is the caps plus e^ε - 1 times the
fills, normalised, so no entry is more than e^ε times another in its column.

Each symbol also has a *position*. The last layer tilts every row until its fills sum to 1 and their
mean position is the input's target, which makes the estimates unbiased. Gradients pass through
that layer by the implicit function theorem.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from hushbeat_core.arrays import Floats
from hushbeat_privacy.traits.networks import Network
from hushbeat_privacy.traits.problem import Problem

SYMBOLS = 20
_FOR_NO_READING = 3
_HIDDEN = 32
# While training, a row may miss its target by this times its tilt, so that a tilt always exists.
_SLACK = 1e-4
_MOST_TILTS = 60
_STEP_SIZES = np.array([1, 0.4, 0.1, 0.02, 0.002, 0.0001])[:, None, None]
_TIES = 1e-12 * np.arange(len(_STEP_SIZES))[:, None]  # go to the longer step


@dataclass(frozen=True)
class Forward:
    """The table and its estimates, with what the backward pass needs."""

    table: Floats  # inputs by symbols
    estimates: Floats  # for each symbol, of the problem's two targets
    misses: Floats  # for each input, how far its fills' sum and mean position are off
    hidden: Floats
    fills: Floats
    give: Floats  # the fills' derivatives in the network's outputs
    stiffness: Floats  # for each input, the misses' derivatives in the tilt


class Mechanism:
    def __init__(self, problem: Problem, epsilon: float, random: np.random.Generator) -> None:
        self._problem, self._gain = problem, math.expm1(epsilon)
        worn, distance = problem.targets.T
        trait = np.repeat([-0.5, 0.5], len(worn) // 2)
        self._inputs = np.column_stack([np.ones(len(worn)), np.arcsinh(distance), worn, trait])
        self._network = Network.drawn(random, (4, _HIDDEN, SYMBOLS), 1.5)
        self._network.first[-1] *= 0.1
        # The positions start around all targets, and closest together near the mean.
        low, high = np.arcsinh([1.2 * distance.min() - 1, 1.2 * distance.max() + 1])
        spread = np.sinh(np.linspace(low, high, SYMBOLS - _FOR_NO_READING))
        self._positions = np.vstack(
            [
                np.column_stack([np.full(len(spread), 1.02), spread]),
                np.column_stack([[-0.1] * _FOR_NO_READING, np.linspace(-1, 1, _FOR_NO_READING)]),
            ]
        )
        self._log_caps, self.offsets = np.zeros(SYMBOLS), np.zeros((2, 2))
        # Added to the network's outputs, so that each input starts by filling the symbols near it.
        apart = np.arcsinh(self._positions[:, 1]) - np.arcsinh(distance)[:, None]
        self._start = -4 * (np.abs(apart) + np.abs(self._positions[:, 0] - worn[:, None]))
        self._tilts = np.zeros((len(worn), 3))
        layers = [self._network.first, self._network.second]
        self.parameters = [*layers, self._log_caps, self._positions, self.offsets]

    def forward(self, tolerance: float, slack: float = _SLACK, shrink: float = 0.0) -> Forward:
        """`shrink` draws the targets towards their mean, and spreads the estimates to match."""
        problem, caps = self._problem, np.exp(self._log_caps)
        hidden, outputs = self._network.forward(self._inputs)
        points, middle = self._points, np.array([problem.prior @ problem.targets[:, 0], 0])
        targets = problem.targets + problem.contrasts @ self.offsets
        wanted = np.column_stack([np.ones(len(targets)), targets + shrink * (middle - targets)])
        outputs += self._start
        pairs = (points[:, :, None] * points[:, None]).reshape(SYMBOLS, -1)
        ridge = max(slack, 1e-12) * np.eye(3)
        for _ in range(_MOST_TILTS):  # Newton's method, from the last step's tilts
            filled = expit(outputs + self._tilts @ points.T)
            fills = caps * filled
            give, misses = fills * (1 - filled), fills @ points - wanted
            stiffness = (give @ pairs).reshape(-1, 3, 3) + ridge
            excess = misses + slack * self._tilts
            if np.abs(excess).max() < tolerance:
                break
            step = np.linalg.solve(stiffness, excess[..., None])[..., 0]
            # Each row minimises a convex function. Halve its step until that falls.
            tried = self._tilts - _STEP_SIZES * step
            logits = outputs + tried @ points.T
            heights = (np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))) @ caps
            heights += (tried * (slack / 2 * tried - wanted)).sum(axis=2)
            self._tilts = tried[(heights + _TIES).argmin(axis=0), np.arange(len(wanted))]
        total = self._gain + caps.sum()
        estimates = (total * self._positions - caps @ self._positions) / self._gain
        estimates = (estimates - shrink * middle) / (1 - shrink)
        table = (caps + self._gain * fills) / total
        return Forward(table, estimates, misses, hidden, fills, give, stiffness)

    def backward(
        self, made: Forward, by_entry: Floats, by_estimate: Floats, by_miss: Floats
    ) -> list[Floats]:
        """The parameters' gradients, given those of the table, the estimates and the misses."""
        caps, gain, points = np.exp(self._log_caps), self._gain, self._points
        total, summed = gain + caps.sum(), by_estimate.sum(axis=0)
        by_fill = by_entry * (gain / total)
        # Once the tilts have settled, each miss is minus the slack times its tilt.
        by_tilt = (by_fill * made.give) @ points - _SLACK * by_miss
        prices = np.linalg.solve(made.stiffness, by_tilt[..., None])[..., 0]
        by_fill -= prices @ points.T
        by_output = by_fill * made.give
        by_cap = (by_entry.sum(axis=0) - (by_entry * made.table).sum()) / total
        by_cap += ((by_estimate * self._positions).sum() - self._positions @ summed) / gain
        by_position = (total * by_estimate - np.outer(caps, summed)) / gain
        by_position += (by_output.T @ self._tilts - made.fills.T @ prices)[:, 1:]
        return [
            *self._network.backward(self._inputs, made.hidden, by_output),
            by_cap * caps + (by_fill * made.fills).sum(axis=0),
            by_position,
            self._problem.contrasts.T @ prices[:, 1:],
        ]

    @property
    def _points(self) -> Floats:
        return np.column_stack([np.ones(SYMBOLS), self._positions])
