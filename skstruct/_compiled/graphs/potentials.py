"""What inference reads, θ, and where it writes marginals."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import (
    PLAIN,
    Rows,
    Span,
    add_entry,
    gather,
    scatter,
)
from skstruct._compiled.algebra.vectors import fill, scale_into, total
from skstruct._compiled.graphs.loss import Loss, add_costs, expected_cost
from skstruct._compiled.toolchain.jit import entry, inline, view
from skstruct._compiled.toolchain.simd import LANES, load, store


class Potentials(NamedTuple):
    """θ, worked out on demand from features and weights.

    In training, each unary is loss-augmented and measured from its true label's. Otherwise
    ``loss`` is empty.
    """

    n_labels: int
    nodes: Rows
    node_table: np.ndarray  # (rows, padded K)
    edges: Rows
    edge_table: np.ndarray  # (rows, K · padded K)
    padding: np.ndarray  # (padded K,): 0 for each label, then −∞
    loss: Loss = Loss()


class Sink(NamedTuple):
    """Where inference puts marginals. Edge marginals are summed by feature, never kept."""

    marginals: np.ndarray  # (n, padded K)
    edges: Rows
    edge_totals: np.ndarray  # (tables, K · padded K): Σ_e weight · z_e ⊗ μ_e; no rows if unwanted
    weight: np.ndarray  # (n,); an edge has the weight of its nodes


@inline
def read_unary(theta: Potentials, node: int, out: np.ndarray) -> None:
    """Write one node's unary potential, with −∞ in the padding."""
    scores = gather(theta.nodes, theta.node_table, node, out)
    if len(theta.loss.truth):
        add_costs(out, theta.loss, node, scores, theta.padding)
        return
    for k in range(0, len(out), LANES):
        store(out, k, load(scores, k) + load(theta.padding, k))


@view
def open_total(sink: Sink, edge: int, scratch: np.ndarray) -> np.ndarray:
    """Return a table to which an edge's weighted marginal is added before ``close_total``."""
    if sink.edges.kind == PLAIN:
        return sink.edge_totals[sink.edges.row[edge]]
    fill(scratch, 0.0)
    return scratch


@inline
def close_total(sink: Sink, edge: int, scratch: np.ndarray) -> None:
    """Finish what ``open_total`` began, by sharing the scratch table among the edge's features."""
    if sink.edges.kind != PLAIN:
        scatter(sink.edges, sink.edge_totals, edge, 1.0, scratch)


@entry
def write_unaries(theta: Potentials, span: Span, out: np.ndarray) -> None:
    """Write the unary potentials of a span of nodes to ``out``, of shape (n, padded K)."""
    for node in range(span[0], span[1]):
        read_unary(theta, node, out[node])


@entry
def add_labelled_edges(sink: Sink, ends: np.ndarray, labels: np.ndarray) -> None:
    """Add a labelling's edges to the sink's totals; ``ends`` is (m, 2) and ``labels`` (n,).

    Edges whose nodes have the label −1 are left out.
    """
    for edge in range(len(ends)):
        source, target = ends[edge, 0], ends[edge, 1]
        if labels[source] >= 0:
            at = labels[source] * sink.marginals.shape[1] + labels[target]
            add_entry(sink.edges, sink.edge_totals, edge, at, sink.weight[source])


@inline
def residual(out: np.ndarray, marginal: np.ndarray, label: int) -> None:
    """Set out = ŷ − marginal.

    The mass on wrong labels is summed, since 1 − marginal[label] would round away a small one.
    """
    scale_into(out, -1.0, marginal)
    out[label] = 0.0
    out[label] = -total(out)


@entry
def collect_residuals(
    rows: Rows, table: np.ndarray, loss: Loss, sink: Sink, span: Span, scratch: np.ndarray
) -> float:
    """Add Σ_i weight_i · x_i ⊗ (ŷ_i − μ_i) over a span of nodes to a table of node weights.

    Returns the weighted loss of μ. ``table`` is (rows, padded K), and ``scratch`` is (padded K,).
    """
    result = 0.0
    for node in range(span[0], span[1]):
        result += sink.weight[node] * expected_cost(loss, node, sink.marginals[node])
        residual(scratch, sink.marginals[node], loss.truth[node])
        scatter(rows, table, node, sink.weight[node], scratch)
    return result
