"""The loop that every solver shares: best bounds, stopping, history and progress."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from concurrent.futures import CancelledError
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from skstruct._model.objective import Objective
from skstruct._solvers.base import Solver


class Fit(NamedTuple):
    weights: np.ndarray
    upper: float
    lower: float
    n_iter: int
    history: dict[str, np.ndarray]


def relative_gap(upper: float, lower: float) -> float:
    if not upper < math.inf:
        return math.inf
    return max(upper - lower, 0.0) / upper if upper > 0 else 0.0


def minimize(
    solver: Solver, objective: Objective, tol: float, max_iter: int, verbose: bool, began: float
) -> Fit:
    """Run a solver until its gap is within tol; ``began`` is when the fit's clock started."""
    # The true labelling is feasible and has D = 0.
    best, upper, lower = np.empty(0), math.inf, 0.0
    history: dict[str, list[float]] = defaultdict(list)
    with ExitStack() as stack:
        if verbose:
            from tqdm.auto import tqdm

            bar = stack.enter_context(tqdm(total=max_iter, desc=solver.name))
        for step in solver.steps(objective, tol, max_iter):
            if objective.threads.interrupted[0]:
                raise CancelledError
            if step.upper < upper:
                best = best if best.size else np.empty_like(step.weights)
                best[...], upper = step.weights, step.upper
            lower = step.lower if step.lower > lower else lower
            row = {"iteration": step.iteration, "time": time.perf_counter() - began}
            row |= {"objective": upper, "dual_objective": lower, **step.notes}
            for key, value in row.items():
                history[key].append(value)
            done = relative_gap(upper, lower) <= tol
            if verbose:
                bar.total = step.iteration if done else max_iter
                bar.set_postfix_str(f"J={upper:.6g}, gap={relative_gap(upper, lower):.1e}", False)
                bar.update(step.iteration - bar.n)
            if done:
                break
    if upper == math.inf:
        raise ValueError("The objective overflowed. Scale the features down, or lower C.")
    if lower - upper > 1e-4 * abs(upper) + 1e-12:
        raise ValueError(
            f"The lower bound {lower:.6g} passed the upper bound {upper:.6g}. A kernel must be "
            "positive semi-definite, and a backend's upper_bound must be a true bound."
        )
    arrays = {key: np.array(values) for key, values in history.items()}
    return Fit(best, upper, lower, int(arrays["iteration"][-1]), arrays)
