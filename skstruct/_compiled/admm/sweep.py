"""Block-coordinate ascent on marginals, with multipliers that tie each edge to its nodes.

The same two updates serve inference, where θ is fixed, and learning, where the weights follow
each change of the marginals.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.simplex import project
from skstruct._compiled.algebra.vectors import add_into, fill, scale_into, total
from skstruct._compiled.graphs.factors import (
    edge_table,
)
from skstruct._compiled.graphs.ordering import Subgraphs
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D, Ints2D
from skstruct._compiled.toolchain.decorators import entry, inline, routine
from skstruct._compiled.toolchain.simd import (
    LANES,
    any_greater,
    lane_sum,
    load,
    maximum,
    splat,
    store,
    zeros,
)


class Admm(NamedTuple):
    """The iterate: marginals, and the multipliers that tie edges to nodes.

    Sweeps come in windows. Each ``*_lag`` has the shape of the array that it is named after, and is
    Σ_t t · (that array's change in sweep t of the window, from 0). So the window's mean is the
    iterate less lag / sweeps, and entries that do not move cost nothing to average.
    """

    ends: Ints2D  # (m, 2)
    degree: Floats1D  # (n,)
    node: Floats2D  # (n, padded K): the nodes' marginals
    node_lag: Floats2D
    pull: Floats2D  # (n, padded K): Σ over the node's edges of message + penalty · margin
    edge: Floats2D  # (m, K · padded K): the edges' marginals
    edge_lag: Floats2D
    margin: Floats2D  # (2m, padded K): row 2e + side is edge e's marginal at that end
    message: Floats2D  # (2m, padded K): the multipliers λ
    message_lag: Floats2D


class Sweep(NamedTuple):
    """The constants of one sweep."""

    kappa: float
    penalty: float
    age: float  # sweeps so far in this window


class AdmmWork(NamedTuple):
    """One thread's scratch arrays."""

    vectors: Floats2D  # (4, padded K)
    table: Floats1D  # (K · padded K,)
    scores: Floats1D  # (K · padded K,)


def admm_size(n_nodes: int, n_edges: int, n_labels: int, width: int) -> int:
    """Return how many floats an iterate holds."""
    return width * (3 * n_nodes + (2 * n_labels + 6) * n_edges)


def empty_admm(ends: np.ndarray, n_nodes: int, n_labels: int, width: int) -> Admm:
    degree = np.bincount(ends.reshape(-1), minlength=n_nodes).astype(np.float64)
    nodes = (zeros(n_nodes, width) for _ in range(3))
    tables = (zeros(len(ends), n_labels * width) for _ in range(2))
    sides = (zeros(2 * len(ends), width) for _ in range(3))
    return Admm(ends, degree, *nodes, *tables, *sides)


def admm_work(n_labels: int, width: int, has_edges: bool) -> AdmmWork:
    size = n_labels * width * has_edges
    return AdmmWork(zeros(4, width), zeros(size), zeros(size))


@inline
def _accept(current: np.ndarray, lag: np.ndarray, fresh: np.ndarray, age: float) -> bool:
    """Take fresh values if they differ, leaving the change in their place."""
    largest_change = splat(0.0)
    for k in range(0, len(current), LANES):
        change = load(fresh, k) - load(current, k)
        largest_change = maximum(largest_change, change * change)
    if not any_greater(largest_change, 0.0):
        return False
    for k in range(0, len(current), LANES):
        value = load(fresh, k)
        change = value - load(current, k)
        store(current, k, value)
        store(lag, k, load(lag, k) + age * change)
        store(fresh, k, change)
    return True


@inline
def update_node(state: Admm, node: int, unary: np.ndarray, sweep: Sweep, inertia: float) -> bool:
    """Maximise over one node's marginal; if that moves it, ``unary`` becomes the change.

    The Hessian is a multiple of the identity, so one projection is exact.
    """
    marginal, pull = state.node[node], state.pull[node]
    for k in range(0, len(unary), LANES):
        store(unary, k, load(unary, k) + load(pull, k) + inertia * load(marginal, k))
    project(unary, inertia + 2 * sweep.kappa + sweep.penalty * state.degree[node])
    return _accept(marginal, state.node_lag[node], unary, sweep.age)


@inline
def _update_message(state: Admm, side: int, node: int, margin: np.ndarray, sweep: Sweep) -> bool:
    """λ += penalty · (margin − μ_node); returns whether the two disagree."""
    message, lag = state.message[side], state.message_lag[side]
    pull = state.pull[node]
    disagreement = splat(0.0)
    for k in range(0, len(margin), LANES):
        fresh = load(margin, k)
        step = sweep.penalty * (fresh - load(state.node[node], k))
        moved = sweep.penalty * (fresh - load(state.margin[side], k))
        store(state.margin[side], k, fresh)
        store(message, k, load(message, k) + step)
        store(lag, k, load(lag, k) + sweep.age * step)
        store(pull, k, load(pull, k) + (step + moved))
        disagreement = maximum(disagreement, step * step)
    return any_greater(disagreement, 0.0)


@inline
def update_edge(
    state: Admm, theta: Potentials, edge: int, work: AdmmWork, sweep: Sweep, inertia: float
) -> tuple[bool, bool]:
    """Take a projected step on one edge's table, then on its multipliers.

    Returns whether the table moved, in which case ``work.table`` is the change, and whether it
    disagrees with its nodes.
    """
    n_labels, width = theta.n_labels, len(theta.padding)
    table = work.table
    for side in range(2):
        message, margin = state.message[2 * edge + side], state.margin[2 * edge + side]
        marginal = state.node[state.ends[edge, side]]
        for k in range(0, width, LANES):
            price = load(message, k) + sweep.penalty * (load(margin, k) - load(marginal, k))
            store(work.vectors[side], k, load(theta.padding, k) - price)
    scores = edge_table(theta, edge, work.scores)
    current = state.edge[edge]
    inertia += n_labels * sweep.penalty
    for k in range(0, width, LANES):
        column = load(work.vectors[1], k)
        for a in range(n_labels):
            at = a * width + k
            gradient = load(scores, at) + (column + work.vectors[0, a])
            store(table, at, gradient + inertia * load(current, at))
    project(table, inertia + 2 * sweep.kappa)
    rows, columns = work.vectors[0], work.vectors[1]
    fill(rows, 0.0)
    fill(columns, 0.0)
    for a in range(n_labels):
        rows[a] = total(table[a * width : (a + 1) * width])
        add_into(columns, 1.0, table[a * width :])
    moved = _accept(current, state.edge_lag[edge], table, sweep.age)
    disagrees = _update_message(state, 2 * edge + 1, state.ends[edge, 1], columns, sweep)
    disagrees |= _update_message(state, 2 * edge, state.ends[edge, 0], rows, sweep)
    return moved, disagrees


@routine
def start_edges(state: Admm, edges: np.ndarray, n_labels: int) -> None:
    """Make each edge's table the product of its nodes' marginals."""
    width = state.node.shape[1]
    for edge in edges:
        source, target = state.node[state.ends[edge, 0]], state.node[state.ends[edge, 1]]
        scale_into(state.margin[2 * edge], 1.0, source)
        scale_into(state.margin[2 * edge + 1], 1.0, target)
        for a in range(n_labels):
            scale_into(state.edge[edge, a * width : (a + 1) * width], source[a], target)


@inline
def _drain(lag: np.ndarray) -> float:
    """Clear a lag, and return the squared norm that it had."""
    squares = splat(0.0)
    for k in range(0, len(lag), LANES):
        squares += load(lag, k) * load(lag, k)
        store(lag, k, splat(0.0))
    return lane_sum(squares)


@entry
def open_window(state: Admm, parts: Subgraphs, graph: int, n_labels: int, penalty: float) -> float:
    """Start a window of sweeps on one graph, and return its penalty.

    The penalty moves towards the ratio of how far the multipliers and the marginals travelled in
    the window before: to the geometric mean of the two, and at most twofold.
    """
    nodes = parts.nodes[parts.node_starts[graph] : parts.node_starts[graph + 1]]
    edges = parts.edges[parts.edge_starts[graph] : parts.edge_starts[graph + 1]]
    primal = dual = 0.0
    for node in nodes:
        primal += state.degree[node] * _drain(state.node_lag[node])
        fill(state.pull[node], 0.0)
    for edge in edges:
        primal += n_labels * _drain(state.edge_lag[edge])
        dual += _drain(state.message_lag[2 * edge]) + _drain(state.message_lag[2 * edge + 1])
    if primal > 0 or dual > 0:
        penalty *= min(max(math.sqrt(math.sqrt(dual / primal) / penalty), 0.5), 2.0)
    for edge in edges:
        for side in range(2):
            pull = state.pull[state.ends[edge, side]]
            add_into(pull, 1.0, state.message[2 * edge + side])
            add_into(pull, penalty, state.margin[2 * edge + side])
    return penalty
