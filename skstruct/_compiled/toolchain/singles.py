"""A vector of eight float32 lanes, for kernel values that are rounded anyway."""

from __future__ import annotations

from typing import Any

import numpy as np

from skstruct._compiled.toolchain.decorators import intrinsic

Singles = Any  # compiled code's eight lanes


@intrinsic
def load_singles(array: np.ndarray, at: int) -> Singles:
    """Read eight entries of a float32 or uint16 array."""


@intrinsic
def store_singles(array: np.ndarray, at: int, vector: Singles) -> None:
    """Write eight entries of a float32 array, or their whole parts to a uint16 array."""


@intrinsic
def fuse_singles(left: Singles, right: Singles, addend: Singles) -> Singles:
    """``left * right + addend`` in each lane."""


@intrinsic
def clip_singles(vector: Singles, low: Singles, high: Singles) -> Singles:
    """Keep each lane between two limits."""
