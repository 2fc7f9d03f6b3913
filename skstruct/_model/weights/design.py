"""The matrix A that maps linear node weights, and those of some extra columns, to scores."""

from __future__ import annotations

import functools
import operator
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import safe_sparse_dot

from skstruct._compiled.algebra.rows import (
    Rows,
    Span,
    add_moments,
    collect_rows,
    matrix_rows,
    multiply_rows,
)
from skstruct._compiled.toolchain.simd import LANES, padded, zeros
from skstruct._utils.threads import Threads
from skstruct._utils.types import Matrix

BLAS_SPEED = 8.0  # multiplications in a matrix product, for the time of one in a sparse loop


def column_squares(matrix: Matrix, weight: np.ndarray) -> np.ndarray:
    if not isinstance(matrix, np.ndarray):
        return matrix.power(2).T @ weight
    return np.einsum("ij,ij,i...->j...", matrix, matrix, weight)


def moments_work(matrix: Matrix) -> float:
    """About the multiplications in Xᵀ X, at the speed of a sparse loop."""
    if isinstance(matrix, np.ndarray):
        return matrix.size * matrix.shape[1] / 2 / BLAS_SPEED
    return float(np.square(np.diff(matrix.indptr), dtype=np.float64).sum())


def with_scale(rows: Rows, weight: np.ndarray) -> np.ndarray:
    """The weights that give unscaled rows the second moments of the scaled ones."""
    return weight * rows.scale**2 if len(rows.scale) else weight


class Design:
    """Row i is node i's features, its intercept and its extra columns.

    A table of weights has a row for each column of A, and a column for each label.
    """

    is_local = True  # so it has a Gram matrix, and may be used from another thread

    def __init__(self, matrix: Matrix, rows: Rows, extra: sp.csr_array, threads: Threads) -> None:
        self.matrix, self.rows, self.extra, self.threads = matrix, rows, extra, threads
        self.extra_rows = matrix_rows(extra)
        self.n_nodes, self.split = len(rows.row), rows.n_blocks * (rows.width + 1)
        self.n_columns = self.split + extra.shape[1]
        self.n_entries = rows.n_blocks * len(rows.data) + self.n_nodes + extra.nnz
        self.spans = threads.even_spans(self.n_nodes, self.n_entries)

    def multiply(self, table: np.ndarray, out: np.ndarray) -> np.ndarray:
        """out = A · table."""
        arguments = self.rows, self.extra_rows, table, self.split
        self.threads.map(lambda span: multiply_rows(*arguments, span, out), self.spans)
        return out

    def collect(self, values: np.ndarray) -> np.ndarray:
        """Aᵀ · values."""

        def part(span: Span) -> np.ndarray:
            table = zeros(self.n_columns, values.shape[1])
            collect_rows(self.rows, self.extra_rows, table, self.split, span, values)
            return table

        return functools.reduce(operator.iadd, self.threads.map(part, self.spans))

    def image(
        self, direction: np.ndarray, weight: np.ndarray, scores: np.ndarray | None = None
    ) -> np.ndarray:
        """Aᵀ diag(weight) A · direction; ``scores``, if given, gets A · direction."""
        scores = zeros(self.n_nodes, direction.shape[1]) if scores is None else scores
        return self.collect(self.multiply(direction, scores) * weight[:, None])

    def by_block(self, weight: np.ndarray) -> np.ndarray:
        """For each block, the weight that each row of the matrix has in Aᵀ diag(weight) A."""
        return with_scale(self.rows, weight).reshape(-1, self.rows.n_blocks).T

    def diagonal(self, weight: np.ndarray) -> np.ndarray:
        """The diagonal of Aᵀ diag(weight) A."""
        blocks = [
            np.append(column_squares(self.matrix, part), part.sum() * self.rows.intercept)
            for part in self.by_block(weight)
        ]
        return np.concatenate([*blocks, column_squares(self.extra, weight)])

    def columns(self, chosen: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Some columns of Aᵀ diag(weight) A."""
        parts = [np.empty((self.n_columns, 0))]
        for first in range(0, len(chosen), 2 * LANES):
            some = chosen[first : first + 2 * LANES]
            units = zeros(self.n_columns, padded(len(some)))
            units[some, np.arange(len(some))] = 1.0
            values = self.multiply(units, zeros(self.n_nodes, units.shape[1]))
            values *= weight[:, None]
            parts.append(self.collect(values)[:, : len(some)])
        return np.hstack(parts)

    @property
    def moments_work(self) -> float:
        return moments_work(self.matrix)

    def block_moments(self, weight: np.ndarray) -> np.ndarray:
        """The lower triangle of each block's features in Aᵀ diag(weight) A."""
        return np.array(
            [self._feature_moments(np.ascontiguousarray(x)) for x in self.by_block(weight)]
        )

    def _feature_moments(self, weight: np.ndarray) -> np.ndarray:
        """The lower triangle of Xᵀ diag(weight) X, given a weight for each row of X."""
        matrix, size = self.matrix, self.rows.width
        step = max(2**21 // size, 256)

        def part(span: Span) -> np.ndarray:
            out = np.zeros((size, size))
            for first in range(*span, step):
                some = slice(first, min(first + step, span[1]))
                if isinstance(matrix, np.ndarray):
                    rows = matrix[some] * np.sqrt(weight[some, None])
                    out += rows.T @ rows
                else:
                    add_moments(self.rows, weight, (some.start, some.stop), out)
            return out

        return functools.reduce(
            operator.iadd,
            self.threads.map(part, self.threads.even_spans(len(weight), len(self.rows.data))),
        )

    @cached_property
    def gram(self) -> np.ndarray:
        """A Aᵀ."""
        products = (
            safe_sparse_dot(self.matrix, self.matrix.T, dense_output=True) + self.rows.intercept
        )
        products = np.kron(products, np.eye(self.rows.n_blocks))
        if len(self.rows.scale):
            products *= np.outer(self.rows.scale, self.rows.scale)
        return products + (self.extra @ self.extra.T).toarray()
