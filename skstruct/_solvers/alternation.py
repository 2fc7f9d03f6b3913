"""The concave-convex loop: complete the truth under the weights, then fit the weights to it.

Any completion gives a convex objective that lies above the latent one. So the upper bound of an
inner fit bounds that too, and its lower bound is that of the inner problem alone.
"""

from __future__ import annotations

import time
from collections import defaultdict

import numpy as np

from skstruct._model.completion import Completions, truth_shift
from skstruct._model.objective import Objective
from skstruct._solvers.base import Solver
from skstruct._solvers.loop import Fit, minimize, relative_gap

ROUGH = 0.1  # the widest gap of an inner fit
_GAP_PER_FALL = 3.0


class Alternation:
    """Its objective never rises: an inner fit starts from the weights and the bound of the last."""

    fit: Fit

    def __init__(
        self,
        objective: Objective,
        solvers: list[Solver],
        completions: Completions,
        max_iter: int | None,
        began: float,
    ) -> None:
        self.objective, self.solvers, self.completions = objective, solvers, completions
        self.max_iter, self.began = max_iter, began
        self.history: dict[str, list[float]] = defaultdict(list)

    def _solve(self, tol: float, known: tuple[np.ndarray, float] | None) -> None:
        self.fit = fit = minimize(
            self.solvers, self.objective, tol, self.max_iter, False, self.began, known
        )
        self.solvers = self.solvers[self.solvers.index(fit.solver) :]
        row = {"iteration": len(self.history["time"]) + 1, "time": time.perf_counter() - self.began}
        row |= {
            "objective": fit.upper,
            "inner_dual_objective": fit.lower,
            "inner_n_iter": fit.n_iter,
        }
        for key, value in row.items():
            self.history[key].append(value)

    def begin(self, tol: float, w: np.ndarray | None = None) -> None:
        """Fit the truth as it stands, or as some weights complete it."""
        if w is not None:
            allowed = 1e-3 * self.objective.total_weight
            self.objective, _ = self.completions.improve(self.objective, w, allowed)
            self.solvers[0].start = w
        self._solve(max(tol, ROUGH), None)
        self.fall = 1.0  # of the objective in the last round, as a share of it

    def step(self, tol: float, is_last: bool = False) -> bool:
        """Take a round, the more exactly the less the last one gained; True if that is the end."""
        before, w, upper = self.objective, self.fit.weights, self.fit.upper
        unit, is_last = before.penalty.unit, is_last or self.fall <= tol
        self.objective, fall = self.completions.improve(before, w, 0.1 * tol * upper / unit)
        has_moved = self.objective.training.loss.truth is not before.training.loss.truth
        self.solvers[0].resume(w, truth_shift(before, self.objective) if has_moved else None)
        wanted = tol if is_last else max(min(_GAP_PER_FALL * self.fall, ROUGH), tol)
        self._solve(wanted, (w, max(upper - unit * fall, 0.0)))
        self.fall = relative_gap(upper, self.fit.upper)
        return wanted <= tol and unit * fall <= tol * upper and self.fall <= 2 * tol
