"""Graded scores for each node: its unary, plus a pull from each of its edges.

An edge's pull is its table, averaged over the neighbour's marginal. That is exact if the neighbour
is decided. An undecided neighbour also gives way to the node, so the sum is then moved to the
nearest scores from which the node's own marginal follows. The undecided neighbours share that move.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.vectors import TINY
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._data.structure import Structure
from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.inference._oracles.potentials import edge_tables

_CHUNK = 2**20  # entries of tables at a time
_NONE = 1e-3  # a clipped marginal below this may be the error of inference


class Pulls(NamedTuple):
    """What some edges add to the scores of the nodes at one end."""

    scores: np.ndarray  # (m, K), each row summing to 0
    variance: np.ndarray  # (m,): how much they vary with the neighbour's label


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=1, keepdims=True)


def _facing(theta: Potentials, edges: slice | np.ndarray, side: int) -> np.ndarray:
    """Tables whose rows are the labels at one end."""
    tables = edge_tables(theta, edges)
    return tables.transpose(0, 2, 1) if side else tables


def pulls_on(
    node: int, structure: Structure, theta: Potentials, marginals: np.ndarray
) -> tuple[np.ndarray, Pulls]:
    """The neighbour at each of a node's edges, and its pull."""
    sides = [np.flatnonzero(structure.edges[:, side] == node) for side in (0, 1)]
    others = np.concatenate([structure.edges[e, 1 - side] for side, e in enumerate(sides)])
    tables = _centred(np.concatenate([_facing(theta, e, side) for side, e in enumerate(sides)]))
    scores = np.einsum("eab,eb->ea", tables, marginals[others])
    variance = np.einsum("eab,eb->e", (tables - scores[:, :, None]) ** 2, marginals[others])
    return others, Pulls(scores, variance)


def with_pulls(
    own: np.ndarray, structure: Structure, theta: Potentials, marginals: np.ndarray
) -> np.ndarray:
    total, step = np.zeros_like(marginals), max(_CHUNK // theta.n_labels**2, 1)
    for first in range(0, structure.n_edges, step):
        some = slice(first, first + step)
        tables, (source, target) = edge_tables(theta, some), structure.edges[some].T
        np.add.at(total, source, np.einsum("eab,eb->ea", tables, marginals[target]))
        np.add.at(total, target, np.einsum("eab,ea->eb", tables, marginals[source]))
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
