"""The compiled updates of non-negative matrix factorisation, V ≈ WH.

The rows of W do not depend on one another. So a pass takes a block of V's rows, updates those rows of W, and adds
their part of the sums that H's update needs, all while the block is in the cache. V is read once an iteration.

V and W are stored as panels (see `tiles.py`), with one row of the data in each SIMD lane:

V: (panels, columns, lanes).
W: (panels, rank, lanes).
H: (rank, columns), and `H_gram`, (rank, rank), is HHᵀ.
cross, gram: (rank, padded columns) and (rank, rank), to which a pass adds WᵀV and WᵀW.
floor: the least value of an entry, which keeps it from sticking at zero or becoming denormal.

`gradient` and `hals_sweeps` serve both factors. Their `factor` is W, or H viewed as panels. With X for the other
factor, their `gram` is XᵀX, and their `cross` is XᵀV, laid out as `factor` is.
"""

import math

import numpy as np

from milk._numeric.distances.tiles import PRODUCT_ROWS, tile_products
from milk._runtime.jit import compiled, compiled_fastmath, inline
from milk._runtime.simd import Vector, fma, lanes, load, maximum, splat, store, total
from milk._runtime.types import Floats
from milk._runtime.unrolling import never_unroll

VANISHED = 1e-100  # a component with a smaller squared length counts as zero


@inline
def gradient(factor: Floats, cross: Floats, gram: Floats, p: int, k: int) -> Vector:
    """The gradient of ‖V − WH‖² / 2 with respect to component `k` in panel `p` of `factor`."""
    derivative = 0 - load(cross, (p, k, 0))
    for j in range(len(gram)):
        derivative = fma(load(factor, (p, j, 0)), gram[k, j], derivative)
    return derivative


@compiled
def hals_sweeps(factor: Floats, cross: Floats, gram: Floats, sweeps: int) -> None:
    """Set each component of `factor` in turn to its best value (Cichocki and Phan, 2009), `sweeps` times over."""
    for _ in range(sweeps):
        for k in range(len(gram)):
            if gram[k, k] < VANISHED:  # any value fits equally well, and keeping this one lets the other factor recover
                continue
            step = 1 / gram[k, k]
            for p in range(len(factor)):
                moved = fma(gradient(factor, cross, gram, p, k), -step, load(factor, (p, k, 0)))
                store(factor, (p, k, 0), maximum(moved, 0))


@inline
def _length(factor: Floats, k: int) -> float:
    squares = splat(factor, 0)
    for p in range(len(factor)):
        squares = fma(load(factor, (p, k, 0)), load(factor, (p, k, 0)), squares)
    return math.sqrt(total(squares))


@inline
def _scale_component(factor: Floats, k: int, by: float) -> None:
    for p in range(len(factor)):
        store(factor, (p, k, 0), load(factor, (p, k, 0)) * by)


@compiled
def balance(W: Floats, H: Floats) -> None:
    """Rescale each component so that it is as long in W as in H, which leaves WH unchanged. Both are panels."""
    for k in range(W.shape[1]):
        W_length, H_length = _length(W, k), _length(H, k)
        if W_length and H_length:
            _scale_component(W, k, math.sqrt(H_length / W_length))
            _scale_component(H, k, math.sqrt(W_length / H_length))


@compiled
def multiply_by_ratio(factor: Floats, numerator: Floats, denominator: Floats, floor: float) -> None:
    """Lee and Seung's update: multiply `factor` by `numerator / denominator`. All are (rank, whole vectors)."""
    for k in range(len(factor)):
        for i in range(0, factor.shape[1], lanes(factor)):
            ratio = load(numerator, (k, i)) / load(denominator, (k, i))
            store(factor, (k, i), maximum(load(factor, (k, i)) * ratio, floor))


@compiled_fastmath
def relative_change(old: Floats, new: Floats) -> float:
    """The sum of |new - old| over the sum of `old`: how far the update factors were from 1, on a weighted average."""
    change = size = 0.0
    for k in range(len(old)):
        for i in range(old.shape[1]):
            change += abs(new[k, i] - old[k, i])
            size += old[k, i]
    return change / size


@inline
def _multiply(rows: Floats, panels: Floats, p: int, out: Floats, q: int) -> None:
    """`out[q] = rows @ panels[p]`."""
    for first in range(0, len(rows), PRODUCT_ROWS):
        products = tile_products(panels, p, rows, first)
        for offset in range(PRODUCT_ROWS):
            store(out, (q, min(first + offset, len(rows) - 1), 0), products[offset])


@compiled
def _add_products(left: Floats, right: Floats, out: Floats) -> None:
    """Add `left[p] @ right[p].T` to `out` for every panel, two rows by three columns at a time."""
    rows, columns = left.shape[1], right.shape[1]
    for f0 in range(0, columns, 3):
        f1, f2 = min(f0 + 1, columns - 1), min(f0 + 2, columns - 1)
        for k0 in range(0, rows, 2):
            k1 = min(k0 + 1, rows - 1)
            a0 = a1 = a2 = b0 = b1 = b2 = splat(out, 0)
            for p in range(len(left)):
                never_unroll()
                a, b = load(left, (p, k0, 0)), load(left, (p, k1, 0))
                x, y, z = load(right, (p, f0, 0)), load(right, (p, f1, 0)), load(right, (p, f2, 0))
                a0, a1, a2 = fma(a, x, a0), fma(a, y, a1), fma(a, z, a2)
                b0, b1, b2 = fma(b, x, b0), fma(b, y, b1), fma(b, z, b2)
            # At the edges an index repeats. All are read before any is written, so its sum is added only once.
            upper = out[k0, f0] + total(a0), out[k0, f1] + total(a1), out[k0, f2] + total(a2)
            lower = out[k1, f0] + total(b0), out[k1, f1] + total(b1), out[k1, f2] + total(b2)
            out[k0, f0], out[k0, f1], out[k0, f2] = upper
            out[k1, f0], out[k1, f1], out[k1, f2] = lower


@inline
def _new_panels(panels: Floats, count: int, rows: int) -> Floats:
    """An empty array of shape (count, rows, lanes) that starts on a cache line."""
    size = count * rows * lanes(panels)
    cells = np.empty(size + lanes(panels), panels.dtype)
    skip = -np.intp(cells.ctypes.data) % 64 // panels.itemsize
    return cells[skip : skip + size].reshape(count, rows, lanes(panels))


@inline
def _block_size(V: Floats) -> int:
    """The panels in a block: enough to make the final sums across lanes cheap, and few enough to stay in the cache."""
    return max(min(2**19 // V[0].nbytes, 16), 4)


@compiled
def multiply_panels(H: Floats, V: Floats, out: Floats) -> None:
    """Fill `out` with VHᵀ, laid out as W is."""
    for p in range(len(V)):
        _multiply(H, V, p, out, p)


@compiled
def add_sums(V: Floats, W: Floats, cross: Floats, gram: Floats) -> None:
    """Add WᵀV to `cross`, and WᵀW to `gram`."""
    size = _block_size(V)
    for start in range(0, len(V), size):
        _add_products(W[start : start + size], V[start : start + size], cross)
        _add_products(W[start : start + size], W[start : start + size], gram)


@compiled
def hals_pass(
    V: Floats, H: Floats, H_gram: Floats, old_W: Floats, W: Floats, sweeps: int, cross: Floats, gram: Floats
) -> None:
    """Fill `W` with `old_W` after `sweeps` of HALS. Add WᵀV to `cross`, and WᵀW to `gram`."""
    size = _block_size(V)
    products = _new_panels(V, size, len(H))
    for start in range(0, len(V), size):
        stop = min(start + size, len(V))
        for p in range(start, stop):
            for k in range(len(H)):
                store(W, (p, k, 0), load(old_W, (p, k, 0)))
        multiply_panels(H, V[start:stop], products)
        hals_sweeps(W[start:stop], products, H_gram, sweeps)
        add_sums(V[start:stop], W[start:stop], cross, gram)


@compiled
def squares_pass(V: Floats, H: Floats, H_gram: Floats, W: Floats, floor: float, cross: Floats, gram: Floats) -> None:
    """Lower ‖V − WH‖ by a multiplicative update of `W`. Add WᵀV to `cross`, and WᵀW to `gram`."""
    size, ratio = _block_size(V), _new_panels(V, 2, len(H))
    for start in range(0, len(V), size):
        stop = min(start + size, len(V))
        for p in range(start, stop):
            _multiply(H, V, p, ratio, 0)
            _multiply(H_gram, W, p, ratio, 1)
            multiply_by_ratio(W[p], ratio[0], ratio[1], floor)
        add_sums(V[start:stop], W[start:stop], cross, gram)


@inline
def _divide_by_fit(V: Floats, W: Floats, p: int, columns: Floats, out: Floats, q: int) -> None:
    """`out[q] = V[p] / (columns @ W[p])`."""
    for first in range(0, len(columns), PRODUCT_ROWS):
        fitted = tile_products(W, p, columns, first)
        for offset in range(PRODUCT_ROWS):
            if first + offset < len(columns):
                store(out, (q, first + offset, 0), load(V, (p, first + offset, 0)) / fitted[offset])


@compiled
def divergence_pass(
    V: Floats, H: Floats, columns: Floats, W: Floats, floor: float, cross: Floats, sums: Floats
) -> None:
    """Lower the I-divergence by a multiplicative update of `W`. Add Wᵀ(V / WH) to `cross`.

    columns: (columns, rank), Hᵀ.
    sums: (rank, rank), to whose first column the sums of W's components are added.
    """
    size, ratio = _block_size(V), _new_panels(V, 2, len(H))
    quotients = _new_panels(V, size, len(columns))
    for k in range(len(H)):
        store(ratio, (1, k, 0), splat(V, H[k].sum()))
    for start in range(0, len(V), size):
        stop = min(start + size, len(V))
        for p in range(start, stop):
            _divide_by_fit(V, W, p, columns, quotients, p - start)
            _multiply(H, quotients, p - start, ratio, 0)
            multiply_by_ratio(W[p], ratio[0], ratio[1], floor)
            _divide_by_fit(V, W, p, columns, quotients, p - start)
            for k in range(len(H)):
                sums[k, 0] += total(load(W, (p, k, 0)))
        _add_products(W[start:stop], quotients, cross)
