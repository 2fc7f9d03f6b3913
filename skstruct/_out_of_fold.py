"""Fit a model on each fold, and put its outputs for the test graphs or nodes back in order."""

from __future__ import annotations

import inspect
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import cross_validate

from skstruct._data.labels import encode, read_labels
from skstruct._data.samples import as_graphs, object_array
from skstruct._utils.warn import warn

Splits = list[tuple[np.ndarray, np.ndarray]]
# The methods that give a column for each class, and their value for a class that a fold lacks.
_LOWEST = {"predict_proba": 0.0, "decision_function": np.finfo(np.float64).min}


class Fold(NamedTuple):
    """The positions in X of a fold's test graphs, and its model's output for each of them."""

    test: np.ndarray
    outputs: list[Any]


def _no_score(*_: object) -> float:
    return 0.0


def _over_classes(
    output: np.ndarray, columns: np.ndarray, n_classes: int, fill: float
) -> np.ndarray:
    """Put the columns of an (n_nodes, K) output in their places among all the classes."""
    whole = np.full((len(output), n_classes), fill)
    whole[:, columns] = output
    return whole


def run_folds(
    estimator: BaseEstimator,
    X: list[Any],
    y: list[Any],
    splits: Splits,
    method: str,
    **options: Any,
) -> list[Fold]:
    """Fit a clone on each fold, with the ``options`` of ``cross_validate``, and call its method."""
    models = cross_validate(
        estimator,
        X,
        y,
        cv=splits,
        scoring=_no_score,
        return_estimator=True,
        error_score="raise",
        **options,
    )["estimator"]
    folds = []
    for model, (_, test) in zip(models, splits):
        call = getattr(model, method)
        takes_labels = "y" in inspect.signature(call).parameters
        arguments = [[items[index] for index in test] for items in (X, y)[: 1 + takes_labels]]
        outputs = call(*arguments)
        if isinstance(outputs, tuple) or np.isscalar(outputs) or len(outputs) != len(test):
            raise ValueError(f"method must give one result for each graph, but {method} does not.")
        folds.append(Fold(test, list(outputs)))
    if method not in _LOWEST:
        return folds
    classes = np.unique(np.concatenate([model.classes_ for model in models]))
    for index, (model, fold) in enumerate(zip(models, folds)):
        if len(model.classes_) < len(classes):
            lacking = np.setdiff1d(classes, model.classes_).tolist()
            warn(
                f"Fold {index} trains on no node of the classes {lacking}, so its {method} gives "
                f"them {_LOWEST[method]:g}.",
            )
            places = encode(model.classes_, classes), len(classes), _LOWEST[method]
            fold.outputs[:] = [_over_classes(output, *places) for output in fold.outputs]
    return folds


def require_one_test(n_tests: np.ndarray, place: str) -> None:
    """Check how many folds test each graph or node; ``place`` names one, given its number."""
    for index in np.flatnonzero(n_tests != 1)[:1]:
        raise ValueError(
            f"{n_tests[index]} folds of cv test {place.format(index)}, but cross_val_predict needs "
            "exactly one to. Use folds that divide the data, as KFold's do."
        )


def tested_nodes(X: list[Any], y: list[Any], splits: Splits) -> np.ndarray | None:
    """Return an (n_folds, n_nodes) mask of the test nodes, if the data is from ``node_split``.

    Each fold then has its own two copies of one network, labelled on different nodes.
    """
    pairs = [[[index], [index + 1]] for index in range(0, len(X), 2)]
    if [[side.tolist() for side in split] for split in splits] != pairs:
        return None
    first, *others = as_graphs(X)
    if not all(g.n_nodes == first.n_nodes and np.array_equal(g.edges, first.edges) for g in others):
        return None
    is_known = np.array([read_labels(labels, "y").known for labels in y])
    is_trained, is_tested = is_known[::2], is_known[1::2]
    if (is_trained & is_tested).any():
        return None
    require_one_test(np.where(is_known.any(axis=0), is_tested.sum(axis=0), 1), "node {}")
    return is_tested


def join_graphs(folds: list[Fold]) -> np.ndarray:
    """Return the output for each graph, in the order of X."""
    outputs = [output for fold in folds for output in fold.outputs]
    joined = np.array(outputs) if all(map(np.isscalar, outputs)) else object_array(outputs)
    return joined[np.argsort(np.concatenate([fold.test for fold in folds]))]


def join_nodes(folds: list[Fold], is_tested: np.ndarray, method: str) -> np.ndarray:
    """Return one network's outputs, with NaN or None at the nodes that no fold tests."""
    if np.shape(folds[0].outputs[0])[:1] != is_tested[0].shape:
        raise ValueError(f"Over nodes, method must give a row for each node; {method} does not.")
    nodes = np.concatenate([np.flatnonzero(mask) for mask in is_tested])
    values = np.concatenate([fold.outputs[0][mask] for fold, mask in zip(folds, is_tested)])
    shape = len(is_tested[0]), *values.shape[1:]
    if len(nodes) == shape[0]:
        joined = np.empty(shape, values.dtype)
    else:
        joined = np.full(shape, np.nan if values.dtype.kind == "f" else None)
    joined[nodes] = values
    return object_array([joined])
