"""QP inference on one large graph, where splitting is quicker than ADMM's sweeps."""

from __future__ import annotations

import math
import operator
from concurrent.futures import CancelledError

import numpy as np

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._compiled.algebra.vectors import inner
from skstruct._compiled.douglas_rachford.bounds import repair_edges
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._data.structure import Structure
from skstruct._utils.memory import require_memory
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.base import Accuracy
from skstruct.inference._oracles.potentials import edge_matrix, sums_by_node, take_means
from skstruct.inference._oracles.split_state import SplitState, split_size
from skstruct.inference._oracles.splitting import Splitting, window_lengths

SMALLEST_GRAPH = 4000  # edges; on fewer, the calls from Python cost more than is gained


class LargeQp:
    """One graph of a structure. Each run starts where the last ended."""

    def __init__(self, structure: Structure, graph: int) -> None:
        self.nodes = slice(*structure.node_starts[graph : graph + 2])
        self.edges = slice(*structure.edge_starts[graph : graph + 2])
        self.ends = structure.edges[self.edges] - np.int32(self.nodes.start)
        self.state: SplitState | None = None

    def suits(self, theta: Potentials) -> bool:
        """ADMM skips what rests, and so is the quicker where many nodes are observed.

        It also takes the edges' costs, which splitting knows of only where it learns the weights.
        """
        if len(theta.edge_costs.cost):
            return False
        return bool(np.isneginf(theta.node_table[self.nodes, : theta.n_labels]).mean() < 0.1)

    def _start(self, unary: np.ndarray, n_labels: int) -> SplitState:
        require_memory(
            split_size(len(unary), len(self.ends), n_labels),
            f"Inference on {len(unary):,} nodes and {len(self.ends):,} edges with "
            f"{n_labels:,} classes",
            "Each edge holds a table of label pairs, so use fewer classes or fewer edges.",
        )
        best = unary == unary.max(axis=1, keepdims=True)
        return SplitState(self.ends, pad_rows(best / best.sum(axis=1)[:, None]), n_labels, 1.0)

    def run(
        self,
        theta: Potentials,
        kappa: float,
        sink: Sink,
        accuracy: Accuracy,
        interrupted: np.ndarray,
    ) -> tuple[float, float]:
        """Fill in this graph's part of the sink, and bound its value; ``theta`` is explicit."""
        n_labels, unary = theta.n_labels, theta.node_table[self.nodes]
        features = edge_matrix(theta.edges, self.edges, len(theta.edge_table))
        interactions = theta.edge_table.copy()
        sums = sums_by_node(self.ends, len(unary), features)
        means = pad_rows(sum(map(operator.matmul, sums, take_means(interactions, n_labels))))
        # In these units, a penalty of 1 is about right.
        unit = float((abs(features) @ np.abs(interactions).max(axis=1)).mean()) + kappa
        theta = theta._replace(
            node_table=(unary + means) / unit,
            edges=theta.edges._replace(row=theta.edges.row[self.edges]),
        )
        self.state = state = self.state or self._start(theta.node_table, n_labels)
        # One part, since a prediction must not depend on n_jobs.
        run = Splitting(state, theta, np.ones(len(unary)), kappa / unit, Threads())
        run.interactions[...] = interactions / unit
        marginals, upper = np.zeros_like(run.nodes.agreed), math.inf
        finite = np.where(theta.node_table > -np.inf, theta.node_table, 0.0)
        one_hot = run.kappa * (len(unary) + len(self.ends))

        def keep_scores(change: np.ndarray) -> None:
            if interrupted[0]:
                raise CancelledError

        for length in window_lengths(accuracy.max_sweeps):
            run.set_penalties()
            run.sweep(length, keep_scores)
            upper = min(upper, unit * (run.slack() - one_hot))
            marginals[:-1] = state.marginal
            totals, spread = run.repair(marginals)
            linear = inner(totals.ravel(), run.interactions.ravel()) + inner(
                finite.ravel(), state.marginal.ravel()
            )
            lower = unit * (linear + run.kappa * spread - one_hot)
            if upper - lower <= max(accuracy.relative * abs(lower), accuracy.per_node * len(unary)):
                break
            run.adapt()
        sink.marginals[self.nodes] = state.marginal
        if len(sink.edge_totals):
            rows = sink.edges._replace(row=sink.edges.row[self.edges])
            weight = run.edges.weight * sink.weight[self.nodes.start]
            edges = run.edges._replace(rows=rows, weight=weight, is_uniform=False)
            work = run.edge_jobs[0][1]._replace(totals=sink.edge_totals)
            repair_edges(edges, (0, len(state.tables)), marginals, work)
        return lower, max(upper, lower)
