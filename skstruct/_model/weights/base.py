"""The space of weight vectors: potentials from weights, weights from marginals, inner products."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.layout import padding, unpad_tables
from skstruct._compiled.algebra.rows import NO_VALUES, PLAIN, Rows, matrix_rows, squared_norms
from skstruct._compiled.algebra.vectors import inner
from skstruct._compiled.graphs.loss import Loss
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.toolchain.simd import padded, zeros
from skstruct._data.batch import Batch
from skstruct._data.structure import Structure
from skstruct._model.weights.design import Design
from skstruct._utils.memory import require_memory
from skstruct._utils.threads import Threads
from skstruct._utils.types import Matrix
from skstruct.inference._oracles.potentials import edge_matrix


def edge_rows(batch: Batch) -> Rows:
    if batch.edge_features is None:
        return Rows(PLAIN, np.zeros(len(batch.edges), np.int32))
    return matrix_rows(sp.csr_array(batch.edge_features))


def _scaled_edges(rows: Rows, scale: np.ndarray, n_tables: int) -> Rows:
    """Edges that shared a row and have the same scale still share one, and so its table."""
    levels, level = np.unique(scale, return_inverse=True)
    keys = rows.row.astype(np.int64) * len(levels) + level
    _, first, row = np.unique(keys, return_index=True, return_inverse=True)
    matrix = sp.csr_array(sp.diags(scale[first]) @ edge_matrix(rows, first, n_tables))
    return matrix_rows(matrix)._replace(row=row.astype(np.int32))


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


class Form(NamedTuple):
    """What a model's parameters say of its weights."""

    n_labels: int
    intercept: bool
    constraints: tuple[str | None, ...]  # for each table of label pairs, or one for all
    # While fitting, multiplies each node's unary; an edge's table takes the larger of its two.
    scale: np.ndarray = NO_VALUES


class Stored(Protocol):
    """A fitted classifier's attributes. It has ``coef_``, or else the three of a kernel."""

    classes_: np.ndarray
    coef_: np.ndarray
    dual_coef_: np.ndarray
    support_vectors_: Matrix
    gamma_: float
    intercept_: np.ndarray
    pairwise_coef_: np.ndarray
    n_features_in_: int
    n_edge_features_in_: int
    _layout: tuple[int, int]  # how many blocks of node weights, and how many tables
    _edge_feature_names: np.ndarray | None


Moments = tuple[np.ndarray, np.ndarray]  # of the node features, and of each edge feature
Preconditioner = Callable[[np.ndarray], None]


class Weights(ABC):
    """A weight vector is flat: a node part, then a table of label pairs for each edge feature."""

    node_rows: Rows
    n_node_rows: int  # rows of the node part
    n_block_rows: int  # rows of the node table that a block solver is handed
    largest_item = math.inf  # the most nodes that a block solver may update together
    greatest_exact_step = math.inf  # of C · ‖x‖², beyond which rounding can spoil the bounds
    n_blocks = 1
    has_design = False
    is_sharded = False  # whether the batch only stands in for data that is elsewhere
    is_restricted = False  # whether some weights must be 0

    def __init__(self, batch: Batch, form: Form) -> None:
        self.batch, self.form = batch, form
        self.n_labels, self.intercept, _, self.scale = form
        self.width, self.padding = padded(self.n_labels), padding(self.n_labels)
        require_memory(
            self.n_stored_tables * self.n_labels**2,
            f"The tables of label pairs for {self.n_labels:,} classes",
            "Use fewer classes or edge features; is y really made of classes?",
        )

    @cached_property
    def structure(self) -> Structure:
        """The nodes and edges that these weights score."""
        return Structure.of_batch(self.batch)

    def _plain_edge_rows(self) -> Rows:
        return edge_rows(self.batch)

    @cached_property
    def edge_rows(self) -> Rows:
        rows, edges = self._plain_edge_rows(), self.structure.edges
        if not (len(self.scale) and len(edges)):
            return rows
        return _scaled_edges(rows, self.scale[edges].max(axis=1), self.n_tables)

    @property
    def n_stored_tables(self) -> int:
        return self.batch.n_tables

    @cached_property
    def n_tables(self) -> int:
        """The tables that a weight vector holds: without edges, none."""
        return self.n_stored_tables if self.structure.n_edges else 0

    def identity(self) -> object:
        """Hashes alike for two sets of weights that give any vector the same potentials."""
        batch = self.batch
        return self.form, batch.features, batch.node_starts, batch.edges, batch.edge_features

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

    def node_potentials(
        self, w: np.ndarray, spare: np.ndarray, threads: Threads
    ) -> tuple[Rows, np.ndarray]:
        """Rows, and the table that they read; ``spare`` has room for every node's unary."""
        return self.node_rows, self.node_table(w)

    def restrict(self, w: np.ndarray) -> None:  # noqa: B027
        """Zero the weights that the model may not have."""

    def _tables_that_are(self, kind: str) -> np.ndarray:
        return np.resize([own == kind for own in self.form.constraints], self.n_tables)

    @cached_property
    def is_attractive(self) -> np.ndarray:
        return self._tables_that_are("attractive")

    @cached_property
    def mirror(self) -> np.ndarray:
        """Each table is this times its transpose, unless this is 0."""
        symmetric = self._tables_that_are("symmetric") | self.is_attractive
        return 1.0 * symmetric - self._tables_that_are("antisymmetric")

    def tie(self, tables: np.ndarray, mirror: np.ndarray | None = None) -> None:
        """Project edge tables on those that have their symmetry."""
        mirror = self.mirror if mirror is None else mirror
        if len(some := np.flatnonzero(mirror)):
            view = unpad_tables(tables, self.n_labels)
            view[some] = (view[some] + mirror[some, None, None] * view[some].transpose(0, 2, 1)) / 2

    @cached_property
    def edge_norms(self) -> np.ndarray:
        return row_norms(self.edge_rows)

    @cached_property
    def node_norms(self) -> np.ndarray:
        return row_norms(self.node_rows)

    @cached_property
    def is_high_dimensional(self) -> bool:
        """Whether the nodes have about as many directions as there are nodes."""
        return True

    def dot(self, left: np.ndarray, right: np.ndarray) -> float:
        return inner(left, right)

    @abstractmethod
    def collect(self, w: np.ndarray, loss: Loss, sink: Sink, threads: Threads) -> float:
        """Set the node part to Σ weight · x ⊗ (ŷ − μ), and return the weighted loss of μ."""

    @abstractmethod
    def sweep(
        self, w: np.ndarray, theta: Potentials, order: np.ndarray, sink: Sink, solver: BlockSolver
    ) -> None:
        """Have a solver visit items in order. ``theta`` views ``w``; the sink gives weights."""

    def preconditioner(self, moments: Callable[[], Moments]) -> Preconditioner | None:
        """A rough inverse Hessian of the entropy objectives, which acts on a vector in place.

        None says that there are too many features for one, and that ``variances`` must do.
        """
        return lambda vector: None

    def moments(self, node_weight: np.ndarray) -> Moments:
        """What a preconditioner is made from; if linear."""
        raise NotImplementedError

    def variances(self, sink: Sink) -> np.ndarray:
        """About the diagonal of an entropy objective's Hessian at these marginals; if linear."""
        raise NotImplementedError

    def design(self, extra: sp.csr_array, threads: Threads) -> Design:
        """The matrix of features, with extra columns beside it; only if ``has_design``."""
        raise NotImplementedError

    @abstractmethod
    def _export_nodes(self, w: np.ndarray) -> dict[str, object]: ...

    def export(self, w: np.ndarray) -> dict[str, object]:
        """The attributes, by name, in which a classifier stores a weight vector."""
        batch, n_labels = self.batch, self.n_labels
        tables = np.zeros((self.n_stored_tables, n_labels, n_labels))
        tables[: self.n_tables] = unpad_tables(self.edge_part(w), n_labels)
        names = {} if batch.feature_names is None else {"feature_names_in_": batch.feature_names}
        return (
            self._export_nodes(w)
            | names
            | {
                "pairwise_coef_": tables,
                "n_features_in_": int(batch.features.shape[1]),
                "n_edge_features_in_": 0 if batch.edge_features is None else batch.n_tables,
                "_layout": (self.n_blocks, self.n_stored_tables),
                "_edge_feature_names": batch.edge_feature_names,
            }
        )

    def _embed_nodes(self, part: np.ndarray, nodes: np.ndarray, out: np.ndarray) -> None:
        self.node_part(out)[...] = part

    def embed(self, other: Weights, w: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """The same model as a vector of some weights of this kind, which have only some nodes."""
        out = self.zeros()
        self._embed_nodes(other.node_part(w), nodes, out)
        self.edge_part(out)[: other.n_tables] = other.edge_part(w)
        return out

    def load(self, stored: Stored) -> np.ndarray | None:
        """A classifier's weights as a vector, if it has some that suit this data."""
        return None
