"""Weights held explicitly, a row for each feature."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import cast

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import safe_sparse_dot

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._compiled.algebra.rows import Rows, Span, compress, matrix_rows
from skstruct._compiled.algebra.vectors import TINY
from skstruct._compiled.graphs.loss import Loss
from skstruct._compiled.graphs.potentials import Potentials, Sink, collect_residuals
from skstruct._compiled.toolchain.simd import padded, zeros
from skstruct._data.batch import Batch
from skstruct._model.weights.base import (
    BlockSolver,
    Form,
    Moments,
    Preconditioner,
    Stored,
    Weights,
    pieces,
)
from skstruct._model.weights.design import Design, column_squares, with_scale
from skstruct._model.weights.fitted import FittedWeights, check_moderate
from skstruct._model.weights.preconditioner import estimate_moments, make_preconditioner
from skstruct._utils.threads import Threads
from skstruct._utils.types import Matrix
from skstruct.inference._oracles.potentials import edge_matrix

_MOST_COLUMNS = 400  # for which their whole matrix of moments is inverted


def _thinned(matrix: Matrix) -> Matrix:
    """Convert a dense matrix to CSR if most of it is zeros."""
    if not isinstance(matrix, np.ndarray):
        return matrix
    glimpse = matrix[:: max(len(matrix) // 64, 1)]
    if np.count_nonzero(glimpse) > 0.5 * glimpse.size:
        return matrix
    count = np.count_nonzero(matrix != 0)
    indptr = np.zeros(len(matrix) + 1, np.int64)
    indices, data = np.empty(count + 1, np.int32), np.empty(count + 1)
    compress(matrix, indptr, indices, data)
    indptr = indptr.astype(np.int32) if count < 2**31 else indptr
    return sp.csr_array((data[:count], indices[:count], indptr), matrix.shape)


def as_dense(coef: Matrix) -> np.ndarray:
    return coef.toarray() if sp.issparse(coef) else np.asarray(coef)  # type: ignore[union-attr]


def node_table(model: Stored, coef: Matrix) -> np.ndarray:
    """Lay out some columns of ``coef_``, and the intercept, as compiled code reads them."""
    n_labels, n_columns, coef = len(model.classes_), coef.shape[1], as_dense(coef)
    table = zeros(len(coef) // n_labels * (n_columns + 1), padded(n_labels))
    blocks = table.reshape(-1, n_columns + 1, padded(n_labels))[:, :, :n_labels]
    blocks[:, :-1] = coef.reshape(len(blocks), n_labels, n_columns).transpose(0, 2, 1)
    blocks[:, -1] = np.asarray(model.intercept_).reshape(-1, n_labels)
    return check_moderate(table)


class LinearWeights(Weights):
    """The node part has a row for each feature, then one for the intercept."""

    has_design = True

    def __init__(self, batch: Batch, form: Form) -> None:
        super().__init__(batch, form)
        self.matrix = _thinned(batch.features)
        self.node_rows = matrix_rows(self.matrix, form.intercept)._replace(scale=form.scale)
        self.n_node_rows = self.n_block_rows = self.n_blocks * (self.matrix.shape[1] + 1)

    def _add_residuals(self, table: np.ndarray, loss: Loss, sink: Sink, nodes: Span) -> float:
        return collect_residuals(self.node_rows, table, loss, sink, nodes, zeros(self.width))

    def collect(self, w: np.ndarray, loss: Loss, sink: Sink, threads: Threads) -> float:
        starts = self.structure.node_starts
        spans = threads.spans(starts)
        tables = [self.node_part(w), *(zeros(self.n_node_rows, self.width) for _ in spans[1:])]
        tables[0][...] = 0.0

        def add(job: tuple[Span, np.ndarray]) -> float:
            (first, last), table = job
            nodes = (int(starts[first]), int(starts[last]))
            return self._add_residuals(table, loss, sink, nodes)

        result = sum(threads.map(add, zip(spans, tables)))
        for table in tables[1:]:
            tables[0] += table
        return result

    def sweep(
        self, w: np.ndarray, theta: Potentials, order: np.ndarray, sink: Sink, solver: BlockSolver
    ) -> None:
        rows = self.node_rows
        cost = self.width * (
            len(rows.data) * rows.n_blocks + self.structure.n_edges * self.n_labels
        )
        for items in pieces(order, cost):
            solver.visit(theta, rows, items, 1)

    @property
    def n_rows(self) -> int:
        return self.matrix.shape[0]

    def preconditioner(self, moments: Callable[[], Moments]) -> Preconditioner | None:
        if self.matrix.shape[1] > min(_MOST_COLUMNS, self.n_rows):
            return None
        return make_preconditioner(self, *moments())

    def moments(self, node_weight: np.ndarray) -> Moments:
        return estimate_moments(self, self.matrix, node_weight)

    def _add_variances(self, table: np.ndarray, sink: Sink) -> None:
        doubt = 1 - sink.marginals
        doubt *= sink.marginals
        doubt *= with_scale(self.node_rows, sink.weight)[:, None]
        for first, block in enumerate(np.split(table, self.n_blocks)):
            own = doubt[first :: self.n_blocks]
            block[:-1], block[-1] = (
                column_squares(self.matrix, own),
                self.intercept * own.sum(axis=0),
            )

    def variances(self, sink: Sink) -> np.ndarray:
        result, n_labels, marginals = self.zeros(), self.n_labels, sink.marginals
        self._add_variances(self.node_part(result), sink)
        # An edge's entry is about as doubtful as its two labels are, wherever they are likely.
        squares = np.einsum("ij,ij->j", marginals, marginals)
        doubt = 1 - (squares / np.maximum(marginals.sum(axis=0), TINY))[:n_labels]
        edges = abs(edge_matrix(self.edge_rows, slice(None), self.n_tables))
        size = edges.power(2).sum(axis=0) / np.maximum(edges.sum(axis=0), TINY)
        tables = self.edge_part(result)
        tables += (
            np.abs(sink.edge_totals) * size[:, None] * pad_rows(np.add.outer(doubt, doubt)[None])
        )
        self.tie(tables, np.abs(self.mirror))
        return np.maximum(result, 0.0, out=result)

    @cached_property
    def is_high_dimensional(self) -> bool:
        """Words are wide. Rows that a large mean or one large column makes parallel are not."""
        matrix, (n_rows, n_columns) = self.matrix, self.matrix.shape
        if n_columns < n_rows / (1 if isinstance(matrix, np.ndarray) else 10):
            return False
        sample = matrix[:: max(n_rows // 64, 1)]
        gram = safe_sparse_dot(sample, sample.T, dense_output=True)
        return bool(np.linalg.norm(gram) <= 0.6 * np.trace(gram))

    def design(self, extra: sp.csr_array, threads: Threads) -> Design:
        return Design(self.matrix, self.node_rows, extra, threads)

    def _export_nodes(self, w: np.ndarray) -> dict[str, object]:
        blocks = self.node_part(w).reshape(self.n_blocks, -1, self.width)
        columns = np.hstack(list(blocks[:, :, : self.n_labels]))
        return {"coef_": columns[:-1].T, "intercept_": columns[-1].copy()}

    def load(self, stored: Stored) -> np.ndarray | None:
        n_columns = self.matrix.shape[1]
        shape = np.shape(getattr(stored, "coef_", ()))
        if shape != (self.n_blocks * self.n_labels, n_columns):
            return None
        if len(stored.pairwise_coef_) != self.n_stored_tables:
            return None
        w = self.zeros()
        self.node_part(w)[...] = node_table(stored, stored.coef_)
        self.node_part(w)[n_columns :: n_columns + 1] *= self.intercept
        self.edge_part(w)[...] = pad_rows(stored.pairwise_coef_)[: self.n_tables]
        self.tie(self.edge_part(w))
        return w


class FittedLinear(FittedWeights):
    def _node_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"coef_": (self.n_labels * self.model._layout[0], self.model.n_features_in_)}

    @cached_property
    def _whole_table(self) -> np.ndarray:
        return node_table(self.model, self.model.coef_)

    def _node_part(self, batch: Batch, alone: bool) -> tuple[Rows, np.ndarray]:
        features, rows, coef = batch.features, matrix_rows(batch.features, True), self.model.coef_
        if isinstance(features, np.ndarray):
            return rows, self._whole_table
        # A few sentences should not pay for a copy of a whole vocabulary's weights.
        if sp.issparse(coef):
            used, indices = np.unique(features.indices, return_inverse=True)
            coef = cast(sp.csr_matrix, coef).tocsr()
        elif alone and 4 * features.nnz < features.shape[1]:
            used, indices = features.indices, np.arange(features.nnz)
        else:
            return rows, self._whole_table
        rows = rows._replace(indices=indices.astype(np.int32), width=len(used))
        return rows, node_table(self.model, coef[:, used])
