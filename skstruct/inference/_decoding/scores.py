"""Graded scores for each node: its unary, plus a pull from each of its edges and cliques.

A factor's pull is its table, averaged over the marginals of its other nodes. That is exact if those
are decided. An undecided neighbour also gives way to the node, so the sum is then moved to the
nearest scores from which the node's own marginal follows. The undecided neighbours share that move.
"""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.vectors import TINY
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.toolchain.simd import padded
from skstruct._data.structure import Structure
from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.inference._oracles.potentials import edge_matrix, edge_tables

_CHUNK = 2**20  # entries of tables at a time
_NONE = 1e-3  # a clipped marginal below this may be the error of inference


class Pulls(NamedTuple):
    """What some factors add to the scores of one of their nodes."""

    scores: np.ndarray  # (m, K), each row summing to 0
    variance: np.ndarray  # (m,): how much they vary with the neighbour's label


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=1, keepdims=True)


def _facing(theta: Potentials, edges: slice | np.ndarray, side: int) -> np.ndarray:
    """Tables whose rows are the labels at one end."""
    tables = edge_tables(theta, edges)
    return tables.transpose(0, 2, 1) if side else tables


def _facing_cliques(tables: np.ndarray, n_labels: int, size: int, member: int) -> np.ndarray:
    """Turn padded tables into (tables, K, K^(r − 1)), whose rows are the labels of one member."""
    tables = tables.reshape(len(tables), *[n_labels] * (size - 1), padded(n_labels))[..., :n_labels]
    return np.moveaxis(tables, member + 1, 1).reshape(len(tables), n_labels, n_labels ** (size - 1))


def _independent(marginals: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return the (m, K^s) products of the marginals of each row of (m, s) nodes."""
    joint = marginals[nodes[:, 0]]
    for column in nodes.T[1:]:
        size = joint.shape[1] * marginals.shape[1]
        joint = (joint[:, :, None] * marginals[column, None]).reshape(len(nodes), size)
    return joint


def _pulls(tables: np.ndarray, others: np.ndarray, marginals: np.ndarray) -> Pulls:
    """Give each of the (m, s) other nodes of some factors an equal share of its factor's pull."""
    tables, joint, count = _centred(tables), _independent(marginals, others), others.shape[1]
    scores = np.einsum("eab,eb->ea", tables, joint)
    variance = np.einsum("eab,eb->e", (tables - scores[:, :, None]) ** 2, joint)
    return Pulls(scores.repeat(count, axis=0) / count, variance.repeat(count) / count)


def pulls_on(
    node: int, structure: Structure, theta: Potentials, marginals: np.ndarray
) -> tuple[np.ndarray, Pulls]:
    """List the other nodes of each of a node's edges and cliques, with their pulls."""
    parts = []
    for side in range(2):
        edges = np.flatnonzero(structure.edges[:, side] == node)
        others = np.delete(structure.edges[edges], side, axis=1)
        parts.append((others, _pulls(_facing(theta, edges, side), others, marginals)))
    rows, weights, _ = theta.cliques
    for clique, member in np.argwhere(structure.cliques == node):
        table = edge_matrix(rows, np.array([clique]), len(weights)) @ weights
        table = _facing_cliques(table, theta.n_labels, structure.cliques.shape[1], member)
        others = np.delete(structure.cliques[[clique]], member, axis=1)
        parts.append((others, _pulls(table, others, marginals)))
    neighbours = np.concatenate([others.ravel() for others, _ in parts])
    return neighbours, Pulls(*map(np.concatenate, zip(*(pulls for _, pulls in parts))))


def _add_clique_pulls(
    total: np.ndarray, cliques: np.ndarray, theta: Potentials, marginals: np.ndarray
) -> None:
    """Add the pulls of (n_cliques, r) cliques to (n_nodes, K) scores, one feature at a time."""
    rows, weights, _ = theta.cliques
    size = cliques.shape[1]
    step = max(_CHUNK // theta.n_labels ** (size - 1), 1)
    features = edge_matrix(rows, slice(None), len(weights)).tocsc()
    for column, member in product(np.flatnonzero(np.diff(features.indptr)), range(size)):
        [table] = _facing_cliques(weights[[column]], theta.n_labels, size, member)
        for first in range(features.indptr[column], features.indptr[column + 1], step):
            some = slice(first, min(first + step, features.indptr[column + 1]))
            nodes = cliques[features.indices[some]]
            joint = _independent(marginals, np.delete(nodes, member, axis=1))
            np.add.at(total, nodes[:, member], features.data[some, None] * (joint @ table.T))


def with_pulls(
    own: np.ndarray, structure: Structure, theta: Potentials, marginals: np.ndarray
) -> np.ndarray:
    total, step = np.zeros_like(marginals), max(_CHUNK // theta.n_labels**2, 1)
    for first in range(0, structure.n_edges, step):
        some = slice(first, first + step)
        tables, (source, target) = edge_tables(theta, some), structure.edges[some].T
        np.add.at(total, source, np.einsum("eab,eb->ea", tables, marginals[target]))
        np.add.at(total, target, np.einsum("eab,ea->eb", tables, marginals[source]))
    if structure.n_cliques:
        _add_clique_pulls(total, structure.cliques, theta, marginals)
    return own + _centred(total)


def settled(
    scores: np.ndarray,
    marginals: np.ndarray,
    backend: Abilities,
    counts: np.ndarray,
    allowed: np.ndarray,
) -> np.ndarray:
    """The nearest scores under which each node, alone, would take its marginal.

    ``counts`` has how many times each node's own Ω counts, and the other arrays are (n, K). A score
    is that Ω's slope plus a constant, or less where the marginal is 0.
    """
    stiffness = backend.kappa * counts[:, None]
    if backend.omega is Omega.ENTROPY:
        slope, is_clipped = stiffness * np.log(np.maximum(marginals, TINY)), marginals <= TINY
    else:
        # The small term keeps labels in the order of their marginals when nothing else does.
        least = 1e-9 * np.abs(scores).max(axis=1, keepdims=True) + TINY
        slope = (2 * stiffness * (backend.omega is Omega.SQUARES) + least) * marginals
        is_clipped = marginals < _NONE * marginals.max(axis=1, keepdims=True)
    wanted = slope + np.sum(marginals * (scores - slope), axis=1, keepdims=True)
    moved = np.where(is_clipped, np.minimum(scores, wanted), wanted)
    return np.where(
        allowed, moved - (moved - scores).mean(axis=1, keepdims=True, where=allowed), scores
    )


def below_allowed(scores: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Put the labels that a node may not take at least 1 below the best that it may."""
    best = np.max(scores, axis=1, where=allowed, initial=-np.inf, keepdims=True)
    return np.where(allowed, scores, np.minimum(scores, best - 1))


class Scores(NamedTuple):
    """The (n, K) scores of a batch, as each part is added."""

    own: np.ndarray
    linked: np.ndarray
    final: np.ndarray  # with class weights, and what is observed or ruled out


def share_out(total: np.ndarray, pulls: Pulls) -> np.ndarray:
    """Add what some pulls lack of a total, each taking a share by its variance."""
    variance = pulls.variance + 1e-9 * pulls.variance.sum() + TINY
    return pulls.scores + np.outer(variance / variance.sum(), total - pulls.scores.sum(axis=0))
