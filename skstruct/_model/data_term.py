"""The sums over the data that the objective is made of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Concatenate, NamedTuple

import numpy as np

from skstruct._compiled.graphs.loss import Loss
from skstruct._compiled.graphs.potentials import Potentials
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
    largest_edge_norm: float  # squared
    column_squares: np.ndarray  # (n_features,): the sum of each feature's squares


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
        self.structure, self.weights, self.nodes, self.edges = workspace.features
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

        It goes on from this term's messages, unless it is given an oracle of its own.
        """
        truth = Truth.of(loss, self.workspace)
        return LocalTerm(self.summary, self.workspace, truth, self.kappa, oracle or self.oracle)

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
        return Potentials(
            self.weights.n_labels,
            *self.nodes.potentials(w, self.workspace.sink.marginals, self.threads),
            self.edges.rows,
            self.edges.block.of(w),
            self.workspace.padding,
            self.truth.loss,
        )

    def collect_edges(self, out: np.ndarray) -> None:
        """Set the tables of the vector out to those of w(μ), for the marginals in the sink."""
        tables = self.edges.block.of(out)
        np.subtract(self.truth_sums.edge_totals, self.workspace.sink.edge_totals, out=tables)
        self.edges.block.tie(tables)

    def collect(self, out: np.ndarray) -> float:
        """Set the vector out = w(μ) for the marginals in the sink, and return C Σ s_g ℓ(μ)."""
        self.collect_edges(out)
        return self.nodes.collect(out, self.truth.loss, self.workspace.sink, self.threads)

    def infer(self, w: np.ndarray, out: np.ndarray, accuracy: Accuracy) -> InferenceSums:
        workspace = self.workspace
        bounds = self.oracle.run(self.potentials(w), self.kappa, workspace.cleared_sink(), accuracy)
        lower, upper = workspace.total(bounds.lower), workspace.total(bounds.upper)
        return InferenceSums(lower, upper, self.collect(out))

    def largest_score(self, w: np.ndarray, accuracy: Accuracy) -> float:
        """Return the upper bound of ``infer``, without the work of finding w(μ)."""
        workspace = self.workspace
        bounds = self.oracle.run(self.potentials(w), self.kappa, workspace.cleared_sink(), accuracy)
        return workspace.total(bounds.upper)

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
        return FeatureSizes(self.nodes.norms.sum(), self.edges.norms.max(initial=0), squares)
