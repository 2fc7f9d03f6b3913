"""One plain table in place of graphs, and the mistakes that look like one."""

from __future__ import annotations

from typing import Any, cast

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_X_y
from sklearn.utils.validation import validate_data

from skstruct._data import frames
from skstruct._data.labels import refuse_missing
from skstruct._utils.types import Matrix

_CURE = (
    "Give each chain as a 2-d array, with x.reshape(-1, 1) for a single feature, and each image as "
    "Graph.grid(image), in a list."
)


def _lengths(rows: Any) -> set[int]:
    """How long the items of a list or an object array are; single values have no length."""
    if frames.is_frame(rows) or sp.issparse(rows) or not np.iterable(rows):
        return set(getattr(rows, "shape", ())[1:2])
    if getattr(getattr(rows, "dtype", None), "kind", "O") != "O":
        return set(np.shape(cast(Any, rows))[1:2])
    return {len(r) for r in rows if hasattr(r, "__len__") and not isinstance(r, (str, bytes, dict))}


def _check_rows(X: Any) -> None:
    if frames.is_frame(X):
        frames.refuse_non_numbers(X, "X", "ColumnTransformer")
    elif len(lengths := _lengths(X)) > 1:
        raise ValueError(
            f"X holds 1-d arrays of {min(lengths)} to {max(lengths)} values, so it is neither a "
            f"table nor a list of chains. {_CURE}"
        )
    elif not lengths and hasattr(X, "__len__") and getattr(X, "ndim", 1) == 1 and len(X):
        raise ValueError(
            "X is one flat sequence, but must be a table or a list of graphs. Reshape your data: "
            "one chain of a single feature is [x.reshape(-1, 1)]. Strings and dicts need a "
            "NodeTransformer before the model."
        )


def _without_sparse_columns(X: Any) -> Any:
    """Convert a frame that has them: scikit-learn refuses mixed dtypes, and reads NaN as 0."""
    return frames.to_matrix(X) if frames.has_sparse_columns(X) else X


def read_table(estimator: object, X: Any, reset: bool = False) -> Matrix:
    """Check a table against a fitted estimator, or with ``reset`` record its columns there."""
    _check_rows(X)
    table = check_array(
        _without_sparse_columns(X), "csr", dtype=np.float64, estimator=estimator, input_name="X"
    )
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    return table


def read_labelled_table(
    estimator: BaseEstimator, X: Any, y: Any, multi_output: bool = False
) -> tuple[Matrix, np.ndarray]:
    _check_rows(X)
    if not multi_output and max(_lengths(y), default=1) > 1:
        raise ValueError(
            f"X is a plain table, so y should be a 1d array, but it has several labels for each "
            f"row. {_CURE} For a set of labels a row, use MultiLabelClassifier."
        )
    refuse_missing(y)
    X = _without_sparse_columns(X)
    return check_X_y(X, y, "csr", dtype=np.float64, multi_output=multi_output, estimator=estimator)
