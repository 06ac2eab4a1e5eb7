"""Every use of a name that Numba does not document.

They only save time, by milk's own cache and by compiling less. If a release of Numba lacks one of them, milk falls
back on what `numba.njit` does, and at worst compiles again in each process.
"""

import contextlib
import functools
import gc
import pickle
import pkgutil
import sys
import time
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import llvmlite
import numba
import numpy as np

from milk._runtime.cache import Entry, cache_folder
from milk._runtime.fingerprint import digest, fingerprint

_RELEASES = sys.implementation.cache_tag, getattr(sys, "abiflags", ""), *(m.__version__ for m in (numba, llvmlite, np))
_SETTINGS = "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE"  # those that change the code
_WAIT_SECONDS = 60  # for another process, which may have been suspended
_missing: list[str] = []


def _find(path: str, *attributes: str) -> Any:
    """A name from `numba.core`, if it exists and has these attributes. Otherwise it is noted as missing."""
    with contextlib.suppress(ImportError, AttributeError):
        found = pkgutil.resolve_name(f"numba.core.{path}")
        if all(hasattr(found, name) for name in attributes):
            return found
    _missing.append(path)
    return object


_CPUDispatcher: Any = _find("registry:CPUDispatcher", "_numba_type_", "compile", "is_compiling")
_Compiler: Any = _find("compiler:Compiler")
_CompileResult = _find("compiler:CompileResult", "_reduce", "_rebuild")
_JITCodeLibrary: Any = _find("codegen:JITCodeLibrary", "_finalize_final_module", "_optimize_functions")
_NullCache: Any = _find("caching:NullCache", "load_overload", "save_overload")
_TargetOptions = _find("cpu:CPUTargetOptions")
_compiler_lock = _find("compiler_lock:global_compiler_lock")
_dumps = _find("serialize:dumps")
_runtime = _find("runtime:rtsys", "initialize")


def new_dispatcher(function: Callable[..., Any], *, python_calls: bool, counts_references: bool, **options: Any) -> Any:
    """`numba.njit(function, **options)`. One that Python never calls may take and return SIMD vectors."""
    undocumented = {"no_cfunc_wrapper": True, "no_cpython_wrapper": not python_calls, "_nrt": counts_references}
    options |= {name: value for name, value in undocumented.items() if hasattr(_TargetOptions, name)}
    if not _missing and not getattr(numba.config, "DISABLE_JIT", False):
        with contextlib.suppress(AttributeError, TypeError):
            return _Dispatcher(function, {}, {"nopython": True, **options})
    return numba.njit(function, **options)


class _Dispatcher(_CPUDispatcher):  # type: ignore[misc]
    """Compiles a function to machine code, which it caches, only when Python calls it.

    Numba copies each callee into its compiled callers, and optimises it there. Yet it also gives the callee machine
    code and a Python wrapper of its own, at every level of nesting. Here they call a second dispatcher that does not.
    """

    def __init__(self, function: Callable[..., Any], locals: dict[str, Any], options: dict[str, Any]) -> None:
        super().__init__(function, locals, options, pipeline_class=_EntryPointCompiler)
        self._cache = _Cache(self)

    def compile(self, signature: Any) -> Any:
        """If another process is compiling the same entry, wait for it, and let other threads compile meanwhile."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            with _compiler_lock, self._cache.claim(signature) as ours:
                if ours or time.monotonic() > deadline:
                    return self._load_or_compile(signature)
            time.sleep(0.02)

    def _load_or_compile(self, signature: Any) -> Any:
        with _garbage_collection_paused():
            try:
                return super().compile(signature)
            except (AttributeError, TypeError) as error:  # a name that only an instance has, or a changed signature
                _missing.append(str(error))
            return super().compile(signature)

    @property
    def _numba_type_(self) -> Any:
        """What compiled code sees in place of this dispatcher, unless the function is calling itself."""
        return numba.types.Dispatcher(self if _missing or self.is_compiling else self._callee)

    @functools.cached_property
    def _callee(self) -> Any:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return _CPUDispatcher(self.py_func, {}, options, pipeline_class=_CalleeCompiler)


class _EntryPointLibrary(_JITCodeLibrary):  # type: ignore[misc]
    """The LLVM code of a function that Python calls."""

    def _optimize_functions(self, module: Any) -> None:
        """Numba would also build a pipeline of passes for each function that is only declared, and for the wrapper."""
        defined = [each for each in module.functions if not each.is_declaration and module.name != "wrapper"]
        module.data_layout = str(self._codegen.target_data)
        super()._optimize_functions(SimpleNamespace(functions=defined))


class _CalleeLibrary(_EntryPointLibrary):
    """The LLVM code of a function that is only ever copied into its callers, and so needs no machine code."""

    is_fastmath = False

    def _optimize_final_module(self) -> None:
        if self.is_fastmath:  # its sums are reordered here, once, so that every caller gets the same bits
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, *_: Any) -> None:
        """Numba would store a pointer in the machine code."""


class _EntryPointCompiler(_Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        if not _missing:
            self.state.library = _EntryPointLibrary(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _CalleeCompiler(_Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.is_fastmath = bool(self.state.flags.fastmath)
        return super().compile_extra(function)


class _Cache(_NullCache):  # type: ignore[misc]
    """Numba's own cache misses changes to callees in other files. Any error here counts as a miss."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    @property
    def cache_path(self) -> str:
        return str(cache_folder())

    def claim(self, signature: Any) -> contextlib.AbstractContextManager[bool]:
        with contextlib.suppress(Exception):
            return self._entry(signature).claim()
        return contextlib.nullcontext(True)

    def load_overload(self, signature: Any, context: Any, *_: Any) -> Any:
        with contextlib.suppress(Exception):
            if (content := self._entry(signature).read()) is not None:
                _runtime.initialize(context)  # Numba would set up its whole compiler, which takes as long as its import
                return _CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, result: Any, *_: Any) -> None:
        with contextlib.suppress(Exception):
            if not result.library.has_dynamic_globals and not result.lifted:  # those hold this process's addresses
                self._entry(signature).write(_dumps(result._reduce()))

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
