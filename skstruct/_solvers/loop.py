"""The loop that every solver shares: best bounds, stopping, history and progress."""

from __future__ import annotations

import bisect
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from skstruct._model.objective import Objective
from skstruct._solvers.base import Solver, Step

_LONGEST_WAIT = 2000  # iterations still to go; a fresh start of another solver takes fewer


class Fit(NamedTuple):
    """The best weights found, with bounds in the user's units."""

    weights: np.ndarray
    upper: float
    lower: float
    n_iter: int
    history: dict[str, np.ndarray]
    solver: Solver  # the one that ran last
    was_cut_short: bool  # by max_iter
    dual_vector: np.ndarray  # as in ``Step``; empty for linear weights, and while lower is 0
    negligible: float  # as in ``Objective``

    @property
    def gap(self) -> float:
        return relative_gap(float(self.upper), float(self.lower), self.negligible)


def relative_gap(upper: float, lower: float, negligible: float = 0.0) -> float:
    if not upper < math.inf:
        return math.inf
    return max(upper - lower, 0.0) / upper if upper > negligible else 0.0


def iterations_to_go(history: Mapping[str, Sequence[float]], tol: float) -> float:
    """How many more iterations the gap needs, if it falls as it has in the last half of them."""
    counts, upper, lower = (history[key] for key in ("iteration", "objective", "dual_objective"))
    half = max(bisect.bisect_right(counts, counts[-1] / 2) - 1, 0)
    then, now = ((upper[k] - lower[k]) / max(lower[k], 1e-300) for k in (half, -1))
    if not 0 < now < then < 1e100:
        return math.inf
    return (counts[-1] - counts[half]) * math.log(now / max(tol, 1e-16)) / math.log(then / now)


class _Record:
    """The best bounds so far, and their history."""

    def __init__(self, began: float, keeps_dual: bool, negligible: float) -> None:
        # The true labelling is feasible and has D = 0.
        self.lower = 0.0
        self.upper = math.inf
        self.best = np.empty(0)
        self.dual_vector = np.empty(0)
        self.keeps_dual = keeps_dual
        self.negligible = negligible
        self.count = 0
        self.began = began
        self.history: dict[str, list[float]] = defaultdict(list)

    def add(self, step: Step, earlier: int) -> None:
        if step.upper < self.upper:
            self.best = self.best if self.best.size else np.empty_like(step.weights)
            self.best[...] = step.weights
            self.upper = step.upper
        if step.lower > self.lower and self.upper > self.negligible:
            self.lower = step.lower
            if self.keeps_dual:
                self.dual_vector = step.dual_vector.copy()
        self.count = earlier + step.iteration
        row = {"iteration": self.count, "time": time.perf_counter() - self.began}
        row |= {"objective": self.upper, "dual_objective": self.lower, **step.notes}
        for key, value in row.items():
            self.history[key].append(value)

    @property
    def gap(self) -> float:
        return relative_gap(self.upper, self.lower, self.negligible)

    def has_stalled(self, tol: float, patience: int) -> bool:
        return self.count >= patience and iterations_to_go(self.history, tol) > _LONGEST_WAIT


def check_bounds(upper: float, lower: float) -> None:
    """Refuse bounds that cannot be true."""
    if not upper < math.inf:
        raise ValueError("The objective overflowed. Scale the features down, or lower C.")
    if lower - upper > 1e-4 * abs(upper) + 1e-12:
        raise ValueError(
            f"The lower bound {lower:.6g} passed the upper bound {upper:.6g}. A kernel must be "
            "positive semi-definite, and a backend's upper_bound must be a true bound."
        )


class Effort(NamedTuple):
    """How long the solvers may go on, and whether they show it."""

    tol: float
    max_iter: int | None = None  # None for each solver's default
    verbose: bool = False


def minimize(
    solvers: Sequence[Solver],
    objective: Objective,
    effort: Effort,
    began: float,
    start: np.ndarray | None = None,
    known_upper: float = math.inf,
    is_estimate: bool = False,
) -> Fit:
    """Run a solver until the gap is within tol, or the next one if it stalls.

    ``began`` is when the fit's clock started. ``start`` has weights to begin from, and
    ``known_upper`` may bound their J. If ``is_estimate``, the two bounds may cross.
    """
    tol, max_iter, verbose = effort
    unit = objective.penalty.unit
    record = _Record(began, not objective.weights.is_linear, objective.negligible)
    if start is not None and known_upper < math.inf:
        record.best, record.upper = start.copy(), known_upper
    with ExitStack() as stack:
        if verbose:
            from tqdm.auto import tqdm

            first = solvers[0]
            bar = stack.enter_context(
                tqdm(total=max_iter or first.default_max_iter, desc=first.name)
            )
        for solver in solvers:
            earlier = record.count
            limit = max_iter or solver.default_max_iter
            for step in solver.steps(objective, start, tol, limit - earlier):
                if objective.data.threads.interrupted[0]:
                    raise CancelledError
                record.add(step._replace(upper=unit * step.upper, lower=unit * step.lower), earlier)
                if verbose:
                    bar.desc = solver.name
                    bar.total = record.count if record.gap <= tol else limit
                    bar.set_postfix_str(f"J={record.upper:.6g}, gap={record.gap:.1e}", False)
                    bar.update(record.count - bar.n)
                if record.gap <= tol:
                    break
                if solver is not solvers[-1] and record.has_stalled(tol, solver.patience):
                    break
            if record.gap <= tol or record.count >= (max_iter or solvers[-1].default_max_iter):
                break
    if not is_estimate:
        check_bounds(record.upper, record.lower)
    history = {key: np.array(values) for key, values in record.history.items()}
    is_cut_short = record.count >= limit
    found = record.best, record.upper, record.lower
    return Fit(
        *found, record.count, history, solver, is_cut_short, record.dual_vector, record.negligible
    )
