"""Non-negative vectors of a given sparseness (Hoyer, 2004)."""

import math

import numpy as np

from milk._kernels.jit import reordering_kernel
from milk._kernels.types import Floats


@reordering_kernel
def project(target: Floats, l1: float, out: Floats) -> None:
    """Fill `out` with the non-negative unit vector of sum `l1` that is nearest to `target`.

    On its support the answer is `target`, shifted and stretched to meet both norms. Entries that this makes
    negative leave the support for good, and the rest are fitted again.
    """
    support, values, count = np.arange(len(target)), target.copy(), len(target)
    while True:
        mean = spread = 0.0
        first = values[0]
        for i in range(count):
            values[i] -= first  # exact where values are close, so that the mean of near ties keeps its digits
            mean += values[i]
        mean /= count
        for i in range(count):
            spread += (values[i] - mean) ** 2
        if spread < 1e-280 and count > 1:  # all tied, so any order is as near as another
            for i in range(count):
                values[i] = -i
            continue
        stretch = math.sqrt(max(1 - l1 * l1 / count, 0.0) / spread) if count > 1 else 0.0
        level, kept = l1 / count, 0
        for i in range(count):
            support[kept], values[kept] = support[i], level + stretch * (values[i] - mean)
            kept += values[kept] > 0
        if kept == count:
            break
        count = kept
    for i in range(len(out)):
        out[i] = 0
    for i in range(count):
        out[support[i]] = values[i]


@reordering_kernel
def sparse_sweep(factor: Floats, cross: Floats, gram: Floats, l1: float) -> None:
    """Like a sweep of HALS, but each row keeps a ratio of `l1` between its L1 and L2 norms (Potluru et al., 2013).

    The best such row points along the projection of the unconstrained one. An `l1` of 0 sets no constraint.
    """
    target = np.empty(factor.shape[1])
    for k in range(len(factor)):
        np.dot(gram[k], factor, target)
        for i in range(len(target)):
            target[i] = cross[k, i] - target[i] + gram[k, k] * factor[k, i]
        if l1:
            project(target, l1, factor[k])
            length = np.dot(target, factor[k]) / gram[k, k] if gram[k, k] > 1e-100 else 0.0
            for i in range(len(target)):
                factor[k, i] *= max(length, 1e-16)  # a row of zeros would have no sparseness
        elif gram[k, k] > 1e-100:
            for i in range(len(target)):
                factor[k, i] = max(target[i] / gram[k, k], 0.0)
