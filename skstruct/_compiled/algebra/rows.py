"""Linear maps from a table of weights to the potentials of nodes or edges, and back."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from skstruct._compiled.algebra.products import (
    add_outer,
    add_sparse_outer,
    sparse_sum,
    weighted_sum,
)
from skstruct._compiled.algebra.vectors import add_into, scale_into
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D, Ints1D, Longs1D
from skstruct._compiled.toolchain.decorators import entry, inline, view
from skstruct._compiled.toolchain.simd import LANES, any_greater, load, maximum, splat, store

if TYPE_CHECKING:  # The build imports this module without SciPy.
    from skstruct._utils.types import Matrix

Span = tuple[int, int]  # the first item of a range, and one past its last
PLAIN, SPARSE, DENSE = range(3)
NO_INDICES, NO_VALUES = np.empty(0, np.int32), np.empty(0)
_NO_STARTS = np.empty(0, np.int64)


class Rows(NamedTuple):
    """The feature vector of each item (node or edge), by which a table of weights is multiplied.

    A PLAIN item uses row ``row[item]`` of the table as it is. Any other has the features in row
    ``row[item]`` of a matrix. It uses block ``item % n_blocks`` of the table, which has a row for
    each column of the matrix and one for the intercept.
    """

    kind: int  # PLAIN, SPARSE or DENSE
    row: Ints1D  # (items,)
    indptr: Longs1D = _NO_STARTS  # (rows of the matrix + 1,), if SPARSE
    indices: Ints1D = NO_INDICES  # (stored entries,), if SPARSE
    data: Floats1D = NO_VALUES  # (stored entries,), row after row
    width: int = 0  # the columns of the matrix
    intercept: bool = False  # a constant 1 after the last column
    n_blocks: int = 1
    scale: Floats1D = NO_VALUES  # (items,): a factor on each item's features; empty for none


def identity_rows(n_items: int) -> Rows:
    """Return rows in which item i uses row i of the table."""
    return Rows(PLAIN, np.arange(n_items, dtype=np.int32))


def matrix_rows(matrix: Matrix, intercept: bool = False) -> Rows:
    """View a checked float64 matrix of shape (items, features), dense or CSR, as rows."""
    n_rows, width = matrix.shape
    row = np.arange(n_rows, dtype=np.int32)
    rows = Rows(DENSE, row, width=width, intercept=intercept)
    if isinstance(matrix, np.ndarray):
        return rows._replace(data=matrix.reshape(-1))
    indptr = matrix.indptr.astype(np.int64, copy=False)
    indices = matrix.indices.astype(np.int32, copy=False)
    return rows._replace(kind=SPARSE, indptr=indptr, indices=indices, data=matrix.data)


@inline
def _block_start(rows: Rows, item: int) -> int:
    return 0 if rows.n_blocks == 1 else item % rows.n_blocks * (rows.width + 1)


@inline
def _multiply(rows: Rows, table: np.ndarray, item: int, out: np.ndarray) -> None:
    row = rows.row[item]
    block = table[_block_start(rows, item) :]
    if rows.kind == SPARSE:
        start, stop = rows.indptr[row], rows.indptr[row + 1]
        sparse_sum(out, block, rows.data[start:stop], rows.indices[start:stop])
    else:
        weighted_sum(out, block, rows.data[row * rows.width : (row + 1) * rows.width])
    if rows.intercept:
        add_into(out, 1.0, block[rows.width])
    if len(rows.scale):
        scale_into(out, rows.scale[item], out)


@view
def gather(rows: Rows, table: np.ndarray, item: int, scratch: np.ndarray) -> np.ndarray:
    """Return features · table for one item, in the scratch array or as a view of the table."""
    if rows.kind == PLAIN:
        return table[rows.row[item]]
    _multiply(rows, table, item, scratch)
    return scratch


@inline
def scatter(rows: Rows, table: np.ndarray, item: int, factor: float, values: np.ndarray) -> None:
    """Add factor · features ⊗ values to the table, for one item. ``values`` is overwritten."""
    size = splat(0.0)
    if len(rows.scale):
        factor *= rows.scale[item]
    for k in range(0, len(values), LANES):
        change = factor * load(values, k)
        store(values, k, change)
        size = maximum(size, maximum(change, 0.0 - change))
    if not any_greater(size, 0.0):
        return
    row = rows.row[item]
    block = table[_block_start(rows, item) :]
    if rows.kind == SPARSE:
        start, stop = rows.indptr[row], rows.indptr[row + 1]
        add_sparse_outer(block, rows.data[start:stop], rows.indices[start:stop], values)
    elif rows.kind == DENSE:
        add_outer(block, rows.data[row * rows.width : (row + 1) * rows.width], values)
    if rows.kind == PLAIN or rows.intercept:
        add_into(block[row if rows.kind == PLAIN else rows.width], 1.0, values)


@inline
def read_entry(rows: Rows, table: np.ndarray, edge: int, at: int) -> float:
    """Return one entry of an edge's table, without working out the others."""
    row = rows.row[edge]
    if rows.kind == PLAIN:
        return table[row, at]
    value = 0.0
    for t in range(rows.indptr[row], rows.indptr[row + 1]):
        value += rows.data[t] * table[rows.indices[t], at]
    return value


@inline
def add_entry(rows: Rows, table: np.ndarray, edge: int, at: int, amount: float) -> None:
    """Add an amount, times the edge's features, to one entry of each table of weights."""
    row = rows.row[edge]
    if rows.kind == PLAIN:
        table[row, at] += amount
        return
    for t in range(rows.indptr[row], rows.indptr[row + 1]):
        table[rows.indices[t], at] += amount * rows.data[t]


@entry
def multiply(out: Floats2D, matrix: Floats2D, table: Floats2D) -> None:
    """Set out = matrix · table, on the calling thread whatever BLAS is set to.

    ``matrix`` is (rows, features), ``table`` is (features, padded K), and ``out`` is
    (rows, padded K).
    """
    for i in range(len(out)):
        weighted_sum(out[i], table, matrix[i])


@entry
def compress(dense: Floats2D, indptr: Longs1D, indices: Ints1D, data: Floats1D) -> None:
    """Write a dense (rows, columns) matrix in CSR form.

    ``indptr`` is (rows + 1,) and starts at 0. ``indices`` and ``data`` are (non-zeros + 1,): the
    spare entry lets the loop run without a branch.
    """
    count = np.uint64(0)
    for i in range(len(dense)):
        for j in range(dense.shape[1]):
            indices[count], data[count] = j, dense[i, j]
            count += np.uint64(dense[i, j] != 0)
        indptr[i + 1] = count


@entry
def squared_norms(rows: Rows, out: Floats1D) -> None:
    """Write the squared norm of each item's features to ``out``, of shape (items,)."""
    for item in range(len(out)):
        row = rows.row[item]
        start, stop = row * rows.width, (row + 1) * rows.width
        if rows.kind == SPARSE:
            start, stop = rows.indptr[row], rows.indptr[row + 1]
        norm = 1.0 if rows.intercept or rows.kind == PLAIN else 0.0
        for value in rows.data[start:stop]:
            norm += value * value
        out[item] = norm * rows.scale[item] ** 2 if len(rows.scale) else norm


@entry
def multiply_rows(
    rows: Rows, extra: Rows, table: Floats2D, split: int, span: Span, out: Floats2D
) -> None:
    """Set out = [features, extra features] · table, for a span of items.

    ``table`` is (all features, padded K), and its rows for the extra features start at ``split``.
    ``out`` is (items, padded K).
    """
    tail = table[split:]
    width = out.shape[1]
    for item in range(span[0], span[1]):
        _multiply(rows, table, item, out[item])
        for t in range(extra.indptr[item], extra.indptr[item + 1]):
            for k in range(0, width, LANES):
                product = extra.data[t] * load(tail[extra.indices[t]], k)
                store(out[item], k, load(out[item], k) + product)


@entry
def collect_rows(
    rows: Rows, extra: Rows, table: Floats2D, split: int, span: Span, values: Floats2D
) -> None:
    """Add [features, extra features]ᵀ · values to the table, for a span of items.

    ``table`` and ``split`` are as in ``multiply_rows``, and ``values`` is (items, padded K).
    """
    tail = table[split:]
    for item in range(span[0], span[1]):
        for t in range(extra.indptr[item], extra.indptr[item + 1]):
            add_into(tail[extra.indices[t]], extra.data[t], values[item])
        scatter(rows, table, item, 1.0, values[item])


@entry
def add_moments(rows: Rows, weight: Floats1D, span: Span, out: Floats2D) -> None:
    """Add Σ weight · x xᵀ, over a span of sparse rows, to the lower triangle of ``out``.

    ``weight`` is (rows,) and ``out`` is (features, features). Each row's columns must be sorted.
    """
    for row in range(span[0], span[1]):
        start, stop = rows.indptr[row], rows.indptr[row + 1]
        indices, data = rows.indices[start:stop], rows.data[start:stop]
        for t in range(len(data)):
            line = out[indices[t]]
            factor = weight[row] * data[t]
            for u in range(t + 1):
                line[indices[u]] += factor * data[u]
