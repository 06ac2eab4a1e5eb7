"""What threads need to share out tasks in compiled code, without the GIL."""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _atomic(operation: str) -> Any:
    def define(_: Any, counters: Any, row: Any, operand: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            array, index = context.make_array(counters)(context, builder, args[0]), [args[1], args[1].type(0)]
            pointer = cgutils.get_item_pointer(context, builder, counters, array, index)
            if operation == "load":
                return builder.load_atomic(pointer, "acquire", 8)
            return builder.atomic_rmw(operation, pointer, args[2], "acq_rel")

        return types.int64(counters, types.intp, types.int64), emit

    return intrinsic(define)


# Each is an indivisible operation on `counters[row, 0]`, an int64, and gives the number that was there.
atomic_load, atomic_add, atomic_max = _atomic("load"), _atomic("add"), _atomic("max")


@intrinsic  # type: ignore[untyped-decorator]
def spin_pause(_: Any) -> Any:
    """Leave the core to its other hardware thread for a moment."""

    def emit(_: Any, builder: Any, *__: Any) -> None:
        if platform.machine() in ("x86_64", "AMD64"):
            pause = ir.FunctionType(ir.VoidType(), [])
            builder.call(cgutils.get_or_insert_function(builder.module, pause, "llvm.x86.sse2.pause"), [])

    return types.void(), emit
