"""Stack the feature matrices of many graphs into one, dense or sparse."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from skstruct._data import frames
from skstruct._data.samples import locate, starts_of

LARGEST_FEATURE = 1e70


class Field(NamedTuple):
    """Which features are being read, for error messages."""

    name: str
    item: str
    transformer: str | None  # the one that can turn them into numbers in a pipeline
    first: int = 0

    def place(self, index: int) -> str:
        return f"X[{self.first + index}].{self.name}"


NODES = Field("features", "node", "NodeTransformer")
EDGES = Field("edge_features", "edge", "EdgeTransformer")
CLIQUES = Field("clique_features", "clique", None)


def _as_dense(part: Any) -> np.ndarray:
    if np.ma.isMA(part):
        return np.ma.filled(part.astype(np.float64), np.nan)
    array = np.asarray(part)
    if array.dtype.kind in "USMm" and array.size:
        raise ValueError(f"it holds {array.dtype.name} values")
    return array if array.dtype.kind in "biufc" else array.astype(np.float64)


def as_matrix(part: Any, field: Field, index: int) -> Any:
    """Convert one graph's features to a 2-d array or a CSR matrix of real numbers."""
    if frames.is_frame(part):
        frames.refuse_non_numbers(part, field.place(index), field.transformer)
        part = frames.to_matrix(part)
    if not sp.issparse(part):
        try:
            part = _as_dense(part)
        except (TypeError, ValueError) as error:
            cure = f"put a {field.transformer} before the model"
            raise ValueError(
                f"{field.place(index)} is not a rectangular array of numbers ({error}). To use "
                f"text, dicts or categories, {cure if field.transformer else 'encode them first'}."
            ) from error
        if part.shape == (0,):
            part = part.reshape(0, 0)
    if part.dtype.kind == "c":
        raise ValueError(f"{field.place(index)} is complex. Complex data not supported.")
    if part.ndim != 2:
        is_image = part.ndim == 3 and field.item == "node"
        cure = "an image, use Graph.grid" if is_image else "a single feature, use .reshape(-1, 1)"
        raise ValueError(
            f"{field.place(index)} has shape {part.shape}, but must be 2-d, with a row for each "
            f"{field.item}. For {cure}."
        )
    return part.tocsr() if sp.issparse(part) else part


def _joined(arrays: list[np.ndarray], dtype: Any) -> np.ndarray:
    if len(arrays) == 1:
        return np.require(arrays[0], dtype, ["C", "A", "W", "E"])
    return np.concatenate(arrays, dtype=dtype)


def _refuse_corrupt(
    indptr: np.ndarray, indices: np.ndarray, width: int, starts: np.ndarray, field: Field
) -> None:
    """scipy builds a matrix from raw arrays without looking at the indices."""
    if len(indices) and (indices.min() < 0 or indices.max() >= width):
        row = locate(indptr, int(((indices < 0) | (indices >= width)).argmax()))[0]
    elif (falls := indptr[1:] < indptr[:-1]).any():
        row = int(falls.argmax())
    else:
        return
    graph, row = locate(starts, row)
    raise ValueError(f"{field.place(graph)} is a corrupt sparse matrix: see its row {row}.")


def _stack_sparse(parts: Sequence[Any], starts: np.ndarray, width: int, field: Field) -> Any:
    """Stack CSR matrices; scipy's vstack takes longer over small ones than a fit does."""
    ends = np.concatenate([part.indptr[1:] for part in parts], dtype=np.int64)
    counts = [part.indptr[-1] for part in parts]
    ends += np.repeat(starts_of(counts)[:-1], [part.shape[0] for part in parts])
    data = _joined([p.data[:n] for p, n in zip(parts, counts)], np.float64)
    indices = _joined([p.indices[:n] for p, n in zip(parts, counts)], None)
    indptr = np.concatenate([[0], ends])
    _refuse_corrupt(indptr, indices, width, starts, field)
    if max(indptr[-1], width) < 2**31:  # or scipy would widen the indices to match
        indices, indptr = indices.astype(np.int32, copy=False), indptr.astype(np.int32)
    matrix = sp.csr_array((data, indices, indptr), shape=(len(ends), width))
    if not matrix.has_canonical_format:
        matrix = matrix.copy() if len(parts) == 1 else matrix
        matrix.sum_duplicates()
    return matrix


def is_moderate(values: np.ndarray) -> bool:
    """Whether all are finite, and so small that the square of a product of two is as well."""
    return bool(
        values.min(initial=0) > -LARGEST_FEATURE and values.max(initial=0) < LARGEST_FEATURE
    )


def _check_finite(matrix: Any, starts: np.ndarray, field: Field) -> None:
    values = matrix.reshape(-1) if isinstance(matrix, np.ndarray) else matrix.data
    if is_moderate(values):
        return
    position = int((np.abs(values) < LARGEST_FEATURE).argmin())
    if sp.issparse(matrix):
        row, column = locate(matrix.indptr, position)[0], matrix.indices[position]
    else:
        row, column = divmod(position, matrix.shape[1])
    graph, row = locate(starts, row)
    value = values[position]
    found, cure = f"{value:g}", "That would overflow. Scale the features down."
    if not np.isfinite(value):
        found = "NaN" if np.isnan(value) else "infinity"
        imputer = f"{field.transformer}(SimpleImputer())" if field.transformer else "SimpleImputer"
        cure = f"Replace it, for example with {imputer} for NaN."
    raise ValueError(
        f"{field.place(graph)} contains {found} at {field.item} {row}, column {column}. {cure}"
    )


def _stack_alike(parts: Sequence[Any]) -> np.ndarray | None:
    """Stack real 2-d arrays of one width in a single call; None for anything else."""
    if set(map(type, parts)) != {np.ndarray} or parts[0].ndim != 2:
        return None
    try:
        return np.concatenate(parts, dtype=np.float64)
    except (TypeError, ValueError):
        return None


def _as_it_is(part: Any, field: Field) -> Any:
    """Return one graph's features if they need no conversion, as is usual in serving; or None."""
    if type(part) not in (np.ndarray, sp.csr_array, sp.csr_matrix):
        return None
    values = part if type(part) is np.ndarray else part.data
    if part.ndim != 2 or values.dtype != np.float64 or not values.flags.carray:
        return None
    if values is part:
        return part
    indptr, indices = part.indptr, part.indices
    if not (indptr[0] == 0 and indptr[-1] == len(indices) == len(values) and indices.flags.carray):
        return None
    _refuse_corrupt(indptr, indices, part.shape[1], np.array([0, part.shape[0]]), field)
    if not part.has_canonical_format:
        return None
    return part if type(part) is sp.csr_array else sp.csr_array(part)


def stack_features(parts: Sequence[Any], field: Field) -> tuple[Any, np.ndarray]:
    """Return all rows as one float64 matrix, and the row at which each graph starts.

    The matrix is CSR if any part is sparse, and otherwise C-ordered. It may be the caller's
    own array, so it must never be written to.
    """
    if len(parts) == 1 and (matrix := _as_it_is(parts[0], field)) is not None:
        starts = np.array([0, matrix.shape[0]], np.int64)
    elif (matrix := _stack_alike(parts)) is not None:
        starts = starts_of(list(map(len, parts)))
    else:
        if not set(map(type, parts)) <= {sp.csr_array, sp.csr_matrix} or any(
            part.ndim != 2 or part.dtype.kind == "c" for part in parts
        ):
            parts = [as_matrix(part, field, index) for index, part in enumerate(parts)]
        starts = starts_of([part.shape[0] for part in parts])
        filled = np.flatnonzero(np.diff(starts)).tolist() or [0]
        width = parts[filled[0]].shape[1]
        for index in filled:
            if parts[index].shape[1] != width:
                raise ValueError(
                    f"{field.place(index)} has {parts[index].shape[1]} columns, but "
                    f"{field.place(filled[0])} has {width}. All graphs need the same features."
                )
        parts = [parts[index] for index in filled]
        if any(map(sp.issparse, parts)):
            parts = [part if sp.issparse(part) else sp.csr_array(part * 1.0) for part in parts]
            matrix = _stack_sparse(parts, starts, width, field)
        else:
            matrix = np.concatenate(parts, dtype=np.float64)
    if isinstance(matrix, np.ndarray) and not matrix.flags.carray:
        matrix = np.require(matrix, requirements=["C", "A", "W", "E"])
    _check_finite(matrix, starts, field)
    return matrix, starts


def stack_factor_features(parts: list[Any], factor_starts: np.ndarray, field: Field) -> Any:
    """Stack the features of edges or of cliques, or return None if no graph has any."""
    given = np.array([part is not None for part in parts])
    if not given.any():
        return None
    counts, item = np.diff(factor_starts), field.item
    if (lacking := ~given & (counts > 0)).any():
        raise ValueError(
            f"X[{field.first + lacking.argmax()}] has no {field.name}, but "
            f"X[{field.first + given.argmax()}] has. Give {item} features to every graph or to "
            "none."
        )
    matrix, starts = stack_features([[] if part is None else part for part in parts], field)
    if (wrong := np.diff(starts) != counts).any():
        index = int(wrong.argmax())
        raise ValueError(
            f"{field.place(index)} has {np.diff(starts)[index]} rows, but the graph has "
            f"{counts[index]} {item}s. Give one row for each {item}."
        )
    if matrix.shape[1] == 0 and counts.any():
        raise ValueError(f"{field.place(int(counts.argmax()))} has no columns; pass None instead.")
    return matrix if matrix.shape[1] else None


def column_names(parts: Sequence[Any], field: Field) -> np.ndarray | None:
    """The string column names that the DataFrames among the parts share, if any."""
    if not any(map(frames.is_frame, dict(zip(map(type, parts), parts)).values())):
        return None
    named = [(i, frames.names(part)) for i, part in enumerate(parts) if frames.is_frame(part)]
    first, names = named[0]
    for index, other in named:
        if other != names:
            raise ValueError(
                f"{field.place(index)} and {field.place(first)} have different column names, or "
                "the same names in another order."
            )
    return np.array(names, dtype=object) if all(isinstance(n, str) for n in names) else None
