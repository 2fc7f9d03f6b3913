"""The LLVM code of the vector type and the operations that ``toolchain/simd.py`` declares."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from skstruct._compiled.toolchain.arrays import LANES

if TYPE_CHECKING:
    from numba.core.base import BaseContext
    from numba.core.typing import Signature

DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
VECTOR, _BITS = ir.VectorType(DOUBLE, LANES), ir.VectorType(INT64, LANES)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="skstruct.Vector")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: object, numba_type: types.Type) -> None:
        super().__init__(manager, numba_type, VECTOR)


Intrinsic = tuple["Signature", Callable[..., ir.Value]]
_vector = VectorType()


def broadcast(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """Emit a vector with one value in every lane."""
    empty = VECTOR(ir.Undefined)
    first = builder.insert_element(empty, value, INT32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(INT32, LANES)(None))


def larger(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    """Emit a lane-wise maximum."""
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def fused(builder: ir.IRBuilder, *vectors: ir.Value) -> ir.Value:
    """Emit ``left * right + addend``."""
    kind = ir.FunctionType(VECTOR, [VECTOR] * 3)
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.fmuladd.v4f64")
    return builder.call(function, vectors)


def address(
    context: BaseContext,
    builder: ir.IRBuilder,
    kind: types.Type,
    array: ir.Value,
    at: ir.Value,
    count: ir.Value,
) -> ir.Value:
    """Emit a pointer to ``count`` items of a contiguous array; honours NUMBA_BOUNDSCHECK."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        with builder.if_then(builder.icmp_signed(">", count, INT64(0))):
            for end in (at, builder.sub(builder.add(at, count), INT64(1))):
                cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.gep(array.data, [at])


def _lowering(emit: Callable[..., ir.Value]) -> Callable[..., ir.Value]:
    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        vectors = [
            value
            if kind == _vector
            else broadcast(builder, context.cast(builder, value, kind, types.float64))
            for kind, value in zip(signature.args, args)
        ]
        return emit(builder, *vectors)

    return lower


def _define_operator(function: Callable[..., object], instruction: str) -> None:
    def typer(left: types.Type, right: types.Type) -> types.Type | None:
        return _vector if _vector in (left, right) else None

    type_callable(function)(lambda context: typer)
    lower = _lowering(lambda builder, left, right: getattr(builder, instruction)(left, right))
    for kinds in [(VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)]:
        lower_builtin(function, *kinds)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, "i" + _name), _instruction)


def _reduce(builder: ir.IRBuilder, vector: ir.Value, join: Callable[..., ir.Value]) -> ir.Value:
    def pick(source: ir.Value, lanes: list[int]) -> ir.Value:
        return builder.shuffle_vector(source, source, ir.VectorType(INT32, 2)(lanes))

    pair = join(pick(vector, [0, 1]), pick(vector, [2, 3]))
    return join(*(builder.extract_element(pair, INT32(lane)) for lane in (0, 1)))


def _bits(value: int) -> ir.Value:
    return _BITS([value] * LANES)


def _vector_address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    at = context.cast(builder, args[1], signature.args[1], types.int64)
    pointer = address(context, builder, signature.args[0], args[0], at, INT64(LANES))
    return builder.bitcast(pointer, VECTOR.as_pointer())


@intrinsic
def load(typing: object, array: types.Type, at: types.Type) -> Intrinsic:

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        return builder.load(_vector_address(context, builder, signature, args), align=8)

    return _vector(array, at), lower


@intrinsic
def store(typing: object, array: types.Type, at: types.Type, vector: types.Type) -> Intrinsic:

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        builder.store(args[2], _vector_address(context, builder, signature, args), align=8)
        return context.get_dummy_value()

    return types.none(array, at, _vector), lower


@intrinsic
def prefetch(typing: object, array: types.Type, at: types.Type) -> Intrinsic:

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        pointer = address(context, builder, array, args[0], args[1], INT64(0))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32, INT32, INT32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(pointer, cgutils.voidptr_t), *map(INT32, (0, 3, 1))])
        return context.get_dummy_value()

    return types.none(array, types.int64), lower


@intrinsic
def splat(typing: object, value: types.Type) -> Intrinsic:
    return _vector(value), _lowering(lambda builder, vector: vector)


@intrinsic
def maximum(typing: object, left: types.Type, right: types.Type) -> Intrinsic:
    return _vector(left, right), _lowering(larger)


@intrinsic
def where_greater(
    typing: object, left: types.Type, right: types.Type, then: types.Type, otherwise: types.Type
) -> Intrinsic:
    return _vector(left, right, then, otherwise), _lowering(
        lambda builder, a, b, c, d: builder.select(builder.fcmp_ordered(">", a, b), c, d)
    )


@intrinsic
def any_greater(typing: object, left: types.Type, right: types.Type) -> Intrinsic:

    def emit(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
        lanes = builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", lanes, lanes.type(0))

    return types.boolean(left, right), _lowering(emit)


@intrinsic
def lane_sum(typing: object, vector: types.Type) -> Intrinsic:
    return types.float64(vector), _lowering(lambda builder, v: _reduce(builder, v, builder.fadd))


@intrinsic
def lane_max(typing: object, vector: types.Type) -> Intrinsic:
    return types.float64(vector), _lowering(
        lambda builder, v: _reduce(builder, v, lambda a, b: larger(builder, a, b))
    )


@intrinsic
def multiply_add(
    typing: object, left: types.Type, right: types.Type, addend: types.Type
) -> Intrinsic:
    return _vector(left, right, addend), _lowering(fused)


@intrinsic
def low_bits_as_exponent(typing: object, vector: types.Type) -> Intrinsic:
    return _vector(vector), _lowering(
        lambda builder, v: builder.bitcast(
            builder.shl(builder.bitcast(v, _BITS), _bits(52)), VECTOR
        )
    )


@intrinsic
def exponent_as_low_bits(typing: object, vector: types.Type) -> Intrinsic:

    def emit(builder: ir.IRBuilder, v: ir.Value) -> ir.Value:
        exponent = builder.lshr(builder.bitcast(v, _BITS), _bits(52))
        return builder.bitcast(builder.or_(exponent, _bits((1023 + 52) << 52)), VECTOR)

    return _vector(vector), _lowering(emit)


@intrinsic
def transposed(
    typing: object, first: types.Type, second: types.Type, third: types.Type, fourth: types.Type
) -> Intrinsic:

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        def pick(pair: Sequence[ir.Value], lanes: list[int]) -> ir.Value:
            return builder.shuffle_vector(*pair, ir.VectorType(INT32, LANES)(lanes))

        halves = [[pick(args[k : k + 2], [s, s + 4, s + 2, s + 6]) for k in (0, 2)] for s in (0, 1)]
        columns = [pick(pair, [s, s + 1, s + 4, s + 5]) for s in (0, 2) for pair in halves]
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(_vector, LANES)(_vector, _vector, _vector, _vector), lower


@intrinsic
def exchange_single(
    typing: object, array: types.Type, at: types.Type, vector: types.Type
) -> Intrinsic:

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        single = ir.VectorType(ir.FloatType(), LANES)
        pointer = builder.bitcast(
            _vector_address(context, builder, signature, args), single.as_pointer()
        )
        values = [builder.load(pointer, align=4), builder.fptrunc(args[2], single)]
        builder.store(values[1], pointer, align=4)
        widened = [builder.fpext(value, VECTOR) for value in values]
        return context.make_tuple(builder, signature.return_type, widened)

    return types.UniTuple(_vector, 2)(array, at, _vector), lower
