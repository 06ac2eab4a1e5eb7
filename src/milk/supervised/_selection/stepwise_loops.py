"""The passes over the data that stepwise discriminant analysis makes."""

import math

from milk._runtime.jit import compiled
from milk._runtime.types import Floats, Ints


@compiled
def class_deviations(
    features: Floats, codes: Ints, weights: Floats, shares: Floats, scales: Floats, deviations: Floats, means: Floats
) -> None:
    """Fill `means` with each class's mean, and `deviations` with each row less its class's, times √weight.

    Columns are scaled so that no square overflows, and shifted by the first row so that a constant one is zero.

    features, deviations : (n, d)
    codes, weights : (n,)
    shares : (n,), each row's share of its class's weight
    scales : (d,), zero on entry
    means : (classes, d), zero on entry
    """
    rows, columns = features.shape
    for i in range(rows):
        for j in range(columns):
            scales[j] = max(scales[j], abs(features[i, j]))
    for j in range(columns):
        scales[j] = math.ldexp(1.0, -max(math.frexp(scales[j])[1], -1023))
    for i in range(rows):
        mean, share = means[codes[i]], shares[i]
        for j in range(columns):
            deviations[i, j] = features[i, j] * scales[j] - features[0, j] * scales[j]
        for j in range(columns):
            mean[j] += share * deviations[i, j]
    for i in range(rows):
        mean, root = means[codes[i]], math.sqrt(weights[i])
        for j in range(columns):
            deviations[i, j] = (deviations[i, j] - mean[j]) * root


@compiled
def project_twice(directions: Floats, matrix: Floats, start: int, first: Floats, second: Floats) -> None:
    """Add the two rows of `directions @ matrix`, from column `start` on, to `first` and `second` in one pass.

    directions : (2, n)
    matrix : (n, d)
    first, second : (at most d - start,)
    """
    for i in range(len(matrix)):
        a, b = directions[0, i], directions[1, i]
        if a != 0 or b != 0:
            row = matrix[i, start:]
            for j in range(len(first)):
                first[j] += a * row[j]
                second[j] += b * row[j]
