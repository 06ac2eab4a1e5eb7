"""Comparing a square matrix with its transpose, without making one."""

import math

import numpy as np

from milk._runtime.jit import compiled
from milk._runtime.simd import PART, convert, fma, largest, load, load_part, maximum, minimum, smallest, splat, total
from milk._runtime.types import Floats

STRIP = PART  # rows whose mirror images are read together
_LENGTH = 128  # of the part of a strip that is transposed at a time


@compiled
def scan_mirrored(matrix: Floats, start: int, stop: int) -> tuple[float, float, float]:
    """For these rows up to the diagonal: the least entry, the greatest, and the widest gap from a mirror image.

    NaN or infinity makes the gap infinite.
    """
    tile = np.empty((_LENGTH, STRIP))
    low = high = widest = poison = splat(tile, 0)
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
                widest, poison = maximum(widest, maximum(gaps, 0 - gaps)), fma(gaps, 0, poison)
    return smallest(low), largest(high), largest(widest) if total(poison) == 0 else math.inf
