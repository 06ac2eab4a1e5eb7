"""Applying the default classifier's scaling."""

import math

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Floats, Ints

CENTRE, SPREAD, LOWEST, HIGHEST, FILL, FACTOR, OFFSET = range(7)  # the rows of `terms`
KNEE = 4.0  # spreads from the centre, beyond which values are compressed
TAIL = 4.0  # spreads, into which everything beyond the knee fits


@inline
def compressed(z: float) -> float:
    """`z` itself up to the knee. Beyond it, a bounded function that keeps the order of any values."""
    if abs(z) <= KNEE:
        return z
    return math.copysign(KNEE + TAIL - TAIL / (1 + math.log(1 + (abs(z) - KNEE) / TAIL)), z)


@compiled
def scale_rows(rows: Floats, columns: Ints, terms: Floats, scaled: Floats) -> None:
    """Scale some of the columns, as `RobustScaling` describes.

    rows : (n, width)
    columns : (kept,)
    terms : (7, kept)
    scaled : (n, kept), which is filled
    """
    for i in range(len(rows)):
        for j in range(len(columns)):
            cell = rows[i, columns[j]]
            z = (cell - terms[CENTRE, j]) / terms[SPREAD, j]
            usable = math.isfinite(cell) and terms[LOWEST, j] <= z <= terms[HIGHEST, j]
            scaled[i, j] = (compressed(z) if usable else terms[FILL, j]) * terms[FACTOR, j] + terms[OFFSET, j]
