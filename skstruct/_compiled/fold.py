"""Vector-matrix products that keep up to 32 running results in registers.

Nearly all the time on chains goes here. Each product is emitted once for every width of 4 to 32
columns, and a switch picks the loop; wider tables are cut into panels of 32.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from skstruct._compiled.jit import routine
from skstruct._compiled.simd import DOUBLE, INT64, LANES, address, broadcast, larger

_PANEL = 32


def _fold(step: Callable[..., Any], start: float) -> Any:
    """Define out = step(... step(start, factors[0], table[rows[0]]) ..., factors[-1], ...).

    The table's rows are as long as ``out``; ``rows=None`` takes them in order.
    """

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def item(argument: int, at: Any, lanes: int = 1) -> Any:
            kind = signature.args[argument]
            pointer = address(context, builder, kind, args[argument], at, INT64(lanes))
            vector = ir.VectorType(DOUBLE, lanes)
            return pointer if lanes == 1 else builder.bitcast(pointer, vector.as_pointer())

        def emit_panel(column: Any, lanes: int) -> None:
            result = cgutils.alloca_once_value(
                builder, ir.VectorType(DOUBLE, lanes)([start] * lanes)
            )
            with cgutils.for_range(builder, count) as loop:
                row = loop.index
                if signature.args[3] != types.none:
                    row = builder.sext(builder.load(item(3, row)), INT64)
                at = builder.add(builder.mul(row, width), column)
                values = builder.load(item(1, at, lanes), align=8)
                factor = broadcast(builder, builder.load(item(2, loop.index)), lanes)
                builder.store(step(builder, builder.load(result), factor, values), result)
            builder.store(builder.load(result), item(0, column, lanes), align=8)

        width, count = (
            context.make_array(signature.args[i])(context, builder, args[i]).nitems for i in (0, 2)
        )
        with cgutils.for_range_slice(builder, INT64(0), width, INT64(_PANEL)) as (column, _):
            full, done = builder.append_basic_block(), builder.append_basic_block()
            switch = builder.switch(builder.sub(width, column), full)
            for lanes in range(LANES, _PANEL + 1, LANES):
                block = full if lanes == _PANEL else builder.append_basic_block()
                switch.add_case(INT64(lanes), block)
                builder.position_at_end(block)
                emit_panel(column, lanes)
                builder.branch(done)
            builder.position_at_end(done)
        return context.get_dummy_value()

    @intrinsic
    def fold(typing: Any, out: Any, table: Any, factors: Any, rows: Any) -> Any:
        return types.none(out, table, factors, rows), lower

    return fold


_sum_fold = _fold(lambda builder, total, x, row: builder.fadd(total, builder.fmul(x, row)), 0.0)
_max_fold = _fold(lambda builder, top, x, row: larger(builder, top, builder.fadd(x, row)), -np.inf)


@routine
def weighted_sum(out: np.ndarray, table: np.ndarray, factors: np.ndarray) -> None:
    """out[b] = Σ_a factors[a] · table[a, b]."""
    _sum_fold(out, table, factors, None)


@routine
def sparse_sum(out: np.ndarray, table: np.ndarray, factors: np.ndarray, rows: np.ndarray) -> None:
    """out[b] = Σ_t factors[t] · table[rows[t], b]."""
    _sum_fold(out, table, factors, rows)


@routine
def max_plus(out: np.ndarray, table: np.ndarray, scores: np.ndarray) -> None:
    """out[b] = max_a scores[a] + table[a, b]."""
    _max_fold(out, table, scores, None)
