"""Scoring every split of a node from its histogram, and choosing the best.

A histogram is (2, slots) of int32: the sums of the gradients, and those of the hessians.
"""

from typing import NamedTuple

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import (
    LANES,
    PART,
    Vector,
    convert,
    fma,
    lane_bits,
    largest,
    load,
    load_part,
    lowest_bit,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from milk._runtime.simd_integers import add, halves, multiply, subtract
from milk._runtime.types import Floats, Ints
from milk._runtime.unrolling import never_unroll

_UNSAMPLED = 2.0**-40  # scales the gain of a column that was not drawn, so that it wins only if no other can split


class Node(NamedTuple):
    """What a split's gain depends on, besides its own sums. All are float32, in the histogram's units."""

    gradient: np.float32
    hessian: np.float32
    merit: np.float32  # the fall in loss if the node stays a leaf
    l2: np.float32  # the penalty on a leaf's value
    least: np.float32  # the least hessian of a child


@inline
def describe_node(total: int, l2: float, least: float) -> Node:
    """The node whose packed gradient and hessian are `total`."""
    gradient, hessian, penalty = np.float32(total >> 32), np.float32(np.int32(total)), np.float32(l2)
    return Node(gradient, hessian, gradient * gradient / (hessian + penalty), penalty, np.float32(least))


@inline
def _gains(node: Node, gradient_in: Vector, hessian_in: Vector) -> Vector:
    """The fall in loss that each lane's split would bring, to second order (Chen and Guestrin, 2016)."""
    gradient_out, hessian_out = node.gradient - gradient_in, node.hessian - hessian_in
    allowed = minimum(hessian_in, hessian_out) >= node.least
    hessian_in, hessian_out = hessian_in + node.l2, hessian_out + node.l2
    both = fma(gradient_in * gradient_in, hessian_out, gradient_out * gradient_out * hessian_in)
    return where(allowed, both / (hessian_in * hessian_out) - node.merit, 0)


@inline
def score_siblings(
    counts: Ints,
    continues: Ints,
    parent: Ints,
    histograms: tuple[Ints, Ints],
    nodes: tuple[Node, Node],
    size: int,
    gains: Floats,
    summed: bool,
) -> None:
    """Make the histograms of two siblings, and find the gains of their splits, in one pass over `size` slots.

    counts, continues: (slots), the first sibling's packed sums in single bins, and as in `Layout`.
    parent, histograms: (2, slots) each. One sibling's may be the parent's own array.
    gains: (2, slots), a row for each sibling. If `summed`, both are added to the first row instead.
    """
    gradient, hessian = halves(splat(counts, 0))
    for slot in range(0, size, PART):
        never_unroll()
        bin_gradient, bin_hessian = halves(load(counts, slot))
        goes_on = load_part(continues, slot, PART)
        gradient, hessian = add(gradient & goes_on, bin_gradient), add(hessian & goes_on, bin_hessian)
        other_gradient = subtract(load_part(parent, (0, slot), PART), gradient)
        other_hessian = subtract(load_part(parent, (1, slot), PART), hessian)
        store(histograms[0], (0, slot), gradient)
        store(histograms[0], (1, slot), hessian)
        store(histograms[1], (0, slot), other_gradient)
        store(histograms[1], (1, slot), other_hessian)
        first = _gains(nodes[0], convert(gradient, gains), convert(hessian, gains))
        second = _gains(nodes[1], convert(other_gradient, gains), convert(other_hessian, gains))
        if summed:
            store(gains, (0, slot), load_part(gains, (0, slot), PART) + (first + second))
        else:
            store(gains, (0, slot), first)
            store(gains, (1, slot), second)


@compiled
def draw_weights(keys: Ints, draw: int, share: float, jitter: float, size: int, weights: Floats) -> None:
    """Write random `weights` (slots) for the gains: about 1 in a `share` of the columns, and next to 0 in the others.

    keys: (2, slots), a random odd int32 for each slot's column, and one for the slot. Their products with `draw` are
        the random numbers.
    jitter: the width of the range round 1.
    """
    limit, scale = (2 * share - 1) * 2.0**31, jitter * 2.0**-32
    for slot in range(0, size, LANES):
        never_unroll()
        of_column = convert(multiply(load(keys, (0, slot)), draw | 1), weights)
        of_slot = convert(multiply(load(keys, (1, slot)), draw | 1), weights)
        store(weights, slot, where(of_column <= limit, of_slot * scale + 1, _UNSAMPLED))


@compiled
def best_split(gains: Floats, weights: Floats, size: int) -> tuple[float, int]:
    """The highest product of `gains` and `weights` (slots) among `size` slots, or else zero; and its slot."""
    best = splat(gains, 0)
    for slot in range(0, size, LANES):
        never_unroll()
        best = maximum(load(gains, slot) * load(weights, slot), best)
    top = largest(best)
    for slot in range(0, size, LANES):
        found = lane_bits(load(gains, slot) * load(weights, slot) == top)
        if found:
            return top, slot + lowest_bit(found)
    return top, 0
