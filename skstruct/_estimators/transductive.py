"""Fill in partly labelled graphs."""

from __future__ import annotations

import dataclasses
import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin

from skstruct._data.batch import Batch
from skstruct._data.labelled import read_partly_labelled
from skstruct._data.samples import is_table, object_array, split_rows
from skstruct._estimators.base import GraphClassifier
from skstruct._estimators.docs import public_classifier
from skstruct._estimators.stable import StableM3NClassifier
from skstruct._estimators.wrapper import Wrapper
from skstruct._fitting.driver import fit_model
from skstruct._fitting.spec import ModelSpec
from skstruct._model.prediction import Predictor
from skstruct._model.weights.blocks import require_tables
from skstruct._solvers.loop import Effort
from skstruct._tuning.strategies import (
    NO_EDGES,
    STRATEGIES,
    Network,
    choose,
    observing,
)
from skstruct._utils.parameters import read_seed
from skstruct._utils.threads import Threads
from skstruct._utils.types import Seed
from skstruct._utils.warn import warn

_FOLD_TOL = 1e-2  # a tighter gap changes few labels


def _predictor_of(model: GraphClassifier, strategy: str, is_rough: bool = False) -> Predictor:
    """Even tables of zeros would tie marginals together. Forbidden pairs need the edges, though."""
    has_rules = model.forbidden_pairs is not None and len(model.forbidden_pairs) > 0
    drops_edges = strategy == NO_EDGES and not has_rules
    return dataclasses.replace(model._predictor(is_rough=is_rough), drops_edges=drops_edges)


def _warn_if_featureless(batch: Batch) -> None:
    features = batch.features
    if (
        len(batch.edges)
        and batch.offsets is None
        and not (features.max(0) != features.min(0)).sum()
    ):
        warn(
            "All nodes have the same features, so a label informs little but its own neighbours. "
            "To fill in a graph by its links alone, give each node a feature of its own: "
            "graph.replace(features=scipy.sparse.identity(graph.n_nodes)).",
        )


@public_classifier
class TransductiveClassifier(MetaEstimatorMixin, Wrapper):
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
        the guesses and the choice.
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
    coef_, pairwise_coef_, duality_gap_, n_features_in_, feature_names_in_
        Those of ``estimator_``, like its other attributes.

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

    def _default_estimator(self) -> GraphClassifier:
        return StableM3NClassifier(directed=False)

    def _choose(self, network: Network, spec: ModelSpec) -> tuple[str, dict[str, Any]]:
        """Return the strategy to take, and ``cv_results_``."""
        labels = network.data.labels
        folds = network.folds(self.cv, read_seed(self.random_state))
        folds = folds if len(network.data.batch.edges) else []
        effort = Effort(max(spec.effort.tol, _FOLD_TOL), spec.effort.max_iter)
        rough = dataclasses.replace(spec, effort=effort, n_jobs=None)

        def fill_in(strategy: str, train: np.ndarray) -> np.ndarray:
            shown = np.full_like(labels, -1)
            shown[train] = labels[train]
            data = rough.prepare(network.training(strategy, shown))
            result = fit_model(rough, data, interrupted=threads.interrupted)
            predictor = _predictor_of(self._new_estimator()._adopt(result), strategy, is_rough=True)
            batch = observing(network.data, shown)
            if predictor.drops_edges:
                batch = dataclasses.replace(batch, observed=None)
            with Threads(None, threads.interrupted) as inner:
                return predictor.decoder.labels(predictor.job(batch), inner)

        def check(job: tuple[str, tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
            strategy, (train, test) = job
            return fill_in(strategy, train)[test] == labels[test]

        with Threads(self.n_jobs if spec.backend.is_compiled else None) as threads:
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
        estimator = self._new_estimator()
        spec = estimator._spec()
        data = read_partly_labelled(X, y, sample_weight, self)
        if data.batch.n_cliques:
            raise ValueError(
                f"{data.batch.clique_place} has cliques, but the strategies of "
                "TransductiveClassifier know only edges. To learn from the unlabelled nodes of "
                "such graphs, use LatentClassifier(CRFClassifier(), n_states=1)."
            )
        require_tables(len(data.classes), data.batch.n_tables, len(data.batch.edges) > 0)
        _warn_if_featureless(data.batch)
        network = Network(data.without_weightless(), estimator.class_weight)
        strategy, results = self._choose(network, spec)
        training = spec.prepare(network.training(strategy, network.data.labels))
        predictor = _predictor_of(estimator._adopt(fit_model(spec, training)), strategy)
        with Threads(estimator.n_jobs) as threads:
            job = predictor.job(observing(data, data.labels))
            filled = data.classes[predictor.decoder.labels(job, threads)]
        if not is_table(X):
            filled = object_array(split_rows(filled, data.batch.node_starts))
        self.transduction_ = filled
        self.estimator_ = estimator
        self.strategy_ = strategy
        self.cv_results_ = results
        return self

    def _predictor(self) -> Predictor:
        return _predictor_of(self._fitted(), self.strategy_)
