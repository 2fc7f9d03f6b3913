"""The shape of a batch of graphs: its trees, its components with cycles, and those with cliques."""

from __future__ import annotations

from functools import cached_property, lru_cache

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from skstruct._compiled.graphs.ordering import Forest, Subgraphs, peel_leaves
from skstruct._data.batch import SHORT_CHAIN, Batch, chain_edges, short_chain_edges
from skstruct._data.samples import starts_of

_NO_CLIQUES = np.empty((0, 0), np.int32)


class Structure:
    """Edges without self-loops, and (n_cliques, r) cliques, over nodes listed graph by graph.

    Each component is a tree, or has cycles, or goes with the cliques. Code that knows only the
    first two kinds leaves the third alone. Views are built on first use.
    """

    def __init__(
        self,
        edges: np.ndarray,
        node_starts: np.ndarray,
        edge_starts: np.ndarray,
        cliques: np.ndarray = _NO_CLIQUES,
    ) -> None:
        self.edges = np.ascontiguousarray(edges, dtype=np.int32)
        self.node_starts, self.edge_starts = node_starts, edge_starts
        self.n_graphs, self.n_nodes = len(node_starts) - 1, int(node_starts[-1])
        self.n_edges = len(edges)
        self.cliques = cliques
        self.n_cliques = len(cliques)

    @classmethod
    def of_batch(cls, batch: Batch) -> Structure:
        size = batch.n_nodes
        if size <= SHORT_CHAIN and batch.edges is short_chain_edges(size)[0]:
            return _short_chain(size)
        cliques = _NO_CLIQUES if batch.cliques is None else batch.cliques.nodes
        return cls(batch.edges, batch.node_starts, batch.edge_starts, cliques)

    @classmethod
    def of_chains(cls, node_starts: np.ndarray) -> Structure:
        """Link each node to the next in its graph."""
        if len(node_starts) == 2 and node_starts[1] <= SHORT_CHAIN:
            return _short_chain(int(node_starts[1]))
        edges, edge_starts = chain_edges(node_starts)
        return _Chains(edges, node_starts, edge_starts)

    @classmethod
    def of_one_graph(cls, n_nodes: int, edges: np.ndarray) -> Structure:
        return cls(edges, starts_of([n_nodes]), starts_of([len(edges)]))

    @cached_property
    def graph_of_node(self) -> np.ndarray:
        return np.repeat(np.arange(self.n_graphs, dtype=np.int32), np.diff(self.node_starts))

    @cached_property
    def degree(self) -> np.ndarray:
        return np.bincount(self.edges.reshape(-1), minlength=self.n_nodes)

    @cached_property
    def is_linked(self) -> np.ndarray:
        """For each node, whether it is in any edge or clique."""
        is_linked = self.degree > 0
        is_linked[self.cliques] = True
        return is_linked

    @cached_property
    def clique_links(self) -> np.ndarray:
        """The (pairs, 2) nodes that share a clique but no edge."""
        one, other = np.triu_indices(self.cliques.shape[1], 1)
        pairs = np.stack([self.cliques[:, one], self.cliques[:, other]], axis=-1).reshape(-1, 2)
        wanted, given = (np.sort(ends, axis=1) @ [self.n_nodes, 1] for ends in (pairs, self.edges))
        missing = np.setdiff1d(wanted, given)
        return np.column_stack(np.divmod(missing, self.n_nodes)).astype(np.int32)

    @cached_property
    def cliques_by_node(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each node's list of its cliques starts, (n_nodes + 1,), and those lists."""
        members = self.cliques.reshape(-1)
        lists = np.argsort(members, kind="stable") // self.cliques.shape[1]
        return starts_of(np.bincount(members, minlength=self.n_nodes)), lists.astype(np.int32)

    @cached_property
    def component(self) -> np.ndarray:
        """For each node, the number of its component under the edges and the cliques."""
        sources = np.append(self.edges[:, 0], self.cliques[:, :-1])
        targets = np.append(self.edges[:, 1], self.cliques[:, 1:])
        links = sp.coo_array((np.ones(len(sources)), (sources, targets)), (self.n_nodes,) * 2)
        return connected_components(links, directed=False)[1]

    @cached_property
    def with_cliques(self) -> np.ndarray:
        """Mask the nodes of each graph that has a clique, but for its trees that touch none."""
        if not self.n_cliques:
            return np.zeros(self.n_nodes, bool)
        first, graph = self.cliques[:, 0], self.graph_of_node
        beside = np.isin(graph, graph[first]) & (self._peeled[3] < 0)
        return np.isin(self.component, self.component[first]) | beside

    @cached_property
    def _peeled(self) -> tuple[np.ndarray, ...]:
        work = np.zeros((5, self.n_nodes), np.int32)
        count = peel_leaves(self.edges, work)
        return work[1], work[2], work[3, :count], work[4]

    @cached_property
    def in_cyclic_component(self) -> np.ndarray:
        is_cyclic = self._peeled[3] < 0
        return is_cyclic & ~self.with_cliques if self.n_cliques else is_cyclic

    @cached_property
    def is_forest(self) -> bool:
        """Whether every component that does not go with the cliques is a tree."""
        return not self.in_cyclic_component.any()

    @cached_property
    def has_cycle(self) -> np.ndarray:
        """For each graph."""
        return np.diff(self.cyclic.node_starts) > 0

    @cached_property
    def forest(self) -> Forest:
        link, parent, order, root = self._peeled
        if self.n_cliques or not self.is_forest:
            order = order[(root[order] >= 0) & ~self.with_cliques[order]]
        order = order[np.argsort(root[order], kind="stable")]
        above = parent[order]
        is_root = above == order
        starts = np.concatenate([[0], np.flatnonzero(is_root) + 1]).astype(np.int64)
        position = np.empty(self.n_nodes, np.int32)
        position[order] = np.arange(len(order)) - np.repeat(starts[:-1], np.diff(starts))
        edge = link[order]
        is_source = self.edges[edge, 0] == order if self.n_edges else is_root
        return Forest(starts, order, position[above], edge, is_source)

    @cached_property
    def largest_tree(self) -> int:
        return int(np.diff(self.forest.starts).max(initial=0))

    @cached_property
    def graph_of_tree(self) -> np.ndarray:
        return self.graph_of_node[self.forest.node[self.forest.starts[:-1]]]

    def chain_spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each chain's first node and its length, if every edge leads to the next node."""
        is_first = np.ones(self.n_nodes, bool)
        is_first[self.edges[:, 1]] = False
        first = np.flatnonzero(is_first)
        return first, np.diff(first, append=self.n_nodes)

    def sum_by_graph(self, tree_values: np.ndarray) -> np.ndarray:
        return np.bincount(self.graph_of_tree, tree_values, self.n_graphs).astype(np.float64)

    @cached_property
    def whole(self) -> Subgraphs:
        """Every node and edge."""
        nodes, edges = (np.arange(n, dtype=np.int32) for n in (self.n_nodes, self.n_edges))
        return Subgraphs(self.node_starts, nodes, self.edge_starts, edges, self.edges)

    @cached_property
    def cyclic(self) -> Subgraphs:
        """The components with cycles."""
        return self.components(self.in_cyclic_component)

    def components(self, nodes: np.ndarray) -> Subgraphs:
        """The components whose nodes a mask holds."""
        edges = nodes[self.edges[:, 0]]
        return Subgraphs(
            starts_of(nodes)[self.node_starts],
            np.flatnonzero(nodes).astype(np.int32),
            starts_of(edges)[self.edge_starts],
            np.flatnonzero(edges).astype(np.int32),
            self.edges,
        )


class _Chains(Structure):
    """Each graph is known to be one chain, so no leaves need be peeled to find its tree."""

    is_forest = True

    @cached_property
    def forest(self) -> Forest:
        sizes = np.diff(self.node_starts)
        starts = starts_of(sizes[sizes > 0])
        node = np.arange(self.n_nodes, dtype=np.int32)
        is_source = np.ones(self.n_nodes, bool)
        is_source[starts[1:] - 1] = False  # the last node is the root
        parent = node + is_source - np.repeat(self.node_starts[:-1], sizes)
        edge = np.cumsum(is_source, dtype=np.int32) - is_source
        return Forest(starts, node, parent.astype(np.int32), edge, is_source)


@lru_cache(maxsize=SHORT_CHAIN + 1)
def _short_chain(n_nodes: int) -> Structure:
    return Structure.of_one_graph(n_nodes, short_chain_edges(n_nodes)[0])
