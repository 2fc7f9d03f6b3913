"""Anderson acceleration of a fixed-point iteration x ← g(x) (Walker and Ni, 2011)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.vectors import TINY, add_into, inner, scale_into
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D
from skstruct._compiled.toolchain.decorators import inline, routine
from skstruct._compiled.toolchain.simd import zeros

DEPTH = 8
N_VECTORS = 2 * DEPTH + 3


class History(NamedTuple):
    """The recent steps of an iteration on a flat vector x of up to ``size`` entries.

    Memory is touched only as far as it is used, so an iteration that ends early pays nothing.
    """

    start: Floats1D  # (size,): x
    image: Floats1D  # (size,): the last g(x)
    residual: Floats1D  # (size,): the last g(x) − x
    image_changes: Floats2D  # (DEPTH, size), a ring buffer
    residual_changes: Floats2D  # (DEPTH, size), likewise
    gram: Floats2D  # (DEPTH, DEPTH): the inner products of the residuals' changes
    system: Floats2D  # (DEPTH, DEPTH + 1): the normal equations


def empty_history(size: int) -> History:
    vectors = zeros(size), zeros(size), zeros(size)
    changes = zeros(DEPTH, size), zeros(DEPTH, size)
    return History(*vectors, *changes, zeros(DEPTH, DEPTH), zeros(DEPTH, DEPTH + 1))


@inline
def _solve(system: np.ndarray, count: int) -> None:
    """Gauss-Jordan elimination of a positive definite system; the last column gets the answer."""
    for i in range(count):
        for j in range(count):
            factor = 0.0 if j == i else system[j, i] / system[i, i]
            for k in range(DEPTH + 1):
                system[j, k] -= factor * system[i, k]
    for i in range(count):
        system[i, DEPTH] /= system[i, i]


@routine
def accelerate(values: np.ndarray, history: History, age: int) -> None:
    """Replace g(x) by the mixture of recent images whose residual is least.

    x is in ``history.start``, and ``age`` counts the calls since the history was last dropped.
    """
    size = len(values)
    system = history.system
    count = min(age, DEPTH)
    image, residual = history.image[:size], history.residual[:size]
    slot = (age + DEPTH - 1) % DEPTH
    image_change = history.image_changes[slot, :size]
    residual_change = history.residual_changes[slot, :size]
    scale_into(image_change, -1.0, image)
    scale_into(residual_change, -1.0, residual)
    scale_into(image, 1.0, values)
    scale_into(residual, 1.0, values)
    add_into(residual, -1.0, history.start)
    add_into(image_change, 1.0, image)
    add_into(residual_change, 1.0, residual)
    for i in range(count):
        change = history.residual_changes[i, :size]
        history.gram[i, slot] = history.gram[slot, i] = inner(change, residual_change)
    for i in range(count):
        change = history.residual_changes[i, :size]
        for j in range(count):
            system[i, j] = history.gram[i, j]
        system[i, i] = system[i, i] * (1 + 1e-10) + TINY
        system[i, DEPTH] = inner(change, residual)
    _solve(system, count)
    for i in range(count):
        add_into(values, -system[i, DEPTH], history.image_changes[i])
