"""The matrix A that maps linear node weights, and those of some extra columns, to scores."""

from __future__ import annotations

import functools
import operator
from functools import cached_property
from typing import NamedTuple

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
    """Return (matrix²)ᵀ · weight, for a weight with one entry, or one row, for each row."""
    if not isinstance(matrix, np.ndarray):
        return matrix.power(2).T @ weight
    out = np.zeros((matrix.shape[1], *weight.shape[1:]))
    step = 2**13 // max(matrix.shape[1], 1) + 16  # rows whose squares stay in the CPU's cache
    for first in range(0, len(matrix), step):
        out += np.square(matrix[first : first + step]).T @ weight[first : first + step]
    return out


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

    A table of weights is (n_columns, padded K), and its scores are (n_nodes, padded K).
    """

    def __init__(self, matrix: Matrix, rows: Rows, extra: sp.csr_array, threads: Threads) -> None:
        self.matrix = matrix
        self.rows = rows
        self.extra = extra
        self.threads = threads
        self.extra_rows = matrix_rows(extra)
        self.n_nodes = len(rows.row)
        self.split = rows.n_blocks * (rows.width + 1)  # the first of the extra columns
        self.n_columns = self.split + extra.shape[1]
        self.n_entries = rows.n_blocks * len(rows.data) + self.n_nodes + extra.nnz
        self.spans = threads.even_spans(self.n_nodes, self.n_entries)

    def sizes(self) -> tuple[int, int, float]:
        """Count the rows, the entries, and the work of the features' second moments."""
        return self.n_nodes, self.n_entries, moments_work(self.matrix)

    def multiply(self, table: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Set out = A · table, and return it."""
        arguments = self.rows, self.extra_rows, table, self.split
        self.threads.map(lambda span: multiply_rows(*arguments, span, out), self.spans)
        return out

    def collect(self, values: np.ndarray) -> np.ndarray:
        """Return Aᵀ · values."""

        def part(span: Span) -> np.ndarray:
            table = zeros(self.n_columns, values.shape[1])
            collect_rows(self.rows, self.extra_rows, table, self.split, span, values)
            return table

        return functools.reduce(operator.iadd, self.threads.map(part, self.spans))

    def _products(self, penalty: np.ndarray) -> np.ndarray:
        """Return the features' part of ``gram``, given the penalty of their columns."""
        n_sets = self.rows.n_blocks
        products = np.zeros((self.n_nodes, self.n_nodes))
        for first, own in enumerate(penalty.reshape(n_sets, -1)):
            scaled = self.matrix @ sp.diags(1 / own[:-1])
            inner = safe_sparse_dot(scaled, self.matrix.T, dense_output=True)
            products[first::n_sets, first::n_sets] = inner + self.rows.intercept / own[-1]
        if len(self.rows.scale):
            products *= np.outer(self.rows.scale, self.rows.scale)
        return products

    @cached_property
    def _plain_gram(self) -> np.ndarray:
        return self._products(np.ones(self.split)) + (self.extra @ self.extra.T).toarray()

    def gram(self, penalty: np.ndarray) -> np.ndarray:
        """Return the (n_nodes, n_nodes) matrix A diag(penalty)⁻¹ Aᵀ."""
        if (penalty == 1).all():
            return self._plain_gram
        extra = self.extra @ sp.diags(1 / penalty[self.split :]) @ self.extra.T
        return self._products(penalty[: self.split]) + extra.toarray()


class WeightedDesign(NamedTuple):
    """The matrix Aᵀ diag(weight) A, which is a sum over the nodes."""

    design: Design
    weight: np.ndarray  # (n_nodes,)

    def image(self, direction: np.ndarray, scores: np.ndarray | None = None) -> np.ndarray:
        """Multiply a table of weights by the matrix; ``scores``, if given, gets A · direction."""
        design = self.design
        scores = zeros(design.n_nodes, direction.shape[1]) if scores is None else scores
        return design.collect(design.multiply(direction, scores) * self.weight[:, None])

    def _by_set(self) -> np.ndarray:
        """Return the (n_sets, n_rows) weight that each row of features has in each set."""
        rows = self.design.rows
        return with_scale(rows, self.weight).reshape(-1, rows.n_blocks).T

    def diagonal(self) -> np.ndarray:
        design = self.design
        sets = [
            np.append(column_squares(design.matrix, part), part.sum() * design.rows.intercept)
            for part in self._by_set()
        ]
        return np.concatenate([*sets, column_squares(design.extra, self.weight)])

    def columns(self, chosen: np.ndarray) -> np.ndarray:
        """Return some of the matrix's columns, as (n_columns, len(chosen))."""
        n_columns = self.design.n_columns
        parts = [np.empty((n_columns, 0))]
        for first in range(0, len(chosen), 2 * LANES):
            some = chosen[first : first + 2 * LANES]
            units = zeros(n_columns, padded(len(some)))
            units[some, np.arange(len(some))] = 1.0
            parts.append(self.image(units)[:, : len(some)])
        return np.hstack(parts)

    def feature_moments(self) -> np.ndarray:
        """Return the lower triangle for each set's features, (n_sets, n_features, n_features)."""
        return np.array([self._moments(np.ascontiguousarray(part)) for part in self._by_set()])

    def _moments(self, weight: np.ndarray) -> np.ndarray:
        matrix, rows, threads = self.design.matrix, self.design.rows, self.design.threads
        step = max(2**21 // max(rows.width, 1), 256)

        def part(span: Span) -> np.ndarray:
            out = np.zeros((rows.width, rows.width))
            for first in range(*span, step):
                some = slice(first, min(first + step, span[1]))
                if isinstance(matrix, np.ndarray):
                    scaled = matrix[some] * np.sqrt(weight[some, None])
                    out += scaled.T @ scaled
                else:
                    add_moments(rows, weight, (some.start, some.stop), out)
            return out

        spans = threads.even_spans(len(weight), len(rows.data))
        return functools.reduce(operator.iadd, threads.map(part, spans))
