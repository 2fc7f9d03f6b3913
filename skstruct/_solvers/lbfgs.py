"""L-BFGS for the entropy objectives, in the inner product of the weights."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from skstruct._compiled.algebra.vectors import combine
from skstruct._model.objective import Objective
from skstruct._model.weights.base import Preconditioner, Weights
from skstruct._solvers.base import Solver, Step
from skstruct._solvers.mixture import Mixture
from skstruct.inference._oracles.abilities import Omega

_MOST_SWEEPS = 200  # of one inference on cycles; the next goes on from there
_MOST_TRIALS = 30


class _Curvature:
    """The inverse Hessian that the last few steps and changes of gradient imply."""

    def __init__(self, weights: Weights, precondition: Preconditioner, length: int):
        self.weights, self.precondition, self.length = weights, precondition, length
        self.pairs: deque[tuple[np.ndarray, np.ndarray, float]] = deque()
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


class Lbfgs(Solver):
    """For sum-product inference at κ > 0. An iteration is one pass of inference."""

    name, default_max_iter = "lbfgs", 5000
    omegas = (Omega.ENTROPY,)

    def steps(self, objective: Objective, tol: float, max_iter: int) -> Iterator[Step]:
        weights, dot = objective.weights, objective.weights.dot
        length = 20 if weights.size < 2e5 else 6
        objective.require_memory("L-BFGS", 2 * length + 7)
        precondition = weights.preconditioner(objective.node_weight / objective.kappa)
        curvature, mixture = _Curvature(weights, precondition, length), Mixture(weights)
        w, trial, gradient, trial_gradient, direction = (weights.zeros() for _ in range(5))
        if self.start is not None:
            w[...] = self.start
        value, slope, size, trials = math.inf, 0.0, 0.0, 0
        allowed = 1e-6 * objective.total_weight
        for iteration in range(1, max_iter + 1):
            combine(trial, 1.0, w, size, direction)
            accuracy = objective.accuracy(allowed, _MOST_SWEEPS)
            trial_value, gain = objective.cut(trial, trial_gradient, accuracy)
            yield Step(iteration, trial, trial_value, mixture.add(trial_gradient, gain))
            combine(trial_gradient, 1.0, trial, -1.0, trial_gradient)
            rise = trial_value - value - size * slope
            # By convexity, a slope that is still negative shows a decrease that rounding hides.
            if (
                not trial_value <= value + 1e-4 * size * slope
                and dot(trial_gradient, direction) > 0
            ):
                trials += 1
                size *= min(max(-0.5 * size * slope / rise, 0.01), 0.5) if rise > 0 else 0.1
                if trials == _MOST_TRIALS:
                    curvature.pairs.clear()
                    value, size, allowed = math.inf, 0.0, allowed / 100
                continue
            if size > 0:
                step, change = curvature.spare_pair()
                combine(step, 1.0, trial, -1.0, w)
                combine(change, 1.0, trial_gradient, -1.0, gradient)
                curvature.add(step, change, direction)
            w, trial, gradient, trial_gradient = trial, w, trial_gradient, gradient
            curvature.descend(gradient, direction)
            value, slope, trials = trial_value, dot(gradient, direction), 0
            if not slope < 0:
                return
            # J is never negative, which caps a useful step.
            size = min(1.0, 2 * value / -slope)
            allowed = min(allowed, -1e-3 * size * slope)
