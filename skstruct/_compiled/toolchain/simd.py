"""A vector of four float64 lanes, and the operations on it.

Label counts are small and known only at run time, so LLVM's own vectoriser would leave most of
each loop to its scalar remainder. LLVM maps this type to whatever registers the CPU has.
Arithmetic operators work on vectors, and a number stands for a vector of that number.
"""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from skstruct._compiled.toolchain.arrays import LANES
from skstruct._compiled.toolchain.decorators import intrinsic

Vector = Any  # compiled code's four lanes, on which operators work


def padded(n_labels: int) -> int:
    """Round up to whole vectors."""
    return -(-n_labels // LANES) * LANES


def zeros(*shape: int) -> np.ndarray:
    """Allocate float64 zeros that start on a cache line, so that no vector straddles two."""
    size = shape[0] * (shape[1] if len(shape) > 1 else 1)
    memory = np.zeros(size + 8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % 64 // 8
    return memory[start : start + size].reshape(shape)


@intrinsic
def load(array: np.ndarray, at: int) -> Vector:
    """Read ``array[at : at + LANES]``."""


@intrinsic
def store(array: np.ndarray, at: int, vector: Vector) -> None:
    """Write ``array[at : at + LANES]``."""


@intrinsic
def prefetch(array: np.ndarray, at: int) -> None:
    """Start to bring the cache line of a flat position in from memory."""


@intrinsic
def splat(value: float) -> Vector:
    """One number in every lane."""


@intrinsic
def maximum(left: Vector, right: Vector) -> Vector:
    """The larger of the two in each lane; ``right`` where either is NaN."""


@intrinsic
def where_greater(left: Vector, right: Vector, then: Vector, otherwise: Vector) -> Vector:
    """``then if left > right else otherwise`` in each lane."""


@intrinsic
def any_greater(left: Vector, right: Vector) -> bool:
    """Whether ``left > right`` in some lane."""


@intrinsic
def lane_sum(vector: Vector) -> float:
    """The sum of the lanes."""


@intrinsic
def lane_max(vector: Vector) -> float:
    """The largest lane."""


@intrinsic
def multiply_add(left: Vector, right: Vector, addend: Vector) -> Vector:
    """``left * right + addend``, in one instruction where the CPU has it."""


@intrinsic
def low_bits_as_exponent(vector: Vector) -> Vector:
    """Map 2⁵² + 1023 + n to 2ⁿ, for an integer n."""


@intrinsic
def exponent_as_low_bits(vector: Vector) -> Vector:
    """Map x > 0 to 2⁵² + 1023 + ⌊log₂ x⌋."""


@intrinsic
def transposed(
    first: Vector, second: Vector, third: Vector, fourth: Vector
) -> tuple[Vector, Vector, Vector, Vector]:
    """Take four vectors as the rows of a square, and return its columns."""


@intrinsic
def exchange_single(array: np.ndarray, at: int, vector: Vector) -> tuple[Vector, Vector]:
    """Write a vector to a float32 array; returns what stood there, and what stands there now."""
