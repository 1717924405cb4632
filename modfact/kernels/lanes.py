"""For numba: 32 floats as one value, which stays in vector registers through a loop.

Places count from the start of a contiguous float32 array, and are not checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 32
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZEROS = _VECTOR(None)


class _Lanes(types.Type):
    pass


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


_TYPE = _Lanes("Lanes")
# Callers leave out the first argument, which numba's own annotations do not know.
_intrinsic: Any = intrinsic


def _address(context: Any, builder: Any, kind: Any, array: Any, place: Any) -> Any:
    start = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [place]), _VECTOR.as_pointer())


@_intrinsic
def load(_: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, array, *given), align=4)

    return _TYPE(array, types.intp), emit


@_intrinsic
def store(_: Any, array: Any, place: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, given: Any) -> None:
        builder.store(given[2], _address(context, builder, array, *given[:2]), align=4)

    return types.none(array, types.intp, lanes), emit


@_intrinsic
def add_scaled(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """`total + factor * lanes`, where `factor` is one number."""

    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        index, flags = ir.IntType(32), ["contract"]
        first = builder.insert_element(_ZEROS, given[1], index(0))
        factors = builder.shuffle_vector(first, first, ir.VectorType(index, LANES)(None))
        return builder.fadd(given[0], builder.fmul(factors, given[2], flags=flags), flags=flags)

    return _TYPE(total, types.float32, lanes), emit


@_intrinsic
def where_positive(_: Any, signs: Any, lanes: Any) -> Any:
    """`lanes`, with zeros where `signs` is zero or less. A NaN passes, as in torch's ReLU."""

    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_unordered(">", given[0], _ZEROS), given[1], _ZEROS)

    return _TYPE(signs, lanes), emit


@_intrinsic
def nonzero_bits(_: Any, lanes: Any) -> Any:
    """A word with one bit for each lane, the first lowest."""

    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        flags = builder.fcmp_unordered("!=", given[0], _ZEROS)
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

    return types.uint64(lanes), emit


@_intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of the lowest set bit of a word that is not zero."""

    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.cttz(given[0], ir.IntType(1)(True))

    return types.uint64(types.uint64), emit
