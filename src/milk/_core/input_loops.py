"""Scans that the input checks need, without a temporary the size of the data."""

import math

from milk._runtime.jit import compiled
from milk._runtime.simd import fma, lanes, largest, load, maximum, splat, total
from milk._runtime.types import Floats


@compiled
def has_nonfinite(values: Floats, nan_counts: bool) -> bool:
    """Whether a flat array holds infinity or, if that counts, NaN."""
    infinite = missing = False
    for i in range(len(values)):
        infinite |= abs(values[i]) == math.inf
        missing |= values[i] != values[i]
    return infinite or (nan_counts and missing)


@compiled
def largest_size(values: Floats) -> float:
    """The largest absolute value in a flat array, counting NaN as infinite."""
    sizes, blanks, whole = splat(values, 0), splat(values, 0), len(values) - len(values) % lanes(values)
    for i in range(0, whole, lanes(values)):
        x = load(values, i)
        sizes, blanks = maximum(maximum(x, 0 - x), sizes), fma(x, 0, blanks)
    size, blank = largest(sizes), total(blanks)
    for value in values[whole:]:
        size, blank = max(size, abs(value)), blank + value * 0
    return float(size) if blank == 0 else math.inf
