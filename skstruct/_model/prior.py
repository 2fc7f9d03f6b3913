"""What earlier data says of the weights, and the penalty by which that guides a later fit.

The loss of the earlier data is replaced by its second-order expansion at the weights that it gave,
with a diagonal Hessian. That is Laplace's approximation; :doc:`/methods` has the formulas.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from skstruct._model.penalty import Penalty
from skstruct._model.weights.blocks import Weights

Attributes = Mapping[str, object]  # a weight vector, as ``Weights.export`` gives it
# A model that came without its curvature is given this over C, at each weight that is not 0. With
# none, a small batch undoes much of what it knew; from 5 to 20 the results hardly differ.
ASSUMED_CURVATURE = 10.0
# The earlier data speaks against a label that it never had, so that label's weights start with this
# share of the mean curvature of the others. With none, a few examples let it take over.
NEW_LABEL_SHARE = 0.3


class Posterior(NamedTuple):
    """Three numbers for each linear weight. C may differ from one fit to the next."""

    mode: Attributes  # the weights
    curvature: Attributes  # the second derivative of the loss, summed over all data so far
    # For a weight that L1 holds at 0, how hard the data pulls on it, as a share of the threshold.
    pull: Attributes


class PriorPenalty(Penalty):
    """½ Σ precision · (w − mode)² + threshold · (‖w‖₁ − pull · w), which is 0 at the mode.

    A weight that is not 0 at the mode has its sign for its pull. The penalty must have some L2.
    """

    start: np.ndarray
    precision: np.ndarray

    def __init__(self, weights: Weights, l1_ratio: float, C: float, prior: Posterior) -> None:
        super().__init__(weights, l1_ratio)
        self.is_quadratic = False
        mode, self.curvature, pull = map(weights.lay_out, prior)
        # The tables may have been given a symmetry since the prior was found.
        edges = weights.edges
        edges.tie(edges.of(mode))
        edges.tie(edges.of(pull))
        edges.tie(edges.of(self.curvature), np.abs(edges.mirror))
        self.start = self.clip(mode)
        self.precision = 1 + C / self.unit * self.curvature
        self.pull = np.where(mode == 0, pull, np.sign(mode))
        self.at_zero = self.precision * mode + self.threshold * self.pull  # −gradient, but for L1

    def ridge_at(self, places: np.ndarray) -> np.ndarray:
        return self.precision[places]

    def forces(self, v: np.ndarray) -> np.ndarray:
        return v + self.at_zero

    def value(self, w: np.ndarray) -> float:
        move = w - self.start
        result = 0.5 * self.weights.dot(move, self.precision * move)
        if self.threshold:
            result += self.threshold * float(np.sum(np.abs(w) - self.pull * w))
        return result

    def lower(self, v: np.ndarray, loss_term: float) -> float:
        """Add the least value of penalty(w) − v · w, which each weight finds by itself."""
        w = self.forces(v)
        if self.threshold:
            w -= np.clip(w, -self.threshold, self.threshold)
        w /= self.precision
        self.clip(w)
        return loss_term + self.value(w) - self.weights.dot(v, w)

    def lower_between(
        self, a: float, x: np.ndarray, b: float, y: np.ndarray, loss_term: float
    ) -> float:
        return self.lower(a * x + b * y, loss_term)
