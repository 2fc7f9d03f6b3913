"""Data frames and series of any library, through narwhals."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from narwhals.dependencies import is_pandas_like_dataframe

_PLAIN = (np.ndarray, list, tuple, sp.csr_array, sp.csr_matrix, type(None))


def is_frame(value: Any) -> bool:
    if isinstance(value, _PLAIN):
        return False
    return is_pandas_like_dataframe(value) or isinstance(_wrap(value), nw.DataFrame)


def is_series(value: Any) -> bool:
    return not (isinstance(value, _PLAIN) or is_frame(value)) and isinstance(
        _wrap(value), nw.Series
    )


def _wrap(value: Any) -> Any:
    return nw.from_native(value, allow_series=True, pass_through=True)


def _numbered(frame: Any) -> Any:
    """Wrap a frame whose names do not matter; pandas lets them repeat, and narwhals does not."""
    if is_pandas_like_dataframe(frame) and frame.columns.has_duplicates:
        frame = frame.set_axis(range(frame.shape[1]), axis=1)
    return _wrap(frame)


def library(frame: Any) -> str:
    return str(_numbered(frame).implementation.value)


def names(frame: Any) -> list[Any]:
    return list(frame.columns) if is_pandas_like_dataframe(frame) else _wrap(frame).columns


def items(series: Any) -> list[Any]:
    return _wrap(series).to_list()


def rows_of(frame: Any) -> list[tuple[Any, ...]]:
    """Each value keeps its own type, where ``to_numpy`` would round integers beside a null."""
    return _numbered(frame).rows()


def split_nulls(series: Any) -> tuple[np.ndarray, np.ndarray]:
    """The values that are not null, and the mask that picks them."""
    series = _wrap(series)
    return series.drop_nulls().to_numpy(), ~series.is_null().to_numpy()


def _kinds(frame: Any) -> str:
    """numpy's letter for each pandas column; narwhals does not know sparse or complex ones."""
    return "".join(dtype.kind for dtype in frame.dtypes)


def _holds_numbers(column: Any) -> bool:
    if column.dtype == nw.Boolean or column.dtype.is_numeric():
        return True
    kinds = set(map(type, column.drop_nulls().to_list()))
    return all(issubclass(kind, (numbers.Number, np.bool_)) for kind in kinds)


def refuse_non_numbers(frame: Any, place: str, transformer: str | None) -> None:
    """Left to numpy, dates and strings of digits would turn into numbers."""
    if (is_pandas := is_pandas_like_dataframe(frame)) and set(_kinds(frame)) <= set("biufc"):
        return
    wrapped, kinds = _numbered(frame), _kinds(frame) if is_pandas else "O" * frame.shape[1]
    for name, kind, (key, dtype) in zip(names(frame), kinds, wrapped.schema.items()):
        if not (kind in "biufc" or dtype.is_numeric() or _holds_numbers(wrapped.get_column(key))):
            other = f", or encode it with a {transformer} before the model" if transformer else ""
            raise ValueError(
                f"{place} has the column {name!r}, which holds {dtype} values and not numbers. "
                f"Drop or convert it{other}."
            )


def has_sparse_columns(value: Any) -> bool:
    return is_pandas_like_dataframe(value) and any(hasattr(d, "fill_value") for d in value.dtypes)


def _leaves_zeros_out(dtype: Any) -> bool:
    """Whether a pandas column is sparse, and what it does not store is 0 rather than missing."""
    fill_value = getattr(dtype, "fill_value", None)
    return not is_missing(fill_value) and fill_value == 0


def _to_sparse(frame: Any, is_sparse: np.ndarray) -> sp.csc_array:
    """Convert a pandas frame without filling in the columns that an (n_columns,) mask picks."""
    sparse = frame.iloc[:, is_sparse]
    floats = type(sparse.dtypes.iloc[0])(
        np.float64, 0.0
    )  # pandas joins flags and floats as objects
    dense = frame.iloc[:, ~is_sparse].to_numpy(dtype=np.float64, na_value=np.nan)
    matrix = sp.hstack([sparse.astype(floats).sparse.to_coo(), sp.coo_array(dense)], format="csc")
    positions = np.concatenate([np.flatnonzero(is_sparse), np.flatnonzero(~is_sparse)])
    return sp.csc_array(matrix)[:, np.argsort(positions)]


def to_matrix(frame: Any) -> Any:
    """The numbers of a frame, with NaN for a missing one."""
    if not is_pandas_like_dataframe(frame):
        return _wrap(frame).select(nw.all().cast(nw.Float64)).to_numpy()
    if "c" in _kinds(frame):
        return np.asarray(frame, complex)
    is_sparse = np.fromiter(map(_leaves_zeros_out, frame.dtypes), bool)
    if 2 * is_sparse.sum() > len(is_sparse):
        return _to_sparse(frame, is_sparse)
    return frame.to_numpy(dtype=np.float64, na_value=np.nan)


def _shared_dtype(name: Any, dtypes: set[Any]) -> Any:
    known = {dtype for dtype in dtypes if dtype != nw.Unknown}  # a column of nulls has no type
    if len(known) == 1:
        return known.pop()
    if all(dtype == nw.Boolean or dtype.is_numeric() for dtype in known):
        return nw.Int64 if all(d == nw.Boolean or d.is_integer() for d in known) else nw.Float64
    raise ValueError(
        f"The column {name!r} holds {' and '.join(sorted(map(str, known)))} values in different "
        "graphs. Give it one type in all of them."
    )


def stack(parts: Sequence[Any]) -> Any:
    """Join frames that have the same columns, or series."""
    if is_series(parts[0]):
        frame = stack([_wrap(part).alias("values").to_frame().to_native() for part in parts])
        return _wrap(frame).get_column("values").alias(_wrap(parts[0]).name).to_native()
    frames, first = list(map(_wrap, parts)), _wrap(parts[0])
    if len(kinds := {frame.implementation.value for frame in frames}) > 1:
        raise ValueError(f"X mixes frames of {' and '.join(sorted(kinds))}; use one library.")
    if first.implementation.is_pandas_like():
        whole = nw.maybe_reset_index(nw.concat(frames))
        # pandas gives up categories that differ between the frames.
        lost = [n for n, kind in first.schema.items() if kind == nw.Categorical != whole.schema[n]]
        return whole.to_native().astype(dict.fromkeys(lost, "category"))
    schemas = {tuple(frame.schema.dtypes()) for frame in frames}
    casts = [
        nw.col(name).cast(_shared_dtype(name, set(dtypes)))
        for name, dtypes in zip(first.columns, zip(*schemas))
        if len(set(dtypes)) > 1
    ]
    return nw.concat([f.with_columns(casts) for f in frames] if casts else frames).to_native()


def take(frame: Any, index: np.ndarray, renumber: bool = True) -> Any:
    """Some rows of a frame or a series; ``renumber`` drops their old index."""
    rows = _wrap(frame)[index]
    return (nw.maybe_reset_index(rows) if renumber else rows).to_native()


def split(frame: Any, bounds: Sequence[tuple[int, int]]) -> list[Any]:
    wrapped = _wrap(frame)
    return [wrapped[start:stop].to_native() for start, stop in bounds]


def make_frame(rows: Any, columns: Sequence[Any], library: str) -> Any:
    """Rows of values as a frame; without rows, its columns hold floats."""
    values = list(map(list, zip(*rows))) if len(rows) else [np.empty(0)] * len(columns)
    return nw.from_dict(dict(zip(columns, values)), backend=library).to_native()  # type: ignore[arg-type]


def is_missing(value: Any) -> bool:
    if value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, (numbers.Number, np.generic)) and bool(value != value)


def permute_column(frame: Any, column: int, order: np.ndarray) -> Any:
    """Return a copy in which the column at some position has its rows in another order."""
    if is_pandas_like_dataframe(frame):
        frame = frame.copy(deep=False)
        frame.isetitem(column, frame.iloc[order, column].array)
        return frame
    wrapped = _wrap(frame)
    return wrapped.with_columns(wrapped[:, column][order]).to_native()


def select(frame: Any, columns: list[int]) -> Any:
    """Some columns, by position."""
    if is_pandas_like_dataframe(frame):
        return frame.iloc[:, columns]
    return _wrap(frame)[:, columns].to_native() if columns else np.empty((len(frame), 0))
