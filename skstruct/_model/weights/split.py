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
from skstruct._model.weights.blocks import Weights
from skstruct._model.weights.design import Design
from skstruct._model.weights.maps import FeatureMap
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.potentials import sums_by_node, take_means


class SplitWeights:
    """W is (n_columns, padded K), and P is shaped like the block of tables."""

    def __init__(self, weights: Weights) -> None:
        self.nodes, self.edges = weights.nodes, weights.edges
        self.n_labels = weights.n_labels
        mirror = self.edges.mirror
        self.free = np.flatnonzero(mirror == 0)  # the tables without a symmetry
        self.table_of_column = np.append(np.arange(len(mirror)), self.free)  # for the extra ones
        self.unit = np.sqrt(self.n_labels * (1 + mirror**2))[self.table_of_column, None]
        self.n_columns = self.nodes.n_rows + len(self.table_of_column)

    def extra_columns(self, features: FeatureMap) -> sp.csr_array:
        """Return the (n_nodes, n_extra) features on which the tables' means act."""
        structure = features.structure
        out, into = sums_by_node(structure.edges, structure.n_nodes, features.edges.matrix())
        columns = sp.hstack([out + into.multiply(self.edges.mirror), into[:, self.free]])
        columns = sp.csr_array(columns)
        columns.data /= self.unit[columns.indices, 0]
        return columns

    def design(self, features: FeatureMap, threads: Threads) -> Design:
        """Return the matrix that maps W to the scores of some nodes."""
        nodes = features.nodes
        return Design(nodes.matrix, nodes.rows, self.extra_columns(features), threads)

    def interactions(self, tables: np.ndarray) -> np.ndarray:
        """Reduce some tables to their part in P, in place."""
        take_means(tables, self.n_labels)
        self.edges.tie(tables)
        return tables

    def split(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return copies of a vector's W and P."""
        P = self.edges.of(w).copy()
        rows, columns = take_means(P, self.n_labels)
        means = np.vstack([rows, columns[self.free]])
        return np.vstack([self.nodes.of(w), pad_rows(self.unit * means)]), P

    def split_centred(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the W and P of a vector's part that sums to 0 over labels."""
        W, P = self.split(w)
        on_labels = W[:, : self.n_labels]
        on_labels -= on_labels.mean(axis=1, keepdims=True)
        return W, P

    def join(self, W: np.ndarray, P: np.ndarray, out: np.ndarray) -> None:
        """Set a vector to the weights whose parts are W and P."""
        means = W[self.nodes.n_rows :, : self.n_labels] / self.unit
        rows = means[: self.edges.n_rows]
        columns = self.edges.mirror[:, None] * rows
        columns[self.free] = means[self.edges.n_rows :]
        self.nodes.of(out)[...] = W[: self.nodes.n_rows]
        self.edges.of(out)[...] = P
        unpad_tables(self.edges.of(out), self.n_labels)[...] += rows[:, :, None] + columns[:, None]
