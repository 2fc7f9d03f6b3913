"""Products of vectors and tables that keep up to 32 numbers in registers.

Nearly all the time on chains goes here. A table's rows are as long as the vector. Factor t goes
with row ``rows[t]`` of the table, or with row t if ``rows`` is None.
"""

from __future__ import annotations

import numpy as np

from skstruct._compiled.toolchain.decorators import intrinsic, routine


@intrinsic
def _sum_fold(
    vector: np.ndarray, table: np.ndarray, factors: np.ndarray, rows: np.ndarray | None
) -> None:
    """Set the vector to the sum of the rows, each times its factor."""


@intrinsic
def _max_fold(
    vector: np.ndarray, table: np.ndarray, factors: np.ndarray, rows: np.ndarray | None
) -> None:
    """Set the vector to the maximum of the rows, each plus its factor."""


@intrinsic
def _outer(
    vector: np.ndarray, table: np.ndarray, factors: np.ndarray, rows: np.ndarray | None
) -> None:
    """Add the vector, times each factor, to that factor's row."""


@routine
def weighted_sum(out: np.ndarray, table: np.ndarray, factors: np.ndarray) -> None:
    """out[b] = Σ_a factors[a] · table[a, b]."""
    _sum_fold(out, table, factors, None)


@routine
def sparse_sum(out: np.ndarray, table: np.ndarray, factors: np.ndarray, rows: np.ndarray) -> None:
    """out[b] = Σ_t factors[t] · table[rows[t], b]."""
    _sum_fold(out, table, factors, rows)


@routine
def max_plus(out: np.ndarray, table: np.ndarray, scores: np.ndarray) -> None:
    """out[b] = max_a scores[a] + table[a, b]."""
    _max_fold(out, table, scores, None)


@routine
def sparse_max_plus(
    out: np.ndarray, table: np.ndarray, scores: np.ndarray, rows: np.ndarray
) -> None:
    """out[b] = max_t scores[t] + table[rows[t], b]."""
    _max_fold(out, table, scores, rows)


@routine
def add_outer(table: np.ndarray, factors: np.ndarray, values: np.ndarray) -> None:
    """table[a, b] += factors[a] · values[b]."""
    _outer(values, table, factors, None)


@routine
def add_sparse_outer(
    table: np.ndarray, factors: np.ndarray, rows: np.ndarray, values: np.ndarray
) -> None:
    """table[rows[t], b] += factors[t] · values[b]."""
    _outer(values, table, factors, rows)
