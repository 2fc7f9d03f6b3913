"""The excessive gap technique as the paper has it, with only the objective smoothed."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.vectors import combine
from skstruct._model.objective import Objective
from skstruct._solvers.base import Solver, Step
from skstruct._solvers.excessive_gap.notes import gap_notes
from skstruct._solvers.excessive_gap.smoothing import (
    largest_entropy,
    lipschitz,
    maxima,
    smoother_size,
    uniform_weights,
)
from skstruct.inference._oracles.abilities import Omega

_MOST_SWEEPS = 12  # of one inference on cycles; the next goes on from there


class Mix(NamedTuple):
    """All that is needed of some marginals α: w(α) and C Σ s_g ℓ(α)."""

    weights: np.ndarray
    loss: float


class Iterate(NamedTuple):
    w: np.ndarray
    temperature: float
    gibbs: Mix  # μ_T(w)
    smoothed: float  # J_T(w)
    alpha: Mix
    dual: float  # D(α)


class _Run:
    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.weights = objective.weights
        self.entropy = objective.data.parts.total(largest_entropy)

    def blend(self, old: np.ndarray, new: np.ndarray, tau: float) -> np.ndarray:
        out = self.weights.zeros()
        combine(out, 1 - tau, old, tau, new)
        return out

    def mix(self, old: Mix, new: Mix, tau: float) -> Mix:
        return Mix(self.blend(old.weights, new.weights, tau), (1 - tau) * old.loss + tau * new.loss)

    def move_to(self, w: np.ndarray, temperature: float, alpha: Mix | None, tau: float) -> Iterate:
        """Run one sum-product pass at w, of whose marginals a share τ goes into α."""
        objective = self.objective
        smoothing = temperature * self.entropy
        accuracy = objective.accuracy(0.1 * tau * smoothing, _MOST_SWEEPS)
        vector = self.weights.zeros()
        _, inference, loss = objective.data.smoothed(temperature).infer(w, vector, accuracy)
        gibbs = Mix(vector, loss)
        alpha = gibbs if alpha is None else self.mix(alpha, gibbs, tau)
        smoothed = objective.upper(w, inference) - smoothing
        return Iterate(w, temperature, gibbs, smoothed, alpha, objective.lower(*alpha))

    def step(self, at: Iterate, tau: float) -> Iterate:
        """The Bregman projection of the paper's update is μ_T′(w′), so one pass serves."""
        aim = self.objective.penalty.clip(self.mix(at.alpha, at.gibbs, tau).weights)
        w = self.blend(at.w, aim, tau)
        return self.move_to(w, (1 - tau) * at.temperature, at.alpha, tau)


class TheoryGap(Solver):
    """Takes τ = 2 / (k + 3), from a temperature that guarantees J_T(w) ≤ D(α)."""

    name, default_max_iter = "excessive gap", 10_000
    omegas = (Omega.NONE,)

    def steps(
        self, objective: Objective, start: np.ndarray | None, tol: float, max_iter: int
    ) -> Iterator[Step]:
        objective.data.require_memory("the excessive gap technique", 7, smoother_size)
        run, parts = _Run(objective), objective.data.parts
        w = objective.penalty.clip(parts.total(uniform_weights))
        temperature = parts.total(lipschitz) or 1.0
        # On cycles, inexact inference may need a warmer start.
        for passes in range(1, max_iter + 1):
            at = run.move_to(w, temperature * 4.0 ** min(passes - 1, 200), None, 1.0)
            if at.smoothed <= at.dual:
                break
        for k in itertools.count(1):
            upper = objective.upper(at.w, parts.total(maxima, at.w))
            notes = gap_notes(upper, at.dual, at.dual - at.smoothed, at.temperature)
            yield Step(passes, at.w, upper, at.dual, at.alpha.weights, notes)
            if passes == max_iter:
                return
            at = run.step(at, 2 / (k + 3))
            passes += 1
