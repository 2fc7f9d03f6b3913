"""Inference on a disjoint union of any graphs, by any backend."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skstruct._compiled.algebra.rows import PLAIN, Rows
from skstruct._compiled.graphs.stopping import UNCONVERGED_GAP
from skstruct._data.samples import starts_of
from skstruct._data.structure import Structure
from skstruct._utils.threads import Threads
from skstruct._utils.warn import warn
from skstruct.inference._exact.components import Components
from skstruct.inference._oracles.abilities import Abilities
from skstruct.inference._oracles.base import Scope, require_inference
from skstruct.inference._oracles.potentials import is_long_pass
from skstruct.inference._sum_product import SumProductInference
from skstruct.torch._problem import Maximum, Problem

_NARROW = 2**18  # entries of tables for a component, beyond what it is allowed for its size


def graph_starts(n_nodes: int, edges: np.ndarray) -> np.ndarray:
    """Cut the nodes into the shortest runs that no edge of an (m, 2) array joins."""
    opened = np.bincount(edges.min(axis=1), minlength=n_nodes)
    closed = np.bincount(edges.max(axis=1), minlength=n_nodes)
    return np.flatnonzero(starts_of(opened - closed) == 0)


class _Part(NamedTuple):
    """Some of the graphs, and their backend. Its structure has all nodes, but only their edges."""

    has_graph: np.ndarray  # (n_graphs,)
    structure: Structure
    edge_rows: Rows
    backend: Abilities


class Graphs(Problem):
    """Each run of nodes that no edge leaves is a graph, so a batch needs no other description.

    ``edges`` is (m, 2), and ``tables`` is (1, K, K) or (m, K, K). If ``prefers_exact``, narrow
    graphs get the true entropy in place of the backend's.
    """

    def __init__(
        self,
        unary: np.ndarray,
        edges: np.ndarray,
        tables: np.ndarray,
        backend: Abilities,
        prefers_exact: bool,
    ) -> None:
        starts = graph_starts(len(unary), edges)
        kept = np.flatnonzero(edges[:, 0] != edges[:, 1])
        graph = np.searchsorted(starts, edges[kept, 0], side="right") - 1
        kept = kept[np.argsort(graph, kind="stable")]
        edge_starts = starts_of(np.bincount(graph, minlength=len(starts) - 1))
        table_of = (0 * kept if len(tables) == 1 else kept).astype(np.int32)
        super().__init__(Structure(edges[kept], starts, edge_starts), unary, tables, table_of)
        self.backend = backend
        self.prefers_exact = prefers_exact

    def _scope(self, structure: Structure, threads: Threads) -> Scope:
        return Scope(structure, self.n_labels, threads, first=None)

    def regularizer_at(self, labels: np.ndarray) -> np.ndarray | float:
        if not (self.backend.kappa and len(labels)):
            return 0.0
        oracle = self.backend.oracle(self._scope(self.structure, Threads()))
        return self.backend.kappa * oracle.regularizer_at(labels)

    def _part(self, has_graph: np.ndarray, backend: Abilities) -> _Part:
        structure = self.structure
        if has_graph.all():
            return _Part(has_graph, structure, self.edge_rows, backend)
        keep = has_graph.repeat(np.diff(structure.edge_starts))
        edge_starts = starts_of(keep)[structure.edge_starts]
        own = Structure(structure.edges[keep], structure.node_starts, edge_starts)
        return _Part(has_graph, own, Rows(PLAIN, self.edge_rows.row[keep]), backend)

    @cached_property
    def _parts(self) -> list[_Part]:
        """They are chosen once, so that both maxima of a loss have the same Ω."""
        structure = self.structure
        if structure.is_forest or not self.prefers_exact:
            return [self._part(np.ones(structure.n_graphs, bool), self.backend)]
        with self.threads() as threads:
            cycles = Components(self._scope(structure, threads), structure.in_cyclic_component)
            is_wide = cycles.are_wide(self.potentials(self.unary, self.tables), _NARROW)
        exact = SumProductInference(entropy="exact")._abilities(self.backend.kappa)
        choices = (~is_wide, exact), (is_wide, self.backend)
        return [self._part(*choice) for choice in choices if choice[0].any()]

    def _solve(self, part: _Part, unary: np.ndarray, weight: np.ndarray | None) -> Maximum:
        backend, structure = part.backend, part.structure
        theta = self.potentials(unary, self.tables)._replace(edges=part.edge_rows)
        sink = self.new_sink(weight)._replace(edges=part.edge_rows)
        with self.threads() if backend.is_compiled else Threads() as threads:
            threads.is_long = is_long_pass(theta.nodes, theta.edges, self.n_labels)
            oracle = backend.oracle(self._scope(structure, threads))
            require_inference(oracle.n_numbers(backend.kappa), structure, self.n_labels)
            lower, upper, _ = oracle.run(theta, backend.kappa, sink, backend.accuracy)
        share = max(backend.accuracy.relative, UNCONVERGED_GAP)
        for graph in np.flatnonzero(upper - lower > share * np.maximum(np.abs(lower), 1))[:1]:
            warn(
                f"Inference on the graph of node {structure.node_starts[graph]} stopped "
                f"{upper[graph] - lower[graph]:.3g} short of its bound. Pass a backend with a "
                "greater max_iter or time_limit as inference, or scale the scores down.",
                ConvergenceWarning,
            )
        return self.read_sink(sink, lower)

    def maximise(self, unary: np.ndarray, weight: np.ndarray | None = None) -> Maximum:
        if not len(unary):
            return self.read_sink(self.new_sink(weight), np.zeros(0))
        found = self._solve(self._parts[0], unary, weight)
        for part in self._parts[1:]:
            values, nodes, tables = self._solve(part, unary, weight)
            has_node = part.has_graph[self.structure.graph_of_node]
            found.values[part.has_graph] = values[part.has_graph]
            found.nodes[has_node] = nodes[has_node]
            found.tables[...] += tables
        return found
