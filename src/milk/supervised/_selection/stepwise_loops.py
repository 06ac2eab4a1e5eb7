"""The passes over the data that stepwise discriminant analysis makes."""

import math

from milk._runtime.jit import kernel
from milk._runtime.types import Floats, Ints


@kernel
def class_deviations(
    features: Floats, codes: Ints, weights: Floats, shares: Floats, scales: Floats, deviations: Floats, means: Floats
) -> None:
    """Fill `means` with each class's mean, and `deviations` with each row less its class's, times √weight.

    `shares` are the rows' parts of their classes' weights; `scales` and `means` start at zero. Columns are
    scaled so that no square overflows, and shifted by the first row so that a constant one is exactly zero.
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


@kernel
def project_twice(directions: Floats, matrix: Floats, start: int, first: Floats, second: Floats) -> None:
    """Add the two rows of `directions @ matrix`, from column `start` on, to `first` and `second` in one pass."""
    for i in range(len(matrix)):
        a, b = directions[0, i], directions[1, i]
        if a != 0 or b != 0:
            row = matrix[i, start:]
            for j in range(len(first)):
                first[j] += a * row[j]
                second[j] += b * row[j]
