"""Looking up the levels of categories, and of pairs of them."""

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Floats, Ints

_MISSING = 0x7FC00000


@inline
def _bits(cell: float) -> int:
    """The 32 bits of a cell in single precision, which are the same for every NaN and for both zeros."""
    return int(np.float32(cell + 0.0).view(np.int32)) & 0xFFFFFFFF if cell == cell else _MISSING


@inline
def _key(first: float, second: float) -> int:
    return _bits(first) << 32 | _bits(second)


@compiled
def fill_keys(cells: Floats, first: int, second: int, keys: Ints) -> None:
    """Fill `keys` (rows) with a number for each row's values in two columns of `cells` (rows × columns)."""
    for i in range(len(cells)):
        keys[i] = _key(cells[i, first], cells[i, second])


@compiled
def find_levels(cells: Floats, pairs: Ints, starts: Ints, keys: Ints, found: Ints) -> None:
    """Fill `found` (rows × factors) with the position of each row's key in `keys`, or -1 if it is not there.

    cells : rows × columns
    pairs : factors × 2, the columns of each factor
    starts : factors + 1, where each factor's sorted run of `keys` starts
    """
    for i in range(len(cells)):
        for factor in range(len(pairs)):
            key = _key(cells[i, pairs[factor, 0]], cells[i, pairs[factor, 1]])
            position, length = starts[factor], starts[factor + 1] - starts[factor]
            while length > 1:
                half = length // 2
                position += half * (keys[position + half] <= key)
                length -= half
            found[i, factor] = position if length and keys[position] == key else -1
