"""Say why a fit stopped short of its tolerance, from what it saw."""

from __future__ import annotations

import math

import numpy as np

from skstruct._model.objective import Objective
from skstruct._model.weights.design import column_squares
from skstruct._solvers.loop import Fit, iterations_to_go, relative_gap

_STIFF = 1e3


def _largest_feature(objective: Objective) -> str:
    batch = objective.weights.batch
    squares = column_squares(batch.features, np.full(batch.n_nodes, 1 / batch.n_nodes))
    column = int(squares.argmax())
    name = column if batch.feature_names is None else repr(batch.feature_names[column])
    return f"feature {name} is about {math.sqrt(squares[column]):.3g} in size"


def _cause(fit: Fit, objective: Objective, tol: float, gap: float) -> str:
    training, solver, weights = objective.training, fit.solver, objective.weights
    if gap < 1e-10 or tol == 0:
        return (
            "Rounding keeps the gap from closing further: raise tol."
            if gap < 1e-10
            else "With tol=0, every fit does."
        )
    to_go = iterations_to_go({key: list(row) for key, row in fit.history.items()}, tol)
    if fit.was_cut_short and to_go <= 10 * fit.n_iter:
        needed = float(f"{fit.n_iter + 1.5 * to_go + 1:.2g}")
        return f"The gap was still closing: raise max_iter to about {needed:.0f}."
    if fit.was_cut_short and fit.n_iter < solver.default_max_iter / 10:
        return "max_iter was too low for the solver to get under way: raise max_iter."
    if training.stiffness(objective.C, objective.kappa) > _STIFF and solver.can_stall:
        return f"This solver stalls when C times the features' squared size is large, and {_largest_feature(objective)}: use solver='auto'."
    size = max(weights.node_norms.mean(), 1.0)
    if size > _STIFF * max(objective.C, 1):
        what = (
            _largest_feature(objective)
            if weights.has_design
            else f"the kernel's values are about {size:.3g}"
        )
        return f"The penalty on the weights is next to nothing, since {what}: scale the features."
    if (edges := weights.edge_norms.max(initial=0)) > _STIFF * max(objective.C, 1):
        return f"The edge features reach {math.sqrt(edges):.3g} in size: scale them."
    if objective.C > 10:
        return f"At C={objective.C:g} the penalty on the weights is next to nothing: lower C."
    upper, lower = (fit.history[key] for key in ("objective", "dual_objective"))
    half = len(upper) // 2
    moved = f"In the last half of the fit, the bounds closed by {1 - (upper[-1] - lower[-1]) / (upper[half] - lower[half]):.0%}"
    return f"{moved}, so more iterations would gain little: raise tol."


def explain_shortfall(name: str, fit: Fit, objective: Objective, tol: float) -> str:
    gap = relative_gap(fit.upper, fit.lower)
    return (
        f"{name} stopped after {fit.n_iter} iterations ({fit.solver.name}) at a duality gap of "
        f"{gap:.2g}, above tol={tol:g}; its bounds still hold. {_cause(fit, objective, tol, gap)}"
    )
