"""Computing kernel values from the distance engine's tiles, and storing them as Gram matrices.

A kernel is a function of a base: the squared distance for an RBF kernel, and the dot product for the others. A tile is
(rows, lanes), and pairs a few rows with the points of one panel.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from milk._numeric.distances.tiles import PRODUCT_ROWS, distances_from_products, product_tile, row_products
from milk._runtime.jit import compiled, inline
from milk._runtime.simd import Vector, exp, lanes, load, never_inline, store
from milk._runtime.types import Floats, Index, Ints

TILE_ROWS = 8 * PRODUCT_ROWS


class Formula(NamedTuple):
    """Degree 0 is the RBF kernel b·exp(a·‖x−y‖²). Any other is the polynomial (x·y + a)^degree."""

    degree: int
    a: Floats  # (kernels,): one formula may be several kernels, which share their distances or dot products
    b: float


class Operands(NamedTuple):
    """What a kernel matrix is computed from. Its columns are the points in `panels`, and its rows are `rows`."""

    formula: Formula
    panels: Floats  # (panels, features, lanes)
    panel_norms: Floats  # (panels × lanes,), squared
    rows: Floats  # (rows, features)
    row_norms: Floats  # (at least rows,), squared


class GramSource(NamedTuple):
    """Where each row of the kernel matrix is in `gram`, and how to compute those that are not there yet."""

    slots: Ints  # (rows + 1,): each row's slot, or −1. The last entry counts the slots in use.
    operands: Operands


class KernelValues(NamedTuple):
    """All that SMO needs of one or more kernels."""

    grams: Floats  # (kernels, slots, panels × lanes)
    source: GramSource
    diagonals: Floats  # (kernels, rows)


@inline
def aligned_rows(count: Index, width: int, dtype: DTypeLike) -> Floats:
    """An empty matrix that starts on a cache line."""
    raw = np.empty(count * width + 16, dtype)
    skip = -np.intp(raw.ctypes.data) % 64 // raw.itemsize
    return raw[skip : skip + count * width].reshape((count, width))


@inline
def _base(products: Vector, operands: Operands, p: int, i: int) -> Vector:
    """The bases for panel `p` and row `i`, given their dot products."""
    formula, panels, panel_norms, rows, norms = operands
    if formula.degree:
        return products
    return distances_from_products(products, load(panel_norms, p * lanes(panels)) + norms[i], panels, p, rows, i)


@inline
def _value(base: Vector, degree: int, a: float, b: float) -> Vector:
    if degree == 0:
        return exp(base * a) * b
    power = factor = base + a
    remaining = degree - 1
    while remaining:  # by squaring
        power, factor = power * factor if remaining & 1 else power, factor * factor
        remaining >>= 1
    return power


@compiled
def base_tile(operands: Operands, p: int, start: int, stop: int, tile: Floats) -> None:
    """Fill `tile` with the bases for panel `p` and the rows from `start` to `stop`."""
    never_inline()
    product_tile(operands.panels, p, operands.rows, start, stop, tile)
    for i in range(start, stop):
        store(tile, (i - start, 0), _base(load(tile, (i - start, 0)), operands, p, i))


@compiled
def value_tile(formula: Formula, k: int, bases: Floats, count: int, values: Floats, first: Index, at: Index) -> None:
    """Write kernel `k` of the first `count` rows of the tile `bases` to `values`, from row `first`, column `at`."""
    degree, a, b = formula.degree, formula.a[k], formula.b
    for i in range(count):
        store(values, (first + i, at), _value(load(bases, (i, 0)), degree, a, b))


@compiled
def fill_grams(operands: Operands, start: int, stop: int, half: bool, grams: Floats) -> None:
    """Fill the rows from `start` to `stop` of each kernel's Gram matrix. If `half`, stop at the diagonal.

    grams: (kernels, rows, panels × lanes).
    """
    width = lanes(grams)
    tile = aligned_rows(np.intp(TILE_ROWS), width, grams.dtype)
    for first in range(start, stop, TILE_ROWS):
        last = min(first + TILE_ROWS, stop)
        for p in range(-(-last // width) if half else len(operands.panels)):
            base_tile(operands, p, first, last, tile)
            for k in range(len(grams)):
                value_tile(operands.formula, k, tile, last - first, grams[k], first, p * width)


@compiled
def fill_row(operands: Operands, i: int, gram: Floats, slot: int) -> None:
    """Write the first kernel's values for row `i` to row `slot` of `gram` (slots, panels × lanes)."""
    never_inline()
    panels, (degree, a, b) = operands.panels, operands.formula
    for p in range(len(panels)):
        store(gram, (slot, p * lanes(panels)), row_products(panels, p, operands.rows, i))
    for p in range(len(panels)):
        at = slot, p * lanes(panels)
        store(gram, at, _value(_base(load(gram, at), operands, p, i), degree, a[0], b))


@inline
def row_slot(gram: Floats, source: GramSource, i: int) -> int:
    """The slot of row `i` in `gram`. The row is computed now if it is not there yet."""
    slots = source.slots
    if slots[i] < 0:
        slots[i] = slots[-1]
        slots[-1] += 1
        fill_row(source.operands, i, gram, slots[i])
    return int(slots[i])


@compiled
def mirror_grams(start: int, stop: int, grams: Floats) -> None:
    """Complete the rows from `start` to `stop` of symmetric `grams`, from the triangle below the diagonal."""
    for k in range(len(grams)):
        for first in range(start, stop, 16):
            for j in range(first, grams.shape[2]):
                for i in range(first, min(first + 16, stop, j)):
                    grams[k, i, j] = grams[k, j, i] if j < grams.shape[1] else 0


@compiled
def subtract_rows(table: Floats, rows: Ints, factors: Floats, start: int, stop: int, totals: Floats) -> None:
    """Subtract Σ factors[m]·table[rows[m]] from `totals`, in the columns from `start` to `stop`."""
    part = totals[start:stop]
    for m in range(len(rows)):
        values = table[rows[m], start:stop]
        for t in range(len(part)):
            part[t] -= factors[m] * values[t]


@compiled
def look_up(table: Floats, rows: Ints, columns: Ints, values: Floats) -> None:
    """Fill `values` with `table[rows][:, columns]`, which takes NumPy several times as long."""
    for i in range(len(rows)):
        row = table[rows[i]]
        for j in range(len(columns)):
            values[i, j] = row[np.uintp(columns[j])]
