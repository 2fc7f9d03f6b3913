"""Weights held explicitly, a row for each feature."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.rows import Span, compress, matrix_rows
from skstruct._compiled.graphs.potentials import Potentials, Sink, collect_residuals
from skstruct._compiled.toolchain.simd import zeros
from skstruct._data.batch import Batch
from skstruct._model.weights.base import BlockSolver, Weights, pieces
from skstruct._utils.threads import Threads


def _thinned(matrix: Any) -> Any:
    """Convert a dense matrix to CSR if most of it is zeros."""
    if sp.issparse(matrix):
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


class LinearWeights(Weights):
    """The node part has a row for each feature, then one for the intercept."""

    def __init__(self, batch: Batch, n_labels: int, intercept: bool, tied: bool) -> None:
        super().__init__(batch, n_labels, intercept, tied)
        self.matrix = _thinned(batch.features)
        self.node_rows = matrix_rows(self.matrix, intercept, batch.copies)
        self.n_node_rows = self.n_block_rows = batch.copies * self.node_rows.stride

    def collect(self, w: np.ndarray, theta: Potentials, sink: Sink, threads: Threads) -> float:
        spans = threads.spans(self.batch.node_starts)
        tables = [self.node_part(w), *(zeros(self.n_node_rows, self.width) for _ in spans[1:])]
        tables[0][...] = 0.0

        def add(job: tuple[Span, np.ndarray]) -> float:
            (first, last), table = job
            nodes = (int(self.batch.node_starts[first]), int(self.batch.node_starts[last]))
            return collect_residuals(self.node_rows, table, theta, sink, nodes, zeros(self.width))

        loss = sum(threads.map(add, zip(spans, tables)))
        for table in tables[1:]:
            tables[0] += table
        return loss

    def sweep(
        self, w: np.ndarray, theta: Potentials, order: np.ndarray, sink: Sink, solver: BlockSolver
    ) -> None:
        rows = self.node_rows
        cost = self.width * (len(rows.data) * rows.copies + len(self.batch.edges) * self.n_labels)
        for items in pieces(order, cost):
            solver.visit(theta, rows, items, 1)
