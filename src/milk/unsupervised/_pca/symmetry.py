"""Comparing a square matrix with its transpose, without copying it."""

import math

import numpy as np

from milk._runtime.jit import compiled
from milk._runtime.simd import PART, convert, fma, largest, load, load_part, maximum, minimum, smallest, splat, total
from milk._runtime.types import Floats

STRIP = PART  # rows that are compared with their columns at once
_LENGTH = 128  # of the part of a strip that is transposed at a time


@compiled
def scan_symmetry(matrix: Floats, start: int, stop: int) -> tuple[float, float, float]:
    """Scan rows `start` to `stop` of `matrix` (n, n), as far as the diagonal.

    Return the least entry, the greatest, and the largest |matrix[i, j] - matrix[j, i]|. The last is infinite if
    there is a NaN or an infinity.
    """
    tile = np.empty((_LENGTH, STRIP))
    low = high = widest = non_finite = splat(tile, 0)
    for first in range(start, stop, STRIP):
        count = min(STRIP, stop - first)
        tile.fill(0)
        for left in range(0, first + count, _LENGTH):
            length = min(_LENGTH, first + count - left)
            for i in range(count):
                row = matrix[first + i, left:]
                for j in range(length):
                    tile[j, i] = row[j]
            for j in range(length):
                entries = load(tile, (j, 0))
                gaps = entries - convert(load_part(matrix, (left + j, first), count), tile)
                low, high = minimum(low, entries), maximum(high, entries)
                widest, non_finite = maximum(widest, maximum(gaps, 0 - gaps)), fma(gaps, 0, non_finite)
    return smallest(low), largest(high), largest(widest) if total(non_finite) == 0 else math.inf
