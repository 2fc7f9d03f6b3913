"""Scores of lists of taggings. They leave out the tokens whose true label is None."""

from __future__ import annotations

import re
from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics

from skstruct._data.labels import check_sample_weight
from skstruct.crfsuite._labels import check_lengths, each_tagging, require_complete
from skstruct.crfsuite.utils import flatten

__all__ = [
    "flat_accuracy_score",
    "flat_classification_report",
    "flat_f1_score",
    "flat_fbeta_score",
    "flat_precision_score",
    "flat_recall_score",
    "sequence_accuracy_score",
]


_SPAN_TAG = re.compile(r"[BIESLU]-[A-Za-z_]{2,}")


def _refuse_flat(y_true: Any, y_pred: Any) -> None:
    """Two flat lists of tags such as "B-PER" would be read as sentences of one-letter tags."""
    if not all(np.iterable(y) and isinstance(y, Sized) for y in (y_true, y_pred)):
        return
    for index, pair in enumerate(zip(y_true, y_pred)):
        if all(isinstance(labels, str) for labels in pair) and _SPAN_TAG.fullmatch(pair[0]):
            raise TypeError(
                f"y_true[{index}] is the single tag {pair[0]!r}, but must be a list of labels. "
                "Pass a list for each sentence, or use sklearn.metrics on flat lists."
            )


def _paired(y_true: Any, y_pred: Any) -> tuple[list[list[Any]], list[list[Any]]]:
    _refuse_flat(y_true, y_pred)
    true, found = list(each_tagging(y_true, "y_true")), list(each_tagging(y_pred, "y_pred"))
    check_lengths(list(map(len, true)), "y_true", found, "y_pred")
    for index, (labels, predicted) in enumerate(zip(true, found)):
        require_complete(predicted, f"y_pred[{index}]")
        if None in labels:
            true[index] = [label for label in labels if label is not None]
            found[index] = [guess for guess, label in zip(predicted, labels) if label is not None]
    return true, found


def _flat(y_true: Any, y_pred: Any) -> list[list[Any]]:
    return list(map(flatten, _paired(y_true, y_pred)))


def flat_accuracy_score(
    y_true: Any, y_pred: Any, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the share of tokens whose label is right. ``sample_weight`` is for the sentences.

    Examples
    --------
    >>> flat_accuracy_score([["B", "I"], ["O", "O"]], [["B", "B"], ["O", "O"]])
    0.75
    """
    true, found = _paired(y_true, y_pred)
    weight = check_sample_weight(sample_weight, len(true), "sentence")
    weight = np.repeat(weight, list(map(len, true)))
    return float(metrics.accuracy_score(flatten(true), flatten(found), sample_weight=weight))


def flat_precision_score(y_true: Any, y_pred: Any, **kwargs: Any) -> Any:
    """Apply :func:`sklearn.metrics.precision_score` to the tokens."""
    return metrics.precision_score(*_flat(y_true, y_pred), **kwargs)


def flat_recall_score(y_true: Any, y_pred: Any, **kwargs: Any) -> Any:
    """Apply :func:`sklearn.metrics.recall_score` to the tokens."""
    return metrics.recall_score(*_flat(y_true, y_pred), **kwargs)


def flat_f1_score(y_true: Any, y_pred: Any, **kwargs: Any) -> Any:
    """Apply :func:`sklearn.metrics.f1_score` to the tokens."""
    return metrics.f1_score(*_flat(y_true, y_pred), **kwargs)


def flat_fbeta_score(y_true: Any, y_pred: Any, beta: float, **kwargs: Any) -> Any:
    """Apply :func:`sklearn.metrics.fbeta_score` to the tokens."""
    return metrics.fbeta_score(*_flat(y_true, y_pred), beta=beta, **kwargs)


def flat_classification_report(y_true: Any, y_pred: Any, labels: Any = None, **kwargs: Any) -> Any:
    """Apply :func:`sklearn.metrics.classification_report` to the tokens."""
    return metrics.classification_report(*_flat(y_true, y_pred), labels=labels, **kwargs)


def sequence_accuracy_score(y_true: Any, y_pred: Any) -> float:
    """Return the share of sentences whose labels are all right; 0 if there are none."""
    true, found = _paired(y_true, y_pred)
    return sum(one == other for one, other in zip(true, found)) / max(len(true), 1)
