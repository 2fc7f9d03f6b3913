"""The learning objective J, and the formulas for its two bounds.

The dual is D(μ) = b(μ) − ½‖w(μ)‖², where b(μ) = C Σ s_g [ℓ(μ) − κΩ(μ) + κΩ(ŷ)] is called the
loss term and w(μ) the dual vector. Weights and dual vectors are flat, as ``Weights`` lays them out.
"""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.vectors import inner
from skstruct._model.data_term import DataTerm, LocalTerm
from skstruct._model.penalty import Penalty
from skstruct._model.weights.blocks import Weights
from skstruct.inference._oracles.base import Accuracy

# A bound that is the difference of large sums is moved outwards by this fraction of them.
ROUNDING = 2e-15
_LEAST_SLACK = 1e-9  # of a node, on average
_LEAST_OBJECTIVE = 1e-6


class Cut(NamedTuple):
    """What inference at w found. For every v, J(v) ≥ penalty(v) − v · w(μ) + loss_term."""

    upper: float  # on J(w)
    loss_term: float
    loss: float  # the loss term without κΩ
    error: float  # the most by which inference falls short


class Target(NamedTuple):
    """Marginals q that stand in for the true labels, as their own w(q) and loss term."""

    vector: np.ndarray
    loss_term: float

    def score(self, weights: Weights, w: np.ndarray) -> float:
        """Return the weighted sum of θ·q − κΩ(q), less that of the labels."""
        return self.loss_term - weights.dot(w, self.vector)


@dataclasses.dataclass(frozen=True, eq=False)
class Objective:
    """J(w) = penalty(w) + C Σ s_g ξ_g, in the penalty's units."""

    penalty: Penalty
    data: DataTerm
    C: float  # in those units too
    target: Target | None = None  # for solvers that know J by ``cut`` alone

    @property
    def weights(self) -> Weights:
        return self.data.weights

    @property
    def kappa(self) -> float:
        return self.data.kappa

    @property
    def total_weight(self) -> float:
        """C Σ s_g, over the nodes."""
        return self.data.truth_sums.weight

    @property
    def negligible(self) -> float:
        """The J, in the user's units, up to which it counts as 0.

        Offsets that fit the labels by themselves leave J nothing but rounding, and no relative gap
        could close on that.
        """
        if not self.data.summary.has_offsets:
            return 0.0
        return min(_LEAST_SLACK * self.penalty.unit * self.total_weight, _LEAST_OBJECTIVE)

    @property
    def local(self) -> LocalTerm:
        """The data term, for a solver that does not take graphs on a cluster."""
        term = self.data.parts.local
        assert term is not None
        return term

    def with_data(self, data: DataTerm) -> Objective:
        return dataclasses.replace(self, data=data)

    def accuracy(self, allowed: float, max_sweeps: int) -> Accuracy:
        """Ask inference for an error in J of at most ``allowed``."""
        return Accuracy(1e-14, max_sweeps, allowed / self.total_weight)

    def _slack(self, w: np.ndarray, inference: float) -> tuple[float, float]:
        """Turn a weighted value of inference into a slack, and say how much rounding it holds.

        Unaries are measured from the true label's, so only the factors are left to subtract.
        """
        weight, edge_totals, clique_totals, regularizer = self.data.truth_sums
        truth = inner(w[self.weights.edges.entries], edge_totals.reshape(-1))
        truth += inner(w[self.weights.cliques.entries], clique_totals.reshape(-1))
        # Each node's logarithm or squared norm is rounded at the size of κ, however small it is.
        error = ROUNDING * (abs(inference) + abs(truth) + abs(regularizer) + self.kappa * weight)
        return inference - truth + regularizer, error

    def slack(self, w: np.ndarray, inference: float) -> float:
        """Return C Σ s_g ξ_g, given the weighted sum of the loss-augmented maxima."""
        return self._slack(w, inference)[0]

    def upper(self, w: np.ndarray, inference: float) -> float:
        """Bound J(w), given a bound on the weighted sum of the loss-augmented maxima."""
        return self.penalty.value(w) + max(sum(self._slack(w, inference)), 0.0)

    def upper_from_slack(self, w: np.ndarray, slack: float) -> float:
        """Bound J(w), given a bound on C Σ s_g ξ_g that is a sum of terms no less than 0."""
        error = ROUNDING * (abs(slack) + abs(self.data.truth_sums.regularizer))
        return self.penalty.value(w) + max(slack + error, 0.0)

    def lower(self, dual_vector: np.ndarray, loss_term: float) -> float:
        """Return D(μ), given w(μ) and the loss term of feasible marginals."""
        error = ROUNDING * abs(self.data.truth_sums.regularizer)
        return self.penalty.lower(dual_vector, loss_term - error)

    def cut(self, w: np.ndarray, out: np.ndarray, accuracy: Accuracy) -> Cut:
        """Infer at w, and set out = w(μ)."""
        found = self.data.infer(w, out, accuracy)
        upper, loss_term = self.upper(w, found.upper), found.loss
        if self.kappa > 0:
            slack, error = self._slack(w, found.lower)
            margin = self.weights.dot(out, w)  # in this order, a kernel uses w's own unaries
            loss_term = slack + margin - error - ROUNDING * abs(margin)
        if self.target is not None:
            out -= self.target.vector
            upper = upper * (1 + ROUNDING) - self.target.score(self.weights, w)
            loss_term -= self.target.loss_term
        return Cut(upper, loss_term, found.loss, found.upper - found.lower)
