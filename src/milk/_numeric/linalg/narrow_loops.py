"""Products of a tall, narrow table, which is shifted a block at a time, in cache.

BLAS would need a shifted copy, and is slow at such shapes. If `transposed`, `matrix` has a column for each example.
A `block` has rows of whole vectors.
"""

from milk._numeric.distances.tiles import GROUP, group_products
from milk._runtime.jit import kernel
from milk._runtime.simd import PART, accumulate, convert, lanes, load, load_part, maximum, splat, store
from milk._runtime.types import Floats


@kernel
def _shift(matrix: Floats, transposed: bool, start: int, origin: Floats, block: Floats) -> None:
    """Fill `block` with the examples from `start` on, less `origin`, which is padded as its rows are."""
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


@kernel
def _add_block_moments(columns: Floats, panels: Floats, moments: Floats) -> None:
    count = len(columns)
    for f in range(0, count, PART):
        sums = sizes = splat(moments, 0)
        for i in range(columns.shape[1]):
            cells = load(panels, (f // PART, i, 0))
            sums, sizes = sums + cells, sizes + maximum(cells, 0 - cells)
        accumulate(moments, (count, f), sums)
        accumulate(moments, (count + 1, f), sizes)
        for first in range(f, count, GROUP):
            products = group_products(panels, f // PART, columns, first)
            for offset in range(GROUP):
                if first + offset < count:
                    accumulate(moments, (first + offset, f), products[offset])


@kernel
def add_moments(
    matrix: Floats, transposed: bool, span: tuple[int, int], origin: Floats, block: Floats, panels: Floats, out: Floats
) -> None:
    """With Z for the shifted examples in `span`, add to `out` the lower half of ZᵀZ, then the sums of Z and of |Z|.

    The sums are float64, as `block` is. `panels` is `block`, seen as a stack of strips one vector wide.
    """
    for start in range(span[0], span[1], len(block)):
        rows = block[: span[1] - start]
        _shift(matrix, transposed, start, origin, rows)
        _add_block_moments(rows[:, : len(out) - 2].T, panels, out)


@kernel
def _multiply_block(rows: Floats, axes: Floats, offsets: Floats, tile: Floats) -> None:
    for first in range(0, len(rows), GROUP):
        for p in range(len(axes)):
            products = group_products(axes, p, rows, first)
            for offset in range(GROUP):
                store(tile, (first + offset, p * lanes(axes)), products[offset] - load(offsets, p * lanes(axes)))


@kernel
def fill_scores(
    matrix: Floats,
    transposed: bool,
    span: tuple[int, int],
    origin: Floats,
    block: Floats,
    axes: Floats,
    offsets: Floats,
    tile: Floats,
    out: Floats,
) -> None:
    """Fill that `span` of `out` with Z's products with `axes`, which are laid out as panels, less `offsets`."""
    for start in range(span[0], span[1], len(block)):
        rows = block[: span[1] - start]
        _shift(matrix, transposed, start, origin, rows)
        _multiply_block(rows[:, : axes.shape[1]], axes, offsets, tile)
        whole = out.shape[1] - out.shape[1] % lanes(out)
        for i in range(len(rows)):
            for k in range(0, whole, lanes(out)):
                store(out, (start + i, k), load(tile, (i, k)))
            for k in range(whole, out.shape[1]):
                out[start + i, k] = tile[i, k]
