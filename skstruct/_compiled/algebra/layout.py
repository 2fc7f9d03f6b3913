"""Label vectors and tables, padded as compiled code reads them."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from skstruct._compiled.toolchain.simd import padded, zeros


@lru_cache
def padding(n_labels: int) -> np.ndarray:
    """Return a (padded K,) vector that is 0 at each label and −∞ beyond them. Never write to it."""
    return np.where(np.arange(padded(n_labels)) < n_labels, 0.0, -np.inf)


def pad_rows(values: np.ndarray, fill: float = 0.0) -> np.ndarray:
    """Pad (n, K) scores to (n, padded K), or (n, K, K) tables to (n, K · padded K)."""
    *outer, n_labels = values.shape
    rows = zeros(len(values), padded(n_labels) * (n_labels if values.ndim == 3 else 1))
    view = rows.reshape(*outer, padded(n_labels))
    view[..., :n_labels] = values
    if fill:
        view[..., n_labels:] = fill
    return rows


def unpad_tables(tables: np.ndarray, n_labels: int) -> np.ndarray:
    """View (n, K · padded K) tables as (n, K, K)."""
    return tables.reshape(len(tables), n_labels, padded(n_labels))[:, :, :n_labels]
