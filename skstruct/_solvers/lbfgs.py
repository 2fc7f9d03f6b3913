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

    def resume(self, w: np.ndarray, shift: np.ndarray | None) -> None:
        """The truth adds a linear term, so the curvature stays the same."""
        self.start, self._is_resumed = w, True

    def steps(self, objective: Objective, tol: float, max_iter: int) -> Iterator[Step]:
        descent = self._descent or Descent(objective, not objective.structure.is_forest)
        self._descent, mixture = (
            descent if self._is_resumed else None,
            new_mixture(objective.penalty),
        )
        trials = descent.trials(objective, self.start, 1e-2 * objective.total_weight)
        for iteration, (w, dual_weights, cut) in zip(range(1, max_iter + 1), trials):
            yield Step(iteration, w, cut.upper, mixture.add(dual_weights, cut.gain))
