"""Weights held explicitly, a row for each feature."""

from __future__ import annotations

from functools import cached_property
from typing import cast

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import safe_sparse_dot

from skstruct._compiled.algebra.rows import Rows, Span, compress, matrix_rows
from skstruct._compiled.graphs.loss import Loss
from skstruct._compiled.graphs.potentials import Potentials, Sink, collect_residuals
from skstruct._compiled.toolchain.simd import padded, zeros
from skstruct._data.batch import Batch
from skstruct._data.structure import Structure
from skstruct._data.summary import DataSummary
from skstruct._model.weights.blocks import Block, Stored
from skstruct._model.weights.design import column_squares, with_scale
from skstruct._model.weights.fitted import FittedWeights, check_moderate
from skstruct._model.weights.maps import CoordinateSolver, NodeMap, edge_rows, pieces
from skstruct._utils.threads import Threads
from skstruct._utils.types import Matrix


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
    coef = as_dense(coef)
    n_labels, n_columns = len(model.classes_), coef.shape[1]
    table = zeros(len(coef) // n_labels * (n_columns + 1), padded(n_labels))
    sets = table.reshape(-1, n_columns + 1, padded(n_labels))[:, :, :n_labels]
    sets[:, :-1] = coef.reshape(len(sets), n_labels, n_columns).transpose(0, 2, 1)
    sets[:, -1] = np.asarray(model.intercept_).reshape(-1, n_labels)
    return check_moderate(table)


class LinearBlock(Block):
    """A row for each feature, then one for the intercept; a multi-label model has several sets."""

    def __init__(self, n_labels: int, n_features: int, intercept: bool, n_sets: int = 1) -> None:
        super().__init__(n_sets * (n_features + 1), padded(n_labels))
        self.n_labels = n_labels
        self.n_features = n_features
        self.intercept = intercept
        self.n_sets = n_sets

    def export(self, w: np.ndarray) -> dict[str, object]:
        sets = self.of(w).reshape(self.n_sets, -1, self.row_size)
        columns = np.hstack(list(sets[:, :, : self.n_labels]))
        return {"coef_": columns[:-1].T, "intercept_": columns[-1].copy()}

    def load(self, stored: Stored, w: np.ndarray) -> bool:
        if np.shape(getattr(stored, "coef_", ())) != (self.n_sets * self.n_labels, self.n_features):
            return False
        self.of(w)[...] = node_table(stored, stored.coef_)
        self.of(w)[self.n_features :: self.n_features + 1] *= self.intercept
        return True


class LinearNodes(NodeMap):
    """Each unary is the node's features times the block."""

    def __init__(self, block: Block, structure: Structure, matrix: Matrix, rows: Rows) -> None:
        self.block = block
        self.structure = structure
        self.matrix = matrix
        self.rows = rows
        self.n_visited_rows = block.n_rows

    def collect(self, w: np.ndarray, loss: Loss, sink: Sink, threads: Threads) -> float:
        starts = self.structure.node_starts
        spans = threads.spans(starts)
        total = self.block.of(w)
        total[...] = 0.0
        others = [zeros(*total.shape) for _ in spans[1:]]

        def add(job: tuple[Span, np.ndarray]) -> float:
            (first, last), table = job
            nodes = (int(starts[first]), int(starts[last]))
            return collect_residuals(self.rows, table, loss, sink, nodes, zeros(table.shape[1]))

        result = sum(threads.map(add, zip(spans, [total, *others])))
        for table in others:
            total += table
        return result

    def sweep(
        self,
        w: np.ndarray,
        theta: Potentials,
        order: np.ndarray,
        sink: Sink,
        solver: CoordinateSolver,
    ) -> None:
        n_rows = len(self.rows.data) * self.rows.n_blocks + self.structure.n_edges * theta.n_labels
        for items in pieces(order, n_rows * self.block.row_size):
            solver.visit(theta, self.rows, items, 1)

    def add_variances(self, w: np.ndarray, sink: Sink) -> None:
        variances = 1 - sink.marginals
        variances *= sink.marginals
        variances *= with_scale(self.rows, sink.weight)[:, None]
        for first, table in enumerate(np.split(self.block.of(w), self.rows.n_blocks)):
            own = variances[first :: self.rows.n_blocks]
            table[:-1] += column_squares(self.matrix, own)
            table[-1] += self.rows.intercept * own.sum(axis=0)

    @cached_property
    def is_high_dimensional(self) -> bool:  # type: ignore[override]
        """Words are. Rows that a large mean or one large column makes parallel are not."""
        n_rows, n_columns = self.matrix.shape
        if n_columns < n_rows / (1 if isinstance(self.matrix, np.ndarray) else 10):
            return False
        sample = self.matrix[:: max(n_rows // 64, 1)]
        gram = safe_sparse_dot(sample, sample.T, dense_output=True)
        return bool(np.linalg.norm(gram) <= 0.6 * np.trace(gram))


class LinearKind:
    """A kind of weights says how a model's factors use them. The others vary this one."""

    n_sets = 1  # of node weights
    allowed_pairs: np.ndarray | None = None  # (K, K): False where a table's entry must be 0

    def structure(self, batch: Batch) -> Structure:
        """Return the nodes and edges that the weights score."""
        return Structure.of_batch(batch)

    def edge_rows(self, batch: Batch) -> Rows:
        return edge_rows(batch)

    def n_tables(self, summary: DataSummary) -> int:
        """Count the tables of label pairs that a fitted model stores."""
        return max(summary.n_edge_features, 1)

    def describe_tables(self, summary: DataSummary) -> str:
        """Say what the tables are for and how many there are, to follow "one for each"."""
        found = summary.n_edge_features or "none, and so one table"
        return f"edge feature, but the graphs have {found}"

    def nodes(
        self, batch: Batch, structure: Structure, n_labels: int, intercept: bool, scale: np.ndarray
    ) -> NodeMap:
        """Map the nodes. Unless it is empty, ``scale`` has a factor for each node's features."""
        matrix = _thinned(batch.features)
        rows = matrix_rows(matrix, intercept)._replace(scale=scale)
        if self.n_sets > 1:
            rows = shared_rows(rows, self.n_sets)
        block = LinearBlock(n_labels, matrix.shape[1], intercept, self.n_sets)
        return LinearNodes(block, structure, matrix, rows)


def shared_rows(rows: Rows, n_sets: int) -> Rows:
    """Give each row to that many nodes, each of which has a set of weights of its own."""
    return rows._replace(row=rows.row.repeat(n_sets), n_blocks=n_sets)


class FittedLinear(FittedWeights):
    def _node_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"coef_": (self.n_labels * self.model._layout[0], self.model.n_features_in_)}

    @cached_property
    def _whole_table(self) -> np.ndarray:
        return node_table(self.model, self.model.coef_)

    def _node_part(self, batch: Batch, alone: bool) -> tuple[Rows, np.ndarray]:
        features, coef = batch.features, self.model.coef_
        rows = matrix_rows(features, True)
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
