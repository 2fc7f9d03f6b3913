"""What all oracles share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skstruct._compiled.rows import (
    NO_INDICES,
    NO_VALUES,
    Potentials,
    Rows,
    Sink,
    Span,
    identity_rows,
    write_unaries,
)
from skstruct._compiled.simd import padded, zeros
from skstruct._compiled.stopping import Stopping
from skstruct._structure import Structure
from skstruct._threads import Threads


class Accuracy(NamedTuple):
    """A graph is done when its bounds are within either tolerance, or after the sweeps."""

    relative: float
    max_sweeps: int
    per_node: float = 0.0


class Bounds(NamedTuple):
    """For each graph: the value of the marginals found, and a bound on the best value."""

    lower: np.ndarray
    upper: np.ndarray


def padding(n_labels: int) -> np.ndarray:
    return np.where(np.arange(padded(n_labels)) < n_labels, 0.0, -np.inf)


def pad_rows(values: np.ndarray, fill: float = 0.0) -> np.ndarray:
    """Lay out (n, K) scores, or (n, K, K) tables, as compiled code reads them."""
    *outer, n_labels = values.shape
    rows = zeros(len(values), padded(n_labels) * (n_labels if values.ndim == 3 else 1))
    view = rows.reshape(*outer, padded(n_labels))
    view[..., :n_labels], view[..., n_labels:] = values, fill
    return rows


def unpad_tables(tables: np.ndarray, n_labels: int) -> np.ndarray:
    """View flat, padded tables as (n, K, K)."""
    return tables.reshape(len(tables), n_labels, padded(n_labels))[:, :, :n_labels]


def level_ties(marginals: np.ndarray, kappa: float) -> np.ndarray:
    """Copy marginals, making equal the largest entries that only the solver's error tells apart.

    An LP's vertices hold simple fractions, such as two halves, so there that error can be large.
    """
    tied = marginals >= marginals.max(axis=1, keepdims=True) - (1e-12 if kappa > 0 else 0.02)
    mean = np.sum(marginals, axis=1, where=tied, keepdims=True) / tied.sum(axis=1, keepdims=True)
    return np.where(tied, mean, marginals)


def make_sink(
    n_nodes: int, n_labels: int, edges: Rows, n_totals: int = 0, weight: np.ndarray | None = None
) -> Sink:
    width = padded(n_labels)
    weight = np.ones(n_nodes) if weight is None else weight
    return Sink(zeros(n_nodes, width), edges, zeros(n_totals, n_labels * width), weight)


def with_unaries(theta: Potentials, unary: np.ndarray) -> Potentials:
    """Replace the node part by an explicit array, with −∞ in its padding."""
    nodes = identity_rows(len(unary))
    return theta._replace(nodes=nodes, node_table=unary, truth=NO_INDICES, loss=NO_VALUES)


def explicit(theta: Potentials) -> Potentials:
    """Work out all unaries once, for a method that reads them many times."""
    unary = zeros(len(theta.nodes.row), len(theta.padding))
    write_unaries(theta, (0, len(unary)), unary)
    return with_unaries(theta, unary)


def fill_in_parts(
    threads: Threads,
    starts: np.ndarray,
    sink: Sink,
    function: Callable[[Span, Sink], Any],
    long: bool = False,
) -> list[Any]:
    """Call a function on runs of items, each run with edge totals of its own, and add those up."""
    spans = threads.spans(starts)
    others = [sink._replace(edge_totals=zeros(*sink.edge_totals.shape)) for _ in spans[1:]]
    results = threads.map(lambda job: function(*job), zip(spans, [sink, *others]), long)
    for other in others:
        sink.edge_totals[...] += other.edge_totals
    return results


class Oracle:
    """Maximises θ·μ − κΩ(μ) on every graph of a structure. Each run starts where the last ended."""

    def __init__(self, structure: Structure, n_labels: int, kappa: float, threads: Threads) -> None:
        self.structure, self.kappa, self.threads = structure, kappa, threads
        self.n_labels, self.width = n_labels, padded(n_labels)
        self.work_shape = (n_labels, self.width, structure.n_edges > 0)

    def run(self, theta: Potentials, sink: Sink, accuracy: Accuracy) -> Bounds:
        """Write feasible node marginals, and add the edge marginals to the sink's totals."""
        raise NotImplementedError

    def regularizer_at(self, labels: np.ndarray) -> np.ndarray:
        """Ω of a labelling, for each graph."""
        return np.zeros(self.structure.n_graphs)

    def _stopping(self, exact: np.ndarray, accuracy: Accuracy) -> Stopping:
        return Stopping(
            exact,
            exact.copy(),
            float(accuracy.relative),
            accuracy.per_node * np.diff(self.structure.node_starts).astype(np.float64),
            int(accuracy.max_sweeps),
            self.threads.interrupted,
        )

    def _may_take_long(self, n_edges: int, accuracy: Accuracy) -> bool:
        return n_edges * self.n_labels * self.width * accuracy.max_sweeps > 2e8
