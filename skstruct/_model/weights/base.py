"""The space of weight vectors: potentials from weights, weights from marginals, inner products."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.layout import padding, unpad_tables
from skstruct._compiled.algebra.rows import PLAIN, Rows, matrix_rows, squared_norms
from skstruct._compiled.algebra.vectors import inner
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.toolchain.simd import padded, zeros
from skstruct._data.batch import Batch
from skstruct._utils.threads import Threads


def edge_rows(batch: Batch) -> Rows:
    if batch.edge_features is not None:
        return matrix_rows(sp.csr_array(batch.edge_features))
    kinds = batch.edge_kinds
    return Rows(PLAIN, np.zeros(len(batch.edges), np.int32) if kinds is None else kinds)


def row_norms(rows: Rows) -> np.ndarray:
    """The squared norm of each item's features."""
    norms = np.empty(len(rows.row))
    squared_norms(rows, norms)
    return norms


def pieces(order: np.ndarray, cost: float) -> Iterator[np.ndarray]:
    """Cut work of a given total cost into compiled calls short enough for Ctrl-C to be seen."""
    size = max(int(len(order) * 1e8 / max(cost, 1e8)), 1)
    return (order[start : start + size] for start in range(0, len(order), size))


class BlockSolver(Protocol):
    """A solver that visits items (nodes or trees) in turn, and moves the weights as it goes."""

    item_sizes: np.ndarray

    def visit(self, theta: Potentials, write: Rows, items: np.ndarray, repeats: int) -> None:
        """Update the items, reading ``theta`` and adding to its node table through ``write``."""

    def marginals(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the items' nodes, and an array that holds their marginals among others."""


class Weights:
    """A weight vector is flat: a node part, then a table of label pairs for each edge feature."""

    node_rows: Rows
    n_node_rows: int  # rows of the node part
    n_block_rows: int  # rows of the node table that a block solver is handed

    def __init__(self, batch: Batch, n_labels: int, intercept: bool, tied: bool) -> None:
        self.batch, self.n_labels, self.intercept, self.tied = batch, n_labels, intercept, tied
        self.width, self.padding = padded(n_labels), padding(n_labels)
        self.edge_rows = edge_rows(batch)
        self.n_tables = batch.n_tables if len(batch.edges) else 0

    @cached_property
    def size(self) -> int:
        return self.width * (self.n_node_rows + self.n_tables * self.n_labels)

    def zeros(self) -> np.ndarray:
        return zeros(self.size)

    def node_part(self, w: np.ndarray) -> np.ndarray:
        return w[: self.n_node_rows * self.width].reshape(-1, self.width)

    def edge_part(self, w: np.ndarray) -> np.ndarray:
        return w[self.n_node_rows * self.width :].reshape(-1, self.n_labels * self.width)

    def node_table(self, w: np.ndarray) -> np.ndarray:
        """The table that ``node_rows`` reads."""
        return self.node_part(w)

    def tie(self, tables: np.ndarray) -> None:
        """Project edge tables on the symmetric ones, if the model is undirected."""
        if self.tied:
            view = unpad_tables(tables, self.n_labels)
            view[...] = (view + view.transpose(0, 2, 1)) / 2

    @cached_property
    def edge_norms(self) -> np.ndarray:
        return row_norms(self.edge_rows)

    @cached_property
    def node_norms(self) -> np.ndarray:
        return row_norms(self.node_rows)

    def dot(self, left: np.ndarray, right: np.ndarray) -> float:
        return inner(left, right)

    def collect(self, w: np.ndarray, theta: Potentials, sink: Sink, threads: Threads) -> float:
        """Set the node part to Σ weight · x ⊗ (ŷ − μ), and return the weighted loss of μ."""
        raise NotImplementedError

    def sweep(
        self, w: np.ndarray, theta: Potentials, order: np.ndarray, sink: Sink, solver: BlockSolver
    ) -> None:
        """Have a solver visit items in order. ``theta`` views ``w``; the sink gives weights."""
        raise NotImplementedError
