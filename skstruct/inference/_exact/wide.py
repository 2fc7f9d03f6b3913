"""The best labellings of a graph that is too wide to eliminate.

The relaxation settles most nodes of real graphs. So only a core is searched: the nodes and edges
at which the best labelling so far has a cost. Costs outside it are left out, which keeps the bound
true; if the core's best labelling has one, the core grows.
"""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from skstruct._compiled.exact.network import Found, MarkovNetwork
from skstruct.inference._exact.integer_program import Searched
from skstruct.inference._exact.limits import Clock
from skstruct.inference._exact.linear_program import LinearProgram
from skstruct.inference._exact.moves import move_regions
from skstruct.inference._exact.networks import best_distinct, conditioned, edges_among, score
from skstruct.inference._exact.plan import QUICK, Plan, plan_from
from skstruct.inference._exact.relaxation import Relaxation
from skstruct.inference._exact.thorough import search_thoroughly

_SWEEPS, _MOST_SWEEPS = 10, 3000
_PER_SECOND = 1e9  # entries of tables
_ROUNDING = 1e-13


def _best_sums(plan: Plan, found: Found) -> np.ndarray:
    """Join the subproblems' k best into those of the whole, (k or fewer, n), best first."""
    k = len(found.labels)
    order = np.argsort(-found.scores, axis=1, kind="stable")
    scores = np.take_along_axis(found.scores, order, axis=1)
    drops = scores[:, :1] - scores
    chosen = np.zeros((1, 0), int)
    varied = np.argsort(drops[:, 1], kind="stable")[: k - 1]
    total = np.zeros(1)
    for index in varied:
        # A pair of ranks has the product of those ranks at least as good as itself.
        counts = k // np.arange(1, len(total) + 1)
        old, new = np.arange(len(total)).repeat(counts), np.concatenate([*map(np.arange, counts)])
        sums = total[old] + drops[index, new]
        best = np.argsort(sums, kind="stable")[: min(k, np.isfinite(sums).sum())]
        total, chosen = sums[best], np.column_stack([chosen[old[best]], new[best]])
    ranks = np.zeros((len(total), len(scores)), int)
    ranks[:, varied] = chosen
    rows = order[np.arange(len(order)), ranks].repeat(plan.sizes, axis=1)
    labels = np.empty(rows.shape, np.int32)
    labels[:, plan.subproblems.nodes] = found.labels[rows, plan.subproblems.nodes]
    return labels


class WideSearch:
    """A search that keeps the best labelling so far, and a true bound on the best score.

    It is done once the two are within ``tolerance``.
    """

    def __init__(self, network: MarkovNetwork, clock: Clock, tolerance: float = 0.0) -> None:
        self.network, self.clock, self.tolerance = network, clock, tolerance
        self.relaxation = Relaxation(network, clock.threads)
        n_nodes = len(network.unary)
        self.labels, self.value = np.zeros(n_nodes, np.int32), -np.inf
        self.upper = np.inf
        self.core, self.is_solved = np.zeros(n_nodes, bool), np.zeros(n_nodes, bool)
        self.least_cost = np.zeros(n_nodes)  # of each part of the core, at one of its nodes

    @property
    def is_done(self) -> bool:
        if self.value == -np.inf:
            return self.upper == -np.inf
        return self.upper - self.value <= max(self.tolerance, _ROUNDING * abs(self.value))

    def offer(self, labels: np.ndarray) -> None:
        """Keep a labelling of shape (n,) if it is the best so far."""
        if (value := score(self.network, labels)) > self.value or self.value == -np.inf:
            self.labels, self.value = labels, value

    def _affordable(self, n_sweeps: int, seconds: float) -> int:
        most = _PER_SECOND * max(seconds, 0.2) / (self.relaxation.work + 1)
        return int(max(min(n_sweeps, most), 1))

    def _sweep(self) -> None:
        self.relaxation.tighten(self._affordable(_SWEEPS, self.clock.left / 4))
        self.offer(self.relaxation.settled())
        self.upper = min(self.upper, self.relaxation.bound)

    def _tighten(self) -> None:
        """Lower the bound until little of the gap is the LP's own, or half the time is gone."""
        relaxation = self.relaxation
        enough = min(self.clock.left / 2, 1e9)
        self._sweep()
        if self.is_done or not self.clock.left or not LinearProgram.can_hold(self.network):
            return
        program = LinearProgram(self.network, self.clock.threads)
        count = 0
        while not self.is_done and count < _MOST_SWEEPS and self.clock.left > enough:
            length = self._affordable(max(count, 5 * _SWEEPS), self.clock.left - enough)
            messages, labels, gap = program.run(length)
            relaxation.restart(messages)
            self._sweep()
            self.offer(relaxation.settled(labels))
            count += length
            if gap < 0.2 * (relaxation.bound - self.value) < np.inf:
                return

    def _grow(self, labels: np.ndarray) -> bool:
        """Add to the core all that has a cost under ``labels``, (n,); return whether it grew."""
        nodes, edges = self.relaxation.costs(labels)
        grown = self.core.copy()
        grown[nodes > 0] = grown[self.network.ends[edges > 0]] = True
        grown |= grown.mean() > 0.5
        has_grown = not np.array_equal(grown, self.core)
        self.core = grown
        return has_grown

    def _solve_core(self, labels: np.ndarray, is_thorough: bool) -> None:
        """Solve the new or unsolved components of the core, and write to ``labels``, (n,)."""
        network, relaxation = self.network, self.relaxation
        n_nodes = len(labels)
        inner = edges_among(network, self.core)
        ends = network.ends[inner].T
        links = sp.coo_array((np.ones(len(inner)), tuple(ends)), (n_nodes, n_nodes))
        component = connected_components(links, directed=False)[1]
        due = np.isin(component, component[self.core & ~self.is_solved])
        nodes, edges = relaxation.costs(self.labels)
        most = np.bincount(np.append(component, component[ends[0]]), np.append(nodes, edges[inner]))
        plan, part, found = plan_from(relaxation.part(due, most[component]), self.labels[due])
        if self.clock.limits.engine == "auto":
            plan.search(part, found, QUICK, self.clock.threads)
        if is_thorough:
            search_thoroughly(plan, part, found, self.clock)
        place = np.flatnonzero(due)
        labels[due] = found.labels[0]
        self.least_cost[due] = 0.0
        self.least_cost[place[plan.first_nodes]] = np.maximum(-found.upper, 0.0)
        self.is_solved[place[plan.subproblems.nodes]] = found.proved.repeat(plan.sizes)
        self.upper = min(self.upper, relaxation.bound - self.least_cost.sum())
        self.offer(relaxation.settled(labels))

    def best(self) -> Searched:
        """Search for the best labelling, until it is proved or the time is up."""
        self._tighten()
        labels = self.labels.copy()
        is_thorough = False
        while not self.is_done and self.clock.left:
            if self._grow(labels):
                self._solve_core(labels, False)
            elif self.is_solved[self.core].all():
                self.offer(labels)
                self.upper = self.value
            else:
                if not is_thorough:
                    penalty = self.relaxation.penalty
                    self.offer(move_regions(self.network, self.labels, penalty, self.clock))
                if not self.is_done:
                    is_thorough = True
                    self._solve_core(labels, is_thorough)
                if not self.is_solved[self.core].all():
                    break
        return Searched([self.labels] * (self.value > -np.inf), self.upper, self.is_done)

    def several(self, k: int) -> Searched:
        """Search for the k best labellings.

        They differ from the best only where a change costs little. So the nodes whose second choice
        costs least are freed, until the others cannot matter.
        """
        first = self.best()
        if not first.labellings:
            return first
        costs = self.relaxation.node_costs()
        costs[np.arange(len(costs)), self.labels] = np.inf
        margin = np.where(self.core & first.proved, 0.0, costs.min(axis=1))
        order = np.argsort(margin, kind="stable")
        rows = self.labels[None]
        count = 2
        n_core = int(self.core.sum()) * first.proved
        while True:
            found, is_proved = self._best_within(order[:count], k)
            rows, scores = best_distinct(self.network, [*rows, *found], k)
            needed = len(order)
            if len(rows) == k:
                needed = int(np.searchsorted(margin[order], self.value - scores[-1]))
            if needed <= count or not (self.clock.left or (len(rows) < k and count < 64)):
                is_proved = bool(first.proved and is_proved and needed <= count)
                return Searched(list(rows), self.upper, is_proved)
            count = min(max(4 * count, n_core + k), needed) if len(rows) == k else 2 * count

    def _best_within(self, nodes: np.ndarray, k: int) -> tuple[np.ndarray, bool]:
        """Find the k best labellings that change only ``nodes``, a 1-d array.

        Returns them, as (k or fewer, n), and whether they are proved.
        """
        free = np.zeros(len(self.labels), bool)
        free[nodes] = True
        part = conditioned(self.network, self.labels, free)
        plan, part, found = plan_from(part, self.labels[free], k)
        plan.search(part, found, QUICK, self.clock.threads)
        search_thoroughly(plan, part, found, self.clock)
        parts = _best_sums(plan, found)
        rows = np.tile(self.labels, (len(parts), 1))
        rows[:, free] = parts
        return rows, bool(found.proved.all())
