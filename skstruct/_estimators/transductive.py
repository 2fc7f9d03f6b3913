"""Fill in partly labelled graphs."""

from __future__ import annotations

import dataclasses
import itertools
import math
import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skstruct._data.batch import Batch
from skstruct._data.labelled import read_partly_labelled
from skstruct._data.samples import as_graphs, is_table, object_array, split_rows
from skstruct._estimators.base import GraphClassifier, new_classifier
from skstruct._estimators.docs import public_classifier
from skstruct._estimators.stable import StableM3NClassifier
from skstruct._estimators.wrapper import SharesFeatures, has_log_proba
from skstruct._tuning.path import SCORING_TOL
from skstruct._tuning.strategies import (
    NO_EDGES,
    STRATEGIES,
    Network,
    choose,
    observing,
    without_edges,
)
from skstruct._utils.parameters import read_seed
from skstruct._utils.threads import Threads
from skstruct._utils.types import Seed
from skstruct._utils.warn import warn
from skstruct.metrics import node_accuracy

_FOLD_TOL = 1e-2  # a tighter gap changes few labels


def _predict(model: GraphClassifier, batch: Batch, threads: Threads, roughly: bool) -> np.ndarray:
    predictor = model._predictor()
    decoder = predictor.decoder
    if roughly and isinstance(model.inference, str):
        decoder.accuracy = decoder.accuracy._replace(relative=SCORING_TOL)
    return decoder.labels(predictor.job(batch), threads)


def _drops_edges(strategy: str, model: GraphClassifier) -> bool:
    """Even tables of zeros would tie marginals together. Forbidden pairs need the edges, though."""
    return strategy == NO_EDGES and (
        model.forbidden_pairs is None or not len(model.forbidden_pairs)
    )


def _warn_if_featureless(batch: Batch) -> None:
    features = batch.features
    if len(batch.edges) and not (features.max(0) != features.min(0)).sum():
        warn(
            "All nodes have the same features, so a label informs little but its own neighbours. "
            "To fill in a graph by its links alone, give each node a feature of its own: "
            "graph.replace(features=scipy.sparse.identity(graph.n_nodes)).",
        )


@public_classifier
class TransductiveClassifier(ClassifierMixin, MetaEstimatorMixin, SharesFeatures):
    """Learn from partly labelled graphs, their unlabelled nodes included, and fill them in.

    Cross-validation over the labelled nodes chooses how the estimator is fitted:

    ``"no-edges"``
        On the labelled nodes' features alone. It wins unless another is clearly better, or
        linked nodes are plainly alike.
    ``"labelled-subgraph"``
        On the labelled nodes and the edges between them, as the estimator would by itself.
    ``"pseudo-labels"``
        On the whole graph, once the other labels are guessed from features that are averaged along
        the links. This suits networks in which linked nodes are alike.

    Parameters
    ----------
    estimator : StableM3NClassifier, EGTM3NClassifier or CRFClassifier, default=None
        The default is ``StableM3NClassifier(directed=False)``. Its ``class_weight`` also weighs
        the guesses and the choice. Pass one to search its parameters, such as ``estimator__C``.
    cv : int, splitter or iterable of (train, test), default=3
        That many folds, each with its share of every class. A splitter divides the labelled nodes.
        Pairs number the nodes of all graphs in order, but for graphs of weight 0.
    n_jobs : int, default=None
        Threads, which share out the folds' fits. The final fit has the estimator's own.
    random_state : int, RandomState or Generator, default=None
        Shuffles the folds. None is a fixed seed.

    Attributes
    ----------
    transduction_ : ndarray of shape (n_graphs,)
        The labels of the graphs of :meth:`fit`, as :meth:`predict` gives them when the known
        labels are observed.
    strategy_ : str
    cv_results_ : dict
        ``"strategy"``, and for each its accuracy in ``"split<k>_test_score"``,
        ``"mean_test_score"`` and ``"std_test_score"``. The last two are NaN if nothing could be
        compared: there was no edge, or no class had two labels.
    estimator_ : estimator
        The final fit. With pseudo-labels, its bounds are those of the problem that has them.
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if the features were DataFrames with string column names.

    Examples
    --------
    >>> import numpy as np
    >>> from skstruct import TransductiveClassifier
    >>> from skstruct.datasets import make_linked_pages
    >>> [graph], [truth] = make_linked_pages(n_graphs=1, random_state=0)
    >>> known = np.where(np.arange(graph.n_nodes) < 40, truth, None)
    >>> model = TransductiveClassifier().fit([graph], [known])
    >>> bool((model.transduction_[0][:40] == truth[:40]).all())
    True
    """

    def __init__(
        self,
        estimator: GraphClassifier | None = None,
        *,
        cv: Any = 3,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _choose(self, network: Network, estimator: GraphClassifier) -> tuple[str, dict[str, Any]]:
        labels, folds = network.data.labels, network.folds(self.cv, read_seed(self.random_state))
        folds = folds if len(network.data.batch.edges) else []
        rough = {"tol": max(estimator.tol, _FOLD_TOL), "n_jobs": None, "verbose": 0}
        rough |= {"random_state": read_seed(estimator.random_state), "warm_start": False}

        def fill_in(strategy: str, train: np.ndarray) -> np.ndarray:
            model, shown = clone(estimator).set_params(**rough), np.full_like(labels, -1)
            shown[train] = labels[train]
            training = model._prepare(network.training(strategy, shown))
            model._fit(training, time.perf_counter(), threads.interrupted)
            batch = observing(network.data, shown)
            if _drops_edges(strategy, model):
                batch = dataclasses.replace(without_edges(batch), observed=None)
            with Threads(None, threads.interrupted) as inner:
                return _predict(model, batch, inner, roughly=True)

        def check(job: tuple[str, tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
            strategy, (train, test) = job
            return fill_in(strategy, train)[test] == labels[test]

        with Threads(self.n_jobs if estimator._backend().is_compiled else None) as threads:
            found = threads.map(check, itertools.product(STRATEGIES, folds), long=True)
            lead_needed = math.inf
            if len(network.data.batch.edges):
                lead_needed = network.lead_needed(fill_in(NO_EDGES, np.flatnonzero(labels >= 0)))
        right = [np.array(found[k :: len(folds)]) for k in range(len(folds))]
        weights = [network.weight[test] for _, test in folds]
        scores = [np.average(r, axis=1, weights=w) for r, w in zip(right, weights)]
        results: dict[str, Any] = {"strategy": list(STRATEGIES)}
        results |= {f"split{k}_test_score": score for k, score in enumerate(scores)}
        scores = scores or [np.full(len(STRATEGIES), np.nan)]
        results |= {"mean_test_score": np.mean(scores, 0), "std_test_score": np.std(scores, 0)}
        everyone = np.hstack([np.empty((len(STRATEGIES), 0)), *right])
        return choose(everyone, np.hstack([[], *weights]), lead_needed), results

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> TransductiveClassifier:
        """Choose a strategy, fit the estimator by it, and label the rest of the nodes.

        Parameters
        ----------
        X, y, sample_weight
            As in :meth:`StableM3NClassifier.fit`.

        Returns
        -------
        self
        """
        estimator = new_classifier(self.estimator, StableM3NClassifier(directed=False))
        data = read_partly_labelled(X, y, sample_weight, self)
        _warn_if_featureless(data.batch)
        network = Network(data.without_weightless(), estimator.class_weight)
        strategy, results = self._choose(network, estimator)
        estimator._fit(
            estimator._prepare(network.training(strategy, network.data.labels)), time.perf_counter()
        )
        batch = observing(data, data.labels)
        with Threads(estimator.n_jobs) as threads:
            batch = without_edges(batch) if _drops_edges(strategy, estimator) else batch
            filled = data.classes[_predict(estimator, batch, threads, roughly=False)]
        self.transduction_ = (
            filled if is_table(X) else object_array(split_rows(filled, batch.node_starts))
        )
        self.estimator_, self.strategy_, self.cv_results_ = estimator, strategy, results
        self.classes_ = data.classes
        return self

    def _as_seen(self, X: Any) -> Any:
        """X as ``estimator_`` is to see it."""
        check_is_fitted(self, "estimator_")
        if is_table(X) or not _drops_edges(self.strategy_, self.estimator_):
            return X
        return [graph.replace(edges=None, edge_features=None) for graph in as_graphs(X)]

    def predict(self, X: Any) -> np.ndarray:
        """Label every node of any graphs. Pass the labels that are known as ``observed``."""
        X = self._as_seen(X)
        return self.estimator_.predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Infer each node's marginal; see :meth:`StableM3NClassifier.predict_proba`."""
        X = self._as_seen(X)
        return self.estimator_.predict_proba(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each node's labels; see :meth:`StableM3NClassifier.decision_function`."""
        X = self._as_seen(X)
        return self.estimator_.decision_function(X)

    def predict_top_k(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Find the k best labellings; see :meth:`StableM3NClassifier.predict_top_k`."""
        X = self._as_seen(X)
        return self.estimator_.predict_top_k(X, k)

    def labelling_score(self, X: Any, y: Any) -> np.ndarray:
        """Return θ·y for each graph; see :meth:`StableM3NClassifier.labelling_score`."""
        X = self._as_seen(X)
        return self.estimator_.labelling_score(X, y)

    @available_if(has_log_proba)
    def labelling_log_proba(self, X: Any, y: Any) -> np.ndarray:
        """Return log p(y | x) for each graph; see :meth:`CRFClassifier.labelling_log_proba`."""
        X = self._as_seen(X)
        return self.estimator_.labelling_log_proba(X, y)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy over nodes that are labelled and not observed."""
        return node_accuracy(y, self.predict(X), sample_weight=sample_weight, X=X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
