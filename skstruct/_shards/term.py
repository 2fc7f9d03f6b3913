"""The data and its term as the client sees them: each sum is one request to all shards."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, Concatenate

import numpy as np

from skstruct._model.criteria import Criterion
from skstruct._model.data_term import DataTerm, FeatureSizes, InferenceSums, LocalTerm
from skstruct._model.training import TrainingData
from skstruct._model.weights.blocks import Weights
from skstruct._model.weights.form import Form
from skstruct._model.weights.linear import LinearBlock
from skstruct._model.workspace import TruthSums
from skstruct._shards.cluster import Cluster
from skstruct._shards.partition import agree
from skstruct._shards.shard import Host, Request, Setup
from skstruct._shards.workers import room
from skstruct._utils.memory import require_memory
from skstruct._utils.parts import P, Parts, S, T
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.abilities import Abilities
from skstruct.inference._oracles.base import Accuracy


def _call(find: Request, method: Callable[..., Any], arguments: tuple[Any, Any], host: Host) -> Any:
    """Compiled code needs arrays that it may write to, which those off the wire need not be."""
    args = (np.array(x, order="C") if isinstance(x, np.ndarray) else x for x in arguments[0])
    return method(find(host), *args, **arguments[1])


def _attached(
    find: Request, kind: Callable[..., Any], arguments: tuple[Any, Any], host: Host
) -> Any:
    return host.attach(kind, find(host), arguments)


class ClusterParts(Parts[S]):
    """``find`` gives a shard's own object. Arguments are copied, since a request may wait."""

    def __init__(self, cluster: Cluster, setup: Setup, find: Request) -> None:
        self.cluster = cluster
        self.setup = setup
        self.find = find

    def _request(self, method: Callable[..., Any], args: Any, kwargs: Any) -> Request:
        return partial(_call, self.find, method, copy.deepcopy((args, kwargs)))

    def total(self, method: Callable[Concatenate[S, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return self.cluster.ask(self.setup, self._request(method, args, kwargs))

    def send(
        self, method: Callable[Concatenate[S, P], None], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        self.cluster.tell(self._request(method, args, kwargs))

    def view(
        self, method: Callable[Concatenate[S, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> ClusterParts[T]:
        return ClusterParts(self.cluster, self.setup, self._request(method, args, kwargs))


def _infer(term: LocalTerm, w: np.ndarray, accuracy: Accuracy) -> tuple[np.ndarray, InferenceSums]:
    out = term.weights.zeros()
    return out, term.infer(w, out, accuracy)


def _listed(term: LocalTerm, method: Callable[[LocalTerm], T]) -> list[T]:
    """Put a result in a list, so that the sum over the shards has an item for each."""
    return [method(term)]


def _footprint(state_size: Callable[[LocalTerm], float], term: LocalTerm) -> float:
    return term.sink_size() + state_size(term)


class ClusterTerm(DataTerm):
    """Its bounds are true whatever state the shards are in, since each is one request."""

    def __init__(
        self,
        terms: ClusterParts[LocalTerm],
        weights: Weights,
        threads: Threads,
        kappa: float,
        truth_sums: TruthSums,
    ) -> None:
        self.terms = terms
        self.summary = terms.setup.summary
        self.backend = terms.setup.backend
        self.weights = weights
        self.threads = threads
        self.kappa = kappa
        self.truth_sums = truth_sums

    @property
    def parts(self) -> Parts[LocalTerm]:
        return self.terms

    def attach(
        self, kind: Callable[Concatenate[LocalTerm, P], S], *args: P.args, **kwargs: P.kwargs
    ) -> Parts[S]:
        find = partial(_attached, self.terms.find, kind, (args, kwargs))
        return ClusterParts(self.terms.cluster, self.terms.setup, find)

    def infer(self, w: np.ndarray, out: np.ndarray, accuracy: Accuracy) -> InferenceSums:
        out[...], sums = self.terms.total(_infer, w, accuracy)
        return InferenceSums(*sums)

    def smoothed(self, temperature: float) -> ClusterTerm:
        terms = self.terms.view(LocalTerm.smoothed, temperature)
        return ClusterTerm(terms, self.weights, self.threads, temperature, self.truth_sums)

    def require_memory(
        self, solver: str, n_vectors: int, state_size: Callable[[LocalTerm], float]
    ) -> None:
        """The client holds the vectors. A worker holds its shards' states, which cannot spill."""
        cluster, size = self.terms.cluster, self.weights.size
        cure = "Use fewer classes or features."
        require_memory((n_vectors + 10) * size, f"Holding the weights for {solver}", cure)
        footprints = self.terms.total(_listed, partial(_footprint, state_size))
        needs: Counter[str] = Counter()
        for index, footprint in zip(cluster.shards, footprints):
            needs[cluster.homes[index]] += int(8 * footprint)
        for worker, free in cluster.client.run(
            room, workers=list(needs), on_error="ignore"
        ).items():
            if (need := needs[worker] + 3 * 8 * size) > free:
                raise MemoryError(
                    f"The state of {solver} on worker {worker} would need about {need / 1e9:,.2f} "
                    f"GB of memory, but only {free / 1e9:,.2f} GB can be had before it pauses. "
                    "Give the workers a greater memory_limit, add workers, or use fewer classes."
                )

    def feature_sizes(self) -> FeatureSizes:
        nodes, edges, columns = zip(*self.terms.total(_listed, LocalTerm.feature_sizes))
        return FeatureSizes(sum(nodes), max(edges), np.sum(columns, axis=0))


class ClusterData(TrainingData):
    """The partitions of a bag, each checked and packed on a worker. The weights are linear."""

    def __init__(self, cluster: Cluster, bag: Any, criterion: Criterion, form: Form) -> None:
        self.cluster = cluster
        self.criterion = criterion
        self.form = form
        reports = cluster.load(bag)
        self.summary = summary = agree(reports)
        classes = summary.classes
        nodes = LinearBlock(len(classes), summary.n_features, form.intercept)
        self.weights = form.weights(nodes, summary)
        criterion.costs(classes)  # a fault in them is no partition's
        weight, _ = criterion.class_weights(classes, summary.class_counts)
        weight = np.ones(len(classes)) if weight is None else weight
        counted = [
            index
            for index, own, *_ in reports
            if own.n_nodes and own.class_counts @ weight[np.searchsorted(classes, own.classes)]
        ]
        if not counted:
            raise ValueError("class_weight gives every labelled node zero weight.")
        cluster.keep(counted)

    def term(self, C: float, unit: float, backend: Abilities, threads: Threads) -> ClusterTerm:
        setup = Setup(self.cluster.name, self.criterion, self.form, self.summary, C, unit, backend)
        terms: ClusterParts[LocalTerm] = ClusterParts(self.cluster, setup, attrgetter("term"))
        truth_sums = TruthSums(*terms.total(attrgetter("truth_sums")))
        return ClusterTerm(terms, self.weights, threads, backend.kappa, truth_sums)

    def place_of_negative(self, column: int) -> str:
        reports = (report for report in self.cluster.reports.values() if report.n_given_edges)
        return f"partition {next(r.partition for r in reports if r.summary.is_negative[column])}"
