"""The project's Numba decorators, and a disk cache that cannot go stale."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_CONSTRUCTORS = frozenset({"arange", "copy", "dot", "empty", "full", "zeros"})  # any other fails to compile
_FOLDER = Path(__file__).parent


def kernel(function: Function, *, fastmath: frozenset[str] = frozenset()) -> Function:
    """Compile on first call, release the GIL, and cache on disk wherever a folder is writable."""
    dispatcher = numba.njit(function, fastmath=set(fastmath), forceinline=False, _nrt=_allocates(function), **_OPTIONS)
    with contextlib.suppress(RuntimeError):  # Numba found nowhere to write
        dispatcher._cache = _SourceKeyedCache(function)
    return cast(Function, dispatcher)


def reordering_kernel(function: Function) -> Function:
    """A `kernel` whose sums LLVM may reorder, and so vectorise. NaN and infinity keep their meaning."""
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


class _SourceKeyedCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache watches a function's own file only. This one also watches all that the file imports."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        module = self._py_func.__module__.rpartition(".")[2]
        return super()._index_key(signature, codegen), _fingerprint(module), numba.config.BOUNDSCHECK

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (AttributeError, ImportError):  # an earlier release's index names a type that has since been renamed
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs the next process time, not this one its result
            super().save_overload(signature, compiled)


@functools.cache
def _fingerprint(module: str) -> str:
    source = (_FOLDER / f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from milk\._kernels\.(\w+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_fingerprint, imported)]).encode()).hexdigest()
