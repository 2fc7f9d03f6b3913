"""A batch of graphs under given potentials, and the structured loss of some labels.

The gradient of max θ·μ − κΩ(μ) in θ is the best μ, so one inference gives a loss and its gradient.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch

from skstruct._compiled.algebra.layout import pad_rows, padding, unpad_tables
from skstruct._compiled.algebra.rows import PLAIN, Rows, identity_rows
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._data.structure import Structure
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.potentials import make_sink

_WORK_OF_A_THREAD = 2e6  # entries of tables; less is done sooner than a thread is started
_SWEEPS = 50  # about how many a graph with cycles takes


class Maximum(NamedTuple):
    """The best marginals of each graph, and their values."""

    values: np.ndarray  # (n_graphs,)
    nodes: np.ndarray  # (n, K)
    tables: np.ndarray  # (n_tables, K, K): the weighted sum of the edges that have each table


class Problem(ABC):
    """``unary`` is (n, padded K), ``tables`` is (n_tables, K, K), and ``table_of`` (n_edges,)."""

    def __init__(
        self, structure: Structure, unary: np.ndarray, tables: np.ndarray, table_of: np.ndarray
    ) -> None:
        self.structure = structure
        self.unary = unary
        self.tables = tables
        self.edge_rows = Rows(PLAIN, table_of)
        self.n_labels = tables.shape[-1]

    @abstractmethod
    def maximise(self, unary: np.ndarray, weight: np.ndarray | None = None) -> Maximum:
        """Infer under other (n, padded K) unaries. ``weight`` is (n,), and constant on a graph."""

    def regularizer_at(self, labels: np.ndarray) -> np.ndarray | float:
        """Return each graph's κΩ at a labelling of shape (n,)."""
        return 0.0

    def threads(self) -> Threads:
        """Return as many threads as PyTorch uses, or as there is work for."""
        structure = self.structure
        work = structure.n_edges * self.n_labels**2 * (1 if structure.is_forest else _SWEEPS)
        return Threads(min(torch.get_num_threads(), int(work / _WORK_OF_A_THREAD) + 1))

    def potentials(self, unary: np.ndarray, tables: np.ndarray) -> Potentials:
        nodes = identity_rows(len(unary))
        n_labels = self.n_labels
        return Potentials(
            n_labels, nodes, unary, self.edge_rows, pad_rows(tables), padding(n_labels)
        )

    def new_sink(self, weight: np.ndarray | None) -> Sink:
        return make_sink(len(self.unary), self.n_labels, self.edge_rows, len(self.tables), weight)

    def read_sink(self, sink: Sink, values: np.ndarray) -> Maximum:
        tables = unpad_tables(sink.edge_totals, self.n_labels)
        return Maximum(values, sink.marginals[:, : self.n_labels], tables)

    def clamped(self, labels: np.ndarray) -> np.ndarray:
        """Return the unaries, with each node kept to its label unless that is negative."""
        is_allowed = (labels[:, None] == np.arange(self.unary.shape[1])) | (labels[:, None] < 0)
        return np.where(is_allowed, self.unary, -np.inf)

    def complete(self, labels: np.ndarray, weight: np.ndarray | None = None) -> Maximum:
        """Maximise over the marginals that agree with (n,) labels, of which some may be missing."""
        if labels.min(initial=0) < 0:
            return self.maximise(self.clamped(labels), weight)
        structure, n_labels = self.structure, self.n_labels
        nodes = np.arange(len(labels))
        sources, targets = structure.edges.T
        entries = (self.edge_rows.row * np.int64(n_labels) + labels[sources]) * n_labels
        entries += labels[targets]
        scores = self.unary[nodes, labels]
        scores += np.bincount(sources, self.tables.reshape(-1)[entries], len(labels))
        values = np.bincount(structure.graph_of_node, scores, structure.n_graphs)
        marginals = np.zeros((len(labels), n_labels))
        marginals[nodes, labels] = 1.0
        counts = np.bincount(entries, None if weight is None else weight[sources], self.tables.size)
        values = values - self.regularizer_at(labels)
        return Maximum(values, marginals, counts.reshape(self.tables.shape))


class StructuredLoss:
    """For each graph, how far the best marginals outscore the best that agree with its labels.

    ``labels`` is (n,), and negative where there is none. Each wrong label first gains ``margin``.
    """

    def __init__(self, problem: Problem, labels: np.ndarray, margin: float = 0.0) -> None:
        self.problem = problem
        self.labels = labels
        self.augmented = problem.unary
        if margin:
            is_wrong = labels[:, None] != np.arange(problem.unary.shape[1])
            self.augmented = problem.unary + margin * (is_wrong & (labels[:, None] >= 0))
        self.values, self.nodes, self.tables = self._differences(None)

    def _differences(self, weight: np.ndarray | None) -> Maximum:
        free = self.problem.maximise(self.augmented, weight)
        true = self.problem.complete(self.labels, weight)
        values = np.maximum(free.values - true.values, 0.0)  # it can be below 0 only by rounding
        return Maximum(values, free.nodes - true.nodes, free.tables - true.tables)

    def gradients(self, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Differentiate Σ weight · loss in the (n, K) unaries, and in the tables.

        ``weight`` is one number, or one for each graph. The edges' marginals were summed with equal
        weights, so unequal ones take another inference.
        """
        if weight.ndim and weight.size and (weight == weight[0]).all():
            weight = weight[0]
        if not weight.ndim:
            return weight * self.nodes, weight * self.tables
        weight = weight[self.problem.structure.graph_of_node]
        return weight[:, None] * self.nodes, self._differences(weight).tables
