"""The loss: a row of costs for each node, a cost for each factor, and the class weights on them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Protocol, cast

import numpy as np

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._compiled.graphs.loss import NO_TABLE, FactorCosts, Loss
from skstruct._data.labelled import Labelled
from skstruct._data.structure import Structure
from skstruct._utils.parameters import check_number
from skstruct._utils.types import ClassWeight, CostMatrix
from skstruct.inference._oracles.potentials import table_strides

LARGEST_COST = 1e50


class Frame(Protocol):
    index: Iterable[object]
    columns: Iterable[object]


def class_weights(
    class_weight: ClassWeight, classes: np.ndarray, counts: np.ndarray
) -> np.ndarray | None:
    """Return the (K,) weights of the classes, given how often each occurs; None for none."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str) and class_weight == "balanced":
        return counts.sum() / len(classes) / np.where(counts > 0, counts, np.inf)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    for label, weight in class_weight.items():
        check_number(f"class_weight[{label!r}]", weight)
    # A fold may lack a class, so a stray key is a mistake only if some class also lacks a key.
    names = classes.tolist()
    stray = [label for label in class_weight if label not in names]
    if stray and any(label not in class_weight for label in names):
        raise ValueError(f"class_weight names {stray}, but the classes are {names}.")
    weights = np.array([class_weight.get(label, 1.0) for label in names], dtype=np.float64)
    if not weights.any():
        raise ValueError("class_weight gives every class zero weight.")
    return weights


def refuse_balanced(class_weight: ClassWeight, source: str) -> None:
    """Require explicit class weights, for a source of weights that cannot count the classes."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        raise ValueError(
            f"class_weight='balanced' needs the counts of all the labels, which {source} does not "
            "have. Pass a dict; sklearn.utils.compute_class_weight can work one out from a sample."
        )


def apply_weights(data: Labelled, weights: np.ndarray | None) -> tuple[Labelled, np.ndarray]:
    """Fold (K,) class weights into the graphs' weights and an (n_nodes,) scale of their nodes.

    Graphs that then weigh nothing are emptied.
    """
    sizes, graph_weight = data.sizes, data.graph_weight
    scale = np.ones(data.labels.size)
    if weights is not None:
        known = data.labels.ravel() >= 0
        graph = np.repeat(np.arange(len(sizes)), sizes)
        scale = weights[data.labels.ravel()] * known
        count = np.bincount(graph, known, len(sizes))
        mean = np.bincount(graph, scale, len(sizes)) / np.maximum(count, 1)
        graph_weight = graph_weight * mean
        scale = np.where(known, scale / np.where(mean > 0, mean, 1)[graph], 1.0)
    keep = np.repeat(graph_weight > 0, sizes)
    if not keep.any():
        raise ValueError("sample_weight and class_weight give every labelled node zero weight.")
    return data._replace(graph_weight=graph_weight).without_weightless(), scale[keep]


def _by_name(costs: CostMatrix, classes: list[object]) -> CostMatrix:
    """A pandas frame that names the classes is read by those names, in whatever order."""
    if not hasattr(costs, "loc"):
        return costs
    frame = cast(Frame, costs)
    rows, columns = list(frame.index), list(frame.columns)
    if set(classes) <= set(rows) & set(columns):
        places = ([names.index(label) for label in classes] for names in (rows, columns))
        return np.asarray(costs)[np.ix_(*places)]
    if rows == columns == list(range(len(rows))):
        return costs
    raise ValueError(
        f"cost_matrix has the rows {rows} and the columns {columns}, but the classes are {classes}."
    )


def read_costs(cost_matrix: CostMatrix, classes: np.ndarray) -> np.ndarray:
    """Return the (K, K) costs, by true and predicted label. By default every error costs 1."""
    if cost_matrix is None:
        return 1.0 - np.eye(len(classes), dtype=bool)
    named = _by_name(cost_matrix, classes.tolist())
    try:
        costs = np.array(named, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"cost_matrix must be a square array of numbers ({error}).") from error
    if costs.shape != (len(classes),) * 2:
        raise ValueError(
            f"cost_matrix has shape {costs.shape}, but needs a row and a column for each class of "
            f"y: {classes.tolist()}. If a fold may lack a class, pass a DataFrame that names them."
        )
    is_wrong = ~((costs >= 0) & (costs < LARGEST_COST)) | (np.eye(len(costs)) * (costs != 0) > 0)
    for row, column in np.argwhere(is_wrong)[:1]:
        raise ValueError(
            f"cost_matrix[{row}, {column}] is {costs[row, column]}, but a cost must be finite, not "
            "negative, and 0 on the diagonal."
        )
    if not costs.any():
        raise ValueError("cost_matrix is all zeros, so there is nothing to learn.")
    return costs


def as_log_mask(allowed: np.ndarray | None) -> np.ndarray:
    """Turn an (n_nodes, K) mask into padded rows of 0 and −∞; None gives no rows."""
    return NO_TABLE if allowed is None else pad_rows(np.where(allowed, 0.0, -np.inf), -np.inf)


def make_loss(data: Labelled, costs: np.ndarray, scale: np.ndarray) -> Loss:
    """Give each node the row of (K, K) costs of its label, times its (n_nodes,) scale.

    A node whose label is −1 costs nothing, and is given the first label that it may take. The scale
    multiplies the offsets too, since they are a part of the unary.
    """
    labels, allowed = data.labels.ravel(), data.batch.allowed(data.classes)
    first = 0 if allowed is None else allowed.argmax(axis=1)
    truth = np.where(labels < 0, first, labels).astype(np.int32)
    offsets = data.batch.offset_table(data.classes)
    offsets = NO_TABLE if offsets is None else pad_rows(scale[:, None] * offsets)
    return Loss(truth, scale * (labels >= 0), pad_rows(costs), as_log_mask(allowed), offsets)


def make_factor_costs(data: Labelled, structure: Structure, cost: float, loss: Loss) -> FactorCosts:
    """Return the costs of the edges and then of the cliques.

    A factor's cost is multiplied by the largest scale of its nodes. It is 0 if one of them has no
    label.
    """
    kinds = [factors for factors in (structure.edges, structure.cliques) if len(factors)]
    if not (cost and kinds):
        return FactorCosts()
    is_known = data.labels.ravel() >= 0
    entries, scales = [], []
    for factors in kinds:
        entries.append(loss.truth[factors] @ table_strides(len(data.classes), factors.shape[1]))
        scales.append(loss.scale[factors].max(axis=1) * is_known[factors].all(axis=1))
    return FactorCosts(np.concatenate(entries).astype(np.int32), cost * np.concatenate(scales))
