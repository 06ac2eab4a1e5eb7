"""The inner loops of every distance computation: products and distances between rows and a panel.

A *panel* holds as many points as a SIMD vector has lanes, transposed so that each point has a lane:
`panels[p, f, lane]` is feature f of point `p * lanes + lane`. A *tile* holds the results of a few rows against one
panel. It fits in the first-level cache and the caller uses it at once, so the full n×m matrix is never stored unless
it is the answer.

The functions share these arguments:

panels: (panels, features, lanes).
rows: (rows, features), the points on the other side.
"""

from collections.abc import Iterable

import numpy as np

from milk._runtime.jit import compiled, compiled_fastmath, inline
from milk._runtime.simd import Vector, fma, lane_bits, lanes, load, prefetch, splat, store, where
from milk._runtime.types import Floats
from milk._runtime.unrolling import never_unroll

PRODUCT_ROWS = 6  # rows that share one pass over a panel; their sums fill twelve registers
CANCELLATION = 2.0**-10  # below this share of the norms, |x|² + |y|² - 2 x·y has lost too many digits


@compiled_fastmath
def centre_rows(points: Floats, centre: Floats, rows: Floats, norms: Floats) -> None:
    """Fill `rows` with `points - centre`, and `norms` (rows,) with their squared lengths. `rows` may be float32."""
    for i in range(len(points)):
        norm = 0.0
        for f in range(len(centre)):
            rows[i, f] = points[i, f] - centre[f]
            norm += rows[i, f] * rows[i, f]
        norms[i] = norm


@compiled
def transpose_rows(rows: Floats, panels: Floats) -> None:
    """Fill `panels` from `rows`. Lanes past the last row are zero."""
    width = lanes(panels)
    for p in range(len(panels)):
        used = min(width, len(rows) - p * width)
        for f in range(rows.shape[1]):
            store(panels, (p, f, 0), splat(panels, 0))
            for lane in range(used):
                panels[p, f, lane] = rows[p * width + lane, f]


@inline
def tile_products(panels: Floats, p: int, rows: Floats, first: int) -> tuple[Vector, ...]:
    """Dot products of panel `p` with the `PRODUCT_ROWS` rows from `first` on. Past the end, the last row repeats."""
    last = len(rows) - 1
    r1, r2, r3 = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    chosen = first, r1, r2, r3, min(first + 4, last), min(first + 5, last)
    return chosen_products(panels, p, rows, chosen, range(rows.shape[1]), 0)


@inline
def chosen_products(
    panels: Floats, p: int, rows: Floats, chosen: tuple[int, ...], columns: Iterable[int], ahead: int
) -> tuple[Vector, ...]:
    """Dot products of panel `p` with the `PRODUCT_ROWS` rows numbered in `chosen`, summed over the given `columns`.

    Unless `ahead` is 0, the panel is prefetched so many columns in advance.
    """
    r0, r1, r2, r3, r4, r5 = chosen
    s0 = s1 = s2 = s3 = s4 = s5 = splat(panels, 0)
    for column in columns:
        never_unroll()
        if ahead:
            prefetch(panels, (p, column + ahead, 0))
        x, f = load(panels, (p, column, 0)), np.uint64(column)  # an unsigned index needs no check for wrapping
        s0, s1, s2 = fma(x, rows[r0, f], s0), fma(x, rows[r1, f], s1), fma(x, rows[r2, f], s2)
        s3, s4, s5 = fma(x, rows[r3, f], s3), fma(x, rows[r4, f], s4), fma(x, rows[r5, f], s5)
    return s0, s1, s2, s3, s4, s5


@inline
def row_products(panels: Floats, p: int, rows: Floats, i: int) -> Vector:
    """Dot products of panel `p` with row `i`: the same bits as `tile_products` gives."""
    products = splat(panels, 0)
    for f in range(rows.shape[1]):
        products = fma(load(panels, (p, f, 0)), rows[i, f], products)
    return products


@inline
def direct_distances(panels: Floats, p: int, rows: Floats, i: int) -> Vector:
    """Squared distances from panel `p` to row `i`, by differences: slower, but nothing cancels."""
    distances = splat(panels, 0)
    for f in range(rows.shape[1]):
        difference = load(panels, (p, f, 0)) - rows[i, f]
        distances = fma(difference, difference, distances)
    return distances


@inline
def product_tile(panels: Floats, p: int, rows: Floats, start: int, stop: int, tile: Floats) -> None:
    """Fill `tile[i - start]` with the dot products of panel `p` and row i, for i from `start` to `stop`."""
    whole = stop - (stop - start) % PRODUCT_ROWS
    for first in range(start, whole, PRODUCT_ROWS):
        products = tile_products(panels, p, rows, first)
        for offset in range(PRODUCT_ROWS):
            store(tile, (first + offset - start, 0), products[offset])
    for i in range(whole, stop):
        store(tile, (i - start, 0), row_products(panels, p, rows, i))


@inline
def distances_from_products(products: Vector, norms: Vector, panels: Floats, p: int, rows: Floats, i: int) -> Vector:
    """Squared distances from panel `p` to row `i`, given their dot `products` and the sums of their squared `norms`.

    A distance that is tiny beside the norms is computed again from differences. So every result is non-negative,
    exactly symmetric, zero between equal points, and has lost at most ten bits.
    """
    distances = fma(products, -2, norms)
    accurate = distances > norms * CANCELLATION
    if lane_bits(accurate) == (1 << lanes(panels)) - 1:
        return distances
    return where(accurate, distances, direct_distances(panels, p, rows, i))
