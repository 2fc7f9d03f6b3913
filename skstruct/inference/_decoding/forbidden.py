"""The best labelling that puts no forbidden pair of labels on an edge."""

from __future__ import annotations

import warnings

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._compiled.algebra.rows import PLAIN, identity_rows, matrix_rows
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._data.structure import Structure
from skstruct._utils.threads import Threads
from skstruct.inference._decoding.rules import Rules
from skstruct.inference._decoding.search import TIME_LIMIT, settle
from skstruct.inference._oracles.base import Accuracy
from skstruct.inference._oracles.lp_qp import LpQpOracle, label_trees
from skstruct.inference._oracles.potentials import edge_matrix, edge_tables, explicit, make_sink
from skstruct.inference._problem import Problem

_RELAXATION = Accuracy(1e-5, 2000)


def _penalised(theta: Potentials, pairs: np.ndarray, penalty: np.ndarray) -> Potentials:
    """Give each edge one more feature, whose table is −1 at the forbidden pairs."""
    table = np.where(pairs, -1.0, 0.0)[None]
    if np.isinf(penalty).all():
        table, penalty = np.where(pairs, -np.inf, 0.0)[None], np.ones(len(penalty))
        if theta.edges.kind == PLAIN:
            return theta._replace(edge_table=theta.edge_table + pad_rows(table))
    features = edge_matrix(theta.edges, slice(None), len(theta.edge_table))
    rows = matrix_rows(sp.hstack([features, sp.csr_array(penalty[:, None])], format="csr"))
    return theta._replace(edges=rows, edge_table=np.vstack([theta.edge_table, pad_rows(table)]))


def _label_cycles(
    structure: Structure,
    theta: Potentials,
    pairs: np.ndarray,
    threads: Threads,
    labels: np.ndarray,
    late: list[int],
) -> int | None:
    """Label the graphs that have cycles; returns the first for which no labelling is found.

    ``late`` gets those whose search ran out of time.
    """
    n_labels, features = (
        theta.n_labels,
        edge_matrix(theta.edges, slice(None), len(theta.edge_table)),
    )
    size = abs(features) @ np.abs(theta.edge_table).max(axis=1)
    finite = np.where(np.isfinite(theta.node_table), theta.node_table, 0)
    stake = np.ptp(finite, axis=1) + np.bincount(
        structure.edges.ravel(), size.repeat(2), len(finite)
    )
    soft = _penalised(theta, pairs, 2 * stake[structure.edges].min(axis=1) + 2 * size + 1e-9)
    sink = make_sink(structure.n_nodes, n_labels, identity_rows(0))
    bounds = LpQpOracle(structure, n_labels, 0.0, threads).run(soft, sink, _RELAXATION)
    for graph in np.flatnonzero(structure.has_cycle):
        nodes = slice(*structure.node_starts[graph : graph + 2])
        edges = slice(*structure.edge_starts[graph : graph + 2])
        ends, marginals = structure.edges[edges] - nodes.start, sink.marginals[nodes, :n_labels]
        found = marginals.argmax(axis=1)
        is_tight = bounds.upper[graph] - bounds.lower[graph] <= 1e-5 * abs(bounds.lower[graph])
        if not is_tight or marginals.max(axis=1).min() < 1 or pairs[tuple(found[ends].T)].any():
            problem = Problem(theta.node_table[nodes, :n_labels], ends, edge_tables(theta, edges))
            found, is_late = settle(problem, pairs, marginals)
            late += [int(graph)] * is_late
            if found is None:
                return int(graph)
        labels[nodes] = found
    return None


def best_allowed(
    structure: Structure, theta: Potentials, rules: Rules, threads: Threads, first: int
) -> np.ndarray:
    """Maximise θ over allowed labellings: exactly on forests, and by search on cycles."""
    if rules.starts.any():
        theta = explicit(theta)
        no_incoming = np.bincount(structure.edges[:, 1], minlength=structure.n_nodes) == 0
        theta.node_table[np.ix_(no_incoming, np.flatnonzero(rules.starts))] = -np.inf
    labels = np.zeros(structure.n_nodes, np.int32)
    hard = _penalised(theta, rules.pairs, np.full(structure.n_edges, np.inf))
    failed = np.isneginf(label_trees(hard, structure, threads, labels))
    if not structure.is_forest:
        theta = explicit(theta)
        failed[structure.graph_of_node[np.isneginf(theta.node_table).all(axis=1)]] = True
    graph = int(failed.argmax()) if failed.any() else None
    late: list[int] = []
    if graph is None and not structure.is_forest:
        graph = _label_cycles(structure, theta, rules.pairs, threads, labels, late)
    if graph in late:
        raise ValueError(
            f"No labelling of X[{first + late[-1]}] that meets forbidden_pairs was found within "
            f"the search's time limit of {TIME_LIMIT:g} s. Forbid fewer pairs, or split the graph."
        )
    if late:
        warnings.warn(
            f"The search on X[{first + late[0]}] reached its time limit of {TIME_LIMIT:g} s. Its "
            "labelling meets forbidden_pairs, but may not be the best that does.",
            ConvergenceWarning,
            stacklevel=2,
        )
    if graph is not None:
        raise ValueError(
            f"No labelling of X[{first + graph}] was found that meets forbidden_pairs and "
            "its observed labels. Forbid fewer pairs, or observe fewer labels."
        )
    return labels
