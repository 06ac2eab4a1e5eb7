"""Scans that the input checks need, without a temporary the size of the data."""

import math

from milk._kernels.jit import kernel
from milk._kernels.types import Floats


@kernel
def has_nonfinite(values: Floats, nan_counts: bool) -> bool:
    """Whether a flat array holds infinity or, if that counts, NaN."""
    infinite = missing = False
    for i in range(len(values)):
        infinite |= abs(values[i]) == math.inf
        missing |= values[i] != values[i]
    return infinite or (nan_counts and missing)
