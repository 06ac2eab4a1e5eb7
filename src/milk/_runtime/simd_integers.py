"""Arithmetic on SIMD vectors of integers, for which `simd`'s operators are not defined. Overflow wraps round."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from milk._runtime.simd import _BYTES, _INT32, _address, _intrinsic, _lanewise, _VectorType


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
    """The upper and the lower 32 bits of each int64 lane, in two int32 vectors."""
    half = _VectorType(types.int32, vector.count)
    both = types.UniTuple(half, 2)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        count = vector.count
        words = builder.bitcast(args[0], ir.VectorType(_INT32, 2 * count))
        picks = [ir.VectorType(_INT32, count)(list(range(first, 2 * count, 2))) for first in (1, 0)]
        parts = [builder.shuffle_vector(words, words, pick) for pick in picks]
        return context.make_tuple(builder, both, parts)

    return both(vector), emit


@_intrinsic
def prefetch_element(_: Any, array: Any, index: Any) -> Any:
    """`simd.prefetch` for the one cache line that holds `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args, _VectorType(array.dtype), 0), _BYTES)
        hint = ir.FunctionType(ir.VoidType(), [_BYTES, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, hint, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # read, keep, data

    return types.void(array, index), emit
