"""The best labelling that puts no forbidden pair of labels on an edge."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.rows import PLAIN, Potentials, identity_rows, matrix_rows
from skstruct._input.batch import Batch
from skstruct._oracles.base import Accuracy, explicit, make_sink, pad_rows
from skstruct._oracles.per_graph import edge_matrix, edge_tables
from skstruct._oracles.quadratic import QuadraticOracle, label_trees
from skstruct._structure import Structure
from skstruct._threads import Threads
from skstruct.inference._potentials import Problem
from skstruct.inference._reference import local_polytope

_RELAXATION = Accuracy(1e-5, 2000)
_SMALL = 2000  # entries of edge tables; a graph within it is searched whole
_MOST_BRANCHES = 2000


class Rules(NamedTuple):
    pairs: np.ndarray  # (K, K): whether a source label and a target label are forbidden together
    starts: np.ndarray  # (K,): whether a label is forbidden on nodes with no incoming edge


def check_forbidden_pairs(pairs: Any) -> None:
    def is_listing(value: Any) -> bool:
        return isinstance(value, Collection) and not isinstance(value, (str, bytes, Mapping))

    if pairs is not None and not is_listing(pairs):
        raise ValueError(f"forbidden_pairs must be None or a list of label pairs; got {pairs!r}.")
    for index, pair in enumerate(() if pairs is None else pairs):
        if (
            not is_listing(pair)
            or len(pair) != 2
            or list(pair)[1] is None
            or any(map(is_listing, pair))
        ):
            raise ValueError(
                f"forbidden_pairs[{index}] is {pair!r}, but must be (source label, target label), "
                "or (None, label) to ban a label on nodes with no incoming edge."
            )


def read_rules(pairs: Any, classes: np.ndarray) -> Rules | None:
    if pairs is None or len(pairs) == 0:
        return None
    position = {label: index for index, label in enumerate([*classes.tolist(), None])}
    table, unseen = np.zeros((len(classes) + 1, len(classes)), bool), []
    for source, target in pairs:
        if source in position and target in position:
            table[position[source], position[target]] = True
        else:
            unseen.append((source, target))
    if unseen:
        warnings.warn(
            f"{len(unseen)} of forbidden_pairs name a label that was not seen in fit, and are "
            f"ignored; the first is {unseen[0]!r}.",
            UserWarning,
            stacklevel=6,
        )
    return Rules(table[:-1], table[-1]) if table.any() else None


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


def _search(problem: Problem, pairs: np.ndarray, labels: np.ndarray, free: np.ndarray) -> bool:
    """Relabel the free nodes by branch and bound, the others fixed; False if none is found."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    touched = free[problem.edges].any(axis=1)
    nodes = np.union1d(np.flatnonzero(free), problem.edges[touched])
    part = Problem(
        problem.unary[nodes],
        np.searchsorted(nodes, problem.edges[touched]),
        problem.pairwise[touched],
    )
    may_take = free[nodes, None] | (labels[nodes, None] == np.arange(len(pairs)))
    allowed = np.append(may_take & np.isfinite(part.unary), np.tile(~pairs.ravel(), touched.sum()))
    scores = np.where(allowed, np.append(part.unary, part.pairwise), 0.0)
    matrix, right = local_polytope(part)
    result = milp(
        -scores / (np.abs(scores).max() or 1),
        integrality=np.arange(len(scores)) < part.unary.size,
        bounds=Bounds(0, allowed.astype(np.float64)),
        constraints=LinearConstraint(matrix, right, right),
        options={"node_limit": _MOST_BRANCHES, "mip_rel_gap": 1e-9},
    )
    if result.x is not None:
        labels[nodes] = result.x[: part.unary.size].reshape(part.unary.shape).argmax(axis=1)
    return result.x is not None


def _settle(problem: Problem, pairs: np.ndarray, marginals: np.ndarray) -> np.ndarray | None:
    """Search where the relaxation is undecided or breaks a rule, ever more widely if need be."""
    labels, edges = marginals.argmax(axis=1), problem.edges
    free = (marginals.max(axis=1) < 0.99) | (problem.pairwise.size <= _SMALL)
    free[edges[pairs[labels[edges[:, 0]], labels[edges[:, 1]]]]] = True
    hops = 1
    while free.any():
        before = free.sum()
        for _ in range(hops):
            free[edges[free[edges].any(axis=1)]] = True
        if _search(problem, pairs, labels, free):
            break
        if free.sum() == before:
            return None
        hops *= 2
    return labels


def _label_cycles(
    structure: Structure, theta: Potentials, pairs: np.ndarray, threads: Threads, labels: np.ndarray
) -> int | None:
    """Label the graphs that have cycles; returns the first for which no labelling is found."""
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
    bounds = QuadraticOracle(structure, n_labels, 0.0, threads).run(soft, sink, _RELAXATION)
    for graph in np.flatnonzero(structure.has_cycle):
        nodes = slice(*structure.node_starts[graph : graph + 2])
        edges = slice(*structure.edge_starts[graph : graph + 2])
        ends, marginals = structure.edges[edges] - nodes.start, sink.marginals[nodes, :n_labels]
        found = marginals.argmax(axis=1)
        is_tight = bounds.upper[graph] - bounds.lower[graph] <= 1e-5 * abs(bounds.lower[graph])
        if not is_tight or marginals.max(axis=1).min() < 1 or pairs[tuple(found[ends].T)].any():
            problem = Problem(theta.node_table[nodes, :n_labels], ends, edge_tables(theta, edges))
            if (found := _settle(problem, pairs, marginals)) is None:
                return int(graph)
        labels[nodes] = found
    return None


def best_allowed(
    batch: Batch, structure: Structure, theta: Potentials, rules: Rules, threads: Threads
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
    if graph is None and not structure.is_forest:
        graph = _label_cycles(structure, theta, rules.pairs, threads, labels)
    if graph is not None:
        raise ValueError(
            f"No labelling of X[{batch.first + graph}] was found that meets forbidden_pairs and "
            "its observed labels. Forbid fewer pairs, or observe fewer labels."
        )
    return labels
