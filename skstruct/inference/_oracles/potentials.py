"""Other views of a batch's potentials, and places for its marginals."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.layout import unpad_tables
from skstruct._compiled.algebra.rows import PLAIN, Rows, Span, identity_rows
from skstruct._compiled.graphs.loss import Loss
from skstruct._compiled.graphs.potentials import Potentials, Sink, add_labelled_edges, write_unaries
from skstruct._compiled.toolchain.simd import padded, zeros
from skstruct._utils.memory import require_memory
from skstruct._utils.threads import LONG_WORK, Threads

T = TypeVar("T")


def make_sink(
    n_nodes: int, n_labels: int, edges: Rows, n_totals: int = 0, weight: np.ndarray | None = None
) -> Sink:
    width = padded(n_labels)
    weight = np.ones(n_nodes) if weight is None else weight
    return Sink(zeros(n_nodes, width), edges, zeros(n_totals, n_labels * width), weight)


def write_labelling(sink: Sink, ends: np.ndarray, labels: np.ndarray) -> None:
    """Give a sink the marginals of a labelling, but for the nodes whose label is −1."""
    nodes = np.flatnonzero(labels >= 0)
    sink.marginals[nodes] = 0.0
    sink.marginals[nodes, labels[nodes]] = 1.0
    if len(sink.edge_totals):
        add_labelled_edges(sink, ends, labels)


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
    """Call a function on runs of items, each run with edge totals of its own, and add those up."""
    spans = threads.spans(starts)
    others = [sink._replace(edge_totals=zeros(*sink.edge_totals.shape)) for _ in spans[1:]]
    results = threads.map(lambda job: function(*job), zip(spans, [sink, *others]), long)
    for other in others:
        sink.edge_totals[...] += other.edge_totals
    return results


def edge_matrix(rows: Rows, edges: slice | np.ndarray, n_tables: int) -> sp.csr_array:
    """The features of some edges, as a sparse matrix with a column for each table."""
    row = rows.row[edges]
    if rows.kind == PLAIN:
        return sp.csr_array((np.ones(len(row)), row, np.arange(len(row) + 1)), (len(row), n_tables))
    return sp.csr_array((rows.data, rows.indices, rows.indptr), (len(rows.indptr) - 1, n_tables))[
        row
    ]


def edge_tables(theta: Potentials, edges: slice | np.ndarray) -> np.ndarray:
    """The (m, K, K) potentials of some edges."""
    tables = edge_matrix(theta.edges, edges, len(theta.edge_table)) @ theta.edge_table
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
