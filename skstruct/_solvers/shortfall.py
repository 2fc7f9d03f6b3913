"""Say why a fit stopped short of its tolerance, from what it saw."""

from __future__ import annotations

import math

from skstruct._model.objective import Objective
from skstruct._solvers.loop import Fit, iterations_to_go

_STIFF = 1e3


def _scale_at_fault(fit: Fit, objective: Objective) -> str | None:
    """Name whichever of the features, the edge features and C makes the penalty on w weakest."""
    summary, C = objective.data.summary, objective.C
    norms, edges, squares = objective.data.feature_sizes()
    nodes = norms / summary.n_nodes
    if C * max(nodes, edges) < _STIFF:
        return None
    if max(nodes, edges) <= C:
        cause, cure = f"C is {C * objective.penalty.unit:g}", "lower it"
    elif edges > nodes:
        kind = "edge or clique" if summary.cliques.n_features else "edge"
        cause, cure = f"the {kind} features reach {math.sqrt(edges):.3g} in size", "scale them"
    elif objective.weights.is_linear:
        column = int(squares.argmax())
        name = column if summary.feature_names is None else repr(summary.feature_names[column])
        size = math.sqrt(squares[column] / summary.n_rows)
        cause, cure = f"feature {name} is about {size:.3g} in size", "scale the features"
    else:
        cause, cure = f"the kernel's values are about {nodes:.3g}", "scale the features"
    if fit.solver.can_stall and objective.weights.is_linear:
        return f"This solver stalls because {cause}: use solver='douglas-rachford'."
    return f"The problem is ill-conditioned because {cause}: {cure}."


def _cause(fit: Fit, objective: Objective, tol: float, gap: float) -> str:
    if gap < 1e-10 or tol == 0:
        return "Rounding keeps any gap from closing altogether: raise tol."
    to_go = iterations_to_go({key: row.tolist() for key, row in fit.history.items()}, tol)
    if fit.was_cut_short and to_go <= 3 * fit.n_iter:
        needed = float(f"{1.1 * fit.n_iter + 2 * to_go + 1:.2g}")
        return f"The gap was still closing: raise max_iter to about {needed:.0f}."
    cause = _scale_at_fault(fit, objective)
    if fit.was_cut_short and fit.n_iter < (10 if cause else fit.solver.default_max_iter / 20):
        return "That is too few for this solver to get under way: raise max_iter."
    if cause:
        return cause
    if not fit.was_cut_short:
        return "The solver found no further step that helps: raise tol."
    return "The gap had all but stopped closing, so more iterations would gain little: raise tol."


def explain_shortfall(fit: Fit, objective: Objective, tol: float) -> str | None:
    """Return the rest of a sentence that starts with the model's name; None if tol was met."""
    gap = fit.gap
    if gap <= tol:
        return None
    return (
        f"stopped after {fit.n_iter} iterations ({fit.solver.name}) at a duality gap of {gap:.2g}, "
        f"above tol={tol:g}; its bounds still hold. {_cause(fit, objective, tol, gap)}"
    )
