"""Douglas-Rachford splitting of the local polytope: the sweeps that inference and learning share.

One side keeps each node and edge on its simplex, and the other keeps them consistent. A table is
its row means, its column means, and an interaction whose rows and columns sum to 0. On consistent
marginals the means act as scores of the nodes, so only the interactions stay with the edges.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from skstruct._compiled.algebra.rows import NO_INDICES, PLAIN, Span
from skstruct._compiled.douglas_rachford.bounds import edge_slack, node_slack, repair_edges
from skstruct._compiled.douglas_rachford.edges import (
    Edges,
    EdgeWork,
    add_penalties,
    edge_travel,
    edge_work,
    sweep_edges,
)
from skstruct._compiled.douglas_rachford.nodes import Nodes, average_nodes, node_travel, step_nodes
from skstruct._compiled.graphs.loss import NO_TABLE
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.toolchain.simd import zeros
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.split_state import SplitState

T = TypeVar("T")
_STRIDE = 1.7
_LONGEST_CALL = 2**25  # numbers; Ctrl-C is seen between calls


def window_lengths(max_sweeps: int) -> Iterator[int]:
    """Bounds and penalties are brought up to date after each window."""
    count = 0
    while count < max_sweeps:
        yield (length := min(max(10, count // 10), max_sweeps - count))
        count += length


class Splitting:
    """Passes over a state, for ``theta``'s loss or unaries and its edges' features.

    The caller keeps ``nodes.scores`` and ``interactions``. If the edges have costs, those scores
    must hold the means of the costs' tables.
    """

    def __init__(
        self,
        state: SplitState,
        theta: Potentials,
        weight: np.ndarray,
        kappa: float,
        threads: Threads,
    ) -> None:
        self.state, self.kappa, self.threads = state, kappa, threads
        self.least_penalty: np.ndarray | float = 0.0  # of each node
        (n_nodes, width), n_labels, truth = state.marginal.shape, theta.n_labels, theta.loss.truth
        self.nodes = Nodes(
            n_labels,
            theta.padding,
            theta.loss,
            NO_TABLE if len(truth) else theta.node_table,
            weight,
            np.empty(n_nodes),
            np.empty(n_nodes),
            state.marginal,
            state.multiplier,
            zeros(n_nodes, width),
            zeros(n_nodes + 1, width),
        )
        true_pair = NO_INDICES
        if len(truth):
            true_pair = np.append(truth, truth[:1])[state.ends] @ np.array([n_labels, 1], np.int32)
        cost = theta.edge_costs.cost
        cost = np.pad(cost, (0, len(state.ends) - len(cost))) if len(cost) else cost
        self.edges = Edges(
            n_labels,
            state.ends,
            true_pair,
            np.append(weight, 0.0)[state.ends[:, 0]],
            np.empty(len(state.ends)),
            state.tables,
            theta.edges,
            theta.edges.kind == PLAIN and len(theta.edge_table) == 1,
            cost,
            np.zeros_like(cost),
        )
        self.interactions, self.spare = zeros(*theta.edge_table.shape), zeros(n_nodes, width)
        self.node_spans = threads.even_spans(n_nodes, 4 * n_nodes * width)
        spans = threads.even_spans(len(state.tables), state.tables.size) if state.n_edges else []
        self.from_edges = zeros(len(spans), (n_nodes + 1) * width).reshape(-1, n_nodes + 1, width)
        self.edge_jobs = [
            (span, edge_work(n_labels, len(theta.edge_table), sums))
            for span, sums in zip(spans, self.from_edges)
        ]

    def over_nodes(self, loop: Callable[..., T], *arguments: object) -> list[T]:
        return self.threads.map(lambda span: loop(self.nodes, span, *arguments), self.node_spans)

    def over_edges(self, loop: Callable[..., T], *arguments: object) -> list[T]:
        step = max(_LONGEST_CALL // self.state.tables.shape[1], 1)

        def run(job: tuple[Span, EdgeWork]) -> list[T]:
            (first, last), work = job
            spans = ((start, min(start + step, last)) for start in range(first, last, step))
            return [loop(self.edges, span, *arguments, work) for span in spans]

        return [result for part in self.threads.map(run, self.edge_jobs) for result in part]

    def take_totals(self) -> np.ndarray:
        """What the passes over the edges have added up, by feature."""
        totals = np.zeros_like(self.interactions)
        for _, work in self.edge_jobs:
            totals += work.totals
            work.totals[...] = 0.0
        return totals

    def set_penalties(self) -> None:
        state, nodes, edges = self.state, self.nodes, self.edges
        np.multiply(state.penalty, state.node_share, out=nodes.penalty)
        np.maximum(nodes.penalty, self.least_penalty, out=nodes.penalty)
        np.multiply(state.penalty, state.edge_share, out=edges.penalty)
        pulls = np.zeros(len(nodes.agreed))
        add_penalties(edges, pulls)
        np.divide(1, nodes.penalty + pulls[:-1] / nodes.n_labels, out=nodes.softness)

    def sweep(self, count: int, rescore: Callable[[np.ndarray], None]) -> None:
        """Run a window, which ends with y worked out for the state as it stands.

        ``rescore`` is given weight · (ŷ − y), and overwrites it with the change in the scores.
        """
        for sweep in range(count):
            self.propose(sweep == 0)
            rescore(self.spare)
            self.accept(sweep == count - 1)

    def propose(self, is_first: bool) -> None:
        stride = 0.0 if is_first else _STRIDE
        self.over_edges(sweep_edges, self.kappa, stride, self.nodes.agreed, self.interactions)
        self.over_nodes(average_nodes, self.from_edges, self.spare)

    def accept(self, is_last: bool) -> None:
        self.over_nodes(step_nodes, self.kappa, 0.0 if is_last else _STRIDE, self.spare)

    def slack(self) -> float:
        """The weighted slacks of all nodes and edges, under the messages that y implies."""
        edges = self.over_edges(edge_slack, self.kappa, self.nodes, self.interactions)
        return sum(edges + self.over_nodes(node_slack, self.kappa, self.from_edges, self.spare))

    def repair(self, marginals: np.ndarray) -> tuple[np.ndarray, float]:
        """Fit the edges to node marginals that end in a spare row.

        Returns the edges' totals, and the weighted sum of 1 − ‖μ‖² over nodes and edges.
        """
        self.take_totals()
        spread = sum(self.over_edges(repair_edges, marginals))
        spread += self.nodes.weight @ (1 - np.einsum("ij,ij->i", marginals, marginals)[:-1])
        return self.take_totals(), float(spread)

    def adapt(self) -> None:
        state = self.state
        nodes, edges = np.empty((2, len(state.marginal))), np.empty((2, len(state.ends)))
        self.over_nodes(node_travel, state.nodes_before, nodes)
        self.threads.map(
            lambda job: edge_travel(self.edges, job[0], self.kappa, state.tables_before, edges),
            self.edge_jobs,
        )
        state.adapt(nodes, edges)
