"""Steps towards V ≈ WH with W and H non-negative.

Rows of W do not depend on one another. So a pass takes a block of V's rows, updates their part of W, and adds
their share of the sums that H's update needs, all while the block is in cache: V is read once an iteration.

V and W are laid out as distance panels, so `W[p]` has a row for each component, as H does. The sweeps take a
stack of panels, and serve both factors, since H can be seen as one too.
"""

import math

import numpy as np

from milk._numeric.distances.tiles import PRODUCT_ROWS, tile_products
from milk._runtime.jit import compiled, compiled_fastmath, inline
from milk._runtime.simd import Vector, fma, lanes, load, maximum, splat, store, total
from milk._runtime.types import Floats
from milk._runtime.unrolling import never_unroll

DEAD = 1e-100  # the squared length of a component that no longer tells the other factor anything


@inline
def gradient(factor: Floats, cross: Floats, gram: Floats, p: int, k: int) -> Vector:
    """Of ‖V − WH‖²/2, in component `k` of panel `p`. With X for the other factor, `gram` is XᵀX and `cross` XᵀV."""
    slope = 0 - load(cross, (p, k, 0))
    for j in range(len(gram)):
        slope = fma(load(factor, (p, j, 0)), gram[k, j], slope)
    return slope


@compiled
def hals_sweeps(factor: Floats, cross: Floats, gram: Floats, sweeps: int) -> None:
    """Set each component of `factor` in turn to its best value (Cichocki and Phan, 2009), `sweeps` times over."""
    for _ in range(sweeps):
        for k in range(len(gram)):
            if gram[k, k] < DEAD:  # any value is as good, and keeping this one lets the other factor's revive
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
def _stretch(factor: Floats, k: int, by: float) -> None:
    for p in range(len(factor)):
        store(factor, (p, k, 0), load(factor, (p, k, 0)) * by)


@compiled
def balance(W: Floats, H: Floats) -> None:
    """Give the two sides of each component the same length, without changing their product."""
    for k in range(W.shape[1]):
        W_length, H_length = _length(W, k), _length(H, k)
        if W_length and H_length:
            _stretch(W, k, math.sqrt(H_length / W_length))
            _stretch(H, k, math.sqrt(W_length / H_length))


@compiled
def multiply_by_ratio(factor: Floats, above: Floats, below: Floats, floor: float) -> None:
    """Lee and Seung's update of one matrix. The `floor` keeps entries from sticking at zero or turning denormal."""
    for k in range(len(factor)):
        for i in range(0, factor.shape[1], lanes(factor)):
            ratio = load(above, (k, i)) / load(below, (k, i))
            store(factor, (k, i), maximum(load(factor, (k, i)) * ratio, floor))


@compiled_fastmath
def relative_change(old: Floats, new: Floats) -> float:
    """How far the update factors were from 1, on average, with each entry weighted by its size."""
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
            # At the edges an index repeats. Reading all before writing any then adds its sum just once.
            upper = out[k0, f0] + total(a0), out[k0, f1] + total(a1), out[k0, f2] + total(a2)
            lower = out[k1, f0] + total(b0), out[k1, f1] + total(b1), out[k1, f2] + total(b2)
            out[k0, f0], out[k0, f1], out[k0, f2] = upper
            out[k1, f0], out[k1, f1], out[k1, f2] = lower


@inline
def _scratch(panels: Floats, count: int, rows: int) -> Floats:
    """Panels that start on a cache line."""
    size = count * rows * lanes(panels)
    cells = np.empty(size + lanes(panels), panels.dtype)
    skip = -np.intp(cells.ctypes.data) % 64 // panels.itemsize
    return cells[skip : skip + size].reshape(count, rows, lanes(panels))


@inline
def _block_size(V: Floats) -> int:
    """Panels enough to repay summing across lanes, but few enough for the second-level cache."""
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
    products = _scratch(V, size, len(H))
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
    size, ratio = _block_size(V), _scratch(V, 2, len(H))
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
    """Lower the I-divergence by an update of `W`. Add Wᵀ(V / WH) to `cross`, and Wᵀ1 to `sums`. `columns` is Hᵀ."""
    size, ratio = _block_size(V), _scratch(V, 2, len(H))
    quotients = _scratch(V, size, len(columns))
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
