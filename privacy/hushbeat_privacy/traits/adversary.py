"""The network that guesses the trait from a report: its symbol and its span."""

import numpy as np
from scipy.special import expit

from hushbeat_core.arrays import Floats
from hushbeat_privacy.traits.networks import Network

_HIDDEN, _HARMONICS = 16, 4


class Adversary:
    """It reads the span as a place in the period, and has an output for each symbol."""

    def __init__(self, shares: Floats, symbols: int, random: np.random.Generator) -> None:
        self._shares, spans = shares, len(shares)
        angles = 2 * np.pi / spans * np.outer(np.arange(spans), 1 + np.arange(_HARMONICS))
        self._inputs = np.column_stack([np.ones(spans), np.sin(angles), np.cos(angles)])
        self._network = Network.drawn(random, (self._inputs.shape[1], _HIDDEN, symbols), 0.5)
        without, within = shares.sum(axis=(0, 2)) / spans
        self._base = np.full(symbols, np.log(within / without))
        self._blind = np.log2([without, within])[:, None]
        self.parameters = [self._network.first, self._network.second, self._base]

    def play(self, joint: Floats) -> tuple[Floats, list[Floats]]:
        """The gradients of its score, in the table and in its own parameters.

        The score is the bits a report by which its guesses beat a blind one. That is linear in
        the table, never above the mutual information, and equal to it at the best guesses.
        """
        hidden, outputs = self._network.forward(self._inputs)
        odds = outputs + self._base
        gains = -np.logaddexp(0, np.stack([odds, -odds])) / np.log(2) - self._blind[..., None]
        by_entry = np.vstack([self._shares[:, side].T @ gains[side] for side in (0, 1)])
        slopes = (joint[:, 1] - joint.sum(axis=1) * expit(odds)) / (np.log(2) * len(joint))
        own = [*self._network.backward(self._inputs, hidden, slopes), slopes.sum(axis=0)]
        return by_entry / len(joint), own
