"""scikit-learn's scorers and metrics, put to the nodes of graphs."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, log_loss

from skstruct._data.samples import is_table
from skstruct._data.truth import graph_sizes, read_truth

_SCORES = ("y_score", "y_scores", "y_prob", "y_proba", "probas_pred", "pred_decision")


def wants_scores(metric: Callable) -> bool:
    """Whether a metric ranks or weighs scores, to go by what it calls its second parameter."""
    with suppress(TypeError, ValueError, IndexError):
        second = list(inspect.signature(metric).parameters)[1]
        return second in _SCORES or getattr(metric, "func", metric) is log_loss
    return False


def takes_weights(scorer: str | Callable) -> bool:
    return "sample_weight" in get_scorer(scorer).get_metadata_routing().score.requests


def warn_if_hard(marginals: np.ndarray) -> np.ndarray:
    if ((marginals == 0) | (marginals == 1)).all():
        warnings.warn(
            "Every marginal is 0 or 1, so this metric of scores sees only hard labels. For graded "
            "ones, raise kappa or use CRFClassifier.",
            stacklevel=2,
        )
    return marginals


class _NodesAsRows(ClassifierMixin, BaseEstimator):
    """Shows scikit-learn's scorers the scored nodes of some graphs as rows of a table."""

    def __init__(self, model: BaseEstimator, scored: np.ndarray) -> None:
        self.model, self.scored, self.classes_ = model, scored, model.classes_

    def predict(self, X: Any) -> np.ndarray:
        return np.concatenate(self.model.predict(X))[self.scored]

    def predict_proba(self, X: Any) -> np.ndarray:
        return warn_if_hard(np.concatenate(self.model.predict_proba(X))[self.scored])


def score_nodes(
    scorer: str | Callable, model: BaseEstimator, X: Any, y: Any, weight: ArrayLike | None
) -> float:
    """Apply a scorer of tables to the nodes that are labelled and not observed."""
    if not is_table(X):
        truth = read_truth(y, graph_sizes(y, "y_true"), weight, X)
        model, y = _NodesAsRows(model, truth.scored), truth.labels
        weight = None if weight is None else truth.weights[truth.graphs]
    options = {} if weight is None else {"sample_weight": weight}
    with config_context(enable_metadata_routing=False):  # the weights are routed already
        return float(get_scorer(scorer)(model, X, y, **options))
