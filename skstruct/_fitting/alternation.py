"""The concave-convex loop: complete the truth under the weights, then fit the weights to it.

Any completion gives a convex objective that lies above the latent one. So the upper bound of an
inner fit bounds that too, and its lower bound is that of the inner problem alone.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterable

import numpy as np

from skstruct._data.labelled import Labelled
from skstruct._fitting.driver import FitResult, describe_fit
from skstruct._fitting.spec import ModelSpec
from skstruct._model.completion import truth_shift, within_classes
from skstruct._model.training import LocalData
from skstruct._solvers.loop import Effort, Fit, minimize, relative_gap
from skstruct._utils.threads import Threads

_ROUGH = 0.1  # the widest gap of an inner fit
_GAP_PER_FALL = 3.0
_HISTORY = ("iteration", "time", "objective", "inner_dual_objective", "inner_n_iter")


class LatentProblem:
    """Graphs whose labels are states. Each known node has some state of its class, and others −1.

    ``class_of_state`` is (n_states,), and ``began`` is when the fit's clock started.
    """

    def __init__(
        self, spec: ModelSpec, data: Labelled, class_of_state: np.ndarray, began: float
    ) -> None:
        self.spec = spec
        self.data = data
        self.class_of_state = class_of_state
        self.began = began
        self.training = spec.prepare(data)

    def fit_to_known(self, states: np.ndarray, threads: Threads) -> np.ndarray:
        """Return the weights of a rough fit to those of the (n_nodes,) states that are not −1."""
        spec, known = self.spec, states >= 0
        labelled = self.data._replace(batch=self.data.batch.keep_nodes(known), labels=states[known])
        part = LocalData(labelled, spec.criterion, spec.form)
        objective = spec.objective(part, threads)
        effort = Effort(max(spec.effort.tol, _ROUGH), spec.effort.max_iter)
        fit = minimize(spec.solvers(objective), objective, effort, self.began)
        return self.training.features.embed(part.features, fit.weights, np.flatnonzero(known))


class Alternation:
    """Its objective never rises: an inner fit starts from the weights and the bound of the last."""

    fit: Fit

    def __init__(self, problem: LatentProblem, states: np.ndarray, threads: Threads) -> None:
        """Take a first, rough round from (n_nodes,) states. A model fills in those that are −1."""
        self.problem = problem
        self.tol = problem.spec.effort.tol
        self.rounds: list[tuple[float, ...]] = []
        self.fall = 1.0  # of the objective in the last round, as a share of it
        w = None if states.min() >= 0 else problem.fit_to_known(states, threads)
        objective = problem.spec.objective(problem.training, threads)
        self.solvers = problem.spec.solvers(objective)
        loss = problem.training.loss
        loss = loss._replace(truth=np.where(states < 0, loss.truth, states))
        self.objective = objective.with_data(objective.local.with_loss(loss))
        known = within_classes(loss, problem.class_of_state, problem.data.labels < 0)
        self.completions = problem.spec.criterion.completions(self.objective.local, known)
        if w is not None:
            allowed = 1e-3 * objective.total_weight
            self.objective, _ = self.completions.improve(self.objective, w, allowed)
        self._solve(max(self.tol, _ROUGH), w, math.inf)

    def _solve(self, tol: float, start: np.ndarray | None, upper: float) -> None:
        began = self.problem.began
        effort = Effort(tol, self.problem.spec.effort.max_iter)
        self.fit = fit = minimize(self.solvers, self.objective, effort, began, start, upper)
        self.solvers = self.solvers[self.solvers.index(fit.solver) :]
        seconds = time.perf_counter() - began
        self.rounds.append((len(self.rounds) + 1, seconds, fit.upper, fit.lower, fit.n_iter))

    def step(self, is_last: bool) -> bool:
        """Take a round, the more exactly the less the last one gained; True if that is the end."""
        before, tol = self.objective, self.tol
        w, upper = self.fit.weights, self.fit.upper
        unit = before.penalty.unit
        self.objective, fall = self.completions.improve(before, w, 0.1 * tol * upper / unit)
        self.solvers[0].resume(truth_shift(before.local, self.objective.local))
        wanted = max(min(_GAP_PER_FALL * self.fall, _ROUGH), tol)
        if is_last or self.fall <= tol:
            wanted = tol
        self._solve(wanted, w, max(upper - unit * fall, 0.0))
        self.fall = relative_gap(upper, self.fit.upper, self.fit.negligible)
        is_settled = unit * fall <= max(tol * upper, self.fit.negligible)
        return wanted <= tol and is_settled and self.fall <= 2 * tol


def as_history(rounds: list[tuple[float, ...]]) -> dict[str, np.ndarray]:
    """Lay out each round's number, time, two bounds and iterations as ``history_`` has them."""
    return {key: np.array(values) for key, values in zip(_HISTORY, zip(*rounds))}


def alternate(
    problem: LatentProblem, starts: Iterable[np.ndarray], max_rounds: int
) -> tuple[FitResult, dict[str, np.ndarray], bool]:
    """Go on from the best of some first states.

    Returns the last round's fit, the history of the rounds, and whether they came to an end.
    """
    from tqdm.auto import tqdm

    spec, is_done = problem.spec, False
    with Threads(spec.n_jobs) as threads, tqdm(disable=not spec.effort.verbose) as bar:
        loops = (Alternation(problem, states, threads) for states in starts)
        loop = min(loops, key=lambda loop: loop.fit.upper)
        for count in range(2, max_rounds + 1):
            is_done = loop.step(count == max_rounds)
            bar.set_postfix_str(f"J={loop.fit.upper:.6g}", False)
            bar.update()
            if is_done:
                break
        labelled_share = float(np.mean(problem.data.labels >= 0))
        result = describe_fit(spec, loop.objective, loop.fit, labelled_share)
    return result, as_history(loop.rounds), is_done
