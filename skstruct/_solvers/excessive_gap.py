"""The excessive gap technique with an entropy prox-function (Zhang, Saha and Vishwanathan)."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.vectors import combine
from skstruct._model.objective import Objective
from skstruct._solvers.base import Solver, Step
from skstruct._solvers.descent import Descent
from skstruct._solvers.mixture import new_mixture
from skstruct._solvers.smoothing import (
    largest_entropy,
    lipschitz,
    maxima,
    smoother_size,
    uniform_weights,
)
from skstruct.inference._oracles.abilities import Omega

_MOST_SWEEPS = 12  # of one inference on cycles; the next goes on from there
_PATIENCE, _LONGEST_WAIT = 100, 600  # passes
_RESTART, _COOLING = 0.1, 0.6  # the first temperature of the long steps, and its ratio to the next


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

    @property
    def has_excessive_gap(self) -> bool:
        return self.smoothed <= self.dual


class _Run:
    def __init__(self, objective: Objective, max_iter: int) -> None:
        self.objective, self.weights, self.max_iter = objective, objective.weights, max_iter
        self.parts = objective.data.parts
        self.entropy = self.parts.total(largest_entropy)

    def blend(self, old: np.ndarray, new: np.ndarray, tau: float) -> np.ndarray:
        out = self.weights.zeros()
        combine(out, 1 - tau, old, tau, new)
        return out

    def mix(self, old: Mix, new: Mix, tau: float) -> Mix:
        return Mix(self.blend(old.weights, new.weights, tau), (1 - tau) * old.loss + tau * new.loss)

    def move_to(self, w: np.ndarray, temperature: float, alpha: Mix | None, tau: float) -> Iterate:
        """One sum-product pass at w, of whose marginals a share τ goes into α."""
        objective, smoothing = self.objective, temperature * self.entropy
        accuracy, vector = (
            objective.accuracy(0.1 * tau * smoothing, _MOST_SWEEPS),
            self.weights.zeros(),
        )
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

    def upper(self, w: np.ndarray) -> float:
        return self.objective.upper(w, self.parts.total(maxima, w))


def _notes(smoothed: float, temperature: float, upper: float, dual: float) -> dict[str, float]:
    return {
        "smoothed_objective": smoothed,
        "temperature": temperature,
        "current_objective": upper,
        "current_dual_objective": dual,
    }


def _is_crawling(passes: int, upper: float, lower: float, is_high_dimensional: bool) -> bool:
    """Whether a gap that falls as 1/k² would take too long to reach one percent.

    Wide features suit the paper's update, and long steps loss_term less on them.
    """
    wait = _LONGEST_WAIT * (5 if is_high_dimensional else 1)
    patience = _PATIENCE if is_high_dimensional or lower > 0 else _PATIENCE // 2
    return passes >= patience and (upper - lower) * passes**2 > 0.01 * lower * wait**2


class AdaptiveGap(Solver):
    """Takes the longest steps that keep J_T(w) ≤ D(α). An iteration is one sum-product pass.

    The paper's update is a gradient step, so large features or a large C make τ tiny. It then gives
    way to long steps: T falls by a fixed ratio, and quasi-Newton passes restore the condition.
    """

    name, default_max_iter = "excessive gap", 10_000
    omegas = (Omega.NONE,)
    takes_long_steps = True
    _last: tuple[float, Iterate, float] | None = None  # C, the iterate and τ
    _restored: tuple[np.ndarray, float] | None = None  # w and T of the last long step

    def _first_temperature(self, run: _Run) -> float:
        return 1.0

    def _starts(self, run: _Run) -> Iterator[Iterate]:
        """Ever warmer starts: near the last fit's end if there is one, then from uniform α."""
        if self._last is not None:
            C, last, _ = self._last
            ratio = run.objective.C / C
            alpha = Mix(last.alpha.weights * min(ratio, 1), last.alpha.loss * min(ratio, 1))
            for power in range(8):
                yield run.move_to(last.w, last.temperature * 2**power, alpha, 0.0)
            self._last = None
        w, temperature = (
            run.objective.penalty.clip(run.parts.total(uniform_weights)),
            self._first_temperature(run),
        )
        for power in itertools.count():
            yield run.move_to(w, temperature * 4.0 ** min(power, 200), None, 1.0)

    def _advance(self, run: _Run, at: Iterate, tau: float, k: int) -> tuple[Iterate, float]:
        trial = run.step(at, tau)
        return (trial, min(1.1 * tau, 0.5)) if trial.has_excessive_gap else (at, tau / 2)

    def _short_steps(self, run: _Run) -> Iterator[Step]:
        for passes, at in enumerate(self._starts(run), 1):
            if at.has_excessive_gap or passes == run.max_iter:
                break
        tau = 0.5 if self._last is None else self._last[2]
        best, lower, upper = math.inf, 0.0, run.upper(at.w)
        for k in itertools.count(1):
            self._last = (run.objective.C, at, tau)
            best, lower = min(best, upper), max(lower, at.dual)
            yield Step(
                passes, at.w, upper, at.dual, _notes(at.smoothed, at.temperature, upper, at.dual)
            )
            if (
                self.takes_long_steps
                and not self._restored
                and _is_crawling(
                    passes,
                    best,
                    lower,
                    (run.parts.local is not None and run.parts.local.nodes.is_high_dimensional),
                )
            ):
                self._restored = (run.weights.zeros(), _RESTART)
            if self._restored or tau < 1e-12 or at.temperature < 1e-100:
                return
            before, (at, tau), passes = at, self._advance(run, at, tau, k), passes + 1
            upper = upper if at is before else run.upper(at.w)

    def _long_steps(
        self, run: _Run, last: Step, w: np.ndarray, temperature: float
    ) -> Iterator[Step]:
        """Each pass may improve the bounds, but the notes stay with the last excessive gap."""
        objective, passes, notes = run.objective, last.iteration, last.notes
        descent = Descent(
            objective.with_data(objective.data.smoothed(temperature)), follows_marginals=True
        )
        alpha, before, allowed = new_mixture(objective.penalty), None, 1e-2 * objective.total_weight
        while temperature > 1e-14:
            smooth, mixture = (
                objective.with_data(objective.data.smoothed(temperature)),
                new_mixture(objective.penalty),
            )
            least = math.inf
            descent.directions.forget()
            for trial, dual_weights, cut in descent.trials(smooth, w.copy(), allowed):
                passes, upper, dual = (
                    passes + 1,
                    run.upper(trial),
                    alpha.add(dual_weights, cut.loss),
                )
                smooth_dual, smoothed = (
                    mixture.add(dual_weights, cut.loss_term),
                    cut.upper - temperature * run.entropy,
                )
                if cut.upper < least:
                    least, w[...], own_upper = cut.upper, trial, upper
                if smoothed <= dual and least == cut.upper:
                    notes, self._restored = (
                        _notes(smoothed, temperature, upper, dual),
                        (w.copy(), temperature),
                    )
                yield Step(passes, trial, upper, dual, notes)
                # Cool once most of the gap is the smoothing's, and the condition holds.
                is_restored = least - temperature * run.entropy <= dual
                if is_restored and least - smooth_dual < 0.3 * (own_upper - dual):
                    break
            # Near T = 0, the best w is linear in T.
            before, w = w, w.copy() if before is None else run.blend(before, w, 1 + _COOLING)
            temperature, allowed = _COOLING * temperature, 0.01 * abs(own_upper - dual)

    def _all_steps(self, run: _Run) -> Iterator[Step]:
        for step in self._short_steps(run):
            yield step
        if self._restored is not None:
            w, temperature = self._restored
            yield from self._long_steps(run, step, w, temperature)

    def steps(
        self, objective: Objective, start: np.ndarray | None, tol: float, max_iter: int
    ) -> Iterator[Step]:
        objective.data.require_memory("the excessive gap technique", 7, smoother_size)
        for step in self._all_steps(_Run(objective, max_iter)):
            yield step
            if step.iteration == max_iter:
                return


class TheoryGap(AdaptiveGap):
    """The paper's τ = 2 / (k + 3), from a temperature that guarantees the excessive gap."""

    takes_long_steps = False

    def _first_temperature(self, run: _Run) -> float:
        return run.parts.total(lipschitz) or 1.0

    def _starts(self, run: _Run) -> Iterator[Iterate]:
        self._last = None
        return super()._starts(run)

    def _advance(self, run: _Run, at: Iterate, tau: float, k: int) -> tuple[Iterate, float]:
        return run.step(at, 2 / (k + 3)), tau
