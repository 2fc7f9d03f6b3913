"""The LLVM code of the products that ``algebra/products.py`` declares.

Each loop is emitted once for every width of 4 to 32 columns, and a switch picks one; wider tables
are cut into panels of 32.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from skstruct._compiled.toolchain.arrays import LANES
from skstruct._compiled.toolchain.compiler.simd import (
    INT64,
    VECTOR,
    Intrinsic,
    address,
    broadcast,
    fused,
    larger,
)

if TYPE_CHECKING:
    from numba.core.base import BaseContext
    from numba.core.typing import Signature

_PANEL = 32
_VECTOR, _TABLE, _FACTORS, _ROWS = range(4)


class _Emitter:
    """Emits code for the arguments (vector, table, factors, rows).

    The table's rows are as long as the vector. ``rows=None`` takes them in order.
    """

    def __init__(
        self,
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        args: Sequence[ir.Value],
    ) -> None:
        self.context, self.builder, self.kinds, self.args = context, builder, signature.args, args
        self.width, self.count = (
            context.make_array(self.kinds[i])(context, builder, args[i]).nitems
            for i in (_VECTOR, _FACTORS)
        )

    def _item(self, argument: int, at: ir.Value, count: int = 1) -> ir.Value:
        array = (self.kinds[argument], self.args[argument])
        return address(self.context, self.builder, *array, at, INT64(count))

    def pointers(self, argument: int, at: ir.Value, lanes: int) -> list[ir.Value]:
        first = self.builder.bitcast(self._item(argument, at, lanes), VECTOR.as_pointer())
        return [self.builder.gep(first, [INT64(k)]) for k in range(lanes // LANES)]

    @contextmanager
    def each_row(self, column: ir.Value, lanes: int) -> Iterator[tuple[ir.Value, list[ir.Value]]]:
        """Loop over the factors, giving each one and its part of the table."""
        builder = self.builder
        with cgutils.for_range(builder, self.count) as loop:
            row = loop.index
            if self.kinds[_ROWS] != types.none:
                row = builder.sext(builder.load(self._item(_ROWS, row)), INT64)
            factor = broadcast(builder, builder.load(self._item(_FACTORS, loop.index)))
            at = builder.add(builder.mul(row, self.width), column)
            yield factor, self.pointers(_TABLE, at, lanes)

    def each_panel(self, emit: Callable[[_Emitter, ir.Value, int], None]) -> None:
        builder = self.builder
        with cgutils.for_range_slice(builder, INT64(0), self.width, INT64(_PANEL)) as (column, _):
            full, done = builder.append_basic_block(), builder.append_basic_block()
            switch = builder.switch(builder.sub(self.width, column), full)
            for lanes in range(LANES, _PANEL + 1, LANES):
                block = full if lanes == _PANEL else builder.append_basic_block()
                switch.add_case(INT64(lanes), block)
                builder.position_at_end(block)
                emit(self, column, lanes)
                builder.branch(done)
            builder.position_at_end(done)


def _define(emit: Callable[[_Emitter, ir.Value, int], None]) -> Callable[..., None]:
    def lower(context: BaseContext, *rest: ir.Value) -> ir.Value:
        _Emitter(context, *rest).each_panel(emit)
        return context.get_dummy_value()

    @intrinsic
    def product(
        typing: object, vector: types.Type, table: types.Type, factors: types.Type, rows: types.Type
    ) -> Intrinsic:
        return types.none(vector, table, factors, rows), lower

    return product


def _fold(step: Callable[..., ir.Value], start: float) -> Callable[..., None]:
    """Define a vector that begins at ``start`` and becomes step(factor, row, vector) each row."""

    def emit(code: _Emitter, column: ir.Value, lanes: int) -> None:
        builder = code.builder
        initial = VECTOR([start] * LANES)
        results = [cgutils.alloca_once_value(builder, initial) for _ in range(lanes // LANES)]
        with code.each_row(column, lanes) as (factor, row):
            for result, source in zip(results, row):
                values = builder.load(source, align=8)
                builder.store(step(builder, factor, values, builder.load(result)), result)
        for result, target in zip(results, code.pointers(_VECTOR, column, lanes)):
            builder.store(builder.load(result), target, align=8)

    return _define(emit)


def _emit_outer(code: _Emitter, column: ir.Value, lanes: int) -> None:
    builder = code.builder
    vector = [builder.load(source, align=8) for source in code.pointers(_VECTOR, column, lanes)]
    with code.each_row(column, lanes) as (factor, row):
        for values, target in zip(vector, row):
            total = fused(builder, factor, values, builder.load(target, align=8))
            builder.store(total, target, align=8)


_outer = _define(_emit_outer)
_sum_fold = _fold(fused, 0.0)
_max_fold = _fold(lambda builder, x, row, top: larger(builder, top, builder.fadd(x, row)), -np.inf)
