"""Ascent on the whole dual, node by node and edge by edge, with no inference inside."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from skstruct._compiled.admm.bounds import upper_bound
from skstruct._compiled.admm.learning import Learner, feasible_loss_term, learn_edges, learn_nodes
from skstruct._compiled.admm.sweep import Admm, Sweep, admm_size, admm_work, empty_admm, open_window
from skstruct._compiled.algebra.rows import Rows, Span
from skstruct._compiled.algebra.vectors import combine
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.graphs.shuffle import Shuffler
from skstruct._data.samples import starts_of
from skstruct._model.objective import Objective
from skstruct._model.penalty import DualWeights
from skstruct._model.weights.kernel_ridge import MOST_FACTORED
from skstruct._model.weights.maps import pieces
from skstruct._solvers.base import Solver, Step, stiffness
from skstruct.inference._oracles.abilities import Omega
from skstruct.inference._oracles.potentials import fill_in_parts

_WINDOW = 10


class _Sweeper:
    """The sweeps and bounds of one objective."""

    repeats = 3

    def __init__(
        self, objective: Objective, state: Admm, dual_weights: DualWeights, seed: int
    ) -> None:
        self.objective = objective
        self.state = state
        self.dual_weights = dual_weights
        self.w = dual_weights.w
        self.term = term = objective.local
        weights, structure = term.weights, term.structure
        self.item_sizes = np.broadcast_to(1, structure.n_nodes)
        self.theta = term.potentials(self.w)
        self.shape = (weights.n_labels, weights.width, structure.n_edges > 0)
        self.work = admm_work(*self.shape)
        weight = term.workspace.node_weight
        curvatures = (weight * term.nodes.norms, weight[state.ends[:, 0]] * term.edges.norms)
        self.rule = Learner(term.nodes.rows, weight, *curvatures, dual_weights.table_rules())
        self.nodes = Shuffler(structure.n_nodes, seed)
        self.edges = Shuffler(structure.n_edges, seed + 1)
        self.together = structure.whole._replace(
            node_starts=starts_of([structure.n_nodes]), edge_starts=starts_of([structure.n_edges])
        )
        self.vector = weights.zeros()

    def first_penalty(self) -> float:
        """Return the geometric mean of how stiff the weights make nodes and edges."""
        n_edges, n_labels = len(self.state.ends), self.theta.n_labels
        nodes, edges = self.rule.node_curvature.sum(), self.rule.edge_curvature.sum()
        mean = math.sqrt(nodes / (2 * n_labels)) * math.sqrt(edges) / max(n_edges, 1)
        return mean + self.objective.kappa or 1.0

    def visit(self, theta: Potentials, write: Rows, items: np.ndarray, repeats: int) -> None:
        rule = self.rule._replace(write=write)
        for _ in range(repeats):
            learn_nodes(self.state, theta, items, self.work, self.sweep, rule)

    def marginals(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return items, self.state.node

    def run_window(self, penalty: float, length: int, mean: np.ndarray) -> float:
        """Sweep, set ``mean`` to the mean dual vector, and return the window's penalty."""
        term, state = self.term, self.state
        opening = partial(open_window, state, self.together, 0, self.theta.n_labels)
        [penalty] = term.threads.map(opening, [penalty])
        for age in range(length):
            self.sweep = Sweep(term.kappa, penalty, float(age))
            term.nodes.sweep(self.w, self.theta, self.nodes.draw(), term.workspace.sink, self)
            for piece in pieces(self.edges.draw(), 5 * state.edge.size):
                learn_edges(state, self.theta, piece, self.work, self.sweep, self.rule)
            self.dual_weights.settle()
            combine(mean, age / (age + 1), mean, 1 / (age + 1), self.dual_weights.dual())
        return penalty

    def bounds(self, w: np.ndarray, v: np.ndarray, rewind: float) -> tuple[float, float]:
        """Bound from above and below at the iterate, or at the window's mean."""
        objective, term, state = self.objective, self.term, self.state
        parts, kappa = term.structure.whole, term.kappa
        theta = term.potentials(w)

        def above(span: Span) -> float:
            work = admm_work(*self.shape)
            return upper_bound(state, theta, parts, span, work, kappa, rewind, term.workspace.sink)

        def below(span: Span, sink: Sink) -> float:
            work = admm_work(*self.shape)
            return feasible_loss_term(state, theta, parts, span, work, kappa, rewind, sink)

        threads = term.threads
        upper = objective.upper(w, sum(threads.map(above, threads.spans(parts.node_starts))))
        loss_term = sum(fill_in_parts(threads, parts.node_starts, term.cleared_sink(), below))
        # Repair changes edges alone, so the node part of w(μ) is that of v.
        self.vector[...] = v
        loss_term += term.collect_factors(self.vector)
        return upper, objective.lower(self.vector, loss_term + term.truth_sums.regularizer)


def _move_to_truth(state: Admm, labels: np.ndarray, kept: float) -> None:
    """Set μ ← ŷ + kept · (μ − ŷ), for the (n_nodes,) true labels."""
    ends, width = labels[state.ends], state.node.shape[1]
    pairs = ends[:, 0].astype(np.int64) * width + ends[:, 1]
    for marginals, true in (state.node, labels), (state.edge, pairs), (state.margin, ends.ravel()):
        if kept > 0:
            marginals *= kept
        marginals[np.arange(len(true)), true] += 1 - kept


class AdmmSolver(Solver):
    """For LP and QP inference on any graph. An iteration is a sweep over all nodes and edges."""

    name, default_max_iter = "admm", 20_000
    omegas = (Omega.NONE, Omega.SQUARES)
    relaxes = True
    can_stall = True
    takes_shards = False
    takes_cliques = False
    _state: Admm | None = None

    @classmethod
    def cost(cls, objective: Objective) -> float:
        """Its sweeps need no solve, but multiply with the stiffness and with the edges."""
        summary = objective.data.summary
        if not objective.weights.is_linear:
            # Its sweeps pay for the Gram matrix as any others do, and are few only without edges.
            is_large_table = not summary.n_edges and summary.n_nodes > MOST_FACTORED
            return 0.4 if is_large_table and objective.kappa > 0 else 3.0
        effort = max(stiffness(objective) / 10, summary.n_edges / 2000)
        return min(math.sqrt(effort + 0.2), 1e3)

    def _begin(self, objective: Objective) -> _Sweeper:
        term = objective.local
        structure, labels = term.structure, term.truth.loss.truth
        shape = (term.weights.n_labels, term.weights.width)
        if self._state is None:
            size = admm_size(structure.n_nodes, structure.n_edges, *shape) + 8 * structure.n_edges
            term.require_memory("ADMM", 4, lambda _: size)
            self._state = empty_admm(structure.edges, structure.n_nodes, *shape)
            self._dual = DualWeights(objective.penalty)
            self._C = objective.C
            _move_to_truth(self._state, labels, 0.0)
        elif objective.C > self._C:
            # w = C · (f(ŷ) − f(μ)) stays as it is if μ gives way.
            _move_to_truth(self._state, labels, self._C / objective.C)
        self._dual.adopt(objective.penalty, min(objective.C / self._C, 1.0))
        self._C = objective.C
        return _Sweeper(objective, self._state, self._dual, self.seed)

    def vectors(self) -> list[np.ndarray]:
        return [self._dual.w]

    def resume(self, shift: np.ndarray | None) -> None:
        self._dual.w += 0.0 if shift is None else shift

    def steps(
        self, objective: Objective, start: np.ndarray | None, tol: float, max_iter: int
    ) -> Iterator[Step]:
        sweeper = self._begin(objective)
        mean = objective.weights.zeros()
        penalty = sweeper.first_penalty()
        sweeps = 0
        while sweeps < max_iter:
            length = min(max(_WINDOW, sweeps // 10), max_iter - sweeps)
            penalty = sweeper.run_window(penalty, length, mean)
            sweeps += length
            upper, lower = sweeper.bounds(sweeper.w, sweeper.dual_weights.dual(), 0.0)
            typical = sweeper.dual_weights.weights_of(mean)
            mean_upper, mean_lower = sweeper.bounds(typical, mean, 1 / length)
            best = sweeper.w if upper <= mean_upper else typical
            dual = sweeper.dual_weights.dual() if lower >= mean_lower else mean
            yield Step(sweeps, best, min(upper, mean_upper), max(lower, mean_lower), dual)
