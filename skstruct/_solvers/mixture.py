"""A lower bound from many feasible marginals at once."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.algebra.vectors import combine
from skstruct._model.penalty import Penalty
from skstruct._model.weights.base import Weights

_SHARES = (1.0, 0.6, 0.3, 0.1, 0.02)


class Mixture:
    """A running mixture of the marginals met. Their errors cancel, so its D is the tighter."""

    def __init__(self, weights: Weights) -> None:
        self.dot, self.vector, self.gain, self.norm = weights.dot, weights.zeros(), 0.0, 0.0

    def add(self, vector: np.ndarray, gain: float) -> float:
        """Mix in the best share of (w(μ), gain), and return D."""
        norm, overlap = self.dot(vector, vector), self.dot(vector, self.vector)
        slope = gain - self.gain - overlap + self.norm
        if slope > 0:
            share = slope / max(norm - 2 * overlap + self.norm, slope)
            combine(self.vector, 1 - share, self.vector, share, vector)
            self.gain += share * (gain - self.gain)
            self.norm = self.dot(self.vector, self.vector)
        return self.gain - 0.5 * self.norm


class ShrunkMixture:
    """The same under L1 or signs, where the best share has no formula."""

    def __init__(self, penalty: Penalty) -> None:
        self.penalty, self.vector, self.gain, self.lower = (
            penalty,
            penalty.weights.zeros(),
            0.0,
            0.0,
        )

    def add(self, vector: np.ndarray, gain: float) -> float:
        best = 0.0
        for share in _SHARES:
            mixed = self.gain + share * (gain - self.gain)
            lower = self.penalty.lower_between(1 - share, self.vector, share, vector, mixed)
            if lower > self.lower:
                self.lower, best = lower, share
            elif best:
                break
        if best:
            combine(self.vector, 1 - best, self.vector, best, vector)
            self.gain += best * (gain - self.gain)
        return self.lower


def new_mixture(penalty: Penalty) -> Mixture | ShrunkMixture:
    return Mixture(penalty.weights) if penalty.is_quadratic else ShrunkMixture(penalty)
