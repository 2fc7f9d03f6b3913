"""Douglas-Rachford splitting of the dual, with the weights solved for in every sweep.

A few directions of the weights are shared by all nodes: the features' mean, the intercept and the
tables. A coordinate step pays their whole curvature, and a linear solve does not.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from skstruct._compiled.toolchain.simd import zeros
from skstruct._model.objective import Objective
from skstruct._model.penalty import DualWeights
from skstruct._model.training import Training
from skstruct._model.weights.edge_ridge import EdgeRidge
from skstruct._model.weights.ridge import choose_ridge
from skstruct._model.weights.split import SplitWeights
from skstruct._solvers.base import Solver, Step
from skstruct._solvers.polish import polish
from skstruct._utils.blas import one_blas_thread
from skstruct._utils.memory import fits
from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.inference._oracles.split_state import SplitState, split_size
from skstruct.inference._oracles.splitting import Splitting, window_lengths

_FIRST_PENALTY = 10.0


class _Run:
    """The sweeps and bounds of one objective."""

    def __init__(
        self, objective: Objective, state: SplitState, W: np.ndarray | None, held: DualWeights
    ) -> None:
        self.objective, self.weights, threads = objective, objective.weights, objective.threads
        weights = objective.weights
        self.held, self.w, self.dual_weights = held, held.w, weights.zeros()
        theta = objective.potentials(self.w)
        self.split = Splitting(state, theta, objective.node_weight, objective.kappa, threads)
        self.parts = SplitWeights(weights, threads)
        self.design = self.parts.design
        self.kind = choose_ridge(self.design, weights.width, 40 * state.tables.size)
        self.W = zeros(self.design.n_columns, weights.width) if W is None else W
        self.design.multiply(self.W, self.split.nodes.scores)
        self.marginals = np.zeros_like(self.split.nodes.agreed)
        self.stride, self.last_step = np.ones(1), np.zeros(1)
        self._split_rest()

    def _split_rest(self) -> None:
        """Find the part of the block u that sums to 0 over labels, as W and P do."""
        self.rest_W = self.rest_P = np.zeros(1)
        if self.held.rest is not None:
            self.rest_W, self.rest_P = self.parts.split(self.held.rest)
            on_labels = self.rest_W[:, : self.weights.n_labels]
            on_labels -= on_labels.mean(axis=1, keepdims=True)

    def _settle(self) -> None:
        """Join W and P in ``w``, and take the step of u."""
        if self.held.rest is None:
            return self.parts.join(self.W, self.split.interactions, self.w)
        self.parts.join(self.W + self.rest_W, self.split.interactions + self.rest_P, self.w)
        rest = self.held.rest
        self.weights.tie(self.weights.edge_part(self.w))  # or long strides would magnify rounding
        step, rest[...] = -rest, 0.0
        self.held.settle()
        # Large features fix a tiny weight whatever u is, and u would creep: take longer strides.
        step += rest
        is_steady = np.abs(step - self.last_step) < 0.05 * np.abs(step)
        self.stride, self.last_step = np.where(is_steady, 1.3 * self.stride, 1.0), step
        self.held.limit_rest(rest + (self.stride - 1) * step)
        self._split_rest()

    def _rescore(self, residuals: np.ndarray) -> None:
        """Solve for the change in W, so that one sweep mends the rounding of the last."""
        right = self.design.collect(residuals)
        right -= self.W
        right -= self.rest_W
        self.W += self.ridge.solve(right, residuals)
        if self.weights.n_tables:
            right = self.parts.interactions(self.objective.true_edges - self.split.take_totals())
            self.split.interactions[...] = self.edge_ridge.solve(right - self.rest_P)
        if self.held.rest is not None:
            self._settle()

    def run_window(self, length: int) -> None:
        split, features = self.split, self.parts.features
        split.set_penalties()
        self.ridge = self.kind.of(self.design, split.nodes.weight * split.nodes.softness)
        if self.weights.n_tables:
            weight = (split.edges.weight / split.edges.penalty)[: features.shape[0]]
            self.edge_ridge = EdgeRidge(self.weights, features, weight)
        split.sweep(length, self._rescore)

    def upper(self) -> float:
        """Bound J at ``w``, whose zeros are exact."""
        split, W, P = self.split, self.W, self.split.interactions.copy()
        if self.held.rest is None:
            self._settle()
        else:
            W, split.interactions[...] = self.parts.split(self.w)
        self.design.multiply(W, split.nodes.scores)
        upper = self.objective.upper_from_slack(self.w, split.slack())
        if W is not self.W:
            split.interactions[...] = P
            self.design.multiply(self.W, split.nodes.scores)
        return upper

    def _lower_at_marginals(self) -> float:
        objective, sink = self.objective, self.objective.sink
        sink.marginals[...] = self.marginals[:-1]
        sink.edge_totals[...], spread = self.split.repair(self.marginals)
        gain = objective.collect(self.dual_weights) + objective.kappa * spread
        return objective.lower(self.dual_weights, gain)

    def lower(self, upper: float, tol: float, is_last: bool) -> float:
        """D at the marginals, polished if their nodes' error is what keeps the gap open."""
        self.marginals[:-1] = self.split.state.marginal
        lower = self._lower_at_marginals()
        error = self.dual_weights - self.held.dual()
        whole = 0.5 * self.weights.dot(error, error)
        of_edges = 0.5 * np.square(self.parts.interactions(self.weights.edge_part(error))).sum()
        gap, allowed = upper - lower, tol * upper
        rest = gap - whole
        if gap <= allowed or whole - of_edges < 0.1 * gap or (rest > allowed and not is_last):
            return lower
        polish(
            self.split, self.ridge, self.W + self.rest_W, self.marginals, 0.3 * abs(allowed - rest)
        )
        return max(lower, self._lower_at_marginals())


class DouglasRachford(Solver):
    """For linear LP and QP models on any graph. An iteration is a sweep over nodes and edges."""

    name, default_max_iter = "douglas-rachford", 20_000
    omegas = (Omega.NONE, Omega.SQUARES)
    relaxes = True
    _state: SplitState | None = None
    _W: np.ndarray | None = None

    @classmethod
    def obstacle(cls, training: Training, backend: Abilities) -> str | None:
        linear = None if training.weights.has_design else "needs kernel='linear'"
        return super().obstacle(training, backend) or linear

    @classmethod
    def cost(cls, training: Training, backend: Abilities, C: float) -> float:
        structure, n_labels = training.structure, training.weights.n_labels
        return 1.0 if fits(split_size(structure.n_nodes, structure.n_edges, n_labels)) else 1e9

    def _begin(self, objective: Objective) -> _Run:
        structure, n_labels = objective.structure, objective.weights.n_labels
        if self._state is None:
            size = split_size(
                structure.n_nodes, structure.n_edges, n_labels, objective.threads.n_parts
            )
            objective.require_memory("Douglas-Rachford splitting", 9, size)
            start = zeros(structure.n_nodes, objective.weights.width)
            start[np.arange(len(start)), objective.training.loss.truth] = 1.0
            self._state = SplitState(structure.edges, start, n_labels, _FIRST_PENALTY)
            self._held = DualWeights(objective.penalty)
        self._held.adopt(objective.penalty, 1.0)
        run = _Run(objective, self._state, self._W, self._held)
        self._W = run.W
        return run

    def steps(self, objective: Objective, tol: float, max_iter: int) -> Iterator[Step]:
        run, sweeps = self._begin(objective), 0
        for length in window_lengths(max_iter):
            with one_blas_thread():
                if sweeps:
                    run.split.adapt()
                run.run_window(length)
                sweeps, upper = sweeps + length, run.upper()
                lower = run.lower(upper, tol, sweeps == max_iter)
            yield Step(sweeps, run.w, upper, lower)
