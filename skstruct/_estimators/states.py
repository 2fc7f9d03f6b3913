"""Turn what is said of classes into what holds for their hidden states.

``class_of_state`` has, for each state, the place of its class among the classes.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone

from skstruct._data.labelled import Labelled
from skstruct._estimators.base import GraphClassifier
from skstruct._model.criteria import Criterion
from skstruct._model.loss import apply_weights, class_weights, read_costs
from skstruct._utils.parameters import check_integer
from skstruct._utils.types import LabelPairs
from skstruct.inference._decoding.rules import check_forbidden_pairs, read_rules


def read_n_states(n_states: Any, classes: np.ndarray) -> np.ndarray:
    """Return how many states each class has."""
    names = classes.tolist()
    n_states = n_states.to_dict() if hasattr(n_states, "loc") else n_states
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


def estimator_of_states(
    estimator: GraphClassifier, data: Labelled, class_of_state: np.ndarray
) -> GraphClassifier:
    """Return the same model with states for classes, which can stand alone once it is fitted."""
    changes: dict[str, Any] = {
        "forbidden_pairs": pairs_of_states(estimator.forbidden_pairs, data.classes, class_of_state)
    }
    weights = class_weights(estimator.class_weight, data.classes, data.class_counts())
    if weights is not None:
        changes["class_weight"] = dict(enumerate(weights[class_of_state].tolist()))
    if "cost_matrix" in estimator.get_params():
        costs = read_costs(estimator.cost_matrix, data.classes)
        changes["cost_matrix"] = costs[np.ix_(class_of_state, class_of_state)]
    return clone(estimator).set_params(**changes)


def pairs_of_states(
    pairs: LabelPairs, classes: np.ndarray, class_of_state: np.ndarray
) -> LabelPairs:
    check_forbidden_pairs(pairs)
    if (rules := read_rules(pairs, classes)) is None:
        return None
    starts = product([None], np.flatnonzero(rules.starts[class_of_state]).tolist())
    ends = product(np.flatnonzero(rules.ends[class_of_state]).tolist(), [None])
    return [
        *map(tuple, np.argwhere(rules.pairs[np.ix_(class_of_state, class_of_state)]).tolist()),
        *starts,
        *ends,
    ]


def informative(data: Labelled, criterion: Criterion) -> Labelled:
    """Empty the graphs in which no label has any weight."""
    weights, _ = criterion.class_weights(data.classes, data.class_counts())
    weights = np.ones(len(data.classes)) if weights is None else weights
    weight = apply_weights(data, weights)[0].graph_weight
    return data._replace(graph_weight=data.graph_weight * (weight > 0)).without_weightless()


def over_states(data: Labelled, class_of_state: np.ndarray) -> Labelled:
    """Return the graphs with states for classes. A labelled node has the first of its own."""
    batch = data.batch
    first = np.searchsorted(class_of_state, np.arange(len(data.classes)))
    if batch.candidates is not None:
        batch.allowed(data.classes)  # a fault is named in terms of classes
        rows = batch.candidates.table(data.classes[class_of_state])
        lists = [None if row.all() else tuple(np.flatnonzero(row).tolist()) for row in rows]
        batch = dataclasses.replace(batch, candidates=batch.candidates._replace(lists=lists))
    if (offsets := batch.offset_table(data.classes[class_of_state])) is not None:
        assert batch.offsets is not None
        batch = dataclasses.replace(batch, offsets=batch.offsets.in_order(offsets))
    labels = np.where(data.labels < 0, -1, first[data.labels]).astype(np.int32)
    return Labelled(batch, np.arange(len(class_of_state)), labels, data.graph_weight)
