"""Sum up a CRF's data at the end of a fit, so that a later fit can go on without it."""

from __future__ import annotations

import numpy as np

from skstruct._model.objective import Objective
from skstruct._model.prior import Posterior
from skstruct._solvers.preconditioners import weight_variances

_LARGEST = 1e30  # a curvature is stored in float32, and may then be averaged
_SWEEPS = 10  # of inference on cycles, which starts from the fit's last messages


def find_posterior(objective: Objective, w: np.ndarray, labelled_share: float = 1.0) -> Posterior:
    """Add the curvature of the data at the linear weights w to that of the penalty's prior.

    Nodes without labels tell next to nothing, so only the labelled share of it counts.
    """
    penalty, weights = objective.penalty, objective.weights
    dual_vector = weights.zeros()
    objective.cut(w, dual_vector, objective.accuracy(1e-3 * objective.total_weight, _SWEEPS))
    variances = objective.data.parts.total(weight_variances)
    curvature = penalty.curvature + labelled_share / objective.C * variances
    curvature = np.minimum(curvature, _LARGEST)
    pull = weights.zeros()
    if penalty.threshold:
        pull = np.clip(penalty.forces(dual_vector) / penalty.threshold, -1, 1) * (w == 0)
    return Posterior(*map(weights.export, (w, curvature, pull)))
