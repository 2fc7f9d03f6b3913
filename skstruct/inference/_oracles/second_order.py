"""The components that are chains of order 2, which need no plan of elimination."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.algebra.layout import unpad_tables
from skstruct._compiled.algebra.rows import Rows, Span
from skstruct._compiled.graphs.loss import FactorCosts
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.second_order.log_domain import (
    LogWork,
    best_labellings,
    log_sum_product,
    log_work,
)
from skstruct._compiled.second_order.scaled import SCALED_RANGE, scaled_sum_product, scaled_work
from skstruct._compiled.second_order.tables import Chains
from skstruct._compiled.toolchain.simd import padded
from skstruct._data.samples import starts_of
from skstruct._data.structure import Structure
from skstruct._utils.threads import LONG_WORK
from skstruct.inference._oracles.base import Scope, require_inference
from skstruct.inference._oracles.potentials import (
    clique_sink,
    edge_matrix,
    fill_in_parts,
    make_sink,
)

_GROUP = 8  # chains that move in step; more would push their beliefs out of the CPU's cache
_LONGEST_GROUPED = 128  # nodes; longer chains go alone, so that memory is that of one


def _factor_to(factors: np.ndarray, component: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the (n_nodes,) factor that ends at each node, or −1.

    ``factors`` is (m, r). Each of ``sizes``, which counts the nodes of each component, is set to 0
    unless that component has exactly one factor on each r nodes in a row, and no other.
    """
    last, order = factors[:, -1], factors.shape[1] - 1
    factor_to = np.full(len(component), -1, np.int32)
    factor_to[last] = np.arange(len(factors))
    is_regular = (np.diff(factors, axis=1) == 1).all(axis=1)
    is_regular &= factor_to[last] == np.arange(len(factors))
    sizes[component[last[~is_regular]]] = 0
    sizes[np.bincount(component[last], minlength=len(sizes)) != sizes - order] = 0
    return factor_to


def _find_chains(structure: Structure) -> tuple[Chains, np.ndarray]:
    """Return the chains, longest first, and an (n_nodes,) mask of their nodes."""
    component = structure.component
    sizes = np.bincount(component) * (structure.cliques.shape[1] == 3)
    edge_to = _factor_to(structure.edges, component, sizes)
    clique_to = _factor_to(structure.cliques, component, sizes)
    in_chain = sizes[component] >= 3
    first = np.flatnonzero(in_chain & (edge_to < 0))
    first = first[np.argsort(-sizes[component[first]], kind="stable")]
    return Chains(first, sizes[component[first]], edge_to, clique_to), in_chain


def _ranges(rows: Rows, table: np.ndarray, costs: FactorCosts, n_labels: int) -> np.ndarray:
    """Bound the range of each factor's potential."""
    entries = unpad_tables(table.reshape(-1, n_labels * padded(n_labels)), n_labels)
    by_table = np.ptp(entries.reshape(len(table), -1), axis=1)
    ranges = abs(edge_matrix(rows, slice(None), len(table))) @ by_table
    return ranges + costs.cost if len(costs.cost) else ranges


class SecondOrderChains:
    """A pass costs K³ for each node, and holds K² numbers for each node of a few chains."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.structure = scope.structure
        self.threads = scope.threads
        self.shape = (scope.n_labels, padded(scope.n_labels))
        self.chains, self.has_node = _find_chains(scope.structure)
        self.is_long = self.chains.length.sum() * float(scope.n_labels) ** 3 > LONG_WORK

    def n_numbers(self) -> float:
        n_labels, width = self.shape
        lengths = self.chains.length
        n_slots = max(lengths.max(initial=0), min(lengths.sum(), _GROUP * _LONGEST_GROUPED))
        each = (float(n_slots) + 4 * n_labels + 2 * _GROUP) * width**2
        return each * min(self.threads.n_threads, len(lengths))

    def _chosen(self, mask: np.ndarray) -> Chains:
        return self.chains._replace(first=self.chains.first[mask], length=self.chains.length[mask])

    def _by_graph(self, chains: Chains, values: np.ndarray) -> np.ndarray:
        graphs = self.structure.graph_of_node[chains.first]
        return np.bincount(graphs, values, self.structure.n_graphs).astype(np.float64)

    def _log_work(self, chains: Chains, span: Span) -> LogWork:
        return log_work(int(chains.length[span[0]]), *self.shape, self.threads.interrupted)

    def best(self, theta: Potentials, labels: np.ndarray) -> np.ndarray:
        """Write the chains' best labels to (n_nodes,) ``labels``, and return each graph's score."""
        chains = self.chains
        values = np.zeros(len(chains.first))
        unused = make_sink(0, theta.n_labels, theta.cliques.rows)

        def solve(span: Span) -> None:
            work = self._log_work(chains, span)
            best_labellings(theta, chains, span, work, values, labels, unused)

        if len(values):
            require_inference(self.n_numbers(), self.structure, theta.n_labels)
            self.threads.map(solve, self.threads.spans(starts_of(chains.length)), self.is_long)
        return self._by_graph(chains, values)

    def _is_warm(self, theta: Potentials, temperature: float) -> np.ndarray:
        """Say of each chain whether its tables allow scaled probabilities."""
        structure, n_labels = self.structure, theta.n_labels
        component = structure.component
        kinds = [
            (structure.edges, _ranges(theta.edges, theta.edge_table, theta.edge_costs, n_labels)),
            (structure.cliques, _ranges(*theta.cliques, n_labels)),
        ]
        widest = np.zeros((2, component.max() + 1))
        for own, (factors, ranges) in zip(widest, kinds):
            np.maximum.at(own, component[factors[:, 0]], ranges)
        return widest.sum(axis=0)[component[self.chains.first]] <= SCALED_RANGE * temperature

    def _sum_scaled(
        self, theta: Potentials, chains: Chains, temperature: float, sink: Sink
    ) -> np.ndarray:
        values = np.zeros(len(chains.first))
        shares_table = not np.ptp(theta.cliques.rows.row)
        n_alone = np.count_nonzero(chains.length > _LONGEST_GROUPED * shares_table)
        starts = np.r_[:n_alone, n_alone : len(values) : _GROUP, len(values)]
        slots = np.diff(starts) * chains.length[starts[:-1]]

        def solve(span: Span, sink: Sink) -> None:
            n_slots = int(slots[span[0] : span[1]].max())
            work = scaled_work(n_slots, _GROUP, *self.shape, temperature, self.threads.interrupted)
            sinks = sink, clique_sink(sink, theta.cliques.rows)
            scaled_sum_product(theta, chains, starts, span, work, values, *sinks)

        fill_in_parts(self.threads, starts_of(slots), sink, solve, self.is_long)
        return values

    def _sum_in_logs(
        self, theta: Potentials, chains: Chains, temperature: float, sink: Sink
    ) -> np.ndarray:
        values = np.zeros(len(chains.first))

        def solve(span: Span, sink: Sink) -> None:
            work = self._log_work(chains, span)
            sinks = sink, clique_sink(sink, theta.cliques.rows)
            log_sum_product(theta, chains, span, work, temperature, values, *sinks)

        fill_in_parts(self.threads, starts_of(chains.length), sink, solve, self.is_long)
        return values

    def sums(self, theta: Potentials, temperature: float, sink: Sink) -> np.ndarray:
        """Give the sink the chains' marginals, and return each graph's T log Z over its chains."""
        values = np.zeros(self.structure.n_graphs)
        if not len(self.chains.first):
            return values
        require_inference(self.n_numbers(), self.structure, theta.n_labels)
        is_warm = self._is_warm(theta, temperature)
        for mask, method in ((is_warm, self._sum_scaled), (~is_warm, self._sum_in_logs)):
            if mask.any():
                chains = self._chosen(mask)
                values += self._by_graph(chains, method(theta, chains, temperature, sink))
        return values
