"""A lower bound from many feasible marginals at once."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.algebra.vectors import combine
from skstruct._model.penalty import Penalty
from skstruct._model.weights.blocks import Weights

_SHARES = (1.0, 0.6, 0.3, 0.1, 0.02)


class Mixture:
    """A running mixture of the marginals met. Their errors cancel, so its D is the tighter."""

    def __init__(self, weights: Weights) -> None:
        self.dot = weights.dot
        self.vector = weights.zeros()
        self.loss_term = self.norm = 0.0

    def add(self, vector: np.ndarray, loss_term: float) -> float:
        """Mix in the best share of w(μ) and its loss term, and return D."""
        norm, overlap = self.dot(vector, vector), self.dot(vector, self.vector)
        slope = loss_term - self.loss_term - overlap + self.norm
        if slope > 0:
            share = slope / max(norm - 2 * overlap + self.norm, slope)
            combine(self.vector, 1 - share, self.vector, share, vector)
            self.loss_term += share * (loss_term - self.loss_term)
            self.norm = self.dot(self.vector, self.vector)
        return self.loss_term - 0.5 * self.norm


class ShrunkMixture:
    """The same under L1 or signs, where the best share has no formula."""

    def __init__(self, penalty: Penalty) -> None:
        self.penalty = penalty
        self.vector = penalty.weights.zeros()
        self.loss_term = self.lower = 0.0

    def add(self, vector: np.ndarray, loss_term: float) -> float:
        best = 0.0
        for share in _SHARES:
            mixed = self.loss_term + share * (loss_term - self.loss_term)
            lower = self.penalty.lower_between(1 - share, self.vector, share, vector, mixed)
            if lower > self.lower:
                self.lower, best = lower, share
            elif best:
                break
        if best:
            combine(self.vector, 1 - best, self.vector, best, vector)
            self.loss_term += best * (loss_term - self.loss_term)
        return self.lower


def new_mixture(penalty: Penalty) -> Mixture | ShrunkMixture:
    return Mixture(penalty.weights) if penalty.is_quadratic else ShrunkMixture(penalty)
