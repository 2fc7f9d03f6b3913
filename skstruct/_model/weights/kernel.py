"""Weights held implicitly, as one vector β for each training node."""

from __future__ import annotations

import dataclasses
import math
import uuid
from functools import cached_property

import numpy as np
import scipy.sparse as sp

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
from skstruct._model.weights.linear import LinearKind
from skstruct._model.weights.maps import CoordinateSolver, NodeMap
from skstruct._utils.memory import require_memory
from skstruct._utils.threads import Threads
from skstruct._utils.types import Matrix
from skstruct.kernels import Kernel, _tile_side

_REPEATS = 3  # a block's kernel rows cost far more than another visit to it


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

    def __init__(
        self, block: KernelBlock, structure: Structure, kernel: Kernel, cache_size: float
    ) -> None:
        self.block = block
        self.structure = structure
        self.matrix = block.features
        self.kernel = kernel
        self.cache_size = cache_size
        self.n_nodes = structure.n_nodes
        self.rows = identity_rows(self.n_nodes)
        self.is_scaled = bool((block.scale != 1).any())
        self.largest_item = self.n_visited_rows = _tile_side(cache_size)

    def identity(self) -> object:
        # A function can change without any outward sign.
        kernel = uuid.uuid4() if callable(self.kernel.kernel) else repr(self.kernel)
        return kernel, self.matrix, self.block.intercept, self.block.scale

    @cached_property
    def _cached_rows(self) -> np.ndarray:
        """As many leading rows of the Gram matrix as fit beside the tiles in use."""
        features, side = self.matrix, self.n_visited_rows
        room = max(self.cache_size * 2**20 / 8 - 4 * side**2, 0)
        count = min(int(room // self.n_nodes), self.n_nodes)
        require_memory(count * self.n_nodes, "The kernel cache", "Lower cache_size.")
        rows = np.empty((count, self.n_nodes))
        for i in range(0, count, side):
            for j in range(0, self.n_nodes, side):
                left = features[i : min(i + side, count)]
                rows[i : i + side, j : j + side] = self.kernel(left, features[j : j + side])
        return rows

    @cached_property
    def norms(self) -> np.ndarray:
        side = min(self.n_visited_rows, 64)
        blocks = (self.matrix[i : i + side] for i in range(0, self.n_nodes, side))
        norms = np.concatenate([self.kernel(block, block).diagonal().copy() for block in blocks])
        if (norms < 0).any():
            raise ValueError("The kernel is not positive semi-definite: k(x, x) < 0 for some x.")
        return (norms + self.block.intercept) * self.block.scale[:, 0] ** 2

    def potentials(
        self, w: np.ndarray, spare: np.ndarray, threads: Threads
    ) -> tuple[Rows, np.ndarray]:
        return self.rows, self.block.unary(w)

    def _add_product(self, unary: np.ndarray, nodes: np.ndarray, change: np.ndarray) -> None:
        """unary += Gram[:, nodes] · change."""
        if not self.is_scaled:
            return self._add_unscaled(unary, nodes, change)
        product = np.zeros_like(unary)
        self._add_unscaled(product, nodes, change * self.block.scale[nodes])
        unary += self.block.scale * product

    def _add_unscaled(self, unary: np.ndarray, nodes: np.ndarray, change: np.ndarray) -> None:
        moved = change.any(axis=1)
        nodes, change, cache = nodes[moved], change[moved], self._cached_rows
        cached = nodes < len(cache)
        if 2 * cached.sum() > len(cache):
            spread = np.zeros((len(cache), self.block.row_size))
            spread[nodes[cached]] = change[cached]
            unary += cache.T @ spread
        elif cached.any():
            rows, side = nodes[cached], self.n_visited_rows
            for i in range(0, len(rows), side):
                part = change[cached][i : i + side]
                for j in range(0, self.n_nodes, side):
                    unary[j : j + side] += cache[rows[i : i + side], j : j + side].T @ part
        if not cached.all():
            features = self.matrix
            unary += self.kernel.dot(
                features, features[nodes[~cached]], change[~cached], cache_size=self.cache_size
            )
        if self.block.intercept:
            unary += change.sum(axis=0)

    def _beta_of(self, marginals: np.ndarray, truth: np.ndarray, weight: np.ndarray) -> np.ndarray:
        beta, true_label = -weight[:, None] * marginals, (np.arange(len(truth)), truth)
        beta[true_label] = 0.0
        beta[true_label] = -beta.sum(axis=1)
        return beta

    def collect(self, w: np.ndarray, loss: Loss, sink: Sink, threads: Threads) -> float:
        beta, nodes = self.block.beta(w), np.arange(self.n_nodes)
        beta[...] = self._beta_of(sink.marginals, loss.truth, sink.weight)
        self.block.unary(w)[...] = 0.0
        self._add_product(self.block.unary(w), nodes, beta)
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
        while first < len(order):
            last = np.searchsorted(
                ends, self.n_visited_rows + (ends[first - 1] if first else 0), "right"
            )
            items, first = order[first:last], int(last)
            nodes = solver.marginals(items)[0]
            row[nodes] = np.arange(len(nodes))
            block = self.matrix[nodes]
            gram = self.kernel(block, block)
            gram += self.block.intercept
            if self.is_scaled:
                gram *= self.block.scale[nodes] * self.block.scale[nodes].T
            local = theta._replace(
                nodes=self.rows._replace(row=row), node_table=self.block.unary(w)[nodes]
            )
            solver.visit(local, matrix_rows(gram)._replace(row=row), items, _REPEATS)
            marginals = solver.marginals(items)[1][nodes]
            beta = self._beta_of(marginals, theta.loss.truth[nodes], sink.weight[nodes])
            self._add_product(self.block.unary(w), nodes, beta - self.block.beta(w)[nodes])
            self.block.beta(w)[nodes] = beta

    def embed(self, part: np.ndarray, nodes: np.ndarray, w: np.ndarray) -> None:
        self.block.beta(w)[nodes] = part[: len(nodes)]
        self._add_product(self.block.unary(w), nodes, part[: len(nodes)])


class KernelKind(LinearKind):
    """``gamma`` may be a rule of scikit-learn's, which then takes the place of the kernel's own."""

    def __init__(self, kernel: Kernel, gamma: float | str, cache_size: float) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.cache_size = cache_size

    def nodes(
        self, batch: Batch, structure: Structure, n_labels: int, intercept: bool, scale: np.ndarray
    ) -> NodeMap:
        gamma = resolve_gamma(self.gamma, batch.features)
        scale = scale if len(scale) else np.ones(batch.n_nodes)
        block = KernelBlock(n_labels, batch.features, gamma, intercept, scale[:, None])
        kernel = dataclasses.replace(self.kernel, gamma=gamma)
        return KernelNodes(block, structure, kernel, self.cache_size)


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
