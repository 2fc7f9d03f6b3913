"""Edge weights under a kernel: an edge's table is Σ_s k(z, z_s) β_s, over some support edges.

The optimum lies in the span of the training edges. Those have few features as a rule, so a few of
them span the rest to rounding. Pivoted Cholesky factorisation finds such pivots, and gives each
edge its coordinates in an orthonormal basis of their span. Solvers take those coordinates as the
edge's features, and the weights that they find are turned back into the pivots' β.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from skstruct._compiled.algebra.layout import pad_rows, unpad_tables
from skstruct._compiled.algebra.rows import PLAIN, Rows, identity_rows, matrix_rows
from skstruct._data.batch import Batch
from skstruct._data.samples import locate
from skstruct._model.weights.blocks import Stored, TableBlock
from skstruct._model.weights.gram import kernel_diagonal
from skstruct._utils.memory import require_memory
from skstruct._utils.types import Matrix
from skstruct.kernels import Kernel

_ROUNDING = 1e-12  # of k(z, z); an edge is spanned once the pivots miss no more than this
_CANDIDATES = 256  # edges from which the pivots of one round are chosen
_WEAKEST = 1e-2  # of the greatest residual; a weaker pivot would magnify rounding


def distinct_rows(features: Matrix) -> tuple[Matrix, np.ndarray]:
    """Return the distinct rows of a matrix, and the place of each of its rows among them."""
    if isinstance(features, np.ndarray):
        rows, place = np.unique(features, axis=0, return_inverse=True)
        return rows, place.reshape(-1).astype(np.int32)
    cuts = features.indptr[1:-1]
    parts = zip(np.split(features.indices, cuts), np.split(features.data, cuts))
    numbers: dict[bytes, int] = {}
    keys = (indices.tobytes() + data.tobytes() for indices, data in parts)
    place = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int32)
    return features[np.unique(place, return_index=True)[1]], place


def _candidates(residual: np.ndarray) -> np.ndarray:
    """Pick edges at even steps along their running residual, and the one that has the greatest."""
    running = np.cumsum(residual)
    steps = (np.arange(_CANDIDATES) + 0.5) * (running[-1] / _CANDIDATES)
    return np.union1d(np.searchsorted(running, steps), residual.argmax())


def _factorise(kernel: Kernel, rows: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return the (rank,) pivots, and (n_rows, rank) coordinates whose products give the kernel.

    The pivots' own coordinates form a lower triangle.
    """
    n_rows = rows.shape[0]
    length = np.sqrt(kernel_diagonal(kernel, rows))
    unit = 1 / np.where(length > 0, length, np.inf)
    residual = 1.0 * (length > 0)  # of each row, once it is scaled to length 1
    pivots, factor = np.empty(0, np.intp), np.empty((n_rows, 0))
    while (greatest := residual.max()) > _ROUNDING:
        require_memory(
            8 * n_rows * (len(pivots) + _CANDIDATES),
            f"edge_kernel on {n_rows:,} edges, which span over {len(pivots):,} directions,",
            "Use a smoother kernel or fewer edge features, or EdgeTransformer(Nystroem()) instead.",
        )
        some = _candidates(np.where(residual > _ROUNDING, residual, 0.0))
        square = kernel(rows[some], rows[some]) * np.outer(unit[some], unit[some])
        square -= factor[some] @ factor[some].T
        triangle, order, count, _ = dpstrf(square, max(_WEAKEST * greatest, _ROUNDING / 2), lower=1)
        residual[some] = np.minimum(residual[some], square.diagonal())
        some, triangle = some[order[:count] - 1], np.tril(triangle[:count, :count])
        columns = kernel(rows, rows[some]) * unit[:, None] * unit[some] - factor @ factor[some].T
        columns = solve_triangular(triangle, columns.T, lower=True).T if count else columns
        columns[pivots] = 0.0
        columns[some] = triangle
        residual -= np.square(columns).sum(axis=1)
        if residual.min() < -1e-6:
            raise ValueError("edge_kernel is not positive semi-definite on these edges' features.")
        residual[some] = 0.0
        pivots, factor = np.append(pivots, some), np.hstack([factor, columns])
    return pivots, factor * length[:, None]


class EdgeBasis(NamedTuple):
    """An orthonormal basis of the span of some edges, under a kernel."""

    kernel: Kernel
    support: Matrix  # (rank, n_edge_features): the pivots' features
    triangle: np.ndarray  # (rank, rank): their coordinates


def edge_basis(kernel: Kernel, batch: Batch) -> tuple[EdgeBasis, Rows]:
    """Return a basis for the edges of a batch, and their coordinates as features."""
    features = batch.edge_features
    if not len(batch.edges):
        support = np.empty((0, 0 if features is None else features.shape[1]))
        return EdgeBasis(kernel, support, np.empty((0, 0))), identity_rows(0)
    if features is None:
        raise ValueError(
            f"edge_kernel compares the features of edges, but X[{locate(batch.edge_starts, 0)[0]}] "
            "has no edge_features. Give it some, for example with EdgeFeatures."
        )
    rows, place = distinct_rows(features)
    pivots, factor = _factorise(kernel, rows)
    basis = EdgeBasis(kernel, rows[pivots], factor[pivots])
    # Solvers read a row for each edge. Where the kernel is 0 throughout, they need one table still.
    require_memory(
        8 * len(place) * len(pivots),
        f"edge_kernel on {len(place):,} edges, which span {len(pivots):,} directions,",
        "Use a smoother kernel or fewer edge features, or EdgeTransformer(Nystroem()) instead.",
    )
    factor = factor if len(pivots) else np.zeros((len(factor), 1))
    return basis, matrix_rows(sp.csr_array(factor))._replace(row=place)


class KernelTableBlock(TableBlock):
    """A table for each vector of a basis. All have the same symmetry, and so then has each β."""

    def __init__(
        self, n_labels: int, basis: EdgeBasis, constraint: str | None, has_edges: bool, start: int
    ) -> None:
        self.basis = basis
        self.rank = len(basis.triangle)
        super().__init__(n_labels, (constraint,) * max(self.rank, 1), has_edges, start)

    def _solve(self, right: np.ndarray, is_transposed: bool) -> np.ndarray:
        if not self.rank:
            return right
        return solve_triangular(self.basis.triangle, right, trans=int(is_transposed), lower=True)

    def export(self, w: np.ndarray) -> dict[str, object]:
        beta, support = self._solve(self.of(w)[: self.rank], True), self.basis.support
        return {
            "edge_dual_coef_": unpad_tables(np.ascontiguousarray(beta), self.n_labels).copy(),
            # A sparse matrix, not a sparse array: skops has a format for the former alone.
            "edge_support_vectors_": sp.csr_matrix(support) if sp.issparse(support) else support,
            "edge_kernel_": self.basis.kernel,
        }

    def load(self, stored: Stored, w: np.ndarray) -> bool:
        """Project a model's edge weights on this basis."""
        kernel, support, _ = self.basis
        if getattr(stored, "edge_kernel_", None) != kernel:
            return False
        others, beta = stored.edge_support_vectors_, stored.edge_dual_coef_
        if others.shape[1] != support.shape[1] or beta.shape[1] != self.n_labels:
            return False
        self.of(w)[: self.rank] = self._solve(kernel.dot(support, others, pad_rows(beta)), False)
        self.tie(self.of(w))
        return True


def kernel_tables(model: Stored, batch: Batch, beta: np.ndarray) -> tuple[Rows, np.ndarray]:
    """Return rows for the edges of a batch, and the tables that they read, given the padded β."""
    if batch.edge_features is None or not (len(beta) and len(batch.edges)):
        return Rows(PLAIN, np.zeros(len(batch.edges), np.int32)), np.zeros((1, beta.shape[1]))
    rows, place = distinct_rows(batch.edge_features)
    require_memory(
        2 * rows.shape[0] * beta.shape[1],
        f"The tables of {rows.shape[0]:,} edges for {len(model.classes_):,} classes",
        "Predict on smaller graphs.",
    )
    return Rows(PLAIN, place), model.edge_kernel_.dot(rows, model.edge_support_vectors_, beta)
