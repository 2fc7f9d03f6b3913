"""The ridge system of Douglas-Rachford splitting, for weights that a kernel holds.

A table of weights has the rows of a ``KernelBlock``, β and Gram · β, and then those of the extra
columns E. The system (I + Aᵀ H A) W = R is solved for β, with H = diag(h):

    (H⁻¹ + Gram + E Eᵀ) β = H⁻¹ R_β − E (R_E − Eᵀ R_β),    W_E = R_E − Eᵀ (R_β − β).

So a right side needs no Gram · R_β, and a sweep can do with one product with the Gram matrix. Where
an extra column has a penalty other than 1, it is first divided by the root of that.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import cast

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.toolchain.simd import zeros
from skstruct._model.weights.kernel import KernelNodes
from skstruct._model.weights.maps import NodeMap
from skstruct._model.weights.ridge import ENOUGH, MOST_STEPS, Cholesky

MOST_FACTORED = 1000  # nodes whose whole system is factored
_MOST_EXTRA = 64  # columns of E that a rough inverse holds as they are


class KernelDesign:
    """The matrix A that maps such a table to the scores of the nodes."""

    def __init__(self, nodes: NodeMap, extra: sp.csr_array) -> None:
        self.nodes = cast(KernelNodes, nodes)
        self.n_nodes = n_nodes = extra.shape[0]
        self.beta, self.unary = slice(n_nodes), slice(n_nodes, 2 * n_nodes)
        self.others = slice(2 * n_nodes, None)
        self.n_columns = 2 * n_nodes + extra.shape[1]
        self.is_narrow = extra.shape[1] <= _MOST_EXTRA
        self.extra = extra.toarray() if self.is_narrow else extra
        # The factor needs three copies of the matrix, beside the one in the cache.
        has_room = 64 * n_nodes**2 <= self.nodes.exact.cache_size * 2**20
        self.is_small = has_room and n_nodes <= MOST_FACTORED

    def multiply(self, table: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Set out = A · table, and return it."""
        return np.add(table[self.unary], self.extra @ table[self.others], out=out)

    def collect(self, values: np.ndarray) -> np.ndarray:
        """Return Aᵀ · values as a right side, whose rows for Gram · β are left at 0."""
        table = zeros(self.n_columns, values.shape[1])
        table[self.beta] = values
        table[self.others] = self.extra.T @ values
        return table

    @cached_property
    def gram(self) -> np.ndarray:
        """The Gram matrix, if the design is small."""
        return self.nodes.whole()

    def without(self, table: np.ndarray, is_dropped: np.ndarray) -> np.ndarray:
        """Return a copy of a table in which some nodes have a β of 0."""
        change = -table[self.beta] * is_dropped[:, None]
        table = table.copy()
        table[self.beta] += change
        table[self.unary] += self.times_gram(change)
        return table

    def least_softness(self) -> np.ndarray | float:
        """Return how small each node's 1/h may be, if few steps are to solve the system.

        It must outweigh what the low-rank inverse misses, and any negative eigenvalue of rounding.
        """
        if self.is_small:
            return 0.0
        nodes = self.nodes
        # A random symmetric matrix has eigenvalues of up to 2√n times the size of its entries.
        noise = 2 * nodes.gram.error * np.sqrt(self.n_nodes)
        return nodes.low_rank.rest / 2 + 3 * noise * nodes.norms

    def times_gram(self, beta: np.ndarray) -> np.ndarray:
        if self.is_small:
            return self.gram @ beta
        unary = zeros(*beta.shape)
        self.nodes.add_product(unary, np.arange(self.n_nodes), beta)
        return unary


class KernelRidge:
    """Factors a small system. A large one takes conjugate gradients, from a low-rank inverse."""

    def __init__(self, design: KernelDesign, weight: np.ndarray, penalty: np.ndarray) -> None:
        self.design = design
        self.root = np.sqrt(penalty[design.others, None])
        self.extra = (
            design.extra / self.root.T
            if design.is_narrow
            else sp.csr_array(design.extra.multiply(1 / self.root.T))
        )
        self.softness = 1 / weight[:, None]
        self.is_exact = False
        self.inverse: Callable[[np.ndarray], np.ndarray]
        if design.is_small:
            system = np.asarray(design.gram + self.extra @ self.extra.T)
            np.fill_diagonal(system, system.diagonal() + self.softness[:, 0])
            self.inverse = factor = Cholesky(system.T)
            self.is_exact = factor.is_exact
        else:
            self.inverse = self._low_rank_inverse()

    def _low_rank_inverse(self) -> Callable[[np.ndarray], np.ndarray]:
        """Invert a diagonal plus a low-rank matrix, by Woodbury's identity."""
        design = self.design
        _, _, factor, rest = design.nodes.low_rank
        if design.is_narrow:
            factor = np.hstack([factor, self.extra])
        else:
            rest = rest + self.extra.power(2).sum(axis=1)
        root = (self.softness + rest[:, None]) ** -0.5
        if not factor.shape[1]:
            return lambda right: root**2 * right
        factor = factor * root
        inner = Cholesky(factor.T @ factor + np.eye(factor.shape[1]))

        def inverse(right: np.ndarray) -> np.ndarray:
            right = root * right
            return root * (right - factor @ inner((right.T @ factor).T))

        return inverse

    def _solve_for_beta(self, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return β and Gram · β. An inexact solve leaves a fraction of the residual."""
        design, direction = self.design, self.inverse(right)
        if self.is_exact:
            return direction, design.times_gram(direction)
        beta, unary = np.zeros_like(right), np.zeros_like(right)
        size = first_size = float(np.vdot(right, direction))
        for _ in range(MOST_STEPS if size > 0 else 0):
            product = design.times_gram(direction)
            image = product + self.softness * direction
            image += self.extra @ (self.extra.T @ direction)
            length = size / float(np.vdot(direction, image))
            beta += length * direction
            unary += length * product
            right = right - length * image
            descent = self.inverse(right)
            before = size
            size = float(np.vdot(right, descent))
            if not size > ENOUGH**2 * first_size:
                break
            direction = descent + size / before * direction
        return beta, unary

    def solve(self, right: np.ndarray, scores: np.ndarray | None = None) -> np.ndarray:
        """Return W, and set ``scores``, if given, to A W."""
        design = self.design
        own = right[design.others] / self.root - self.extra.T @ right[design.beta]
        beta, unary = self._solve_for_beta(self.softness * right[design.beta] - self.extra @ own)
        solution = np.empty_like(right)
        solution[design.beta] = beta
        solution[design.unary] = unary
        solution[design.others] = (own + self.extra.T @ beta) / self.root
        if scores is not None:
            design.multiply(solution, scores)
        return solution
