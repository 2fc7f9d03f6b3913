"""The space of weight vectors. A vector is flat, and has a block for each kind of factor."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import SimpleNamespace
from typing import ClassVar, Protocol, cast

import numpy as np

from skstruct._compiled.algebra.layout import pad_rows, unpad_tables
from skstruct._compiled.algebra.vectors import inner
from skstruct._compiled.toolchain.simd import padded, zeros
from skstruct._utils.memory import require_memory
from skstruct._utils.types import Matrix
from skstruct.kernels import Kernel


class Stored(Protocol):
    """A fitted classifier's attributes.

    It has ``coef_``, or else the three of a kernel, and ``pairwise_coef_``, or else the three of an
    edge kernel. It has those of cliques only if its graphs had them.
    """

    classes_: np.ndarray
    coef_: np.ndarray
    dual_coef_: np.ndarray
    support_vectors_: Matrix
    gamma_: float
    intercept_: np.ndarray
    pairwise_coef_: np.ndarray
    edge_dual_coef_: np.ndarray
    edge_support_vectors_: Matrix
    edge_kernel_: Kernel
    clique_coef_: np.ndarray
    n_clique_features_in_: int
    _clique_feature_names: np.ndarray | None
    n_features_in_: int
    n_edge_features_in_: int
    _layout: tuple[int, int]  # how many sets of node weights, and how many tables
    _edge_feature_names: np.ndarray | None


class Block(ABC):
    """The weights of one kind of factor: some rows of equal size, from ``start`` in a vector."""

    is_linear: ClassVar[bool] = True  # if so, the inner product is that of the entries
    allowed: np.ndarray | None = None  # shaped like the rows: False where a weight must be 0

    def __init__(self, n_rows: int, row_size: int, start: int = 0) -> None:
        self.n_rows = n_rows
        self.row_size = row_size
        self.entries = slice(start, start + n_rows * row_size)

    def of(self, w: np.ndarray) -> np.ndarray:
        """View this block of a vector, as (n_rows, row_size)."""
        return w[self.entries].reshape(self.n_rows, self.row_size)

    def dot(self, left: np.ndarray, right: np.ndarray) -> float:
        """Return the inner product of two vectors within this block."""
        return inner(left[self.entries], right[self.entries])

    @abstractmethod
    def export(self, w: np.ndarray) -> dict[str, object]:
        """Return the attributes, by name, in which a classifier stores this block."""

    def load(self, stored: Stored, w: np.ndarray) -> bool:
        """Copy a classifier's weights into this block of w, and say whether they suit it."""
        return False


def require_tables(n_labels: int, n_tables: int, has_edges: bool) -> None:
    """Refuse a fit that cannot hold the K × K tables that it needs under any solver.

    Those are the costs, the stored tables and, given edges, a few copies of them.
    """
    require_memory(
        (2 + n_tables * (5 if has_edges else 1)) * n_labels**2,
        f"The tables of label pairs for {n_labels:,} classes",
        "Use fewer classes or edge features; is y really made of classes?",
    )


class TableBlock(Block):
    """A table of label pairs for each edge feature, as one row of K · padded K entries.

    ``constraints`` has an entry for each table that a fitted model stores. Without edges nothing
    can be learned of those, and a vector has no rows for them.
    """

    def __init__(
        self,
        n_labels: int,
        constraints: tuple[str | None, ...],
        has_edges: bool,
        start: int,
        allowed_pairs: np.ndarray | None = None,
    ) -> None:
        super().__init__(len(constraints) * has_edges, n_labels * padded(n_labels), start)
        self.n_labels = n_labels
        self.n_stored = len(constraints)
        kinds = np.array(constraints[: self.n_rows], object)
        self.is_attractive = kinds == "attractive"
        is_symmetric = (kinds == "symmetric") | self.is_attractive
        # Each table is this times its transpose, unless this is 0.
        self.mirror = 1.0 * is_symmetric - (kinds == "antisymmetric")
        if allowed_pairs is not None:
            self.allowed = pad_rows(allowed_pairs[None])[: self.n_rows] > 0

    def tie(self, tables: np.ndarray, mirror: np.ndarray | None = None) -> None:
        """Project rows of this block, in place, on the tables that have their symmetry."""
        mirror = self.mirror if mirror is None else mirror
        if len(some := np.flatnonzero(mirror)):
            view = unpad_tables(tables, self.n_labels)
            view[some] = (view[some] + mirror[some, None, None] * view[some].transpose(0, 2, 1)) / 2
        if self.allowed is not None:
            tables *= self.allowed

    def signs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return where a vector holds the entries of attractive tables, and the sign of each."""
        if not self.is_attractive.any():
            return np.empty(0, int), np.empty(0)
        signs = np.outer(self.is_attractive, pad_rows(2 * np.eye(self.n_labels)[None] - 1))
        return self.entries.start + np.flatnonzero(signs), signs[signs != 0]

    def export(self, w: np.ndarray) -> dict[str, object]:
        tables = np.zeros((self.n_stored, self.n_labels, self.n_labels))
        tables[: self.n_rows] = unpad_tables(self.of(w), self.n_labels)
        return {"pairwise_coef_": tables}

    def load(self, stored: Stored, w: np.ndarray) -> bool:
        shape = (self.n_stored, self.n_labels, self.n_labels)
        if np.shape(getattr(stored, "pairwise_coef_", ())) != shape:
            return False
        self.of(w)[...] = pad_rows(stored.pairwise_coef_)[: self.n_rows]
        return True


class Weights:
    """The blocks of one model. A row of the nodes' block has padded K entries."""

    def __init__(self, nodes: Block, edges: TableBlock, cliques: Block) -> None:
        self.nodes = nodes
        self.edges = edges
        self.cliques = cliques
        self.blocks = (nodes, edges, cliques)
        self.n_labels = edges.n_labels
        self.width = nodes.row_size
        self.size = cliques.entries.stop
        self.is_linear = all(block.is_linear for block in self.blocks)
        self.is_restricted = any(block.allowed is not None for block in self.blocks)

    def zeros(self) -> np.ndarray:
        return zeros(self.size)

    def dot(self, left: np.ndarray, right: np.ndarray) -> float:
        if self.is_linear:
            return inner(left, right)
        return sum(block.dot(left, right) for block in self.blocks)

    def restrict(self, w: np.ndarray) -> None:
        """Zero the weights that the model may not have."""
        for block in self.blocks:
            if block.allowed is not None:
                block.of(w)[...] *= block.allowed

    def export(self, w: np.ndarray) -> dict[str, object]:
        """Return the attributes, by name, in which a classifier stores a vector."""
        return {name: value for block in self.blocks for name, value in block.export(w).items()}

    def load(self, stored: Stored) -> np.ndarray | None:
        """Return a classifier's weights as a vector, if it has some that suit this space."""
        w = self.zeros()
        if not all(block.load(stored, w) for block in self.blocks):
            return None
        self.edges.tie(self.edges.of(w))
        return w

    def lay_out(self, attributes: Mapping[str, object]) -> np.ndarray:
        """Undo ``export`` for linear weights. Tables keep their values, whatever their symmetry."""
        stored = cast(Stored, SimpleNamespace(classes_=np.arange(self.n_labels), **attributes))
        vector = self.zeros()
        for block in self.blocks:
            is_loaded = not block.n_rows or block.load(stored, vector)
            assert is_loaded
        return vector
