"""The sums over the data that the objective is made of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Concatenate, NamedTuple

import numpy as np

from skstruct._compiled.graphs.loss import FactorCosts, Loss
from skstruct._compiled.graphs.potentials import CliquePotentials, Potentials, Sink
from skstruct._data.summary import DataSummary
from skstruct._model.weights.blocks import Weights
from skstruct._model.weights.design import column_squares
from skstruct._model.workspace import Truth, TruthSums, Workspace
from skstruct._utils.memory import require_memory
from skstruct._utils.parts import OnePart, P, Parts, S
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.abilities import Abilities
from skstruct.inference._oracles.base import Accuracy, Oracle


class InferenceSums(NamedTuple):
    """What loss-augmented inference found, each summed over the graphs with the weights C s_g."""

    lower: float  # the value of its marginals
    upper: float  # a bound on the best value
    loss: float  # ℓ(μ)


class FeatureSizes(NamedTuple):
    """How large the features are, for the message of a fit that falls short."""

    node_norms: float  # the sum of the nodes' squared norms
    largest_edge_norm: float  # squared, over edges and cliques
    column_squares: np.ndarray  # (n_features,): the sum of each feature's squares


def label_moments(marginals: np.ndarray) -> np.ndarray:
    """Return the sums of (n, padded K) marginals, and of their squares, as (2, padded K)."""
    return np.stack([marginals.sum(axis=0), np.einsum("ij,ij->j", marginals, marginals)])


class DataTerm(ABC):
    """C Σ s_g ξ_g, for graphs that are in this process or spread over a cluster.

    A solver that knows the data by these methods alone serves both.
    """

    summary: DataSummary
    weights: Weights
    backend: Abilities
    kappa: float
    threads: Threads
    truth_sums: TruthSums

    @property
    @abstractmethod
    def parts(self) -> Parts[LocalTerm]:
        """The terms whose sum this is."""

    @abstractmethod
    def attach(
        self, kind: Callable[Concatenate[LocalTerm, P], S], *args: P.args, **kwargs: P.kwargs
    ) -> Parts[S]:
        """Make an object for each part, which stays with it: a solver's share of the work.

        A cluster may make it again at any time, but from the same arguments as it has left them.
        So it must keep its state in those, and survive their loss.
        """

    @abstractmethod
    def infer(self, w: np.ndarray, out: np.ndarray, accuracy: Accuracy) -> InferenceSums:
        """Run loss-augmented inference under the weights w, and set the vector out = w(μ)."""

    @abstractmethod
    def smoothed(self, temperature: float) -> DataTerm:
        """Return this term, whose κ is 0, with an entropy added at some temperature."""

    @abstractmethod
    def require_memory(
        self, solver: str, n_vectors: int, state_size: Callable[[LocalTerm], float]
    ) -> None:
        """Refuse a solver that needs more than can be held.

        It needs some weight vectors, and as many more numbers for each part as a function says.
        """

    @abstractmethod
    def feature_sizes(self) -> FeatureSizes: ...

    def rounded(self, tol: float) -> DataTerm | None:
        """Return this term under a rounded kernel, if that pays and can reach a gap of ``tol``."""
        return None


class LocalTerm(DataTerm):
    """The term of graphs that are in this process. Its variants share its workspace."""

    def __init__(
        self, summary: DataSummary, workspace: Workspace, truth: Truth, kappa: float, oracle: Oracle
    ) -> None:
        self.summary = summary
        self.workspace = workspace
        self.truth = truth
        self.kappa = kappa
        self.oracle = oracle
        self.structure, self.weights, self.nodes, self.edges, self.cliques = workspace.features
        self.backend = workspace.backend
        self.threads = workspace.scope.threads
        self.truth_sums = truth.sums

    @property
    def parts(self) -> Parts[LocalTerm]:
        return OnePart(self)

    def attach(
        self, kind: Callable[Concatenate[LocalTerm, P], S], *args: P.args, **kwargs: P.kwargs
    ) -> Parts[S]:
        return OnePart(kind(self, *args, **kwargs))

    def with_loss(self, loss: Loss, oracle: Oracle | None = None) -> LocalTerm:
        """Return this term with other true labels, or another mask of allowed labels.

        It goes on from this term's messages, unless it is given an oracle of its own. A factor that
        has a cost must keep its true labels.
        """
        truth = Truth.of(loss, self.truth.factor_costs, self.workspace)
        return type(self)(self.summary, self.workspace, truth, self.kappa, oracle or self.oracle)

    def smoothed(self, temperature: float) -> LocalTerm:
        # The truth's sums stay as they are, since a labelling has no entropy.
        workspace = self.workspace
        return LocalTerm(self.summary, workspace, self.truth, temperature, workspace.smoother)

    def rounded(self, tol: float) -> LocalTerm | None:
        exact = self.workspace
        nodes = self.nodes.rounded(exact.node_weight, tol, self.threads)
        if nodes is None:
            return None
        features = exact.features._replace(nodes=nodes)
        workspace = Workspace(features, exact.graph_weight, self.backend, self.threads)
        return LocalTerm(self.summary, workspace, self.truth, self.kappa, self.oracle)

    def potentials(self, w: np.ndarray) -> Potentials:
        """Return the loss-augmented potentials: a view of w, or valid until the next inference."""
        entry, cost = self.truth.factor_costs
        n_edges = self.structure.n_edges
        clique_costs = FactorCosts(entry[n_edges:], cost[n_edges:])
        return Potentials(
            self.weights.n_labels,
            *self.nodes.potentials(w),
            self.edges.rows,
            self.edges.block.of(w),
            self.workspace.padding,
            self.truth.loss,
            FactorCosts(entry[:n_edges], cost[:n_edges]),
            CliquePotentials(self.cliques.rows, self.cliques.block.of(w), clique_costs),
        )

    def cleared_sink(self) -> Sink:
        return self.workspace.cleared_sink(self.truth.factor_costs)

    def collect_factors(self, out: np.ndarray) -> float:
        """Set the tables of the vector out to those of w(μ), for the marginals in the sink.

        Returns the edges' and cliques' part of C Σ s_g ℓ(μ).
        """
        workspace, sums = self.workspace, self.truth_sums
        edges, cliques = self.edges.block.of(out), self.cliques.block.of(out)
        np.subtract(sums.edge_totals, workspace.sink.edge_totals, out=edges)
        np.subtract(sums.clique_totals, workspace.sink.clique_totals, out=cliques)
        self.edges.block.tie(edges)
        cost = self.truth.factor_costs.cost
        if not len(cost):
            return 0.0
        return float(np.sum(cost * (workspace.factor_weight - workspace.true_mass)))

    def collect(self, out: np.ndarray) -> float:
        """Set the vector out = w(μ) for the marginals in the sink, and return C Σ s_g ℓ(μ)."""
        loss = self.collect_factors(out)
        return loss + self.nodes.collect(out, self.truth.loss, self.workspace.sink, self.threads)

    def _run_oracle(self, w: np.ndarray, accuracy: Accuracy) -> tuple[float, float]:
        bounds = self.oracle.run(self.potentials(w), self.kappa, self.cleared_sink(), accuracy)
        return self.workspace.total(bounds.lower), self.workspace.total(bounds.upper)

    def infer(self, w: np.ndarray, out: np.ndarray, accuracy: Accuracy) -> InferenceSums:
        lower, upper = self._run_oracle(w, accuracy)
        return InferenceSums(lower, upper, self.collect(out))

    def largest_score(self, w: np.ndarray, accuracy: Accuracy) -> float:
        """Return the upper bound of ``infer``, without the work of finding w(μ)."""
        return self._run_oracle(w, accuracy)[1]

    def add_node_variances(self, out: np.ndarray) -> np.ndarray:
        """Add the variances of linear node features, under the last marginals, to a vector.

        Returns the ``label_moments`` of those marginals.
        """
        sink = self.workspace.sink
        if self.weights.is_linear:
            self.nodes.add_variances(out, sink)
        return label_moments(sink.marginals)

    def mark(self) -> None:
        """Remember where the last inference ended."""
        self.oracle.mark()

    def go_back(self) -> None:
        """Have the next inference start from the mark."""
        self.oracle.go_back()

    def inference_size(self) -> float:
        """Estimate how many numbers inference holds, beside the sink."""
        return self.oracle.n_numbers(self.kappa)

    def sink_size(self) -> float:
        return self.structure.n_nodes * (self.weights.width + 4)

    def require_memory(
        self, solver: str, n_vectors: int, state_size: Callable[[LocalTerm], float]
    ) -> None:
        summary = self.summary
        n_parts = len(self.threads.spans(self.structure.node_starts))  # each adds up a vector
        require_memory(
            (n_vectors + n_parts - 1) * self.weights.size + self.sink_size() + state_size(self),
            f"Fitting {self.weights.n_labels:,} classes to {summary.n_nodes:,} nodes with "
            f"{summary.n_features:,} features and {summary.n_edges:,} edges by {solver}",
            "Tables grow with the square of the number of classes; use fewer classes, features "
            "or edges" + (", or a smaller n_jobs." if n_parts > 1 else "."),
        )

    def feature_sizes(self) -> FeatureSizes:
        matrix = self.nodes.matrix
        squares = column_squares(matrix, np.ones(matrix.shape[0]))
        largest = max(self.edges.norms.max(initial=0), self.cliques.norms.max(initial=0))
        return FeatureSizes(self.nodes.norms.sum(), largest, squares)
