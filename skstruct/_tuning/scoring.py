"""Score a fitted model on graphs by any of scikit-learn's scorers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names

from skstruct._data.samples import is_table
from skstruct._data.truth import read_truth

Scoring = str | Callable[..., float] | None


def check_scoring(scoring: Scoring) -> None:
    if not (
        scoring is None
        or callable(scoring)
        or (isinstance(scoring, str) and scoring in get_scorer_names())
    ):
        raise ValueError(
            "scoring must be None, the name of a scikit-learn scorer, or a callable such as "
            f"node_scorer(metric); got {scoring!r}."
        )


class _NodesAsRows(ClassifierMixin, BaseEstimator):
    """Shows scikit-learn's scorers the scored nodes of some graphs as rows of a table."""

    def __init__(self, model: BaseEstimator, scored: np.ndarray) -> None:
        self.model, self.scored, self.classes_ = model, scored, model.classes_

    def predict(self, X: Any) -> np.ndarray:
        return np.concatenate(self.model.predict(X))[self.scored]

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.concatenate(self.model.predict_proba(X))[self.scored]


def score_with(
    scoring: Scoring, model: BaseEstimator, X: Any, y: Any, weight: ArrayLike | None
) -> float:
    if scoring is None:
        return float(model.score(X, y, weight))
    if isinstance(scoring, str) and not is_table(X):
        truth = read_truth(y, np.array([len(labels) for labels in y]), weight, X)
        model, y = _NodesAsRows(model, truth.scored), truth.labels
        weight = None if weight is None else truth.weights[truth.graphs]
    options = {} if weight is None else {"sample_weight": weight}
    return float(get_scorer(scoring)(model, X, y, **options))
