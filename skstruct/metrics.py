"""Scores for labelled graphs. All of them skip unlabelled nodes and observed nodes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from skstruct._input.labels import (
    check_sample_weight,
    flatten_labels,
    flatten_observed,
    read_labels,
)
from skstruct._input.samples import as_samples, is_table, locate, offsets

__all__ = ["node_accuracy"]


class _Truth(NamedTuple):
    """The nodes that count towards a score."""

    labels: np.ndarray  # their true labels
    graphs: np.ndarray  # the graph that each is in
    scored: np.ndarray  # a mask over all nodes that picks them
    sizes: np.ndarray  # how many nodes each graph has, scored or not
    weights: np.ndarray  # one for each graph


def _is_flat(y: Any) -> bool:
    """Whether y holds single labels, as a table's does, and not an array for each graph."""
    first = next(iter(y.to_numpy() if hasattr(y, "columns") else y), ())
    return isinstance(first, (str, bytes)) or not np.iterable(first)


def _graph_sizes(y: Any, name: str) -> np.ndarray:
    try:
        if _is_flat(y):
            return np.ones(len(y), np.int64)
        return np.fromiter(map(len, y.to_numpy() if hasattr(y, "columns") else y), np.int64, len(y))
    except TypeError as error:
        raise TypeError(f"{name} must hold one array of labels for each graph.") from error


def _read(y: Any, sizes: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    if np.iterable(y) and _is_flat(y) and (sizes == 1).all():
        labels = read_labels(y, name)
        if len(labels.known) != len(sizes):
            raise ValueError(f"{name} has {len(labels.known)} labels for {len(sizes)} rows.")
        return labels
    return flatten_labels(y, sizes, name)


def _read_truth(y_true: Any, sizes: np.ndarray, sample_weight: Any, X: Any) -> _Truth:
    values, known = _read(y_true, sizes, "y_true")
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
    return _Truth(values[scored[known]], graphs, scored, sizes, weights)


def _pair_up(y_true: Any, y_pred: Any, sample_weight: Any, X: Any) -> tuple[_Truth, np.ndarray]:
    """Find the nodes to score, and their predicted labels."""
    truth = _read_truth(y_true, _graph_sizes(y_pred, "y_pred"), sample_weight, X)
    values, known = _read(y_pred, truth.sizes, "y_pred")
    if (lacking := truth.scored & ~known).any():
        graph, node = locate(offsets(truth.sizes), int(lacking.argmax()))
        raise ValueError(
            f"y_pred has no label for node {node} of graph {graph}, but y_true has. Are the two "
            "swapped? y_true comes first."
        )
    if (truth.labels.dtype.kind in "US") != (values.dtype.kind in "US"):
        raise ValueError(
            f"y_true holds labels such as {truth.labels[0].item()!r}, but y_pred holds labels "
            f"such as {values[0].item()!r}. Use strings in both or numbers in both."
        )
    return truth, values[truth.scored[known]]


def node_accuracy(y_true: Any, y_pred: Any, *, sample_weight: Any = None, X: Any = None) -> float:
    """Return the fraction of nodes that are labelled correctly, pooled over the graphs.

    Parameters
    ----------
    y_true : sequence of array-like
        One array of labels for each graph, or one flat array for a table. Unlabelled nodes
        (``None``, NaN, ``pd.NA`` or masked) are skipped.
    y_pred : sequence of array-like
        The predicted labels, in the same form.
    sample_weight : array-like of shape (n_graphs,), default=None
        Each node counts with the weight of its graph.
    X : sequence of Graph, default=None
        The graphs that were labelled. If given, their ``observed`` nodes are skipped.

    Returns
    -------
    float

    Examples
    --------
    >>> node_accuracy([["a", "b", None], ["a", "a"]], [["a", "a", "a"], ["a", "a"]])
    0.75
    """
    truth, predicted = _pair_up(y_true, y_pred, sample_weight, X)
    return float(np.average(truth.labels == predicted, weights=truth.weights[truth.graphs]))
