"""Potentials under which a forbidden pair of labels scores −∞, or too low to be given any mass."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._compiled.algebra.rows import PLAIN, Rows, matrix_rows
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._data.structure import Structure
from skstruct.inference._decoding.rules import Rules
from skstruct.inference._oracles.potentials import edge_matrix, explicit

_NEGLIGIBLE = 50.0  # a probability of exp(−50) is lost in rounding beside 1


def _with_node_bans(theta: Potentials, structure: Structure, rules: Rules) -> Potentials:
    """Ban labels on the nodes that have no incoming edge, or no outgoing one."""
    if not (rules.starts.any() or rules.ends.any()):
        return theta
    theta = explicit(theta)
    sources, targets = structure.edges.T
    for is_banned, linked in ((rules.starts, targets), (rules.ends, sources)):
        is_unlinked = np.bincount(linked, minlength=structure.n_nodes) == 0
        theta.node_table[np.ix_(is_unlinked, np.flatnonzero(is_banned))] = -np.inf
    return theta


def _with_edge_feature(theta: Potentials, feature: np.ndarray, table: np.ndarray) -> Potentials:
    """Give the edges one more feature, of shape (n_edges,), whose weights are a (K, K) table."""
    features = edge_matrix(theta.edges, slice(None), len(theta.edge_table))
    rows = matrix_rows(sp.hstack([features, feature[:, None]], format="csr"))
    tables = np.vstack([theta.edge_table, pad_rows(table[None])])
    return theta._replace(edges=rows, edge_table=tables)


def with_rules(theta: Potentials, structure: Structure, rules: Rules | None) -> Potentials:
    """Score all that the rules forbid as −∞, which only a search for labellings can take."""
    if rules is None:
        return theta
    theta = _with_node_bans(theta, structure, rules)
    table = np.where(rules.pairs, -np.inf, 0.0)
    if theta.edges.kind == PLAIN:
        return theta._replace(edge_table=theta.edge_table + pad_rows(table[None]))
    return _with_edge_feature(theta, np.ones(structure.n_edges), table)


def _factor_ranges(rows: Rows, tables: np.ndarray) -> np.ndarray:
    """Bound the difference between any two entries of each edge's or clique's potentials."""
    features = edge_matrix(rows, slice(None), len(tables))
    return abs(features) @ np.ptp(tables, axis=1)


def with_penalties(
    theta: Potentials, structure: Structure, rules: Rules, kappa: float
) -> Potentials:
    """Charge a forbidden pair more than its whole graph could gain. Any oracle can take that."""
    theta = _with_node_bans(explicit(theta), structure, rules)
    if not rules.pairs.any() or not structure.n_edges:
        return theta
    unaries = np.where(np.isfinite(theta.node_table), theta.node_table, 0.0)
    graph_of_edge = structure.graph_of_node[structure.edges[:, 0]]
    parts = [
        (structure.graph_of_node, np.ptp(unaries, axis=1)),
        (graph_of_edge, _factor_ranges(theta.edges, theta.edge_table)),
    ]
    if structure.n_cliques:
        ranges = _factor_ranges(theta.cliques.rows, theta.cliques.table)
        parts.append((structure.graph_of_node[structure.cliques[:, 0]], ranges))
    # Each factor can gain its range from θ, and a few times κ from Ω.
    from_omega = kappa * (4 + 2 * np.log(theta.n_labels))
    gain = sum(np.bincount(at, ranges + from_omega, structure.n_graphs) for at, ranges in parts)
    penalty = np.asarray(gain + kappa * _NEGLIGIBLE + 1)
    return _with_edge_feature(theta, penalty[graph_of_edge], -1.0 * rules.pairs)
