"""A SIMD vector type for compiled code. All of the project's LLVM-level code is here, or in `atomics`.

LLVM's own vectoriser stops at 256 bits, and has neither `exp` nor an argmax. A `Vector` fills two of the
processor's widest registers with float32 or float64 lanes. Arithmetic and comparisons work lane by lane,
and broadcast scalars. An index is an integer or a tuple, and the lanes run along the array's last axis,
which must be contiguous.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

type Vector = Any


def _processor_features() -> str:
    try:
        return str(binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES)
    except RuntimeError:  # LLVM cannot tell on this system
        return ""


_FEATURES = _processor_features()
VECTOR_BYTES = 128 if "+avx512f" in _FEATURES else 64 if "+avx" in _FEATURES else 32
PART = VECTOR_BYTES // 8  # the lanes of a float64 vector, or of half a float32 one
LANES = 2 * PART  # the lanes of a float32 vector

_INT32 = ir.IntType(32)
_BYTES = ir.IntType(8).as_pointer()


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype, self.count = dtype, count or VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(f"{dtype}x{self.count}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.count))


def _intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(define))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call one of LLVM's functions; `{}` in its name stands for the type of the first vector it takes."""
    vector = next(arg.type for arg in args if isinstance(arg.type, ir.VectorType))
    name = name.format(f"v{vector.count}{vector.element.intrinsic_name}")
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _broadcast(context: Any, builder: Any, value: Any, given: Any, vector: _VectorType) -> Any:
    if isinstance(given, _VectorType):
        return value
    blank = ir.Constant(context.get_value_type(vector), None)
    first = builder.insert_element(blank, context.cast(builder, value, given, vector.dtype), _INT32(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT32, vector.count), None))


def _lanewise(build: Callable[..., Any], *operands: Any) -> tuple[Any, Callable[..., Any]]:
    """The signature and code of an operation on one or more vectors, and perhaps scalars."""
    vector = next(operand for operand in reversed(operands) if isinstance(operand, _VectorType))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pairs = zip(args, operands, strict=True)
        return build(builder, *(_broadcast(context, builder, *pair, vector) for pair in pairs))

    return vector(*operands), emit


def _overload(symbols: list[Any], build: Callable[..., Any], *, compares: bool = False) -> None:
    def result(a: Any, b: Any) -> _VectorType | None:
        vector = next((side for side in (a, b) if isinstance(side, _VectorType)), None)
        return _VectorType(types.boolean, vector.count) if vector and compares else vector

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _lanewise(build, *signature.args)[1](context, builder, signature, args)

    for symbol in symbols:
        type_callable(symbol)(lambda _: result)
        for sides in (_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType):
            lower_builtin(symbol, *sides)(emit)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


_overload([operator.add, operator.iadd], ir.IRBuilder.fadd)
_overload([operator.sub, operator.isub], ir.IRBuilder.fsub)
_overload([operator.mul, operator.imul], ir.IRBuilder.fmul)
_overload([operator.truediv, operator.itruediv], ir.IRBuilder.fdiv)
_overload([operator.and_, operator.iand], ir.IRBuilder.and_)
_overload([operator.or_, operator.ior], ir.IRBuilder.or_)
_overload([operator.lt], _comparison("<"), compares=True)
_overload([operator.le], _comparison("<="), compares=True)
_overload([operator.gt], _comparison(">"), compares=True)
_overload([operator.ge], _comparison(">="), compares=True)
_overload([operator.eq], _comparison("=="), compares=True)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: _VectorType, touched: int) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    if isinstance(index_type, types.BaseTuple):
        given = list(zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True))
    else:
        given = [(args[1], index_type)]
    index = [context.cast(builder, value, kind, types.intp) for value, kind in given]
    if context.enable_boundscheck and touched:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(touched - 1))]
        cgutils.get_item_pointer(context, builder, array_type, array, last, boundscheck=True)
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


@_intrinsic
def lanes(_: Any, array: Any) -> Any:
    """How many of `array`'s elements one vector holds: a constant."""
    count = _VectorType(array.dtype).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at `array[index]`."""
    vector = _VectorType(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector, vector.count), align=1)

    return vector(array, index), emit


@_intrinsic
def load_part(_: Any, array: Any, index: Any, count: Any) -> Any:
    """`PART` lanes of either precision: at most `count` elements from `array[index]` on, then zeros."""
    vector = _VectorType(array.dtype, PART)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zeros, pointer = context.get_value_type(vector)(None), _address(context, builder, signature, args, vector, 1)
        part = cgutils.alloca_once(builder, zeros.type)
        with builder.if_else(builder.icmp_signed("<", args[2], args[2].type(PART))) as (short, whole):
            with short:  # some processors have no masked load, and imitate it slowly
                limit = _broadcast(context, builder, args[2], count, _VectorType(types.int32, PART))
                mask = builder.icmp_signed("<", limit.type(list(range(PART))), limit)
                name = f"llvm.masked.load.v{PART}{zeros.type.element.intrinsic_name}.p0"
                builder.store(_call(builder, name, zeros.type, pointer, _INT32(1), mask, zeros), part)
            with whole:
                builder.store(builder.load(pointer, align=1), part)
        return builder.load(part)

    return vector(array, index, count), emit


@_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector, or a part, from `array[index]` on."""
    vector = _VectorType(array.dtype, vector.count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector, vector.count), align=1)

    return types.void(array, index, vector), emit


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring the vector at `array[index]` into the cache. The index may be out of bounds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = builder.bitcast(_address(context, builder, signature, args, _VectorType(array.dtype), 0), _BYTES)
        hint = ir.FunctionType(ir.VoidType(), [_BYTES, _INT32, _INT32, _INT32])
        for line in range(0, VECTOR_BYTES, 64):
            arguments = [builder.gep(first, [_INT32(line)]), _INT32(0), _INT32(3), _INT32(1)]  # read, keep, data
            builder.call(cgutils.get_or_insert_function(builder.module, hint, "llvm.prefetch.p0"), arguments)

    return types.void(array, index), emit


@_intrinsic
def convert(_: Any, vector: Any, array: Any) -> Any:
    """The lanes of `vector`, which may be integers, as floats of `array`'s precision."""
    result = _VectorType(array.dtype, vector.count)
    narrows = array.dtype.bitwidth < vector.dtype.bitwidth
    cast = "sitofp" if vector.dtype in types.integer_domain else "fptrunc" if narrows else "fpext"

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return getattr(builder, cast)(args[0], context.get_value_type(result))

    return result(vector, array), emit


@_intrinsic
def transpose_halves(_: Any, tile: Any) -> Any:
    """Transpose in place the left and the right square of a tile of `PART` float32 vectors."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        part = context.get_value_type(_VectorType(tile.dtype, PART))
        parts = builder.bitcast(context.make_array(tile)(context, builder, args[0]).data, part.as_pointer())
        zipped = [lane + side * PART for lane in range(PART) for side in (0, 1)]
        picks = [ir.VectorType(_INT32, PART)(half) for half in (zipped[:PART], zipped[PART:])]
        for side in 0, 1:
            pointers = [builder.gep(parts, [_INT32(2 * row + side)]) for row in range(PART)]
            rows = [builder.load(pointer, align=1) for pointer in pointers]
            for _ in range(PART.bit_length() - 1):  # log2(PART) perfect shuffles make a transpose
                pairs = zip(rows[: PART // 2], rows[PART // 2 :], strict=True)
                rows = [builder.shuffle_vector(*pair, pick) for pair in pairs for pick in picks]
            for row, pointer in zip(rows, pointers, strict=True):
                builder.store(row, pointer, align=1)

    return types.void(tile), emit


@_intrinsic
def accumulate(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Add a vector of either precision to float64 elements, from `array[index]` on."""
    doubles = _VectorType(types.float64, vector.count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, doubles, doubles.count)
        wide = context.get_value_type(doubles)
        builder.store(builder.fadd(builder.load(address, align=1), builder.fpext(args[2], wide)), address, align=1)

    return types.void(array, index, vector), emit


@_intrinsic
def splat(_: Any, array: Any, value: Any) -> Any:
    """A vector of `array`'s kind, with `value` in every lane."""
    vector = _VectorType(array.dtype)
    return vector(array, value), lambda context, builder, _, args: _broadcast(context, builder, args[1], value, vector)


@_intrinsic
def lane_numbers(_: Any, array: Any) -> Any:
    """The vector 0, 1, 2, ... of `array`'s kind."""
    vector = _VectorType(array.dtype)
    return vector(array), lambda context, *_: context.get_value_type(vector)(list(range(vector.count)))


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, "llvm.fmuladd.{}", a.type, a, b, c)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _exp(builder: Any, x: Any) -> Any:
    """Split x into n·ln 2 + r, and multiply Taylor's series for exp(r) by 2^n."""
    single = isinstance(x.type.element, ir.FloatType)
    bits, mantissa, bias, degree = (32, 23, 127, 7) if single else (64, 52, 1023, 12)

    def constant(value: float) -> Any:
        return x.type([value] * x.type.count)

    integers = ir.VectorType(ir.IntType(bits), x.type.count)
    rounder = constant(1.5 * 2**mantissa + bias)  # adding it leaves n + bias in the lowest bits
    underflows = builder.fcmp_ordered("<", x, constant((2 - bias) * math.log(2)))
    x = builder.select(underflows, constant(-bias * math.log(2)), x)  # gives zero, never a slow denormal
    shifted = _fma(builder, x, constant(1 / math.log(2)), rounder)
    n = builder.fsub(shifted, rounder)
    r = _fma(builder, n, constant(-0.693359375), x)  # ln 2 in two parts, the first of them short
    r = _fma(builder, n, constant(2.1219444005469058e-4), r)
    series = constant(1 / math.factorial(degree))
    for power in reversed(range(degree)):
        series = _fma(builder, series, r, constant(1 / math.factorial(power)))
    scale = builder.shl(builder.bitcast(shifted, integers), integers([mantissa] * x.type.count))
    return builder.fmul(series, builder.bitcast(scale, x.type))


@_intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, fused where the processor can."""
    return _lanewise(_fma, a, b, c)


@_intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The larger in each lane; `b` where either is NaN."""
    return _lanewise(_maximum, a, b)


@_intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The smaller in each lane; `b` where either is NaN."""
    return _lanewise(_minimum, a, b)


@_intrinsic
def where(_: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a comparison held, else `otherwise`. One of the two may be a scalar."""
    return _lanewise(ir.IRBuilder.select, mask, then, otherwise)


@_intrinsic
def sqrt(_: Any, x: Any) -> Any:
    """The square root of each lane."""
    return _lanewise(lambda builder, x: _call(builder, "llvm.sqrt.{}", x.type, x), x)


@_intrinsic
def exp(_: Any, x: Any) -> Any:
    """e^x to two units in the last place, for x that cannot overflow. It underflows to zero."""
    return _lanewise(_exp, x)


@_intrinsic
def rough_rsqrt(_: Any, x: Any) -> Any:
    """1/√x to within 4%, for positive x, in two integer operations where a division takes a dozen cycles."""

    def build(builder: Any, x: Any) -> Any:
        bits, magic = (32, 0x5F3759DF) if isinstance(x.type.element, ir.FloatType) else (64, 0x5FE6EB50C7B537A9)
        integers = ir.VectorType(ir.IntType(bits), x.type.count)
        halved = builder.lshr(builder.bitcast(x, integers), integers([1] * x.type.count))
        return builder.bitcast(builder.sub(integers([magic] * x.type.count), halved), x.type)

    return _lanewise(build, x)


def _reduction(combine: Callable[..., Any], vector: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        value = args[0]
        while (half := value.type.count // 2) > 0:
            picks = (ir.VectorType(_INT32, half)(list(range(start, start + half))) for start in (0, half))
            value = combine(builder, *(builder.shuffle_vector(value, value, pick) for pick in picks))
        return builder.extract_element(value, _INT32(0))

    return vector.dtype(vector), emit


@_intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    return _reduction(ir.IRBuilder.fadd, vector)


@_intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest lane."""
    return _reduction(_maximum, vector)


@_intrinsic
def smallest(_: Any, vector: Any) -> Any:
    """The smallest lane."""
    return _reduction(_minimum, vector)


@_intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    """One lane's value."""
    return vector.dtype(vector, types.intp), lambda _, builder, __, args: builder.extract_element(*args)


@_intrinsic
def lane_bits(_: Any, mask: Any) -> Any:
    """A comparison's result as an integer: bit i is set if it held in lane i."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(mask.count))
        return builder.zext(bits, context.get_value_type(types.int64))

    return types.int64(mask), emit


@_intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit, or 64 if there is none."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], cgutils.false_bit)


@_intrinsic
def never_inline(_: Any) -> Any:
    """Keep the calling function from being inlined into its own callers, which then compile faster."""
    return types.void(), lambda _, builder, *__: builder.function.attributes.add("noinline")
