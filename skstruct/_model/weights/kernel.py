"""Weights held implicitly, as one vector β for each training node."""

from __future__ import annotations

import copy
import dataclasses
import math
import uuid
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._compiled.algebra.rows import Rows, identity_rows, matrix_rows
from skstruct._compiled.algebra.vectors import inner
from skstruct._compiled.graphs.loss import Loss, weighted_loss
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.toolchain.simd import padded
from skstruct._data.batch import Batch
from skstruct._data.structure import Structure
from skstruct._model.weights.blocks import Block, Stored
from skstruct._model.weights.fitted import FittedWeights, check_moderate
from skstruct._model.weights.gram import ExactGram, Gram
from skstruct._model.weights.linear import LinearKind
from skstruct._model.weights.maps import CoordinateSolver, NodeMap
from skstruct._model.weights.rounded_gram import RoundedGram
from skstruct._utils.memory import require_memory
from skstruct._utils.threads import Threads
from skstruct._utils.types import Matrix
from skstruct.kernels import Kernel

_BLOCK = 256  # nodes that are solved for together, unless one tree has more
FEWEST_ROUNDED = 2000  # nodes; a smaller Gram matrix is read quickly enough in float64
_LARGEST_ERROR = 0.05  # of a unary under the rounded kernel, where the margin is about 1
_MOST_LANDMARKS = 128
Index = np.ndarray | slice


class LowRank(NamedTuple):
    """Gram ≈ factor · factorᵀ + diag(rest). ``factor`` has the nodes' coordinates in a basis."""

    landmarks: np.ndarray  # (n_landmarks,)
    basis: np.ndarray  # (n_landmarks, rank): the β of orthonormal weight vectors
    factor: np.ndarray  # (n_nodes, rank)
    rest: np.ndarray  # (n_nodes,)


def resolve_gamma(gamma: float | str, features: Matrix) -> float:
    """As in scikit-learn's SVC."""
    if not isinstance(gamma, str):
        return float(gamma)
    if gamma == "auto":
        return 1 / features.shape[1]
    if not isinstance(features, np.ndarray):
        size = math.prod(features.shape)
        mean = features.data.sum() / size
        variance = (np.square(features.data - mean).sum() + (size - features.nnz) * mean**2) / size
    else:
        variance = features.var()
    return float(1 / (features.shape[1] * variance)) if variance > 0 else 1.0


class KernelBlock(Block):
    """A row of β for each training node, then a row of Gram · β for each.

    So unaries and inner products need no kernel. The Gram matrix holds the intercept, and each
    node's ``scale``, of shape (n_nodes, 1), on both sides.
    """

    is_linear = False

    def __init__(
        self, n_labels: int, features: Matrix, gamma: float, intercept: bool, scale: np.ndarray
    ) -> None:
        super().__init__(2 * features.shape[0], padded(n_labels))
        self.n_labels = n_labels
        self.features = features
        self.gamma = gamma
        self.intercept = intercept
        self.scale = scale

    def beta(self, w: np.ndarray) -> np.ndarray:
        return self.of(w)[: self.n_rows // 2]

    def unary(self, w: np.ndarray) -> np.ndarray:
        return self.of(w)[self.n_rows // 2 :]

    def dot(self, left: np.ndarray, right: np.ndarray) -> float:
        return inner(self.beta(left).reshape(-1), self.unary(right).reshape(-1))

    def export(self, w: np.ndarray) -> dict[str, object]:
        beta = self.beta(w)[:, : self.n_labels] * self.scale
        support = beta.any(axis=1)
        rows = self.features[support]
        return {
            "dual_coef_": beta[support].T,
            # A sparse matrix, not a sparse array: skops has a format for the former alone.
            "support_vectors_": sp.csr_matrix(rows) if sp.issparse(rows) else rows,
            "intercept_": beta.sum(axis=0) * self.intercept,
            "gamma_": self.gamma,
        }


class KernelNodes(NodeMap):
    """Each unary is a row of Gram · β, which is kept up to date as β changes."""

    block: KernelBlock
    greatest_exact_step = 1e13  # Gram · β keeps the rounding of every step

    def __init__(self, block: KernelBlock, structure: Structure, exact: ExactGram) -> None:
        self.block = block
        self.structure = structure
        self.matrix = block.features
        self.exact = exact
        self.gram: Gram = exact  # the one that products use
        self.threads = Threads()
        self.n_nodes = structure.n_nodes
        self.rows = identity_rows(self.n_nodes)
        self.is_scaled = bool((block.scale != 1).any())
        self.largest_item = self.n_visited_rows = exact.side

    def identity(self) -> object:
        # A function can change without any outward sign.
        kernel = self.exact.kernel
        name = uuid.uuid4() if callable(kernel.kernel) else repr(kernel)
        return name, self.matrix, self.block.intercept, self.block.scale

    @cached_property
    def norms(self) -> np.ndarray:
        return (self.exact.diagonal + self.block.intercept) * self.block.scale[:, 0] ** 2

    @cached_property
    def _rounded_gram(self) -> RoundedGram:
        return RoundedGram(self.exact)

    def rounded(self, weight: np.ndarray, tol: float, threads: Threads) -> KernelNodes | None:
        """The error of a unary is estimated at its worst, when every β is as large as it can be."""
        if self.n_nodes < FEWEST_ROUNDED or not RoundedGram.suits(self.exact):
            return None
        length = np.sqrt(self.exact.diagonal) * self.block.scale[:, 0]
        error = RoundedGram.error * np.linalg.norm(weight * length) * length.max()
        if not error <= min(10 * tol, _LARGEST_ERROR):
            self._rounded_gram.release()
            return None
        self.exact.release()
        other = copy.copy(self)
        other.gram = self._rounded_gram
        other.threads = threads
        return other

    def release(self) -> None:
        self.gram.release()

    def restore(self, vectors: list[np.ndarray]) -> None:
        scale = self.block.scale
        betas = np.hstack([self.block.beta(w) for w in vectors]) * scale
        unaries = scale * (self.exact.times(betas) + self.block.intercept * betas.sum(axis=0))
        for w, unary in zip(vectors, np.hsplit(unaries, len(vectors))):
            self.block.unary(w)[...] = unary

    def _completed(self, values: np.ndarray, rows: Index, columns: Index) -> np.ndarray:
        """Turn a part of the kernel matrix into that of the Gram matrix, in place."""
        values += self.block.intercept
        if self.is_scaled:
            values *= self.block.scale[rows]
            values *= self.block.scale[columns].T
        return values

    def whole(self) -> np.ndarray:
        """Return a copy of the exact Gram matrix, which the cache must have room for."""
        return self._completed(self.exact.whole().copy(), slice(None), slice(None))

    @cached_property
    def low_rank(self) -> LowRank:
        """The exact Gram matrix as some evenly spaced nodes span it (Nyström)."""
        most = min(int(self.exact.cache_size * 2**20 / 64 / self.n_nodes), _MOST_LANDMARKS)
        landmarks = np.unique(np.linspace(0, self.n_nodes - 1, max(most, 1)).astype(int))
        side, chosen = self.exact.side, self.matrix[landmarks]
        tiles = (self.matrix[i : i + side] for i in range(0, self.n_nodes, side))
        columns = np.vstack([self.exact.kernel(tile, chosen) for tile in tiles])
        self._completed(columns, slice(None), landmarks)
        values, vectors = np.linalg.eigh(columns[landmarks])
        is_kept = values > 1e-8 * values[-1]
        basis = vectors[:, is_kept] / np.sqrt(values[is_kept])
        factor = columns @ basis
        rest = np.maximum(self.norms - row_norms(factor, squared=True), 0.0)
        return LowRank(landmarks, basis, factor, rest)

    def potentials(self, w: np.ndarray) -> tuple[Rows, np.ndarray]:
        return self.rows, self.block.unary(w)

    def add_product(self, unary: np.ndarray, nodes: np.ndarray, change: np.ndarray) -> None:
        """Add Gram[:, nodes] · change to the (n_nodes, padded K) unaries."""
        has_moved = change.any(axis=1)
        nodes, change = nodes[has_moved], change[has_moved]
        if not len(nodes):
            return
        product = np.zeros_like(unary) if self.is_scaled else unary
        change *= self.block.scale[nodes]
        self.gram.add_product(product, nodes, change, self.threads)
        if self.block.intercept:
            product += change.sum(axis=0)
        if self.is_scaled:
            unary += self.block.scale * product

    def _beta_of(self, marginals: np.ndarray, truth: np.ndarray, weight: np.ndarray) -> np.ndarray:
        beta, true_label = -weight[:, None] * marginals, (np.arange(len(truth)), truth)
        beta[true_label] = 0.0
        beta[true_label] = -beta.sum(axis=1)
        return beta

    def collect(self, w: np.ndarray, loss: Loss, sink: Sink, threads: Threads) -> float:
        beta, nodes = self.block.beta(w), np.arange(self.n_nodes)
        beta[...] = self._beta_of(sink.marginals, loss.truth, sink.weight)
        self.block.unary(w)[...] = 0.0
        self.add_product(self.block.unary(w), nodes, beta)
        return weighted_loss(loss, sink.marginals, sink.weight)

    def sweep(
        self,
        w: np.ndarray,
        theta: Potentials,
        order: np.ndarray,
        sink: Sink,
        solver: CoordinateSolver,
    ) -> None:
        """Solve for a block of items against its own Gram matrix, then tell all other nodes."""
        ends, first = np.cumsum(solver.item_sizes[order]), 0
        row = np.zeros(self.n_nodes, np.int32)
        room, repeats = min(_BLOCK, self.largest_item), solver.repeats
        if self.gram.cached_share() < 0.25:  # rows that are computed each time are worth more work
            room, repeats = self.largest_item, 3 * repeats
        while first < len(order):
            done = ends[first - 1] if first else 0
            last = max(int(np.searchsorted(ends, done + room, "right")), first + 1)
            items, first = order[first:last], last
            nodes = solver.marginals(items)[0]
            row[nodes] = np.arange(len(nodes))
            gram = self._completed(self.gram.square(nodes), nodes, nodes)
            local = theta._replace(
                nodes=self.rows._replace(row=row), node_table=self.block.unary(w)[nodes]
            )
            solver.visit(local, matrix_rows(gram)._replace(row=row), items, repeats)
            marginals = solver.marginals(items)[1][nodes]
            beta = self._beta_of(marginals, theta.loss.truth[nodes], sink.weight[nodes])
            self.add_product(self.block.unary(w), nodes, beta - self.block.beta(w)[nodes])
            self.block.beta(w)[nodes] = beta

    def embed(self, part: np.ndarray, nodes: np.ndarray, w: np.ndarray) -> None:
        self.block.beta(w)[nodes] = part[: len(nodes)]
        self.add_product(self.block.unary(w), nodes, part[: len(nodes)])


class KernelKind(LinearKind):
    """``gamma`` may be a rule of scikit-learn's, which then takes the place of the kernel's own."""

    def __init__(self, kernel: Kernel, gamma: float | str, cache_size: float) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.cache_size = cache_size

    def nodes(
        self, batch: Batch, structure: Structure, n_labels: int, intercept: bool, scale: np.ndarray
    ) -> NodeMap:
        if not batch.features.shape[1]:
            raise ValueError(
                "X has offsets but no features, so a kernel has nothing to compare. Use "
                "kernel='linear', or give the scores as features too."
            )
        gamma = resolve_gamma(self.gamma, batch.features)
        scale = scale if len(scale) else np.ones(batch.n_nodes)
        block = KernelBlock(n_labels, batch.features, gamma, intercept, scale[:, None])
        kernel = dataclasses.replace(self.kernel, gamma=gamma)
        return KernelNodes(block, structure, ExactGram(kernel, batch.features, self.cache_size))


class FittedKernel(FittedWeights):
    def __init__(self, model: Stored, kernel: Kernel, cache_size: float) -> None:
        super().__init__(model)
        self.kernel, self.cache_size = kernel, cache_size
        self.holds_the_gil = callable(kernel.kernel)

    def _node_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"dual_coef_": (self.n_labels, self.model.support_vectors_.shape[0])}

    def _node_part(self, batch: Batch, alone: bool) -> tuple[Rows, np.ndarray]:
        model = self.model
        require_memory(
            3 * batch.n_nodes * len(self.padding),
            f"Scoring {batch.n_nodes:,} nodes for {self.n_labels:,} classes",
            "Predict on smaller graphs.",
        )
        unary = self.kernel.dot(
            batch.features, model.support_vectors_, model.dual_coef_.T, cache_size=self.cache_size
        )
        return identity_rows(len(unary)), check_moderate(pad_rows(unary + model.intercept_))
