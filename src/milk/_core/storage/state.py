"""Records as JSON and a list of arrays, and back. docs/saved-models.md describes the form."""

import functools
import math
import types
import typing
from collections import abc
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from milk._core.inputs import Names
from milk._core.model import Model
from milk._core.record import FORMAT_VERSION, Record, is_registered, rebuild
from milk._runtime.types import Array

PLAIN_DTYPES = "biufUSMm"


@dataclass
class Encoder:
    """Turns values into JSON, and collects their arrays, each once."""

    arrays: list[Array] = field(default_factory=list)
    numbers: dict[int, int] = field(default_factory=dict)
    column_names: Names = None

    def encode(self, value: Any, place: str) -> Any:
        """The JSON for `value`. `place` names it, should it have none."""
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if kind is bytes:
            return {"bytes": value.hex()}
        if kind is list:
            return self._each(value, place)
        if isinstance(value, tuple):
            return {"tuple": self._each(value, place)}
        if kind is dict:
            return {"dict": [self._each(pair, place) for pair in value.items()]}
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in PLAIN_DTYPES:
            return {"array" if isinstance(value, np.ndarray) else "scalar": self._number(np.asarray(value))}
        if isinstance(value, np.ndarray):
            return {"objects": self._each(value.ravel().tolist(), place), "shape": list(value.shape)}
        if is_registered(kind):
            state = {name: self.encode(part, f"{place}.{name}") for name, part in self._state(value).items()}
            return {"kind": kind.__name__, "state": state}
        what = f"the function {value.__name__}" if hasattr(value, "__name__") else f"of type {kind.__name__}"
        raise TypeError(
            f"{place} is {what}, and milk.save stores only plain data and milk's own models, never code. "
            "Use pickle for this model, and load that only from a source that you trust."
        )

    def _state(self, record: Record) -> dict[str, Any]:
        """Thousands of inner models may share their owner's column names, which they get from it again in `decode`."""
        if isinstance(record, Model) and record.column_names:
            if record.column_names is self.column_names:
                return record._state() | {"column_names": None}
            self.column_names = record.column_names
        return record._state()

    def _each(self, values: abc.Iterable[Any], place: str) -> list[Any]:
        return [self.encode(value, f"{place}[{i}]") for i, value in enumerate(values)]

    def _number(self, array: Array) -> int:
        if id(array) not in self.numbers:
            self.numbers[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return self.numbers[id(array)]


def decode(node: Any, arrays: abc.Callable[[int], Array]) -> Any:
    """The value that `Encoder` turned into `node`. Each record is checked, from the innermost outwards."""
    match node:
        case None | bool() | int() | float() | str():
            return node
        case list():
            return [decode(each, arrays) for each in node]
        case {"float": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"bytes": str(digits)}:
            return bytes.fromhex(digits)
        case {"tuple": list(items)}:
            return tuple(decode(items, arrays))
        case {"dict": list(pairs)}:
            return dict(decode(pairs, arrays))
        case {"array": int(number)}:
            return arrays(number)
        case {"scalar": int(number)}:
            return arrays(number).reshape(())[()]
        case {"objects": list(items), "shape": list(shape)}:
            return np.fromiter(decode(items, arrays), object, len(items)).reshape(shape)
        case {"kind": str(kind), "state": dict(state)}:
            return _checked(rebuild(kind, FORMAT_VERSION, {name: decode(state[name], arrays) for name in state}))
    raise ValueError(f"{node!r:.60} is not a known kind of value")


def _checked(record: Record) -> Record:
    kind, hints = type(record).__name__, _hints(type(record))
    for name, value in record._state().items():
        if not _conforms(value, hints[name]):
            raise ValueError(f"{kind}.{name} has the wrong type")
    try:
        record._check()
    except ValueError as error:
        raise ValueError(f"in {kind}, {error}") from error
    if isinstance(record, Model):
        record._name_columns(record.column_names)
    return record


_hints: abc.Callable[[type], dict[str, Any]] = functools.cache(typing.get_type_hints)


def _conforms(value: Any, hint: Any) -> bool:
    """Whether `value` has the type with which its field is annotated."""
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint is Any:
        return True
    if isinstance(origin, typing.TypeAliasType):
        return _conforms(value, origin.__value__[parts] if parts else origin.__value__)
    if origin in (typing.Union, types.UnionType):
        return any(_conforms(value, part) for part in parts)
    if origin is typing.Literal:
        return any(type(value) is type(part) and value == part for part in parts)
    if not isinstance(value, _STAND_INS.get(origin, origin)):
        return False
    if origin is np.ndarray and parts:
        return _dtype_conforms(value.dtype, typing.get_args(parts[1])[0])
    if origin is tuple and parts and parts[-1] is not ...:
        return len(value) == len(parts) and all(map(_conforms, value, parts, strict=True))
    if origin in (list, tuple, abc.Sequence) and parts:
        return all(_conforms(item, parts[0]) for item in value)
    if origin in (dict, abc.Mapping) and parts:
        return all(_conforms(pair, tuple[parts]) for pair in value.items())  # type: ignore[valid-type]
    return True


_STAND_INS: dict[Any, Any] = {
    bool: (bool, np.bool_),
    int: (int, np.integer),
    float: (float, int, np.floating, np.integer),
    abc.Sequence: (list, tuple, np.ndarray),
}


def _dtype_conforms(dtype: np.dtype[Any], hint: Any) -> bool:
    scalar = typing.get_origin(hint) or hint
    if scalar is np.floating:
        return dtype in (np.float32, np.float64)
    return dtype.kind in "iu" if scalar is np.integer else scalar is Any or np.issubdtype(dtype, scalar)
