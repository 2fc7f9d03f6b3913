"""Quasi-Newton descent on an entropy objective, whose inference may be inexact."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.vectors import combine
from skstruct._model.hessian import DoubtfulNodes
from skstruct._model.objective import Cut, Objective
from skstruct._model.weights.base import Preconditioner, Weights

_FIRST_SWEEPS, _MOST_SWEEPS = 10, 1000  # of one inference on cycles; the next goes on from there
_MOST_TRIALS = 30


class _Curvature:
    """The inverse Hessian that the last few steps and changes of gradient imply."""

    def __init__(self, weights: Weights, precondition: Preconditioner, length: int):
        self.weights, self.precondition, self.length = weights, precondition, length
        self.pairs: deque[tuple[np.ndarray, np.ndarray, float]] = deque()
        self.scale = 1.0

    def forget(self) -> None:
        self.pairs.clear()
        self.scale = 1.0

    def spare_pair(self) -> tuple[np.ndarray, np.ndarray]:
        if len(self.pairs) < self.length:
            return self.weights.zeros(), self.weights.zeros()
        return self.pairs.popleft()[:2]

    def add(self, step: np.ndarray, change: np.ndarray, scratch: np.ndarray) -> None:
        dot = self.weights.dot
        # J is 1-strongly convex, so anything flatter is the noise of inexact inference.
        if (product := dot(step, change)) > 0.5 * dot(step, step):
            self.pairs.append((step, change, product))
            scratch[...] = change
            self.precondition(scratch)
            self.scale = product / max(dot(change, scratch), 1e-300)

    def descend(self, gradient: np.ndarray, out: np.ndarray) -> None:
        """out = −H⁻¹ gradient, by the two-loop recursion."""
        dot, amounts = self.weights.dot, []
        np.negative(gradient, out=out)
        for step, change, product in reversed(self.pairs):
            amounts.append(dot(step, out) / product)
            combine(out, 1.0, out, -amounts[-1], change)
        self.precondition(out)
        scale = self.scale
        for step, change, product in self.pairs:
            combine(out, scale, out, amounts.pop() - scale * dot(change, out) / product, step)
            scale = 1.0


class Trial(NamedTuple):
    """One pass of inference. The arrays are overwritten by the next."""

    w: np.ndarray
    dual_weights: np.ndarray  # w(μ)
    cut: Cut


class Descent:
    """L-BFGS in the inner product of the weights."""

    def __init__(self, objective: Objective, follows_marginals: bool) -> None:
        weights = objective.weights
        length = 20 if weights.size < 2e5 else 6
        objective.require_memory("L-BFGS", 2 * length + 8, objective.oracle.n_numbers())
        self.hessian = (
            DoubtfulNodes(objective) if follows_marginals and weights.has_design else None
        )
        precondition = self.hessian or weights.preconditioner(
            objective.node_weight / objective.kappa
        )
        self.curvature = _Curvature(weights, precondition, length)
        self.max_sweeps = _FIRST_SWEEPS

    def trials(
        self, objective: Objective, start: np.ndarray | None, allowed: float
    ) -> Iterator[Trial]:
        """Go on until no descent is left. ``allowed`` is the first error of inference in J."""
        weights, dot, curvature = objective.weights, objective.weights.dot, self.curvature
        w, trial, gradient, trial_gradient, direction = (weights.zeros() for _ in range(5))
        if start is not None:
            w[...] = start
        curvature.forget()
        value, slope, size, failures, error = math.inf, 0.0, 0.0, 0, 0.0
        while True:
            combine(trial, 1.0, w, size, direction)
            cut = objective.cut(trial, trial_gradient, objective.accuracy(allowed, self.max_sweeps))
            yield Trial(trial, trial_gradient, cut)
            combine(trial_gradient, 1.0, trial, -1.0, trial_gradient)
            rise = cut.upper - value - size * slope
            # By convexity, a slope that is still negative shows a decrease that rounding hides.
            if not cut.upper <= value + 1e-4 * size * slope and dot(trial_gradient, direction) > 0:
                failures += 1
                # A step too far leaves messages that take many sweeps to forget it.
                objective.oracle.go_back()
                size *= min(max(-0.5 * size * slope / rise, 0.01), 0.5) if rise > 0 else 0.1
                # A step that promises less than inference's error cannot be judged: look closer.
                if failures == _MOST_TRIALS or (failures >= 2 and -size * slope < error):
                    if failures == _MOST_TRIALS:
                        curvature.forget()
                    self.max_sweeps = min(2 * self.max_sweeps, _MOST_SWEEPS)
                    value, size, allowed = math.inf, 0.0, min(allowed, error) / 10
                continue
            objective.oracle.mark()
            if size > 0 and not failures:
                self.max_sweeps = max(int(0.8 * self.max_sweeps), _FIRST_SWEEPS)
            if self.hessian is not None:
                self.hessian.follow(objective)
            if size > 0:
                step, change = curvature.spare_pair()
                combine(step, 1.0, trial, -1.0, w)
                combine(change, 1.0, trial_gradient, -1.0, gradient)
                curvature.add(step, change, direction)
            w, trial, gradient, trial_gradient = trial, w, trial_gradient, gradient
            curvature.descend(gradient, direction)
            value, slope, failures, error = cut.upper, dot(gradient, direction), 0, cut.error
            if not slope < 0:
                return
            # J is never negative, which caps a useful step.
            size = min(1.0, 2 * value / -slope)
            allowed = min(allowed, -0.1 * size * slope)
