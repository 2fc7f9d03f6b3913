"""Potentials such as −1e20, beside which the others would be lost to rounding.

Raising a potential can only raise the optimum. So the problem with such entries cut off at a
moderate depth gives a true upper bound, and its marginals have a true value in the whole problem.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from skstruct.inference._problem import Problem, marginals_of
from skstruct.inference._reference import Answer

_RANGE = 1e8  # how many times deeper than the usual size an entry may lie and be left alone
_TRACE = 1e-3  # of mass; more on entries that were cut off shows that the cut was too shallow


def _usual_size(tops: list[np.ndarray], depths: list[np.ndarray], kappa: float) -> float:
    """The typical size of the best entries or, if all those are 0, the least depth."""
    sizes = np.abs(np.concatenate([top.ravel() for top in tops]))
    sizes = np.sort(sizes[(sizes > 0) & (sizes < math.inf)])
    if len(sizes):
        return float(sizes[(len(sizes) - 1) // 2] + kappa)
    return kappa or float(min(depth.min(where=depth > 0, initial=math.inf) for depth in depths))


def solve_within_range(
    problem: Problem,
    kappa: float,
    solve: Callable[[Problem], Answer],
    regularizer: Callable[[np.ndarray, np.ndarray, np.ndarray], float],
) -> Answer:
    """Solve, cutting huge penalties off at the least depth that keeps the marginals from them."""
    parts = problem.unary, problem.pairwise
    tops = [part.max(axis=tuple(range(1, part.ndim)), keepdims=True) for part in parts]
    # How far each finite entry lies below the best of its node or edge.
    depths = [
        np.subtract(top, part, out=np.zeros_like(part), where=np.isfinite(part))
        for top, part in zip(tops, parts)
    ]
    deepest, size = max(d.max(initial=0) for d in depths), _usual_size(tops, depths, kappa)
    if not deepest > _RANGE * size:
        return solve(problem)
    count, upper = len(problem.unary) + len(problem.edges), math.inf
    cap = 100 * size
    while True:
        unary, pairwise = (
            np.where(depth > cap, top - cap, part) for depth, top, part in zip(depths, tops, parts)
        )
        answer = solve(Problem(unary, problem.edges, pairwise))
        upper = min(upper, answer.upper + 1e-14 * count * cap)
        masses = [mass * (depth > cap) for mass, depth in zip(answer[:2], depths)]
        if max(mass.max(initial=0) for mass in masses) < _TRACE:
            break
        cap = min(1e3 * cap, deepest)
    # A trace of mass on a huge penalty ruins the value. At κ = 0 the rounded labels may have none.
    choices: list[tuple[np.ndarray, ...]] = [answer[:2]]
    if kappa == 0:
        choices.append(
            marginals_of(answer.node.argmax(axis=1), problem.edges, answer.node.shape[1])
        )
    values = [
        problem.score(node, edge) - (kappa and kappa * regularizer(node, edge, problem.edges))
        for node, edge in choices
    ]
    node, edge = choices[int(np.argmax(values))]
    return Answer(node, edge, max(values), upper)
