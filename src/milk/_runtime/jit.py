"""The project's Numba decorators."""

import contextlib
import gc
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from milk._runtime.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_CONSTRUCTORS = frozenset({"arange", "copy", "dot", "empty", "full", "zeros"})  # any other fails to compile


def kernel(function: Function, *, fastmath: frozenset[str] = frozenset()) -> Function:
    """Compile on first call, release the GIL, and cache on disk wherever a folder is writable."""
    options = {"fastmath": set(fastmath), "forceinline": bool(fastmath), "_nrt": _allocates(function)}
    dispatcher = numba.njit(function, **options, **_OPTIONS)
    with contextlib.suppress(RuntimeError):  # there is no source file
        dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def reordering_kernel(function: Function) -> Function:
    """A `kernel` whose sums LLVM may reorder, and so vectorise. NaN and infinity keep their meaning.

    It is inlined into the kernels that call it. Otherwise each would carry a copy that is reordered in its own way, and
    the last bits would depend on which copy a process happened to load first.
    """
    return kernel(function, fastmath=frozenset({"reassoc", "contract", "nsz"}))


def inline(function: Function) -> Function:
    """A step that is compiled into the kernels that call it. It may take and return SIMD vectors.

    Its arithmetic is never reordered, even in a `reordering_kernel`, since that would break `simd.exp`.
    """
    options = {"forceinline": True, "fastmath": False, "no_cpython_wrapper": True, "_nrt": _allocates(function)}
    return cast(Function, numba.njit(function, **options, **_OPTIONS))


def _allocates(function: Callable[..., Any]) -> bool:
    """Whether it makes arrays, or calls an earlier function that does.

    All others only borrow their arrays, and count no references. Counting is atomic, so in a hot loop it costs
    more than the arithmetic, and makes threads that share an array wait for each other.
    """
    names = function.__code__.co_names
    callees = (getattr(function.__globals__.get(name), "targetoptions", {}) for name in names)
    return not _CONSTRUCTORS.isdisjoint(names) or any(options.get("_nrt") for options in callees)


class _NoCollecting(event.Listener):  # type: ignore[misc]
    """Pauses the garbage collector while Numba compiles, or it would go over the compiler's objects again and again."""

    depth, collecting = 0, False

    def on_start(self, _: Any) -> None:
        if not self.depth:
            self.collecting = gc.isenabled()
            gc.disable()
        self.depth += 1

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if not self.depth and self.collecting:
            gc.enable()


event.register("numba:compile", _NoCollecting())
