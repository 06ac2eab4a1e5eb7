"""Matrix products that use every thread, and give the same bits however many there are."""

import functools
import math
import operator

import numpy as np

from milk._core.threads import parallel_map, parallel_spans, serial_blas
from milk._kernels.types import Floats

_BLOCK = 256  # enough rows for BLAS to run near its peak
_UNPACKED = 10**6  # multiplications up to which OpenBLAS skips packing, and so reads a tall operand only once


def safe_unit(size: float) -> float:
    """What to divide values of this size by, to keep their squares in range: 1, or a power of two, which is exact."""
    return 1.0 if 1e-3 < size < 1e12 else math.ldexp(0.5, math.frexp(size)[1])


def product(left: Floats, right: Floats, out: Floats | None = None, less: Floats | None = None) -> Floats:
    """`left @ right - less`, in `left`'s precision. `out` may be `left`. The caller holds `serial_blas`."""
    right = np.ascontiguousarray(right, left.dtype)
    result = np.empty((len(left), right.shape[1]), left.dtype) if out is None else out
    height = _UNPACKED // right.size if 16 * right.size <= _UNPACKED else _BLOCK

    def fill(start: int, stop: int) -> None:
        for first in range(start, stop, height):
            block = np.matmul(left[first : first + height], right, out=result[first : first + height])
            if less is not None:
                block -= less

    parallel_spans(fill, len(left), right.size / 2 + 4 * sum(right.shape), multiple=height)
    return result


def gram(rows: Floats) -> Floats:
    """`rows @ rows.T`, exactly symmetric. `rows` may be a transposed view."""
    with serial_blas():
        return _gram_by_blocks(rows) if len(rows) > _BLOCK else _summed_products(rows, rows, 4 * _BLOCK)


def _summed_products(a: Floats, b: Floats, shortest: int) -> Floats:
    """`a @ b.T`, as a sum over stretches of their long axis."""

    def part(start: int, stop: int) -> Floats:
        return a[:, start:stop] @ b[:, start:stop].T

    parts = parallel_spans(part, a.shape[1], len(a) * (len(b) / 2 + 16), multiple=shortest)
    return functools.reduce(operator.iadd, parts)


def _gram_by_blocks(rows: Floats) -> Floats:
    count = len(rows)
    products = np.empty((count, count), rows.dtype)
    blocks = _even_slices(count, _BLOCK)

    def fill(pair: tuple[slice, slice]) -> None:
        a, b = pair
        products[a, b] = block = _summed_products(rows[a], rows[b], 16 * _BLOCK)
        products[b, a] = block.T

    parallel_map(fill, [(a, b) for i, a in enumerate(blocks) for b in blocks[i:]])
    return products


def cross(rows: Floats, others: Floats) -> Floats:
    """`rows @ others.T`, in tiles or, where there would be only one, as a sum over stretches of the columns."""
    products = np.empty((len(rows), len(others)), rows.dtype)
    tiles = [(a, b) for a in _even_slices(len(rows), 2 * _BLOCK) for b in _even_slices(len(others), _BLOCK)]

    def part(start: int, stop: int) -> Floats:
        return rows[:, start:stop] @ others[:, start:stop].T

    with serial_blas():
        if len(tiles) == 1:
            work = products.size + 16 * (len(rows) + len(others))
            return functools.reduce(operator.iadd, parallel_spans(part, rows.shape[1], work, multiple=2 * _BLOCK))
        parallel_map(lambda tile: np.matmul(rows[tile[0]], others[tile[1]].T, out=products[tile]), tiles)
    return products


def _even_slices(count: int, most: int) -> list[slice]:
    edges = np.linspace(0, count, -(-count // most) + 1).astype(int).tolist()
    return list(map(slice, edges, edges[1:]))


def times(matrix: Floats, vector: Floats) -> Floats:
    """`matrix @ vector`, for a matrix in either order that is not empty. The caller holds `serial_blas`."""
    rows, columns = matrix.shape
    if matrix.flags.c_contiguous or rows > columns:
        size = 4 if matrix.flags.c_contiguous else 8 * _BLOCK
        return np.concatenate(parallel_spans(lambda a, b: matrix[a:b] @ vector, rows, 16 * columns, multiple=size))
    parts = parallel_spans(lambda a, b: matrix[:, a:b] @ vector[a:b], columns, 16 * rows, multiple=4)
    return functools.reduce(operator.iadd, parts)
