"""A digest of everything that decides what a compiled function does, by which it is found in the cache.

Numba copies a function's callees, and the constants that it reads, into its machine code. So the digest covers the
function's bytecode and all that it refers to, in any file. Comments, docstrings, line numbers and dates do not count.
"""

import functools
import hashlib
import re
import sys
from collections.abc import Iterator
from enum import EnumMeta
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted


def fingerprint(function: Any) -> str:
    """A digest of a compiled function, and of every function and constant that it can reach."""
    return digest([_summary(each)[0] for each in reachable(function)])


def reachable(function: Any) -> list[Any]:
    """The function, and then each function that it names, directly or through others."""
    found = [function]
    for each in found:
        found.extend(callee for callee in _summary(each)[1] if callee not in found)
    return found


def digest(value: object) -> str:
    """A short digest of a value's `repr`."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


@functools.cache
def _summary(function: Any) -> tuple[str, list[Any]]:
    """A digest of one function with the values that it reads, and the functions among those values."""
    python = function.py_func if is_jitted(function) else getattr(function, "__wrapped__", function)
    names = sorted(set(_names(python.__code__)))
    callees: list[Any] = []

    def describe(value: Any, modules_seen: tuple[ModuleType, ...] = ()) -> Any:
        match value:
            case CodeType():
                constants = [None if each is python.__doc__ else describe(each) for each in value.co_consts]
                return value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, constants
            case ModuleType() if value.__name__.startswith("milk") and value not in modules_seen:
                members = vars(value)
                return [(name, describe(members[name], (*modules_seen, value))) for name in names if name in members]
            case ModuleType():
                return value.__name__
            case np.ndarray():
                return value.dtype, value.shape, value.tobytes()
            case tuple() | list():
                return describe(type(value)), [describe(each) for each in value]
            case set() | frozenset():
                return sorted(map(repr, value))
            case dict():
                return [(key, describe(each)) for key, each in value.items()]
            case EnumMeta():
                return repr(list(value))
            case type():
                return repr(value), getattr(value, "_fields", None)
            case _ if is_jitted(value) or _is_our_function(value):
                callees.append(value)
                return value.__module__, value.__qualname__
        return re.sub(r" at 0x\w+", "", repr(value))

    read = {name: python.__globals__[name] for name in names if name in python.__globals__}
    enclosed = [cell.cell_contents for cell in python.__closure__ or ()]
    settings = function.targetoptions if is_jitted(function) else _source(python.__module__)
    parts = [python.__module__, python.__qualname__, python.__code__, python.__defaults__, enclosed, read, settings]
    return digest(describe(parts)), callees


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that this code, or a function inside it, names."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_our_function(value: Any) -> bool:
    """Whether it is an intrinsic of milk's, or a plain function that Numba has been taught to call."""
    python = getattr(value, "__wrapped__", value)
    return isinstance(python, FunctionType) and str(python.__module__).startswith("milk.")


@functools.cache
def _source(module: str) -> str:
    """A module that extends Numba counts as a whole, since what it registers, such as `+` for vectors, has no name."""
    return digest(Path(str(sys.modules[module].__file__)).read_bytes())
