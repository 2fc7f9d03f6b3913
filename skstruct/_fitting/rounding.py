"""Minimise under a rounded kernel, and take the bounds from the exact one."""

from __future__ import annotations

import time
from typing import cast

import numpy as np

from skstruct._model.data_term import LocalTerm
from skstruct._model.objective import Objective
from skstruct._model.weights.kernel import KernelBlock
from skstruct._solvers.base import Solver
from skstruct._solvers.loop import Effort, Fit, check_bounds, minimize

# Each run under the rounded kernel aims at a share of tol, and leaves the rest to the rounding.
_AIMS = (0.95, 0.8, 0.6)
_UPPER_KEYS = {"objective", "current_objective"}
_LOWER_KEYS = {"dual_objective", "current_dual_objective", "smoothed_objective"}
_MOST_SWEEPS = 200  # of inference on forests, where κ > 0


def _largest_rise(term: LocalTerm, rounded: np.ndarray, exact: np.ndarray) -> float:
    """Bound how much the weighted slacks can differ between two vectors with the same tables.

    A node gains at most the greatest change of a unary, less that of its true label.
    """
    block = cast(KernelBlock, term.weights.nodes)
    change = (block.unary(exact) - block.unary(rounded))[:, : block.n_labels]
    rise = change.max(axis=1) - change[np.arange(len(change)), term.truth.loss.truth]
    return float(term.workspace.node_weight @ rise)


def _certify(fit: Fit, objective: Objective, tol: float, began: float) -> Fit:
    """Replace the estimates of a fit by true bounds, with one pass over the exact kernel.

    That pass also clears the rounding from the solver's state. In the history, no estimate is left
    tighter than the true bounds, so that every row holds the optimum.
    """
    term, dot = objective.local, objective.weights.nodes.dot
    w = fit.weights.copy()
    v = fit.dual_vector if fit.dual_vector.size else objective.weights.zeros()
    estimated_norm = dot(v, v)
    term.nodes.restore([w, v, *fit.solver.vectors()])
    lower = max(fit.lower + (estimated_norm - dot(v, v)) / 2, 0.0)
    upper = fit.upper + (dot(w, w) - dot(fit.weights, fit.weights)) / 2
    upper += _largest_rise(term, fit.weights, w)
    if term.summary.is_forest:  # where inference is cheap, and tighter
        accuracy = objective.accuracy(0.01 * tol * upper, _MOST_SWEEPS)
        upper = min(upper, objective.upper(w, term.largest_score(w, accuracy)))
    check_bounds(upper, lower)
    history = dict(fit.history)
    for key in history.keys() & _UPPER_KEYS:
        history[key] = np.maximum(history[key], upper)
    for key in history.keys() & _LOWER_KEYS:
        history[key] = np.minimum(history[key], lower)
    history["objective"][-1], history["dual_objective"][-1] = upper, lower
    history["time"][-1] = time.perf_counter() - began
    return fit._replace(weights=w, upper=upper, lower=lower, history=history, dual_vector=v)


def _joined(first: Fit, second: Fit) -> Fit:
    """Return the better bounds of two fits, of which the second went on from the first."""
    above = min(first, second, key=lambda fit: fit.upper)
    below = max(first, second, key=lambda fit: fit.lower)
    later = second.history | {
        "iteration": first.n_iter + second.history["iteration"],
        "objective": np.minimum(first.upper, second.history["objective"]),
        "dual_objective": np.maximum(first.lower, second.history["dual_objective"]),
    }
    return second._replace(
        weights=above.weights,
        upper=above.upper,
        lower=below.lower,
        dual_vector=below.dual_vector,
        n_iter=first.n_iter + second.n_iter,
        history={key: np.append(first.history[key], later[key]) for key in later},
    )


def minimize_with_rounding(
    solvers: list[Solver],
    objective: Objective,
    effort: Effort,
    began: float,
    start: np.ndarray | None,
) -> Fit:
    """Do as ``minimize`` does, through a rounded kernel if the data term offers one.

    If the exact kernel leaves the gap open, the solver goes on from its cleared state, so that only
    its further steps are rounded. If that fails twice, it goes on under the exact kernel.
    """
    term = objective.data.rounded(effort.tol)
    if term is None:
        return minimize(solvers, objective, effort, began, start)
    rounded = objective.with_data(term)
    most = effort.max_iter or solvers[-1].default_max_iter
    fit: Fit | None = None
    # Rounding could keep a solver from converging, so it never gets all of a default budget.
    allowance = effort.max_iter or most // 2
    for aim in _AIMS:
        rough = effort._replace(tol=aim * effort.tol, max_iter=allowance)
        found = minimize(solvers, rounded, rough, began, start, is_estimate=True)
        has_arrived = found.gap <= rough.tol
        rounded.local.nodes.release()  # the exact pass needs the room
        found = _certify(found, objective, effort.tol, began)
        fit = found if fit is None else _joined(fit, found)
        if fit.gap <= effort.tol or fit.n_iter >= most:
            return fit._replace(was_cut_short=fit.n_iter >= most)
        solvers, start = solvers[solvers.index(fit.solver) :], fit.weights
        effort = effort._replace(max_iter=most - fit.n_iter)
        allowance = min(most - fit.n_iter, fit.n_iter + 20)
        if not has_arrived:
            break
    assert fit is not None
    return _joined(fit, minimize(solvers, objective, effort, began, start))
