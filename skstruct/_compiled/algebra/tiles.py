"""Turn a tile of inner products into kernel values, in place."""

from __future__ import annotations

import math

from skstruct._compiled.algebra.vectors import exp
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D
from skstruct._compiled.toolchain.decorators import entry
from skstruct._compiled.toolchain.simd import LANES, load, maximum, store


@entry
def finish_rbf(tile: Floats2D, left: Floats1D, right: Floats1D, gamma: float) -> None:
    """Replace each x·x′ of a (rows, columns) tile by exp(−gamma ‖x − x′‖²).

    ‖x − x′‖² = ‖x‖² + ‖x′‖² − 2 x·x′, with the squared norms in ``left``, of shape (rows,), and
    ``right``, of shape (columns,).
    """
    whole = len(right) // LANES * LANES
    for i in range(len(left)):
        row = tile[i]
        for j in range(0, whole, LANES):
            distance = maximum(left[i] + load(right, j) - 2.0 * load(row, j), 0.0)
            store(row, j, exp(-gamma * distance))
        for j in range(whole, len(right)):
            row[j] = math.exp(-gamma * max(left[i] + right[j] - 2.0 * row[j], 0.0))


@entry
def finish_polynomial(tile: Floats2D, gamma: float, coef0: float, degree: int) -> None:
    """Replace each x·x′ of a (rows, columns) tile by (gamma · x·x′ + coef0) ** degree."""
    whole = tile.shape[1] // LANES * LANES
    for row in tile:
        for j in range(0, whole, LANES):
            base = gamma * load(row, j) + coef0
            power = base * 0.0 + 1.0
            for _ in range(degree):
                power *= base
            store(row, j, power)
        for j in range(whole, len(row)):
            row[j] = (gamma * row[j] + coef0) ** degree
