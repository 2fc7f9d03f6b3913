"""The forms that X may take, and per-graph results in the same form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from skstruct.graph import Graph

_FORMS = "a Graph, a (features, edges[, edge_features]) tuple or a 2-d array (a chain)"


def _depth(value: Any) -> int:
    """Count the dimensions of an array, or of nested lists along their first items."""
    if isinstance(value, (list, tuple)):
        return 1 + (_depth(value[0]) if value else 0)
    if hasattr(value, "shape"):
        return len(value.shape)
    return np.asarray(value).ndim if hasattr(value, "__array__") else 0


def _is_graph_tuple(sample: Any) -> bool:
    if isinstance(sample, tuple) and len(sample) in (2, 3):
        return _depth(sample[0]) >= 2 or _depth(sample[1]) >= 2 or _holds_items(sample[0])
    return isinstance(sample, list) and len(sample) in (2, 3) and _depth(sample[0]) >= 2


def is_pair(item: Any) -> bool:
    """Whether this is (graph, labels[, weight]), and not a graph's own (features, edges)."""
    if not (isinstance(item, (tuple, list)) and len(item) in (2, 3)):
        return False
    if isinstance(item[0], Graph) or _is_graph_tuple(item[0]):
        return _depth(item[1]) >= 1 and not _is_graph_tuple(item[1])
    if _depth(item[0]) != 2 or _depth(item[1]) != 1:
        return False
    return len(item[1]) > 0 or Graph(item[0]).n_nodes == 0


def _looks_like_edges(edges: Any, features: Any) -> bool:
    """Whether these are integer pairs, after features that could not be a chain of such pairs."""
    with suppress(TypeError, ValueError):
        edges = np.asarray(edges)
        if edges.dtype.kind in "iu" and edges.shape[1:] == (2,) and _depth(features) == 2:
            features = features if sp.issparse(features) else np.asarray(features)
            return features.shape[1] != 2 or features.dtype.kind not in "iu"
    return False


def _holds_items(sample: Any) -> bool:
    """Whether this is a sequence of dicts or strings, ready for a transformer."""
    return _depth(sample) == 1 and all(isinstance(item, (Mapping, str)) for item in sample)


def is_table(X: Any) -> bool:
    """Whether X is one plain table, each row of which is a one-node graph."""
    if isinstance(X, Graph):
        raise TypeError("X is a bare Graph, but a sample is a whole graph: pass [graph].")
    if isinstance(X, (str, bytes, Mapping)) or not np.iterable(X):
        return _depth(X) != 3
    if sp.issparse(X) or (hasattr(X, "shape") and len(X.shape) == 2):
        holds_arrays = isinstance(X, np.ndarray) and X.dtype == object and X.size > 0
        if holds_arrays and _depth(np.asarray(X)[0, 0]) == 2:
            raise TypeError("X is a 2-d array of arrays. Pass [tuple(row) for row in X].")
        return True
    if isinstance(X, tuple) and _is_graph_tuple(X) and _looks_like_edges(X[1], X[0]):
        raise TypeError(
            "X is a bare (features, edges) tuple, but a sample is a whole graph: pass [X]."
        )
    if not hasattr(X, "__len__"):
        raise TypeError(f"X is a {type(X).__name__}, which can be read only once: pass list(X).")
    for sample in X:
        if isinstance(sample, Graph) or _depth(sample) >= 2 or _is_graph_tuple(sample):
            return False
        if _depth(sample) == 0:
            if hasattr(sample, "edge_index"):
                raise TypeError("X holds PyTorch Geometric's Data: pass [Graph.from_pyg(data)].")
            return True
        if len(sample):
            return not _holds_items(sample)
    return False


def as_samples(X: Any) -> list[Any]:
    """List the samples of an X that is not a table: each a Graph, or a chain's features.

    Chains stay bare, because wrapping thousands of them costs more than labelling them.
    """
    samples = list(X if np.iterable(X) else np.asarray(X))
    if set(map(type, samples)) <= {Graph, np.ndarray}:
        return samples
    for index, sample in enumerate(samples):
        if _is_graph_tuple(sample):
            samples[index] = Graph(*sample)
        elif isinstance(sample, tuple) and _depth(sample) > 2:
            raise ValueError(f"X[{index}] is a tuple of {len(sample)} items; it must be {_FORMS}.")
        elif not isinstance(sample, Graph) and _depth(sample) == 0:
            raise TypeError(f"X[{index}] is of type {type(sample).__name__}; it must be {_FORMS}.")
    return samples


def as_graphs(X: Any) -> list[Graph]:
    """List the samples of an X that is not a table as graphs, their contents unchecked."""
    return [s if isinstance(s, Graph) else Graph.chain(s) for s in as_samples(X)]


def object_array(items: Sequence[Any]) -> np.ndarray:
    """Hold one item a graph in a 1-d array, even if all the items are equally long."""
    return np.fromiter(items, dtype=object, count=len(items))


def starts_of(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    """Turn sizes into the positions at which each part starts, followed by their total."""
    starts = np.zeros(len(sizes) + 1, dtype=np.int64)
    np.cumsum(sizes, out=starts[1:], dtype=np.int64)
    return starts


def positions(starts: np.ndarray, counts: np.ndarray, step: int = 1) -> np.ndarray:
    """List, for each of (n,) runs in turn, ``count`` positions from its start, ``step`` apart."""
    before = starts_of(counts)
    return np.repeat(starts - step * before[:-1], counts) + step * np.arange(before[-1])


def split_rows(values: Any, starts: np.ndarray) -> list[Any]:
    """Cut a flat array into one slice a graph."""
    return [values[start:stop] for start, stop in pairwise(starts.tolist())]


def locate(starts: np.ndarray, position: int) -> tuple[int, int]:
    """Find the graph that holds a flat position, and the position within that graph."""
    graph = int(np.searchsorted(starts, position, side="right")) - 1
    return graph, int(position - starts[graph])
