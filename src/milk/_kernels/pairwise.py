"""The reduction of the distance engine that keeps everything: the matrix of distances itself."""

import math

import numpy as np

from milk._kernels.distances import CANCELLED, GROUP, product_tile, settled_distances
from milk._kernels.jit import kernel, reordering_kernel
from milk._kernels.simd import lanes, load, sqrt, store
from milk._kernels.types import Floats

_CACHED_CELLS = 2**16  # how much of the panels stays in the second-level cache while all the rows pass by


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
        distance += (x[f] - y[f]) * (x[f] - y[f])
    return distance


@kernel
def settle_gram(gram: Floats, rows: Floats, norms: Floats, start: int, stop: int, root: bool) -> None:
    """Turn some rows of `rows @ rows.T` into squared distances, or their roots, as `settled_distances` would."""
    for i in range(start, stop):
        out, norm, doubts = gram[i], norms[i], 0
        for j in range(len(out)):
            out[j] = norm + norms[j] - 2 * out[j]
            doubts += (j != i) & (out[j] < (norm + norms[j]) * CANCELLED)
        for j in range(len(out) if doubts else 0):
            if out[j] < (norm + norms[j]) * CANCELLED:
                out[j] = _direct_distance(rows[i], rows[j])
        for j in range(len(out) if root else 0):
            out[j] = math.sqrt(out[j])
