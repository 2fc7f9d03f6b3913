"""LP and QP inference."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from skstruct._compiled.admm.inference import Schedule, infer
from skstruct._compiled.admm.sweep import Admm, admm_size, admm_work, empty_admm
from skstruct._compiled.algebra.rows import NO_INDICES, Span
from skstruct._compiled.frank_wolfe.inference import LARGEST_TREE, mix_labellings, mix_work
from skstruct._compiled.graphs.ordering import Subgraphs
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.graphs.stopping import Stopping
from skstruct._compiled.trees.max_product import max_product, max_work
from skstruct._data.samples import starts_of
from skstruct._data.structure import Structure
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.base import Accuracy, Bounds, Oracle, require_inference
from skstruct.inference._oracles.large_qp import SMALLEST_GRAPH, LargeQp
from skstruct.inference._oracles.potentials import explicit, fill_in_parts, write_labelling


def label_trees(
    theta: Potentials, structure: Structure, threads: Threads, labels: np.ndarray = NO_INDICES
) -> np.ndarray:
    """Return the best score of each graph's trees; ``labels``, if given, gets their labelling."""
    forest = structure.forest
    values = np.zeros(len(forest.starts) - 1)
    shape = (structure.largest_tree, theta.n_labels, len(theta.padding), structure.n_edges > 0)

    def solve(span: Span) -> None:
        max_product(theta, forest, span, max_work(*shape, threads.interrupted), values, labels)

    if len(values):
        n_threads = min(threads.n_threads, len(values))
        require_inference(n_threads * shape[0] * (shape[2] + 1), structure, theta.n_labels)
        threads.map(solve, threads.spans(forest.starts))
    return structure.sum_by_graph(values)


class LpQpOracle(Oracle):
    """Ω = ‖μ‖², by ADMM but for three cases.

    At κ = 0, trees take max-product. Above 0, small trees take Frank-Wolfe steps, and large graphs
    Douglas-Rachford splitting.
    """

    @cached_property
    def _large(self) -> dict[int, LargeQp]:
        graphs = np.flatnonzero(np.diff(self.structure.edge_starts) >= SMALLEST_GRAPH).tolist()
        return {graph: LargeQp(self.structure, graph) for graph in graphs}

    @cached_property
    def _state(self) -> tuple[Admm, Schedule]:
        n_nodes, n_edges = self.structure.n_nodes, self.structure.n_edges
        require_inference(
            admm_size(n_nodes, n_edges, self.n_labels, self.width), self.structure, self.n_labels
        )
        state = empty_admm(self.structure.edges, n_nodes, self.n_labels, self.width)
        flags = (np.ones(count, bool) for count in (n_nodes, n_nodes, n_edges))
        return state, Schedule(np.zeros(self.structure.n_graphs), *flags)

    def n_numbers(self, kappa: float) -> float:
        """The tables of ADMM and of splitting are checked once they turn out to be needed."""
        is_exact = kappa == 0 and self.structure.is_forest
        return self.width * (self.structure.largest_tree if is_exact else self.structure.n_nodes)

    def run(self, theta: Potentials, kappa: float, sink: Sink, accuracy: Accuracy) -> Bounds:
        structure = self.structure
        exact = np.zeros(structure.n_graphs) if kappa > 0 else self._solve_trees(theta, sink)
        if kappa == 0 and structure.is_forest:
            return Bounds(exact, exact)
        theta, stopping = explicit(theta), self._stopping(exact, accuracy)
        if kappa > 0:
            parts = self._solve_special_qps(theta, kappa, sink, accuracy, stopping)
        else:
            parts = structure.cyclic
        if len(parts.nodes) == 0:
            return Bounds(stopping.lower, stopping.upper)
        state, schedule = self._state
        schedule.node_due[:] = schedule.edge_due[:] = True

        def solve(span: Span, sink: Sink) -> None:
            work = admm_work(*self.work_shape)
            infer(state, theta, parts, span, work, kappa, schedule, stopping, sink)

        long = self._may_take_long(len(parts.edges), accuracy)
        fill_in_parts(self.threads, parts.node_starts, sink, solve, long)
        return Bounds(stopping.lower, stopping.upper)

    def _solve_special_qps(
        self, theta: Potentials, kappa: float, sink: Sink, accuracy: Accuracy, stopping: Stopping
    ) -> Subgraphs:
        """Solve small trees and large graphs, and return what is left for ADMM."""
        structure = self.structure
        solved = self._mix_small_trees(theta, kappa, sink, stopping)
        for graph, large in self._large.items():
            if not large.suits(theta):
                continue
            bounds = large.run(theta, kappa, sink, accuracy, self.threads.interrupted)
            stopping.lower[graph], stopping.upper[graph] = bounds
            solved[graph] = True
        return (
            structure.components(~solved[structure.graph_of_node])
            if solved.any()
            else structure.whole
        )

    def _mix_small_trees(
        self, theta: Potentials, kappa: float, sink: Sink, stopping: Stopping
    ) -> np.ndarray:
        """Try Frank-Wolfe on graphs that are one small tree, and flag those that it solves."""
        structure, sizes = self.structure, np.diff(self.structure.node_starts)
        is_small = (
            (np.diff(structure.edge_starts) == sizes - 1) & (sizes > 1) & (sizes <= LARGEST_TREE)
        )
        if not is_small.any():
            return is_small
        trees = np.flatnonzero((is_small & ~structure.has_cycle)[structure.graph_of_tree])
        jobs = np.column_stack([structure.graph_of_tree[trees], trees])
        solved = np.zeros_like(is_small)

        def solve(span: Span, sink: Sink) -> None:
            own = theta._replace(edge_table=theta.edge_table.copy())
            work = mix_work(*self.work_shape)
            part = jobs[span[0] : span[1]]
            mix_labellings(own, structure.forest, part, work, kappa, stopping, sink, solved)

        long = self._may_take_long(int(sizes[is_small].sum()), Accuracy(0.0, 20))
        fill_in_parts(self.threads, starts_of(sizes[jobs[:, 0]]), sink, solve, long)
        return solved

    def _solve_trees(self, theta: Potentials, sink: Sink) -> np.ndarray:
        labels = np.full(self.structure.n_nodes, -1, np.int32)
        values = label_trees(theta, self.structure, self.threads, labels)
        write_labelling(sink, self.structure, theta, labels)
        return values

    def messages(self) -> np.ndarray:
        """ADMM's multipliers: row 2e + side is what that end gains from edge e."""
        return self._state[0].message[:, : self.n_labels]

    def regularizer_at(self, labels: np.ndarray) -> np.ndarray:
        return np.diff(self.structure.node_starts + self.structure.edge_starts).astype(np.float64)
