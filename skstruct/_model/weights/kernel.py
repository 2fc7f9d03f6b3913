"""Weights held implicitly, as one vector β for each training node."""

from __future__ import annotations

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
from skstruct._data.batch import Batch
from skstruct._model.weights.base import BlockSolver, Form, Stored, Weights
from skstruct._model.weights.fitted import FittedWeights, check_moderate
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


class KernelWeights(Weights):
    """The node part is β followed by Gram · β, so unaries and inner products need no kernel.

    The Gram matrix holds the intercept, and each node's scale on both sides.
    """

    greatest_exact_step = 1e13  # Gram · β is updated, so it keeps the rounding of every step

    def __init__(self, batch: Batch, form: Form, kernel: Kernel, cache_size: float) -> None:
        super().__init__(batch, form)
        self.kernel, self.cache_size, self.n_nodes = kernel, cache_size, batch.n_nodes
        self.node_rows, self.n_node_rows = identity_rows(self.n_nodes), 2 * self.n_nodes
        self.factor = (self.scale if len(self.scale) else np.ones(self.n_nodes))[:, None]
        self.largest_item = self.n_block_rows = _tile_side(cache_size)

    def identity(self) -> object:
        # A function can change without any outward sign.
        kernel = uuid.uuid4() if callable(self.kernel.kernel) else repr(self.kernel)
        return super().identity(), kernel

    @cached_property
    def _cached_rows(self) -> np.ndarray:
        """As many leading rows of the Gram matrix as fit beside the tiles in use."""
        features, side = self.batch.features, self.n_block_rows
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
    def node_norms(self) -> np.ndarray:
        side = min(self.n_block_rows, 64)
        blocks = (self.batch.features[i : i + side] for i in range(0, self.n_nodes, side))
        norms = np.concatenate([self.kernel(block, block).diagonal().copy() for block in blocks])
        if (norms < 0).any():
            raise ValueError("The kernel is not positive semi-definite: k(x, x) < 0 for some x.")
        return (norms + self.intercept) * self.factor[:, 0] ** 2

    def beta(self, w: np.ndarray) -> np.ndarray:
        return self.node_part(w)[: self.n_nodes]

    def node_table(self, w: np.ndarray) -> np.ndarray:
        return self.node_part(w)[self.n_nodes :]

    def dot(self, left: np.ndarray, right: np.ndarray) -> float:
        size = self.n_nodes * self.width
        return inner(left[:size], right[size : 2 * size]) + inner(
            left[2 * size :], right[2 * size :]
        )

    def _add_product(self, unary: np.ndarray, nodes: np.ndarray, change: np.ndarray) -> None:
        """unary += Gram[:, nodes] · change."""
        if not len(self.scale):
            return self._add_unscaled(unary, nodes, change)
        product = np.zeros_like(unary)
        self._add_unscaled(product, nodes, change * self.factor[nodes])
        unary += self.factor * product

    def _add_unscaled(self, unary: np.ndarray, nodes: np.ndarray, change: np.ndarray) -> None:
        moved = change.any(axis=1)
        nodes, change, cache = nodes[moved], change[moved], self._cached_rows
        cached = nodes < len(cache)
        if 2 * cached.sum() > len(cache):
            spread = np.zeros((len(cache), self.width))
            spread[nodes[cached]] = change[cached]
            unary += cache.T @ spread
        elif cached.any():
            rows, side = nodes[cached], self.n_block_rows
            for i in range(0, len(rows), side):
                part = change[cached][i : i + side]
                for j in range(0, self.n_nodes, side):
                    unary[j : j + side] += cache[rows[i : i + side], j : j + side].T @ part
        if not cached.all():
            features = self.batch.features
            unary += self.kernel.dot(
                features, features[nodes[~cached]], change[~cached], cache_size=self.cache_size
            )
        if self.intercept:
            unary += change.sum(axis=0)

    def _beta_of(self, marginals: np.ndarray, truth: np.ndarray, weight: np.ndarray) -> np.ndarray:
        beta, true_label = -weight[:, None] * marginals, (np.arange(len(truth)), truth)
        beta[true_label] = 0.0
        beta[true_label] = -beta.sum(axis=1)
        return beta

    def collect(self, w: np.ndarray, loss: Loss, sink: Sink, threads: Threads) -> float:
        beta, nodes = self.beta(w), np.arange(self.n_nodes)
        beta[...] = self._beta_of(sink.marginals, loss.truth, sink.weight)
        self.node_table(w)[...] = 0.0
        self._add_product(self.node_table(w), nodes, beta)
        return weighted_loss(loss, sink.marginals, sink.weight)

    def sweep(
        self, w: np.ndarray, theta: Potentials, order: np.ndarray, sink: Sink, solver: BlockSolver
    ) -> None:
        """Solve for a block of items against its own Gram matrix, then tell all other nodes."""
        ends, first = np.cumsum(solver.item_sizes[order]), 0
        row = np.zeros(self.n_nodes, np.int32)
        while first < len(order):
            last = np.searchsorted(
                ends, self.n_block_rows + (ends[first - 1] if first else 0), "right"
            )
            items, first = order[first:last], int(last)
            nodes = solver.marginals(items)[0]
            row[nodes] = np.arange(len(nodes))
            block = self.batch.features[nodes]
            gram = self.kernel(block, block)
            gram += self.intercept
            if len(self.scale):
                gram *= self.factor[nodes] * self.scale[nodes]
            local = theta._replace(
                nodes=self.node_rows._replace(row=row), node_table=self.node_table(w)[nodes]
            )
            solver.visit(local, matrix_rows(gram)._replace(row=row), items, _REPEATS)
            marginals = solver.marginals(items)[1][nodes]
            beta = self._beta_of(marginals, theta.loss.truth[nodes], sink.weight[nodes])
            self._add_product(self.node_table(w), nodes, beta - self.beta(w)[nodes])
            self.beta(w)[nodes] = beta

    def _embed_nodes(self, part: np.ndarray, nodes: np.ndarray, out: np.ndarray) -> None:
        self.beta(out)[nodes] = part[: len(nodes)]
        self._add_product(self.node_table(out), nodes, part[: len(nodes)])

    def _export_nodes(self, w: np.ndarray) -> dict[str, object]:
        beta = self.beta(w)[:, : self.n_labels] * self.factor
        support = beta.any(axis=1)
        rows = self.batch.features[support]
        return {
            "dual_coef_": beta[support].T,
            # A sparse matrix, not a sparse array: skops has a format for the former alone.
            "support_vectors_": sp.csr_matrix(rows) if sp.issparse(rows) else rows,
            "intercept_": beta.sum(axis=0) * self.intercept,
            "gamma_": float(self.kernel.gamma),
        }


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
