"""Kernel values from the distance engine's tiles: stored as a Gram matrix, or summed at once into margins.

A formula is (degree, a, b). Degree 0 is the RBF kernel b·exp(a·‖x−y‖²); any other is (x·y + a)^degree.
An expansion is (starts, members): column p sums over the rows `members[starts[p]:starts[p + 1]]`, ascending.
"""

from typing import TypeAlias

import numpy as np

from milk._kernels.distances import GROUP, centre_rows, product_tile, row_products, settled_distances
from milk._kernels.jit import inline, kernel
from milk._kernels.simd import Vector, accumulate, exp, fma, lane, lanes, load, splat, store
from milk._kernels.types import Floats, Ints

Formula: TypeAlias = tuple[int, float, float]
Layout: TypeAlias = tuple[Floats, Floats]  # panels or rows, and their squared norms
Expansion: TypeAlias = tuple[Ints, Ints]

TILE_ROWS = 8 * GROUP
_RUN = 16  # terms summed in the working precision. A class's terms share a sign, so longer sums would lose digits.


@inline
def aligned_rows(count: int, width: int, like: Floats) -> Floats:
    """An empty matrix of `like`'s type that starts on a cache line."""
    raw = np.empty(count * width + 16, like.dtype)
    skip = -np.intp(raw.ctypes.data) % 64 // raw.itemsize
    return raw[skip : skip + count * width].reshape((count, width))


@inline
def _kernel_values(
    products: Vector, formula: Formula, panels: Floats, p: int, norms: Vector, rows: Floats, i: int
) -> Vector:
    degree, a, b = formula
    if degree == 0:
        return exp(settled_distances(products, norms, panels, p, rows, i) * a) * b
    power = base = products + a
    for _ in range(degree - 1):
        power *= base
    return power


@kernel
def _kernel_tile(formula: Formula, across: Layout, p: int, down: Layout, start: int, stop: int, tile: Floats) -> None:
    (panels, panel_norms), (rows, norms) = across, down
    product_tile(panels, p, rows, start, stop, tile)
    own_norms = load(panel_norms, p * lanes(panels))
    for i in range(start, stop):
        values = _kernel_values(load(tile, (i - start, 0)), formula, panels, p, own_norms + norms[i], rows, i)
        store(tile, (i - start, 0), values)


@kernel
def fill_gram(formula: Formula, across: Layout, down: Layout, start: int, stop: int, lower: bool, gram: Floats) -> None:
    """Fill the rows of `gram` from `start` to `stop`; if `lower`, only as far as the diagonal."""
    width = lanes(gram)
    tile = aligned_rows(TILE_ROWS, width, gram)
    for first in range(start, stop, TILE_ROWS):
        last = min(first + TILE_ROWS, stop)
        for p in range(-(-last // width) if lower else len(across[0])):
            _kernel_tile(formula, across, p, down, first, last, tile)
            for i in range(first, last):
                store(gram, (i, p * width), load(tile, (i - first, 0)))


@kernel
def fill_row(formula: Formula, across: Layout, down: Layout, i: int, gram: Floats, slot: int) -> None:
    """Put the kernel values of row `i` in `gram[slot]`."""
    (panels, panel_norms), (rows, norms) = across, down
    for p in range(len(panels)):
        store(gram, (slot, p * lanes(panels)), row_products(panels, p, rows, i))
    for p in range(len(panels)):
        at = p * lanes(panels)
        both_norms = load(panel_norms, at) + norms[i]
        store(gram, (slot, at), _kernel_values(load(gram, (slot, at)), formula, panels, p, both_norms, rows, i))


@kernel
def mirror_gram(start: int, stop: int, gram: Floats) -> None:
    """Complete the rows from `start` to `stop` from the triangle below the diagonal."""
    for first in range(start, stop, 16):
        for j in range(first, gram.shape[1]):
            for i in range(first, min(first + 16, stop, j)):
                gram[i, j] = gram[j, i] if j < len(gram) else 0


@kernel
def add_terms(tile: Floats, first: int, members: Ints, spans: Ints, coefs: Floats, sums: Floats, at: int) -> None:
    """Add the terms from `spans[0, p]` to `spans[1, p]` to the vector at `sums[c, p, at]`.

    `tile` holds the kernel values of the rows from `first` on.
    """
    for p in range(spans.shape[1]):
        for start in range(spans[0, p], spans[1, p], _RUN):
            for c in range(len(coefs)):
                total = splat(tile, 0)
                for m in range(np.uintp(start), np.uintp(min(start + _RUN, spans[1, p]))):
                    total = fma(load(tile, (members[m] - first, 0)), coefs[c, m], total)
                accumulate(sums, (c, p, at), total)


@inline
def _chunk_rows(features: int, width: int) -> int:
    """So many rows, with their tile, stay in the second-level cache."""
    return GROUP * (1 + 8192 // (features + width))


@inline
def _advance(expansion: Expansion, spans: Ints, first: int, last: int) -> None:
    """Move each column's span on to its terms for the rows from `first` to `last`."""
    starts, members = expansion
    for p in range(spans.shape[1]):
        end = spans[0, p] = spans[1, p] if first else starts[p]
        while end < starts[p + 1] and members[end] < last:
            end += 1
        spans[1, p] = end


@kernel
def add_kernel_sums(
    formula: Formula,
    across: Layout,
    down: Layout,
    expansion: Expansion,
    coefs: Floats,
    owners: Ints,
    start: int,
    stop: int,
    sums: Floats,
) -> None:
    """For the panels from `start` to `stop`, add Σ coefs[owners[panel], c, m]·K(members[m], ·) to `sums[c, p]`."""
    rows, width = down[0], lanes(down[0])
    chunk, spans = _chunk_rows(rows.shape[1], width), np.empty((2, sums.shape[1]), np.intp)
    tile = aligned_rows(min(chunk, len(rows)), width, rows)
    for first in range(0, len(rows), chunk):
        last = min(first + chunk, len(rows))
        _advance(expansion, spans, first, last)
        for panel in range(start, stop):
            _kernel_tile(formula, across, panel, down, first, last, tile)
            add_terms(tile, first, expansion[1], spans, coefs[owners[panel]], sums, panel * width)


@kernel
def row_margins(
    formula: Formula, support: Layout, centre: Floats, row: Floats, expansion: Expansion, coefs: Floats, biases: Floats
) -> Floats:
    """`add_kernel_sums` for a single row, to the same bits. Here it is the support vectors that fill the lanes."""
    members = expansion[1]
    centred, norm, values = np.empty((1, len(centre))), np.empty(1), np.empty((1, len(support[1])))
    centre_rows(row, centre, centred, norm)
    fill_row(formula, support, (centred, norm), 0, values, 0)
    margins, spans = np.empty((len(biases), 1)), np.empty((2, len(biases)), np.intp)
    chunk = _chunk_rows(len(centre), lanes(values))
    for p in range(len(biases)):
        margins[p, 0] = biases[p]
    for first in range(0, values.size, chunk):
        _advance(expansion, spans, first, first + chunk)
        for p in range(len(biases)):
            for start in range(spans[0, p], spans[1, p], _RUN):
                total = splat(values, 0)
                for m in range(np.uintp(start), np.uintp(min(start + _RUN, spans[1, p]))):
                    total = fma(values[0, np.uintp(members[m])], coefs[m], total)
                margins[p, 0] += lane(total, 0)
    return margins


@kernel
def subtract_rows(table: Floats, rows: Ints, factors: Floats, start: int, stop: int, totals: Floats) -> None:
    """Subtract Σ factors[m]·table[rows[m]] from `totals`, in the columns from `start` to `stop`."""
    part = totals[start:stop]
    for m in range(len(rows)):
        values = table[rows[m], start:stop]
        for t in range(len(part)):
            part[t] -= factors[m] * values[t]
