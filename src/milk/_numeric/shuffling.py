"""Random orders of rows."""

import numpy as np

from milk._runtime.jit import compiled
from milk._runtime.types import Floats, Ints

_CHUNK = 2**15


def permutation(count: int, rng: np.random.Generator | None) -> Ints:
    """`range(count)`, shuffled if there is a generator. NumPy's shuffle is slower, and cannot be interrupted."""
    if rng is None:
        return np.arange(count)
    order = np.empty(count, np.intp)
    for first in range(0, count, _CHUNK):
        _shuffle_into(rng.random(min(_CHUNK, count - first)), first, order)
    return order


@compiled
def _shuffle_into(uniforms: Floats, first: int, order: Ints) -> None:
    """Extend the random permutation `order[:first]` by one entry for each of `uniforms` (inside-out Fisher-Yates)."""
    for i in range(first, first + len(uniforms)):
        j = min(int(uniforms[i - first] * (i + 1)), i)
        order[i] = order[j]
        order[j] = i
