"""The form of the excessive gap technique that serves a problem."""

from __future__ import annotations

from skstruct._model.objective import Objective
from skstruct._solvers.base import Solver
from skstruct._solvers.excessive_gap.entropy import EntropyGap
from skstruct._solvers.excessive_gap.squared import SquaredGap

_FOREST_PATIENCE = 500  # passes; on forests the entropy is seldom beaten, even after a slow start
_MOST_LABELS = 32  # beyond which a sweep over the edges' tables costs many passes of sum-product


def choose_prox(is_auto: bool, objective: Objective) -> list[Solver]:
    """Return the form to begin with, and any that takes over if that one stalls.

    A backend that has an entropy asks for it as the prox-function, unless the choice is automatic.
    """
    summary, backend = objective.data.summary, objective.data.backend
    if backend.smoother is None:
        return [SquaredGap()]
    if SquaredGap.obstacle(objective) is not None or SquaredGap.cost(objective) > 1:
        return [EntropyGap()]
    if not (summary.is_forest and summary.n_edges):
        return [SquaredGap()] if is_auto else [EntropyGap(), SquaredGap()]
    entropy = EntropyGap()
    entropy.patience = _FOREST_PATIENCE
    return [entropy, SquaredGap()] if objective.weights.n_labels <= _MOST_LABELS else [entropy]
