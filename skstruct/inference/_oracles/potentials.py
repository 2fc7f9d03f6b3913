"""Other views of a batch's potentials, and places for its marginals."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.layout import unpad_tables
from skstruct._compiled.algebra.rows import PLAIN, Rows, Span, identity_rows
from skstruct._compiled.graphs.factors import add_labelled_factors
from skstruct._compiled.graphs.loss import NO_TABLE, Loss
from skstruct._compiled.graphs.potentials import Potentials, Sink, write_unaries
from skstruct._compiled.toolchain.simd import padded, zeros
from skstruct._data.structure import Structure
from skstruct._utils.memory import require_memory
from skstruct._utils.threads import LONG_WORK, Threads

T = TypeVar("T")


def make_sink(
    n_nodes: int, n_labels: int, edges: Rows, n_totals: int = 0, weight: np.ndarray | None = None
) -> Sink:
    width = padded(n_labels)
    weight = np.ones(n_nodes) if weight is None else weight
    return Sink(zeros(n_nodes, width), edges, zeros(n_totals, n_labels * width), weight)


def clique_sink(sink: Sink, cliques: Rows) -> Sink:
    """View a sink as one whose factors are the cliques, given their features."""
    rest = slice(len(sink.edges.row), None)
    at_truth = sink.true_entry[rest], sink.true_mass[rest]
    return Sink(sink.marginals, cliques, sink.clique_totals, sink.weight, NO_TABLE, *at_truth)


def with_own_totals(sink: Sink) -> Sink:
    """Return a sink for one of several threads. ``add_totals`` then joins them."""
    edges, cliques = zeros(*sink.edge_totals.shape), zeros(*sink.clique_totals.shape)
    return sink._replace(edge_totals=edges, clique_totals=cliques)


def add_totals(sink: Sink, other: Sink) -> None:
    sink.edge_totals[...] += other.edge_totals
    sink.clique_totals[...] += other.clique_totals


def table_strides(n_labels: int, size: int) -> np.ndarray:
    """Return how far a step in each node's label leads, in the table of a factor of some size."""
    return np.append(padded(n_labels) * n_labels ** np.arange(size - 2, -1, -1, dtype=np.int64), 1)


def add_labelling(
    sink: Sink, structure: Structure, cliques: Rows, labels: np.ndarray, n_labels: int
) -> None:
    """Add the edges and cliques of an (n_nodes,) labelling to a sink, but for labels of −1."""
    if len(sink.edge_totals):
        add_labelled_factors(sink, structure.edges, labels, n_labels)
    if len(sink.clique_totals):
        add_labelled_factors(clique_sink(sink, cliques), structure.cliques, labels, n_labels)


def write_labelling(
    sink: Sink, structure: Structure, theta: Potentials, labels: np.ndarray
) -> None:
    """Give a sink the marginals of a labelling, but for the nodes whose label is −1."""
    nodes = np.flatnonzero(labels >= 0)
    sink.marginals[nodes] = 0.0
    sink.marginals[nodes, labels[nodes]] = 1.0
    add_labelling(sink, structure, theta.cliques.rows, labels, theta.n_labels)


def with_unaries(theta: Potentials, unary: np.ndarray) -> Potentials:
    """Replace the node part by an explicit array, with −∞ in its padding."""
    nodes = identity_rows(len(unary))
    return theta._replace(nodes=nodes, node_table=unary, loss=Loss())


def explicit(theta: Potentials) -> Potentials:
    """Work out all unaries once, for a method that reads them many times."""
    n_nodes, width = len(theta.nodes.row), len(theta.padding)
    job = f"Scoring {n_nodes:,} nodes for {theta.n_labels:,} classes"
    require_memory(n_nodes * width, job, "Use fewer classes or smaller graphs.")
    unary = zeros(n_nodes, width)
    cost = width * len(theta.nodes.data) * theta.nodes.n_blocks
    step = int(len(unary) * LONG_WORK / max(cost, LONG_WORK)) + 1
    for first in range(0, len(unary), step):
        write_unaries(theta, (first, min(first + step, len(unary))), unary)
    return with_unaries(theta, unary)


def is_long_pass(nodes: Rows, edges: Rows, n_labels: int) -> bool:
    """Whether one visit to every node and edge could keep a signal waiting."""
    rows = len(nodes.row) + len(nodes.data) * nodes.n_blocks
    return padded(n_labels) * (rows + n_labels * (len(edges.row) + len(edges.data))) > LONG_WORK


def fill_in_parts(
    threads: Threads,
    starts: np.ndarray,
    sink: Sink,
    function: Callable[[Span, Sink], T],
    long: bool = False,
) -> list[T]:
    """Call a function on runs of items, each run with totals of its own, and add those up."""
    spans = threads.spans(starts)
    others = [with_own_totals(sink) for _ in spans[1:]]
    results = threads.map(lambda job: function(*job), zip(spans, [sink, *others]), long)
    for other in others:
        add_totals(sink, other)
    return results


def edge_matrix(rows: Rows, edges: slice | np.ndarray, n_tables: int) -> sp.csr_array:
    """The features of some edges or cliques, as a sparse matrix with a column for each table."""
    row = rows.row[edges]
    if rows.kind == PLAIN:
        return sp.csr_array((np.ones(len(row)), row, np.arange(len(row) + 1)), (len(row), n_tables))
    return sp.csr_array((rows.data, rows.indices, rows.indptr), (len(rows.indptr) - 1, n_tables))[
        row
    ]


def edge_tables(theta: Potentials, edges: slice | np.ndarray) -> np.ndarray:
    """The (m, K, K) potentials of some edges."""
    tables = edge_matrix(theta.edges, edges, len(theta.edge_table)) @ theta.edge_table
    if len(theta.edge_costs.cost):
        at_truth = np.arange(len(tables)), theta.edge_costs.true_entry[edges]
        true_scores = tables[at_truth]
        tables += theta.edge_costs.cost[edges, None]
        tables[at_truth] = true_scores
    return unpad_tables(tables, theta.n_labels).copy()


def sums_by_node(ends: np.ndarray, n_nodes: int, features: sp.csr_array) -> list[sp.csr_array]:
    """Add up the features of each node's outgoing edges, and those of its incoming ones."""
    ones, shape = np.ones(len(ends)), (n_nodes, len(ends))
    starts = np.arange(len(ends) + 1, dtype=np.int32)
    return [sp.csr_array(sp.csc_array((ones, end, starts), shape) @ features) for end in ends.T]


def take_means(tables: np.ndarray, n_labels: int) -> tuple[np.ndarray, np.ndarray]:
    """Leave the interactions in some tables; returns the row means, and what the columns add."""
    view = unpad_tables(tables, n_labels)
    rows = view.sum(axis=2) / n_labels
    view -= rows[:, :, None]
    columns = view.sum(axis=1) / n_labels
    view -= columns[:, None]
    return rows, columns
