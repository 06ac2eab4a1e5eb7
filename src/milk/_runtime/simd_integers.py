"""Arithmetic on SIMD vectors of integers, for which `simd`'s operators are not defined. Overflow wraps round."""

from typing import Any

from llvmlite import ir
from numba import types

from milk._runtime.simd import _INT32, _intrinsic, _lanewise, _VectorType


@_intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    """a + b in each lane."""
    return _lanewise(ir.IRBuilder.add, a, b)


@_intrinsic
def subtract(_: Any, a: Any, b: Any) -> Any:
    """a - b in each lane."""
    return _lanewise(ir.IRBuilder.sub, a, b)


@_intrinsic
def multiply(_: Any, a: Any, b: Any) -> Any:
    """a · b in each lane."""
    return _lanewise(ir.IRBuilder.mul, a, b)


@_intrinsic
def halves(_: Any, vector: Any) -> Any:
    """The upper and the lower 32 bits of each int64 lane, read as signed integers, in two float32 vectors."""
    half = _VectorType(types.float32, vector.count)
    both = types.UniTuple(half, 2)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        count = vector.count
        words = builder.bitcast(args[0], ir.VectorType(_INT32, 2 * count))
        picks = [ir.VectorType(_INT32, count)(list(range(first, 2 * count, 2))) for first in (1, 0)]
        parts = [builder.shuffle_vector(words, words, pick) for pick in picks]
        return context.make_tuple(builder, both, [builder.sitofp(part, context.get_value_type(half)) for part in parts])

    return both(vector), emit
