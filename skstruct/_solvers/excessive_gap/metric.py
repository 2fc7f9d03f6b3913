"""The metric M in which the entropy form smooths the dual.

M is about the covariance of the features under the last marginals, so that it holds the weights
back most where the marginals react most. It changes the speed, and never the optimum.

Some directions of the node weights, called the head, keep their whole covariance, in an eigenbasis
that serves every temperature. Each column of the weights (one label, in one set) has a basis of its
own if that is affordable, and otherwise they share one. Every other weight keeps only its variance.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import cast

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._compiled.algebra.vectors import TINY, damp
from skstruct._model.data_term import DataTerm, LocalTerm
from skstruct._model.weights.design import with_scale
from skstruct._model.weights.kernel import KernelNodes
from skstruct._solvers.preconditioners import typical_sizes, weight_variances
from skstruct._utils.types import Matrix

_USUAL_HEAD, _LARGEST_HEAD = 200, 2048
_ROWS_PER_FEATURE = 20  # enough to estimate a covariance
_MOST_NUMBERS = 2**21  # in the bases of all columns, which every step reads four times
_FLOOR = 0.03  # of the mean variance, added to each since a decided node may waver again
_CLIQUE_SHARE = 0.2  # of a clique weight's variance, most of which the edges' tables count already
_OVERLAP = 10.0  # about how many nodes share a direction that a kernel's landmarks miss
# A matrix for each column or one for all, (1 or columns, head, head); and each column's variance.
Moments = tuple[np.ndarray, np.ndarray]


def _label_variances(term: LocalTerm) -> np.ndarray:
    """Return the weighted variances of the last marginals, as (n_rows, columns)."""
    sink = term.workspace.sink
    marginals = sink.marginals[:, : term.weights.n_labels]
    variances = np.maximum(marginals * (1 - marginals), 0.0)
    variances *= with_scale(term.nodes.rows, sink.weight)[:, None]
    return variances.reshape(term.nodes.matrix.shape[0], -1)


def _clique_residuals(term: LocalTerm) -> np.ndarray:
    residuals = term.truth_sums.clique_totals - term.workspace.sink.clique_totals
    return residuals * typical_sizes(term.cliques.matrix())


def _diagonal(data: DataTerm) -> np.ndarray:
    """Return a weight vector with the diagonal of M, but for a kernel's block.

    Most entries of a clique's table have next to no mass, and so no variance, even if the truth has
    them. Their weights would overshoot, so the mass that each has yet to gain or lose counts too.
    """
    diagonal = data.parts.total(weight_variances)
    if data.summary.cliques.n_cliques:
        cliques = data.weights.cliques.of(diagonal)
        cliques *= _CLIQUE_SHARE
        cliques += np.abs(data.parts.total(_clique_residuals))
    return diagonal


def _sampled_moments(features: Matrix, lengths: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Estimate Σ weight · x xᵀ, given each row's squared length.

    Rows are drawn at even steps along their running importance, so that no heavy one is missed.
    """
    importance = weight / weight.sum() + weight * lengths / (weight @ lengths + TINY)
    expected = np.minimum(importance * (_ROWS_PER_FEATURE * features.shape[1] / 2), 1.0)
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(expected) + 0.5), prepend=0))
    sample = features[rows]
    sample = sample if isinstance(sample, np.ndarray) else sample.toarray()
    sample *= np.sqrt(weight[rows] / expected[rows])[:, None]
    return sample.T @ sample


def _head_moments(features: Matrix, variances: np.ndarray, by_column: bool) -> Moments:
    """Weigh (n_rows, head) features by each column of the variances, or by their sum."""
    variances = variances + (_FLOOR * variances.mean() + 1e-100)
    lengths = row_norms(features, squared=True)
    groups = variances.T if by_column else [variances.sum(axis=1)]
    moments = [_sampled_moments(features, lengths, weight) for weight in groups]
    return np.array(moments), variances.sum(axis=0)


class Metric(ABC):
    """The head of a vector is an array of shape (head, columns).

    ``n_products`` is about how many multiplications the nodes' features take in a pass, per label.
    """

    diagonal: np.ndarray  # laid out as a weight vector
    bases: np.ndarray  # (1 or columns, head, head)
    values: np.ndarray  # (head, columns): the eigenvalues

    def __init__(self, data: DataTerm, head: int, n_columns: int, n_products: float) -> None:
        self.data = data
        self.weights = weights = data.weights
        self.size = head
        self.n_columns = n_columns
        self.due = 0.0  # the pass at which M is next taken
        # Rough times in nanoseconds, fitted to measurements. A pass has Python's overhead, the
        # nodes, the tables, the features and the weight vectors. A basis has that overhead too,
        # the drawing of rows, the eigenvectors and the rows' product.
        summary = data.summary
        table_rows = summary.n_edges * weights.n_labels
        table_rows += summary.cliques.n_cliques * (weights.cliques.row_size // weights.width)
        per_label = 8 * summary.n_nodes + (table_rows + n_products) / 3
        one_pass = 2e5 + weights.width * per_label + 10 * weights.size
        n_rows = min(_ROWS_PER_FEATURE * head, summary.n_rows)
        one_basis = 1e5 + 30 * summary.n_rows + head**2 * (100 + 0.4 * head + 0.04 * n_rows)
        self.passes_per_basis = one_basis / one_pass

    @abstractmethod
    def _measure(self, by_column: bool) -> Moments:
        """Set ``diagonal``, and return the head's moments, at the last marginals."""

    @abstractmethod
    def solve(self, vector: np.ndarray, factor: float, out: np.ndarray) -> None:
        """Set out = (I + factor · M)⁻¹ vector."""

    def follow(self, passes: int) -> None:
        """Take M from the last marginals, unless too few passes have been made to pay for that."""
        if passes < self.due:
            return
        is_affordable = self.n_columns * self.passes_per_basis <= passes
        is_affordable &= self.n_columns * self.size**2 <= _MOST_NUMBERS
        by_column = is_affordable and self.n_columns > 2 and passes > 1
        moments, totals = self._measure(by_column)
        self.bases = moments  # frees the last bases, before eigh takes room for its work
        values, self.bases = np.linalg.eigh(moments)
        values = np.maximum(values, 1e-14 * values[:, -1:]).T
        self.values = values if by_column else values * (totals / totals.sum())
        self.due = passes + min(2 * len(moments) * self.passes_per_basis, passes)

    def _scaled(self, head: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """Multiply a head by a factor along each eigenvector; ``factors`` is like ``values``."""
        if len(self.bases) == 1:
            return self.bases[0] @ (factors * (self.bases[0].T @ head))
        rotated = (head.T[:, None] @ self.bases)[:, 0] * factors.T
        return (self.bases @ rotated[:, :, None])[:, :, 0].T


def _count_products(term: LocalTerm) -> int:
    return len(term.nodes.rows.data) * term.nodes.rows.n_blocks


def _feature_moments(term: LocalTerm, head: np.ndarray, by_column: bool) -> Moments:
    """``head`` lists features in order, and ends in n_features if it has the intercept."""
    matrix = term.nodes.matrix
    own = head[head < matrix.shape[1]]
    features = matrix if len(own) == matrix.shape[1] else matrix[:, own]
    ones = np.ones((matrix.shape[0], len(head) - len(own)))
    if isinstance(features, np.ndarray):
        features = np.hstack([features, ones])
    else:
        features = sp.hstack([features, sp.csr_array(ones)], "csr")
    return _head_moments(features, _label_variances(term), by_column)


class LinearMetric(Metric):
    """The head is the features of greatest variance."""

    def __init__(self, data: DataTerm) -> None:
        n_rows = data.summary.n_features + 1
        self.n_sets = data.weights.nodes.n_rows // n_rows
        n_products = data.parts.total(_count_products)
        size = min(_USUAL_HEAD, n_rows)
        # Dense features tend to be correlated, and make a pass dear enough to pay for more.
        if 4 * n_products >= data.summary.n_nodes * n_rows:
            size = min(max(size, math.isqrt(n_products)), n_rows, _LARGEST_HEAD)
        n_columns = self.n_sets * data.weights.n_labels
        super().__init__(data, size, n_columns, n_products)

    def _by_feature(self, vector: np.ndarray) -> np.ndarray:
        """View the node weights as (n_features + 1, n_sets, K)."""
        sets = self.weights.nodes.of(vector).reshape(self.n_sets, -1, self.weights.width)
        return sets[:, :, : self.weights.n_labels].transpose(1, 0, 2)

    def _measure(self, by_column: bool) -> Moments:
        self.diagonal = _diagonal(self.data)
        variance = np.einsum("ijk->i", self._by_feature(self.diagonal))
        head = np.sort(np.argpartition(-variance, self.size - 1)[: self.size])
        self.head = head[variance[head] > 0]
        if not len(self.head):
            return np.empty((1, 0, 0)), np.ones(self.n_columns)
        return self.data.parts.total(_feature_moments, self.head, by_column)

    def solve(self, vector: np.ndarray, factor: float, out: np.ndarray) -> None:
        damp(out, vector, factor, self.diagonal)
        head = self._by_feature(vector)[self.head]
        factors = 1 / (1 + factor * self.values)
        solved = self._scaled(head.reshape(len(head), self.n_columns), factors)
        self._by_feature(out)[self.head] = solved.reshape(head.shape)


class KernelMetric(Metric):
    """The head is the span of some landmark nodes. Each label has one variance for all the rest."""

    def __init__(self, data: DataTerm) -> None:
        self.term = cast(LocalTerm, data.parts.local)
        self.nodes = cast(KernelNodes, self.term.nodes)
        n_nodes, rank = self.nodes.low_rank.factor.shape
        super().__init__(data, rank, data.weights.n_labels, n_nodes**2 / 3)

    def _measure(self, by_column: bool) -> Moments:
        low_rank, variances = self.nodes.low_rank, _label_variances(self.term)
        missed = variances * low_rank.rest[:, None]
        self.rest = _OVERLAP * (missed**2).sum(axis=0) / (missed.sum(axis=0) + TINY)
        self.diagonal = _diagonal(self.data)
        self.weights.nodes.of(self.diagonal)[:, : self.n_columns] = self.rest
        if not low_rank.factor.size:
            return np.empty((1, 0, 0)), np.ones(self.n_columns)
        return _head_moments(low_rank.factor, variances, by_column)

    def solve(self, vector: np.ndarray, factor: float, out: np.ndarray) -> None:
        damp(out, vector, factor, self.diagonal)
        block, low_rank = self.nodes.block, self.nodes.low_rank
        head = low_rank.basis.T @ block.unary(vector)[low_rank.landmarks, : self.n_columns]
        plain = 1 + factor * self.rest
        change = pad_rows(self._scaled(head, 1 / (plain + factor * self.values) - 1 / plain))
        block.beta(out)[low_rank.landmarks] += low_rank.basis @ change
        block.unary(out)[...] += low_rank.factor @ change


def choose_metric(data: DataTerm) -> Metric:
    return LinearMetric(data) if data.weights.is_linear else KernelMetric(data)
