"""What learners, models and kernels have in common: they are small records of their fields."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Generic, TypeVar, dataclass_transform

import numpy as np

Value = TypeVar("Value")


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def record(cls: type[Value]) -> type[Value]:
    """`@dataclass`, keeping `Record`'s repr and comparing by identity, since fields may be arrays."""
    return dataclass(eq=False, repr=False)(cls)


@record
class Record:
    """A dataclass whose fields are its whole state. Declare subclasses with `@record`."""

    def _fields(self) -> list[str]:
        return [each.name for each in fields(self)]

    def _state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._fields()}

    def __getstate__(self) -> dict[str, Any]:
        return self._state()

    def __repr__(self) -> str:
        shown = (f"{each.name}={_brief(getattr(self, each.name))}" for each in fields(self) if each.repr)
        return f"{type(self).__name__}({', '.join(shown)})"


class derived(Generic[Value]):
    """An attribute computed on first use, and never pickled.

    Python 3.11's `cached_property` holds one lock for all instances, which would serialise our threads.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value


def same(a: Any, b: Any) -> bool:
    """Whether two options are sure to behave alike."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Record):
        return all(map(same, a._state().values(), b._state().values()))
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return isinstance(a, str | int | float | np.generic) and bool(a == b)


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return repr(value.tolist()) if value.size <= 10 else f"<{'×'.join(map(str, value.shape))} array>"
    return getattr(value, "__name__", None) or repr(value)
