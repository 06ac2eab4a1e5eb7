"""The reduction of the distance engine that keeps everything: the matrix of distances itself."""

import numpy as np

from milk._kernels.distances import GROUP, product_tile, settled_distances
from milk._kernels.jit import kernel
from milk._kernels.simd import lanes, load, sqrt, store
from milk._kernels.types import Floats

_CACHED_CELLS = 2**16  # how much of the panels stays in the second-level cache while all the rows pass by


@kernel
def fill_distances(
    rows: Floats, row_norms: Floats, panels: Floats, norms: Floats, first_panel: int, root: bool, out: Floats
) -> None:
    """Fill `out` with squared distances, or their roots, from `rows` to the panels from `first_panel` on."""
    width = lanes(panels)
    tile, step = np.empty((GROUP, width)), max(_CACHED_CELLS // (width * rows.shape[1]), 1)
    for block in range(first_panel, len(panels), step):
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


@kernel
def mirror(square: Floats, start: int, stop: int) -> None:
    """Copy the upper triangle into the lower, for rows `start` to `stop`."""
    for first in range(0, stop, 32):
        for i in range(start, stop):
            for j in range(first, min(first + 32, i)):
                square[i, j] = square[j, i]
