"""From the arguments of ``fit`` to the labelled subgraph, with its weights."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_X_y
from sklearn.utils.multiclass import check_classification_targets

from skstruct._data.batch import Batch, pack, pack_table
from skstruct._data.features import NODES, column_names
from skstruct._data.labels import check_sample_weight, flatten_labels
from skstruct._data.samples import as_samples, is_table, locate
from skstruct._utils.parameters import check_number


class Labelled(NamedTuple):
    """Graphs in which every node has a label."""

    batch: Batch
    classes: np.ndarray
    labels: np.ndarray  # positions among the classes
    graph_weight: np.ndarray


def _refuse_observed_without_label(batch: Batch, known: np.ndarray) -> None:
    if batch.observed is not None and (stray := batch.observed.known & ~known).any():
        graph, node = locate(batch.node_starts, int(stray.argmax()))
        raise ValueError(
            f"Node {node} of X[{graph}] is observed but has no label in y. If X came from "
            "node_split, fitting on all its copies of the graph would multiply C: search with "
            "refit=False and fit the graph once, or use StableM3NClassifierCV."
        )


def _labelled_subgraph(batch: Batch, known: np.ndarray) -> Batch:
    if not known.any():
        raise ValueError("y has no labelled node, so there is nothing to learn from.")
    kept = batch.keep_nodes(known)
    if 10 * len(kept.edges) < len(batch.edges):
        warnings.warn(
            f"Only {len(kept.edges)} of {len(batch.edges)} edges join two labelled nodes, and fit "
            "learns from those alone. Label neighbouring nodes to learn more from the links.",
            UserWarning,
            stacklevel=4,
        )
    return kept


def read_labelled(X: Any, y: Any, sample_weight: Any, estimator: Any) -> Labelled:
    if is_table(X):
        if np.ma.is_masked(y):
            raise ValueError(
                "y has masked entries, but every row of a table needs a label. Drop those rows."
            )
        table, values = check_X_y(X, y, accept_sparse="csr", dtype=np.float64, estimator=estimator)
        check_classification_targets(values)
        batch = dataclasses.replace(pack_table(table), feature_names=column_names([X], NODES))
    else:
        batch = pack(as_samples(X))
        values, known = flatten_labels(y, np.diff(batch.node_starts))
        _refuse_observed_without_label(batch, known)
        batch = _labelled_subgraph(batch, known)
    classes = np.unique(values)
    if len(classes) < 2:
        raise ValueError(
            f"y holds only one class, {classes.tolist()[0]!r}; at least two classes are needed."
        )
    labels = np.searchsorted(classes, values).astype(np.int32)
    return Labelled(batch, classes, labels, check_sample_weight(sample_weight, batch.n_graphs))


def _class_weights(class_weight: Any, data: Labelled, node_weight: np.ndarray) -> np.ndarray:
    classes = data.classes.tolist()
    if isinstance(class_weight, str) and class_weight == "balanced":
        counts = np.bincount(data.labels, node_weight, len(classes))
        return counts.sum() / len(classes) / np.where(counts > 0, counts, np.inf)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    for label, weight in class_weight.items():
        check_number(f"class_weight[{label!r}]", weight)
    # A fold may lack a class, so a stray key is a mistake only if some class also lacks a key.
    stray = [label for label in class_weight if label not in classes]
    if stray and any(label not in class_weight for label in classes):
        raise ValueError(f"class_weight names {stray}, but the classes are {classes}.")
    return np.array([class_weight.get(label, 1.0) for label in classes], dtype=np.float64)


def apply_weights(data: Labelled, class_weight: Any) -> tuple[Labelled, np.ndarray]:
    """Fold class weights into graph weights and node losses, and drop what weighs nothing."""
    batch, sizes = data.batch, np.diff(data.batch.node_starts)
    graph_weight, loss = data.graph_weight, np.ones(batch.n_nodes)
    if class_weight is not None:
        loss = _class_weights(class_weight, data, np.repeat(graph_weight, sizes))[data.labels]
        graph = np.repeat(np.arange(batch.n_graphs), sizes)
        mean = np.bincount(graph, loss, batch.n_graphs) / np.maximum(sizes, 1)
        graph_weight, loss = graph_weight * mean, loss / np.where(mean > 0, mean, 1)[graph]
    keep = np.repeat(graph_weight > 0, sizes)
    if not keep.any():
        raise ValueError("sample_weight and class_weight give every labelled node zero weight.")
    return Labelled(batch.keep_nodes(keep), data.classes, data.labels[keep], graph_weight), loss[
        keep
    ]
