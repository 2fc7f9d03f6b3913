"""How much a model's score falls when one feature is shuffled among the nodes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch
from sklearn.utils.parallel import Parallel, delayed

from skstruct._data.features import NODES
from skstruct._data.rows import permute_column
from skstruct._data.samples import as_graphs, is_table
from skstruct._tuning.scoring import Scoring, check_scoring, score_with
from skstruct._utils.parameters import check_integer, read_seed
from skstruct._utils.types import Seed
from skstruct.graph import Graph
from skstruct.preprocessing._common import deal_out, stack_field


def _stack_columns(graphs: list[Graph]) -> tuple[Any, np.ndarray]:
    """Return the features of all nodes as one matrix or frame, and where each graph starts."""
    rows, starts = stack_field(graphs, NODES)
    if isinstance(rows, list):
        rows = np.array(rows, object)
    if len(rows.shape) != 2:
        raise ValueError(
            "The nodes' features have no columns to shuffle. If they are texts or dicts for a "
            "pipeline, pass its last step and model[:-1].transform(X)."
        )
    return rows, starts


def _summary(falls: np.ndarray) -> Bunch:
    """Describe the (n_features, n_repeats) falls of one score."""
    return Bunch(
        importances_mean=falls.mean(axis=1), importances_std=falls.std(axis=1), importances=falls
    )


def permutation_importance(
    model: BaseEstimator,
    X: Any,
    y: Any,
    *,
    scoring: Scoring | list[str] | Mapping[str, Scoring] = None,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: Seed = None,
    sample_weight: ArrayLike | None = None,
) -> Any:
    """Measure how far the score falls when each node feature is shuffled over all nodes of X.

    The edges stay as they are, so a feature gets credit for what it tells a node's neighbours too.
    A plain table goes to :func:`sklearn.inspection.permutation_importance`.

    Parameters
    ----------
    model : estimator
        A fitted classifier, or a pipeline or a search that ends in one.
    X : sequence of Graph
        Their features may be arrays, sparse matrices or frames. Held-out graphs show what the model
        needs in order to generalise.
    y : sequence of array-like
        Their labels. Unlabelled and observed nodes are shuffled, but not scored.
    scoring : str, callable, list or dict, default=None
        Accuracy over nodes by default. Otherwise the name of a scikit-learn scorer, which is
        applied to the nodes, or a :func:`~skstruct.metrics.node_scorer`; or several of those.
    n_repeats : int, default=5
        How many times each column is shuffled.
    n_jobs : int, default=None
        How many columns are tried at once.
    random_state : int, RandomState instance or None, default=None
        Seeds the shuffles. On graphs, None is a fixed seed.
    sample_weight : array-like of shape (n_graphs,), default=None

    Returns
    -------
    Bunch
        ``importances`` of shape (n_features, n_repeats), with ``importances_mean`` and
        ``importances_std`` for each feature. Several scorers give a dict of these.

    Examples
    --------
    >>> from skstruct import CRFClassifier
    >>> X = list(np.random.default_rng(0).normal(size=(20, 5, 3)))
    >>> y = [features[:, 1] > 0 for features in X]
    >>> result = permutation_importance(CRFClassifier().fit(X, y), X, y)
    >>> int(result.importances_mean.argmax())
    1
    """
    if is_table(X):
        from sklearn import inspection

        options = {"n_repeats": n_repeats, "n_jobs": n_jobs, "random_state": random_state}
        return inspection.permutation_importance(
            model, X, y, scoring=scoring, sample_weight=sample_weight, **options
        )
    if isinstance(scoring, (list, tuple, set)):
        scoring = {name: name for name in scoring}
    scorers = list(scoring.values()) if isinstance(scoring, Mapping) else [scoring]
    for scorer in scorers:
        check_scoring(scorer)
    graphs = as_graphs(X)
    rows, starts = _stack_columns(graphs)
    rng = np.random.default_rng(read_seed(random_state))
    orders = [rng.permutation(starts[-1]) for _ in range(check_integer("n_repeats", n_repeats))]

    def scores(features: Any) -> list[float]:
        changed = deal_out(graphs, NODES, features, starts)
        return [score_with(scorer, model, changed, y, sample_weight) for scorer in scorers]

    def scores_without(column: int) -> list[list[float]]:
        return [scores(permute_column(rows, column, order)) for order in orders]

    baseline = np.array(scores(rows))
    tasks = (delayed(scores_without)(column) for column in range(rows.shape[1]))
    falls = baseline - Parallel(n_jobs)(tasks)  # (n_features, n_repeats, n_scorers)
    if isinstance(scoring, Mapping):
        return {name: _summary(falls[:, :, index]) for index, name in enumerate(scoring)}
    return _summary(falls[:, :, 0])
