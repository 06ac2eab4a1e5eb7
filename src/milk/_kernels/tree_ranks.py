"""Turning columns into ranks, which is all that a tree needs to know of them.

NumPy sorts integers several times faster than it argsorts floats. So each value becomes an integer that sorts
as it does, and its lowest bits, those of `mask`, are replaced by its row.
"""

import numpy as np

from milk._kernels.jit import borrowing_kernel
from milk._kernels.types import Floats, Ints

_LARGEST = 2**63 - 1


@borrowing_kernel
def sort_keys(features: Floats, sources: Ints, twins_from: int, mask: int, values: Ints, keys: Ints) -> None:
    """Fill a row of `values` and of `keys` for each of `sources`. NaN sorts last, or first from `twins_from` on."""
    for row in range(len(features)):
        for c in range(len(sources)):
            x = features[row, np.uint32(sources[c])] + 0.0  # which is never minus zero
            bits = np.float64(x).view(np.int64)
            missing = _LARGEST if c < twins_from else -_LARGEST
            values[c, row] = value = missing if x != x else bits ^ (bits >> 63 & _LARGEST)
            keys[c, row] = value & ~mask | row


@borrowing_kernel
def rank_sorted(values: Ints, keys: Ints, mask: int, ranks: Ints) -> bool:
    """Cut sorted `keys` down to their rows, and number each column's distinct values.

    Say whether the values were in order, which the bits that the rows replaced may have spoilt.
    """
    ordered = True
    for c in range(len(keys)):
        rank, last = 0, values[c, keys[c, 0] & mask]
        for i in range(keys.shape[1]):
            row = np.uint32(keys[c, i] & mask)
            rank += values[c, row] != last
            ordered &= values[c, row] >= last
            keys[c, i], ranks[c, row], last = row, rank, values[c, row]
    return ordered
