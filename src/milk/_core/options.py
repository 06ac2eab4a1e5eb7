"""Checks on scalar arguments and options."""

import difflib
import math
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

_NUMBERS, _WHOLE_NUMBERS = (float, int, Real), (int, Integral)  # the built-in types first, which are quick to test


def check_number(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    least: float | None = None,
    most: float | None = None,
) -> float:
    """`value` as a finite float within the given limits."""
    if not isinstance(value, _NUMBERS) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    try:
        number = float(value)
    except OverflowError:
        raise ValueError(f"{name} is beyond the range of a float, ±1.8e308.") from None
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {value}.")
    if above is not None and number <= above:
        raise ValueError(f"{name} must be greater than {above}, not {value}.")
    if least is not None and number < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    if most is not None and number > most:
        raise ValueError(f"{name} must be at most {most}, not {value}.")
    return number


def check_count(name: str, value: Any, *, least: int = 1, most: int | None = None) -> int:
    """`value` as an int within the given limits."""
    if not isinstance(value, _WHOLE_NUMBERS) or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    check_number(name, value, least=least, most=most)
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """`value`, which must be one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    """Refuse an unknown keyword at once, before it reaches a function that the caller never heard of."""
    for name in given:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else f"It is not one of {', '.join(known)}."
            raise TypeError(f"Got an unexpected keyword argument {name!r}. {hint}")


def check_pair(name: str, value: Any, example: str) -> tuple[Any, Any]:
    """The two entries of a tuple, list or array, which are not themselves checked."""
    entries = np.asarray(value).tolist() if hasattr(value, "__array__") else value
    if not isinstance(entries, Sequence) or isinstance(entries, str | bytes):
        raise TypeError(f"{name} must be a pair, such as {example}, not {value!r}.")
    if len(entries) != 2:
        raise ValueError(f"{name} must be a pair, such as {example}, not {value!r}.")
    return entries[0], entries[1]
