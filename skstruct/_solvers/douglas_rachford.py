"""Douglas-Rachford splitting of the dual, with the weights solved for in every sweep.

A few directions of the weights are shared by all nodes: the features' mean, the intercept and the
tables. A coordinate step pays their whole curvature, and a linear solve does not.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from skstruct._compiled.toolchain.simd import padded, zeros
from skstruct._model.objective import Objective
from skstruct._model.penalty import DualWeights
from skstruct._model.weights.edge_ridge import EdgeRidge
from skstruct._model.weights.ridge import DesignShape, choose_ridge
from skstruct._model.weights.split import SplitWeights
from skstruct._solvers.base import Solver, Step
from skstruct._solvers.polish import polish
from skstruct._solvers.sweeps import Progress, Sweeps, progress_size
from skstruct._utils.blas import one_blas_thread
from skstruct._utils.memory import fits
from skstruct._utils.parts import Parts
from skstruct.inference._oracles.abilities import Omega
from skstruct.inference._oracles.split_state import split_size
from skstruct.inference._oracles.splitting import window_lengths


class _Sweeper:
    """The sweeps and bounds of one objective."""

    def __init__(
        self,
        objective: Objective,
        sweeps: Parts[Sweeps],
        W: np.ndarray | None,
        dual_weights: DualWeights,
    ) -> None:
        self.objective = objective
        self.sweeps = sweeps
        self.dual_weights = dual_weights
        self.w = dual_weights.w
        self.weights = weights = objective.weights
        self.split = SplitWeights(weights)
        summary = objective.data.summary
        self.shape = DesignShape.of(self.split, summary.n_features, sweeps.view(Sweeps.unweighted))
        edge_work = 40 * padded(summary.n_edges) * weights.n_labels**2
        self.kind = choose_ridge(self.shape, weights.width, edge_work)
        # In this process, the solve leaves the change in the scores where the sweep needs it.
        self.change = sweeps.local.change if sweeps.local else None
        self.W = zeros(self.shape.n_columns, weights.width) if W is None else W
        self.P = np.zeros_like(objective.data.truth_sums.edge_totals)
        self.stride = np.ones(1)
        self.last_step = np.zeros(1)
        self._split_rest()

    def _split_rest(self) -> None:
        """Find the part of the block u that sums to 0 over labels, as W and P do."""
        self.rest_W = self.rest_P = np.zeros(1)
        if self.dual_weights.rest is not None:
            self.rest_W, self.rest_P = self.split.split(self.dual_weights.rest)
            on_labels = self.rest_W[:, : self.weights.n_labels]
            on_labels -= on_labels.mean(axis=1, keepdims=True)

    def _settle(self) -> None:
        """Join W and P in ``w``, and take the step of u."""
        if self.dual_weights.rest is None:
            return self.split.join(self.W, self.P, self.w)
        self.split.join(self.W + self.rest_W, self.P + self.rest_P, self.w)
        rest = self.dual_weights.rest
        edges = self.weights.edges
        edges.tie(edges.of(self.w))  # or long strides would magnify rounding
        step = -rest
        rest[...] = 0.0
        self.dual_weights.settle()
        # Large features fix a tiny weight whatever u is, and u would creep: take longer strides.
        step += rest
        is_steady = np.abs(step - self.last_step) < 0.05 * np.abs(step)
        self.stride = np.where(is_steady, 1.3 * self.stride, 1.0)
        self.last_step = step
        self.dual_weights.limit_rest(rest + (self.stride - 1) * step)
        self._split_rest()

    def _solve(self, nodes: np.ndarray, edges: np.ndarray) -> None:
        """Solve for the change in W, so that one sweep mends the rounding of the last."""
        nodes -= self.W
        nodes -= self.rest_W
        self.W += self.ridge.solve(nodes, self.change)
        if len(self.P):
            self.P[...] = self.edge_ridge.solve(self.split.interactions(edges) - self.rest_P)
        if self.dual_weights.rest is not None:
            self._settle()

    def run_window(self, window: int, length: int) -> None:
        """It ends early if a shard has lost the penalties for which the system was factored."""
        sweeps = self.sweeps
        moments = sweeps.total(Sweeps.open_window, window, window > 0, self.W, self.P)
        self.ridge = self.kind.of(self.shape, sweeps.view(Sweeps.system))
        if len(self.P):
            self.edge_ridge = EdgeRidge(self.weights.edges, moments)
        for sweep in range(length):
            n_lost, nodes, edges = sweeps.total(Sweeps.propose, window, sweep == 0)
            if n_lost:
                return
            self._solve(nodes, edges)
            W = self.W if self.change is None else None
            sweeps.send(Sweeps.accept, W, self.P, sweep == length - 1)

    def bounds(self, tol: float, is_last: bool) -> tuple[float, float]:
        """Bound J at ``w``, whose zeros are exact, and find D at the marginals.

        They are polished if their nodes' error is what keeps the gap open.
        """
        objective, W, P = self.objective, self.W, self.P
        if self.dual_weights.rest is None:
            self._settle()
        else:
            W, P = self.split.split(self.w)
        slack, vector, loss_term = self.sweeps.total(Sweeps.measure, W, P)
        upper = objective.upper_from_slack(self.w, slack)
        lower = objective.lower(vector, loss_term)
        error = vector - self.dual_weights.dual()
        whole = 0.5 * self.weights.dot(error, error)
        of_edges = 0.5 * np.square(self.split.interactions(self.weights.edges.of(error))).sum()
        gap, allowed = upper - lower, tol * upper
        rest = gap - whole
        if gap <= allowed or whole - of_edges < 0.1 * gap or (rest > allowed and not is_last):
            return upper, lower
        shift = polish(self.sweeps, self.ridge, self.W + self.rest_W, 0.3 * abs(allowed - rest))
        return upper, max(lower, objective.lower(*self.sweeps.total(Sweeps.tilted_dual, shift)))


class DouglasRachford(Solver):
    """For linear LP and QP models on any graph. An iteration is a sweep over nodes and edges."""

    name, default_max_iter = "douglas-rachford", 20_000
    omegas = (Omega.NONE, Omega.SQUARES)
    relaxes = True
    needs_linear = True
    _progress: Progress | None = None
    _W: np.ndarray | None = None

    @classmethod
    def cost(cls, objective: Objective) -> float:
        summary = objective.data.summary
        size = split_size(summary.n_nodes, summary.n_edges, objective.weights.n_labels)
        return 1.0 if objective.data.parts.local is None or fits(size) else 1e9

    def _begin(self, objective: Objective) -> _Sweeper:
        if self._progress is None:
            objective.data.require_memory("Douglas-Rachford splitting", 9, progress_size)
            self._progress = Progress()
            self._dual = DualWeights(objective.penalty)
        self._dual.adopt(objective.penalty, 1.0)
        sweeps = objective.data.attach(Sweeps, self._progress)
        sweeper = _Sweeper(objective, sweeps, self._W, self._dual)
        self._W = sweeper.W
        return sweeper

    def steps(
        self, objective: Objective, start: np.ndarray | None, tol: float, max_iter: int
    ) -> Iterator[Step]:
        sweeper = self._begin(objective)
        count = 0
        for window, length in enumerate(window_lengths(max_iter)):
            with one_blas_thread():
                sweeper.run_window(window, length)
                count += length
                upper, lower = sweeper.bounds(tol, count == max_iter)
            yield Step(count, sweeper.w, upper, lower)
