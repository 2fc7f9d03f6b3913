"""What inference reads, θ, and where it writes marginals."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import (
    NO_INDICES,
    NO_VALUES,
    PLAIN,
    Rows,
    Span,
    gather,
    scatter,
)
from skstruct._compiled.algebra.vectors import scale_into, total
from skstruct._compiled.graphs.loss import NO_TABLE, FactorCosts, Loss, add_costs, expected_cost
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D, Ints1D
from skstruct._compiled.toolchain.decorators import entry, inline
from skstruct._compiled.toolchain.simd import LANES, load, store


class CliquePotentials(NamedTuple):
    """The cliques' part of θ. By default there are none."""

    rows: Rows = Rows(PLAIN, NO_INDICES)
    table: Floats2D = NO_TABLE  # (rows, K^(r − 1) · padded K)
    costs: FactorCosts = FactorCosts()


class Potentials(NamedTuple):
    """θ, worked out on demand from features and weights.

    In training they are loss-augmented, and each unary is measured from its true label's.
    Otherwise ``loss`` and the factors' costs are empty.
    """

    n_labels: int
    nodes: Rows
    node_table: Floats2D  # (rows, padded K)
    edges: Rows
    edge_table: Floats2D  # (rows, K · padded K)
    padding: Floats1D  # (padded K,): 0 for each label, then −∞
    loss: Loss = Loss()
    edge_costs: FactorCosts = FactorCosts()
    cliques: CliquePotentials = CliquePotentials()


class Sink(NamedTuple):
    """Where inference puts marginals. Those of factors are summed by feature, never kept.

    Compiled code adds those of cliques to a second sink, in which they stand in the edges' place.
    """

    marginals: Floats2D  # (n, padded K)
    edges: Rows
    edge_totals: Floats2D  # (tables, K · padded K): Σ_e weight · z_e ⊗ μ_e; no rows if unwanted
    weight: Floats1D  # (n,); an edge has the weight of its nodes
    clique_totals: Floats2D = NO_TABLE  # (tables, K^(r − 1) · padded K), like edge_totals
    # Each of these is (edges + cliques,), or empty if factors cost nothing.
    true_entry: Ints1D = NO_INDICES  # as in ``FactorCosts``
    true_mass: Floats1D = NO_VALUES  # each factor's weighted marginal at that entry


@inline
def read_unary(theta: Potentials, node: int, out: np.ndarray) -> None:
    """Write one node's unary potential, with −∞ in the padding."""
    scores = gather(theta.nodes, theta.node_table, node, out)
    if len(theta.loss.truth):
        add_costs(out, theta.loss, node, scores, theta.padding)
        return
    for k in range(0, len(out), LANES):
        store(out, k, load(scores, k) + load(theta.padding, k))


@entry
def write_unaries(theta: Potentials, span: Span, out: Floats2D) -> None:
    """Write the unary potentials of a span of nodes to ``out``, of shape (n, padded K)."""
    for node in range(span[0], span[1]):
        read_unary(theta, node, out[node])


@inline
def residual(out: np.ndarray, marginal: np.ndarray, label: int) -> None:
    """Set out = ŷ − marginal.

    The mass on wrong labels is summed, since 1 − marginal[label] would round away a small one.
    """
    scale_into(out, -1.0, marginal)
    out[label] = 0.0
    out[label] = -total(out)


@entry
def collect_residuals(
    rows: Rows, table: Floats2D, loss: Loss, sink: Sink, span: Span, scratch: Floats1D
) -> float:
    """Add Σ_i weight_i · x_i ⊗ (ŷ_i − μ_i) over a span of nodes to a table of node weights.

    Returns the weighted loss of μ. ``table`` is (rows, padded K), and ``scratch`` is (padded K,).
    """
    result = 0.0
    for node in range(span[0], span[1]):
        result += sink.weight[node] * expected_cost(loss, node, sink.marginals[node])
        residual(scratch, sink.marginals[node], loss.truth[node])
        scatter(rows, table, node, sink.weight[node], scratch)
    return result
