"""scikit-learn's scorers and metrics, put to the nodes of graphs."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, log_loss
from sklearn.utils.metaestimators import available_if

from skstruct._data.samples import is_table
from skstruct._data.scored import graph_sizes, read_scored_nodes
from skstruct._utils.warn import warn

_RANKS = ("y_score", "y_scores", "pred_decision")
_CHANCES = ("y_prob", "y_proba", "probas_pred")


def _second_parameter(metric: Callable) -> str:
    with suppress(TypeError, ValueError, IndexError):
        return list(inspect.signature(metric).parameters)[1]
    return ""


def ranks(metric: Callable) -> bool:
    """Whether any graded scores suit a metric, to go by what it calls its second parameter."""
    return _second_parameter(metric) in _RANKS


def wants_scores(metric: Callable) -> bool:
    """Whether a metric ranks scores or weighs probabilities."""
    is_log_loss = getattr(metric, "func", metric) is log_loss
    return is_log_loss or _second_parameter(metric) in _RANKS + _CHANCES


def takes_weights(scorer: str | Callable) -> bool:
    return "sample_weight" in get_scorer(scorer).get_metadata_routing().score.requests


def warn_if_hard(marginals: np.ndarray) -> np.ndarray:
    if ((marginals == 0) | (marginals == 1)).all():
        warn(
            "Every marginal is 0 or 1, so this metric of scores sees only hard labels. For graded "
            "ones, use decision_function, a greater kappa or CRFClassifier.",
        )
    return marginals


def as_for_rows(scores: np.ndarray) -> np.ndarray:
    """scikit-learn gives two classes one score, the second's over the first's."""
    return scores[:, 1] - scores[:, 0] if scores.shape[1:] == (2,) else scores


class _NodesAsRows(ClassifierMixin, BaseEstimator):
    """Shows scikit-learn's scorers the scored nodes of some graphs as rows of a table."""

    def __init__(self, model: BaseEstimator, scored: np.ndarray) -> None:
        self.model, self.scored, self.classes_ = model, scored, model.classes_

    def predict(self, X: Any) -> np.ndarray:
        return np.concatenate(self.model.predict(X))[self.scored]

    def predict_proba(self, X: Any) -> np.ndarray:
        return warn_if_hard(np.concatenate(self.model.predict_proba(X))[self.scored])

    @available_if(lambda self: hasattr(self.model, "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return as_for_rows(np.concatenate(self.model.decision_function(X))[self.scored])


def score_nodes(
    scorer: str | Callable, model: BaseEstimator, X: Any, y: Any, weight: ArrayLike | None
) -> float:
    """Apply a scorer of tables to the nodes that are labelled and not observed."""
    if not is_table(X):
        truth = read_scored_nodes(y, graph_sizes(y, "y_true"), weight, X)
        model, y = _NodesAsRows(model, truth.scored), truth.labels
        weight = None if weight is None else truth.weights[truth.graphs]
    options = {} if weight is None else {"sample_weight": weight}
    with config_context(enable_metadata_routing=False):  # the weights are routed already
        return float(get_scorer(scorer)(model, X, y, **options))
