"""The passes over a weight vector that an L1 penalty needs."""

from __future__ import annotations

from skstruct._compiled.toolchain.arrays import Floats1D, Longs1D
from skstruct._compiled.toolchain.decorators import entry, inline
from skstruct._compiled.toolchain.simd import (
    LANES,
    Vector,
    lane_max,
    lane_sum,
    load,
    maximum,
    splat,
    store,
)


@inline
def _shrunk(v: Vector, threshold: float) -> Vector:
    return maximum(v - threshold, 0.0) - maximum(0.0 - threshold - v, 0.0)


@entry
def shrink(w: Floats1D, rest: Floats1D, threshold: float) -> None:
    """Set w to v = w + rest moved towards 0 by the threshold, and ``rest`` to v − w.

    Both are (size,), where the size is a multiple of ``LANES``.
    """
    for k in range(0, len(w), LANES):
        v = load(w, k) + load(rest, k)
        store(w, k, _shrunk(v, threshold))
        store(rest, k, v - load(w, k))


@entry
def norms(
    a: float, x: Floats1D, b: float, y: Floats1D, threshold: float
) -> tuple[float, float, float]:
    """Return the 1-norm, the squared 2-norm and the max-norm of a·x + b·y, once it is shrunk.

    x and y are (size,), where the size is a multiple of ``LANES``.
    """
    sizes, squares, top = splat(0.0), splat(0.0), splat(0.0)
    for k in range(0, len(x), LANES):
        v = a * load(x, k) + b * load(y, k)
        size = maximum(maximum(v, 0.0 - v) - threshold, 0.0)
        sizes += size
        squares += size * size
        top = maximum(top, size)
    return lane_sum(sizes), lane_sum(squares), lane_max(top)


@entry
def list_free(w: Floats1D, v: Floats1D, threshold: float, out: Longs1D) -> int:
    """List the places where w is not 0 or |v| is above the threshold, and return their number.

    w and v are (size,), and the list goes to ``out``, of shape (size + 1,).
    """
    count = 0
    for k in range(len(w)):
        out[count] = k
        count += (w[k] != 0) | (abs(v[k]) > threshold)
    return count
