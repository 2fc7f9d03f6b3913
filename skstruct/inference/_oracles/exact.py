"""Inference over true labellings, on graphs with cycles too."""

from __future__ import annotations

import math
from decimal import Decimal
from functools import partial

import numpy as np

from skstruct._compiled.algebra.layout import unpad_tables
from skstruct._compiled.algebra.rows import PLAIN
from skstruct._compiled.exact.marginals import add_decided_edges
from skstruct._compiled.exact.network import MarkovNetwork
from skstruct._compiled.exact.ordering import KEPT, LARGEST, WIDTH, WORK
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._data.structure import Structure
from skstruct._utils.memory import require_memory
from skstruct.inference._exact.best import find_best
from skstruct.inference._exact.limits import Limits
from skstruct.inference._exact.networks import make_network
from skstruct.inference._exact.plan import Plan
from skstruct.inference._oracles.abilities import Abilities
from skstruct.inference._oracles.base import Accuracy, Bounds, Oracle, Scope, require_inference
from skstruct.inference._oracles.entropic import EntropicOracle
from skstruct.inference._oracles.lp_qp import label_trees
from skstruct.inference._oracles.potentials import edge_matrix, explicit, write_labelling

_QUICK = 2**25  # numbers


def as_network(theta: Potentials, structure: Structure) -> MarkovNetwork:
    """Edges that share their features still share a table."""
    n_labels, tables, table_of = theta.n_labels, theta.edge_table, theta.edges.row
    if theta.edges.kind != PLAIN:
        _, edges, table_of = np.unique(table_of, return_index=True, return_inverse=True)
        require_inference(2 * len(edges) * tables.shape[1], structure, n_labels)
        tables = edge_matrix(theta.edges, edges, len(tables)) @ tables
    unary = explicit(theta).node_table[:, :n_labels]
    return make_network(unary, structure.edges, unpad_tables(tables, n_labels), table_of)


class Cycles:
    """The components with cycles, and a plan that is kept while the same labels are allowed."""

    def __init__(self, structure: Structure) -> None:
        self.structure, self.allowed = structure, np.empty(0, bool)

    def network(self, theta: Potentials) -> MarkovNetwork:
        """The folded network, which ``plan`` then serves."""
        network = as_network(theta, self.structure)
        if not np.array_equal(allowed := network.unary > -np.inf, self.allowed):
            self.allowed, self.plan = allowed, Plan(network, self.structure.cyclic.nodes)
            self.graph_of_subproblem = self.structure.graph_of_node[self.plan.first_nodes]
        return self.plan.fold(network)

    def by_graph(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.graph_of_subproblem, values, self.structure.n_graphs)


class ExactOracle(Oracle):
    """The best labelling."""

    def __init__(self, scope: Scope, limits: Limits) -> None:
        super().__init__(scope)
        self.limits = limits
        self.cycles = Cycles(scope.structure)

    def n_numbers(self, kappa: float) -> float:
        """Tables are checked once their sizes are known."""
        structure = self.structure
        if structure.is_forest:
            return self.width * structure.largest_tree
        return structure.n_nodes * (4 * self.width + 10) + 10 * structure.n_edges

    def label(self, theta: Potentials, per_node: float = 0.0) -> tuple[np.ndarray, Bounds]:
        """The labels, and bounds that are −∞ where none is allowed or none was found."""
        structure, cycles = self.structure, self.cycles
        labels = np.zeros(structure.n_nodes, np.int32)
        trees = label_trees(theta, structure, self.threads, labels)
        if structure.is_forest:
            return labels, Bounds(trees, trees)
        network = cycles.network(theta)
        found = find_best(
            cycles.plan, network, 1, cycles.graph_of_subproblem, self.limits, self.threads, per_node
        )
        labels[structure.cyclic.nodes] = found.labels[0, structure.cyclic.nodes]
        late = np.unique(cycles.graph_of_subproblem[~found.proved])
        lower = trees + cycles.by_graph(cycles.plan.scores(network, found.labels)[:, 0])
        upper = trees + cycles.by_graph(found.upper)
        upper = np.where(np.isclose(upper, lower, 1e-13, 0), lower, np.maximum(upper, lower))
        return labels, Bounds(lower, upper, late)

    def run(self, theta: Potentials, kappa: float, sink: Sink, accuracy: Accuracy) -> Bounds:
        labels, bounds = self.label(theta, accuracy.per_node)
        write_labelling(sink, self.structure.edges, labels)
        return bounds


class ExactEntropyOracle(EntropicOracle):
    """Ω = −entropy, by elimination on components with cycles.

    With ``skips_wide``, a graph that would take long gets the value NaN.
    """

    def __init__(self, scope: Scope, limits: Limits, skips_wide: bool = False) -> None:
        super().__init__(scope, "exact")
        self.maximum = ExactOracle(scope, limits)
        self.skips_wide = skips_wide

    def _cycle_numbers(self) -> float:
        return self.maximum.n_numbers(0.0)

    def _narrow_subproblems(self) -> np.ndarray:
        cycles = self.maximum.cycles
        chosen = np.arange(len(cycles.plan.sizes))
        costs = cycles.plan.order(chosen, self.threads)
        sizes = costs[:, WORK] + costs[:, KEPT] + costs[:, LARGEST] / 2
        if self.skips_wide:
            chosen = chosen[sizes <= _QUICK + cycles.plan.allowance(chosen)]
        for widest in chosen[np.lexsort([costs[chosen, WIDTH], sizes[chosen]])[-1:]]:
            width, graph = int(costs[widest, WIDTH]), cycles.graph_of_subproblem[widest]
            name = "this graph" if self.scope.first is None else f"X[{self.scope.first + graph}]"
            largest = Decimal(self.n_labels) ** (width + 1)  # it may be beyond any float
            require_memory(
                min(self.threads.n_threads, len(chosen))
                * (sizes[widest] if sizes[widest] < 1e300 else largest),
                f"Exact sum-product on {name}, which has {self.n_labels:,} labels and a width of "
                f"{width} in the best order found,",
                "Use the approximate entropy, inference='sum-product'.",
            )
        return chosen

    def _run_cycles(
        self,
        theta: Potentials,
        temperature: float,
        sink: Sink,
        accuracy: Accuracy,
        trees: np.ndarray,
    ) -> Bounds:
        cycles = self.maximum.cycles
        network, plan = cycles.network(theta), cycles.plan
        chosen = self._narrow_subproblems()
        values = trees + cycles.by_graph(
            plan.sums(network, chosen, temperature, sink, self.threads)
        )
        if len(sink.edge_totals):
            add_decided_edges(network, plan.links, self.structure.cyclic.edges, sink)
        return Bounds(values, values)

    def mark(self) -> None:
        """No run depends on the last."""

    def bound_maximum(self, theta: Potentials) -> np.ndarray:
        return self.maximum.label(theta)[1].upper

    def node_counting_numbers(self) -> np.ndarray:
        return np.ones(self.structure.n_nodes)

    def largest_entropy(self) -> np.ndarray:
        return math.log(self.n_labels) * np.diff(self.structure.node_starts)


def exact_abilities(backend: Abilities, limits: Limits) -> Abilities:
    """Have a backend keep to true labellings, with their entropy if its κ is above 0."""
    smoother = partial(ExactEntropyOracle, limits=limits)
    oracle = smoother if backend.kappa > 0 else partial(ExactOracle, limits=limits)
    return backend._replace(oracle=oracle, is_compiled=True, smoother=smoother, exact=limits)
