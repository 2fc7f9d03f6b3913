"""Evaluate the M³N objective exactly, with no code of skstruct's or pystruct's.

Weights come as one vector: the (K, d) node weights, then the (K, K) table of label pairs.
"""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import linprog

from benchmarks.peers.local_polytope import linear_program

Problem = Mapping[str, np.ndarray]


def best_chain_scores(unary: np.ndarray, lengths: np.ndarray, pairwise: np.ndarray) -> float:
    """Sum the best score of each chain, by Viterbi over all chains of one length at once."""
    starts = np.cumsum(lengths) - lengths
    total = 0.0
    for length in np.unique(lengths):
        first = starts[lengths == length]
        best = unary[first]
        for position in range(1, length):
            best = (best[:, :, None] + pairwise).max(axis=1) + unary[first + position]
        total += best.max(axis=1).sum()
    return total


def chain_edges(lengths: np.ndarray) -> np.ndarray:
    """Return the edges of chains that lie end to end."""
    sources = np.delete(np.arange(lengths.sum()), np.cumsum(lengths) - 1)
    return np.column_stack([sources, sources + 1])


def max_margin_objective(problem: Problem, C: float, weights: np.ndarray) -> float:
    """Return ½‖w‖² + C Σ slack, on one graph if the problem has edges and otherwise on chains."""
    features, labels = problem["features"], problem["labels"]
    n_labels = labels.max() + 1
    unary = features @ weights[: -(n_labels**2)].reshape(n_labels, -1).T
    pairwise = weights[-(n_labels**2) :].reshape(n_labels, n_labels)
    augmented = unary + (labels[:, None] != np.arange(n_labels))
    if "edges" in problem:
        edges = problem["edges"]
        best = -linprog(**linear_program(augmented, edges, pairwise)).fun
    else:
        edges = chain_edges(problem["lengths"])
        best = best_chain_scores(augmented, problem["lengths"], pairwise)
    truth = unary[np.arange(len(labels)), labels].sum() + pairwise[tuple(labels[edges].T)].sum()
    return float(weights @ weights / 2 + C * (best - truth))
