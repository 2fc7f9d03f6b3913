"""The passes of the excessive gap technique with the squared prox-function.

They work on the iterate of Douglas-Rachford splitting. After k steps from the centre μ₀, a node or
an edge has the marginal that maximises its smoothed score under the mean of its potentials θ:

    μ = Π(μ₀ + (θ₁ + … + θ_k) / ρ),    where Π projects on the simplex.

Each step leaves a multiplier ν = θ − ρ · (the change in μ), around which the next θ is found. With
N for the sum of the stage's multipliers, the argument of Π is the last μ + (N + θ) / ρ. An edge's
``state`` holds μ where that is positive, and N elsewhere.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import Span
from skstruct._compiled.algebra.simplex import project
from skstruct._compiled.algebra.vectors import fill
from skstruct._compiled.douglas_rachford.edges import (
    SCORES,
    SUMS,
    Edges,
    EdgeWork,
    close_block,
    look_ahead,
    open_block,
)
from skstruct._compiled.douglas_rachford.lanes import deliver, fetch, threshold
from skstruct._compiled.douglas_rachford.nodes import Nodes
from skstruct._compiled.graphs.loss import add_costs, expected_cost
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D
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
    where_greater,
)


class Stage(NamedTuple):
    """What a stage holds beside the iterate."""

    edge_multipliers: Floats2D  # like ``Edges.state``: the last ν / ρ
    node_multipliers: Floats2D  # (n, padded K): N
    agreed: Floats2D  # (n, padded K): the sum of the nodes' y
    loss: Floats1D  # (n,): the sum of the nodes' ℓ(μ)
    true_mass: Floats1D  # like ``Edges.cost``: the sum of each edge's y at its true pair


@entry
def add_node_step(nodes: Nodes, span: Span, step: int, change: Floats2D, stage: Stage) -> None:
    """Take a span of nodes through a stage's step, of which the first is number 1.

    ``change`` (n, padded K) is what is added to the scores.
    """
    kept = 1.0 if step > 1 else 0.0
    for node in range(span[0], span[1]):
        marginal, multiplier = nodes.marginal[node], nodes.multiplier[node]
        summed = stage.node_multipliers[node]
        penalty = nodes.penalty[node]
        for k in range(0, len(marginal), LANES):
            scores = load(nodes.scores[node], k) + load(change[node], k)
            agreed = load(nodes.agreed[node], k) + nodes.softness[node] * scores
            pushed = load(multiplier, k) + penalty * agreed  # ρμ + θ
            store(nodes.scores[node], k, scores)
            store(nodes.agreed[node], k, agreed)
            store(stage.agreed[node], k, kept * load(stage.agreed[node], k) + agreed)
            store(multiplier, k, pushed)
            store(marginal, k, (kept * load(summed, k) + pushed) * (1 / step))
        add_costs(marginal, nodes.loss, node, marginal, nodes.padding)
        project(marginal, penalty / step)
        for k in range(0, len(marginal), LANES):
            left = load(multiplier, k) - penalty * load(marginal, k)
            store(multiplier, k, left)
            store(summed, k, kept * load(summed, k) + left)
        stage.loss[node] = kept * stage.loss[node] + expected_cost(nodes.loss, node, marginal)


@inline
def _find_messages(
    edges: Edges, block: int, multiplier: np.ndarray, nodes: np.ndarray, work: EdgeWork
) -> Vector:
    """Put y − R for both nodes in the first two vectors, R being a marginal of v = μ − ν / ρ.

    Returns the sum of v.
    """
    table = edges.state[block]
    rows, columns = work.vectors[0], work.vectors[1]
    fetch(rows, nodes, edges.ends, block * LANES, 0)
    fetch(columns, nodes, edges.ends, block * LANES, 1)
    stride = edges.n_labels * LANES
    whole = splat(0.0)
    for a in range(edges.n_labels):
        row = splat(0.0)
        for b in range(0, stride, LANES):
            at = a * stride + b
            reflected = maximum(load(table, at), 0.0) - load(multiplier, at)
            row += reflected
            store(columns, b, load(columns, b) - reflected)
        store(rows, a * LANES, load(rows, a * LANES) - row)
        whole += row
    return whole


@inline
def _add_potentials(
    edges: Edges, block: int, multiplier: np.ndarray, kept: float, whole: Vector, work: EdgeWork
) -> Vector:
    """Set ``multiplier`` to μ + θ / ρ, and the state to that + kept · N / ρ; return its maximum."""
    table, scores = edges.state[block], work.tables[SCORES]
    rows, columns = work.vectors[0], work.vectors[1]
    softness = 1.0 / load(edges.penalty, block * LANES)
    outside = kept * softness
    stride = edges.n_labels * LANES
    share = 1 / edges.n_labels
    top = splat(-np.inf)
    for a in range(edges.n_labels):
        row = share * (load(rows, a * LANES) + share * (whole - 1.0))
        for b in range(0, stride, LANES):
            at = a * stride + b
            x = load(table, at)
            marginal = maximum(x, 0.0)
            pushed = multiply_add(share, load(columns, b), row + marginal)
            pushed = multiply_add(softness, load(scores, at), pushed)
            summed = multiply_add(outside, x - marginal, pushed)
            store(multiplier, at, pushed)
            store(table, at, summed)
            top = maximum(summed, top)
    return top


@inline
def _project(edges: Edges, block: int, multiplier: np.ndarray, top: Vector, work: EdgeWork) -> None:
    """Find μ, N and ν, and pass v on: to the sums, and its marginals to the nodes."""
    table, sums = edges.state[block], work.tables[SUMS]
    rows, columns = work.vectors[0], work.vectors[1]
    penalty, weight = load(edges.penalty, block * LANES), load(edges.weight, block * LANES)
    stride = edges.n_labels * LANES
    guess = where_greater(top, 0.0, maximum(top - 1.0, 0.0), top - 1.0)
    level = threshold(table, splat(1.0), guess)
    fill(columns, 0.0)
    for a in range(edges.n_labels):
        row = splat(0.0)
        for b in range(0, stride, LANES):
            at = a * stride + b
            above = load(table, at) - level
            marginal = maximum(above, 0.0)
            left = load(multiplier, at) - level - marginal
            store(table, at, above * where_greater(above, 0.0, 1.0, penalty))
            store(multiplier, at, left)
            reflected = marginal - left
            row += reflected
            store(columns, b, load(columns, b) + reflected)
            store(sums, at, multiply_add(weight, reflected, load(sums, at)))
        store(rows, a * LANES, row)
    deliver(work.to_nodes, rows, penalty, edges.ends, block * LANES, 0)
    deliver(work.to_nodes, columns, penalty, edges.ends, block * LANES, 1)


@inline
def _add_true_entries(edges: Edges, block: int, sign: float, stage: Stage) -> None:
    multiplier = stage.edge_multipliers[block]
    for lane in range(LANES if len(edges.cost) else 0):
        edge = block * LANES + lane
        stage.true_mass[edge] += sign * multiplier[edges.true_pair[edge] * LANES + lane]


@entry
def add_edge_step(
    edges: Edges,
    span: Span,
    step: int,
    nodes: Floats2D,
    tables: Floats2D,
    stage: Stage,
    work: EdgeWork,
) -> None:
    """Take a span of blocks through a stage's step. The other arguments are ``sweep_edges``'s."""
    kept = 1.0 if step > 1 else 0.0
    for block in range(span[0], span[1]):
        multiplier = stage.edge_multipliers[block]
        look_ahead(edges, block, nodes, work.to_nodes)
        open_block(edges, tables, block, span, work)
        whole = _find_messages(edges, block, multiplier, nodes, work)
        _add_true_entries(edges, block, -1.0, stage)  # y is μ + θ / ρ, less the last ν / ρ
        top = _add_potentials(edges, block, multiplier, kept, whole, work)
        _add_true_entries(edges, block, 1.0, stage)
        _project(edges, block, multiplier, top, work)
        close_block(edges, block, span, work)


@entry
def edge_energy(edges: Edges, span: Span, is_opening: bool, stage: Stage, work: EdgeWork) -> float:
    """Return Σ weight · (½ρ‖μ − ŷ‖² + ‖ν‖² / 2ρ + N · (μ − ŷ)) over a span of blocks.

    Each ν is centred first. When a stage opens, N is 0, and ν is taken from the state.
    """
    result = splat(0.0)
    true = work.vectors[0]
    for block in range(span[0], span[1]):
        first = block * LANES
        table, multiplier = edges.state[block], stage.edge_multipliers[block]
        penalty = load(edges.penalty, first)
        softness = 1.0 / penalty
        squares, whole = splat(1.0), splat(0.0)
        for k in range(0, len(table), LANES):
            marginal = maximum(load(table, k), 0.0)
            if is_opening:
                store(multiplier, k, softness * (load(table, k) - marginal))
            squares += marginal * marginal + load(multiplier, k) * load(multiplier, k)
            whole += load(multiplier, k)
        for lane in range(LANES):
            true[lane] = table[edges.true_pair[first + lane] * LANES + lane]
        at_truth = maximum(load(true, 0), 0.0)
        energy = 0.5 * penalty * (squares - 2.0 * at_truth - whole * whole / edges.n_labels**2)
        if not is_opening:
            energy += at_truth - load(true, 0)
        result += load(edges.weight, first) * energy
    return lane_sum(result)
