"""The excessive gap technique with the entropy as prox-function, so that a step is sum-product.

Both sides of the Lagrangian L are smoothed, around centres w₀ and μ₀:

    J_T(w) = max_μ L(w, μ) − T · KL(μ, μ₀),  at μ_T(w)
    D_T(α) = min_w L(w, α) + (T/2) ‖w − w₀‖²_M,  at w_T(α)

A step of size a is the paper's update, with 1/T′ = 1/T + a and τ = a T′:

    w′ = (1 − τ) w + τ · w_T′((1 − τ) α + τ · μ_T(w)),    α′ = (1 − τ) α + τ · μ_T′(w′)

It is taken only if J_T′(w′) ≤ D_T′(α′). After each stage the centres move to w_T(α) and μ_T(w).
If the steps of all stages add up to B, then μ_T(w) is what sum-product gives at the temperature 1/B
and the mean of all the weights w_T, which are called responses.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.vectors import combine
from skstruct._model.data_term import LocalTerm
from skstruct._model.objective import Objective
from skstruct._solvers.base import Solver, Step
from skstruct._solvers.excessive_gap.metric import choose_metric
from skstruct._solvers.excessive_gap.notes import gap_notes
from skstruct._solvers.excessive_gap.smoothing import maxima, smoother_size
from skstruct._solvers.mixture import new_mixture
from skstruct._utils.blas import one_blas_thread
from skstruct.inference._oracles.abilities import Omega

_MOST_SWEEPS = 30  # of one inference on cycles; the next goes on from there
_SHORTEST_STAGE = 10  # passes
_FIRST_TOTAL = 0.1  # B before any step, with weights of 0
_WARM_TOTAL = 10.0  # the most B that is kept when C changes
_LARGEST_SCALE = 100.0  # of M. Without a limit, the rate of 1/k² would be lost.
_RECENCY = 3.0  # how much more a stage counts in the late mean than in the mean of all


class Gibbs(NamedTuple):
    """What sum-product found at some weights and the temperature 1 / total."""

    weights: np.ndarray
    total: float  # B
    vector: np.ndarray  # w(μ)
    loss: float  # C Σ s_g ℓ(μ)
    log_partition: float  # C Σ s_g log Z, with scores measured from the truth's


def _infer(
    objective: Objective, w: np.ndarray, total: float, out: np.ndarray, allowed: float
) -> Gibbs:
    """Run one pass, whose w(μ) goes to ``out``. On cycles, J may be off by ``allowed``."""
    accuracy = objective.accuracy(allowed, _MOST_SWEEPS)
    found = objective.data.smoothed(1 / total).infer(w, out, accuracy)
    return Gibbs(w, total, out, found.loss, total * objective.slack(w, found.upper))


def _state_size(term: LocalTerm) -> float:
    """Count the numbers of sum-product, and the copies of the marginals that give the metric."""
    return smoother_size(term) + 3 * term.structure.n_nodes * term.weights.width


class _Iterate:
    """The w and α of the current stage, and its centres. A trial has arrays of its own."""

    def __init__(self, objective: Objective, gibbs: Gibbs) -> None:
        self.objective = objective
        self.metric = choose_metric(objective.data)
        self.gibbs = gibbs  # μ_T(w)
        self.excess = 0.0  # D_T(α) − J_T(w)
        self.centre = gibbs.weights.copy()
        zeros = objective.weights.zeros
        self.w, self.trial_w = zeros(), zeros()
        self.offset, self.trial_offset = zeros(), zeros()  # w(α) − w₀
        self.trial_mean, self.trial_vector = zeros(), zeros()  # for the trial's ``Gibbs``
        self.scratch = zeros()

    def open_stage(self, passes: int, scale: float) -> None:
        """Begin at the centres, with T infinite, and with the metric multiplied by a scale."""
        with one_blas_thread():
            self.metric.follow(passes)
        self.scale = scale
        self.first_log_partition = self.gibbs.log_partition
        self.taken = 0.0  # 1/T
        self.loss = 0.0  # ℓ(α)
        self.centre_norm = self.objective.weights.dot(self.centre, self.centre)

    def _mix_in(self, vector: np.ndarray, tau: float) -> None:
        """Set the trial's offset to that of (1 − τ) α + τ μ, given w(μ)."""
        combine(self.trial_offset, 1 - tau, self.offset, tau, vector)
        combine(self.trial_offset, 1.0, self.trial_offset, -tau, self.centre)

    def _respond(self, offset: np.ndarray, temperature: float, out: np.ndarray) -> None:
        """Set out = w_T(α), given w(α) − w₀."""
        self.metric.solve(offset, self.scale * temperature, out)
        combine(out, 1.0, out, 1.0, self.centre)
        self.objective.penalty.clip(out)

    def _smoothed_dual(self, offset: np.ndarray, loss: float, temperature: float) -> float:
        """Return D_T(α), given w(α) − w₀ and ℓ(α)."""
        dot, penalty = self.objective.weights.dot, self.objective.penalty
        factor, move = self.scale * temperature, self.scratch
        self.metric.solve(offset, factor, move)
        value = loss - (self.centre_norm + dot(offset, move)) / 2 - dot(offset, self.centre)
        # M is diagonal where a weight keeps a sign, so each that is clipped adds its own square.
        signed = penalty.signed
        wrong = np.minimum((self.centre[signed] + move[signed]) * penalty.signs, 0.0)
        return value + float(wrong**2 @ (1 + factor * self.metric.diagonal[signed])) / 2

    def try_step(self, size: float, gap: float) -> bool:
        """Take a step if it keeps the excessive gap, which one pass of sum-product tells."""
        objective, gibbs, response = self.objective, self.gibbs, self.scratch
        taken, total = self.taken + size, gibbs.total + size
        tau, temperature = size / taken, 1 / taken
        self._mix_in(gibbs.vector, tau)
        self._respond(self.trial_offset, temperature, response)
        combine(self.trial_w, 1 - tau, self.w, tau, response)
        combine(self.trial_mean, gibbs.total / total, gibbs.weights, size / total, response)
        # An error of inference reaches J_T multiplied by B T.
        allowed = 0.01 * gap * taken / total
        trial = _infer(objective, self.trial_mean, total, self.trial_vector, allowed)
        smoothed = objective.penalty.value(self.trial_w)
        smoothed += temperature * (trial.log_partition - self.first_log_partition)
        loss = (1 - tau) * self.loss + tau * trial.loss
        self._mix_in(trial.vector, tau)
        excess = self._smoothed_dual(self.trial_offset, loss, temperature) - smoothed
        if not excess >= 0:
            return False
        self.w, self.trial_w = self.trial_w, self.w
        self.offset, self.trial_offset = self.trial_offset, self.offset
        self.trial_mean, self.trial_vector = gibbs.weights, gibbs.vector
        self.gibbs = trial
        self.taken = taken
        self.loss = loss
        self.excess = excess
        return True

    def close_stage(self) -> np.ndarray:
        """Move the centre to w_T(α). Returns w(α), which the next step overwrites."""
        combine(self.trial_offset, 1.0, self.offset, 1.0, self.centre)
        self._respond(self.offset, 1 / self.taken, self.scratch)
        self.centre, self.scratch = self.scratch, self.centre
        return self.trial_offset


class _StepSize:
    """It grows faster the longer no step has failed, and falls faster the more have in a row."""

    def __init__(self) -> None:
        self.value = 0.5
        self.streak = 0  # below 0 for failures

    def adapt(self, was_taken: bool) -> None:
        if was_taken:
            self.streak = max(self.streak, 0) + 1
            self.value *= 1 + min(0.002 * self.streak, 0.5)
        else:
            self.streak = min(self.streak, 0) - 1
            self.value *= 0.7**-self.streak


class _Scale:
    """The factor on M. A large one allows long steps, which the upper bound needs to cool.

    But it holds the weights back, and the lower bound waits for those. So it leans towards the
    bound that is still moving. It also grows with the passes, since M shrinks as nodes are decided.
    """

    def __init__(self) -> None:
        self.lean = 1.0
        self.bounds: deque[tuple[float, float]] = deque(maxlen=3)  # of the last stages

    def after(self, step: Step) -> float:
        upper = min(step.upper, self.bounds[-1][0]) if self.bounds else step.upper
        self.bounds.append((upper, step.lower))
        if len(self.bounds) == 3:
            fall, rise = self.bounds[0][0] - upper, step.lower - self.bounds[0][1]
            if fall > 2 * rise:
                self.lean = min(1.3 * self.lean, 4.0)
            elif rise > 2 * fall:
                self.lean = max(self.lean / 1.3, 0.3)
        return self.lean * min(1 + step.iteration / 14, _LARGEST_SCALE)


class _Means:
    """The means over the stages at which the bounds are taken.

    The rate is proved for the means of all responses and of all marginals. Early responses are far
    out, so a mean that leans on the late ones often gives a better upper bound.
    """

    def __init__(self, objective: Objective, gibbs: Gibbs) -> None:
        self.objective = objective
        self.late = gibbs.weights.copy()
        self.vector = objective.weights.zeros()  # w(α) for the mean of all marginals
        self.loss = self.total = 0.0
        self.mixture = new_mixture(objective.penalty)

    def add_stage(self, iterate: _Iterate, vector: np.ndarray) -> None:
        """Take in a stage that has ended, with its w(α)."""
        self.total += iterate.taken
        share = iterate.taken / self.total
        combine(self.vector, 1 - share, self.vector, share, vector)
        self.loss += share * (iterate.loss - self.loss)
        self.mixture.add(vector, iterate.loss)
        self.mixture.add(self.vector, self.loss)
        share = min(_RECENCY * iterate.taken / iterate.gibbs.total, 1.0)
        combine(self.late, 1 - share, self.late, share, iterate.w)

    def bounds(self, iterate: _Iterate, passes: int) -> Step:
        objective, gibbs = self.objective, iterate.gibbs
        lower = self.mixture.add(gibbs.vector, gibbs.loss)
        candidates = gibbs.weights, self.late
        uppers = [objective.upper(w, objective.data.parts.total(maxima, w)) for w in candidates]
        best = int(np.argmin(uppers))
        notes = gap_notes(uppers[best], lower, iterate.excess, 1 / gibbs.total)
        return Step(passes, candidates[best], uppers[best], lower, self.mixture.vector, notes)


class EntropyGap(Solver):
    """An iteration is one pass of sum-product, whether its step is taken or not."""

    name, default_max_iter = "excessive gap", 10_000
    omegas = (Omega.NONE,)
    _last: tuple[float, np.ndarray, float] | None = None  # C, the mean of the responses, and B

    def vectors(self) -> list[np.ndarray]:
        return [] if self._last is None else [self._last[1]]

    def _first_pass(self, objective: Objective) -> Gibbs:
        w, total = objective.weights.zeros(), _FIRST_TOTAL
        if self._last is not None:
            last_C, w[...], total = self._last
            if last_C != objective.C:
                total = min(total, _WARM_TOTAL)
        allowed = 1e-3 * objective.total_weight / total
        return _infer(objective, w, total, objective.weights.zeros(), allowed)

    def steps(
        self, objective: Objective, start: np.ndarray | None, tol: float, max_iter: int
    ) -> Iterator[Step]:
        objective.data.require_memory("the excessive gap technique", 16, _state_size)
        iterate = _Iterate(objective, self._first_pass(objective))
        means = _Means(objective, iterate.gibbs)
        size, scale = _StepSize(), _Scale()
        passes = 1
        while True:
            self._last = objective.C, iterate.gibbs.weights, iterate.gibbs.total
            step = means.bounds(iterate, passes)
            yield step
            if passes == max_iter or size.value < 1e-100:
                return
            iterate.open_stage(passes, scale.after(step))
            length = min(max(_SHORTEST_STAGE, passes // 10), max_iter - passes)
            for _ in range(length):
                size.adapt(iterate.try_step(size.value, step.upper - step.lower))
            passes += length
            if iterate.taken:
                means.add_stage(iterate, iterate.close_stage())
