"""Score a fitted model on graphs by any of scikit-learn's scorers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer_names

from skstruct._scoring import score_nodes
from skstruct.metrics import node_accuracy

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


def score_with(
    scoring: Scoring, model: BaseEstimator, X: Any, y: Any, weight: ArrayLike | None
) -> float:
    if scoring is None:
        return node_accuracy(y, model.predict(X), sample_weight=weight, X=X)
    if isinstance(scoring, str):
        return score_nodes(scoring, model, X, y, weight)
    options = {} if weight is None else {"sample_weight": weight}
    return float(scoring(model, X, y, **options))
