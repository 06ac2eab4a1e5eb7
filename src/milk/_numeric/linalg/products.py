"""Matrix products that use every thread, and give the same bits however many there are."""

import functools
import math
import operator
from itertools import pairwise

import numpy as np

from milk._runtime.threads import parallel_map, parallel_spans, serial_blas
from milk._runtime.types import Floats

_BLOCK = 256  # enough rows for BLAS to run near its peak
_UNPACKED = 10**6  # multiplications up to which OpenBLAS skips packing, and so reads a tall operand only once
_LONGEST = 2**32  # multiplications in one call to BLAS, which Ctrl-C cannot stop
_TASKS = 32  # enough to keep sixteen threads evenly busy


def safe_unit(size: float) -> float:
    """A power of two by which to divide values of this size, so that their squares stay in range: usually 1."""
    return 1.0 if 1e-3 < size < 1e12 else math.ldexp(0.5, math.frexp(size)[1])


def product(left: Floats, right: Floats, out: Floats | None = None, offsets: Floats | None = None) -> Floats:
    """`left @ right - offsets`, in `left`'s precision. `out` may be `left`. The caller holds `serial_blas`."""
    right = np.ascontiguousarray(right, left.dtype)
    if len(left) * right.size <= _UNPACKED:
        return np.matmul(left, right, out=out) if offsets is None else np.subtract(left @ right, offsets, out=out)
    result = np.empty((len(left), right.shape[1]), left.dtype) if out is None else out
    thin = 16 * right.size <= _UNPACKED and right.shape[1] <= 64
    height = _UNPACKED // right.size if thin else min(_LONGEST // right.size + 1, _BLOCK)

    def fill(start: int, stop: int) -> None:
        for first in range(start, stop, height):
            block = np.matmul(left[first : first + height], right, out=result[first : first + height])
            if offsets is not None:
                block -= offsets

    parallel_spans(fill, len(left), right.size / 2 + 4 * sum(right.shape), multiple=height)
    return result


def gram(rows: Floats) -> Floats:
    """`rows @ rows.T`, exactly symmetric. `rows` may be a transposed view."""
    return cross(rows, rows)


def cross(rows: Floats, others: Floats) -> Floats:
    """`rows @ others.T`, for half the work if they are the same array. Either may be a transposed view."""
    with serial_blas():
        return rows @ others.T if rows.size * len(others) <= _UNPACKED else _tiled_products(rows, others)


def _tiled_products(rows: Floats, others: Floats) -> Floats:
    """`cross`, one tile of the result at a time. If the tiles are too few to share out, the columns are cut too."""
    depth, symmetric = rows.shape[1], others is rows
    products = np.empty((len(rows), len(others)), rows.dtype)
    tiles = [(a, b) for a in _blocks(len(rows)) for b in _blocks(len(others)) if not symmetric or a.start <= b.start]
    shortest = min(max(depth * len(tiles) // _TASKS, 2 * _BLOCK), _LONGEST // _BLOCK**2)

    def fill(tile: tuple[slice, slice]) -> None:
        a, b = tile
        products[a, b] = block = _summed_products(rows[a], others[b], shortest)
        if symmetric and a != b:
            products[b, a] = block.T

    parallel_map(fill, tiles)
    return products


def _summed_products(a: Floats, b: Floats, shortest: int) -> Floats:
    """`a @ b.T`, as a sum over runs of at least `shortest` columns."""

    def part(start: int, stop: int) -> Floats:
        return a[:, start:stop] @ b[:, start:stop].T

    parts = parallel_spans(part, a.shape[1], len(a) * len(b) / 2 + 8 * (len(a) + len(b)), multiple=shortest)
    return functools.reduce(operator.iadd, parts)


def _blocks(count: int) -> list[slice]:
    """`range(count)`, cut evenly into as few blocks as will do."""
    blocks = -(-count // _BLOCK)
    return [slice(*edges) for edges in pairwise(count * i // blocks for i in range(blocks + 1))]


def times(matrix: Floats, vector: Floats) -> Floats:
    """`matrix @ vector`, for a matrix in either order that is not empty. The caller holds `serial_blas`."""
    rows, columns = matrix.shape
    if matrix.flags.c_contiguous or rows > columns:
        size = 4 if matrix.flags.c_contiguous else 8 * _BLOCK
        return np.concatenate(parallel_spans(lambda a, b: matrix[a:b] @ vector, rows, 16 * columns, multiple=size))
    parts = parallel_spans(lambda a, b: matrix[:, a:b] @ vector[a:b], columns, 16 * rows, multiple=4)
    return functools.reduce(operator.iadd, parts)
