"""Scoring every split of a node from its histogram, and choosing the best."""

import numpy as np

from milk._runtime.jit import compiled
from milk._runtime.simd import (
    LANES,
    PART,
    convert,
    fma,
    lane_numbers,
    largest,
    load,
    load_part,
    maximum,
    minimum,
    smallest,
    splat,
    store,
    where,
)
from milk._runtime.simd_integers import halves, multiply
from milk._runtime.types import Floats, Ints
from milk._runtime.unrolling import never_unroll

_UNSAMPLED = 2.0**-40  # scales the gain of a column that was not drawn, so that it wins only if no other can split


@compiled
def add_gains(histogram: Ints, total: int, l2: float, least: float, start: int, stop: int, gains: Floats) -> None:
    """Add to `gains` the fall in loss that each split would bring, to second order (Chen and Guestrin, 2016).

    histogram, gains: (slots), of which those from `start` to `stop` are used.
    total: the node's packed gradient and hessian.
    l2, least: the penalty on a leaf's value, and the least hessian of a child, in the histogram's units.
    """
    gradient, hessian = np.float32(total >> 32), np.float32(np.int32(total))
    unsplit = gradient * gradient / (hessian + np.float32(l2))
    for slot in range(start, stop, PART):
        never_unroll()
        gradient_in, hessian_in = halves(load(histogram, slot))
        gradient_out, hessian_out = gradient - gradient_in, hessian - hessian_in
        allowed = minimum(hessian_in, hessian_out) >= least
        hessian_in, hessian_out = hessian_in + l2, hessian_out + l2
        both = fma(gradient_in * gradient_in, hessian_out, gradient_out * gradient_out * hessian_in)
        gain = both / (hessian_in * hessian_out) - unsplit
        store(gains, slot, load_part(gains, slot, PART) + where(allowed, gain, 0))


@compiled
def best_split(gains: Floats, start: int, stop: int, keys: Ints, draw: int, share: float) -> tuple[float, int]:
    """The highest gain from `start` to `stop`, or else zero; and its slot. It leaves the `gains` (slots) at zero.

    keys: (slots), a random odd int32 for each slot's column. Its product with `draw` says whether the column is in
        this node's sample, which holds a `share` of the columns.
    """
    best = best_slots = zeros = splat(gains, 0)
    slots, limit = lane_numbers(gains), (2 * share - 1) * 2.0**31
    for slot in range(start, stop, LANES):
        never_unroll()
        gain, drawn = load(gains, slot), convert(multiply(load(keys, slot), draw | 1), gains) <= limit
        gain = where(drawn, gain, gain * _UNSAMPLED)
        best, best_slots = maximum(gain, best), where(gain > best, slots, best_slots)
        slots += LANES
        store(gains, slot, zeros)
    top = largest(best)
    return top, start + int(smallest(where(best == top, best_slots, stop)))
