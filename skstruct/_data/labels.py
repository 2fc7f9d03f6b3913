"""Labels of any type, some of them missing, and the weights of graphs."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from skstruct._data import frames
from skstruct._data.samples import locate, starts_of
from skstruct.graph import Graph


class Labels(NamedTuple):
    """The labels of some nodes: ``values`` has one entry for each true entry of ``known``."""

    values: np.ndarray
    known: np.ndarray


def _exact_integers(items: list[Any], place: str) -> np.ndarray:
    """Left to itself, numpy would round a mix of signed and unsigned integers to floats."""
    items = list(map(int, items))
    low, high = min(items), max(items)
    for dtype in (np.int64, np.uint64):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return np.array(items, dtype)
    raise ValueError(
        f"Labels from {low} to {high}, in {place}, fit no integer type; pass them as strings."
    )


def _narrow(values: np.ndarray, place: str) -> np.ndarray:
    """Give an object array of labels the plain dtype that they share."""
    items = values.tolist()
    types = set(map(type, items))
    if all(issubclass(kind, str) for kind in types):
        return values.astype(str)
    if all(issubclass(kind, (numbers.Real, np.bool_)) for kind in types):
        array = np.array(items)
        whole = all(issubclass(kind, (numbers.Integral, np.bool_)) for kind in types)
        return _exact_integers(items, place) if whole and array.dtype.kind in "fO" else array
    names = " and ".join(sorted(kind.__name__ for kind in types))
    raise ValueError(
        f"{place} holds labels of type {names}; they must be all strings or all numbers, "
        "one for each node."
    )


def _as_array(labels: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The values, and a mask of the entries that they stand for if nulls were left out."""
    if isinstance(labels, np.ndarray):
        return np.ma.getdata(labels), None
    if frames.is_frame(labels):
        return np.array(frames.rows_of(labels), object), None
    if hasattr(labels, "to_numpy") and not isinstance(getattr(labels, "dtype", None), np.dtype):
        if hasattr(labels, "astype"):  # one of pandas' own dtypes
            return np.asarray(labels.astype(object)), None
        if frames.is_series(labels):
            return frames.split_nulls(labels)
        return np.array(labels.tolist(), object), None
    # Left to itself, numpy would turn a NaN among strings into "nan".
    return np.asarray(labels, dtype=None if hasattr(labels, "dtype") else object), None


def _is_known(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "fcMm":
        return values == values
    if values.dtype.kind == "O" and not set(map(type, values.tolist())) <= {str, int, bool}:
        return ~np.fromiter(map(frames.is_missing, values), bool, len(values))
    return np.ones(len(values), bool)


def _known_values(labels: Any, place: str) -> Labels:
    values, present = _as_array(labels)
    if values.ndim != 1:
        found = f"is the single value {labels!r}" if not values.ndim else f"is {values.shape}"
        cure = " For an image, pass Graph.grid(image) and labels.ravel()." * (values.ndim > 1)
        raise ValueError(
            f"{place} {found}, but must be a 1-d array with one label for each node.{cure}"
        )
    values = values.astype(object) if values.dtype.kind == "T" else values
    known = _is_known(values) & ~(np.ma.getmaskarray(labels) if np.ma.isMA(labels) else np.False_)
    if present is None:
        return Labels(values[known], known)
    present[present.copy()] = known
    return Labels(values[known], present)


def read_labels(labels: Any, place: str) -> Labels:
    """Read one graph's labels; None, NaN, NaT, pd.NA, nulls and masked entries are unknown."""
    values, known = _known_values(labels, place)
    return Labels(_narrow(values, place) if values.dtype.kind == "O" else values, known)


def refuse_missing(y: Any) -> None:
    """Check a table's y, before numpy turns a NaN among strings into a class or drops a mask."""
    if sp.issparse(y) or not hasattr(y, "__len__") or getattr(y, "ndim", 1) == 0:
        return
    entries = y if frames.is_series(y) else np.ma.ravel(y if np.ma.isMA(y) else _as_array(y)[0])
    if not (known := _known_values(entries, "y").known).all():
        row = known.argmin() * len(y) // len(known)
        raise ValueError(
            f"y contains NaN, masked entries or other missing labels, first in row {row}, but "
            "every row of a table needs its labels. Drop those rows."
        )


def graph_parts(y: Any) -> Any:
    """Something that iterates over the graphs of y; a frame would iterate over its columns."""
    return frames.rows_of(y) if frames.is_frame(y) else y


def join_labels(parts: Sequence[np.ndarray], place: str, first: int) -> np.ndarray:
    """Concatenate the graphs' labels, without letting numpy change what they are."""
    kinds = {part.dtype.kind in "US": index for index, part in enumerate(parts, first) if len(part)}
    if len(kinds) > 1:
        raise ValueError(
            f"{place.format(kinds[True])} holds strings but {place.format(kinds[False])} holds "
            "numbers; use one type of label throughout."
        )
    parts = [part for part in parts if len(part)]
    values = np.concatenate(parts) if parts else np.empty(0, int)
    if values.dtype.kind == "f" and all(part.dtype.kind in "biu" for part in parts):
        return _exact_integers([item for part in parts for item in part], place.format(":"))
    return values


def _is_plain(parts: Sequence[Any]) -> bool:
    """Whether all are 1-d arrays of one kind that cannot mark a label as missing."""
    if set(map(type, parts)) != {np.ndarray}:
        return False
    forms = {(part.dtype.kind, part.ndim) for part in parts}
    return len(forms) == 1 and forms <= {(kind, 1) for kind in "biuU"}


def _flatten(
    parts: Sequence[Any], sizes: Sequence[int] | np.ndarray, place: str, first: int = 0
) -> Labels:
    if _is_plain(parts) and np.array_equal(list(map(len, parts)), sizes):
        values = np.concatenate(parts)
        return Labels(values, np.ones(len(values), bool))
    read = [read_labels(part, place.format(first + index)) for index, part in enumerate(parts)]
    for index, (labels, size) in enumerate(zip(read, sizes), first):
        if len(labels.known) != size:
            is_image = bool(len(labels.known) > size > 1 and len(labels.known) % size == 0)
            raise ValueError(
                f"{place.format(index)} has {len(labels.known)} labels, but graph {index} has "
                f"{size} nodes. Give one for each node, with None for an unknown one."
                + " A 2-d array is a chain of its rows; for an image, use Graph.grid, and for a "
                "volume, pass channel_axis=None to that." * is_image
            )
    known = np.concatenate([np.empty(0, bool), *(labels.known for labels in read)])
    return Labels(join_labels([labels.values for labels in read], place, first), known)


def flatten_labels(y: Any, sizes: Sequence[int] | np.ndarray, name: str = "y") -> Labels:
    """Check that y has a label array for each graph of the given sizes, and join them."""
    if y is None:
        raise ValueError(f"This estimator requires {name} to be passed, but the target y is None.")
    if isinstance(y, (str, Mapping)) or not np.iterable(y):
        raise TypeError(f"{name} must hold one array of labels for each graph; got {y!r}.")
    parts = list(graph_parts(y))
    if parts and all(isinstance(part, str) or not np.iterable(part) for part in parts):
        cure = f"pass [{name}]" if len(sizes) == 1 else "split it by graph"
        raise ValueError(
            f"{name} is one flat array of {len(parts)} labels, but there are {len(sizes)} graphs "
            f"and each needs its own array of labels: {cure}."
        )
    if len(parts) != len(sizes):
        raise ValueError(
            f"There are {len(sizes)} graphs, but {name} has {len(parts)} label arrays; "
            "give one for each graph."
        )
    labels = _flatten(parts, sizes, name + "[{}]")
    values = labels.values
    if values.dtype.kind in "fc":
        wrong = ~np.isfinite(values) | (values != np.round(values.real))
        if wrong.any():
            graph, node = locate(starts_of(sizes), np.flatnonzero(labels.known)[wrong.argmax()])
            raise ValueError(
                f"Unknown label type: continuous. {name}[{graph}][{node}] is "
                f"{values[wrong.argmax()]}, but labels must be classes, such as integers or "
                "strings."
            )
    return labels


def flatten_observed(
    samples: Sequence[Any], sizes: Sequence[int] | np.ndarray, first: int = 0
) -> Labels | None:
    """Join the graphs' ``observed`` labels; None if no graph has the field."""
    parts = [sample.observed if isinstance(sample, Graph) else None for sample in samples]
    if all(part is None for part in parts):
        return None
    parts = [np.full(size, np.nan) if part is None else part for part, size in zip(parts, sizes)]
    return _flatten(parts, sizes, "X[{}].observed", first)


def encode(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Find each label's position among the classes, or -1 if it is not one."""
    position = {label: index for index, label in enumerate(classes.tolist())}
    distinct, inverse = np.unique(values, return_inverse=True)
    return np.array([position.get(label, -1) for label in distinct.tolist()], np.int32)[inverse]


def read_classes(classes: Any) -> np.ndarray:
    """Check the argument ``classes``, and return its labels in the plain dtype that they share."""
    is_listing = np.iterable(classes) and not isinstance(classes, (str, bytes))
    values = np.fromiter(classes if is_listing else (), object)
    if not len(values) or not _is_known(values).all():
        raise ValueError(f"classes must be a list of labels; got {classes!r}.")
    return _narrow(values, "classes")


def check_sample_weight(
    sample_weight: ArrayLike | None, n_graphs: int, sample: str = "graph"
) -> np.ndarray:
    """Return one finite, non-negative weight for each graph, which errors call ``sample``."""
    if sample_weight is None:
        return np.ones(n_graphs)
    try:
        weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold one number for each {sample}.") from error
    if weights.ndim == 0:
        weights = np.full(n_graphs, weights)
    if weights.shape != (n_graphs,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but there are {n_graphs} {sample}s. "
            f"Give one weight for each {sample}, not for each node."
        )
    wrong = ~(np.isfinite(weights) & (weights >= 0))
    if wrong.any():
        raise ValueError(
            f"sample_weight[{wrong.argmax()}] is {weights[wrong.argmax()]}, but weights must be "
            "finite and not negative."
        )
    if n_graphs and not weights.any():
        raise ValueError(
            f"sample_weight is zero for every {sample}; at least one must be positive."
        )
    return weights
