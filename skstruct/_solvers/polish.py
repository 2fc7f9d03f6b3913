"""Cancel the error in w(μ) that large features magnify.

D(μ) loses ½‖w(μ) − w‖², and with features in the thousands, marginals that are right to four
places make that the whole gap. Moving them to Π(μ + AΔ / D), for the right small Δ, removes it.
"""

from __future__ import annotations

import math

import numpy as np

from skstruct._compiled.douglas_rachford.nodes import tilt_curvature, tilt_nodes
from skstruct._model.weights.ridge import Ridge
from skstruct.inference._oracles.splitting import Splitting

_MOST_STEPS = 30


def polish(run: Splitting, ridge: Ridge, W: np.ndarray, out: np.ndarray, goal: float) -> None:
    """Write node marginals whose error ½‖·‖² is below a goal, by Polak-Ribière steps on Δ."""
    design, tilt = ridge.design, np.zeros_like(run.spare)
    shift, direction, before, size = np.zeros_like(W), np.zeros_like(W), W, math.inf
    for step in range(_MOST_STEPS + 1):
        run.over_nodes(tilt_nodes, tilt, out, run.spare)
        gradient = design.collect(run.spare) - W - shift
        if step == _MOST_STEPS or not 0.5 * np.vdot(gradient, gradient) > goal:
            return
        descent = ridge.inverse(gradient)
        direction *= max(np.vdot(descent, gradient - before) / size, 0.0)
        direction += descent
        before, size = gradient, float(np.vdot(descent, gradient))
        along = design.multiply(direction, run.spare)
        curvature = np.vdot(direction, direction) + sum(run.over_nodes(tilt_curvature, out, along))
        if not (size > 0 and curvature > 0):
            return
        length = np.vdot(gradient, direction) / curvature
        shift += length * direction
        along *= length
        tilt += along
