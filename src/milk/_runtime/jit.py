"""The decorators that compile a function with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from milk._runtime.numba_internals import known_options, use_cache

Function = TypeVar("Function", bound=Callable[..., Any])

_CONSTRUCTORS = frozenset({"arange", "copy", "dot", "empty", "full", "zeros"})  # any other fails to compile


def compiled(function: Function) -> Function:
    """Compile on the first call, and keep the result on disk. The compiled code releases the GIL."""
    dispatcher = _dispatcher(function, forceinline=False)  # or it would inherit its caller's setting
    use_cache(dispatcher)
    return cast(Function, dispatcher)


def compiled_fastmath(function: Function) -> Function:
    """Like `compiled`, but LLVM may reorder sums, and so vectorise them. NaN and infinity keep their meaning.

    It is inlined into compiled callers. Otherwise each would carry a copy that is reordered in its own way, and the
    last bits would depend on which copy a process happened to load first.
    """
    dispatcher = _dispatcher(function, fastmath={"reassoc", "contract", "nsz"}, forceinline=True)
    use_cache(dispatcher)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """A step that only compiled functions call, and that becomes part of them. It may take and return SIMD vectors.

    Its arithmetic is never reordered, even inside `compiled_fastmath`, since that would break `simd.exp`.
    """
    return cast(Function, _dispatcher(function, forceinline=True, **known_options(no_cpython_wrapper=True)))


def _dispatcher(function: Callable[..., Any], fastmath: set[str] | bool = False, **options: Any) -> Any:
    options |= known_options(no_cfunc_wrapper=True, _nrt=_allocates(function))
    return numba.njit(function, nogil=True, error_model="numpy", fastmath=fastmath, **options)


def _allocates(function: Callable[..., Any]) -> bool:
    """Whether it makes arrays, or calls an earlier function that does.

    All others only borrow their arrays, and count no references. Counting is atomic, so in a hot loop it costs
    more than the arithmetic, and makes threads that share an array wait for each other.
    """
    names = function.__code__.co_names
    callees = (getattr(function.__globals__.get(name), "targetoptions", {}) for name in names)
    return not _CONSTRUCTORS.isdisjoint(names) or any(options.get("_nrt") for options in callees)


kernel, reordering_kernel = compiled, compiled_fastmath
