"""Fit one model to graphs that are spread over a Dask cluster."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, clone

from skstruct._data.labels import flatten_labels, flatten_observed
from skstruct._data.samples import as_samples, is_pair
from skstruct._estimators.base import GraphClassifier
from skstruct._estimators.wrapper import Wrapper, unless_absent
from skstruct._fitting.driver import fit_model
from skstruct._shards.cluster import Cluster, add_up, partitions
from skstruct._shards.partition import naming, unzip
from skstruct._shards.term import ClusterData
from skstruct.metrics import node_accuracy

__all__ = ["DaskClassifier"]


def _apply(
    items: Iterable[Any], index: int, model: GraphClassifier, method: str, **options: Any
) -> list[Any]:
    """Return what one of a model's methods gives for each graph of a partition."""
    with naming(index):
        if method.startswith("labelling"):
            graphs, labels, _ = unzip(items)
            options = {"y": labels}
        else:
            graphs = as_samples([item[0] if is_pair(item) else item for item in items])
        results = getattr(model, method)(graphs, **options) if graphs else []
        return list(zip(*results) if isinstance(results, tuple) else results)


def _tally(items: Iterable[Any], index: int, model: GraphClassifier) -> tuple[float, float]:
    """Return the weight of the nodes that are right, and of all that are scored."""
    with naming(index):
        X, y, weights = unzip(items)
        if not X:
            return 0.0, 0.0
        found = model.predict(X)
        sizes = np.array(list(map(len, found)))
        known = flatten_labels(y, sizes).known
        observed = flatten_observed(X, sizes)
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


class DaskClassifier(MetaEstimatorMixin, Wrapper):
    """Fit one certified model to more graphs than one machine can hold.

    Each partition of the bag is checked and packed once, on a worker, and stays there with its part
    of the solver's state. The client holds the weights and adds up the partitions' sums. A lost
    partition is rebuilt from the bag, and it is an error if it then has other graphs. One graph is
    never split.

    Parameters
    ----------
    estimator : StableM3NClassifier, EGTM3NClassifier or CRFClassifier
        With the linear kernel. ADMM and Frank-Wolfe visit the graphs in turn, and cannot be used.
        The fit takes one thread for each partition, whatever ``n_jobs`` is. None means
        ``StableM3NClassifier()``.
    client : distributed.Client, default=None
        The default is the current one. It may not be asynchronous. A stored model leaves it out.

    Attributes
    ----------
    estimator_ : estimator
        An ordinary fitted model, which needs no Dask.
    objective_, dual_objective_, duality_gap_, n_iter_, history_, classes_, n_features_in_
        Those of ``estimator_``, like its other attributes.
    """

    _not_stored = ("client",)
    _fits_plainly = True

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
            client = self.client or get_client()
        except ValueError as error:
            raise ValueError(
                "DaskClassifier found no Dask client. Start a distributed.Client, or pass one."
            ) from error
        if client.asynchronous:
            raise TypeError(
                "DaskClassifier waits for each pass, so it cannot use an asynchronous client. Make "
                "an ordinary Client(address); within an event loop, do that and the fit in "
                "asyncio.to_thread."
            )
        return client

    def _new_estimator(self) -> GraphClassifier:
        estimator = super()._new_estimator()
        if estimator.kernel != "linear":
            raise ValueError(
                f"estimator has kernel={estimator.kernel!r}, but a kernel compares every node with "
                "every other, so it cannot run on partitions. Use kernel='linear', after mapping "
                "the bag through Nystroem or another feature map if you like."
            )
        if estimator.edge_kernel is not None:
            raise ValueError(
                "estimator has an edge_kernel, which compares every edge with every other, so it "
                "cannot run on partitions. Set edge_kernel=None, after mapping the edge features "
                "through Nystroem or another feature map if you like."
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
        began = time.perf_counter()
        estimator = self._new_estimator()
        spec = estimator._spec()
        _require_bag(X, y)
        with closing(Cluster(self._client())) as cluster:
            data = ClusterData(cluster, X, spec.criterion, spec.form)
            data.warn_of_repulsion()
            result = fit_model(spec, data, began=began)
        self.estimator_ = estimator._adopt(result)
        return self

    def _map(self, X: Any, method: str, **options: Any) -> Any:
        """Call a method of the fitted model on X or, lazily, on each partition of a bag."""
        if not _is_bag(X):
            return getattr(self._fitted(), method)(X, **options)
        from dask import bag, delayed

        model = delayed(self._fitted())
        parts = [
            delayed(_apply)(part, index, model, method, **options) for index, part in partitions(X)
        ]
        return bag.from_delayed(parts)

    def _map_labellings(self, X: Any, y: Any, method: str) -> Any:
        if _is_bag(X):
            _require_bag(X, y)
        return self._map(X, method, y=y)

    def predict(self, X: Any) -> Any:
        """Label a bag of graphs, or of ``(graph, labels)``; returns a lazy bag of label arrays.

        Any other X goes to ``estimator_``, here and in the methods below.
        """
        return self._map(X, "predict")

    def predict_proba(self, X: Any, *, constrained: bool = False) -> Any:
        """Return a lazy bag with the (n_nodes, n_classes) marginals of each graph."""
        return self._map(X, "predict_proba", constrained=constrained)

    def decision_function(self, X: Any) -> Any:
        """Return a lazy bag with the (n_nodes, n_classes) scores of each graph."""
        return self._map(X, "decision_function")

    def predict_top_k(self, X: Any, k: int) -> Any:
        """Return a lazy bag with a pair for each graph: its k best labellings, and their scores."""
        return self._map(X, "predict_top_k", k=k)

    def labelling_score(self, X: Any, y: Any = None) -> Any:
        """Return a lazy bag with θ·y for each item of a bag like that of :meth:`fit`."""
        return self._map_labellings(X, y, "labelling_score")

    @unless_absent
    def labelling_log_proba(self, X: Any, y: Any = None) -> Any:
        """Return a lazy bag with a CRF's log p(y | x) for each item of such a bag."""
        return self._map_labellings(X, y, "labelling_log_proba")

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy over the nodes of a bag like that of :meth:`fit`."""
        estimator = self._fitted()
        if y is not None and not _is_bag(X):
            return estimator.score(X, y, sample_weight)
        _require_bag(X, y)
        if sample_weight is not None:
            raise TypeError("The weights of a bag belong in it, as (graph, labels, weight).")
        from dask import delayed

        model = delayed(estimator)
        tallies = [delayed(_tally)(part, index, model) for index, part in partitions(X)]
        with closing(Cluster(self._client())) as cluster:
            right, total = add_up(*cluster.gather(cluster.client.compute(tallies)))
        if not total:
            raise ValueError(
                "No node is left to score: each is unlabelled, observed or of weight 0."
            )
        return float(right / total)
