"""Random orders of rows."""

import numpy as np

from milk._numeric.shuffling_loops import shuffle_into
from milk._runtime.types import Ints

_CHUNK = 2**15


def permutation(count: int, rng: np.random.Generator | None) -> Ints:
    """`range(count)`, shuffled if there is a generator. NumPy's shuffle is slower, and cannot be interrupted."""
    if rng is None:
        return np.arange(count)
    order = np.empty(count, np.intp)
    for first in range(0, count, _CHUNK):
        shuffle_into(rng.random(min(_CHUNK, count - first)), first, order)
    return order
