"""The symmetric QR algorithm (Golub and Van Loan, section 8.3), in steps that can be interrupted and shared.

Reflections make the matrix tridiagonal, from its last row up. Rotations then make it diagonal, and are only
recorded. An eigenvector is a unit vector that has been through them all in reverse, so each panel of
eigenvectors is found on its own, in cache, and those that nobody asks for cost nothing.

Row i of `work` holds the matrix up to the end of the vector in which its diagonal lies. Once reduced, it holds
instead the u of its reflection I − uuᵀ. `work` ends with a row of zeros. `beside[i]` lies left of `diagonal[i]`.
"""

import math

import numpy as np

from milk._runtime.jit import inline, kernel, reordering_kernel
from milk._runtime.simd import fma, lanes, load, splat, store, total
from milk._runtime.types import Floats, Ints

_EPS = 2.0**-53


@reordering_kernel
def lay_out(matrix: Floats, work: Floats) -> tuple[float, float]:
    """Fill `work` from the lower half of `matrix`, in a safe unit. Give the unit, and what is negligible in it."""
    largest = squares = 0.0
    for i in range(len(matrix)):
        for j in range(i + 1):
            largest = max(largest, abs(matrix[i, j]))
    unit = math.ldexp(0.5, math.frexp(largest)[1])
    for i in range(len(work)):
        first = i - i % lanes(work)
        store(work, (i, first), splat(work, 0))
        for j in range(i + 1 if i < len(matrix) else 0):
            work[i, j] = matrix[i, j] / unit
            squares += work[i, j] * work[i, j]
        for j in range(first, i):
            work[j, i] = work[i, j]
    for j in range(work.shape[1]):
        work[-1, j] = 0
    return unit, _EPS * math.sqrt(2 * squares)


@reordering_kernel
def reflect_row(work: Floats, i: int, image: Floats, pending: Floats, band: Floats, negligible: float) -> bool:
    """Reduce row `i`. Say whether the rows above need an `update_rows`, which they do not beyond the matrix's rank.

    `image` comes as the matrix times the last reflection's v, and leaves as zero. That reflection subtracts
    vwᵀ + wvᵀ from the matrix: w is left in `pending`. `band` has the rows `diagonal` and `beside`.
    """
    row, v = work[i], work[i + 1]
    overlap = squares = 0.0
    for j in range(i + 1):
        overlap += image[j] * v[j]
    for j in range(i + 1):
        pending[j], image[j] = image[j] - overlap / 2 * v[j], 0
    own_v, own_w = v[i], pending[i]
    for j in range(i):
        row[j] -= own_v * pending[j] + own_w * v[j]
        squares += row[j] * row[j]
    band[0, i], length, scale = row[i] - 2 * own_v * own_w, math.sqrt(squares), 0.0
    if length > negligible:
        scale = 1 / math.sqrt(length * (length + abs(row[i - 1])))
        band[1, i] = -math.copysign(length, row[i - 1])
        row[i - 1] -= band[1, i]
    for j in range(i - i % lanes(work) + lanes(work)):
        row[j] = row[j] * scale if j < i else 0.0
    return bool(scale or own_v)


@kernel
def update_rows(work: Floats, i: int, part: int, parts: int, pending: Floats, image: Floats) -> None:
    """In one pass over a part of the rows above `i`: finish the last reflection, and add to the next one's `image`.

    Rows go in pairs, which share their loads. Should row `i` itself make up a pair, its factors of zero keep it whole.
    """
    for a in range(2 * part, i, 2 * parts):
        b, last = a + 1, a - a % lanes(work)
        u_a, v_a, w_a = work[i, a], work[i + 1, a], pending[a]
        u_b, v_b, w_b = work[i, b], work[i + 1, b] * (b < i), pending[b] * (b < i)
        sums_a = sums_b = splat(work, 0)
        for j in range(0, b, lanes(work)):
            u, v, w = load(work, (i, j)), load(work, (i + 1, j)), load(pending, j)
            row_a = fma(w, -v_a, fma(v, -w_a, load(work, (a, j))))
            row_b = fma(w, -v_b, fma(v, -w_b, load(work, (b, j))))
            store(work, (a, j), row_a)
            store(work, (b, j), row_b)
            sums_a, sums_b = fma(row_a, u, sums_a), fma(row_b, u, sums_b)
            if j < last:  # these entries also stand for their mirror images
                store(image, j, fma(row_a, u_a, fma(row_b, u_b, load(image, j))))
        image[a] += total(sums_a)
        image[b] += total(sums_b)


@kernel
def reduce_rows(work: Floats, count: int, image: Floats, pending: Floats, band: Floats, negligible: float) -> None:
    """Reduce the first `count` rows, which are all that remain."""
    for i in range(count - 1, -1, -1):
        if reflect_row(work, i, image, pending, band, negligible):
            update_rows(work, i, 0, 1, pending, image)


@inline
def _sweep(diagonal: Floats, beside: Floats, low: int, high: int, rotations: Floats) -> None:
    """One implicit QR step on rows `low` to `high`, with Wilkinson's shift. Record each cosine and sine."""
    gap = (diagonal[high - 1] - diagonal[high]) / 2
    shift = diagonal[high] - beside[high] ** 2 / (gap + math.copysign(math.sqrt(gap**2 + beside[high] ** 2), gap))
    cosine, sine, moved, kept = 1.0, 1.0, 0.0, diagonal[low] - shift
    for i in range(low, high):
        bulge, coupling, entry = sine * beside[i + 1], cosine * beside[i + 1], diagonal[i] - moved
        beside[i] = length = math.sqrt(kept * kept + bulge * bulge)
        rotations[i - low, 0], rotations[i - low, 1] = cosine, sine = kept / length, bulge / length
        mixed = (diagonal[i + 1] - entry) * sine + 2 * coupling * cosine
        moved, kept = sine * mixed, cosine * mixed - coupling
        diagonal[i] = entry + moved
    diagonal[high], beside[high], beside[low] = diagonal[high] - moved, kept, 0


@inline
def _admit(leaders: Floats, value: float) -> None:
    """Put `value` in its place among `leaders`, which rise, and drop the lowest."""
    i = 0
    while i < len(leaders) and leaders[i] < value:
        leaders[max(i - 1, 0)], leaders[i] = leaders[i], value
        i += 1


@inline
def _all_below(diagonal: Floats, beside: Floats, high: int, bound: float) -> bool:
    """Whether all eigenvalues of the rows up to `high` are below `bound`: so they are if these pivots are positive."""
    pivot = bound - diagonal[high]
    while pivot > 0 and high:
        pivot = bound - diagonal[high - 1] - beside[high] ** 2 / pivot
        high -= 1
    return bool(pivot > 0)


@kernel
def diagonalise(band: Floats, count: int, negligible: float, sweeps: Ints, rotations: Floats) -> tuple[int, bool]:
    """Sweep until the `count` highest eigenvalues are on the diagonal, or else the record is full.

    A row of `sweeps` has the first and last row swept, and where its `rotations` start. Give how many were made,
    and whether they were enough. Reflections gather the large eigenvalues at the end, where they are found first.
    """
    diagonal, beside, leaders, made, used = band[0], band[1], np.full(count, -math.inf), 0, 0
    for high in range(len(diagonal) - 1, 0, -1):
        if _all_below(diagonal, beside, high, leaders[0]):
            break
        while abs(beside[high]) > negligible:
            low = high - 1
            while abs(beside[low]) > negligible:
                low -= 1
            if made == len(sweeps) or used + high - low > len(rotations):
                return made, False
            _sweep(diagonal, beside, low, high, rotations[used:])
            sweeps[made, 0], sweeps[made, 1], sweeps[made, 2] = low, high, used
            made, used = made + 1, used + high - low
        _admit(leaders, diagonal[high])
    return made, True


@kernel
def start_panel(places: Ints, panel: Floats) -> None:
    """Fill a lane of `panel` with the unit vector of each of `places`."""
    for i in range(len(panel)):
        store(panel, (i, 0), splat(panel, 0))
    for lane in range(len(places)):
        panel[places[lane], lane] = 1


@kernel
def undo_sweeps(sweeps: Ints, rotations: Floats, lowest: int, panel: Floats) -> None:
    """Rotate `panel` back. Sweeps that stop short of the `lowest` place of its unit vectors do not touch it."""
    for k in range(len(sweeps) - 1, -1, -1):
        low, high = sweeps[k, 0], sweeps[k, 1]
        if high >= lowest:
            below, turns = load(panel, (high, 0)), rotations[sweeps[k, 2] :]
            for i in range(high - low - 1, -1, -1):
                cosine, sine, above = turns[i, 0], turns[i, 1], load(panel, (low + i, 0))
                store(panel, (low + i + 1, 0), fma(below, cosine, above * sine))
                below = fma(below, -sine, above * cosine)
            store(panel, (low, 0), below)


@kernel
def undo_reflections(work: Floats, panel: Floats, rows: Ints, vectors: Floats) -> None:
    """Reflect `panel` back, and copy its lanes to those `rows` of `vectors`. Each pass also measures the next."""
    overlaps = splat(panel, 0)
    for i in range(1, len(work)):
        last, overlaps = 0 - overlaps, splat(panel, 0)
        for r in range(i):
            entries = fma(last, work[i - 1, r], load(panel, (r, 0)))
            store(panel, (r, 0), entries)
            overlaps = fma(entries, work[i, r], overlaps)
    for lane in range(len(rows)):
        for r in range(len(panel)):
            vectors[rows[lane], r] = panel[r, lane]
