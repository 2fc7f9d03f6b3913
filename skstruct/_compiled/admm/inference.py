"""LP and QP inference: sweeps with θ fixed, each graph on its own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.admm.bounds import Candidate, feasible_value, upper_bound
from skstruct._compiled.admm.sweep import (
    Admm,
    AdmmWork,
    Sweep,
    open_window,
    start_edges,
    update_edge,
    update_node,
)
from skstruct._compiled.algebra.rows import Span
from skstruct._compiled.algebra.simplex import project
from skstruct._compiled.algebra.vectors import scale_into, table_range
from skstruct._compiled.graphs.factors import (
    edge_table,
)
from skstruct._compiled.graphs.ordering import Subgraphs
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.graphs.stopping import Stopping, is_close
from skstruct._compiled.toolchain.arrays import Flags1D, Floats1D
from skstruct._compiled.toolchain.decorators import entry, routine

_WINDOW = 10
_LEAD_OVER_MOVE = 10.0  # a node's label is at rest if its lead is this many times its last move


class Schedule(NamedTuple):
    """What inference keeps beside the iterate, so as to skip updates that would change nothing."""

    penalty: Floats1D  # (graphs,); 0 until a graph is first solved
    node_due: Flags1D  # (n,): whether the node needs an update
    node_moved: Flags1D  # (n,): whether this sweep has changed it
    edge_due: Flags1D  # (m,)


@routine
def _start(
    state: Admm, theta: Potentials, nodes: np.ndarray, edges: np.ndarray, work: AdmmWork
) -> float:
    """Start from the unaries alone, and return the mean range of the edge tables."""
    n_labels, width = theta.n_labels, len(theta.padding)
    spread = 0.0
    for node in nodes:
        scale_into(state.node[node], 1.0, theta.node_table[node])
        project(state.node[node], 0.0)
    start_edges(state, edges, n_labels)
    for edge in edges:
        scores = edge_table(theta, edge, work.scores)
        bottom, top = table_range(scores, n_labels, width)
        spread += top - bottom
        # A message above the table's range keeps the edge off labels that its node cannot take.
        for side in range(2):
            for a in range(n_labels):
                if theta.node_table[state.ends[edge, side], a] == -np.inf:
                    state.message[2 * edge + side, a] = 4 * (top - bottom)
    return spread / max(len(edges), 1)


@routine
def _sweep(
    state: Admm,
    theta: Potentials,
    nodes: np.ndarray,
    edges: np.ndarray,
    work: AdmmWork,
    sweep: Sweep,
    due: Schedule,
) -> None:
    """Update what is due. With θ fixed, the order among nodes, or among edges, is immaterial."""
    unary = work.vectors[0]
    for node in nodes:
        due.node_moved[node] = False
        if due.node_due[node]:
            scale_into(unary, 1.0, theta.node_table[node])
            due.node_moved[node] = update_node(state, node, unary, sweep, 0.0)
            due.node_due[node] = False
    for edge in edges:
        source, target = state.ends[edge, 0], state.ends[edge, 1]
        if due.edge_due[edge] | due.node_moved[source] | due.node_moved[target]:
            moved, disagrees = update_edge(state, theta, edge, work, sweep, 0.0)
            due.edge_due[edge] = moved | disagrees
            due.node_due[source] |= moved | disagrees
            due.node_due[target] |= moved | disagrees


@routine
def _labels_are_at_rest(state: Admm, nodes: np.ndarray, n_labels: int, length: int) -> bool:
    """Judge from a window of ``length`` sweeps whether more would leave every label as it is.

    A node's *lead* is its largest marginal less its second largest, and its *move* is how far its
    marginal is from the window's mean. A node that stands still may yet be pushed by others, so its
    lead must exceed the largest move in the graph as well as a multiple of its own.
    """
    least_room = np.inf
    largest_move = 0.0
    for node in nodes:
        if state.degree[node] == 0:
            continue  # its marginal is exact
        first = second = move = 0.0
        for label in range(n_labels):
            marginal = state.node[node, label]
            second = max(second, min(first, marginal))
            first = max(first, marginal)
            move = max(move, abs(state.node_lag[node, label]) / length)
        least_room = min(least_room, first - second - _LEAD_OVER_MOVE * move)
        largest_move = max(largest_move, move)
    return least_room > largest_move


@entry
def infer(
    state: Admm,
    theta: Potentials,
    parts: Subgraphs,
    span: Span,
    work: AdmmWork,
    kappa: float,
    schedule: Schedule,
    stopping: Stopping,
    sink: Sink,
) -> None:
    """Sweep each graph of a span until its bounds meet, and give the sink its marginals.

    The bounds are added to those in ``stopping``. ``theta.node_table`` must be the unaries
    themselves, of shape (n, padded K).
    """
    for graph in range(span[0], span[1]):
        nodes = parts.nodes[parts.node_starts[graph] : parts.node_starts[graph + 1]]
        edges = parts.edges[parts.edge_starts[graph] : parts.edge_starts[graph + 1]]
        if len(nodes) == 0:
            continue
        alone = (graph, graph + 1)
        weight = sink.weight[nodes[0]]
        penalty = schedule.penalty[graph]
        if penalty == 0:
            penalty = _start(state, theta, nodes, edges, work) / theta.n_labels + kappa
            penalty = penalty if penalty > 0 else 1.0
        best = Candidate(0.0, False, False)
        upper = np.inf
        sweeps = 0
        while sweeps < stopping.max_sweeps:
            penalty = open_window(state, parts, graph, theta.n_labels, penalty)
            length = min(max(_WINDOW, sweeps // 8), stopping.max_sweeps - sweeps)
            length = length if len(edges) else 1
            for age in range(length):
                sweep = Sweep(kappa, penalty, float(age))
                _sweep(state, theta, nodes, edges, work, sweep, schedule)
                if stopping.interrupted[0]:
                    return
            sweeps += length
            lower = -np.inf
            # The LP's rounded labelling is tried first, so that it wins a tie.
            for choice in range(0 if kappa == 0 else 1, 3):
                candidate = Candidate(1 / length if choice == 2 else 0.0, choice == 0, False)
                if choice != 1 or kappa > 0:
                    rewind = candidate.rewind
                    bound = upper_bound(state, theta, parts, alone, work, kappa, rewind, sink)
                    upper = min(upper, bound / weight)
                value = feasible_value(state, theta, parts, alone, work, kappa, candidate, sink)
                if value / weight > lower:
                    best, lower = candidate, value / weight
                if is_close(stopping, graph, lower, upper):
                    break
            if is_close(stopping, graph, lower, upper) or len(edges) == 0:
                break
            is_near = upper - lower < stopping.label_gap * abs(lower)
            if is_near and _labels_are_at_rest(state, nodes, theta.n_labels, length):
                break
        best = Candidate(best.rewind, best.rounded, len(sink.edge_totals) > 0)
        lower = feasible_value(state, theta, parts, alone, work, kappa, best, sink) / weight
        schedule.penalty[graph] = penalty
        stopping.lower[graph] += lower
        stopping.upper[graph] += max(upper, lower)
