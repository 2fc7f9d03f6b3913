"""Rough inverse Hessians of the entropy objectives, from which L-BFGS starts.

The Hessian is about I + Σ weight · a aᵀ ⊗ (covariance of the label) / T, over the nodes' rows a.
A preconditioner changes the speed, never the optimum.
"""

from __future__ import annotations

import functools
import math

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._compiled.algebra.rows import multiply
from skstruct._compiled.algebra.vectors import TINY
from skstruct._compiled.toolchain.simd import zeros
from skstruct._model.data_term import DataTerm, LocalTerm
from skstruct._model.weights.cliques import pad_clique_tables
from skstruct._model.weights.design import Design, WeightedDesign, column_squares, with_scale
from skstruct._model.weights.ridge import DesignShape, choose_ridge
from skstruct._model.weights.split import SplitWeights
from skstruct._utils.blas import one_blas_thread

_MOST_COLUMNS = 400  # for which their whole matrix of moments is inverted
_ROWS_PER_COLUMN = 20  # enough to estimate it
_NODE_VARIANCE, _EDGE_VARIANCE = 0.05, 0.5  # typical of a fitted model, summed over labels
_LONGEST_PERIOD = 10  # passes between two updates of the ridge systems
_OVERHEAD = 3e6  # the Python in one pass, as a number of multiplications


class Preconditioner:
    """This one is the identity, which serves kernels."""

    def follow(self, data: DataTerm) -> None:
        """Take account of the marginals of the last inference, if that is worth its cost."""

    def __call__(self, vector: np.ndarray) -> None:
        """Apply the inverse to a weight vector, in place."""


def estimate_moments(term: LocalTerm) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted second moments of the features, as (n_features + 1, n_features + 1).

    The intercept comes last. Also returns the curvature of each table: those of the edges, and then
    those of the cliques.
    """
    features, rows, n_labels = term.nodes.matrix, term.nodes.rows, term.weights.n_labels
    n_rows, n_columns = features.shape
    weight = term.workspace.node_weight / term.kappa
    masses = [
        column_squares(kind.matrix(), kind.of_first_nodes(weight)) / n_labels ** kind.nodes.shape[1]
        for kind in (term.edges, term.cliques)
    ]
    weight = with_scale(rows, weight).reshape(-1, rows.n_blocks).mean(axis=1)
    weight = weight * _NODE_VARIANCE / n_labels
    stride = max(n_rows // (_ROWS_PER_COLUMN * (n_columns + 1)), 1)
    sample = features[::stride]
    sample = sample if isinstance(sample, np.ndarray) else sample.toarray()
    sample = np.column_stack([sample, np.full(len(sample), float(rows.intercept))])
    moments = (sample.T * (stride * weight[::stride])) @ sample
    # The sample may miss a rare feature, so the diagonal is checked against all rows.
    diagonal = np.arange(n_columns)
    least = 0.5 * column_squares(features, weight)
    moments[diagonal, diagonal] = np.maximum(moments.diagonal()[:-1], least)
    return moments, _EDGE_VARIANCE * np.concatenate(masses)


class Moments(Preconditioner):
    """Takes each covariance as a small multiple of the identity, which leaves a fixed matrix."""

    def __init__(self, data: DataTerm) -> None:
        self.weights = data.weights
        moments, mass = data.parts.total(estimate_moments)
        scale = 1 / (1 + mass[:, None])
        self.edge_scale, self.clique_scale = np.split(scale, [self.weights.edges.n_rows])
        values, vectors = np.linalg.eigh(moments)
        self.inverse = (vectors / (1 + np.maximum(values, 1e-13 * values[-1]))) @ vectors.T
        if moments[-1, -1] == 0:  # there is no intercept
            self.inverse[-1] = self.inverse[:, -1] = 0.0
        self.before = zeros(len(moments), data.weights.width)

    def __call__(self, vector: np.ndarray) -> None:
        for table in self.weights.nodes.of(vector).reshape(-1, *self.before.shape):
            self.before[...] = table
            multiply(table, self.inverse, self.before)
        self.weights.edges.of(vector)[...] *= self.edge_scale
        self.weights.cliques.of(vector)[...] *= self.clique_scale


def typical_sizes(features: sp.csr_array) -> np.ndarray:
    """Return (n_tables, 1) numbers that turn sums of features into about the sums of squares."""
    features = abs(features)
    return (features.power(2).sum(axis=0) / np.maximum(features.sum(axis=0), TINY))[:, None]


def weight_variances(term: LocalTerm) -> np.ndarray:
    """Return a vector that is about the diagonal of the Hessian, at the last marginals.

    It is 0 in a kernel's block, whose entries are not features.
    """
    result, sink, block = term.weights.zeros(), term.workspace.sink, term.edges.block
    sums, squares = term.add_node_variances(result)
    # An edge's entry varies about as much as its two labels do, wherever they are likely.
    by_label = 1 - (squares / np.maximum(sums, TINY))[: block.n_labels]
    by_pair = pad_rows(np.add.outer(by_label, by_label)[None])
    tables = block.of(result)
    tables += np.abs(sink.edge_totals) * typical_sizes(term.edges.matrix()) * by_pair
    block.tie(tables, np.abs(block.mirror))
    if term.structure.n_cliques:
        by_entry = functools.reduce(np.add.outer, [by_label] * term.cliques.nodes.shape[1])
        spread = pad_clique_tables(np.minimum(by_entry, 1.0)[None])
        squares = np.abs(sink.clique_totals) * typical_sizes(term.cliques.matrix())
        term.cliques.block.of(result)[...] = squares * spread
    return np.maximum(result, 0.0, out=result)


def _feature_sizes(term: LocalTerm) -> np.ndarray:
    """Return each feature's sum of squares, and its count of entries that are not 0, as 2 rows.

    The node features come first, then an empty column for the intercept, and then the features of
    the edges and of the cliques.
    """
    sizes = [
        [column_squares(matrix, np.ones(matrix.shape[0])), np.ravel((matrix != 0).sum(axis=0))]
        for matrix in (term.nodes.matrix, term.edges.matrix(), term.cliques.matrix())
    ]
    return np.hstack([sizes[0], np.zeros((2, 1)), *sizes[1:]])


def feature_units(data: DataTerm) -> np.ndarray | float:
    """Return a weight vector with the mean square of each feature's entries that are not 0.

    No unit is below 1, and the number 1 stands for a vector of ones.
    """
    weights = data.weights
    if weights.is_restricted:
        return 1.0
    squares, counts = data.parts.total(_feature_sizes)
    units = np.maximum(squares / np.maximum(counts, 1), 1.0)
    if (units == 1).all():
        return 1.0
    nodes, tables = np.split(units, [data.summary.n_features + 1])
    edges, cliques = np.split(tables, [weights.edges.n_rows])
    out = weights.zeros()
    weights.nodes.of(out).reshape(-1, len(nodes), weights.width)[...] = nodes[:, None]
    weights.edges.of(out)[...] = edges[:, None]
    weights.cliques.of(out)[...] = cliques[:, None]
    return out


class Variances(Preconditioner):
    """A diagonal inverse for many features, in which each weight has its own variance.

    The whole diagonal would overcorrect features that come together, so a power of it is taken.
    That is done in each feature's own unit, so that its size is corrected in full. So is the
    ``precision`` of a prior, which is truly diagonal.
    """

    def __init__(
        self, data: DataTerm, power: float, factor: float, precision: np.ndarray | float = 1.0
    ) -> None:
        self.units = np.maximum(feature_units(data), precision)
        self.power = power
        self.factor = factor
        self.count = 0

    def follow(self, data: DataTerm) -> None:
        """Take the marginals of the last inference, ever more seldom as they settle."""
        if self.count & (self.count - 1) == 0 and self.count != 1:
            self.scale = data.parts.total(weight_variances)
            self.scale *= self.factor / data.kappa
            self.scale /= self.units
            self.scale += 1
            self.scale **= -self.power
            self.scale /= self.units
        self.count += 1

    def __call__(self, vector: np.ndarray) -> None:
        vector *= self.scale


class LabelVariances:
    """One part's share of ``UndecidedNodes``: the weighted variance of each node's label."""

    def __init__(self, term: LocalTerm) -> None:
        self.term = term
        self.design = SplitWeights(term.weights).design(term.workspace.features, term.threads)
        self.follow(term.kappa)

    def follow(self, kappa: float) -> np.ndarray:
        """Take the last marginals, and return the weighted squares of the extra columns."""
        workspace, n_labels = self.term.workspace, self.term.weights.n_labels
        marginals = workspace.sink.marginals[:, :n_labels].T
        variances = np.maximum(marginals * (1 - marginals), 0) * (n_labels / (n_labels - 1))
        variances += 1e-3 * variances.mean() + 1e-16
        variances *= workspace.node_weight / kappa / self.term.oracle.node_counting_numbers()
        self.variances = variances  # (K, n_nodes)
        return column_squares(self.design.extra, variances.mean(axis=0))

    def unweighted(self) -> Design:
        return self.design

    def weighted(self, label: int | None) -> WeightedDesign:
        """Weigh the nodes by the variance of one label, or by the mean over the labels."""
        weight = self.variances.mean(axis=0) if label is None else self.variances[label].copy()
        return WeightedDesign(self.design, weight)


class UndecidedNodes(Preconditioner):
    """Keeps each covariance's diagonal, which leaves ridge systems over the undecided nodes.

    This costs more than a fixed matrix, and pays where inference is iterative or nearly decided.
    """

    def __init__(self, data: DataTerm) -> None:
        summary, n_labels, width = data.summary, data.weights.n_labels, data.weights.width
        self.split = SplitWeights(data.weights)
        self.parts = data.attach(LabelVariances)
        designs = self.parts.view(LabelVariances.unweighted)
        self.shape = shape = DesignShape.of(self.split, summary.n_features, designs)
        inference = (10 if summary.is_forest else 100) * summary.n_edges * n_labels**2
        self.kind = choose_ridge(shape, width, inference)
        share = self.kind.cost(shape, width) / (
            inference + 10 * width * shape.n_entries + _OVERHEAD
        )
        self.by_label = n_labels > 2 and n_labels * share <= _LONGEST_PERIOD / 2
        share *= 2 * n_labels if self.by_label else 2
        self.period = 1 if share == math.inf else min(math.ceil(share), _LONGEST_PERIOD)
        self.count = 0

    def follow(self, data: DataTerm) -> None:
        self.count += 1
        if self.count > 3 and self.count % self.period:
            return
        squares = self.parts.total(LabelVariances.follow, data.kappa)
        labels = list(range(self.split.n_labels)) if self.by_label else [None]
        systems = [self.parts.view(LabelVariances.weighted, label) for label in labels]
        penalty = np.ones(self.shape.n_columns)
        with one_blas_thread():
            self.ridges = [self.kind.of(self.shape, system, penalty) for system in systems]
        # An interaction moves a node about as much as a mean of the same table does.
        tables = self.split.table_of_column
        mass = np.bincount(tables, squares) / np.bincount(tables)
        self.edge_scale = 1 / (1 + mass[:, None])

    def __call__(self, vector: np.ndarray) -> None:
        W, P = self.split.split(vector)
        with one_blas_thread():
            if self.by_label:
                # What all labels share moves no marginal, so only the penalty curves it.
                shared = W[:, : self.split.n_labels].mean(axis=1, keepdims=True)
                pairs = zip(self.ridges, (W - shared).T)
                solved = [ridge.inverse(pad_rows(column[:, None])) for ridge, column in pairs]
                columns = np.column_stack([table[:, 0] for table in solved])
                W = pad_rows(columns - columns.mean(axis=1, keepdims=True) + shared)
            else:
                W = self.ridges[0].solve(W)
        self.split.join(W, P * self.edge_scale, vector)


def choose_preconditioner(data: DataTerm, follows_marginals: bool) -> Preconditioner:
    if not data.weights.is_linear:
        return Preconditioner()
    if follows_marginals and not data.summary.cliques.n_cliques:
        return UndecidedNodes(data)
    if data.summary.n_features <= min(_MOST_COLUMNS, data.summary.n_rows):
        return Moments(data)
    # At a low temperature few nodes are undecided, so their variances say less.
    return Variances(data, 0.5 + 0.25 * min(data.kappa, 1), 1.0)
