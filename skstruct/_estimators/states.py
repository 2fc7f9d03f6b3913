"""Turn what is said of classes into what holds for their hidden states."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from skstruct._data.labelled import Labelled
from skstruct._estimators.base import GraphClassifier
from skstruct._model.loss import apply_weights, class_weights, read_costs
from skstruct._utils.parameters import check_integer
from skstruct._utils.types import LabelPairs
from skstruct.inference._decoding.rules import check_forbidden_pairs, read_rules


def read_n_states(n_states: Any, classes: np.ndarray) -> np.ndarray:
    names, n_states = classes.tolist(), n_states.to_dict() if hasattr(n_states, "loc") else n_states
    if isinstance(n_states, Mapping):
        # A fold may lack a class, so a stray key is a mistake only if some class also lacks a key.
        if (stray := [key for key in n_states if key not in names]) and set(names) - set(n_states):
            raise ValueError(f"n_states names {stray}, but the classes are {names}.")
        return np.array([check_integer(f"n_states[{x!r}]", n_states.get(x, 1)) for x in names])
    if isinstance(n_states, (str, set)) or not np.iterable(n_states):
        return np.full(len(names), check_integer("n_states", n_states))
    counts = [check_integer(f"n_states[{i}]", count) for i, count in enumerate(n_states)]
    if len(counts) != len(names):
        raise ValueError(
            f"n_states has {len(counts)} entries, but needs one for each class of y: {names}. If a "
            "fold may lack a class, pass a dict."
        )
    return np.array(counts)


def speak_of_states(estimator: GraphClassifier, data: Labelled, owner: np.ndarray) -> None:
    """Rewrite the parameters that name classes. ``owner`` has the class of each state."""
    if estimator.class_weight is not None:
        weights = class_weights(estimator.class_weight, data)[owner]
        estimator.class_weight = dict(enumerate(weights.tolist()))
    if estimator._has_loss:
        estimator.cost_matrix = read_costs(estimator.cost_matrix, data.classes)[
            np.ix_(owner, owner)
        ]
    estimator.forbidden_pairs = pairs_of_states(estimator.forbidden_pairs, data.classes, owner)


def pairs_of_states(pairs: LabelPairs, classes: np.ndarray, owner: np.ndarray) -> LabelPairs:
    check_forbidden_pairs(pairs)
    if (rules := read_rules(pairs, classes)) is None:
        return None
    starts = product([None], np.flatnonzero(rules.starts[owner]).tolist())
    return [*map(tuple, np.argwhere(rules.pairs[np.ix_(owner, owner)]).tolist()), *starts]


def informative(data: Labelled, estimator: GraphClassifier) -> Labelled:
    """Empty the graphs in which no label has any weight."""
    class_weight = estimator.class_weight if estimator._has_loss else None
    weight = apply_weights(data, {} if class_weight is None else class_weight)[0].graph_weight
    return data._replace(graph_weight=data.graph_weight * (weight > 0)).without_weightless()


def over_states(data: Labelled, owner: np.ndarray) -> Labelled:
    """The same graphs with states for classes. Each labelled node has the first of its own."""
    batch, first = data.batch, np.searchsorted(owner, np.arange(len(data.classes)))
    if batch.candidates is not None:
        batch.allowed(data.classes)  # a fault is named in terms of classes
        rows = batch.candidates.table(data.classes[owner])
        lists = [None if row.all() else tuple(np.flatnonzero(row).tolist()) for row in rows]
        batch = dataclasses.replace(batch, candidates=batch.candidates._replace(lists=lists))
    labels = np.where(data.labels < 0, -1, first[data.labels]).astype(np.int32)
    return Labelled(batch, np.arange(len(owner)), labels, data.graph_weight)
