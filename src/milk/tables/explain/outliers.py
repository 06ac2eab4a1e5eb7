"""The range of a column, not counting a few wild cells."""

import numpy as np

from milk._runtime.types import Floats


def usual_range(values: Floats, reach: float) -> tuple[float, float]:
    """The lowest and highest value that is not wild, or NaN if all are missing.

    A value is wild if it lies beyond the middle 98% of the values by more than `reach` times their span.

    >>> usual_range(np.array([*range(20), 1e20]), reach=3)
    (0.0, 19.0)
    """
    ordered = np.sort(values[~np.isnan(values)]).astype(np.float64)
    if not len(ordered):
        return np.nan, np.nan
    trimmed = min(len(ordered) // 12, 2) + len(ordered) // 100
    low, high = float(ordered[trimmed]), float(ordered[-1 - trimmed])
    if margin := reach * (high - low):
        ordered = ordered[(ordered >= low - margin) & (ordered <= high + margin)]
    return float(ordered[0]), float(ordered[-1])
