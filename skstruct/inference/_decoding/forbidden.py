"""Potentials under which a forbidden pair of labels scores −∞."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._compiled.algebra.rows import PLAIN, matrix_rows
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._data.structure import Structure
from skstruct.inference._decoding.rules import Rules
from skstruct.inference._oracles.potentials import edge_matrix, explicit


def with_rules(theta: Potentials, structure: Structure, rules: Rules | None) -> Potentials:
    """Edges with features get one more, whose table holds the rules."""
    if rules is None:
        return theta
    if rules.starts.any():
        theta = explicit(theta)
        no_incoming = np.bincount(structure.edges[:, 1], minlength=structure.n_nodes) == 0
        theta.node_table[np.ix_(no_incoming, np.flatnonzero(rules.starts))] = -np.inf
    table = pad_rows(np.where(rules.pairs, -np.inf, 0.0)[None])
    if theta.edges.kind == PLAIN:
        return theta._replace(edge_table=theta.edge_table + table)
    features = edge_matrix(theta.edges, slice(None), len(theta.edge_table))
    rows = matrix_rows(sp.hstack([features, np.ones((structure.n_edges, 1))], format="csr"))
    return theta._replace(edges=rows, edge_table=np.vstack([theta.edge_table, table]))
