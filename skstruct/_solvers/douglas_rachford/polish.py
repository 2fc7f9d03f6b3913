"""Cancel the error in w(μ) that large features magnify.

D(μ) loses ½‖w(μ) − w‖², and with features in the thousands, marginals that are right to four
places make that the whole gap. Moving them to Π(μ + AΔ / D), for the right small Δ, removes it.
"""

from __future__ import annotations

import math

import numpy as np

from skstruct._model.weights.ridge import Ridge
from skstruct._solvers.douglas_rachford.sweeps import Sweeps
from skstruct._utils.parts import Parts

_MOST_STEPS = 30


def polish(sweeps: Parts[Sweeps], ridge: Ridge, W: np.ndarray, goal: float) -> np.ndarray:
    """Return a Δ like W that brings the error ½‖·‖² below a goal, by Polak-Ribière steps."""
    shift, direction = np.zeros_like(W), np.zeros_like(W)
    before = W  # the last gradient
    size = math.inf
    for _ in range(_MOST_STEPS):
        gradient = sweeps.total(Sweeps.tilted_pull, shift) - W - shift
        if not 0.5 * np.vdot(gradient, gradient) > goal:
            break
        descent = ridge.inverse(gradient)
        direction *= max(np.vdot(descent, gradient - before) / size, 0.0)
        direction += descent
        before = gradient
        size = float(np.vdot(descent, gradient))
        curvature = np.vdot(direction, direction) + sweeps.total(
            Sweeps.tilt_curvature, shift, direction
        )
        if not (size > 0 and curvature > 0):
            break
        length = float(np.vdot(gradient, direction) / curvature)
        shift += length * direction
    return shift
