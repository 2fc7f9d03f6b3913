"""One graph's potentials as plain arrays: their checks, and what −∞ entries need."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skstruct._data.batch import check_edges
from skstruct._data.structure import Structure
from skstruct._utils.memory import require_memory

NOTHING_ALLOWED = "No labelling is allowed: each one meets a potential of -inf."


class Problem(NamedTuple):
    """Checked potentials, without self-loops."""

    unary: np.ndarray
    edges: np.ndarray
    pairwise: np.ndarray  # (1, K, K) if all edges share it

    @property
    def tables(self) -> np.ndarray:
        return np.broadcast_to(self.pairwise, (len(self.edges), *self.pairwise.shape[1:]))

    def score(self, node: np.ndarray, edge: np.ndarray) -> float:
        """θ·μ, where 0 · −∞ is 0."""
        nodes, edges = node > 0, edge > 0
        return float(
            np.sum(self.unary[nodes] * node[nodes]) + np.sum(self.tables[edges] * edge[edges])
        )


def require_marginals(n_edges: int, n_labels: int, copies: int) -> None:
    job = f"The marginals of {n_edges:,} edges with {n_labels:,} labels"
    require_memory(copies * n_edges * n_labels**2, job, "Use fewer labels or fewer edges.")


def marginals_of(labels: np.ndarray, edges: np.ndarray, n_labels: int) -> tuple[np.ndarray, ...]:
    """Those of the nodes and those of the edges, under one labelling."""
    require_marginals(len(edges), n_labels, 1)
    pairs = (labels * n_labels).take(edges[:, 0]) + labels.take(edges[:, 1])
    node, edge = np.zeros((len(labels), n_labels)), np.zeros((len(edges), n_labels, n_labels))
    for out, places, size in ((node, labels, n_labels), (edge, pairs, n_labels**2)):
        out.reshape(-1)[np.arange(0, out.size, size) + places] = 1.0
    return node, edge


def _as_scores(values: ArrayLike, name: str) -> np.ndarray:
    try:
        scores = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers ({error}).") from error
    if scores.max(initial=0) < 1e150 and scores.min(initial=0) > -1e150:
        return scores
    wrong = ~((np.abs(scores) < 1e150) | np.isneginf(scores))
    if wrong.any():
        at = np.unravel_index(wrong.argmax(), scores.shape)
        found = "NaN" if np.isnan(scores[at]) else scores[at]
        raise ValueError(
            f"{name}{[int(i) for i in at]} is {found}. Potentials must be finite and below 1e150 "
            "in size, or -inf to forbid."
        )
    return scores


def check_problem(
    unary: ArrayLike, edges: ArrayLike, pairwise: ArrayLike
) -> tuple[Problem, np.ndarray]:
    """Return the problem, and the edges as given."""
    unary = _as_scores(unary, "unary")
    if unary.ndim != 2 or unary.shape[1] == 0:
        raise ValueError(f"unary has shape {unary.shape}, but must be (n_nodes, n_labels).")
    edges, square = check_edges(edges, len(unary), "edges"), (unary.shape[1],) * 2
    pairwise = _as_scores(pairwise, "pairwise")
    if pairwise.shape not in (square, (len(edges), *square)):
        raise ValueError(
            f"pairwise has shape {pairwise.shape}, but with {square[0]} labels and {len(edges)} "
            f"edges it must be {square} or {(len(edges), *square)}."
        )
    if unary.min(initial=0) == -np.inf and (stuck := np.isneginf(unary).all(axis=1)).any():
        raise ValueError(f"unary forbids every label of node {stuck.argmax()}; allow at least one.")
    proper = edges[:, 0] != edges[:, 1]
    kept = slice(None) if proper.all() else proper
    tables = pairwise[None] if pairwise.ndim == 2 else pairwise[kept]
    return Problem(unary, edges[kept], tables), edges


def _links(structure: Structure) -> list[tuple[int, int, int, bool]]:
    """(child, parent, edge, whether the child is its source) over a forest, leaves first."""
    forest = structure.forest
    inner = np.delete(np.arange(len(forest.node)), forest.starts[1:] - 1)
    child, edge, is_source = forest.node[inner], forest.edge[inner], forest.is_source[inner]
    parent = structure.edges[edge, is_source.astype(int)]
    return list(zip(child.tolist(), parent.tolist(), edge.tolist(), is_source.tolist()))


def prune_dead_ends(problem: Problem, structure: Structure) -> Problem:
    """Forbid each label that no allowed labelling of its subtree goes with, in the trees."""
    allowed, pairs = np.isfinite(problem.unary), np.isfinite(problem.tables)
    for child, parent, edge, is_source in _links(structure):
        allowed[parent] &= allowed[child] @ (pairs[edge] if is_source else pairs[edge].T)
        if not allowed[parent].any():
            raise ValueError(
                f"No labelling is allowed: the -inf potentials leave node {parent} with no label."
            )
    return problem._replace(unary=np.where(allowed, problem.unary, -np.inf))


def soften(scores: np.ndarray, problem: Problem, kappa: float) -> np.ndarray:
    """Replace −∞ by a penalty that outweighs anything that the other potentials can gain."""
    if np.isfinite(scores).all():
        return scores
    parts = (np.where(np.isfinite(part), part, 0) for part in (problem.unary, problem.tables))
    gain = sum(np.abs(part).max(axis=tuple(range(1, part.ndim))).sum() for part in parts)
    penalty = 3 * gain + 4 * kappa * (len(problem.unary) + len(problem.edges)) + 1
    return np.where(np.isfinite(scores), scores, -penalty)


def avoid_forbidden_pairs(
    problem: Problem, structure: Structure, node: np.ndarray, edge: np.ndarray
) -> None:
    """Clear the traces of mass that a penalty leaves on forbidden pairs, from the roots down."""
    for child, parent, index, is_source in reversed(_links(structure)):
        table, scores = edge[index], problem.tables[index]
        table, scores = (table.T, scores.T) if is_source else (table, scores)
        allowed = np.isfinite(scores + problem.unary[child])
        table *= allowed
        table += allowed * (table.sum(axis=1, keepdims=True) < 1e-100)
        table *= node[parent][:, None] / np.maximum(table.sum(axis=1, keepdims=True), 1e-300)
        node[child] = table.sum(axis=0)
