"""Tables of four edges at once, one edge in each lane of a vector.

Entry (a, b) of such a table starts at (a · K + b) · LANES, and entry a of a label vector at
a · LANES. No lane waits for another, and nothing is padded.
"""

from __future__ import annotations

import numpy as np

from skstruct._compiled.algebra.rows import Rows, gather, scatter
from skstruct._compiled.algebra.vectors import TINY, fill
from skstruct._compiled.toolchain.decorators import inline, routine
from skstruct._compiled.toolchain.simd import (
    LANES,
    Vector,
    any_greater,
    load,
    maximum,
    splat,
    store,
    transposed,
    where_greater,
)


@inline
def fetch(out: np.ndarray, nodes: np.ndarray, ends: np.ndarray, first: int, side: int) -> None:
    """Put the rows of four edges' nodes, at one side, in the lanes of a label vector."""
    width = nodes.shape[1]
    i, j = ends[first, side] * width, ends[first + 1, side] * width
    k, m = ends[first + 2, side] * width, ends[first + 3, side] * width
    for a in range(0, width, LANES):
        columns = transposed(
            load(nodes, i + a), load(nodes, j + a), load(nodes, k + a), load(nodes, m + a)
        )
        for lane in range(LANES):
            store(out, (a + lane) * LANES, columns[lane])


@inline
def deliver(
    nodes: np.ndarray, values: np.ndarray, factor: Vector, ends: np.ndarray, first: int, side: int
) -> None:
    """Add factor · values to the rows of four edges' nodes, at one side."""
    for a in range(0, nodes.shape[1], LANES):
        at = a * LANES
        rows = transposed(
            factor * load(values, at),
            factor * load(values, at + LANES),
            factor * load(values, at + 2 * LANES),
            factor * load(values, at + 3 * LANES),
        )
        for lane in range(LANES):
            at = ends[first + lane, side] * nodes.shape[1] + a
            store(nodes, at, load(nodes, at) + rows[lane])


@routine
def read_tables(
    out: np.ndarray, rows: Rows, weights: np.ndarray, first: int, n_labels: int, scratch: np.ndarray
) -> None:
    """Put features · weights in each edge's lane. Lanes past the last edge repeat it."""
    width = len(scratch) // n_labels
    for lane in range(LANES):
        table = gather(rows, weights, min(first + lane, len(rows.row) - 1), scratch)
        for a in range(n_labels):
            for b in range(n_labels):
                out[(a * n_labels + b) * LANES + lane] = table[a * width + b]


@routine
def flush_tables(
    totals: np.ndarray, rows: Rows, sums: np.ndarray, first: int, n_labels: int, scratch: np.ndarray
) -> None:
    """Add features ⊗ each edge's lane of ``sums`` to the totals, and clear ``sums``."""
    width = len(scratch) // n_labels
    for lane in range(LANES):
        fill(scratch, 0.0)
        for a in range(n_labels):
            for b in range(n_labels):
                scratch[a * width + b] = sums[(a * n_labels + b) * LANES + lane]
        scatter(rows, totals, min(first + lane, len(rows.row) - 1), 1.0, scratch)
    fill(sums, 0.0)


@inline
def threshold(table: np.ndarray, mass: Vector, level: Vector) -> Vector:
    """Return the t at which Σ max(table − t, 0) = mass, by Newton's method.

    ``level`` is the first guess, and must be below the greatest entry. After the first step it only
    rises, and it is exact once the support stays the same.
    """
    before = splat(0.0)
    for _ in range(len(table)):
        excess, count = 0.0 - mass, splat(0.0)
        for k in range(0, len(table), LANES):
            above = load(table, k) - level
            excess += maximum(above, 0.0)
            count += where_greater(above, 0.0, 1.0, 0.0)
        level += excess / maximum(count, 1.0)
        if not any_greater((count - before) * (count - before), 0.0):
            break
        before = count
    return level


@inline
def repair_lanes(
    table: np.ndarray, source: np.ndarray, target: np.ndarray, n_labels: int, scratch: np.ndarray
) -> None:
    """Do as ``simplex.repair`` does, in each lane; ``scratch`` has two label vectors."""
    step = n_labels * LANES
    shrink, lacking = scratch[0], scratch[1]
    fill(lacking, 0.0)
    for a in range(n_labels):
        row = table[a * step : (a + 1) * step]
        mass, wanted = splat(0.0), load(source, a * LANES)
        for b in range(0, step, LANES):
            mass += load(row, b)
        factor = where_greater(mass, wanted, wanted / mass, 1.0)
        for b in range(0, step, LANES):
            store(row, b, factor * load(row, b))
            store(lacking, b, load(lacking, b) + load(row, b))
    deficit = splat(TINY)
    for b in range(0, step, LANES):
        mass, wanted = load(lacking, b), load(target, b)
        store(shrink, b, where_greater(mass, wanted, wanted / mass, 1.0))
        store(lacking, b, maximum(wanted - mass, 0.0))
        deficit += load(lacking, b)
    for a in range(n_labels):
        row = table[a * step : (a + 1) * step]
        mass = splat(0.0)
        for b in range(0, step, LANES):
            store(row, b, load(row, b) * load(shrink, b))
            mass += load(row, b)
        factor = maximum(load(source, a * LANES) - mass, 0.0) / deficit
        for b in range(0, step, LANES):
            store(row, b, load(row, b) + factor * load(lacking, b))
