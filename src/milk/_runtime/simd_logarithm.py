"""The logarithm of a SIMD vector, which LLVM would take one lane at a time."""

import math
from typing import Any

from llvmlite import ir

from milk._runtime.simd import _fma, _intrinsic, _lanewise


def _log(builder: Any, x: Any) -> Any:
    """Split x into m·2^n with m near 1, and add n·ln 2 to the series for 2·artanh((m - 1) / (m + 1))."""
    width, mantissa, degree = (32, 23, 9) if isinstance(x.type.element, ir.FloatType) else (64, 52, 21)
    integers = ir.VectorType(ir.IntType(width), x.type.count)

    def constant(value: float) -> Any:
        return x.type([value] * x.type.count)

    bits, shift = builder.bitcast(x, integers), integers([mantissa] * x.type.count)
    n = builder.ashr(builder.sub(bits, builder.bitcast(constant(math.sqrt(0.5)), integers)), shift)
    m = builder.bitcast(builder.sub(bits, builder.shl(n, shift)), x.type)
    ratio = builder.fdiv(builder.fsub(m, constant(1)), builder.fadd(m, constant(1)))
    square, series = builder.fmul(ratio, ratio), constant(2 / degree)
    for power in range(degree - 2, 0, -2):
        series = _fma(builder, series, square, constant(2 / power))
    return _fma(builder, builder.sitofp(n, x.type), constant(math.log(2)), builder.fmul(series, ratio))


@_intrinsic
def log(_: Any, x: Any) -> Any:
    """The natural logarithm to three units in the last place, for x that is positive and not denormal."""
    return _lanewise(_log, x)
