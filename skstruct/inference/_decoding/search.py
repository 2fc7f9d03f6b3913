"""Branch and bound for an allowed labelling of a graph with cycles."""

from __future__ import annotations

import time
from functools import partial
from typing import NamedTuple

import numpy as np

from skstruct._utils.threads import aside
from skstruct.inference._problem import Problem
from skstruct.inference._reference import local_polytope

_SMALL = 2000  # entries of edge tables; a graph within it is searched whole
_MOST_BRANCHES = 2000
TIME_LIMIT = 20.0  # seconds for each graph


class Found(NamedTuple):
    labels: np.ndarray | None
    ran_out_of_time: bool


def _search(
    problem: Problem, pairs: np.ndarray, labels: np.ndarray, free: np.ndarray, seconds: float
) -> bool:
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
    search = partial(
        milp,
        -scores / (np.abs(scores).max() or 1),
        integrality=np.arange(len(scores)) < part.unary.size,
        bounds=Bounds(0, allowed.astype(np.float64)),
        constraints=LinearConstraint(matrix, right, right),
        options={"node_limit": _MOST_BRANCHES, "mip_rel_gap": 1e-9, "time_limit": seconds},
    )
    result = aside(search, abandon=True)
    if result.x is not None:
        labels[nodes] = result.x[: part.unary.size].reshape(part.unary.shape).argmax(axis=1)
    return result.x is not None


def settle(problem: Problem, pairs: np.ndarray, marginals: np.ndarray) -> Found:
    """Search where the relaxation is undecided or breaks a rule, ever more widely if need be."""
    labels, edges = marginals.argmax(axis=1), problem.edges
    free = (marginals.max(axis=1) < 0.99) | (problem.pairwise.size <= _SMALL)
    free[edges[pairs[labels[edges[:, 0]], labels[edges[:, 1]]]]] = True
    hops, deadline = 1, time.monotonic() + TIME_LIMIT
    while free.any():
        before = free.sum()
        for _ in range(hops):
            free[edges[free[edges].any(axis=1)]] = True
        is_found = _search(problem, pairs, labels, free, max(deadline - time.monotonic(), 1e-3))
        is_late = time.monotonic() >= deadline
        if is_found or is_late or free.sum() == before:
            return Found(labels if is_found else None, is_late)
        hops *= 2
    return Found(labels, False)
