"""Quasi-Newton descent on an entropy objective, whose inference may be inexact."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skstruct._model.data_term import LocalTerm
from skstruct._model.objective import Cut, Objective
from skstruct._solvers.directions import Directions, SmoothDirections
from skstruct._solvers.orthant import OrthantDirections

_FIRST_SWEEPS, _MOST_SWEEPS = 10, 1000  # of one inference on cycles; the next goes on from there
_MOST_TRIALS = 30


class Trial(NamedTuple):
    """One pass of inference. The arrays are overwritten by the next."""

    w: np.ndarray
    dual_vector: np.ndarray  # w(μ)
    cut: Cut


class Descent:
    """The line search of L-BFGS, which also sets how exact inference is."""

    def __init__(self, objective: Objective, follows_marginals: bool) -> None:
        penalty = objective.penalty
        self.directions: Directions = (
            OrthantDirections(objective)
            if penalty.threshold or objective.weights.is_restricted or penalty.start is not None
            else SmoothDirections(objective, follows_marginals)
        )
        self.max_sweeps = _FIRST_SWEEPS

    def trials(
        self, objective: Objective, start: np.ndarray | None, allowed: float
    ) -> Iterator[Trial]:
        """Go on until no descent is left. ``allowed`` is the first error of inference in J."""
        directions = self.directions
        v = objective.weights.zeros()
        penalty = objective.penalty
        directions.begin(penalty.start if start is None else penalty.clipped(start))
        value = math.inf  # J at the point from which steps are tried, give or take the error
        error = slope = size = 0.0
        failures = 0
        while True:
            trial = directions.trial(size)
            cut = objective.cut(trial, v, objective.accuracy(allowed, self.max_sweeps))
            yield Trial(trial, v, cut)
            rise = cut.upper - value - size * slope
            # By convexity, a slope that is still negative shows a decrease that rounding hides.
            if not cut.upper <= value + 1e-4 * size * slope and directions.is_rising(v):
                failures += 1
                # A step too far leaves messages that take many sweeps to forget it.
                objective.data.parts.send(LocalTerm.go_back)
                size *= min(max(-0.5 * size * slope / rise, 0.01), 0.5) if rise > 0 else 0.1
                # A step that promises less than inference's error cannot be judged: look closer.
                if failures == _MOST_TRIALS or (failures >= 2 and -size * slope < error):
                    if failures == _MOST_TRIALS:
                        directions.forget()
                    self.max_sweeps = min(2 * self.max_sweeps, _MOST_SWEEPS)
                    value = math.inf
                    size = 0.0
                    allowed = min(allowed, error) / 10
                continue
            # Inference whose error is as large as J gives no slope to go by: look again.
            if (
                cut.error > max(0.5 * min(value, cut.upper), allowed)
                and self.max_sweeps < _MOST_SWEEPS
            ):
                self.max_sweeps = min(2 * self.max_sweeps, _MOST_SWEEPS)
                continue
            objective.data.parts.send(LocalTerm.mark)
            # Hubs settle slowly, and an error well above what a step gains misleads the next one.
            if size > 0 and cut.error > 3 * max(-size * slope, 1e-4 * cut.upper):
                self.max_sweeps = min(int(1.5 * self.max_sweeps), _MOST_SWEEPS)
            elif size > 0 and not failures:
                self.max_sweeps = max(int(0.8 * self.max_sweeps), _FIRST_SWEEPS)
            slope = directions.accept(objective, v, size > 0)
            value, error = cut.upper, cut.error
            failures = 0
            if not slope < 0:
                return
            # J is never negative, which caps a useful step.
            size = min(1.0, 2 * value / -slope)
            allowed = min(allowed, -0.1 * size * slope)
