"""Sum-product on components with cycles, for any concave entropy of the form

    Σ_edges share · H(earlier node | later node) + Σ_nodes (total − share · later edges) · H(node).

Nodes are in order of least degree. The tree-reweighted entropy has share = 1 / d and total = 1;
the separable one has share = 1 and total = 1 + degree. Both then have the same block update at a
node, and eliminating the nodes in order, each split among its edges as the messages say, gives
an upper bound whatever the messages are (the weighted mini-buckets of Liu and Ihler, 2011).

A hub's edges together take many times its belief, share · degree / total, and would send it back
magnified. So they are given a belief that moves only a part of the way in each sweep.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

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
from skstruct._compiled.graphs.factors import (
    add_marginal,
    edge_table,
)
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.toolchain.arrays import Flags1D, Floats1D, Floats2D, Ints1D, Longs1D
from skstruct._compiled.toolchain.decorators import inline, routine
from skstruct._compiled.toolchain.simd import (
    LANES,
    lane_max,
    lane_sum,
    load,
    maximum,
    splat,
    store,
    where_greater,
)
from skstruct._compiled.trees.max_product import send_best
from skstruct._compiled.trees.soft_messages import TOP, Factor, select, send_soft


class Loopy(NamedTuple):
    """The entropy's counting numbers and the messages, for the components with cycles.

    Their nodes are in order of elimination, and their edges in the order of their earlier nodes.
    """

    graph_starts: Longs1D  # (graphs + 1,): where each graph's nodes start
    node: Ints1D  # (nodes,): its number in the batch
    share: Floats1D  # (nodes,): the counting number of each of its edges
    total: Floats1D  # (nodes,): as in the formula above
    own: Floats1D  # (nodes,): total − share · later edges, never negative
    net: Floats1D  # (nodes,): total − share · degree, the counting number of its entropy
    pace: Floats1D  # (nodes,): the part of the way that its belief moves in a sweep
    edge_starts: Longs1D  # (nodes + 1,): where its edges to later nodes start
    edge: Ints1D  # (edges,): its number in the batch
    later: Ints1D  # (edges,): its later node
    from_source: Flags1D  # (edges,): whether the earlier node is the source
    # For each node in turn, a row for the damped sum of all its messages, and then one for the
    # message from each of its edges to later nodes. All else follows from these.
    memory: Floats2D  # (nodes + edges, padded K)
    forward: Floats2D  # (edges, padded K): the message to the later node
    belief: Floats2D  # (nodes, padded K): the unary plus all messages


class LoopyWork(NamedTuple):
    """One thread's scratch arrays."""

    vectors: Floats2D  # (4, padded K)
    table: Floats1D  # (K · padded K,)
    factor: Factor


@inline
def _cavity(out: np.ndarray, state: Loopy, node: int, message: np.ndarray) -> None:
    """Write the part of a node's belief that goes to one edge, less what that edge sent."""
    fraction = state.share[node] / state.total[node]
    for k in range(0, len(out), LANES):
        store(out, k, fraction * load(state.belief[node], k) - load(message, k))


@inline
def _level(message: np.ndarray, padding: np.ndarray) -> float:
    """Take its maximum off a message, and return that; the padding becomes 0."""
    top = splat(-np.inf)
    for k in range(0, len(message), LANES):
        top = maximum(load(message, k) + load(padding, k), top)
    level = lane_max(top)
    for k in range(0, len(message), LANES):
        store(message, k, where_greater(load(padding, k), -1.0, load(message, k) - level, 0.0))
    return level


@inline
def _entropy(marginal: np.ndarray) -> float:
    result = splat(0.0)
    for k in range(0, len(marginal), LANES):
        result -= load(marginal, k) * log(load(marginal, k))
    return lane_sum(result)


@routine
def sweep_forward(
    theta: Potentials, state: Loopy, graph: int, work: LoopyWork, temperature: float
) -> float:
    """Eliminate the nodes in order, and return the upper bound; ``temperature`` may be 0."""
    cavity = work.vectors[0]
    bound = 0.0
    for node in range(state.graph_starts[graph], state.graph_starts[graph + 1]):
        scale_into(state.belief[node], 1.0, theta.node_table[state.node[node]])
    for node in range(state.graph_starts[graph], state.graph_starts[graph + 1]):
        belief = state.belief[node]
        first, last = state.edge_starts[node], state.edge_starts[node + 1]
        for edge in range(first, last):
            add_into(belief, 1.0, state.memory[node + 1 + edge])
        for edge in range(first, last):
            fresh = state.forward[edge]
            from_source = state.from_source[edge]
            _cavity(cavity, state, node, state.memory[node + 1 + edge])
            if temperature > 0:
                select(work.factor, theta, state.edge[edge], temperature * state.share[node])
                send_soft(fresh, cavity, work.factor, from_source, theta.n_labels)
                bound += work.factor.facts[TOP]
            else:
                fill(fresh, 0.0)
                table = edge_table(theta, state.edge[edge], work.table)
                send_best(fresh, cavity, table, from_source, theta.n_labels, work.vectors[2])
            bound += _level(fresh, theta.padding)
            add_into(state.belief[state.later[edge]], 1.0, fresh)
        bound += state.own[node] / state.total[node] * largest(belief)
        if temperature > 0 and state.own[node] > 0:
            exponentiate(cavity, belief, temperature * state.total[node])
            bound += state.own[node] * temperature * math.log(total(cavity))
    return bound


@inline
def _damp_belief(theta: Potentials, state: Loopy, node: int) -> None:
    """Replace a hub's belief by one that has moved a part of the way from the last."""
    belief = state.belief[node]
    unary = theta.node_table[state.node[node]]
    damped = state.memory[node + state.edge_starts[node]]
    for k in range(0, len(belief), LANES):
        heard = where_greater(load(unary, k), -np.inf, load(belief, k) - load(unary, k), 0.0)
        store(damped, k, load(damped, k) + state.pace[node] * (heard - load(damped, k)))
        store(belief, k, load(unary, k) + load(damped, k))


@routine
def sweep_backward(
    theta: Potentials, state: Loopy, graph: int, work: LoopyWork, temperature: float, step: float
) -> None:
    """Move the messages to earlier nodes a step of the way; a forward sweep must come first."""
    cavity, fresh = work.vectors[0], work.vectors[1]
    for node in range(state.graph_starts[graph + 1] - 1, state.graph_starts[graph] - 1, -1):
        for edge in range(state.edge_starts[node + 1] - 1, state.edge_starts[node] - 1, -1):
            _cavity(cavity, state, state.later[edge], state.forward[edge])
            select(work.factor, theta, state.edge[edge], temperature * state.share[node])
            send_soft(fresh, cavity, work.factor, not state.from_source[edge], theta.n_labels)
            _level(fresh, theta.padding)
            message = state.memory[node + 1 + edge]
            belief = state.belief[node]
            for k in range(0, len(fresh), LANES):
                change = step * (load(fresh, k) - load(message, k))
                store(message, k, load(message, k) + change)
                store(belief, k, load(belief, k) + change)
        if state.pace[node] < 1:
            _damp_belief(theta, state, node)


@inline
def _edge_marginal(
    theta: Potentials,
    state: Loopy,
    node: int,
    edge: int,
    work: LoopyWork,
    temperature: float,
    sink: Sink,
) -> float:
    """Put an edge's table, made to agree with its nodes, in ``work.table``; returns θ·table."""
    table = work.table
    width = len(theta.padding)
    later = state.later[edge]
    side = 0 if state.from_source[edge] else 1
    _cavity(work.vectors[side], state, node, state.memory[node + 1 + edge])
    _cavity(work.vectors[1 - side], state, later, state.forward[edge])
    scores = edge_table(theta, state.edge[edge], work.factor.table)
    for a in range(theta.n_labels):
        for k in range(0, width, LANES):
            incoming = work.vectors[0, a] + load(work.vectors[1], k)
            store(table, a * width + k, load(scores, a * width + k) + incoming)
    exponentiate(table, table, temperature)
    normalize(table)
    source, target = (later, node) if side else (node, later)
    marginals = sink.marginals[state.node[source]], sink.marginals[state.node[target]]
    repair(table, marginals[0], marginals[1], theta.n_labels, work.vectors)
    return expectation(table, scores)


@inline
def write_marginals(
    state: Loopy, graph: int, work: LoopyWork, temperature: float, sink: Sink
) -> float:
    """Turn the beliefs into node marginals, and return the most that an entry has changed."""
    fresh = work.vectors[0]
    change = splat(0.0)
    for node in range(state.graph_starts[graph], state.graph_starts[graph + 1]):
        marginal = sink.marginals[state.node[node]]
        exponentiate(fresh, state.belief[node], temperature * state.total[node])
        normalize(fresh)
        for k in range(0, len(fresh), LANES):
            moved = load(fresh, k) - load(marginal, k)
            change = maximum(change, maximum(moved, 0.0 - moved))
            store(marginal, k, load(fresh, k))
    return lane_max(change)


@routine
def feasible_value(
    theta: Potentials,
    state: Loopy,
    graph: int,
    work: LoopyWork,
    temperature: float,
    sink: Sink,
    add_edges: bool,
) -> float:
    """Fit the edges to the sink's node marginals, and return the value of them all."""
    value = 0.0
    for node in range(state.graph_starts[graph], state.graph_starts[graph + 1]):
        marginal = sink.marginals[state.node[node]]
        edge_temperature = temperature * state.share[node]
        value += expectation(marginal, theta.node_table[state.node[node]])
        value += temperature * state.net[node] * _entropy(marginal)
        for edge in range(state.edge_starts[node], state.edge_starts[node + 1]):
            value += _edge_marginal(theta, state, node, edge, work, edge_temperature, sink)
            value += edge_temperature * _entropy(work.table)
            if add_edges:
                weight = sink.weight[state.node[node]]
                add_marginal(sink, state.edge[edge], weight, work.table)
    return value
