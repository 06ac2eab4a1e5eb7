"""Keeping LLVM from unrolling a loop that already uses every register."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def never_unroll(_: Any) -> Any:
    """Keep the enclosing loop from being unrolled. It compiles to no instruction.

    AVX2 has 16 vector registers. LLVM would unroll a loop with 12 accumulators, spill them, and halve its speed.
    """

    def emit(_: Any, builder: Any, *__: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), emit
