"""Cancel the error in w(μ) that comes from making the edges agree with their nodes.

That repair puts independent mass in place of what it takes from a table, so every edge errs in the
same direction. D(μ) loses half the square of their sum, which on a large network is the whole gap,
long after the weights are good. Two things mend that. The solver aims its tables past the truth by
the error that it expects, and D is taken at the mixture of recent marginals whose errors cancel
best. Neither can falsify a bound, since a mixture of consistent marginals is consistent.
"""

from __future__ import annotations

from collections import deque

import numpy as np
from scipy.optimize import nnls

from skstruct._compiled.algebra.vectors import TINY
from skstruct._model.objective import Objective
from skstruct._model.penalty import DualWeights

_MEMORY = 6  # windows whose marginals may be mixed
_LEAD = 3.0  # how many times the rest of the gap the bias must cost
_LEAST_COSINE = 0.8  # between the errors of two windows, if they are to count as a bias
# Shares of the loss term. The weights of separable data would follow a surplus all the way.
_MOST_PENALTY, _MOST_SCORE = 0.1, 0.01  # for ‖w‖², and for P · surplus


class RepairBias:
    """``surplus`` is shaped like the tables, and is added to the right side of their system."""

    def __init__(self, objective: Objective, dual_weights: DualWeights) -> None:
        self.objective = objective
        self.dual_weights = dual_weights
        self.surplus = self.bias = np.zeros_like(objective.data.truth_sums.edge_totals)
        self.recent: deque[tuple[np.ndarray, float]] = deque(maxlen=_MEMORY)  # w(μ), loss term

    @property
    def is_in_use(self) -> bool:
        return bool(self.recent) or bool(self.surplus.any())

    def follow(self, error: np.ndarray, P: np.ndarray, loss_term: float, gap: float) -> None:
        """Set the next window's surplus, given the error that this one left in the P of w(μ)."""
        w, before = self.dual_weights.w, self.bias
        self.bias = bias = self.surplus + error
        size, overlap = float(np.vdot(bias, bias)), float(np.vdot(bias, before))
        last_size = float(np.vdot(before, before))
        is_the_cause = size / 2 > _LEAD * (gap - float(np.vdot(error, error)) / 2)
        is_steady = overlap > _LEAST_COSINE * np.sqrt(size * last_size)
        is_absorbed = self.objective.weights.dot(w, w) < _MOST_PENALTY * loss_term
        share = 0.0
        if is_the_cause and is_steady and is_absorbed:
            score = abs(float(np.vdot(P, bias)))
            # The bias is expected to shrink as it did in the last window.
            share = min(overlap / last_size, 0.9, _MOST_SCORE * loss_term / (score + TINY))
        self.surplus = share * bias

    def mix(self, vector: np.ndarray, loss_term: float) -> tuple[np.ndarray, float]:
        """Mix earlier marginals into the newest, and return the mixture's w(μ) and loss term."""
        mixed = vector, loss_term
        if self.recent:
            dot, rest = self.objective.weights.dot, self.dual_weights.rest
            here = vector if rest is None else vector - rest
            ways = [other - vector for other, _ in self.recent]
            gains = np.array([loss - loss_term for _, loss in self.recent])
            slopes = gains - [dot(way, here) for way in ways]
            gram = np.array([[dot(one, other) for one in ways] for other in ways])
            # Maximising slopes · shares − ½ sharesᵀ gram shares is a least-squares problem.
            values, basis = np.linalg.eigh(gram)
            roots = np.sqrt(np.maximum(values, 1e-12 * values[-1] + 1e-100))
            shares = nnls((basis * roots).T, basis.T @ slopes / roots, maxiter=1000)[0]
            shares /= max(shares.sum(), 1.0)
            moved = vector.copy()
            for share, way in zip(shares, ways):
                moved += share * way
            mixed = moved, loss_term + float(shares @ gains)
        self.recent.append((vector, loss_term))
        return mixed
