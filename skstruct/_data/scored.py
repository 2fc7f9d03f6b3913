"""The nodes that count towards a score, and their true labels."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skstruct._data.labels import (
    check_sample_weight,
    flatten_labels,
    flatten_observed,
    graph_parts,
    read_labels,
)
from skstruct._data.samples import as_samples, is_table


class ScoredNodes(NamedTuple):
    """The nodes that count towards a score."""

    labels: np.ndarray  # their true labels
    graphs: np.ndarray  # the graph that each is in
    scored: np.ndarray  # a mask over all nodes that picks them
    sizes: np.ndarray  # how many nodes each graph has, scored or not
    weights: np.ndarray  # one for each graph


def is_flat(y: Any) -> bool:
    """Whether y holds single labels, as a table's does, and not an array for each graph."""
    first = next(iter(graph_parts(y)), ())
    return isinstance(first, (str, bytes)) or not np.iterable(first)


def graph_sizes(y: Any, name: str) -> np.ndarray:
    try:
        if is_flat(y):
            return np.ones(len(y), np.int64)
        return np.fromiter(map(len, graph_parts(y)), np.int64, len(y))
    except TypeError as error:
        raise TypeError(f"{name} must hold one array of labels for each graph.") from error


def read_by_graph(y: Any, sizes: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    if np.iterable(y) and is_flat(y) and (sizes == 1).all():
        labels = read_labels(y, name)
        if len(labels.known) != len(sizes):
            raise ValueError(f"{name} has {len(labels.known)} labels for {len(sizes)} rows.")
        return labels
    return flatten_labels(y, sizes, name)


def read_scored_nodes(
    y_true: Any, sizes: np.ndarray, sample_weight: ArrayLike | None, X: Any
) -> ScoredNodes:
    values, known = read_by_graph(y_true, sizes, "y_true")
    scored = known
    if X is not None and not is_table(X):
        samples = as_samples(X)
        if len(samples) != len(sizes):
            raise ValueError(f"X has {len(samples)} graphs, but y_true has {len(sizes)}.")
        if (observed := flatten_observed(samples, sizes)) is not None:
            scored = known & ~observed.known
    weights = check_sample_weight(sample_weight, len(sizes))
    graphs = np.repeat(np.arange(len(sizes)), sizes)[scored]
    if not weights[graphs].any():
        raise ValueError(
            "No node is left to score: each is unlabelled in y_true, observed in X, or in a "
            "graph of weight zero. Label some nodes that are not observed."
        )
    return ScoredNodes(values[scored[known]], graphs, scored, sizes, weights)
