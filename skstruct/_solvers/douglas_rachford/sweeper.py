"""The half of Douglas-Rachford splitting that holds the weights, and finds the bounds."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import cast

import numpy as np

from skstruct._compiled.toolchain.simd import padded, zeros
from skstruct._model.objective import Objective
from skstruct._model.penalty import DualWeights
from skstruct._model.weights.design import WeightedDesign
from skstruct._model.weights.edge_ridge import EdgeRidge
from skstruct._model.weights.kernel_ridge import KernelRidge
from skstruct._model.weights.ridge import DesignShape, Ridge, choose_ridge
from skstruct._model.weights.split import SplitWeights
from skstruct._solvers.douglas_rachford.polish import polish
from skstruct._solvers.douglas_rachford.repair_bias import RepairBias
from skstruct._solvers.douglas_rachford.sweeps import Place, Sweeps
from skstruct._solvers.douglas_rachford.thresholding import Thresholding
from skstruct._utils.parts import Parts


class Sweeper:
    """The sweeps and bounds of one objective. W and P are the parts of ``SplitWeights``."""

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
        # In this process, the solve leaves the change in the scores where the sweep needs it.
        self.change = sweeps.local.change if sweeps.local else None
        self.W = zeros(self.split.n_columns, weights.width) if W is None else W
        self.P = np.zeros_like(objective.data.truth_sums.edge_totals)
        self.thresholding = None
        if dual_weights.rest is not None:
            self.thresholding = Thresholding(dual_weights, self.split)
        # The weight of each row of W and of P in the penalty, with that of any thresholding.
        self.on_W, self.on_P = np.ones(len(self.W)), np.ones(len(self.P))
        self.repair_bias = RepairBias(objective, dual_weights)
        self.dual_P = self.P  # the P of w(y), for the last solve's consistent marginals y

    @cached_property
    def _linear_ridge(self) -> Callable[[Parts[WeightedDesign], np.ndarray], Ridge]:
        """The cheapest way to solve for linear weights."""
        summary, weights = self.objective.data.summary, self.weights
        shape = DesignShape.of(self.split, summary.n_features, self.sweeps.view(Sweeps.unweighted))
        edge_work = 40 * padded(summary.n_edges) * weights.n_labels**2
        return partial(choose_ridge(shape, weights.width, edge_work).of, shape)

    def _solve(self, nodes: np.ndarray, edges: np.ndarray) -> None:
        """Solve for the change in W, so that one sweep mends the rounding of the last."""
        pull_P = self.repair_bias.surplus
        if self.thresholding is None:
            nodes -= self.W
        else:
            pull_W, pull_P = self.thresholding.pull()
            nodes += pull_W - self.on_W[:, None] * self.W
            pull_P = pull_P + self.repair_bias.surplus
        self.W += self.ridge.solve(nodes, self.change)
        if len(self.P):
            self.P[...] = self.edge_ridge.solve(self.split.interactions(edges) + pull_P)
            self.dual_P = self.on_P[:, None] * self.P - pull_P
        if self.thresholding is not None:
            self.thresholding.step(self.W, self.P)

    def open_window(self, window: int) -> None:
        """Set the penalties, and factor the systems that they give."""
        moments = self.sweeps.total(Sweeps.open_window, window, window > 0, self.W, self.P)
        system = self.sweeps.view(Sweeps.system)
        if self.thresholding is not None:
            nodes = np.zeros(self.weights.nodes.n_rows)
            if self.weights.is_linear:
                nodes = system.total(WeightedDesign.diagonal)[: len(nodes)]
            self.on_W, self.on_P = self.thresholding.adapt(np.append(nodes, moments.diagonal()))
        self.ridge: Ridge | KernelRidge
        if self.weights.is_linear:
            self.ridge = self._linear_ridge(system, self.on_W)
        else:
            self.ridge = self.sweeps.total(Sweeps.kernel_ridge, self.on_W)
        if len(self.P):
            self.edge_ridge = EdgeRidge(self.weights.edges, moments, self.on_P)

    def propose(self, place: Place) -> bool:
        """Step the edges, and solve for the weights.

        Returns False if a shard has lost the penalties for which the systems were factored.
        """
        n_lost, nodes, edges = self.sweeps.total(Sweeps.propose, place)
        if not n_lost:
            self._solve(nodes, edges)
        return not n_lost

    def accept(self, place: Place) -> None:
        """Step the nodes."""
        self.sweeps.send(Sweeps.accept, self.W if self.change is None else None, self.P, place)

    def run_window(self, window: int, length: int) -> None:
        self.open_window(window)
        for sweep in range(length):
            place = Place(window, sweep, length)
            if not self.propose(place):
                return
            self.accept(place)

    def _polished(self, goal: float) -> tuple[np.ndarray, float]:
        """Return w(μ) and the loss term, once the error of the nodes' marginals is below a goal."""
        ridge, W = cast(Ridge, self.ridge), self.W
        if self.thresholding is not None:
            W, _ = self.split.split_centred(self.dual_weights.dual())
            ridge = self._linear_ridge(self.sweeps.view(Sweeps.system), np.ones(len(W)))
        return self.sweeps.total(Sweeps.tilted_dual, polish(self.sweeps, ridge, W, goal))

    def _prune(self, W: np.ndarray, P: np.ndarray, upper: float, allowed: float) -> float:
        """Leave ``w`` only its support vectors, unless that costs too much; return its bound on J.

        The β of the other nodes only tends to 0, and large kernel values can make even that count.
        """
        pruned = self.sweeps.total(Sweeps.pruned, W)
        if pruned is None:
            return upper
        w = self.w.copy()
        self.weights.nodes.of(w)[...] = pruned[: self.weights.nodes.n_rows]
        own = self.objective.upper_from_slack(w, self.sweeps.total(Sweeps.slack, pruned, P))
        if not own - upper <= min(allowed, 0.1 * upper):
            return upper
        self.w[...] = w
        return own

    def bounds(self, tol: float, is_last: bool) -> tuple[float, float, np.ndarray]:
        """Bound J at ``w``, whose zeros are exact, and find D and w(μ) at the marginals.

        They are polished if their nodes' error is what keeps the gap open.
        """
        objective, W, P = self.objective, self.W, self.P
        if self.thresholding is None:
            self.split.join(W, P, self.w)
        else:
            W, P = self.split.split(self.w)
        slack, vector, loss_term = self.sweeps.total(Sweeps.measure, W, P)
        upper = objective.upper_from_slack(self.w, slack)
        lower = objective.lower(vector, loss_term)
        if not self.weights.is_linear:
            upper = self._prune(W, P, upper, 10 * max(upper - lower, tol * upper))
        error = vector - self.dual_weights.dual()
        whole = 0.5 * self.weights.dot(error, error)
        edge_error = self.split.interactions(self.weights.edges.of(error))
        of_nodes = whole - 0.5 * np.square(edge_error).sum()
        gap, allowed = upper - lower, tol * upper
        if not allowed < gap < math.inf:
            return upper, lower, vector
        self.repair_bias.follow(edge_error, P, loss_term, gap)
        found = [(vector, loss_term)]
        is_worth_it = of_nodes >= 0.1 * gap and (gap - whole <= allowed or is_last)
        if is_worth_it and self.weights.is_linear:
            found.append(self._polished(0.3 * abs(allowed - gap + whole)))
        if self.repair_bias.is_in_use:
            found.append(self.repair_bias.mix(*found[-1]))
        lowers = [lower, *(objective.lower(*point) for point in found[1:])]
        best = int(np.nanargmax(lowers))
        return upper, lowers[best], found[best][0]
