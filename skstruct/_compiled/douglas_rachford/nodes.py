"""The passes over the nodes. A node's z is stored as μ and the multiplier ν = ρ(z − μ)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import Span
from skstruct._compiled.algebra.simplex import project
from skstruct._compiled.algebra.vectors import add_into, fill, scale_into
from skstruct._compiled.graphs.loss import Loss, add_costs, label_mask
from skstruct._compiled.graphs.potentials import residual
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D, Floats3D, Singles2D
from skstruct._compiled.toolchain.decorators import entry, inline
from skstruct._compiled.toolchain.simd import (
    LANES,
    Vector,
    exchange_single,
    lane_sum,
    load,
    splat,
    store,
    where_greater,
)


class Nodes(NamedTuple):
    """The nodes' part of the iterate. Training gives a ``loss``, and inference a ``unary``.

    The last four arrays hold 0 in their padding.
    """

    n_labels: int
    padding: Floats1D  # (padded K,): 0 for each label, then −∞
    loss: Loss
    unary: Floats2D  # (n, padded K); no rows in training
    weight: Floats1D  # (n,)
    penalty: Floats1D  # (n,): ρ
    softness: Floats1D  # (n,): 1 / D, where D = ρ_i + Σ ρ_e / K
    marginal: Floats2D  # (n, padded K): μ
    multiplier: Floats2D  # (n, padded K): ν
    scores: Floats2D  # (n, padded K): the design matrix times the weights
    agreed: Floats2D  # (n + 1, padded K): u, and then y = u + scores / D


@inline
def _on_labels(values: Vector, nodes: Nodes, k: int) -> Vector:
    return where_greater(load(nodes.padding, k), -1.0, values, 0.0)


@inline
def add_own_scores(out: np.ndarray, nodes: Nodes, node: int, values: np.ndarray) -> None:
    """out = values + the node's costs, or its unary."""
    if len(nodes.unary):
        scale_into(out, 1.0, values)
        add_into(out, 1.0, nodes.unary[node])
    else:
        add_costs(out, nodes.loss, node, values, nodes.padding)


@entry
def average_nodes(nodes: Nodes, span: Span, from_edges: Floats3D, out: Floats2D) -> None:
    """For a span of nodes, set u to the mean of what each node and its edges propose.

    ``from_edges`` (threads, n + 1, padded K) has Σ ρ_e R, and is cleared. ``out`` is (n, padded K).
    In training it gets weight · (ŷ − y), at the scores as they stand, and otherwise 0.
    """
    share = 1 / nodes.n_labels
    for node in range(span[0], span[1]):
        agreed = nodes.agreed[node]
        softness = nodes.softness[node]
        whole = splat(0.0)
        for k in range(0, len(agreed), LANES):
            value = nodes.penalty[node] * load(nodes.marginal[node], k)
            value -= load(nodes.multiplier[node], k)
            for part in range(len(from_edges)):
                value += share * load(from_edges[part, node], k)
                store(from_edges[part, node], k, splat(0.0))
            store(agreed, k, value)
            whole += value
        shift = share * (1 - softness * lane_sum(whole))
        for k in range(0, len(agreed), LANES):
            value = _on_labels(softness * load(agreed, k) + shift, nodes, k)
            store(agreed, k, value)
            store(out[node], k, value + softness * load(nodes.scores[node], k))
        if len(nodes.loss.truth):
            residual(out[node], out[node], nodes.loss.truth[node])
            scale_into(out[node], nodes.weight[node], out[node])
        else:
            fill(out[node], 0.0)


@entry
def step_nodes(nodes: Nodes, span: Span, kappa: float, stride: float, change: Floats2D) -> None:
    """For a span of nodes, add to the scores, move z by stride · (y − μ), and project.

    ``change`` (n, padded K) is what is added to the scores.
    """
    for node in range(span[0], span[1]):
        marginal, multiplier = nodes.marginal[node], nodes.multiplier[node]
        penalty = nodes.penalty[node]
        for k in range(0, len(marginal), LANES):
            scores = load(nodes.scores[node], k) + load(change[node], k)
            agreed = load(nodes.agreed[node], k) + nodes.softness[node] * scores
            store(nodes.scores[node], k, scores)
            store(nodes.agreed[node], k, agreed)
            moved = load(marginal, k) + stride * (agreed - load(marginal, k))
            store(multiplier, k, load(multiplier, k) + penalty * moved)
        add_own_scores(marginal, nodes, node, multiplier)
        project(marginal, penalty + 2 * kappa)
        add_into(multiplier, -penalty, marginal)


@entry
def node_travel(nodes: Nodes, span: Span, before: Singles2D, out: Floats2D) -> None:
    """Measure how far a span of nodes have moved since the last call.

    ``out`` (2, n) gets each node's ‖Δμ‖², and then its centred ‖Δν‖². ``before`` (n, 2 · padded K)
    holds μ and ν as they were, in float32, and is brought up to date.
    """
    width = len(nodes.padding)
    for node in range(span[0], span[1]):
        primal, dual, drift = splat(0.0), splat(0.0), splat(0.0)
        for k in range(0, width, LANES):
            old, new = exchange_single(before[node], k, load(nodes.marginal[node], k))
            primal += (new - old) * (new - old)
            old, new = exchange_single(before[node], width + k, load(nodes.multiplier[node], k))
            dual += (new - old) * (new - old)
            drift += new - old
        out[0, node] = lane_sum(primal)
        out[1, node] = max(lane_sum(dual) - lane_sum(drift) ** 2 / nodes.n_labels, 0.0)


@entry
def tilt_nodes(
    nodes: Nodes, span: Span, tilt: Floats2D, marginals: Floats2D, out: Floats2D
) -> None:
    """For a span of nodes, set ``marginals`` to the projection of μ + tilt / D on the simplex.

    ``out`` gets weight · (ŷ − marginals). All three arrays have a row of padded K for each node.
    """
    for node in range(span[0], span[1]):
        marginal = marginals[node]
        log_mask = label_mask(nodes.loss, node, nodes.padding)
        for k in range(0, len(marginal), LANES):
            moved = load(nodes.marginal[node], k) + nodes.softness[node] * load(tilt[node], k)
            store(marginal, k, moved + load(log_mask, k))
        project(marginal, 1.0)
        residual(out[node], marginal, nodes.loss.truth[node])
        scale_into(out[node], nodes.weight[node], out[node])


@entry
def tilt_curvature(nodes: Nodes, span: Span, marginals: Floats2D, direction: Floats2D) -> float:
    """Return Σ weight / D · ‖direction, centred on the marginal's support‖² over a span of nodes.

    Both arrays have a row of padded K for each node.
    """
    result = 0.0
    for node in range(span[0], span[1]):
        squares, whole, count = splat(0.0), splat(0.0), splat(0.0)
        for k in range(0, len(nodes.padding), LANES):
            inside = where_greater(load(marginals[node], k), 0.0, 1.0, 0.0)
            value = inside * load(direction[node], k)
            squares += value * value
            whole += value
            count += inside
        spread = lane_sum(squares) - lane_sum(whole) ** 2 / lane_sum(count)
        result += nodes.weight[node] * nodes.softness[node] * max(spread, 0.0)
    return result
