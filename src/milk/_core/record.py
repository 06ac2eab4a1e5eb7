"""What learners, models and kernels have in common: they are small records of their fields."""

import functools
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, dataclass_transform

import numpy as np

FORMAT_VERSION = 2
"""Of the state in model files and pickles. Raise it in any release that adds or changes a kind or a field."""

KINDS: dict[str, type[Record]] = {}
"""Our record classes. Files and pickles know them by name alone, so a class may move but not be renamed."""


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def record[Value](cls: type[Value]) -> type[Value]:
    """`@dataclass`, keeping `Record`'s repr and comparing by identity, since fields may be arrays."""
    return dataclass(eq=False, repr=False)(cls)


@record
class Record:
    """A dataclass whose fields are its whole state. Declare subclasses with `@record`."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith("milk."):
            if KINDS.get(cls.__name__, cls).__module__ != cls.__module__:
                raise TypeError(f"Two records are named {cls.__name__}, so saved models could not tell them apart.")
            KINDS[cls.__name__] = cls

    def _check(self) -> None:
        """Refuse fields that do not fit together. `load` calls this once it has checked their types."""

    def _fields(self) -> tuple[str, ...]:
        return _field_names(type(self))

    def _state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._fields()}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not _is_derived(type(self), name)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: _writeable(value) for name, value in state.items()})

    def __reduce_ex__(self, protocol: Any) -> Any:
        if is_registered(type(self)):
            return rebuild, (type(self).__name__, FORMAT_VERSION, self._state())
        return super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        shown = (f"{each.name}={_brief(getattr(self, each.name))}" for each in fields(self) if each.repr)
        return f"{type(self).__name__}({', '.join(shown)})"


class NewerFormat(ValueError):
    """A saved model needs a later release."""


def check_version(version: int) -> None:
    """Refuse state that a later release wrote."""
    if version > FORMAT_VERSION:
        raise NewerFormat(
            f"A newer release of milk saved this model, in format version {version}; this one reads up to "
            f"version {FORMAT_VERSION}. Upgrade milk."
        )


def is_registered(kind: type) -> bool:
    """Whether `kind` is one of our record classes, and not a user's subclass."""
    return KINDS.get(kind.__name__) is kind


def rebuild(kind: str, version: int, state: dict[str, Any]) -> Record:
    """The record of this kind and state, as saved in a model file or a pickle. Absent fields take their defaults."""
    check_version(version)
    if kind not in KINDS:
        raise NewerFormat(f"This release of milk has no {kind!r:.60}. If a newer one saved the model, upgrade milk.")
    rebuilt = object.__new__(KINDS[kind])
    values = {each.name: state.get(each.name, each.default) for each in fields(rebuilt)}
    if wrong := [name for name in values | state if values.get(name, MISSING) is MISSING]:
        raise ValueError(f"{kind} has {'an unknown' if wrong[0] in state else 'no'} field {wrong[0]!r:.60}")
    rebuilt.__setstate__(values)
    return rebuilt


rebuild.__module__ = "milk"  # pickles name it `milk.rebuild`, and so never depend on where our code lives


def same(a: Any, b: Any) -> bool:
    """Whether two options are sure to behave alike."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Record):
        return all(map(same, a._state().values(), b._state().values(), strict=True))
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b, strict=True))
    return isinstance(a, str | int | float | np.generic) and bool(a == b)


_field_names: Callable[[type], tuple[str, ...]] = functools.cache(lambda kind: tuple(f.name for f in fields(kind)))


def _writeable(value: Any) -> Any:
    """A copy of a read-only array, such as joblib and Ray unpickle. Numba would compile every loop again for it."""
    return np.array(value) if isinstance(value, np.ndarray) and not value.flags.writeable else value


def _is_derived(kind: type, name: str) -> bool:
    return isinstance(getattr(kind, name, None), functools.cached_property)


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return repr(value.tolist()) if value.size <= 10 else f"<{'×'.join(map(str, value.shape))} array>"
    return getattr(value, "__name__", None) or repr(value)
