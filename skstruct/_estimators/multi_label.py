"""Several labels a row, as a graph of binary nodes."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import entr
from sklearn.base import MetaEstimatorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from skstruct._data.batch import check_edges, pack_table
from skstruct._data.labelled import Labelled
from skstruct._data.labels import check_sample_weight, refuse_missing
from skstruct._data.table import read_labelled_table, read_table
from skstruct._estimators.base import GraphClassifier
from skstruct._estimators.docs import public_classifier
from skstruct._estimators.wrapper import Wrapper
from skstruct._fitting.driver import fit_model
from skstruct._model.prediction import Predictor
from skstruct._model.weights.linear import as_dense
from skstruct._model.weights.per_label import FittedPerLabel, PerLabelKind
from skstruct._utils.memory import require_memory
from skstruct._utils.parameters import check_integer, check_option
from skstruct._utils.threads import LONG_WORK, aside
from skstruct.inference._decoding.decoder import SCORES, Task, marginals_task, named
from skstruct.inference._decoding.labellings import (
    Given,
    top_k,
)

_CHUNK = 20_000  # nodes and edges labelled at a time


def _chow_liu(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the (n_labels − 1, 2) spanning tree of labels with the most mutual information."""
    share = weight / weight.sum()
    present = share @ y
    both = aside(lambda: (y.T * share) @ y, y.size * y.shape[1] > LONG_WORK)
    cells = [both, present[:, None] - both, present - both, 1 - present[:, None] - present + both]
    joint = sum(entr(np.maximum(cell, 0)) for cell in cells)
    information = np.add.outer(np.diag(joint), np.diag(joint)) - joint
    # Information is at most log 2, so every cost is positive, as a present edge's must be.
    tree = minimum_spanning_tree(np.triu(1 - information, 1)).tocoo()
    return np.unique(np.sort(np.column_stack([tree.row, tree.col]), axis=1), axis=0)


def _as_indicators(y: Any, name: str) -> np.ndarray:
    y = y.toarray() if sp.issparse(y) else np.asarray(y)
    if y.ndim != 2:
        raise ValueError(
            f"y has shape {y.shape}, but {name} needs a 0/1 matrix of shape (n_rows, n_labels). "
            "MultiLabelBinarizer makes one from sets of labels."
        )
    if (wrong := (y != 0) & (y != 1)).any():
        row, column = np.argwhere(wrong)[0]
        raise ValueError(f"y[{row}, {column}] is {y[row].tolist()[column]!r}, but must be 0 or 1.")
    return y.astype(int) if y.dtype == object else y


@public_classifier
class MultiLabelClassifier(MetaEstimatorMixin, Wrapper):
    """Predict a row's labels together, with a table for each pair of labels that is joined.

    Each row is a graph with a binary node for each label. The nodes share the row's features,
    which are not copied, and each label has its own weights.

    Parameters
    ----------
    estimator : StableM3NClassifier, EGTM3NClassifier or CRFClassifier, default=None
        With the linear kernel. The default is ``StableM3NClassifier()``. A list of
        ``edge_constraints`` has an entry for each pair of labels that is joined.
    structure : {"full", "tree"} or list of (int, int), default="full"
        The pairs of columns of y to join: all of them, the Chow-Liu tree of the training labels,
        or those listed. A tree is quicker, and its inference is exact.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy, which has ``history_`` and the bounds.
    pairs_ : ndarray of shape (n_pairs, 2)
    coef_ : ndarray of shape (n_labels, 2, n_features)
        The weights of each label's absence and presence.
    intercept_ : ndarray of shape (n_labels, 2)
    pairwise_coef_ : ndarray of shape (n_pairs, 2, 2)
    objective_, dual_objective_, duality_gap_, n_iter_, history_
        Those of ``estimator_``, like its other attributes.
    classes_ : ndarray of shape (n_labels,)
        The column numbers of y.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X was a DataFrame with string column names.

    Examples
    --------
    >>> from skstruct import MultiLabelClassifier
    >>> X = [[2, 0], [0, 2], [2, 2], [0, 0]]
    >>> y = [[1, 0, 1], [0, 1, 1], [1, 1, 1], [0, 0, 0]]
    >>> MultiLabelClassifier().fit(X, y).predict([[3, 0]]).tolist()
    [[1, 0, 1]]
    """

    def __init__(
        self, estimator: GraphClassifier | None = None, structure: str | ArrayLike = "full"
    ) -> None:
        self.estimator = estimator
        self.structure = structure

    def _new_estimator(self) -> GraphClassifier:
        estimator = super()._new_estimator()
        if estimator.kernel != "linear":
            raise ValueError(
                f"estimator has kernel={estimator.kernel!r}, but multi-label models are linear. "
                "Put Nystroem or another feature map before this one in a pipeline."
            )
        if estimator.edge_kernel is not None:
            raise ValueError(
                "estimator has an edge_kernel, but the pairs of labels have no features for it to "
                "compare: each pair has a table of its own. Set edge_kernel=None."
            )
        return estimator

    def _why_absent(self, name: str) -> str | None:
        if name in ("sparsify", "densify"):
            return "Its coef_ has three axes, so it cannot be sparse; estimator_ has this method."
        return super()._why_absent(name)

    def _pairs(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        n_labels, pairs = y.shape[1], self.structure
        if isinstance(pairs, str) or pairs is None:
            kind = check_option("structure", pairs, ["full", "tree"], "a list of pairs")
            require_memory(10 * n_labels**2, f"Pairing {n_labels:,} labels", "List the pairs.")
            pairs = _chow_liu(y, weight) if kind == "tree" else [*combinations(range(n_labels), 2)]
        pairs = check_edges(pairs, n_labels, "structure").copy()
        if (loops := pairs[:, 0] == pairs[:, 1]).any():
            raise ValueError(f"structure[{loops.argmax()}] joins a label to itself; remove it.")
        return pairs

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> MultiLabelClassifier:
        """Fit all labels and pairs in one objective.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like or sparse matrix of shape (n_rows, n_labels)
            1 where a row has a label, and 0 where it has not.
        sample_weight : array-like of shape (n_rows,), default=None

        Returns
        -------
        self
        """
        began = time.perf_counter()
        estimator = self._new_estimator()
        spec = estimator._spec()
        table, y = read_labelled_table(self, X, y, multi_output=True)
        weight = check_sample_weight(sample_weight, y.shape[0])
        require_memory(
            3 * math.prod(y.shape), f"A y of shape {y.shape}, made dense,", "Use fewer labels."
        )
        y = _as_indicators(y, type(self).__name__)
        pairs = self._pairs(y.astype(np.float64), weight)
        data = Labelled(pack_table(table), np.array([0, 1], y.dtype), y.astype(np.int32), weight)
        form = spec.form._replace(kind=PerLabelKind(y.shape[1], pairs))
        spec = dataclasses.replace(spec, form=form)
        self.estimator_ = estimator._adopt(fit_model(spec, spec.prepare(data), began=began))
        validate_data(self, X, skip_check_array=True)
        self.pairs_ = pairs
        self.classes_ = np.arange(y.shape[1])
        return self

    @property
    def coef_(self) -> np.ndarray:
        return as_dense(self.estimator_.coef_).reshape(len(self.classes_), 2, -1)

    @property
    def intercept_(self) -> np.ndarray:
        return self.estimator_.intercept_.reshape(-1, 2)

    @property
    def pairwise_coef_(self) -> np.ndarray:
        return self.estimator_.pairwise_coef_[: len(self.pairs_)]

    def _predictor(self) -> Predictor:
        estimator = self._fitted()
        return estimator._predictor(FittedPerLabel(estimator, len(self.classes_), self.pairs_))

    def _infer(self, X: Any, task: Task) -> np.ndarray:
        predictor, n_labels = self._predictor(), len(self.classes_)
        size = max(_CHUNK // (n_labels + len(self.pairs_)), 1)
        return predictor.by_row(task, read_table(self, X), size, n_labels)

    def predict(self, X: Any) -> np.ndarray:
        """Return a 0/1 matrix of shape (n_rows, n_labels)."""
        return self._infer(X, named(self._fitted().classes_)).reshape(-1, len(self.classes_))

    def predict_proba(self, X: Any, *, constrained: bool = False) -> np.ndarray:
        """Return the marginal of each label's presence, of shape (n_rows, n_labels)."""
        return self._infer(X, marginals_task(constrained))[:, 1].reshape(-1, len(self.classes_))

    def decision_function(self, X: Any) -> np.ndarray:
        """Return unclipped (n_rows, n_labels) scores, above 0 where presence is the likelier."""
        scores = self._infer(X, SCORES)
        return (scores[:, 1] - scores[:, 0]).reshape(-1, len(self.classes_))

    def predict_top_k(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's best sets, (n_rows, ≤ k, n_labels), and their (n_rows, ≤ k) scores."""
        search = partial(top_k, check_integer("k", k), self._fitted().classes_)
        labellings, scores = zip(*self._infer(X, Task(search, is_per_graph=True)))
        k = min(map(len, scores))  # a search that ran out of time may have found fewer
        return np.array([rows[:k] for rows in labellings]), np.array([own[:k] for own in scores])

    def _of_labelling(self, X: Any, y: Any, measure: Callable[..., np.ndarray]) -> np.ndarray:
        check_is_fitted(self, "estimator_")
        refuse_missing(y)
        y = _as_indicators(y, type(self).__name__)
        shape = (np.shape(X)[0], len(self.classes_))
        if y.shape != shape:
            raise ValueError(f"y has shape {y.shape}, but must have {shape}.")
        given = Given(y.astype(np.int32).ravel(), np.arange(len(y) + 1) * y.shape[1])
        return self._infer(X, Task(partial(measure, given), is_per_graph=True))

    def labelling_score(self, X: Any, y: Any) -> np.ndarray:
        """Return the score θ·y of each row's set of labels."""
        return super().labelling_score(X, y)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return subset accuracy: the share of rows whose labels are all right."""
        refuse_missing(y)
        predicted = self.predict(X)
        y = _as_indicators(y, type(self).__name__)
        if y.shape != predicted.shape:
            raise ValueError(f"y has shape {y.shape}, but the prediction has {predicted.shape}.")
        weight = check_sample_weight(sample_weight, len(y))
        return float(np.average((predicted == y).all(axis=1), weights=weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.target_tags.multi_output = tags.target_tags.two_d_labels = True
        tags.target_tags.single_output = tags.classifier_tags.multi_class = False
        return tags
