"""When iterative inference on one graph is done."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.toolchain.arrays import Flags1D, Floats1D
from skstruct._compiled.toolchain.decorators import inline

UNCONVERGED_GAP = 1e-3
NEVER = np.zeros(1, bool)  # a flag that nothing sets


class Stopping(NamedTuple):
    """The tolerances, and each graph's bounds, which start at the exact value of its trees."""

    lower: Floats1D  # (graphs,)
    upper: Floats1D  # (graphs,)
    relative: float
    absolute: Floats1D  # (graphs,)
    max_sweeps: int
    settled: float  # marginals that move by less between two checks have come to rest
    label_gap: float  # the relative gap that suffices once the labels have come to rest
    interrupted: Flags1D  # (1,)


@inline
def is_close(stopping: Stopping, graph: int, lower: float, upper: float) -> bool:
    """Whether bounds on the rest of a graph, added to its entries, meet the tolerance."""
    size = abs(stopping.lower[graph] + lower)
    allowed = max(stopping.relative * size, stopping.absolute[graph])
    return lower > -np.inf and upper - lower <= allowed


@inline
def is_settled(stopping: Stopping, graph: int, lower: float, upper: float, change: float) -> bool:
    """Whether the marginals are at rest, and the bounds close enough to trust them."""
    size = abs(stopping.lower[graph] + lower)
    return change < stopping.settled and upper - lower <= 0.1 * UNCONVERGED_GAP * size
