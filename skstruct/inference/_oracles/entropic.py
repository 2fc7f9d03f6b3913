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
from skstruct._data.samples import starts_of
from skstruct._data.structure import Structure
from skstruct.inference._oracles.base import Accuracy, Bounds, Oracle, Scope
from skstruct.inference._oracles.lp_qp import label_trees
from skstruct.inference._oracles.many_chains import ManyChains
from skstruct.inference._oracles.potentials import explicit, fill_in_parts

_OVERSHOOT = 1.5  # how far a hub's edges may magnify its belief; from 2 on, they oscillate


def _by_least_degree(structure: Structure) -> tuple[np.ndarray, np.ndarray]:
    """Order the nodes of components with cycles, and give each its component's degeneracy."""
    n_nodes, ends = structure.n_nodes, structure.edges[structure.cyclic.edges]
    core = np.bincount(ends.reshape(-1), minlength=n_nodes)
    starts = starts_of(core)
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
    degree = structure.degree
    if entropy == "separable":
        return np.where(structure.in_cyclic_component, 1.0, 1.0 - degree), np.ones(
            structure.n_edges
        )
    share = np.ones(len(degree)) if structure.is_forest else 1 / _by_least_degree(structure)[1]
    return 1 - share * degree, share[structure.edges[:, 0]]


class EntropicOracle(Oracle):
    """Ω = −entropy: exact on trees, and a concave stand-in on components with cycles."""

    def __init__(self, scope: Scope, entropy: str) -> None:
        super().__init__(scope)
        self.entropy = entropy
        self._mark: np.ndarray | None = None

    @cached_property
    def _chains(self) -> ManyChains:
        return ManyChains(self.structure)

    @cached_property
    def _loopy(self) -> Loopy:
        structure, edges = self.structure, self.structure.cyclic.edges
        order, degeneracy = _by_least_degree(structure)
        rank = np.zeros(structure.n_nodes, np.int32)
        rank[order] = np.arange(len(order))
        ends = rank[structure.edges[edges]]
        by_earlier = np.argsort(ends.min(axis=1), kind="stable")
        edges, ends = edges[by_earlier], ends[by_earlier]
        n_later = np.bincount(ends.min(axis=1), minlength=len(order))
        degree = np.bincount(ends.reshape(-1), minlength=len(order))
        share, total = 1 / degeneracy[order], np.ones(len(order))
        if self.entropy == "separable":
            share, total = np.ones(len(order)), total + degree
        memory = zeros(len(order) + len(edges), self.width)
        if self.scope.memory is not None:
            memory = self.scope.memory.setdefault("messages", memory)
        return Loopy(
            graph_starts=structure.cyclic.node_starts,
            node=order,
            share=share,
            total=total,
            own=total - n_later / (1 if self.entropy == "separable" else degeneracy[order]),
            net=total - share * degree,
            pace=np.minimum(_OVERSHOOT * total / (share * degree), 1.0),
            edge_starts=starts_of(n_later),
            edge=edges,
            later=ends.max(axis=1),
            from_source=ends[:, 0] < ends[:, 1],
            memory=memory,
            forward=zeros(len(edges), self.width),
            belief=zeros(len(order), self.width),
        )

    @cached_property
    def _memory_starts(self) -> np.ndarray:
        return (self.structure.cyclic.node_starts + self.structure.cyclic.edge_starts) * self.width

    @cached_property
    def _largest_memory(self) -> int:
        return int(np.diff(self._memory_starts).max())

    def n_numbers(self, kappa: float) -> float:
        structure, width = self.structure, self.width
        work = 2 * structure.largest_tree * width + 4 * self.n_labels * width * self.work_shape[2]
        trees = work * min(self.threads.n_threads, max(len(structure.graph_of_tree), 1))
        return trees if structure.is_forest else trees + self._cycle_numbers()

    def _cycle_numbers(self) -> float:
        structure, width, cyclic = self.structure, self.width, self.structure.cyclic
        messages = (2 * width + 6) * (len(cyclic.nodes) + len(cyclic.edges))
        jumps = (N_VECTORS + 1) * self._largest_memory
        n_threads = min(self.threads.n_threads, int(structure.has_cycle.sum()))
        return structure.n_nodes * width + messages + n_threads * jumps

    def _loopy_work(self) -> LoopyWork:
        factor = empty_factor(*self.work_shape)
        return LoopyWork(zeros(4, self.width), zeros(len(factor.table)), factor)

    def _jumps(self) -> Jumps:
        size, memory = self._largest_memory, self._loopy.memory.reshape(-1)
        return Jumps(memory, self._memory_starts, empty_history(size), zeros(size))

    def run(self, theta: Potentials, kappa: float, sink: Sink, accuracy: Accuracy) -> Bounds:
        temperature = float(kappa)
        if self.scope.is_training:
            exact = self._chains.run(theta, sink, temperature, self.threads)
            if exact is not None:
                return Bounds(exact, exact)
        structure, forest = self.structure, self.structure.forest
        values = np.zeros(len(forest.starts) - 1)
        theta = theta if structure.is_forest else explicit(theta)

        def solve_trees(span: Span, sink: Sink) -> None:
            work = sum_work(structure.largest_tree, *self.work_shape, self.threads.interrupted)
            sum_product(theta, forest, span, work, temperature, values, sink)

        if len(values):
            fill_in_parts(self.threads, forest.starts, sink, solve_trees)
        exact = structure.sum_by_graph(values)
        if structure.is_forest:
            return Bounds(exact, exact)
        return self._run_cycles(theta, temperature, sink, accuracy, exact)

    def _run_cycles(
        self,
        theta: Potentials,
        temperature: float,
        sink: Sink,
        accuracy: Accuracy,
        trees: np.ndarray,
    ) -> Bounds:
        """Add the components with cycles to the value of each graph's trees."""
        state, stopping = self._loopy, self._stopping(trees, accuracy)

        def solve_cycles(span: Span, sink: Sink) -> None:
            work = self._loopy_work(), self._jumps()
            pass_messages(theta, state, span, *work, temperature, stopping, sink)

        long = self._may_take_long(5 * len(state.edge), accuracy)
        fill_in_parts(self.threads, state.graph_starts, sink, solve_cycles, long)
        return Bounds(stopping.lower, stopping.upper)

    def mark(self) -> None:
        if not self.structure.is_forest:
            self._mark = self._loopy.memory.copy()

    def go_back(self) -> None:
        if self._mark is not None:
            self._loopy.memory[...] = self._mark

    def bound_maximum(self, theta: Potentials) -> np.ndarray:
        """Bound each graph's LP from above: exactly on trees, and by the last run's messages."""
        upper = label_trees(theta, self.structure, self.threads)
        if not self.structure.is_forest:
            span = (0, self.structure.n_graphs)
            bound_maximum(explicit(theta), self._loopy, span, self._loopy_work(), upper)
        return upper

    def node_counting_numbers(self) -> np.ndarray:
        counts = super().node_counting_numbers()
        if not self.structure.is_forest:
            counts[self._loopy.node] = self._loopy.total
        return counts

    def largest_entropy(self) -> np.ndarray:
        """For each graph: the entropy of uniform marginals."""
        structure = self.structure
        node, edge = entropy_counts(structure, self.entropy)
        node = node + 2 * np.bincount(structure.edges[:, 0], edge, structure.n_nodes)
        return math.log(self.n_labels) * np.bincount(
            structure.graph_of_node, node, structure.n_graphs
        )
