"""The passes over the edges.

An edge's z is stored as one table x. Where x > 0 it is the marginal μ; elsewhere μ is 0 and x is
the multiplier ρ(z − μ). So x stays as it is when ρ or κ changes, and with m = 1 + 2κ/ρ,

    z = m · max(x, 0) + min(x, 0) / ρ.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import Rows, Span
from skstruct._compiled.algebra.vectors import fill
from skstruct._compiled.douglas_rachford.lanes import (
    deliver,
    fetch,
    flush_tables,
    read_tables,
    threshold,
)
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D, Ints1D, Ints2D, Singles2D
from skstruct._compiled.toolchain.decorators import entry, inline, routine
from skstruct._compiled.toolchain.simd import (
    LANES,
    Vector,
    exchange_single,
    load,
    maximum,
    multiply_add,
    padded,
    prefetch,
    splat,
    store,
    where_greater,
    zeros,
)

_AHEAD = 3 * LANES  # edges between a prefetch and its use


class Edges(NamedTuple):
    """The edges, in blocks of ``LANES``, so that padded m is m rounded up to whole blocks.

    The spare lanes of the last block join a spare node, numbered n, and weigh 0.
    """

    n_labels: int
    ends: Ints2D  # (padded m, 2)
    true_pair: Ints1D  # (padded m,): a · K + b for the true labels; empty in inference
    weight: Floats1D  # (padded m,)
    penalty: Floats1D  # (padded m,): ρ
    state: Floats2D  # (blocks, K² · LANES): x
    rows: Rows
    is_uniform: bool  # all edges have the same features
    cost: Floats1D  # (padded m,): of a pair that is not the true one; empty for none
    true_mass: Floats1D  # like cost: the weighted marginal of the true pair, after a repair


class EdgeWork(NamedTuple):
    """One thread's scratch arrays, and the sums that it adds to."""

    vectors: Floats2D  # (4, padded K · LANES)
    tables: Floats2D  # (4, K² · LANES), indexed by SCORES, SUMS, SPARE and _COSTLESS
    padded: Floats1D  # (K · padded K,): one edge's table
    to_nodes: Floats2D  # (n + 1, padded K)
    totals: Floats2D  # (tables, K · padded K), like the edge weights


SCORES, SUMS, SPARE, _COSTLESS = range(4)


def edge_work(n_labels: int, n_tables: int, to_nodes: np.ndarray) -> EdgeWork:
    width = padded(n_labels)
    return EdgeWork(
        zeros(4, width * LANES),
        zeros(4, n_labels**2 * LANES),
        zeros(n_labels * width),
        to_nodes,
        zeros(n_tables, n_labels * width),
    )


@routine
def _add_costs(edges: Edges, block: int, work: EdgeWork) -> None:
    """Set the scores to the costless ones plus the interaction part of the edges' costs.

    For the true pair (a, b) that is −cost · (δ_a − 1/K) ⊗ (δ_b − 1/K). The rest acts on the nodes.
    """
    n_labels, first = edges.n_labels, block * LANES
    source, target = work.vectors[2], work.vectors[3]
    fill(source, -1 / n_labels)
    fill(target, -1 / n_labels)
    for lane in range(LANES):
        a, b = divmod(edges.true_pair[first + lane], n_labels)
        source[a * LANES + lane] += 1.0
        target[b * LANES + lane] += 1.0
    step = n_labels * LANES
    for a in range(n_labels):
        row = load(edges.cost, first) * load(source, a * LANES)
        for b in range(0, step, LANES):
            score = load(work.tables[_COSTLESS], a * step + b) - row * load(target, b)
            store(work.tables[SCORES], a * step + b, score)


@inline
def open_block(edges: Edges, tables: np.ndarray, block: int, span: Span, work: EdgeWork) -> None:
    """Put a block's scores, under some tables of weights, in ``work.tables[SCORES]``."""
    if block == span[0] or not edges.is_uniform:
        out = work.tables[_COSTLESS if len(edges.cost) else SCORES]
        read_tables(out, edges.rows, tables, block * LANES, edges.n_labels, work.padded)
    if len(edges.cost):
        _add_costs(edges, block, work)


@inline
def close_block(edges: Edges, block: int, span: Span, work: EdgeWork) -> None:
    """Add ``work.tables[SUMS]`` to the totals. Uniform edges do so once, at the span's end."""
    if block == span[1] - 1 or not edges.is_uniform:
        flush_tables(
            work.totals, edges.rows, work.tables[SUMS], block * LANES, edges.n_labels, work.padded
        )


@inline
def look_ahead(edges: Edges, block: int, nodes: np.ndarray, others: np.ndarray) -> None:
    """Fetch the rows that a later block will need; its nodes can be anywhere in memory."""
    first = min(block * LANES + _AHEAD, len(edges.ends) - LANES)
    for edge in range(first, first + LANES):
        for side in range(2):
            at = edges.ends[edge, side] * nodes.shape[1]
            prefetch(nodes, at)
            prefetch(others, at)


@inline
def disagreement(
    edges: Edges, block: int, kappa: float, nodes: np.ndarray, work: EdgeWork
) -> Vector:
    """Put y − R for both nodes in the first two vectors, R being a marginal of v = 2μ − z.

    Returns the sum of v.
    """
    table = edges.state[block]
    rows, columns = work.vectors[0], work.vectors[1]
    fetch(rows, nodes, edges.ends, block * LANES, 0)
    fetch(columns, nodes, edges.ends, block * LANES, 1)
    softness = 1.0 / load(edges.penalty, block * LANES)
    step = edges.n_labels * LANES
    inside, outside = 1.0 - 2 * kappa * softness, 0.0 - softness
    whole = splat(0.0)
    for a in range(edges.n_labels):
        row = splat(0.0)
        for b in range(0, step, LANES):
            x = load(table, a * step + b)
            reflected = x * where_greater(x, 0.0, inside, outside)
            row += reflected
            store(columns, b, load(columns, b) - reflected)
        store(rows, a * LANES, load(rows, a * LANES) - row)
        whole += row
    return whole


@inline
def _relax(
    edges: Edges, block: int, kappa: float, stride: float, whole: Vector, work: EdgeWork
) -> Vector:
    """Replace x by z + stride · (y − μ), and return its largest entry.

    y − μ = (μ − z) + scores / ρ + (y_i − R_i)[a] / K + (y_j − R_j)[b] / K + (Σv − 1) / K².
    """
    table = edges.state[block]
    rows, columns = work.vectors[0], work.vectors[1]
    softness = 1.0 / load(edges.penalty, block * LANES)
    step = edges.n_labels * LANES
    inside, outside = 1.0 + (1 - stride) * 2 * kappa * softness, (1 - stride) * softness
    share, pull = stride / edges.n_labels, stride * softness
    top = splat(-np.inf)
    scores = work.tables[SCORES]
    shift = (whole - 1.0) * (1 / edges.n_labels)
    for a in range(edges.n_labels):
        row = share * (load(rows, a * LANES) + shift)
        for b in range(0, step, LANES):
            x = load(table, a * step + b)
            z = multiply_add(share, load(columns, b), row)
            z = multiply_add(pull, load(scores, a * step + b), z)
            z = multiply_add(x, where_greater(x, 0.0, inside, outside), z)
            store(table, a * step + b, z)
            top = maximum(z, top)
    return top


@inline
def _project(edges: Edges, block: int, kappa: float, top: Vector, work: EdgeWork) -> None:
    """Turn z back into x, and pass v = 2μ − z on: to the sums, and its marginals to the nodes."""
    table = edges.state[block]
    rows, columns = work.vectors[0], work.vectors[1]
    penalty, weight = load(edges.penalty, block * LANES), load(edges.weight, block * LANES)
    mass = 1.0 + 2 * kappa / penalty
    step = edges.n_labels * LANES
    sums = work.tables[SUMS]
    level = threshold(table, mass, where_greater(top, 0.0, maximum(top - mass, 0.0), top - mass))
    inside = 1.0 / mass
    fill(columns, 0.0)
    for a in range(edges.n_labels):
        row = splat(0.0)
        for b in range(0, step, LANES):
            z = load(table, a * step + b) - level
            store(table, a * step + b, z * where_greater(z, 0.0, inside, penalty))
            reflected = (inside + inside) * maximum(z, 0.0) - z
            row += reflected
            store(columns, b, load(columns, b) + reflected)
            store(sums, a * step + b, multiply_add(weight, reflected, load(sums, a * step + b)))
        store(rows, a * LANES, row)
    deliver(work.to_nodes, rows, penalty, edges.ends, block * LANES, 0)
    deliver(work.to_nodes, columns, penalty, edges.ends, block * LANES, 1)


@entry
def sweep_edges(
    edges: Edges,
    span: Span,
    kappa: float,
    stride: float,
    nodes: Floats2D,
    tables: Floats2D,
    work: EdgeWork,
) -> None:
    """Move the z of a span of blocks towards y, project it, and pass its reflection on.

    ``nodes`` (n + 1, padded K) is the nodes' y. ``tables`` (tables, K · padded K) is the edge
    weights without their row and column means. The reflections are added to ``work.to_nodes`` and
    ``work.totals``.
    """
    for block in range(span[0], span[1]):
        look_ahead(edges, block, nodes, work.to_nodes)
        open_block(edges, tables, block, span, work)
        whole = disagreement(edges, block, kappa, nodes, work)
        _project(edges, block, kappa, _relax(edges, block, kappa, stride, whole, work), work)
        close_block(edges, block, span, work)


@entry
def edge_travel(edges: Edges, span: Span, kappa: float, before: Singles2D, out: Floats2D) -> None:
    """Measure how far the edges of a span of blocks have moved since the last call.

    ``out`` (2, padded m) gets each edge's ‖Δμ‖², and then the squared norm of its multiplier's
    centred change. ``before`` is ``edges.state`` as it was, in float32, and is brought up to date.
    """
    size = edges.n_labels**2
    for block in range(span[0], span[1]):
        table = edges.state[block]
        primal, dual, drift = splat(0.0), splat(0.0), splat(0.0)
        for k in range(0, len(table), LANES):
            old, new = exchange_single(before[block], k, load(table, k))
            moved = maximum(new, 0.0) - maximum(old, 0.0)
            pushed = (new - old - moved) + 2 * kappa * moved
            primal += moved * moved
            dual += pushed * pushed
            drift += pushed
        store(out[0], block * LANES, primal)
        store(out[1], block * LANES, maximum(dual - drift * drift / size, 0.0))


@entry
def add_penalties(edges: Edges, out: Floats1D) -> None:
    """Add each edge's penalty to the entries of its two nodes in ``out``, of shape (n + 1,)."""
    for edge in range(len(edges.ends)):
        for side in range(2):
            out[edges.ends[edge, side]] += edges.penalty[edge]
