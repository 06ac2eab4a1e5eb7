"""The decorators that compile a function with Numba."""

from collections.abc import Callable
from typing import Any, cast

from milk._runtime.numba_internals import new_dispatcher

_CONSTRUCTORS = frozenset({"arange", "copy", "dot", "empty", "full", "zeros"})  # any other fails to compile


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on the first call, and keep the result on disk. The compiled code releases the GIL."""
    return _compile(function, python_calls=True, forceinline=False, fastmath=False)


def compiled_fastmath[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `compiled`, but LLVM may reorder sums, and so vectorise them. NaN and infinity keep their meaning.

    It is inlined into compiled callers. Otherwise each would carry a copy that is reordered in its own way, and the
    last bits would depend on which copy a process happened to load first.
    """
    return _compile(function, python_calls=True, forceinline=True, fastmath={"reassoc", "contract", "nsz"})


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A step that only compiled functions call, and that becomes part of them. It may take and return SIMD vectors.

    Its arithmetic is never reordered, even inside `compiled_fastmath`, since that would break `simd.exp`.
    """
    return _compile(function, python_calls=False, forceinline=True, fastmath=False)


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Every option is spelt out, since Numba takes one that is not from whichever function calls first."""
    options |= {"nogil": True, "error_model": "numpy", "counts_references": _allocates(function)}
    return cast(Function, new_dispatcher(function, **options))


def _allocates(function: Callable[..., Any]) -> bool:
    """Whether it makes arrays, or calls an earlier function that does.

    All others only borrow their arrays, and count no references. Counting is atomic, so in a hot loop it costs
    more than the arithmetic, and makes threads that share an array wait for each other.
    """
    names = function.__code__.co_names
    callees = (getattr(function.__globals__.get(name), "targetoptions", {}) for name in names)
    return not _CONSTRUCTORS.isdisjoint(names) or any(options.get("_nrt") for options in callees)
