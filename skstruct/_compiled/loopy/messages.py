"""Sum-product on components with cycles, for any concave entropy of the form

    Σ_edges share · H(earlier node | later node) + Σ_nodes (total − share · later edges) · H(node).

Nodes are in order of least degree. The tree-reweighted entropy has share = 1 / d and total = 1;
the separable one has share = 1 and total = 1 + degree. Both then have the same block update at a
node, and eliminating the nodes in order, each split among its edges as the messages say, gives
an upper bound whatever the messages are (the weighted mini-buckets of Liu and Ihler, 2011).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import gather, scatter
from skstruct._compiled.algebra.simplex import repair
from skstruct._compiled.algebra.vectors import (
    add_into,
    expectation,
    exponentiate,
    fill,
    largest,
    log,
    normalize,
    scale_into,
    total,
)
from skstruct._compiled.graphs.ordering import Subgraphs
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.toolchain.jit import inline, routine
from skstruct._compiled.toolchain.simd import LANES, lane_sum, load, splat, store, where_greater
from skstruct._compiled.trees.max_product import send_best
from skstruct._compiled.trees.soft_messages import TOP, Factor, select, send_soft


class Loopy(NamedTuple):
    """The entropy and the messages. The subgraphs list edges by their earlier node."""

    parts: Subgraphs
    earlier_side: np.ndarray  # of each edge: 0 if its source is the earlier node, else 1
    share: np.ndarray  # of each node's edges
    total: np.ndarray
    own: np.ndarray  # total − share · later edges, never negative
    backward: np.ndarray  # (m, padded K): each edge's message to its earlier node
    forward: np.ndarray  # and to its later node
    belief: np.ndarray  # (n, padded K): the unary plus all messages


class LoopyWork(NamedTuple):
    """One thread's scratch arrays."""

    vectors: np.ndarray  # four rows
    table: np.ndarray
    factor: Factor


@inline
def _ends(state: Loopy, edge: int) -> tuple[int, int]:
    side = state.earlier_side[edge]
    return state.parts.ends[edge, side], state.parts.ends[edge, 1 - side]


@inline
def _cavity(out: np.ndarray, state: Loopy, node: int, message: np.ndarray) -> None:
    """The part of a node's belief that goes to one edge, less what that edge sent."""
    fraction = state.share[node] / state.total[node]
    for k in range(0, len(out), LANES):
        store(out, k, fraction * load(state.belief[node], k) - load(message, k))


@inline
def _replace(
    message: np.ndarray, fresh: np.ndarray, belief: np.ndarray, padding: np.ndarray, step: float
) -> float:
    """Move a message towards a fresh one, less the fresh one's maximum, which is returned."""
    add_into(fresh, 1.0, padding)
    top = largest(fresh)
    for k in range(0, len(message), LANES):
        old = load(message, k)
        change = where_greater(load(padding, k), -1.0, step * (load(fresh, k) - top - old), 0.0)
        store(message, k, old + change)
        store(belief, k, load(belief, k) + change)
    return top


@inline
def _entropy(marginal: np.ndarray) -> float:
    result = splat(0.0)
    for k in range(0, len(marginal), LANES):
        result -= load(marginal, k) * log(load(marginal, k))
    return lane_sum(result)


@routine
def gather_beliefs(theta: Potentials, state: Loopy, graph: int) -> None:
    parts = state.parts
    for node in parts.nodes[parts.node_starts[graph] : parts.node_starts[graph + 1]]:
        scale_into(state.belief[node], 1.0, theta.node_table[node])
    for edge in parts.edges[parts.edge_starts[graph] : parts.edge_starts[graph + 1]]:
        earlier, later = _ends(state, edge)
        add_into(state.belief[earlier], 1.0, state.backward[edge])
        add_into(state.belief[later], 1.0, state.forward[edge])


@routine
def sweep_forward(
    theta: Potentials, state: Loopy, graph: int, work: LoopyWork, heat: float
) -> float:
    """Eliminate the nodes in order, and return the upper bound; ``heat`` may be 0."""
    parts, cavity, fresh = state.parts, work.vectors[0], work.vectors[1]
    bound = 0.0
    for edge in parts.edges[parts.edge_starts[graph] : parts.edge_starts[graph + 1]]:
        earlier, later = _ends(state, edge)
        from_source = state.earlier_side[edge] == 0
        _cavity(cavity, state, earlier, state.backward[edge])
        if heat > 0:
            select(work.factor, theta, edge, heat * state.share[earlier])
            send_soft(fresh, cavity, work.factor, from_source, theta.n_labels)
            bound += work.factor.facts[TOP]
        else:
            fill(fresh, 0.0)
            table = gather(theta.edges, theta.edge_table, edge, work.table)
            send_best(fresh, cavity, table, from_source, theta.n_labels, work.vectors[2])
        bound += _replace(state.forward[edge], fresh, state.belief[later], theta.padding, 1.0)
    for node in parts.nodes[parts.node_starts[graph] : parts.node_starts[graph + 1]]:
        bound += state.own[node] / state.total[node] * largest(state.belief[node])
        if heat > 0 and state.own[node] > 0:
            exponentiate(fresh, state.belief[node], heat * state.total[node])
            bound += state.own[node] * heat * math.log(total(fresh))
    return bound


@routine
def sweep_backward(
    theta: Potentials, state: Loopy, graph: int, work: LoopyWork, heat: float, step: float
) -> None:
    parts, cavity, fresh = state.parts, work.vectors[0], work.vectors[1]
    for edge in parts.edges[parts.edge_starts[graph] : parts.edge_starts[graph + 1]][::-1]:
        earlier, later = _ends(state, edge)
        _cavity(cavity, state, later, state.forward[edge])
        select(work.factor, theta, edge, heat * state.share[earlier])
        send_soft(fresh, cavity, work.factor, state.earlier_side[edge] == 1, theta.n_labels)
        _replace(state.backward[edge], fresh, state.belief[earlier], theta.padding, step)


@routine
def feasible_value(
    theta: Potentials,
    state: Loopy,
    graph: int,
    work: LoopyWork,
    heat: float,
    sink: Sink,
    add_edges: bool,
) -> float:
    """Turn the beliefs into consistent marginals, and return their value."""
    parts, table, width = state.parts, work.table, len(theta.padding)
    value = 0.0
    for node in parts.nodes[parts.node_starts[graph] : parts.node_starts[graph + 1]]:
        marginal = sink.marginals[node]
        exponentiate(marginal, state.belief[node], heat * state.total[node])
        normalize(marginal)
        value += expectation(marginal, theta.node_table[node])
        value += heat * state.own[node] * _entropy(marginal)
    for edge in parts.edges[parts.edge_starts[graph] : parts.edge_starts[graph + 1]]:
        earlier, later = _ends(state, edge)
        side, edge_heat = state.earlier_side[edge], heat * state.share[earlier]
        _cavity(work.vectors[side], state, earlier, state.backward[edge])
        _cavity(work.vectors[1 - side], state, later, state.forward[edge])
        scores = gather(theta.edges, theta.edge_table, edge, work.factor.table)
        for a in range(theta.n_labels):
            for k in range(0, width, LANES):
                incoming = work.vectors[0, a] + load(work.vectors[1], k)
                store(table, a * width + k, load(scores, a * width + k) + incoming)
        exponentiate(table, table, edge_heat)
        normalize(table)
        source, target = sink.marginals[parts.ends[edge, 0]], sink.marginals[parts.ends[edge, 1]]
        repair(table, source, target, theta.n_labels, work.vectors)
        value += expectation(table, scores)
        value += edge_heat * (_entropy(table) - _entropy(sink.marginals[later]))
        if add_edges:
            scatter(sink.edges, sink.edge_totals, edge, sink.weight[later], table)
    return value
