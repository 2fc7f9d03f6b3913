"""When iterative inference on one graph is done."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.toolchain.jit import inline


class Stopping(NamedTuple):
    """Limits, and each graph's bounds, which start at the exact value of its trees."""

    lower: np.ndarray
    upper: np.ndarray
    relative: float
    absolute: np.ndarray  # for each graph
    max_sweeps: int
    interrupted: np.ndarray  # one flag, which another thread sets on Ctrl-C


@inline
def is_close(stopping: Stopping, graph: int, lower: float, upper: float) -> bool:
    """Whether bounds on the rest of a graph, added to its entries, meet the tolerance."""
    size = abs(stopping.lower[graph] + lower)
    allowed = max(stopping.relative * size, stopping.absolute[graph])
    return lower > -np.inf and upper - lower <= allowed
