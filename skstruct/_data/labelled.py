"""From the arguments of ``fit`` to the labelled subgraph, with its weights."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets

from skstruct._data.batch import Batch, pack, pack_table
from skstruct._data.candidates import refuse_masks
from skstruct._data.dropped import count_dropped, warn_of_bias
from skstruct._data.features import NODES, column_names
from skstruct._data.labels import check_sample_weight, flatten_labels
from skstruct._data.odd_labels import warn_of_odd_labels
from skstruct._data.samples import as_samples, is_table, locate
from skstruct._data.table import read_labelled_table


class Labelled(NamedTuple):
    """Graphs and their labels."""

    batch: Batch
    classes: np.ndarray  # (K,), sorted
    labels: np.ndarray  # (n_rows,) places among the classes, or −1; if multi-label, a row of them
    graph_weight: np.ndarray  # (n_graphs,)

    @property
    def sizes(self) -> np.ndarray:
        """How many labels each graph has."""
        return np.diff(self.batch.node_starts) * math.prod(self.labels.shape[1:])

    def class_counts(self) -> np.ndarray:
        """Count the labels of each class, each under its graph's weight."""
        weight = np.repeat(self.graph_weight, self.sizes)
        return np.bincount(self.labels.ravel() + 1, weight, len(self.classes) + 1)[1:]

    def without_unlabelled(self) -> Labelled:
        """Keep the subgraph of the labelled nodes."""
        known = self.labels >= 0
        return self._replace(batch=self.batch.keep_nodes(known), labels=self.labels[known])

    def without_weightless(self) -> Labelled:
        """Empty the graphs whose weight is 0."""
        keep = np.repeat(self.graph_weight > 0, np.diff(self.batch.node_starts))
        return self._replace(batch=self.batch.keep_nodes(keep), labels=self.labels[keep])


def _refuse_observed_without_label(batch: Batch, known: np.ndarray) -> None:
    if batch.observed is not None and (stray := batch.observed.known & ~known).any():
        graph, node = locate(batch.node_starts, int(stray.argmax()))
        raise ValueError(
            f"Node {node} of X[{graph}] is observed but has no label in y. If X came from "
            "node_split, fitting on all its copies of the graph would multiply C: search with "
            "refit=False and fit the graph once, or use StableM3NClassifierCV."
        )


def _refuse_labels_outside_candidates(
    batch: Batch, classes: np.ndarray, labels: np.ndarray
) -> None:
    if batch.candidates is None or not len(classes):
        return
    refuse_masks(batch.candidates, classes, batch.node_starts, 0)
    is_listed = batch.candidates.table(classes)[batch.candidates.which, labels]
    for at in np.flatnonzero(~is_listed & (labels >= 0))[:1]:
        graph, node = locate(batch.node_starts, at)
        raise ValueError(
            f"y[{graph}][{node}] is {classes.tolist()[labels[at]]!r}, but "
            f"{batch.candidates.place(at, batch.node_starts, 0)}. A node's candidates must hold "
            "its true label."
        )


def require_evidence(n_features: int, has_offsets: bool) -> None:
    """Refuse graphs whose nodes have neither features nor offsets."""
    if not (n_features or has_offsets):
        raise ValueError(
            "X has 0 features; give each node at least one, if only a constant, or give every "
            "graph offsets."
        )


def label_graphs(
    batch: Batch, values: np.ndarray, known: np.ndarray, classes: np.ndarray, weight: np.ndarray
) -> Labelled:
    """Give the known nodes their places among the classes, and the others −1."""
    labels = np.full(len(known), -1, np.int32)
    labels[known] = np.searchsorted(classes, values)
    _refuse_observed_without_label(batch, known)
    _refuse_labels_outside_candidates(batch, classes, labels)
    return Labelled(batch, classes, labels, weight)


def list_classes(values: np.ndarray) -> np.ndarray:
    classes = np.unique(values)
    if len(classes) == 0:
        raise ValueError("y has no labelled node, so there is nothing to learn from.")
    if len(classes) == 1:
        raise ValueError(
            f"y holds only one class, {classes.tolist()[0]!r}; at least two classes are needed."
        )
    return classes


def _with_classes(values: np.ndarray, given: Mapping[str, np.ndarray]) -> np.ndarray:
    """Add other classes to the labels of y, unless numpy would turn their numbers into strings."""
    if not len(values):
        return values
    for name, classes in given.items():
        ours, theirs = values[:1].tolist()[0], classes[:1].tolist()[0]
        if isinstance(ours, str) != isinstance(theirs, str):
            raise ValueError(
                f"y holds labels such as {ours!r}, but {name} holds {theirs!r}. Labels must be all "
                "strings or all numbers."
            )
        # A NaN for a missing label makes floats of whole numbers; the classes keep their type.
        if classes.dtype.kind in "iub" and (values == values.astype(classes.dtype)).all():
            values = values.astype(classes.dtype)
        values = np.concatenate([classes, values])
    return values


def read_partly_labelled(
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None,
    estimator: BaseEstimator,
    more_classes: Mapping[str, np.ndarray] | None = None,
) -> Labelled:
    """Keep every node, with −1 for the label of one that has none.

    ``more_classes`` has classes that y may lack, under the names of their sources.
    """
    if is_table(X):
        table, values = read_labelled_table(estimator, X, y)
        check_classification_targets(values)
        batch = dataclasses.replace(pack_table(table), feature_names=column_names([X], NODES))
        known = np.ones(len(values), bool)
    else:
        batch = pack(as_samples(X))
        values, known = flatten_labels(y, np.diff(batch.node_starts))
    classes = list_classes(_with_classes(values, more_classes or {}))
    require_evidence(batch.features.shape[1], batch.first_without_offsets() is None)
    warn_of_odd_labels(classes.tolist(), "y")
    weight = check_sample_weight(sample_weight, batch.n_graphs)
    return label_graphs(batch, values, known, classes, weight)


def read_labelled(
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None,
    estimator: BaseEstimator,
    more_classes: Mapping[str, np.ndarray] | None = None,
) -> Labelled:
    """Keep the subgraph of the labelled nodes."""
    data = read_partly_labelled(X, y, sample_weight, estimator, more_classes)
    if (data.labels < 0).any():
        warn_of_bias(count_dropped(data.batch, data.labels))
    return data.without_unlabelled()
