"""True bounds on max θ·μ − κ‖μ‖² over one graph, from any iterate.

``rewind`` is 0 for the iterate itself and 1 / sweeps for the mean of its window.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.admm.sweep import Admm, AdmmWork
from skstruct._compiled.algebra.rows import Span
from skstruct._compiled.algebra.simplex import best_value, repair
from skstruct._compiled.algebra.vectors import (
    add_into,
    expectation,
    fill,
    first_largest,
    largest,
    normalize,
)
from skstruct._compiled.graphs.factors import (
    add_marginal,
    edge_table,
)
from skstruct._compiled.graphs.ordering import Subgraphs
from skstruct._compiled.graphs.potentials import Potentials, Sink, read_unary
from skstruct._compiled.toolchain.decorators import entry, inline, routine
from skstruct._compiled.toolchain.simd import LANES, load, maximum, store


class Candidate(NamedTuple):
    """Which marginals to take from an iterate."""

    rewind: float  # 0 for the iterate itself, and 1 / sweeps for the mean of its window
    rounded: bool  # put each node wholly on its likeliest label
    add_edges: bool  # add the edge marginals to the sink


@inline
def rewound(out: np.ndarray, current: np.ndarray, lag: np.ndarray, rewind: float) -> None:
    """Write the iterate's marginals or their mean over the window, as ``rewind`` says."""
    for k in range(0, len(out), LANES):
        store(out, k, maximum(load(current, k) - rewind * load(lag, k), 0.0))


@entry
def upper_bound(
    state: Admm,
    theta: Potentials,
    parts: Subgraphs,
    span: Span,
    work: AdmmWork,
    kappa: float,
    rewind: float,
    sink: Sink,
) -> float:
    """Return an upper bound on the weighted values of a span of graphs.

    The messages move potential from edges to nodes, and each node and edge is then maximised alone.
    The graphs' marginals in the sink are overwritten.
    """
    nodes = parts.nodes[parts.node_starts[span[0]] : parts.node_starts[span[1]]]
    width = len(theta.padding)
    table = work.table
    bound = 0.0
    for node in nodes:
        read_unary(theta, node, sink.marginals[node])
    for edge in parts.edges[parts.edge_starts[span[0]] : parts.edge_starts[span[1]]]:
        for side in range(2):
            message, lag = state.message[2 * edge + side], state.message_lag[2 * edge + side]
            for k in range(0, width, LANES):
                store(work.vectors[side], k, load(message, k) - rewind * load(lag, k))
            add_into(sink.marginals[state.ends[edge, side]], 1.0, work.vectors[side])
        scores = edge_table(theta, edge, work.scores)
        for k in range(0, width, LANES):
            column = load(theta.padding, k) - load(work.vectors[1], k)
            for a in range(theta.n_labels):
                at = a * width + k
                store(table, at, load(scores, at) + (column - work.vectors[0, a]))
        bound += sink.weight[state.ends[edge, 0]] * best_value(table, kappa)
    for node in nodes:
        bound += sink.weight[node] * best_value(sink.marginals[node], kappa)
    return bound


@routine
def feasible_value(
    state: Admm,
    theta: Potentials,
    parts: Subgraphs,
    span: Span,
    work: AdmmWork,
    kappa: float,
    candidate: Candidate,
    sink: Sink,
) -> float:
    """Write consistent marginals for a span of graphs, and return their weighted value."""
    table = work.table
    width = len(theta.padding)
    value = 0.0
    for node in parts.nodes[parts.node_starts[span[0]] : parts.node_starts[span[1]]]:
        marginal = sink.marginals[node]
        unary = work.vectors[0]
        rewound(marginal, state.node[node], state.node_lag[node], candidate.rewind)
        if candidate.rounded:
            label = first_largest(marginal)
            fill(marginal, 0.0)
            marginal[label] = 1.0
        normalize(marginal)
        read_unary(theta, node, unary)
        add_into(unary, -kappa, marginal)
        value += sink.weight[node] * expectation(marginal, unary)
    for edge in parts.edges[parts.edge_starts[span[0]] : parts.edge_starts[span[1]]]:
        source, target = sink.marginals[state.ends[edge, 0]], sink.marginals[state.ends[edge, 1]]
        scores = edge_table(theta, edge, work.scores)
        weight = sink.weight[state.ends[edge, 0]]
        if largest(source) == 1 and not candidate.add_edges:
            # A decided source leaves one row, which must be the target's marginal.
            row = scores[first_largest(source) * width :]
            value += weight * (expectation(target, row) - kappa * expectation(target, target))
            continue
        rewound(table, state.edge[edge], state.edge_lag[edge], candidate.rewind)
        repair(table, source, target, theta.n_labels, work.vectors)
        value += weight * (expectation(table, scores) - kappa * expectation(table, table))
        if candidate.add_edges:
            add_marginal(sink, edge, weight, table)
    return value
