"""Arithmetic on flat arrays whose length is a multiple of ``LANES``."""

from __future__ import annotations

import math

import numpy as np

from skstruct._compiled.toolchain.arrays import Floats1D
from skstruct._compiled.toolchain.decorators import entry, inline
from skstruct._compiled.toolchain.simd import (
    LANES,
    Vector,
    exponent_as_low_bits,
    lane_max,
    lane_sum,
    load,
    low_bits_as_exponent,
    maximum,
    multiply_add,
    splat,
    store,
    transposed,
    where_greater,
)

TINY = 1e-300
_BIAS = 2.0**52 + 1023  # adding it rounds to an integer, and leaves that integer in the low bits
_LN2 = math.log(2)
_LN2_HIGH = float(np.float32(_LN2))
_LN2_LOW = -1.904654299957768e-09  # log 2 − _LN2_HIGH
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13))
_LOG_SERIES = tuple(2 / power for power in range(1, 20, 2))


@inline
def _cubic(x: Vector, square: Vector, terms: tuple[float, ...]) -> Vector:
    """Four terms of a series. Estrin's scheme keeps the chain of dependent steps short."""
    low, high = multiply_add(x, terms[1], terms[0]), multiply_add(x, terms[3], terms[2])
    return multiply_add(high, square, low)


@inline
def exp(x: Vector) -> Vector:
    """eˣ for x < 709, as 2ⁿ·eʳ with |r| ≤ ½ log 2; exactly 0 for NaN and below −708."""
    biased = multiply_add(x, 1 / _LN2, _BIAS)
    power = biased - _BIAS
    rest = multiply_add(power, -_LN2_LOW, multiply_add(power, -_LN2_HIGH, x))
    square = rest * rest
    fourth = square * square
    series = multiply_add(fourth, _EXP_SERIES[12], _cubic(rest, square, _EXP_SERIES[8:12]))
    series = multiply_add(fourth, series, _cubic(rest, square, _EXP_SERIES[4:8]))
    series = multiply_add(fourth, series, _cubic(rest, square, _EXP_SERIES[:4]))
    return where_greater(x, -708.0, series * low_bits_as_exponent(biased), 0.0)


@inline
def log(x: Vector) -> Vector:
    """log max(x, TINY), as n log 2 + 2 artanh((m − 1) / (m + 1)) with x = 2ⁿm."""
    x = maximum(x, TINY)
    biased = exponent_as_low_bits(x * math.sqrt(2.0))
    scale = low_bits_as_exponent(biased)
    ratio = (x - scale) / (x + scale)
    base = ratio * ratio
    square = base * base
    fourth = square * square
    series = multiply_add(base, _LOG_SERIES[9], _LOG_SERIES[8])
    series = multiply_add(fourth, series, _cubic(base, square, _LOG_SERIES[4:8]))
    series = multiply_add(fourth, series, _cubic(base, square, _LOG_SERIES[:4]))
    return multiply_add(biased - _BIAS, _LN2, series * ratio)


@inline
def fill(out: np.ndarray, value: float) -> None:
    for k in range(0, len(out), LANES):
        store(out, k, splat(value))


@inline
def scale_into(out: np.ndarray, factor: float, values: np.ndarray) -> None:
    """out = factor · values."""
    for k in range(0, len(out), LANES):
        store(out, k, factor * load(values, k))


@inline
def add_into(out: np.ndarray, factor: float, values: np.ndarray) -> None:
    """out += factor · values."""
    for k in range(0, len(out), LANES):
        store(out, k, load(out, k) + factor * load(values, k))


@inline
def transpose(out: np.ndarray, values: np.ndarray, factor: float) -> None:
    """out = factor · valuesᵀ, for 2-d arrays whose two sides are multiples of ``LANES``."""
    for i in range(0, len(values), LANES):
        for j in range(0, len(out), LANES):
            block = transposed(
                load(values[i], j),
                load(values[i + 1], j),
                load(values[i + 2], j),
                load(values[i + 3], j),
            )
            for lane in range(LANES):
                store(out[j + lane], i, factor * block[lane])


@inline
def total(values: np.ndarray) -> float:
    result = splat(0.0)
    for k in range(0, len(values), LANES):
        result += load(values, k)
    return lane_sum(result)


@inline
def largest(values: np.ndarray) -> float:
    result = splat(-np.inf)
    for k in range(0, len(values), LANES):
        result = maximum(result, load(values, k))
    return lane_max(result)


@inline
def first_largest(values: np.ndarray) -> int:
    top = largest(values)
    for k in range(len(values)):
        if values[k] == top:
            return k
    return 0


@inline
def table_range(table: np.ndarray, n_labels: int, width: int) -> tuple[float, float]:
    """Return the least and the greatest entry of a (K · padded K,) table, padding aside."""
    bottom, top = np.inf, -np.inf
    for a in range(n_labels):
        for value in table[a * width : a * width + n_labels]:
            bottom, top = min(bottom, value), max(top, value)
    return bottom, top


@inline
def expectation(marginal: np.ndarray, values: np.ndarray) -> float:
    """Σ marginal · values, where 0 · −∞ is 0."""
    result = splat(0.0)
    for k in range(0, len(marginal), LANES):
        mass = load(marginal, k)
        result += where_greater(mass, 0.0, mass * load(values, k), 0.0)
    return lane_sum(result)


@inline
def exponentiate(out: np.ndarray, scores: np.ndarray, temperature: float) -> float:
    """Set out = exp((scores − their maximum) / temperature), and return that maximum."""
    top = largest(scores)
    inverse_temperature = 1 / temperature
    for k in range(0, len(out), LANES):
        store(out, k, exp((load(scores, k) - top) * inverse_temperature))
    return top


@inline
def normalize(values: np.ndarray) -> float:
    """Scale to a sum of 1, and return the sum as it was."""
    mass = total(values)
    for k in range(0, len(values), LANES):
        store(values, k, load(values, k) / mass)
    return mass


@entry
def combine(out: Floats1D, a: float, x: Floats1D, b: float, y: Floats1D) -> None:
    """Set out = a·x + b·y. All three are (size,), and ``out`` may be x or y."""
    for k in range(0, len(out), LANES):
        store(out, k, a * load(x, k) + b * load(y, k))


@entry
def inner(x: Floats1D, y: Floats1D) -> float:
    """Return x · y for two (size,) arrays, on the calling thread whatever BLAS is set to."""
    even, odd = splat(0.0), splat(0.0)
    for k in range(0, len(x), LANES):
        even, odd = odd, even + load(x, k) * load(y, k)
    return lane_sum(even + odd)


@entry
def damp(out: Floats1D, x: Floats1D, factor: float, diagonal: Floats1D) -> None:
    """Set out = x / (1 + factor · diagonal). All three are (size,)."""
    for k in range(0, len(out), LANES):
        store(out, k, load(x, k) / multiply_add(factor, load(diagonal, k), 1.0))
