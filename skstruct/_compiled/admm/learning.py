"""ADMM sweeps in which the weights follow the marginals, and the lower bound that they give."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.admm.bounds import rewound
from skstruct._compiled.admm.sweep import Admm, AdmmWork, Sweep, update_edge, update_node
from skstruct._compiled.algebra.rows import Rows, Span, scatter
from skstruct._compiled.algebra.simplex import repair
from skstruct._compiled.algebra.vectors import expectation, normalize
from skstruct._compiled.graphs.constraints import TableRules, constrain_tables
from skstruct._compiled.graphs.factors import (
    add_marginal,
)
from skstruct._compiled.graphs.loss import expected_cost
from skstruct._compiled.graphs.ordering import Subgraphs
from skstruct._compiled.graphs.potentials import Potentials, Sink, read_unary, residual
from skstruct._compiled.toolchain.arrays import Floats1D, Ints1D
from skstruct._compiled.toolchain.decorators import entry, inline
from skstruct._compiled.toolchain.simd import prefetch

_AHEAD = 6  # items between a prefetch and its use


class Learner(NamedTuple):
    """How the weights follow the marginals."""

    write: Rows  # the features by which a node's change is added to the node table
    weight: Floats1D  # (n,): C · s
    node_curvature: Floats1D  # (n,): C · s · ‖x‖²
    edge_curvature: Floats1D  # (m,): C · s · ‖z‖²
    tables: TableRules


@entry
def learn_nodes(
    state: Admm, theta: Potentials, order: Ints1D, work: AdmmWork, sweep: Sweep, rule: Learner
) -> None:
    """Update the marginals of the nodes in ``order``, a 1-d array, and the weights after each."""
    change, step = work.vectors[0], work.vectors[1]
    for node in order:
        read_unary(theta, node, change)
        if update_node(state, node, change, sweep, rule.node_curvature[node]):
            residual(step, change, theta.loss.truth[node])
            scatter(rule.write, theta.node_table, node, rule.weight[node], step)


@inline
def _prefetch_row(array: np.ndarray, row: int, n_rows: int) -> None:
    for at in range(row * array.shape[1], (row + n_rows) * array.shape[1], 8):
        prefetch(array, at)


@inline
def _prefetch_edge(state: Admm, order: np.ndarray, position: int) -> None:
    """Fetch what the edge a few places on will need; its nodes can be anywhere in memory."""
    edge = order[min(position + _AHEAD, len(order) - 1)]
    for side in range(2):
        _prefetch_row(state.node, state.ends[edge, side], 1)
        _prefetch_row(state.pull, state.ends[edge, side], 1)
    _prefetch_row(state.edge, edge, 1)
    _prefetch_row(state.edge_lag, edge, 1)
    _prefetch_row(state.margin, 2 * edge, 2)
    _prefetch_row(state.message, 2 * edge, 2)
    _prefetch_row(state.message_lag, 2 * edge, 2)


@entry
def learn_edges(
    state: Admm, theta: Potentials, order: Ints1D, work: AdmmWork, sweep: Sweep, rule: Learner
) -> None:
    """Update the tables of the edges in ``order``, a 1-d array, and the weights after each."""
    beyond_cache = state.edge.size > 2**17
    for position, edge in enumerate(order):
        if beyond_cache:
            _prefetch_edge(state, order, position)
        if update_edge(state, theta, edge, work, sweep, rule.edge_curvature[edge])[0]:
            rows, tables = theta.edges, theta.edge_table
            scatter(rows, tables, edge, -rule.weight[state.ends[edge, 0]], work.table)
            if not rule.tables.is_free:
                constrain_tables(
                    rows, tables, edge, theta.n_labels, len(theta.padding), rule.tables
                )


@entry
def feasible_loss_term(
    state: Admm,
    theta: Potentials,
    parts: Subgraphs,
    span: Span,
    work: AdmmWork,
    kappa: float,
    rewind: float,
    sink: Sink,
) -> float:
    """Give the sink consistent marginals for a span of graphs.

    Returns C Σ s [ℓ(μ) − κ‖μ‖²] for them, which is the dual's loss term without the constant κ‖ŷ‖²
    and the edges' costs.
    """
    table = work.table
    loss_term = 0.0
    for node in range(parts.node_starts[span[0]], parts.node_starts[span[1]]):
        marginal = sink.marginals[node]
        rewound(marginal, state.node[node], state.node_lag[node], rewind)
        normalize(marginal)
        loss = expected_cost(theta.loss, node, marginal)
        loss_term += sink.weight[node] * (loss - kappa * expectation(marginal, marginal))
    for edge in range(parts.edge_starts[span[0]], parts.edge_starts[span[1]]):
        source, target = sink.marginals[state.ends[edge, 0]], sink.marginals[state.ends[edge, 1]]
        weight = sink.weight[state.ends[edge, 0]]
        rewound(table, state.edge[edge], state.edge_lag[edge], rewind)
        repair(table, source, target, theta.n_labels, work.vectors)
        loss_term -= weight * kappa * expectation(table, table)
        add_marginal(sink, edge, weight, table)
    return loss_term
