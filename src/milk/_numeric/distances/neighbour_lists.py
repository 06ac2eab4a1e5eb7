"""Keeping a query's nearest rows in order. Of rows equally far, the earlier is nearer.

A few `neighbours` and their `distances` are kept as a sorted list, and many as a heap.
"""

import numpy as np

from milk._runtime.jit import inline
from milk._runtime.types import Floats, Ints


@inline
def clear(distances: Floats, neighbours: Ints) -> None:
    """Begin a list or a heap. A heap fills from its end, and until it is full its root names the next free place."""
    for rank in range(len(distances)):
        distances[rank] = np.inf
    neighbours[0] = len(distances) - 1


@inline
def insert(distances: Floats, neighbours: Ints, distance: float, j: int) -> None:
    """Put row `j` in its place in a sorted list, if it has one."""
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
    """Let row `j` take a `place`, and sink to its own."""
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
