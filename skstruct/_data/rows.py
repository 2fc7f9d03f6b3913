"""Count, join, pick and deal out rows of any kind: arrays, sparse matrices, frames and lists."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from skstruct._data import frames


def count_rows(rows: Any, place: str) -> int:
    if getattr(rows, "shape", ()):
        return int(rows.shape[0])
    if isinstance(rows, (str, bytes, Mapping)) or not isinstance(rows, Sequence):
        raise TypeError(f"{place} must be an array or a list; got a {type(rows).__name__}.")
    return len(rows)


def stack_rows(parts: Sequence[Any]) -> Any:
    """Join rows of any kind, keeping sparse ones sparse and the columns of DataFrames."""
    if any(map(sp.issparse, parts)):
        return sp.vstack(
            [p.tocsr() if sp.issparse(p) else sp.csr_array(np.asarray(p)) for p in parts]
        )
    if parts and (all(map(frames.is_frame, parts)) or all(map(frames.is_series, parts))):
        return frames.stack(parts)
    if not any(len(getattr(part, "shape", ())) > 1 for part in parts):
        return list(chain.from_iterable(parts))
    return np.concatenate([np.where(p.mask, np.nan, p) if np.ma.isMA(p) else p for p in parts])


def take_rows(rows: Any, index: np.ndarray) -> Any:
    if _is_framed(rows):
        return frames.take(rows, index)
    if sp.issparse(rows):
        return rows.tocsr()[index]
    return rows[index] if hasattr(rows, "shape") else [rows[i] for i in index.tolist()]


def permute_column(rows: Any, column: int, order: np.ndarray) -> Any:
    """Copy a matrix or a frame, and give row i of one column the value of row ``order[i]``."""
    if frames.is_frame(rows):
        return frames.permute_column(rows, column, order)
    if not sp.issparse(rows):
        rows = rows.copy()
        rows[:, column] = rows[order, column]
        return rows
    rows = rows.tocsc(copy=True)
    entries = slice(*rows.indptr[column : column + 2])
    rows.indices[entries] = np.argsort(order)[rows.indices[entries]]
    return rows.tocsr()


def slice_rows(rows: Any, starts: np.ndarray) -> list[Any]:
    bounds = list(pairwise(starts.tolist()))
    if _is_framed(rows):
        return frames.split(rows, bounds)
    if not sp.issparse(rows):
        return [rows[start:stop] for start, stop in bounds]
    rows, parts = rows.tocsr(), []
    for start, stop in bounds:  # quicker than slicing, which looks at every column index
        indptr = rows.indptr[start : stop + 1]
        entries = slice(indptr[0], indptr[-1])
        arrays = rows.data[entries], rows.indices[entries], indptr - indptr[0]
        parts.append(type(rows)(arrays, shape=(stop - start, rows.shape[1])))
    return parts


def _is_framed(rows: Any) -> bool:
    return frames.is_frame(rows) or frames.is_series(rows)
