"""Linear weights in two parts: W, which acts on nodes, and the edges' interactions P.

On consistent marginals, a table's row and column means act as weights of the nodes, on columns that
add up the features of a node's outgoing and incoming edges. W holds them after the usual weights.
A table that has a symmetry needs its row means alone.
For weights that sum to 0 over labels, as all gradients do, ‖w‖² = ‖W‖² + ‖P‖².
"""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.layout import pad_rows, unpad_tables
from skstruct._model.weights.base import Weights
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.potentials import edge_matrix, sums_by_node, take_means


class SplitWeights:
    def __init__(self, weights: Weights, threads: Threads) -> None:
        self.weights, structure = weights, weights.structure
        self.features = edge_matrix(weights.edge_rows, slice(None), weights.n_tables)
        mirror, self.free = weights.mirror, np.flatnonzero(weights.mirror == 0)
        self.table_of_column = np.append(np.arange(weights.n_tables), self.free)
        self.unit = np.sqrt(weights.n_labels * (1 + mirror**2))[self.table_of_column, None]
        out, into = sums_by_node(structure.edges, structure.n_nodes, self.features)
        columns = sp.csr_array(sp.hstack([out + into.multiply(mirror), into[:, self.free]]))
        columns.data /= self.unit[columns.indices, 0]
        self.design = weights.design(columns, threads)

    def interactions(self, tables: np.ndarray) -> np.ndarray:
        """Reduce some tables to their part in P, in place."""
        take_means(tables, self.weights.n_labels)
        self.weights.tie(tables)
        return tables

    def split(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights, P = self.weights, self.weights.edge_part(w).copy()
        rows, columns = take_means(P, weights.n_labels)
        means = rows, columns[self.free]
        return np.vstack([weights.node_part(w), pad_rows(self.unit * np.vstack(means))]), P

    def join(self, W: np.ndarray, P: np.ndarray, out: np.ndarray) -> None:
        weights, first = self.weights, self.design.split
        means = W[first:, : weights.n_labels] / self.unit
        rows = means[: weights.n_tables]
        columns = weights.mirror[:, None] * rows
        columns[self.free] = means[weights.n_tables :]
        weights.node_part(out)[...], weights.edge_part(out)[...] = W[:first], P
        unpad_tables(weights.edge_part(out), weights.n_labels)[...] += (
            rows[:, :, None] + columns[:, None]
        )
