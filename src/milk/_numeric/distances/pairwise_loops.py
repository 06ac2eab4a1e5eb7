"""Compiled loops that fill a matrix of squared distances or, if `root` is true, of distances.

rows: (n, features), with squared lengths `row_norms` (n,).
others: (m, features), or the same points as `panels`, with squared lengths `norms` (at least m,).
out, products: (n, m).
"""

import math

import numpy as np

from milk._numeric.distances.tiles import CANCELLATION, PRODUCT_ROWS, distances_from_products, product_tile
from milk._runtime.jit import compiled, compiled_fastmath
from milk._runtime.simd import lanes, load, sqrt, store
from milk._runtime.types import Floats

_CACHED_CELLS = 2**16  # how much of the panels stays in the second-level cache while all the rows pass by
_CHUNK = 256  # entries that are scanned again if one of them has lost its digits


@compiled
def fill_distances(rows: Floats, row_norms: Floats, panels: Floats, norms: Floats, root: bool, out: Floats) -> None:
    """Fill `out` from `rows` and `panels`, a tile at a time."""
    width = lanes(panels)
    tile, step = np.empty((PRODUCT_ROWS, width), panels.dtype), max(_CACHED_CELLS // (width * rows.shape[1]), 1)
    for block in range(0, len(panels), step):
        for start in range(0, len(rows), PRODUCT_ROWS):
            stop = min(start + PRODUCT_ROWS, len(rows))
            for p in range(block, min(block + step, len(panels))):
                product_tile(panels, p, rows, start, stop, tile)
                column, panel_norms = p * width, load(norms, p * width)
                for i in range(start, stop):
                    products = load(tile, (i - start, 0))
                    distances = distances_from_products(products, panel_norms + row_norms[i], panels, p, rows, i)
                    distances = sqrt(distances) if root else distances
                    if column + width <= out.shape[1]:
                        store(out, (i, column), distances)
                    else:
                        store(tile, (i - start, 0), distances)
                        for lane in range(out.shape[1] - column):
                            out[i, column + lane] = tile[i - start, lane]


@compiled_fastmath
def _direct_distance(x: Floats, y: Floats) -> float:
    distance = 0.0
    for f in range(len(x)):
        difference = np.float64(x[f]) - y[f]
        distance += difference * difference
    return distance


@compiled
def fill_direct_distances(rows: Floats, others: Floats, out: Floats) -> None:
    """Fill `out` with squared distances from differences. It reads `rows` only once, which suits few `others`."""
    for i in range(len(rows)):
        for j in range(len(others)):
            out[i, j] = _direct_distance(rows[i], others[j])


@compiled
def products_to_distances(
    products: Floats, rows: Floats, row_norms: Floats, others: Floats, norms: Floats, root: bool
) -> None:
    """Turn `products`, which is `rows @ others.T`, into distances in place, as `distances_from_products` would."""
    for i in range(len(rows)):
        out, norm = products[i], row_norms[i]
        for first in range(0, len(out), _CHUNK):
            chunk, chunk_norms, cancelled = out[first : first + _CHUNK], norms[first : first + _CHUNK], 0
            for j in range(len(chunk)):
                chunk[j] = norm + chunk_norms[j] - 2 * chunk[j]
                cancelled += chunk[j] < (norm + chunk_norms[j]) * CANCELLATION
            for j in range(len(chunk) if cancelled else 0):
                if chunk[j] < (norm + chunk_norms[j]) * CANCELLATION:
                    chunk[j] = _direct_distance(rows[i], others[first + j])
        for j in range(len(out) if root else 0):
            out[j] = math.sqrt(out[j])
