"""The feature map of some graphs: potentials from weights, and weights from marginals."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from types import SimpleNamespace
from typing import Generic, NamedTuple, Protocol, TypeVar, cast

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.rows import PLAIN, Rows, matrix_rows, squared_norms
from skstruct._compiled.graphs.loss import Loss
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._data.batch import Batch
from skstruct._data.structure import Structure
from skstruct._model.weights.blocks import Block, Stored, TableBlock, Weights
from skstruct._model.weights.cliques import CliqueBlock
from skstruct._utils.threads import Threads
from skstruct._utils.types import Matrix
from skstruct.inference._oracles.potentials import edge_matrix

Tables = TypeVar("Tables", TableBlock, CliqueBlock)


def edge_rows(batch: Batch) -> Rows:
    """Return the edges' features, as compiled code reads them."""
    if batch.edge_features is None:
        return Rows(PLAIN, np.zeros(len(batch.edges), np.int32))
    return matrix_rows(sp.csr_array(batch.edge_features))


def row_norms(rows: Rows) -> np.ndarray:
    """Return the squared norm of each item's features."""
    norms = np.empty(len(rows.row))
    squared_norms(rows, norms)
    return norms


def pieces(order: np.ndarray, cost: float) -> Iterator[np.ndarray]:
    """Cut work of a given total cost into compiled calls short enough for Ctrl-C to be seen."""
    size = max(int(len(order) * 1e8 / max(cost, 1e8)), 1)
    return (order[start : start + size] for start in range(0, len(order), size))


class CoordinateSolver(Protocol):
    """A solver that visits items (nodes or trees) in turn, and moves the weights as it goes."""

    item_sizes: np.ndarray  # (n_items,): the nodes of each
    repeats: int  # visits to a block of items that are worth one look at its kernel rows

    def visit(self, theta: Potentials, write: Rows, items: np.ndarray, repeats: int) -> None:
        """Update the items, reading ``theta`` and adding to its node table through ``write``."""

    def marginals(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the items' nodes, and an (n_nodes, padded K) array that has their marginals."""


class NodeMap(ABC):
    """The map from a block of weights to the unaries of some nodes, and its transpose."""

    block: Block
    structure: Structure
    matrix: Matrix  # (n_rows, n_features)
    rows: Rows  # how each node reads the table of ``potentials``
    n_visited_rows: int  # of the node table that a coordinate solver is handed
    largest_item = math.inf  # the most nodes that a coordinate solver may update together
    greatest_exact_step = math.inf  # of C · ‖x‖², beyond which rounding can spoil the bounds
    is_compact = False  # whether the block lists only some weights, and so is not a table
    is_high_dimensional = True  # whether the nodes span about as many directions as they number

    @cached_property
    def norms(self) -> np.ndarray:
        """The (n_nodes,) squared norms of the features, with the intercept and the scale."""
        return row_norms(self.rows)

    def identity(self) -> object:
        """Hashes alike for two maps that give any weights the same unaries."""
        return self.rows

    def potentials(self, w: np.ndarray) -> tuple[Rows, np.ndarray]:
        """Return rows, and the table that they read."""
        return self.rows, self.block.of(w)

    @abstractmethod
    def collect(self, w: np.ndarray, loss: Loss, sink: Sink, threads: Threads) -> float:
        """Set this block of w to Σ weight · x ⊗ (ŷ − μ), and return the weighted loss of μ."""

    @abstractmethod
    def sweep(
        self,
        w: np.ndarray,
        theta: Potentials,
        order: np.ndarray,
        sink: Sink,
        solver: CoordinateSolver,
    ) -> None:
        """Have a solver visit items in order. ``theta`` views ``w``; the sink gives weights."""

    def embed(self, part: np.ndarray, nodes: np.ndarray, w: np.ndarray) -> None:
        """Set this block of w to the model that a block ``part`` is for only some of the nodes."""
        self.block.of(w)[...] = part

    def rounded(self, weight: np.ndarray, tol: float, threads: Threads) -> NodeMap | None:
        """Return a quicker map that is close enough for a gap of ``tol``, if there is one.

        ``weight`` is each node's C s_g. Bounds that are found through that map are estimates.
        """
        return None

    def restore(self, vectors: list[np.ndarray]) -> None:  # noqa: B027
        """Remove the errors that a rounded map has left in some weight vectors."""

    def release(self) -> None:  # noqa: B027
        """Free any cache."""

    def add_variances(self, w: np.ndarray, sink: Sink) -> None:
        """Add to this block of w about the variance of each feature under the sink's marginals."""
        raise NotImplementedError("Only linear weights have a feature for each entry.")


class FactorMap(Generic[Tables]):
    """The map from a block of tables to the potentials of some edges, or of some cliques."""

    def __init__(self, block: Tables, nodes: np.ndarray, rows: Rows, scale: np.ndarray) -> None:
        """``nodes`` is (n_factors, r). Unless it is empty, ``scale`` has a number for each node.

        The largest of a factor's numbers multiplies its features.
        """
        self.block: Tables = block
        self.nodes = nodes
        self.rows = rows
        if len(scale) and len(nodes):
            scale = scale[nodes].max(axis=1)
            # Factors that shared a row and have the same scale still share one, and so its table.
            levels, level = np.unique(scale, return_inverse=True)
            keys = rows.row.astype(np.int64) * len(levels) + level
            _, first, row = np.unique(keys, return_index=True, return_inverse=True)
            matrix = sp.csr_array(sp.diags(scale[first]) @ edge_matrix(rows, first, block.n_rows))
            self.rows = matrix_rows(matrix)._replace(row=row.astype(np.int32))

    @cached_property
    def norms(self) -> np.ndarray:
        """The (n_factors,) squared norms of the features."""
        return row_norms(self.rows)

    def matrix(self) -> sp.csr_array:
        """Return the (n_factors, n_tables) features."""
        return edge_matrix(self.rows, slice(None), self.block.n_rows)

    def of_first_nodes(self, values: np.ndarray) -> np.ndarray:
        """Give each factor the value of its first node, such as its weight or its graph."""
        return values[self.nodes[:, :1].ravel()]


class FeatureMap(NamedTuple):
    """The f of the objective, for some graphs."""

    structure: Structure
    weights: Weights
    nodes: NodeMap
    edges: FactorMap[TableBlock]
    cliques: FactorMap[CliqueBlock]

    def embed(self, other: FeatureMap, w: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Return the vector of the same model as w, which is for a map on only some nodes."""
        out = self.weights.zeros()
        self.nodes.embed(other.nodes.block.of(w), nodes, out)
        tables = other.edges.block.export(w) | other.cliques.block.export(w)
        for block in (self.edges.block, self.cliques.block):
            block.load(cast(Stored, SimpleNamespace(**tables)), out)
        return out
