"""The types of the arrays that an entry takes. All are C-contiguous.

A name gives the dtype, as C would call it, and the number of axes.
"""

from __future__ import annotations

from typing import Annotated

import numpy as np

LANES = 4  # float64 numbers in a SIMD vector
SINGLE_LANES = 8  # float32 numbers in one

Floats1D = Annotated[np.ndarray, "float64", 1]
Floats2D = Annotated[np.ndarray, "float64", 2]
Floats3D = Annotated[np.ndarray, "float64", 3]
Singles1D = Annotated[np.ndarray, "float32", 1]
Singles2D = Annotated[np.ndarray, "float32", 2]
Longs1D = Annotated[np.ndarray, "int64", 1]
Longs2D = Annotated[np.ndarray, "int64", 2]
Ints1D = Annotated[np.ndarray, "int32", 1]
Ints2D = Annotated[np.ndarray, "int32", 2]
Bytes1D = Annotated[np.ndarray, "int8", 1]
UnsignedLongs1D = Annotated[np.ndarray, "uint64", 1]
UnsignedShorts2D = Annotated[np.ndarray, "uint16", 2]
Flags1D = Annotated[np.ndarray, "bool", 1]
