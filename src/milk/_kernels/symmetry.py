"""Comparing a square matrix with its transpose, without making one."""

import math

from milk._kernels.jit import kernel
from milk._kernels.types import Floats

TILE = 64  # rows whose mirror images are read together


@kernel
def scan_mirrored(matrix: Floats, start: int, stop: int) -> tuple[float, float, float]:
    """For these rows up to the diagonal: the least entry, the greatest, and the widest gap from a mirror image.

    NaN or infinity makes the gap infinite.
    """
    low = high = widest = 0.0
    for first in range(start, stop, TILE):
        last = min(first + TILE, stop)
        for j in range(last):
            for i in range(first, last):
                entry = matrix[j, i]
                gap = abs(entry - matrix[i, j])
                if not (gap <= widest and low <= entry <= high):
                    low, high, widest = min(low, entry), max(high, entry), max(widest, gap if gap == gap else math.inf)
    return low, high, widest
