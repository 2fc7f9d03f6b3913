"""Score the strategies on held-out nodes, and choose one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from skstruct._scoring import as_for_rows
from skstruct._tuning.scoring import Scoring, score_with


class Outcome(NamedTuple):
    """A strategy's predictions for the n nodes that one fold holds out."""

    labels: np.ndarray  # (n,)
    marginals: np.ndarray  # (n, K)
    scores: np.ndarray  # (n, K), as decision_function gives them


class Merit(NamedTuple):
    """A score on one fold."""

    value: float
    influence: np.ndarray  # (n,): each node's part in its error, so that the squares sum to that²


def _share_below(values: np.ndarray, others: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each value, return the weighted share of the others that are lower; ties count half."""
    order = np.argsort(others)
    totals = np.r_[0, weight[order].cumsum()] / weight.sum()
    lower, not_higher = (others[order].searchsorted(values, side) for side in ("left", "right"))
    return (totals[lower] + totals[not_higher]) / 2


def _mean_of(values: np.ndarray, weight: np.ndarray) -> Merit:
    mean = np.average(values, weights=weight)
    return Merit(float(mean), weight * (values - mean) / weight.sum())


def _area_under_roc(scores: np.ndarray, is_positive: np.ndarray, weight: np.ndarray) -> Merit:
    """Return the AUC of (n,) scores, with the influences of DeLong et al. (1988)."""
    high, low = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)
    positives = _mean_of(_share_below(scores[high], scores[low], weight[low]), weight[high])
    negatives = _mean_of(1 - _share_below(scores[low], scores[high], weight[high]), weight[low])
    influence = np.empty(len(scores))
    influence[high] = positives.influence
    influence[low] = negatives.influence
    return Merit(positives.value, influence)


def _averaged(merits: Sequence[Merit]) -> Merit:
    values, influences = zip(*merits)
    return Merit(float(np.mean(values)), np.mean(influences, axis=0))


def default_merit(outcome: Outcome, truth: np.ndarray, weight: np.ndarray) -> Merit:
    """Return the mean of the accuracy and of the AUC, which is averaged over the classes."""
    accuracy = _mean_of(outcome.labels == truth, weight)
    present = np.unique(truth[weight > 0])
    if len(present) < 2:
        return accuracy
    ranks = log_softmax(outcome.scores, axis=1)
    areas = [_area_under_roc(ranks[:, label], truth == label, weight) for label in present]
    return _averaged([accuracy, _averaged(areas)])


def clear_leader(
    merits: Sequence[Sequence[Merit]], favourite: int, margins: Sequence[float], nodes: np.ndarray
) -> int:
    """Return the best strategy among those that clearly beat the favourite, or else that one.

    For each strategy, ``merits`` has its merit on each fold, and ``margins`` the standard errors by
    which it must lead. ``nodes`` lists the folds' test nodes.
    """
    values = np.array([[merit.value for merit in row] for row in merits])
    influences = [np.concatenate([merit.influence for merit in row]) for row in merits]
    leads = (values - values[favourite]).sum(axis=1)
    errors = [np.linalg.norm(np.bincount(nodes, one - influences[favourite])) for one in influences]
    is_clear = leads > np.multiply(margins, np.maximum(errors, 1e-12))
    return int(np.where(is_clear, leads, -np.inf).argmax()) if is_clear.any() else favourite


class _Replay(ClassifierMixin, BaseEstimator):
    """Shows a scorer the held-out nodes as the rows of a table, whose predictions are made.

    Its classes are those that the fold has, since a metric of scores needs a row of each.
    """

    def __init__(self, outcome: Outcome, names: np.ndarray, present: np.ndarray) -> None:
        self.outcome = outcome
        self.names = names
        self.present = present
        self.classes_ = names[present]

    def predict(self, X: Any) -> np.ndarray:
        return self.names[self.outcome.labels]

    def predict_proba(self, X: Any) -> np.ndarray:
        marginals = self.outcome.marginals[:, self.present]
        marginals[~marginals.any(axis=1)] = 1.0
        return marginals / marginals.sum(axis=1, keepdims=True)

    def decision_function(self, X: Any) -> np.ndarray:
        return as_for_rows(self.outcome.scores[:, self.present])


def score_by(
    scoring: Scoring, outcome: Outcome, classes: np.ndarray, truth: np.ndarray, weight: np.ndarray
) -> float:
    """Apply a user's scorer to one fold, with weights if they differ. A single class gives NaN."""
    present = np.unique(truth)
    if len(present) < 2:
        return np.nan
    rows = np.arange(len(truth))[:, None]
    given = weight if np.ptp(weight) else None
    return score_with(scoring, _Replay(outcome, classes, present), rows, classes[truth], given)
