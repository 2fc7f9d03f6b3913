"""Inverse Hessians of the entropy objectives that follow the marginals.

The Hessian is about I + Σ weight · a aᵀ ⊗ (covariance of the label) / T, over the nodes' rows a.
Keeping each covariance's diagonal, or the mean of that, leaves ridge systems in which only the
nodes in doubt count. This costs more than a fixed preconditioner, and pays where inference is
iterative or cold.
"""

from __future__ import annotations

import math

import numpy as np

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._model.objective import Objective, Side
from skstruct._model.weights.design import column_squares
from skstruct._model.weights.ridge import choose_ridge
from skstruct._model.weights.split import SplitWeights
from skstruct._utils.blas import one_blas_thread

_LONGEST_PERIOD = 10
_OVERHEAD = 3e6  # the Python in one pass, as a number of multiplications


class Doubt(Side):
    """The variance of each node's label, times its weight."""

    vectors = ("weight",)

    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        self.parts = SplitWeights(objective.weights, objective.threads)
        self.follow(objective.kappa)

    def follow(self, kappa: float) -> np.ndarray:
        """Take the last marginals, and return the doubt in each of the design's extra columns."""
        objective, n_labels = self.objective, self.objective.weights.n_labels
        marginals = objective.sink.marginals[:, :n_labels].T
        self.doubt = np.maximum(marginals * (1 - marginals), 0) * (n_labels / (n_labels - 1))
        self.doubt += 1e-3 * self.doubt.mean() + 1e-16
        self.doubt *= objective.node_weight / kappa / objective.oracle.node_counting_numbers()
        return column_squares(self.parts.design.extra, self.weight(None))

    def weight(self, label: int | None) -> np.ndarray:
        return self.doubt.mean(axis=0) if label is None else self.doubt[label].copy()


class DoubtfulNodes:
    """Applies the inverse to a weight vector, in place."""

    def __init__(self, objective: Objective) -> None:
        self.weights = weights = objective.weights
        self.doubt, self.count = objective.side(Doubt), 0
        self.parts = self.doubt.parts
        design, structure = self.parts.design, objective.structure
        inference = (10 if structure.is_forest else 100) * structure.n_edges * weights.n_labels**2
        self.kind = choose_ridge(design, weights.width, inference)
        cost = self.kind.cost(design, weights.width)
        share = cost / (inference + 10 * weights.width * design.n_entries + _OVERHEAD)
        self.by_label = weights.n_labels > 2 and weights.n_labels * share <= _LONGEST_PERIOD / 2
        share *= 2 * weights.n_labels if self.by_label else 2
        self.period = 1 if share == math.inf else min(math.ceil(share), _LONGEST_PERIOD)

    def follow(self, objective: Objective) -> None:
        """Take the marginals of the objective's last inference, as often as is worth its cost."""
        self.count += 1
        if self.count > 3 and self.count % self.period:
            return
        squares, design = self.doubt.follow(objective.kappa), self.parts.design
        labels = list(range(self.weights.n_labels)) if self.by_label else [None]
        with one_blas_thread():
            self.ridges = [self.kind.of(design, self.doubt.weight(label)) for label in labels]
        # An interaction moves a node about as much as a mean of the same table does.
        tables = self.parts.table_of_column
        mass = np.bincount(tables, squares) / np.bincount(tables)
        self.edge_scale = 1 / (1 + mass[:, None])

    def __call__(self, vector: np.ndarray) -> None:
        W, P = self.parts.split(vector)
        with one_blas_thread():
            if self.by_label:
                columns = np.column_stack(
                    [
                        ridge.inverse(pad_rows(W[:, k, None]))[:, 0]
                        for k, ridge in enumerate(self.ridges)
                    ]
                )
                W = pad_rows(columns - columns.mean(axis=1, keepdims=True))
            else:
                W = self.ridges[0].solve(W)
        self.parts.join(W, P * self.edge_scale, vector)


class Variances:
    """A diagonal inverse for many features, in which each weight has its own variance.

    The whole diagonal would overcorrect features that come together, so a power of it is taken.
    """

    def __init__(self, power: float, factor: float) -> None:
        self.power, self.factor, self.count = power, factor, 0

    def follow(self, objective: Objective) -> None:
        """Take the marginals of the last inference, ever more seldom as they settle."""
        if self.count & (self.count - 1) == 0 and self.count != 1:
            self.scale = objective.variances()
            self.scale *= self.factor / objective.kappa
            self.scale += 1
            self.scale **= -self.power
        self.count += 1

    def __call__(self, vector: np.ndarray) -> None:
        vector *= self.scale
