"""Kernel values from the distance engine's tiles: stored as a Gram matrix, or summed at once into margins.

A formula is (degree, a, b). Degree 0 is the RBF kernel b·exp(a·‖x−y‖²); any other is (x·y + a)^degree.
Its `a` is an array, so one formula is several kernels, which share their distances or dot products.
An expansion is (starts, members): column p sums over the rows `members[starts[p]:starts[p + 1]]`, ascending.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from milk._numeric.distances.tiles import GROUP, centre_rows, product_tile, row_products, settled_distances
from milk._runtime.jit import inline, kernel
from milk._runtime.simd import Vector, accumulate, exp, fma, lane, lanes, load, never_inline, splat, store
from milk._runtime.types import Floats, Index, Ints

Formula: TypeAlias = tuple[int, Floats, float]
Layout: TypeAlias = tuple[Floats, Floats]  # panels or rows, and their squared norms
Expansion: TypeAlias = tuple[Ints, Ints]
Machine: TypeAlias = tuple[Formula, Layout, Floats, Expansion, Floats, Floats]
"""Trained SVMs: (formula, support vectors, their centre, expansion, coefs, biases)."""
Terms: TypeAlias = tuple[Expansion, Floats, Ints, Ints]
"""(expansion, coefs, paths, owners). Each panel has an owner, such as its fold, and `coefs[owner, solution]` has an
entry for each member. The solutions from `paths[k]` to `paths[k + 1]` belong to kernel k."""

TILE_ROWS = 8 * GROUP
_RUN = 16  # terms summed in the working precision. A class's terms share a sign, so longer sums would lose digits.


@inline
def aligned_rows(count: Index, width: int, dtype: DTypeLike) -> Floats:
    """An empty matrix that starts on a cache line."""
    raw = np.empty(count * width + 16, dtype)
    skip = -np.intp(raw.ctypes.data) % 64 // raw.itemsize
    return raw[skip : skip + count * width].reshape((count, width))


@inline
def _base(products: Vector, degree: int, across: Layout, p: int, down: Layout, i: int) -> Vector:
    """What the kernels are functions of, from the dot products of panel `p` with row `i`."""
    (panels, panel_norms), (rows, norms) = across, down
    if degree:
        return products
    return settled_distances(products, load(panel_norms, p * lanes(panels)) + norms[i], panels, p, rows, i)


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


@kernel
def _base_tile(degree: int, across: Layout, p: int, down: Layout, start: int, stop: int, tile: Floats) -> None:
    never_inline()
    product_tile(across[0], p, down[0], start, stop, tile)
    for i in range(start, stop):
        store(tile, (i - start, 0), _base(load(tile, (i - start, 0)), degree, across, p, down, i))


@kernel
def _value_tile(formula: Formula, k: int, bases: Floats, count: int, values: Floats, first: Index, at: Index) -> None:
    """Put the values of kernel `k` for so many rows of `bases` in `values`, from row `first` and column `at`."""
    degree, a, b = formula[0], formula[1][k], formula[2]
    for i in range(count):
        store(values, (first + i, at), _value(load(bases, (i, 0)), degree, a, b))


@kernel
def fill_grams(
    formula: Formula, across: Layout, down: Layout, start: int, stop: int, half: bool, grams: Floats
) -> None:
    """Fill the rows of each kernel's Gram matrix from `start` to `stop`; if `half`, only as far as the diagonal."""
    width = lanes(grams)
    tile = aligned_rows(np.intp(TILE_ROWS), width, grams.dtype)
    for first in range(start, stop, TILE_ROWS):
        last = min(first + TILE_ROWS, stop)
        for p in range(-(-last // width) if half else len(across[0])):
            _base_tile(formula[0], across, p, down, first, last, tile)
            for k in range(len(grams)):
                _value_tile(formula, k, tile, last - first, grams[k], first, p * width)


@kernel
def fill_row(formula: Formula, across: Layout, down: Layout, i: int, gram: Floats, slot: int) -> None:
    """Put the first kernel's values for row `i` in `gram[slot]`."""
    never_inline()
    panels, degree, a, b = across[0], formula[0], formula[1][0], formula[2]
    for p in range(len(panels)):
        store(gram, (slot, p * lanes(panels)), row_products(panels, p, down[0], i))
    for p in range(len(panels)):
        at = slot, p * lanes(panels)
        store(gram, at, _value(_base(load(gram, at), degree, across, p, down, i), degree, a, b))


@kernel
def mirror_grams(start: int, stop: int, grams: Floats) -> None:
    """Complete the rows from `start` to `stop` from the triangle below the diagonal."""
    for k in range(len(grams)):
        for first in range(start, stop, 16):
            for j in range(first, grams.shape[2]):
                for i in range(first, min(first + 16, stop, j)):
                    grams[k, i, j] = grams[k, j, i] if j < grams.shape[1] else 0


@kernel
def add_terms(
    tile: Floats,
    first: int,
    members: Ints,
    spans: Ints,
    coefs: Floats,
    owner: int,
    path: tuple[int, int],
    sums: Floats,
    at: int,
) -> None:
    """For the solutions s on `path`, add the terms from `spans[0, p]` to `spans[1, p]` to the vector `sums[p, s, at]`.

    `tile` holds the kernel values of the rows from `first` on.
    """
    for p in range(spans.shape[1]):
        for start in range(spans[0, p], spans[1, p], _RUN):
            for s in range(path[0], path[1]):
                total, own = splat(tile, 0), coefs[owner, s]
                for m in range(np.uintp(start), np.uintp(min(start + _RUN, spans[1, p]))):
                    total = fma(load(tile, (members[m] - first, 0)), own[m], total)
                accumulate(sums, (p, s, at), total)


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
    formula: Formula, across: Layout, down: Layout, terms: Terms, start: int, stop: int, sums: Floats
) -> None:
    """For the panels from `start` to `stop`, add each solution's terms to `sums[problem, solution]`."""
    expansion, coefs, paths, owners = terms
    rows, width = down[0], lanes(down[0])
    chunk, spans = _chunk_rows(rows.shape[1], width), np.empty((2, len(sums)), np.intp)
    bases = aligned_rows(min(chunk, len(rows)), width, rows.dtype)
    values = aligned_rows(len(bases), width, rows.dtype) if len(paths) > 2 else bases
    for first in range(0, len(rows), chunk):
        last = min(first + chunk, len(rows))
        _advance(expansion, spans, first, last)
        for panel in range(start, stop):
            _base_tile(formula[0], across, panel, down, first, last, bases)
            for k in range(len(paths) - 1):
                if paths[k] < paths[k + 1]:
                    _value_tile(formula, k, bases, last - first, values, np.intp(0), np.intp(0))
                    path = paths[k], paths[k + 1]
                    add_terms(values, first, expansion[1], spans, coefs, owners[panel], path, sums, panel * width)


@kernel
def row_margins(machine: Machine, row: Floats) -> Floats:
    """`add_kernel_sums` for a single row, to the same bits. Here it is the support vectors that fill the lanes."""
    formula, support, centre, expansion, coefs, biases = machine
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


@kernel
def look_up(table: Floats, down: Ints, across: Ints, values: Floats) -> None:
    """`table[down][:, across]`, which NumPy takes several times as long over."""
    for i in range(len(down)):
        row = table[down[i]]
        for j in range(len(across)):
            values[i, j] = row[np.uintp(across[j])]
