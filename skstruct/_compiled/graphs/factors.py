"""Read the table of a factor (an edge or a clique), and add up its marginal, under a factor cost.

A factor of r nodes has a table of K^(r − 1) · padded K entries, in which its first node's label
varies slowest.
"""

from __future__ import annotations

import numpy as np

from skstruct._compiled.algebra.rows import PLAIN, Rows, add_entry, gather, read_entry, scatter
from skstruct._compiled.algebra.vectors import fill
from skstruct._compiled.graphs.loss import FactorCosts
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.toolchain.arrays import Ints1D, Ints2D
from skstruct._compiled.toolchain.decorators import entry, inline, view
from skstruct._compiled.toolchain.simd import LANES, load, store


@view
def gather_table(
    rows: Rows, tables: np.ndarray, costs: FactorCosts, factor: int, scratch: np.ndarray
) -> np.ndarray:
    """Return a factor's loss-augmented table, in the scratch array or as a view of ``tables``."""
    table = gather(rows, tables, factor, scratch)
    if len(costs.cost) == 0:
        return table
    true_score = table[costs.true_entry[factor]]
    for k in range(0, len(table), LANES):
        store(scratch, k, load(table, k) + costs.cost[factor])
    scratch[costs.true_entry[factor]] = true_score
    return scratch


@view
def edge_table(theta: Potentials, edge: int, scratch: np.ndarray) -> np.ndarray:
    """Return an edge's (K · padded K,) potential, as ``gather_table`` does."""
    return gather_table(theta.edges, theta.edge_table, theta.edge_costs, edge, scratch)


@inline
def entry_cost(costs: FactorCosts, factor: int, at: int) -> float:
    """Return the loss of one entry of a factor's table."""
    if len(costs.cost) == 0 or at == costs.true_entry[factor]:
        return 0.0
    return costs.cost[factor]


@inline
def edge_entry(theta: Potentials, edge: int, at: int) -> float:
    """Return one entry of an edge's potential, without working out the others."""
    score = read_entry(theta.edges, theta.edge_table, edge, at)
    return score + entry_cost(theta.edge_costs, edge, at)


@inline
def add_marginal(sink: Sink, edge: int, weight: float, marginal: np.ndarray) -> None:
    """Add an edge's marginal, times a weight, to the sink. ``marginal`` is overwritten."""
    if len(sink.true_entry):
        sink.true_mass[edge] += weight * marginal[sink.true_entry[edge]]
    scatter(sink.edges, sink.edge_totals, edge, weight, marginal)


@inline
def add_mass(sink: Sink, edge: int, at: int, mass: float) -> None:
    """Add one entry of an edge's weighted marginal to the sink."""
    if len(sink.true_entry) and at == sink.true_entry[edge]:
        sink.true_mass[edge] += mass
    add_entry(sink.edges, sink.edge_totals, edge, at, mass)


@inline
def _adds_in_place(sink: Sink) -> bool:
    return sink.edges.kind == PLAIN and len(sink.true_entry) == 0


@view
def open_total(sink: Sink, edge: int, scratch: np.ndarray) -> np.ndarray:
    """Return a table to which an edge's weighted marginal is added before ``close_total``."""
    if _adds_in_place(sink):
        return sink.edge_totals[sink.edges.row[edge]]
    fill(scratch, 0.0)
    return scratch


@inline
def close_total(sink: Sink, edge: int, scratch: np.ndarray) -> None:
    """Finish what ``open_total`` began, by adding the scratch table to the sink."""
    if not _adds_in_place(sink):
        add_marginal(sink, edge, 1.0, scratch)


@entry
def add_labelled_factors(sink: Sink, nodes: Ints2D, labels: Ints1D, n_labels: int) -> None:
    """Add a labelling's factors to the sink; ``nodes`` is (m, r) and ``labels`` (n,).

    Factors whose nodes have the label −1 are left out.
    """
    last = nodes.shape[1] - 1
    for factor in range(len(nodes)):
        if labels[nodes[factor, 0]] >= 0:
            row = 0
            for node in nodes[factor, :last]:
                row = row * n_labels + labels[node]
            at = row * sink.marginals.shape[1] + labels[nodes[factor, last]]
            add_mass(sink, factor, at, sink.weight[nodes[factor, 0]])
