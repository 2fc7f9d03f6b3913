"""L-BFGS for the entropy objectives, in the inner product of the weights."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from skstruct._model.objective import Objective
from skstruct._solvers.base import Solver, Step
from skstruct._solvers.descent import Descent
from skstruct._solvers.mixture import new_mixture
from skstruct.inference._oracles.abilities import Omega


class Lbfgs(Solver):
    """For sum-product inference at κ > 0. An iteration is one pass of inference."""

    name, default_max_iter = "lbfgs", 5000
    omegas = (Omega.ENTROPY,)
    _is_resumed = False
    _descent: Descent | None = None  # kept only between runs that resume

    def resume(self, shift: np.ndarray | None) -> None:
        """The truth adds a linear term, so the curvature stays the same."""
        self._is_resumed = True

    def steps(
        self, objective: Objective, start: np.ndarray | None, tol: float, max_iter: int
    ) -> Iterator[Step]:
        descent = self._descent or Descent(objective, not objective.data.summary.is_forest)
        self._descent = descent if self._is_resumed else None
        mixture = new_mixture(objective.penalty)
        trials = descent.trials(objective, start, 1e-2 * objective.total_weight)
        for iteration, (w, dual_vector, cut) in zip(range(1, max_iter + 1), trials):
            lower = mixture.add(dual_vector, cut.loss_term)
            yield Step(iteration, w, cut.upper, lower, mixture.vector)
