"""Any backend's public ``solve``, called once a graph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._utils.memory import require_memory
from skstruct.inference._oracles.base import Accuracy, Bounds, Oracle, Scope
from skstruct.inference._oracles.potentials import edge_matrix, edge_tables, explicit
from skstruct.inference._result import InferenceResult


class OneGraphBackend(Protocol):
    def solve(
        self, unary: ArrayLike, edges: ArrayLike, pairwise: ArrayLike, kappa: float = 0.0
    ) -> InferenceResult: ...

    def regularizer(
        self, node_marginals: ArrayLike, edge_marginals: ArrayLike, edges: ArrayLike
    ) -> float: ...


class PerGraphOracle(Oracle):
    """For the reference engines and for users' own backends, which set their own accuracy."""

    def __init__(self, scope: Scope, backend: OneGraphBackend) -> None:
        super().__init__(scope)
        self.backend = backend
        n_labels = scope.n_labels
        most = int(np.diff(scope.structure.edge_starts).max())
        require_memory(
            4 * most * n_labels * self.width,
            f"{type(backend).__name__} on {most:,} edges with {n_labels:,} classes",
            "Each edge holds a table of label pairs, so use fewer classes or fewer edges.",
        )

    def _graphs(self) -> Iterator[tuple[int, slice, slice, np.ndarray]]:
        structure = self.structure
        for graph in np.flatnonzero(np.diff(structure.node_starts)).tolist():
            nodes = slice(*structure.node_starts[graph : graph + 2])
            edges = slice(*structure.edge_starts[graph : graph + 2])
            yield graph, nodes, edges, structure.edges[edges].astype(np.int64) - nodes.start

    def run(self, theta: Potentials, kappa: float, sink: Sink, accuracy: Accuracy) -> Bounds:
        n_labels, unaries = self.n_labels, explicit(theta).node_table
        bounds = Bounds(np.zeros(self.structure.n_graphs), np.zeros(self.structure.n_graphs))
        for graph, nodes, edges, ends in self._graphs():
            unary, pairwise = unaries[nodes, :n_labels].copy(), edge_tables(theta, edges)
            result = self.backend.solve(unary, ends, pairwise, kappa=kappa)
            self._check(result, unary.shape, ends)
            bounds.lower[graph], bounds.upper[graph] = result.value, result.upper_bound
            sink.marginals[nodes, :n_labels] = result.node_marginals
            if len(sink.edge_totals) and len(ends):
                features = edge_matrix(sink.edges, edges, len(sink.edge_totals))
                tables = pad_rows(np.asarray(result.edge_marginals))
                sink.edge_totals[...] += sink.weight[nodes.start] * (features.T @ tables)
                if len(sink.true_entry):
                    at_truth = tables[np.arange(len(tables)), sink.true_entry[edges]]
                    sink.true_mass[edges] = sink.weight[nodes.start] * at_truth
        return bounds

    def _check(self, result: InferenceResult, shape: tuple[int, ...], ends: np.ndarray) -> None:
        """A fit's bounds are true only if the backend keeps its side of the contract."""
        name = f"{type(self.backend).__name__}.solve"
        node, edge = np.asarray(result.node_marginals), np.asarray(result.edge_marginals)
        expected = (len(ends), self.n_labels, self.n_labels)
        if node.shape != shape or (len(ends) and edge.shape != expected):
            raise ValueError(
                f"{name} returned marginals of shapes {node.shape} and {edge.shape}, but "
                f"{shape} and {expected} are needed."
            )
        edge = edge.reshape(expected)
        errors = [node.sum(axis=1) - 1, np.minimum(node, 0), np.minimum(edge, 0)]
        errors += [edge.sum(axis=2) - node[ends[:, 0]], edge.sum(axis=1) - node[ends[:, 1]]]
        if not all((np.abs(error) <= 1e-6).all() for error in errors):
            raise ValueError(
                f"{name} returned infeasible marginals: they must be non-negative, sum to 1, "
                "and agree between each edge and its nodes."
            )
        if not result.upper_bound >= result.value - 1e-6 * max(1, abs(result.value)):
            raise ValueError(
                f"{name} returned upper_bound={result.upper_bound} with value={result.value}; "
                "the bound cannot be below the value."
            )

    def regularizer_at(self, labels: np.ndarray) -> np.ndarray:
        values = np.zeros(self.structure.n_graphs)
        for graph, nodes, _, ends in self._graphs():
            node = (labels[nodes, None] == np.arange(self.n_labels)).astype(np.float64)
            edge = node[ends[:, 0], :, None] * node[ends[:, 1], None, :]
            values[graph] = self.backend.regularizer(node, edge, ends)
        return values
