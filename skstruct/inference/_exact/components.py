"""Some components of a batch of graphs, as a network with a plan of elimination."""

from __future__ import annotations

from decimal import Decimal

import numpy as np

from skstruct._compiled.algebra.layout import unpad_tables
from skstruct._compiled.algebra.rows import PLAIN
from skstruct._compiled.exact.marginals import add_decided_edges
from skstruct._compiled.exact.network import Cliques, MarkovNetwork
from skstruct._compiled.exact.ordering import KEPT, LARGEST, WIDTH, WORK
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._data.structure import Structure
from skstruct._utils.memory import require_memory
from skstruct.inference._exact.best import find_best
from skstruct.inference._exact.limits import Limits
from skstruct.inference._exact.networks import make_network
from skstruct.inference._exact.plan import Plan
from skstruct.inference._oracles.base import Bounds, Scope, require_inference
from skstruct.inference._oracles.potentials import edge_tables, explicit, table_strides

_QUICK = 2**25  # numbers
_PAIRWISE_CURE = "Use the approximate entropy, inference='sum-product'."
_CLIQUE_CURE = (
    "Inference with cliques is always exact, so use fewer classes, or drop some of the graph's "
    "edges or cliques."
)


def _distinct_tables(theta: Potentials, structure: Structure) -> tuple[np.ndarray, np.ndarray]:
    """Return the (tables, K, K) potentials that the edges have, and each edge's place in them."""
    keys, costs = theta.edges.row, theta.edge_costs
    if theta.edges.kind == PLAIN and not len(costs.cost):
        return unpad_tables(theta.edge_table, theta.n_labels), keys
    if len(costs.cost):
        for column in costs:
            levels, level = np.unique(column, return_inverse=True)
            keys = np.unique(keys.astype(np.int64) * len(levels) + level, return_inverse=True)[1]
    _, edges, table_of = np.unique(keys, return_index=True, return_inverse=True)
    require_inference(3 * len(edges) * theta.edge_table.shape[1], structure, theta.n_labels)
    return edge_tables(theta, edges), table_of


def as_network(theta: Potentials, structure: Structure) -> MarkovNetwork:
    """Edges that share their features still share a table."""
    n_labels = theta.n_labels
    unary = explicit(theta).node_table[:, :n_labels]
    tables, table_of = _distinct_tables(theta, structure)
    if not structure.n_cliques:
        return make_network(unary, structure.edges, tables, table_of)
    links = structure.clique_links
    network = make_network(
        unary,
        np.vstack([structure.edges, links]),
        np.concatenate([tables, np.zeros((1, n_labels, n_labels))]),
        np.append(table_of, np.full(len(links), len(tables))),
    )
    strides = table_strides(n_labels, structure.cliques.shape[1])
    cliques = Cliques(structure.cliques, strides, *structure.cliques_by_node, theta.cliques)
    return network._replace(cliques=cliques)


def refuse_wide(
    plan: Plan, chosen: np.ndarray, sizes: np.ndarray, graphs: np.ndarray, scope: Scope
) -> None:
    """Refuse the widest of some ordered subproblems, if its tables cannot be held.

    ``sizes`` counts the numbers that each of the chosen needs, and ``graphs`` has its graph.
    """
    widths = plan.costs[chosen, WIDTH]
    for widest in np.lexsort([widths, sizes])[-1:]:
        width, n_labels = int(widths[widest]), scope.n_labels
        name = "this graph" if scope.first is None else f"X[{scope.first + graphs[widest]}]"
        largest = Decimal(n_labels) ** (width + 1)  # it may be beyond any float
        has_cliques = plan.with_cliques[chosen[widest]]
        require_memory(
            min(scope.threads.n_threads, len(chosen))
            * (sizes[widest] if sizes[widest] < 1e300 else largest),
            f"Exact {'inference' if has_cliques else 'sum-product'} on {name}, which has "
            f"{n_labels:,} labels and a width of {width} in the best order found,",
            _CLIQUE_CURE if has_cliques else _PAIRWISE_CURE,
        )


def refuse_wide_cliques(plan: Plan, graph_of_subproblem: np.ndarray, scope: Scope) -> None:
    """Refuse a search unless all that goes with cliques can be eliminated."""
    chosen = np.flatnonzero(plan.with_cliques)
    costs = plan.order(chosen, scope.threads)
    sizes = costs[:, KEPT] + 1.5 * costs[:, LARGEST]
    refuse_wide(plan, chosen, sizes, graph_of_subproblem[chosen], scope)


class Components:
    """The components of a mask's nodes. Their plan is kept while the same labels are allowed."""

    def __init__(self, scope: Scope, mask: np.ndarray) -> None:
        self.scope = scope
        self.structure = scope.structure
        self.parts = scope.structure.components(mask)
        self.allowed = np.empty(0, bool)

    def _network(self, theta: Potentials) -> MarkovNetwork:
        """Return the folded network, which ``plan`` then serves."""
        network = as_network(theta, self.structure)
        if not np.array_equal(allowed := network.unary > -np.inf, self.allowed):
            self.allowed = allowed
            self.plan = Plan(network, self.parts.nodes, with_cliques=self.structure.with_cliques)
            self.graphs = self.structure.graph_of_node[self.plan.first_nodes]
        return self.plan.fold(network)

    def _by_graph(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.graphs, values, self.structure.n_graphs)

    def best(
        self, theta: Potentials, labels: np.ndarray, limits: Limits, per_node: float = 0.0
    ) -> Bounds:
        """Write these nodes' best labels to (n_nodes,) ``labels``, and bound each graph's score."""
        network, nodes = self._network(theta), self.parts.nodes
        refuse_wide_cliques(self.plan, self.graphs, self.scope)
        found = find_best(self.plan, network, 1, self.graphs, limits, self.scope.threads, per_node)
        labels[nodes] = found.labels[0, nodes]
        lower = self._by_graph(self.plan.scores(network, found.labels)[:, 0])
        return Bounds(lower, self._by_graph(found.upper), np.unique(self.graphs[~found.proved]))

    def _sum_sizes(self) -> np.ndarray:
        """Count the numbers that sum-product holds for each of the plan's subproblems."""
        costs = self.plan.order(np.arange(len(self.plan.sizes)), self.scope.threads)
        return costs[:, WORK] + costs[:, KEPT] + costs[:, LARGEST] / 2

    def are_wide(self, theta: Potentials, most: float) -> np.ndarray:
        """(n_graphs,): whether some component needs that many numbers beyond its allowance."""
        self._network(theta)
        sizes = self._sum_sizes()
        return self._by_graph(sizes > most + self.plan.allowance(np.arange(len(sizes)))) > 0

    def sums(
        self, theta: Potentials, temperature: float, sink: Sink, skips_wide: bool = False
    ) -> np.ndarray:
        """Give the sink these components' marginals, and return each graph's T log Z over them.

        With ``skips_wide``, a graph that would take long gets the value NaN.
        """
        network = self._network(theta)
        plan, threads = self.plan, self.scope.threads
        chosen = np.arange(len(plan.sizes))
        sizes = self._sum_sizes()
        if skips_wide:
            chosen = chosen[sizes <= _QUICK + plan.allowance(chosen)]
        refuse_wide(plan, chosen, sizes[chosen], self.graphs[chosen], self.scope)
        values = plan.sums(network, chosen, temperature, sink, threads)
        if len(sink.edge_totals):
            add_decided_edges(network, plan.links, self.parts.edges, sink)
        return self._by_graph(values)
