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
from skstruct._model.training import Training
from skstruct._model.weights.edge_ridge import EdgeRidge
from skstruct._model.weights.ridge import choose_ridge
from skstruct._solvers.base import Solver, Step
from skstruct._solvers.polish import polish
from skstruct._solvers.sweeps import Progress, Sweeps
from skstruct._utils.blas import one_blas_thread
from skstruct._utils.memory import fits
from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.inference._oracles.split_state import split_size
from skstruct.inference._oracles.splitting import window_lengths


class _Run:
    """The sweeps and bounds of one objective."""

    def __init__(
        self, objective: Objective, sweeps: Sweeps, W: np.ndarray | None, held: DualWeights
    ) -> None:
        self.objective, self.sweeps, self.held, self.w = objective, sweeps, held, held.w
        self.weights = weights = objective.weights
        self.parts = sweeps.parts
        self.design, n_edges = self.parts.design, objective.structure.n_edges
        self.kind = choose_ridge(
            self.design, weights.width, 40 * padded(n_edges) * weights.n_labels**2
        )
        self.W = zeros(self.design.n_columns, weights.width) if W is None else W
        self.P = weights.edge_part(weights.zeros()).copy()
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
            return self.parts.join(self.W, self.P, self.w)
        self.parts.join(self.W + self.rest_W, self.P + self.rest_P, self.w)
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

    def _solve(self, nodes: np.ndarray, edges: np.ndarray) -> None:
        """Solve for the change in W, so that one sweep mends the rounding of the last."""
        nodes -= self.W
        nodes -= self.rest_W
        self.W += self.ridge.solve(nodes, self.sweeps.change)
        if self.weights.n_tables:
            self.P[...] = self.edge_ridge.solve(self.parts.interactions(edges) - self.rest_P)
        if self.held.rest is not None:
            self._settle()

    def run_window(self, window: int, length: int) -> None:
        """It ends early if a shard has lost the penalties for which the system was factored."""
        sweeps = self.sweeps
        moments = sweeps.open_window(window, window > 0, self.W, self.P)
        self.ridge = self.kind.of(self.design, sweeps.softness())
        if self.weights.n_tables:
            self.edge_ridge = EdgeRidge(self.weights, moments)
        for sweep in range(length):
            n_lost, nodes, edges = sweeps.propose(window, sweep == 0)
            if n_lost:
                return
            self._solve(nodes, edges)
            sweeps.accept(self.W if sweeps.change is None else None, self.P, sweep == length - 1)

    def bounds(self, tol: float, is_last: bool) -> tuple[float, float]:
        """Bound J at ``w``, whose zeros are exact, and find D at the marginals.

        They are polished if their nodes' error is what keeps the gap open.
        """
        objective, W, P = self.objective, self.W, self.P
        if self.held.rest is None:
            self._settle()
        else:
            W, P = self.parts.split(self.w)
        slack, vector, gain = self.sweeps.measure(W, P)
        upper, lower = objective.upper_from_slack(self.w, slack), objective.lower(vector, gain)
        error = vector - self.held.dual()
        whole = 0.5 * self.weights.dot(error, error)
        of_edges = 0.5 * np.square(self.parts.interactions(self.weights.edge_part(error))).sum()
        gap, allowed = upper - lower, tol * upper
        rest = gap - whole
        if gap <= allowed or whole - of_edges < 0.1 * gap or (rest > allowed and not is_last):
            return upper, lower
        shift = polish(self.sweeps, self.ridge, self.W + self.rest_W, 0.3 * abs(allowed - rest))
        return upper, max(lower, objective.lower(*self.sweeps.tilted_dual(shift)))


class DouglasRachford(Solver):
    """For linear LP and QP models on any graph. An iteration is a sweep over nodes and edges."""

    name, default_max_iter = "douglas-rachford", 20_000
    omegas = (Omega.NONE, Omega.SQUARES)
    relaxes = True
    _progress: Progress | None = None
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
        progress = self._progress or Progress()
        sweeps = objective.side(Sweeps, progress)
        if self._progress is None:
            self._progress, self._held = progress, DualWeights(objective.penalty)
        self._held.adopt(objective.penalty, 1.0)
        run = _Run(objective, sweeps, self._W, self._held)
        self._W = run.W
        return run

    def steps(self, objective: Objective, tol: float, max_iter: int) -> Iterator[Step]:
        run, count = self._begin(objective), 0
        for window, length in enumerate(window_lengths(max_iter)):
            with one_blas_thread():
                run.run_window(window, length)
                count += length
                upper, lower = run.bounds(tol, count == max_iter)
            yield Step(count, run.w, upper, lower)
