"""Sum-product inference; κ is the temperature."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from skstruct._compiled.algebra.rows import Span
from skstruct._compiled.graphs.ordering import peel_cores
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.loopy.anderson import N_VECTORS, empty_history
from skstruct._compiled.loopy.inference import Jumps, bound_maximum, pass_messages
from skstruct._compiled.loopy.messages import Loopy, LoopyWork
from skstruct._compiled.toolchain.simd import zeros
from skstruct._compiled.trees.soft_messages import empty_factor
from skstruct._compiled.trees.sum_product import sum_product, sum_work
from skstruct._data.samples import offsets
from skstruct._data.structure import Structure
from skstruct._utils.memory import require_memory
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.base import Accuracy, Bounds, Oracle
from skstruct.inference._oracles.lp_qp import label_trees
from skstruct.inference._oracles.potentials import explicit, fill_in_parts


def _by_least_degree(structure: Structure) -> tuple[np.ndarray, np.ndarray]:
    """Order the nodes of components with cycles, and give each its component's degeneracy."""
    n_nodes, ends = structure.n_nodes, structure.edges[structure.cyclic.edges]
    core = np.bincount(ends.reshape(-1), minlength=n_nodes)
    starts = offsets(core)
    neighbours = ends[:, ::-1].reshape(-1)[np.argsort(ends.reshape(-1), kind="stable")]
    order = np.empty_like(structure.cyclic.nodes)
    peel_cores(starts, neighbours, core, order)
    links = sp.coo_array((np.ones(len(ends)), (ends[:, 0], ends[:, 1])), (n_nodes, n_nodes))
    n_components, component = connected_components(links, directed=False)
    degeneracy = np.ones(n_components)
    np.maximum.at(degeneracy, component, core)
    return order[np.argsort(structure.graph_of_node[order], kind="stable")], degeneracy[component]


def entropy_counts(structure: Structure, entropy: str) -> tuple[np.ndarray, np.ndarray]:
    """Write an entropy as Σ_i node[i] · H(μ_i) + Σ_e edge[e] · H(μ_e); returns the two."""
    degree = np.bincount(structure.edges.reshape(-1), minlength=structure.n_nodes)
    if entropy == "separable":
        return np.where(structure.in_cyclic_component, 1.0, 1.0 - degree), np.ones(
            structure.n_edges
        )
    share = np.ones(len(degree)) if structure.is_forest else 1 / _by_least_degree(structure)[1]
    return 1 - share * degree, share[structure.edges[:, 0]]


class EntropicOracle(Oracle):
    """Ω = −entropy: exact on trees, and a concave stand-in on components with cycles."""

    def __init__(
        self, structure: Structure, n_labels: int, kappa: float, threads: Threads, entropy: str
    ) -> None:
        super().__init__(structure, n_labels, kappa, threads)
        self.entropy = entropy

    @cached_property
    def _loopy(self) -> Loopy:
        structure, edges = self.structure, self.structure.cyclic.edges
        order, degeneracy = _by_least_degree(structure)
        rank = np.zeros(structure.n_nodes, np.int64)
        rank[order] = np.arange(len(order))
        earlier_side = rank[structure.edges].argmin(axis=1)
        earlier = structure.edges[edges, earlier_side[edges]]
        edges = edges[np.argsort(rank[earlier], kind="stable")]
        total = np.ones(structure.n_nodes)
        if self.entropy == "separable":
            degeneracy = np.ones(structure.n_nodes)
            total += np.bincount(structure.edges[edges].reshape(-1), minlength=structure.n_nodes)
        own = total - np.bincount(earlier, minlength=structure.n_nodes) / degeneracy
        require_memory(
            self.width * (structure.n_nodes + 2 * structure.n_edges + N_VECTORS * self._most_edges),
            f"Sum-product on {structure.n_edges:,} edges with {self.n_labels:,} classes",
            "Use fewer classes or fewer edges.",
        )
        backward, forward = (zeros(structure.n_edges, self.width) for _ in range(2))
        return Loopy(
            structure.cyclic._replace(nodes=order, edges=edges),
            earlier_side,
            1 / degeneracy,
            total,
            own,
            backward,
            forward,
            zeros(structure.n_nodes, self.width),
        )

    @cached_property
    def _most_edges(self) -> int:
        return int(np.diff(self.structure.edge_starts)[self.structure.has_cycle].max())

    def _loopy_work(self) -> LoopyWork:
        factor = empty_factor(*self.work_shape)
        return LoopyWork(zeros(4, self.width), zeros(len(factor.table)), factor)

    def _jumps(self) -> Jumps:
        size, starts = self._most_edges * self.width, self.structure.edge_starts * self.width
        return Jumps(self._loopy.backward.reshape(-1), starts, empty_history(size), zeros(size))

    def run(self, theta: Potentials, sink: Sink, accuracy: Accuracy) -> Bounds:
        structure, forest, temperature = self.structure, self.structure.forest, float(self.kappa)
        values = np.zeros(len(forest.starts) - 1)
        theta = theta if structure.is_forest else explicit(theta)

        def solve_trees(span: Span, sink: Sink) -> None:
            work = sum_work(structure.largest_tree, *self.work_shape)
            sum_product(theta, forest, span, work, temperature, values, sink)

        if len(values):
            fill_in_parts(self.threads, forest.starts, sink, solve_trees)
        exact = structure.sum_by_graph(values)
        if structure.is_forest:
            return Bounds(exact, exact)
        state, stopping = self._loopy, self._stopping(exact, accuracy)

        def solve_cycles(span: Span, sink: Sink) -> None:
            work = self._loopy_work(), self._jumps()
            pass_messages(theta, state, span, *work, temperature, stopping, sink)

        long = self._may_take_long(5 * len(state.parts.edges), accuracy)
        fill_in_parts(self.threads, state.parts.node_starts, sink, solve_cycles, long)
        return Bounds(stopping.lower, stopping.upper)

    def bound_maximum(self, theta: Potentials) -> np.ndarray:
        """Bound each graph's LP from above: exactly on trees, and by the last run's messages."""
        upper = label_trees(theta, self.structure, self.threads)
        if not self.structure.is_forest:
            span = (0, self.structure.n_graphs)
            bound_maximum(explicit(theta), self._loopy, span, self._loopy_work(), upper)
        return upper

    def largest_entropy(self) -> np.ndarray:
        """For each graph: the entropy of uniform marginals."""
        structure = self.structure
        node, edge = entropy_counts(structure, self.entropy)
        node = node + 2 * np.bincount(structure.edges[:, 0], edge, structure.n_nodes)
        return math.log(self.n_labels) * np.bincount(
            structure.graph_of_node, node, structure.n_graphs
        )
