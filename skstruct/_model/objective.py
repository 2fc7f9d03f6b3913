"""The learning objective J, and the formulas for its two bounds."""

from __future__ import annotations

import copy
import dataclasses
import math
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np

from skstruct._compiled.algebra.vectors import inner
from skstruct._compiled.graphs.loss import Loss
from skstruct._compiled.graphs.potentials import Potentials, Sink, add_labelled_edges
from skstruct._compiled.toolchain.simd import zeros
from skstruct._model.penalty import Penalty
from skstruct._model.training import Training
from skstruct._model.weights.base import Weights
from skstruct._utils.memory import require_memory
from skstruct._utils.threads import Threads
from skstruct._utils.warn import warn
from skstruct.inference._oracles.abilities import Abilities
from skstruct.inference._oracles.base import Accuracy, Oracle
from skstruct.inference._oracles.entropic import EntropicOracle
from skstruct.inference._oracles.potentials import is_long_pass, make_sink

# A bound that is the difference of large sums is moved outwards by this fraction of them.
ROUNDING = 2e-15


class Cut(NamedTuple):
    """What inference at w found. For every v, J(v) ≥ penalty(v) − v · w(μ) + gain."""

    upper: float  # on J(w)
    gain: float
    loss: float  # the gain without κΩ
    error: float  # the most by which inference falls short


class Target(NamedTuple):
    """Marginals q that stand in for the true labels, as their own w(q) and gain."""

    vector: np.ndarray
    gain: float

    def score(self, weights: Weights, w: np.ndarray) -> float:
        """The weighted sum of θ·q − κΩ(q), less that of the labels."""
        return self.gain - weights.dot(w, self.vector)


class Side:
    """The part of a solver that touches the data.

    A method returns sums over the graphs, so one side for each shard can stand in for the whole.
    """

    commands: ClassVar[tuple[str, ...]] = ()  # the methods that return nothing
    vectors: ClassVar[tuple[str, ...]] = ()  # those that give each node a weight, for a Design

    def __init__(self, objective: Objective, *arguments: object) -> None:
        self.objective = objective


S = TypeVar("S", bound=Side)


class Objective:
    """J(w) = penalty(w) + C Σ s_g ξ_g for some data, backend, C and κ, in the penalty's units."""

    target: Target | None = None  # for solvers that know J by ``cut`` alone

    def __init__(self, training: Training, C: float, backend: Abilities, threads: Threads) -> None:
        self._set_up(training, C, backend, threads)
        self.graph_weight = self.C * training.graph_weight
        self.node_weight = np.repeat(self.graph_weight, np.diff(self.structure.node_starts))
        self.total_weight = float(self.node_weight.sum())
        weights = self.weights
        threads.is_long = is_long_pass(weights.node_rows, weights.edge_rows, weights.n_labels)
        self._refuse_overflow()

    def _set_up(self, training: Training, C: float, backend: Abilities, threads: Threads) -> None:
        self.penalty = Penalty(training.weights, training.l1_ratio)
        self.training, self.C, self.kappa = training, C / self.penalty.unit, backend.kappa
        self.backend, self.threads, self.given_C = backend, threads, C
        self.weights, self.structure = training.weights, training.structure

    def _refuse_overflow(self) -> None:
        weights = self.weights
        norm = float(max(weights.node_norms.max(), weights.edge_norms.max(initial=1.0)))
        if not norm * float(self.node_weight.max()) + self.kappa < 1e100:
            raise ValueError(
                f"C={self.given_C:g}, kappa={self.kappa:g} and features of length "
                f"{math.sqrt(norm):.3g} would overflow. Scale the features down, or lower C or "
                "kappa."
            )
        if norm * float(self.node_weight.max()) > weights.greatest_exact_step:
            warn(
                f"With C={self.given_C:g} and kernel values up to {norm:.3g}, rounding is as "
                "large as the margin, so the bounds may be false. Scale the features down, or "
                "lower C.",
            )

    def require_memory(self, solver: str, n_vectors: int, n_numbers: float = 0) -> None:
        """Refuse a solver that needs more weight vectors and other numbers than can be held."""
        weights, structure = self.weights, self.structure
        n_parts = len(self.threads.spans(structure.node_starts))  # each adds up a vector of its own
        require_memory(
            (n_vectors + n_parts - 1) * weights.size
            + structure.n_nodes * (weights.width + 4)
            + n_numbers,
            f"Fitting {weights.n_labels:,} classes to {structure.n_nodes:,} nodes with "
            f"{weights.batch.features.shape[1]:,} features and {structure.n_edges:,} edges "
            f"by {solver}",
            "Tables grow with the square of the number of classes; use fewer classes, features "
            "or edges" + (", or a smaller n_jobs." if n_parts > 1 else "."),
        )

    def inference_numbers(self, is_smoothed: bool = False) -> float:
        return (self.smoother if is_smoothed else self.oracle).n_numbers()

    def require_inference(self, is_smoothed: bool) -> None:
        self.require_memory("inference", 3, self.inference_numbers(is_smoothed))

    def side(self, kind: type[S], *arguments: object) -> S:
        return kind(self, *arguments)

    def potentials(self, w: np.ndarray) -> Potentials:
        """The loss-augmented potentials: a view of w, or valid until the next inference."""
        weights = self.weights
        return Potentials(
            weights.n_labels,
            *weights.node_potentials(w, self.sink.marginals, self.threads),
            weights.edge_rows,
            weights.edge_part(w),
            weights.padding,
            self.training.loss,
        )

    @cached_property
    def sink(self) -> Sink:
        weights = self.weights
        shape = (self.structure.n_nodes, weights.n_labels)
        return make_sink(*shape, weights.edge_rows, weights.n_tables, self.node_weight)

    def cleared_sink(self) -> Sink:
        self.sink.edge_totals[...] = 0.0
        return self.sink

    @cached_property
    def true_edges(self) -> np.ndarray:
        """C Σ s_g f(ŷ) over edges."""
        sink = self.sink._replace(edge_totals=zeros(*self.sink.edge_totals.shape))
        add_labelled_edges(sink, self.structure.edges, self.training.loss.truth)
        return sink.edge_totals

    @cached_property
    def oracle(self) -> Oracle:
        return self.backend.oracle(self.structure, self.weights.n_labels, self.kappa, self.threads)

    def with_loss(self, loss: Loss) -> Objective:
        """J under another truth or other log_mask, sharing this objective's arrays."""
        other = copy.copy(self)
        other.training, other.sink = dataclasses.replace(self.training, loss=loss), self.sink
        for name in ("true_edges", "true_penalty"):
            other.__dict__.pop(name, None)
        return other

    @cached_property
    def smoother(self) -> EntropicOracle:
        assert self.backend.smoother is not None
        return self.backend.smoother(self.structure, self.weights.n_labels, 1.0, self.threads)

    def smoothed(self, temperature: float) -> Objective:
        """J at κ = 0 with an entropy added. It shares these arrays, and serves until the next."""
        smooth = copy.copy(self)
        smooth.sink, smooth.true_edges = self.sink, self.true_edges
        smooth.oracle, smooth.true_penalty = self.smoother, 0.0
        smooth.kappa = self.smoother.kappa = temperature
        return smooth

    def truth(self) -> tuple[float, np.ndarray, float]:
        """The sums that the bounds need of the true labels."""
        return self.total_weight, self.true_edges, self.true_penalty

    @cached_property
    def true_penalty(self) -> float:
        """C Σ s_g κ Ω(ŷ)."""
        if self.kappa == 0:
            return 0.0
        return self.kappa * self.total(self.oracle.regularizer_at(self.training.loss.truth))

    def total(self, per_graph: np.ndarray) -> float:
        """C Σ s_g · value."""
        return float(np.sum(self.graph_weight * per_graph))

    def accuracy(self, allowed: float, max_sweeps: int) -> Accuracy:
        """Ask inference for an error in J of at most ``allowed``."""
        return Accuracy(1e-14, max_sweeps, allowed / self.total_weight)

    def _slack(self, w: np.ndarray, inference: float) -> tuple[float, float]:
        """Turn a weighted value of inference into a slack, and say how much rounding it holds.

        Unaries are measured from the true label's, so only edges are left to subtract.
        """
        truth = inner(self.weights.edge_part(w).reshape(-1), self.true_edges.reshape(-1))
        # Each node's logarithm or squared norm is rounded at the size of κ, however small it is.
        error = ROUNDING * (
            abs(inference) + abs(truth) + abs(self.true_penalty) + self.kappa * self.total_weight
        )
        return inference - truth + self.true_penalty, error

    def upper(self, w: np.ndarray, inference: float) -> float:
        """Bound J(w), given a bound on the weighted sum of the loss-augmented maxima."""
        return self.penalty.value(w) + max(sum(self._slack(w, inference)), 0.0)

    def upper_from_slack(self, w: np.ndarray, slack: float) -> float:
        """Bound J(w), given a bound on C Σ s_g ξ_g that is a sum of terms no less than 0."""
        error = ROUNDING * (abs(slack) + abs(self.true_penalty))
        return self.penalty.value(w) + max(slack + error, 0.0)

    def lower(self, w_of_marginals: np.ndarray, gain: float) -> float:
        """D(μ), given w(μ) and gain = C Σ s_g [ℓ(μ) − κΩ(μ) + κΩ(ŷ)]."""
        error = ROUNDING * abs(self.true_penalty)
        return self.penalty.lower(w_of_marginals, gain - error)

    def collect_edges(self, out: np.ndarray) -> None:
        """Set the edge part of w(μ) from the sink."""
        tables = self.weights.edge_part(out)
        np.subtract(self.true_edges, self.sink.edge_totals, out=tables)
        self.weights.tie(tables)

    def collect(self, out: np.ndarray) -> float:
        """Set out = w(μ) from the sink, and return C Σ s_g ℓ(μ)."""
        self.collect_edges(out)
        return self.weights.collect(out, self.training.loss, self.sink, self.threads)

    def infer(
        self, w: np.ndarray, out: np.ndarray, accuracy: Accuracy
    ) -> tuple[float, float, float]:
        """Set out = w(μ); returns the weighted sums of inference's two bounds, and of ℓ(μ)."""
        bounds = self.oracle.run(self.potentials(w), self.cleared_sink(), accuracy)
        return self.total(bounds.lower), self.total(bounds.upper), self.collect(out)

    def infer_anew(
        self, w: np.ndarray, accuracy: Accuracy
    ) -> tuple[np.ndarray, float, float, float]:
        """The same, with w(μ) first."""
        out = self.weights.zeros()
        return (out, *self.infer(w, out, accuracy))

    def mark(self) -> None:
        self.oracle.mark()

    def go_back(self) -> None:
        self.oracle.go_back()

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.weights.moments(self.node_weight / self.kappa)

    def variances(self) -> np.ndarray:
        return self.weights.variances(self.sink)

    def cut(self, w: np.ndarray, out: np.ndarray, accuracy: Accuracy) -> Cut:
        """Infer at w, and set out = w(μ)."""
        lower, upper, gain = self.infer(w, out, accuracy)
        cut = Cut(self.upper(w, upper), gain, gain, upper - lower)
        if self.kappa > 0:
            (slack, error), margin = self._slack(w, lower), self.weights.dot(w, out)
            cut = cut._replace(gain=slack + margin - error - ROUNDING * abs(margin))
        if self.target is None:
            return cut
        out -= self.target.vector
        upper = cut.upper * (1 + ROUNDING) - self.target.score(self.weights, w)
        return cut._replace(upper=upper, gain=cut.gain - self.target.gain)
