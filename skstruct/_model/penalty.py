"""The penalty on the weights, its conjugate, and the map from dual vectors to weights."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.algebra.shrinkage import norms, shrink
from skstruct._compiled.graphs.constraints import TableRules
from skstruct._compiled.graphs.loss import NO_TABLE
from skstruct._model.weights.blocks import Weights


class Penalty:
    """l1_ratio · ‖w‖₁ + (1 − l1_ratio) · ½‖w‖², in units that leave ½‖w‖² a factor of 1 or 0.

    A dual vector is v = C Σ s_g (f(ŷ) − f(μ)). Without L1, its weights are v itself, with 0
    for each entry of an attractive table that has the wrong sign.
    """

    # A prior gives each weight its own value of these three; see ``PriorPenalty``.
    start: np.ndarray | None = None  # where the penalty is least, unless that is at 0
    curvature: np.ndarray | float = 0.0  # of the loss of earlier data
    precision: np.ndarray | float = 1.0

    def __init__(self, weights: Weights, l1_ratio: float) -> None:
        self.weights = weights
        self.ridge = float(l1_ratio < 1)
        self.unit = 1 - l1_ratio or 1.0  # the user's J over that of the solvers
        self.threshold = l1_ratio / self.unit
        self.signed, self.signs = weights.edges.signs()  # the weights that keep a sign
        self.is_quadratic = not (self.threshold or len(self.signed))

    def ridge_at(self, places: np.ndarray) -> np.ndarray | float:
        """Return the second derivative at some places of a vector."""
        return self.ridge

    def forces(self, v: np.ndarray) -> np.ndarray:
        """Return what pulls on each weight at 0, given a dual vector: here, that vector itself.

        The gradient of all of J but its L1 term is ridge · w less these.
        """
        return v

    def clip(self, w: np.ndarray) -> np.ndarray:
        """Zero the entries of the wrong sign, in place."""
        w[self.signed[w[self.signed] * self.signs < 0]] = 0.0
        return w

    def clipped(self, w: np.ndarray) -> np.ndarray:
        """Return the vector with those entries zeroed: a copy, if there are signs to keep."""
        return self.clip(w.copy()) if len(self.signed) else w

    def stuck(self, w: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Return the places of the weights that are 0, and that a step would give a wrong sign."""
        return self.signed[(w[self.signed] == 0) & (direction[self.signed] * self.signs <= 0)]

    def value(self, w: np.ndarray) -> float:
        if not self.threshold:
            return 0.5 * self.weights.dot(w, w)
        sizes, squares, _ = norms(1.0, w, 0.0, w, 0.0)
        return self.threshold * sizes + self.ridge * 0.5 * squares

    def lower(self, v: np.ndarray, loss_term: float) -> float:
        """Return D at marginals that have this dual vector and loss term."""
        v = self.clipped(v)
        if not self.threshold:
            return loss_term - 0.5 * self.weights.dot(v, v)
        return self._shrunk_lower(1.0, v, 0.0, v, loss_term)

    def lower_between(
        self, a: float, x: np.ndarray, b: float, y: np.ndarray, loss_term: float
    ) -> float:
        """Return D for the dual vector a·x + b·y, if the penalty is not quadratic."""
        if len(self.signed):
            return self.lower(a * x + b * y, loss_term)
        return self._shrunk_lower(a, x, b, y, loss_term)

    def _shrunk_lower(
        self, a: float, x: np.ndarray, b: float, y: np.ndarray, loss_term: float
    ) -> float:
        """Without a ridge, v must lie within the threshold.

        Moving the marginals towards the truth scales v, and by concavity keeps at least that share
        of the loss term.
        """
        _, squares, excess = norms(a, x, b, y, self.threshold)
        return (
            loss_term - 0.5 * squares if self.ridge else loss_term / (1 + excess / self.threshold)
        )


class DualWeights:
    """The weights of a solver that adds to them as its marginals move.

    The L1 term is the greatest u · w over |u| ≤ threshold, so u is one more block of the dual, and
    w = v − u. A solver steps with u fixed, as it would without L1; ``settle`` is u's own step.
    Where a weight keeps a sign, u has no limit on the other side.
    """

    def __init__(self, penalty: Penalty) -> None:
        self.penalty = penalty
        self.w = penalty.weights.zeros()
        self.rest: np.ndarray | None = None  # u

    def adopt(self, penalty: Penalty, scale: float) -> None:
        """Go on under another penalty, with v multiplied by a scale."""
        self.w[...] = scale * self.dual()
        self.penalty = penalty
        self.rest = None if penalty.is_quadratic else penalty.weights.zeros()
        self.settle()

    def settle(self) -> None:
        self.penalty.weights.restrict(self.w)
        if self.rest is not None:
            shrink(self.w, self.rest, self.penalty.threshold)
            wrong = self.penalty.signed[self.w[self.penalty.signed] * self.penalty.signs < 0]
            self.rest[wrong] += self.w[wrong]
            self.w[wrong] = 0.0

    def limit_rest(self, rest: np.ndarray) -> None:
        """Set u to the nearest that it may be."""
        assert self.rest is not None
        signed, signs, threshold = self.penalty.signed, self.penalty.signs, self.penalty.threshold
        np.clip(rest, -threshold, threshold, out=self.rest)
        self.rest[signed] = signs * np.minimum(signs * rest[signed], threshold)

    def table_rules(self) -> TableRules:
        """Return the constraints, for a solver that keeps the tables within them at every step."""
        edges, threshold = self.penalty.weights.edges, self.penalty.threshold
        rest = (
            edges.of(self.rest) if self.rest is not None and edges.is_attractive.any() else NO_TABLE
        )
        return TableRules(
            edges.mirror, edges.is_attractive, rest, threshold, not edges.mirror.any()
        )

    def dual(self) -> np.ndarray:
        """Return the dual vector v, which may be ``w`` itself."""
        return self.w if self.rest is None else self.w + self.rest

    def weights_of(self, v: np.ndarray) -> np.ndarray:
        """Return the weights of any dual vector, which may be that vector itself."""
        if self.rest is None:
            return v
        w = self.penalty.weights.zeros()
        shrink(w, v.copy(), self.penalty.threshold)
        return self.penalty.clip(w)
