"""The LLVM code of the vector type and the operations that ``toolchain/singles.py`` declares."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from skstruct._compiled.toolchain.arrays import SINGLE_LANES
from skstruct._compiled.toolchain.compiler.simd import INT32, INT64, Intrinsic, address, larger

if TYPE_CHECKING:
    from numba.core.base import BaseContext
    from numba.core.typing import Signature

_FLOATS = ir.VectorType(ir.FloatType(), SINGLE_LANES)
_INTEGERS = ir.VectorType(INT32, SINGLE_LANES)
_CODES = ir.VectorType(ir.IntType(16), SINGLE_LANES)


class SinglesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="skstruct.Singles")


@register_model(SinglesType)
class _SinglesModel(models.PrimitiveModel):
    def __init__(self, manager: object, numba_type: types.Type) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_singles = SinglesType()


def _lowering(emit: Callable[..., ir.Value]) -> Callable[..., ir.Value]:
    """Let a number stand for a vector of that number, in any argument."""

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        def spread(kind: types.Type, value: ir.Value) -> ir.Value:
            if kind == _singles:
                return value
            empty = _FLOATS(ir.Undefined)
            value = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(empty, value, INT32(0))
            return builder.shuffle_vector(first, empty, _INTEGERS(None))

        return emit(builder, *map(spread, signature.args, args))

    return lower


def _pointer(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    array = signature.args[0]
    at = context.cast(builder, args[1], signature.args[1], types.int64)
    pointer = address(context, builder, array, args[0], at, INT64(SINGLE_LANES))
    kind = _CODES if array.dtype == types.uint16 else _FLOATS
    return builder.bitcast(pointer, kind.as_pointer())


@intrinsic
def load_singles(typing: object, array: types.Type, at: types.Type) -> Intrinsic:

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        values = builder.load(_pointer(context, builder, signature, args), align=2)
        if values.type == _FLOATS:
            return values
        return builder.sitofp(builder.zext(values, _INTEGERS), _FLOATS)

    return _singles(array, at), lower


@intrinsic
def store_singles(
    typing: object, array: types.Type, at: types.Type, vector: types.Type
) -> Intrinsic:

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        pointer, values = _pointer(context, builder, signature, args), args[2]
        if signature.args[0].dtype == types.uint16:
            values = builder.trunc(builder.fptosi(values, _INTEGERS), _CODES)
        builder.store(values, pointer, align=2)
        return context.get_dummy_value()

    return types.none(array, at, _singles), lower


@intrinsic
def fuse_singles(
    typing: object, left: types.Type, right: types.Type, addend: types.Type
) -> Intrinsic:

    def emit(builder: ir.IRBuilder, *vectors: ir.Value) -> ir.Value:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.fmuladd.v8f32")
        return builder.call(function, vectors)

    return _singles(left, right, addend), _lowering(emit)


@intrinsic
def clip_singles(
    typing: object, vector: types.Type, low: types.Type, high: types.Type
) -> Intrinsic:

    def emit(builder: ir.IRBuilder, values: ir.Value, low: ir.Value, high: ir.Value) -> ir.Value:
        values = larger(builder, values, low)
        return builder.select(builder.fcmp_ordered("<", values, high), values, high)

    return _singles(vector, low, high), _lowering(emit)
