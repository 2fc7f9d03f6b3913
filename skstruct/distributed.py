"""Fit one model to graphs that are spread over a Dask cluster."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils.validation import check_is_fitted

from skstruct._data.labels import flatten_labels, flatten_observed
from skstruct._data.samples import as_samples, is_pair
from skstruct._estimators.base import GraphClassifier, new_classifier
from skstruct._estimators.stable import StableM3NClassifier
from skstruct._estimators.wrapper import SharesAttributes
from skstruct._model.loss import class_weights
from skstruct._shards.cluster import Cluster, add_up, on_cluster, partitions
from skstruct._shards.objective import ShardedObjective, ShardedWeights
from skstruct._shards.partition import Agreement, Summary, agree, naming, unzip
from skstruct._shards.shard import Setup
from skstruct._utils.warn import warn
from skstruct.metrics import node_accuracy

__all__ = ["DaskClassifier"]


def _apply(items: Iterable[Any], index: int, model: GraphClassifier, method: str) -> list[Any]:
    with naming(index):
        graphs = as_samples([item[0] if is_pair(item) else item for item in items])
        return list(getattr(model, method)(graphs)) if graphs else []


def _tally(items: Iterable[Any], index: int, model: GraphClassifier) -> tuple[float, float]:
    """The weight of the nodes that are right, and of all that are scored."""
    with naming(index):
        X, y, weights = unzip(items)
        if not X:
            return 0.0, 0.0
        found = model.predict(X)
        sizes = np.array(list(map(len, found)))
        known, observed = flatten_labels(y, sizes).known, flatten_observed(X, sizes)
        total = np.repeat(weights, sizes) @ (known if observed is None else known & ~observed.known)
        return total and total * node_accuracy(y, found, sample_weight=weights, X=X), total


def _is_bag(X: Any) -> bool:
    return hasattr(X, "to_delayed") and hasattr(X, "foldby")


def _require_bag(bag: Any, y: Any) -> None:
    if not _is_bag(bag):
        raise TypeError(
            f"Pass one Dask bag of (graph, labels); got a {type(bag).__name__}. For data in "
            "memory, use the estimator itself, or dask.bag.from_sequence(zip(X, y))."
        )
    if y is not None:
        raise TypeError("y was given, but the labels belong in the bag: dask.bag.zip(X, y).")


class DaskClassifier(ClassifierMixin, MetaEstimatorMixin, SharesAttributes):
    """Fit one certified model to more graphs than one machine can hold.

    Each partition of the bag is checked and packed once, on a worker, and stays there with its part
    of the solver's state. The client holds the weights and adds up the partitions' sums. A lost
    partition is rebuilt from the bag, which must therefore give the same graphs each time. One
    graph is never split.

    Parameters
    ----------
    estimator : StableM3NClassifier, EGTM3NClassifier or CRFClassifier
        With the linear kernel. ADMM and Frank-Wolfe visit the graphs in turn, and cannot be used.
        The fit takes one thread for each partition, whatever ``n_jobs`` is. None means
        ``StableM3NClassifier()``.
    client : distributed.Client, default=None
        The default is the current one. It is not stored with the model.

    Attributes
    ----------
    estimator_ : estimator
        An ordinary fitted model, which needs no Dask.
    objective_, dual_objective_, duality_gap_, n_iter_, history_, classes_, n_features_in_
        Those of ``estimator_``.
    """

    _not_stored = ("client",)

    def __init__(self, estimator: GraphClassifier | None = None, *, client: Any = None) -> None:
        self.estimator = estimator
        self.client = client

    def __sklearn_clone__(self) -> DaskClassifier:
        return type(self)(clone(self.estimator, safe=False), client=self.client)

    def _client(self) -> Any:
        try:
            from distributed import Client, get_client
        except ImportError as error:
            raise ImportError(
                'DaskClassifier needs Dask: pip install "dask[distributed]".', name="distributed"
            ) from error
        if self.client is not None and not isinstance(self.client, Client):
            raise TypeError(f"client must be a distributed.Client or None; got {self.client!r}.")
        try:
            return self.client or get_client()
        except ValueError as error:
            raise ValueError(
                "DaskClassifier found no Dask client. Start a distributed.Client, or pass one."
            ) from error

    def _new_estimator(self) -> GraphClassifier:
        estimator = new_classifier(self.estimator, StableM3NClassifier())
        if estimator.kernel != "linear":
            raise ValueError(
                f"estimator has kernel={estimator.kernel!r}, but a kernel compares every node with "
                "every other, so it cannot run on partitions. Use kernel='linear', after mapping "
                "the bag through Nystroem or another feature map if you like."
            )
        return estimator

    def fit(self, X: Any, y: None = None) -> DaskClassifier:
        """Minimise the estimator's objective over all partitions.

        Parameters
        ----------
        X : dask.bag.Bag
            Of ``(graph, labels)`` or ``(graph, labels, weight)`` tuples. A graph and its labels
            take any form that they may have in :meth:`skstruct.StableM3NClassifier.fit`.
        y : None

        Returns
        -------
        self
        """
        began, estimator = time.perf_counter(), self._new_estimator()
        _require_bag(X, y)
        given = estimator.get_params(deep=False)
        with on_cluster(self._client()) as cluster:
            summaries = cluster.load(X)
            _fit(
                estimator.set_params(warm_start=False), cluster, summaries, agree(summaries), began
            )
        self.estimator_ = estimator.set_params(**given)
        return self

    def _map(self, X: Any, method: str) -> Any:
        check_is_fitted(self, "estimator_")
        if not _is_bag(X):
            return getattr(self.estimator_, method)(X)
        from dask import bag, delayed

        model, parts = delayed(self.estimator_), partitions(X)
        return bag.from_delayed([delayed(_apply)(part, i, model, method) for i, part in parts])

    def predict(self, X: Any) -> Any:
        """Label a bag of graphs, or of ``(graph, labels)``; returns a lazy bag of label arrays.

        Any other X goes to ``estimator_``, here and in the methods below.
        """
        return self._map(X, "predict")

    def predict_proba(self, X: Any) -> Any:
        """Return a lazy bag with the (n_nodes, n_classes) marginals of each graph."""
        return self._map(X, "predict_proba")

    def decision_function(self, X: Any) -> Any:
        """Return a lazy bag with the (n_nodes, n_classes) scores of each graph."""
        return self._map(X, "decision_function")

    def score(self, X: Any, y: Any = None) -> float:
        """Return the accuracy over the nodes of a bag like that of :meth:`fit`."""
        check_is_fitted(self, "estimator_")
        if y is not None and not _is_bag(X):
            return self.estimator_.score(X, y)
        _require_bag(X, y)
        from dask import delayed

        model, parts = delayed(self.estimator_), partitions(X)
        with on_cluster(client := self._client()) as cluster:
            cluster.running = client.compute([delayed(_tally)(part, i, model) for i, part in parts])
            right, total = add_up(*client.gather(cluster.running))
        if not total:
            raise ValueError(
                "No node is left to score: each is unlabelled, observed or of weight 0."
            )
        return float(right / total)


def _warn_of_repulsion(is_attractive: np.ndarray, summaries: list[Summary]) -> None:
    for summary in (s for s in summaries if s.least_edge is not None and len(s.least_edge)):
        for column in np.flatnonzero(is_attractive & (np.asarray(summary.least_edge) < 0))[:1]:
            return warn(
                f"Edge feature {column} is attractive, but is negative in partition "
                f"{summary.partition}, where it will therefore repel.",
            )


def _fit(
    estimator: GraphClassifier,
    cluster: Cluster,
    summaries: list[Summary],
    agreement: Agreement,
    began: float,
) -> None:
    """The stand-in for the data goes through the usual checks, and gives the space of weights."""
    stand_in, classes = agreement.stand_in(), agreement.classes
    class_weight = np.ones(len(classes))
    if estimator.class_weight is not None:
        weights = class_weights(estimator.class_weight, stand_in)
        estimator.class_weight = dict(zip(classes.tolist(), weights.tolist()))
        class_weight = weights if estimator._has_loss else class_weight
    if not (agreement.counts * class_weight).any():
        raise ValueError("class_weight gives every labelled node zero weight.")
    counted = (s for s in summaries if s.counts @ class_weight[np.searchsorted(classes, s.classes)])
    cluster.keep([summary.partition for summary in counted])
    batch, features = stand_in.batch, stand_in.batch.edge_features
    unsigned = dataclasses.replace(
        batch, edge_features=None if features is None else np.abs(features)
    )
    training = estimator._prepare(
        stand_in._replace(batch=unsigned),
        lambda _, form: ShardedWeights(batch, form._replace(scale=np.empty(0)), agreement, cluster),
    )
    if training.weights.n_tables:
        _warn_of_repulsion(training.weights.is_attractive, summaries)
    remote, n_edge_features = clone(estimator), 0 if features is None else features.shape[1]
    sizes = n_edge_features, training.weights.n_tables
    cluster.setup = Setup(
        cluster.name, remote._prepare, remote._backend, float(estimator.C), classes, *sizes
    )
    estimator._fit(training, began, kind=ShardedObjective)
