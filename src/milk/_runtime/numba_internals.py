"""Every use of a name that Numba does not document.

They only save time. If a release of Numba lacks one, milk still runs, and at worst compiles again in each process.
So each is looked up when it is needed, and any error from it counts as a miss.
"""

import contextlib
import gc
import pickle
import sys
from collections.abc import Iterator
from typing import Any

import llvmlite
import numba
import numpy as np

from milk._runtime.cache import Entry, cache_folder
from milk._runtime.fingerprint import digest, fingerprint

_RELEASES = sys.implementation.cache_tag, getattr(sys, "abiflags", ""), *(m.__version__ for m in (numba, llvmlite, np))
_SETTINGS = "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE"  # those that change the code


def known_options(**options: Any) -> dict[str, Any]:
    """Those of the undocumented options of `njit` that this release has."""
    known = getattr(sys.modules.get("numba.core.cpu"), "CPUTargetOptions", None)
    return {name: value for name, value in options.items() if hasattr(known, name)}


def use_cache(dispatcher: Any) -> None:
    """Make a dispatcher keep its machine code in milk's cache. Numba's own misses changes to callees in other files."""
    with contextlib.suppress(ImportError, AttributeError):
        from numba.core.compiler_lock import global_compiler_lock

        cache, compile_signature = _Cache(dispatcher), dispatcher.compile

        def compile_once(signature: Any) -> Any:
            with global_compiler_lock, cache.while_compiling(), _garbage_collection_paused():
                return compile_signature(signature)

        if all(hasattr(cache, name) for name in dir(dispatcher._cache) if not name.startswith("_")):
            dispatcher._cache, dispatcher.compile = cache, compile_once


class _Cache:
    """What a dispatcher expects of its `_cache`."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher
        self._locks = contextlib.ExitStack()

    @property
    def cache_path(self) -> str:
        return str(cache_folder())

    def while_compiling(self) -> contextlib.AbstractContextManager[Any]:
        """Ends by releasing the lock that a miss takes, whether or not the compilation succeeds."""
        return self._locks

    def load_overload(self, signature: Any, context: Any, *_: Any) -> Any:
        with contextlib.suppress(Exception):
            from numba.core.compiler import CompileResult
            from numba.core.runtime import rtsys

            entry = self._entry(signature)
            if (content := entry.read()) is None:
                self._locks.enter_context(entry.locked())
                content = entry.read()  # another process may have compiled it while we waited
            if content is not None:
                rtsys.initialize(context)  # Numba would set up its whole compiler, which takes as long as its import
                return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, result: Any, *_: Any) -> None:
        with contextlib.suppress(Exception):
            from numba.core.serialize import dumps

            if not result.library.has_dynamic_globals and not result.lifted:  # those hold this process's addresses
                self._entry(signature).write(dumps(result._reduce()))

    def enable(self) -> None:
        """Numba's switches for a cache. An entry that is named by its content never needs them."""

    disable = flush = enable

    def _entry(self, signature: Any) -> Entry:
        function = self._dispatcher
        processor = function.targetctx.codegen().magic_tuple()
        settings = [getattr(numba.config, name, None) for name in _SETTINGS]
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}".replace("<", "").replace(">", "")
        variant = digest([list(map(_describe_type, signature)), processor, settings])
        return Entry(name, digest([fingerprint(function), _RELEASES]), variant)


def _describe_type(kind: Any) -> Any:
    """The name of a Numba type leaves out a named tuple's fields, whose order decides where each is found."""
    if isinstance(kind, numba.types.Callable) and not isinstance(kind, numba.types.NumberClass):
        raise TypeError("Code that is compiled for a function as its argument cannot be cached.")
    parts = kind.types if isinstance(kind, numba.types.BaseTuple) else [kind.dtype] if hasattr(kind, "dtype") else []
    named = getattr(kind, "instance_class", None), getattr(kind, "fields", None)
    return str(kind), named, [_describe_type(part) for part in parts if part is not kind]


@contextlib.contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """The collector would search the compiler's many objects again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
