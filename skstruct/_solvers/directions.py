"""The directions of L-BFGS on a smooth objective, in the inner product of the weights."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from skstruct._compiled.algebra.vectors import combine
from skstruct._model.data_term import LocalTerm
from skstruct._model.objective import Objective
from skstruct._model.weights.blocks import Weights
from skstruct._solvers.preconditioners import Preconditioner, choose_preconditioner


def two_loops(
    out: np.ndarray,
    pairs: Sequence[tuple[np.ndarray, np.ndarray, float]],
    dot: Callable[[np.ndarray, np.ndarray], float],
    precondition: Callable[[np.ndarray], object],
    scale: float = 1.0,
) -> None:
    """Apply the inverse Hessian of some steps, changes of gradient and their products, in place."""
    amounts = []
    for step, change, product in reversed(pairs):
        amounts.append(dot(step, out) / product)
        combine(out, 1.0, out, -amounts[-1], change)
    precondition(out)
    for step, change, product in pairs:
        combine(out, scale, out, amounts.pop() - scale * dot(change, out) / product, step)
        scale = 1.0


class _Curvature:
    """The inverse Hessian that the last few steps and changes of gradient imply."""

    def __init__(self, weights: Weights, precondition: Preconditioner, length: int):
        self.weights = weights
        self.precondition = precondition
        self.length = length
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
        """Set out = −H⁻¹ gradient."""
        np.negative(gradient, out=out)
        two_loops(out, self.pairs, self.weights.dot, self.precondition, self.scale)


class Directions(Protocol):
    """A point, and a direction from it. ``v`` is the dual vector of the last trial."""

    def begin(self, start: np.ndarray | None) -> None:
        """Stand at some weights, keeping what is known of the curvature."""

    def forget(self) -> None:
        """Drop what was learned of the curvature."""

    def trial(self, size: float) -> np.ndarray:
        """Return the weights a step away."""

    def is_rising(self, v: np.ndarray) -> bool:
        """Whether J rises at the trial, on the way from the point."""

    def accept(self, objective: Objective, v: np.ndarray, has_moved: bool) -> float:
        """Go to the trial, choose a direction, and return the slope along it."""


class SmoothDirections:
    def __init__(self, objective: Objective, follows_marginals: bool) -> None:
        self.weights = weights = objective.weights
        self.penalty = objective.penalty
        length = 20 if weights.size < 2e5 else 6
        objective.data.require_memory("L-BFGS", 2 * length + 8, LocalTerm.inference_size)
        self.preconditioner = choose_preconditioner(objective.data, follows_marginals)
        self.curvature = _Curvature(weights, self.preconditioner, length)
        self.w, self.next, self.gradient, self.direction = (weights.zeros() for _ in range(4))

    def begin(self, start: np.ndarray | None) -> None:
        self.w[...] = 0.0 if start is None else start

    def forget(self) -> None:
        self.curvature.forget()

    def trial(self, size: float) -> np.ndarray:
        combine(self.next, 1.0, self.w, size, self.direction)
        return self.penalty.clip(self.next)

    def is_rising(self, v: np.ndarray) -> bool:
        combine(v, 1.0, self.next, -1.0, v)
        way = self.next - self.w if len(self.penalty.signed) else self.direction
        is_rising = self.weights.dot(v, way) > 0
        combine(v, 1.0, self.next, -1.0, v)
        return is_rising

    def accept(self, objective: Objective, v: np.ndarray, has_moved: bool) -> float:
        self.preconditioner.follow(objective.data)
        stuck = self.penalty.stuck(self.next, v)
        combine(v, 1.0, self.next, -1.0, v)
        v[stuck] = self.gradient[stuck] = 0.0
        if has_moved:
            step, change = self.curvature.spare_pair()
            combine(step, 1.0, self.next, -1.0, self.w)
            combine(change, 1.0, v, -1.0, self.gradient)
            self.curvature.add(step, change, self.direction)
        self.w, self.next = self.next, self.w
        self.gradient[...] = v
        self.curvature.descend(self.gradient, self.direction)
        self.direction[stuck] = self.direction[self.penalty.stuck(self.w, self.direction)] = 0.0
        return self.weights.dot(self.gradient, self.direction)
