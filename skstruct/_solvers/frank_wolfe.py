"""Block-coordinate pairwise Frank-Wolfe on forests (Osokin et al., 2016)."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from skstruct._compiled.algebra.rows import Rows, Span
from skstruct._compiled.algebra.vectors import combine
from skstruct._compiled.frank_wolfe.learning import Grams, Rule, StepWork, visit
from skstruct._compiled.frank_wolfe.sparse_marginals import (
    SparseMarginals,
    empty_marginals,
    expand,
    measure,
    start_at,
)
from skstruct._compiled.graphs.loss import NO_TABLE
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.graphs.shuffle import Shuffler
from skstruct._compiled.toolchain.simd import LANES, zeros
from skstruct._compiled.trees.max_product import max_work
from skstruct._data.samples import starts_of
from skstruct._model.objective import Objective
from skstruct._model.penalty import DualWeights
from skstruct._model.weights.kernel_ridge import MOST_FACTORED
from skstruct._solvers.base import Solver, Step, stiffness
from skstruct._solvers.loop import relative_gap
from skstruct._utils.memory import fits
from skstruct.inference._oracles.abilities import Omega

_FIRST_SLOTS = 4


class _Passes:
    """The passes and bounds of one objective."""

    repeats = 5

    def __init__(
        self,
        objective: Objective,
        marginals: SparseMarginals,
        grams: Grams,
        dual_weights: DualWeights,
    ) -> None:
        self.objective = objective
        self.sparse_marginals = marginals
        self.grams = grams
        self.dual_weights = dual_weights
        self.w = dual_weights.w
        self.term = term = objective.local
        weights, structure = term.weights, term.structure
        self.forest = structure.forest
        self.theta = term.potentials(self.w)
        self.item_sizes = np.diff(self.forest.starts)
        self.gaps = np.zeros(len(self.item_sizes))
        size, width = structure.largest_tree, weights.width
        self.shape = (size, weights.n_labels, width, structure.n_edges > 0)
        self.search_work = max_work(*self.shape)
        self.work = StepWork(
            gradient=zeros(size, width),
            change=zeros(size, width),
            away=np.zeros(size, np.int32),
            links=np.zeros((3, size), np.int64),
            part=np.zeros((3, size), np.int64),
            saved=zeros(len(self.search_work.table)),
            direction=zeros(*self.theta.edge_table.shape),
            probe=zeros(term.nodes.n_visited_rows, LANES),
            lanes=zeros(2, LANES),
        )
        tables = dual_weights.table_rules()
        self.rule = Rule(
            term.nodes.rows,
            term.workspace.node_weight,
            objective.kappa,
            tables,
            tables._replace(rest=NO_TABLE),
            True,
        )

    def _make_room(self) -> None:
        """Once a position has filled its slots, give each twice as many as it uses, and more."""
        old, slots = self.sparse_marginals, np.diff(self.sparse_marginals.starts)
        if not (old.used == slots).any():
            return
        slots = np.maximum(slots, 2 * old.used + 2)
        if fits(3 * slots.sum()):
            self.sparse_marginals = new = empty_marginals(slots)
            new.used[...] = old.used
            within = np.arange(old.used.sum()) - starts_of(old.used)[:-1].repeat(old.used)
            source, target = (
                marginals.starts[:-1].repeat(old.used) + within for marginals in (old, new)
            )
            for before, after in zip(old[2:], new[2:]):
                after[target] = before[source]

    def visit(self, theta: Potentials, write: Rows, items: np.ndarray, repeats: int) -> None:
        rule, work = self.rule._replace(write=write), (self.work, self.search_work)
        for _ in range(repeats):
            visit(
                theta, self.forest, self.sparse_marginals, self.grams, items, *work, rule, self.gaps
            )

    def marginals(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sink, sizes = self.term.workspace.sink, self.item_sizes[items]
        expand(self.forest, self.sparse_marginals, items, sink.marginals)
        shift = np.repeat(self.forest.starts[items] - starts_of(sizes)[:-1], sizes)
        return self.forest.node[shift + np.arange(len(shift))], sink.marginals

    def run_pass(self, trees: np.ndarray, searching: bool) -> None:
        self.rule = self.rule._replace(searching=searching)
        if searching:
            self._make_room()
        self.term.nodes.sweep(self.w, self.theta, trees, self.term.workspace.sink, self)
        self.dual_weights.settle()

    def bounds(self, w: np.ndarray) -> tuple[float, float]:
        """Bound J at some weights, and find D at the marginals."""
        objective, term = self.objective, self.term
        theta = term.potentials(w)

        def part(span: Span) -> tuple[float, float]:
            own = theta._replace(edge_table=theta.edge_table.copy())
            data = (own, self.forest, self.sparse_marginals, span, max_work(*self.shape))
            return measure(
                *data, objective.kappa, term.workspace.node_weight, zeros(len(self.work.saved))
            )

        threads = term.threads
        loss_term, bound = np.sum(
            threads.map(part, threads.spans(self.forest.starts)), axis=0
        ).tolist()
        lower = objective.lower(self.dual_weights.dual(), loss_term + term.truth_sums.regularizer)
        return objective.upper(w, bound), lower


class FrankWolfe(Solver):
    """For LP and QP inference on forests. An iteration runs max-product once on every tree."""

    name, default_max_iter = "frank-wolfe", 5000
    omegas = (Omega.NONE, Omega.SQUARES)
    can_stall = True
    takes_shards = False
    takes_cliques = False
    _marginals: SparseMarginals | None = None
    _C: float

    @classmethod
    def obstacle(cls, objective: Objective) -> str | None:
        if reason := super().obstacle(objective):
            return reason
        structure, most = objective.local.structure, objective.local.nodes.largest_item
        if not structure.is_forest:
            return f"needs forests, but X[{structure.has_cycle.argmax()}] has a cycle"
        if structure.largest_tree > most:
            return (
                f"takes trees of up to {most} nodes with this kernel and cache_size, but one has "
                f"{structure.largest_tree}"
            )
        return None

    @classmethod
    def cost(cls, objective: Objective) -> float:
        """It pays for no tables, but a tree's Gram matrix grows with the square of its size.

        One tree that is too large holds back the whole fit.
        """
        term = objective.local
        structure, n_labels = term.structure, term.weights.n_labels
        sizes = np.diff(structure.forest.starts).astype(np.float64)
        typical_size = np.sqrt(np.sum(sizes**3) / sizes.sum())
        if typical_size > (20 if term.kappa > 0 else 50) * n_labels:
            return 1e4
        if not term.weights.is_linear and structure.n_nodes > MOST_FACTORED:
            return 0.5  # its steps are sparse, and so need few rows of the Gram matrix
        if not structure.n_edges:
            return 1e4
        effort = stiffness(objective) / (n_labels**3 / 10)
        if not term.nodes.is_high_dimensional:
            effort *= 4  # few features make splitting cheap
        return min(math.sqrt(effort) + 0.1, 1e3)

    def _begin(self, objective: Objective) -> _Passes:
        if self._marginals is None:
            term = objective.local
            forest = term.structure.forest
            sizes = np.diff(forest.starts)
            starts = starts_of(sizes**2)
            term.require_memory(
                "Frank-Wolfe (for long chains, use solver='douglas-rachford')",
                4,
                lambda _: starts[-1] + 4 * _FIRST_SLOTS * len(forest.node),
            )
            self._marginals = empty_marginals(np.full(len(forest.node), _FIRST_SLOTS))
            truth = term.truth.loss.truth[forest.node]
            start_at(forest, self._marginals, objective.weights.width, truth)
            self._grams = Grams(starts, np.empty(starts[-1]), np.zeros(len(sizes), bool))
            self._dual = DualWeights(objective.penalty)
            self._C = objective.C
        self._dual.adopt(objective.penalty, objective.C / self._C)
        self._C = objective.C
        return _Passes(objective, self._marginals, self._grams, self._dual)

    def vectors(self) -> list[np.ndarray]:
        return [self._dual.w]

    def resume(self, shift: np.ndarray | None) -> None:
        self._dual.w += 0.0 if shift is None else shift

    def steps(
        self, objective: Objective, start: np.ndarray | None, tol: float, max_iter: int
    ) -> Iterator[Step]:
        passes = self._begin(objective)
        mean = objective.weights.zeros()
        shuffler = Shuffler(len(passes.gaps), self.seed, group_size=1)
        is_linear = objective.weights.is_linear
        # With a kernel, every pass pays for the rows of the Gram matrix, and a bound does not.
        n_cheap = 2 + objective.weights.n_labels // 25 if is_linear else 1
        due, goal = 2, 0.0
        for iteration in range(1, max_iter + 1):
            passes.run_pass(shuffler.draw(), searching=True)
            estimate = float(passes.gaps.sum())
            # Trees that were far from their best get more steps, among the pairs that they have.
            # The more labels there are, the less that costs beside a search.
            again = passes.gaps > 0.5 * passes.gaps.mean()
            for _ in range(n_cheap):
                order = shuffler.draw()
                passes.run_pass(order[again[order]], searching=False)
            self._marginals = passes.sparse_marginals
            share = 6 / (iteration + 5)  # the mean leans heavily on late iterates
            combine(mean, 1 - share, mean, share, passes.dual_weights.dual())
            # A bound costs most of a pass, so the gaps met along the way say when to try one.
            if iteration < min(due, max_iter) and estimate > goal:
                continue
            best = passes.dual_weights.weights_of(mean)
            upper, lower = passes.bounds(best)
            if upper - lower > estimate and (current := passes.bounds(passes.w)[0]) < upper:
                best, upper = passes.w, current
            yield Step(iteration, best, upper, lower, passes.dual_weights.dual())
            due = iteration + (max(2, iteration // 2) if is_linear else 1)
            goal = estimate * min(tol / max(relative_gap(upper, lower), 1e-300), 0.95)
