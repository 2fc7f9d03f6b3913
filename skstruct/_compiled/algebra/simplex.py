"""Projection on the simplex, and the repair of an edge table that disagrees with its nodes."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.algebra.vectors import TINY, add_into, fill, largest, scale_into, total
from skstruct._compiled.toolchain.decorators import inline
from skstruct._compiled.toolchain.simd import (
    LANES,
    lane_sum,
    load,
    maximum,
    splat,
    store,
    where_greater,
)


@inline
def project(scores: np.ndarray, curvature: float) -> float:
    """Replace scores by the μ on the simplex that maximises scores·μ − ½ curvature ‖μ‖².

    Returns that maximum. The threshold is raised until the support stops shrinking (Michelot).
    """
    top = largest(scores)
    scale = 1 / max(curvature, TINY)
    threshold = -1.0
    support = 0.0
    while True:
        mass, count = splat(0.0), splat(0.0)
        for k in range(0, len(scores), LANES):
            value = (load(scores, k) - top) * scale
            mass += where_greater(value, threshold, value, 0.0)
            count += where_greater(value, threshold, 1.0, 0.0)
        before, support = support, lane_sum(count)
        if support <= 1 or support == before:
            break
        threshold = max(threshold, (lane_sum(mass) - 1) / support)
    squares = splat(0.0)
    for k in range(0, len(scores), LANES):
        value = maximum((load(scores, k) - top) * scale - threshold, 0.0)
        store(scores, k, value)
        squares += value * value
    return top + curvature * (threshold + 0.5 * lane_sum(squares))


@inline
def best_value(scores: np.ndarray, kappa: float) -> float:
    """Return the maximum of scores·μ − κ‖μ‖² over the simplex. The scores may be overwritten."""
    return project(scores, 2 * kappa) if kappa > 0 else largest(scores)


@inline
def repair(
    table: np.ndarray, source: np.ndarray, target: np.ndarray, n_labels: int, scratch: np.ndarray
) -> None:
    """Change a non-negative table a little, so that its marginals are ``source`` and ``target``.

    Rows, then columns, that hold too much are scaled down, and the outer product of what they then
    lack is added (Altschuler, Weed and Rigollet, 2017). ``table`` is (K · padded K,), the marginals
    are (padded K,), and ``scratch`` is (2 or more, padded K).
    """
    width = len(source)
    shrink, lacking = scratch[0], scratch[1]
    fill(lacking, 0.0)
    for a in range(n_labels):
        row = table[a * width : (a + 1) * width]
        mass = total(row)
        if mass > source[a]:
            scale_into(row, source[a] / mass, row)
        add_into(lacking, 1.0, row)
    for k in range(0, width, LANES):
        mass, wanted = load(lacking, k), load(target, k)
        store(shrink, k, where_greater(mass, wanted, wanted / mass, 1.0))
        store(lacking, k, maximum(wanted - mass, 0.0))
    deficit = max(total(lacking), TINY)
    for a in range(n_labels):
        row = table[a * width : (a + 1) * width]
        for k in range(0, width, LANES):
            store(row, k, load(row, k) * load(shrink, k))
        add_into(row, max(source[a] - total(row), 0.0) / deficit, lacking)
