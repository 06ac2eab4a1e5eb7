"""Keeping a query's k nearest rows so far: as a sorted list for a small k, and as a max-heap for a large one.

Of rows that are equally far, the earlier counts as nearer. The functions share these arguments:

neighbours: (k,), row numbers.
distances: (k,), their squared distances.
"""

import numpy as np

from milk._runtime.jit import inline
from milk._runtime.types import Floats, Ints


@inline
def clear(distances: Floats, neighbours: Ints) -> None:
    """Empty a list or a heap. A heap fills from its end, and until it is full its root holds the next free position."""
    for rank in range(len(distances)):
        distances[rank] = np.inf
    neighbours[0] = len(distances) - 1


@inline
def insert(distances: Floats, neighbours: Ints, distance: float, j: int) -> None:
    """Insert row `j` into a sorted list, if it is nearer than the last entry."""
    for rank in range(len(distances) - 1, -1, -1):
        if _nearer(distances[rank], neighbours[rank], distance, j):
            break
        if rank + 1 < len(distances):
            distances[rank + 1], neighbours[rank + 1] = distances[rank], neighbours[rank]
        distances[rank], neighbours[rank] = distance, j


@inline
def push(distances: Floats, neighbours: Ints, distance: float, j: int) -> None:
    """Put row `j` in a heap: in a free place, or in that of the farthest row if it is nearer."""
    if _nearer(distance, j, distances[0], neighbours[0]):
        place = neighbours[0] if distances[0] == np.inf else 0
        neighbours[0] -= 1
        _sink(distances, neighbours, place, len(distances), distance, j)


@inline
def sort_heap(distances: Floats, neighbours: Ints) -> None:
    """Turn a heap into a sorted list."""
    for last in range(len(distances) - 1, 0, -1):
        distance, j = distances[last], neighbours[last]
        distances[last], neighbours[last] = distances[0], neighbours[0]
        _sink(distances, neighbours, 0, last, distance, j)


@inline
def _sink(distances: Floats, neighbours: Ints, place: int, size: int, distance: float, j: int) -> None:
    """Put row `j` at `place` in a heap of `size` entries, and sift it down."""
    child = 2 * place + 1
    while child < size:
        left, right = np.uint64(child), np.uint64(min(child + 1, size - 1))
        child += _nearer(distances[left], neighbours[left], distances[right], neighbours[right])
        farther, row = distances[np.uint64(child)], neighbours[np.uint64(child)]
        if not _nearer(distance, j, farther, row):
            break
        distances[np.uint64(place)], neighbours[np.uint64(place)] = farther, row
        place, child = child, 2 * child + 1
    distances[place], neighbours[place] = distance, j


@inline
def _nearer(distance: float, i: int, other: float, j: int) -> bool:
    return (distance < other) | ((distance == other) & (i < j))
