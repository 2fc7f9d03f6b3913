"""The sums behind the two bounds.

A block's slack is the most that it can score alone, less what a one-hot marginal scores: the true
one in training, and in inference one with a score of −κ.
"""

from __future__ import annotations

import numpy as np

from skstruct._compiled.algebra.rows import Span
from skstruct._compiled.algebra.simplex import best_value
from skstruct._compiled.algebra.vectors import add_into, fill, scale_into
from skstruct._compiled.douglas_rachford.edges import (
    SCORES,
    SPARE,
    SUMS,
    Edges,
    EdgeWork,
    close_block,
    disagreement,
    look_ahead,
    open_block,
)
from skstruct._compiled.douglas_rachford.lanes import deliver, fetch, repair_lanes, threshold
from skstruct._compiled.douglas_rachford.nodes import Nodes, add_own_scores
from skstruct._compiled.toolchain.arrays import Floats2D, Floats3D
from skstruct._compiled.toolchain.decorators import entry, inline
from skstruct._compiled.toolchain.simd import (
    LANES,
    Vector,
    lane_sum,
    load,
    maximum,
    multiply_add,
    splat,
    store,
)


@inline
def _greatest(table: np.ndarray, kappa: float) -> Vector:
    """Return the maximum of table·μ − κ‖μ‖² over the simplex, in each lane."""
    top = splat(-np.inf)
    squares = splat(0.0)
    for k in range(0, len(table), LANES):
        top = maximum(load(table, k), top)
    if kappa == 0:
        return top
    for k in range(0, len(table), LANES):
        store(table, k, (load(table, k) - top) * (0.5 / kappa))
    level = threshold(table, splat(1.0), splat(-1.0))
    for k in range(0, len(table), LANES):
        mass = maximum(load(table, k) - level, 0.0)
        squares += mass * mass
    return top + kappa * (2.0 * level + squares)


@entry
def edge_slack(
    edges: Edges, span: Span, kappa: float, nodes: Nodes, tables: Floats2D, work: EdgeWork
) -> float:
    """Return the sum of the weighted slacks of a span of blocks of edges.

    Each edge first sends the message λ = ρ(R − y) / K to its nodes, through ``work.to_nodes``.
    ``tables`` (tables, K · padded K) is as in ``sweep_edges``.
    """
    n_labels = edges.n_labels
    rows, columns = work.vectors[0], work.vectors[1]
    table, scores = work.tables[SPARE], work.tables[SCORES]
    result = splat(0.0)
    true = work.vectors[2]
    fill(true, 0.0)
    for block in range(span[0], span[1]):
        first = block * LANES
        look_ahead(edges, block, nodes.agreed, work.to_nodes)
        open_block(edges, tables, block, span, work)
        mean = (1.0 - disagreement(edges, block, kappa, nodes.agreed, work)) / n_labels
        price = load(edges.penalty, first) / n_labels
        for a in range(0, n_labels * LANES, LANES):
            store(rows, a, price * (load(rows, a) - mean))
            store(columns, a, price * (load(columns, a) - mean))
        for a in range(n_labels):
            for b in range(0, n_labels * LANES, LANES):
                at = a * n_labels * LANES + b
                store(table, at, load(scores, at) + (load(rows, a * LANES) + load(columns, b)))
        for lane in range(LANES if len(edges.true_pair) else 0):
            true[lane] = table[edges.true_pair[first + lane] * LANES + lane]
        slack = _greatest(table, kappa) - load(true, 0) + kappa
        result += load(edges.weight, first) * slack
        deliver(work.to_nodes, rows, splat(-1.0), edges.ends, first, 0)
        deliver(work.to_nodes, columns, splat(-1.0), edges.ends, first, 1)
    return lane_sum(result)


@entry
def node_slack(
    nodes: Nodes, span: Span, kappa: float, from_edges: Floats3D, spare: Floats2D
) -> float:
    """Return the sum of a span of nodes' weighted slacks, under their scores and the edges' λ.

    ``from_edges`` (threads, n + 1, padded K) holds the λ, and is cleared. ``spare`` is scratch of
    shape (n, padded K).
    """
    result = 0.0
    for node in range(span[0], span[1]):
        scratch = spare[node]
        scale_into(scratch, 1.0, nodes.scores[node])
        for part in range(len(from_edges)):
            add_into(scratch, 1.0, from_edges[part, node])
            fill(from_edges[part, node], 0.0)
        add_own_scores(scratch, nodes, node, scratch)
        result += nodes.weight[node] * (best_value(scratch, kappa) + kappa)
    return result


@entry
def repair_edges(edges: Edges, span: Span, marginals: Floats2D, work: EdgeWork) -> float:
    """Fit the tables of a span of blocks to the node ``marginals``, of shape (n + 1, padded K).

    The weighted tables are added to ``work.totals``. Returns Σ weight · (1 − ‖table‖²).
    """
    table, sums = work.tables[SPARE], work.tables[SUMS]
    result = splat(0.0)
    source, target = work.vectors[0], work.vectors[1]
    for block in range(span[0], span[1]):
        look_ahead(edges, block, marginals, marginals)
        fetch(source, marginals, edges.ends, block * LANES, 0)
        fetch(target, marginals, edges.ends, block * LANES, 1)
        for k in range(0, len(table), LANES):
            store(table, k, maximum(load(edges.state[block], k), 0.0))
        repair_lanes(table, source, target, edges.n_labels, work.vectors[2:])
        for lane in range(LANES if len(edges.cost) else 0):
            edge = block * LANES + lane
            edges.true_mass[edge] = edges.weight[edge] * table[edges.true_pair[edge] * LANES + lane]
        weight = load(edges.weight, block * LANES)
        spread = splat(1.0)
        for k in range(0, len(table), LANES):
            spread -= load(table, k) * load(table, k)
            store(sums, k, multiply_add(weight, load(table, k), load(sums, k)))
        result += weight * spread
        close_block(edges, block, span, work)
    return lane_sum(result)
