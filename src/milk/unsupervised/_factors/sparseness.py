"""Non-negative vectors of a given sparseness (Hoyer, 2004)."""

import math

import numpy as np

from milk._runtime.jit import compiled, compiled_fastmath, inline
from milk._runtime.simd import lanes, load, store
from milk._runtime.types import Floats
from milk.unsupervised._factors.factorisation_loops import VANISHED, gradient


@compiled_fastmath
def _moments_above(values: Floats, cut: float) -> tuple[float, float, float]:
    """The count, the mean, and the sum of squares about it, of the values above `cut`."""
    count = total = squares = 0.0
    for i in range(len(values)):
        value = values[i] if values[i] > cut else 0.0
        count += 1.0 if values[i] > cut else 0.0
        total += value
        squares += value * value
    return count, total / count, squares - total * total / count


@inline
def _rank_ties(values: Floats, cut: float) -> None:
    """Break the tie among the values above `cut`, by making them 0, -1, -2, ... Make all others -infinity."""
    rank = 0
    for i in range(len(values)):
        tied = values[i] > cut
        values[i] = -rank if tied else -math.inf
        rank += tied


@compiled
def project(target: Floats, l1: float, out: Floats) -> None:
    """Fill `out` (n,) with the non-negative unit vector of sum `l1` that is nearest to `target` (n,).

    On its support the answer is `target`, shifted and scaled to have both norms. Entries that this makes negative are
    removed from the support, and the rest are fitted again.
    """
    top = -math.inf
    for i in range(len(target)):
        top = max(top, target[i])
    for i in range(len(target)):
        out[i] = target[i] - top  # exact where values are close, so that near ties keep their digits
    cut, fitted, level, stretch = -math.inf, 0.0, 0.0, 0.0
    count, mean, spread = _moments_above(out, cut)
    while count != fitted:
        if spread < 1e-280 and count > 1:  # all tied, so any order is as near as another
            _rank_ties(out, cut)
            cut = -math.inf
        else:
            fitted, level = count, l1 / count
            stretch = math.sqrt(max(1 - l1 * level, 0.0) / spread) if count > 1 else 0.0
            cut = max(cut, mean - level / stretch)
        count, mean, spread = _moments_above(out, cut)
    for i in range(len(out)):
        out[i] = max(level + stretch * (out[i] - mean), 0.0) if out[i] > cut else 0.0


@compiled
def sparse_sweep(factor: Floats, cross: Floats, gram: Floats, first: int, last: int, size: int, l1: float) -> None:
    """Like one of `hals_sweeps`, for components `first` to `last`, but each keeps `l1` as its ratio of L1 to L2 norm.

    The best such component is a multiple of the projection of the unconstrained one (Potluru et al., 2013). `size` is a
    component's number of entries, without padding.
    """
    width = lanes(factor)
    target, direction = np.empty(len(factor) * width), np.zeros(len(factor) * width)
    for k in range(first, last):
        for p in range(len(factor)):
            store(target, p * width, load(factor, (p, k, 0)) * gram[k, k] - gradient(factor, cross, gram, p, k))
        project(target[:size], l1, direction[:size])
        length = np.dot(target, direction) / gram[k, k] if gram[k, k] > VANISHED else 0.0
        for p in range(len(factor)):  # a component of zeros would have no sparseness
            store(factor, (p, k, 0), load(direction, p * width) * max(length, 1e-16))
