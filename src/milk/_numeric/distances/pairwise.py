"""The reduction of the distance engine that keeps everything: the matrix of distances itself."""

import math

import numpy as np

from milk._numeric.distances.tiles import CANCELLED, GROUP, product_tile, settled_distances
from milk._runtime.jit import kernel, reordering_kernel
from milk._runtime.simd import lanes, load, sqrt, store
from milk._runtime.types import Floats

_CACHED_CELLS = 2**16  # how much of the panels stays in the second-level cache while all the rows pass by
_STRETCH = 256  # entries that are searched again for one doubt, such as a row's distance to itself


@kernel
def fill_distances(rows: Floats, row_norms: Floats, panels: Floats, norms: Floats, root: bool, out: Floats) -> None:
    """Fill `out` with squared distances, or their roots, from `rows` to the points in `panels`."""
    width = lanes(panels)
    tile, step = np.empty((GROUP, width)), max(_CACHED_CELLS // (width * rows.shape[1]), 1)
    for block in range(0, len(panels), step):
        for start in range(0, len(rows), GROUP):
            stop = min(start + GROUP, len(rows))
            for p in range(block, min(block + step, len(panels))):
                product_tile(panels, p, rows, start, stop, tile)
                column, panel_norms = p * width, load(norms, p * width)
                for i in range(start, stop):
                    products = load(tile, (i - start, 0))
                    distances = settled_distances(products, panel_norms + row_norms[i], panels, p, rows, i)
                    distances = sqrt(distances) if root else distances
                    if column + width <= out.shape[1]:
                        store(out, (i, column), distances)
                    else:
                        store(tile, (i - start, 0), distances)
                        for lane in range(out.shape[1] - column):
                            out[i, column + lane] = tile[i - start, lane]


@reordering_kernel
def _direct_distance(x: Floats, y: Floats) -> float:
    distance = 0.0
    for f in range(len(x)):
        difference = np.float64(x[f]) - y[f]
        distance += difference * difference
    return distance


@kernel
def fill_direct_distances(rows: Floats, others: Floats, out: Floats) -> None:
    """Fill `out` with squared distances by differences, which suits few `others`: `rows` are read only once."""
    for i in range(len(rows)):
        for j in range(len(others)):
            out[i, j] = _direct_distance(rows[i], others[j])


@kernel
def settle_products(
    products: Floats, rows: Floats, row_norms: Floats, others: Floats, norms: Floats, root: bool
) -> None:
    """Turn `rows @ others.T` into squared distances, or their roots, as `settled_distances` would."""
    for i in range(len(rows)):
        out, norm = products[i], row_norms[i]
        for first in range(0, len(out), _STRETCH):
            stretch, stretch_norms, doubts = out[first : first + _STRETCH], norms[first : first + _STRETCH], 0
            for j in range(len(stretch)):
                stretch[j] = norm + stretch_norms[j] - 2 * stretch[j]
                doubts += stretch[j] < (norm + stretch_norms[j]) * CANCELLED
            for j in range(len(stretch) if doubts else 0):
                if stretch[j] < (norm + stretch_norms[j]) * CANCELLED:
                    stretch[j] = _direct_distance(rows[i], others[first + j])
        for j in range(len(out) if root else 0):
            out[j] = math.sqrt(out[j])
