"""The compiled passes of `TallMatrix`, which shift the rows a block at a time, while the block is in the cache.

BLAS would need a shifted copy of the whole matrix. The functions share these arguments:

matrix: (rows, columns) or, if `transposed`, (columns, rows).
origin: (columns, padded to whole vectors,), subtracted from every row. Z stands for the shifted rows.
block: (block rows, at least the padded columns), scratch for a block of Z.
"""

from milk._numeric.distances.tiles import PRODUCT_ROWS, tile_products
from milk._runtime.jit import compiled
from milk._runtime.simd import PART, accumulate, convert, lanes, load, load_part, maximum, splat, store
from milk._runtime.types import Floats


@compiled
def _shift(matrix: Floats, transposed: bool, start: int, origin: Floats, block: Floats) -> None:
    """Fill `block` with the rows of Z from `start` on."""
    if transposed:
        for f in range(len(matrix)):
            column, shift = matrix[f, start:], origin[f]
            for i in range(len(block)):
                block[i, f] = column[i] - shift
        return
    columns = matrix.shape[1]
    for i in range(len(block)):
        for f in range(0, columns, PART):
            cells = convert(load_part(matrix, (start + i, f), columns - f), block)
            store(block, (i, f), cells - convert(load(origin, f), block))


@compiled
def _add_block_moments(columns: Floats, panels: Floats, moments: Floats) -> None:
    """`add_moments` for one block, which is given both as `columns` (columns, block rows) and as `panels`."""
    count = len(columns)
    for f in range(0, count, PART):
        sums = absolute_sums = splat(moments, 0)
        for i in range(columns.shape[1]):
            cells = load(panels, (f // PART, i, 0))
            sums, absolute_sums = sums + cells, absolute_sums + maximum(cells, 0 - cells)
        accumulate(moments, (count, f), sums)
        accumulate(moments, (count + 1, f), absolute_sums)
        for first in range(f, count, PRODUCT_ROWS):
            products = tile_products(panels, f // PART, columns, first)
            for offset in range(PRODUCT_ROWS):
                if first + offset < count:
                    accumulate(moments, (first + offset, f), products[offset])


@compiled
def add_moments(
    matrix: Floats, transposed: bool, start: int, stop: int, origin: Floats, block: Floats, panels: Floats, out: Floats
) -> None:
    """Add the moments of rows `start` to `stop` to `out`, in float64.

    panels: (vectors in a row, block rows, PART), a view of `block`.
    out: (columns + 2, padded columns), the lower half of ZᵀZ, then the column sums of Z, then those of |Z|.
    """
    for first in range(start, stop, len(block)):
        rows = block[: stop - first]
        _shift(matrix, transposed, first, origin, rows)
        _add_block_moments(rows[:, : len(out) - 2].T, panels, out)


@compiled
def _multiply_block(rows: Floats, axes: Floats, offsets: Floats, tile: Floats) -> None:
    """Fill `tile` with the products of `rows` (block rows, columns) and `axes`, less `offsets`."""
    for first in range(0, len(rows), PRODUCT_ROWS):
        for p in range(len(axes)):
            products = tile_products(axes, p, rows, first)
            for offset in range(PRODUCT_ROWS):
                store(tile, (first + offset, p * lanes(axes)), products[offset] - load(offsets, p * lanes(axes)))


@compiled
def fill_scores(
    matrix: Floats,
    transposed: bool,
    start: int,
    origin: Floats,
    block: Floats,
    axes: Floats,
    offsets: Floats,
    tile: Floats,
    out: Floats,
) -> None:
    """Fill `out` with the products of Z's rows from `start` on with the axes, less `offsets`.

    axes: (panels, columns, lanes), one axis in each lane.
    offsets: (panels × lanes,).
    tile: (block rows, panels × lanes), scratch.
    out: (rows to score, axes).
    """
    for first in range(0, len(out), len(block)):
        rows = block[: len(out) - first]
        _shift(matrix, transposed, start + first, origin, rows)
        _multiply_block(rows[:, : axes.shape[1]], axes, offsets, tile)
        whole = out.shape[1] - out.shape[1] % lanes(out)
        for i in range(len(rows)):
            for k in range(0, whole, lanes(out)):
                store(out, (first + i, k), load(tile, (i, k)))
            for k in range(whole, out.shape[1]):
                out[first + i, k] = tile[i, k]
