"""Writing out the rows of a sparse linear model's matrix."""

import math

import numpy as np

from milk._runtime.jit import compiled
from milk._runtime.types import Floats, Ints

FLAGS = 3
"""Columns for a cell that is far too low, missing, or far too high."""

_FAR = 8.0  # the z-score at which a line levels off, so that a wild cell cannot tilt it
_REACH = 2.4  # of smoothed numbers


@compiled
def fill_entries(scores: Floats, smoothed: Floats, found: Ints, knots: int, columns: Ints, values: Floats) -> None:
    """Fill each row's entries: the 1; every number's line; its flag or left hat; its right hat; and every level.

    scores, smoothed : rows × numbers, from `NumberScales.standardised`
    found : rows × factors, each level's number or -1
    knots : how many hat functions a number has. With none, there are no entries for right hats
    columns, values : rows × entries
    """
    numbers, each = scores.shape[1], 1 + FLAGS + knots
    levels_start = columns.shape[1] - found.shape[1]
    for i in range(len(scores)):
        columns[i, 0], values[i, 0] = 0, 1
        for j in range(numbers):
            missing, first = math.isnan(scores[i, j]), 1 + each * j
            line = 0.0 if missing else min(max(scores[i, j], -_FAR), _FAR)
            flagged, left = missing or abs(line) == _FAR, 1 + numbers + j
            columns[i, 1 + j], values[i, 1 + j] = first, line
            columns[i, left], values[i, left] = first + 2 + (line > 0) - (line < 0), flagged
            if knots:
                place = (smoothed[i, j] + np.float32(_REACH)) * np.float32((knots - 1) / (2 * _REACH))
                hat, right = first + 1 + FLAGS + int(place), 0.0 if flagged else place - int(place)
                columns[i, left + numbers], values[i, left + numbers] = hat + 1, right
                if not flagged:
                    columns[i, left], values[i, left] = hat, 1 - right
        for j in range(found.shape[1]):
            is_known = found[i, j] >= 0
            columns[i, levels_start + j] = found[i, j] + 1 + each * numbers if is_known else 0
            values[i, levels_start + j] = is_known
