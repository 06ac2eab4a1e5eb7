"""Column statistics in exact rational arithmetic."""

from decimal import Decimal
from fractions import Fraction

import numpy as np


def moments(column):
    """The mean and the standard deviation of the finite cells."""
    cells = [Fraction(cell) for cell in column[np.isfinite(column)].tolist()]
    mean = sum(cells) / len(cells)
    variance = sum((cell - mean) ** 2 for cell in cells) / len(cells)
    return mean, Fraction((Decimal(variance.numerator) / variance.denominator).sqrt())


def zscores(column):
    mean, deviation = moments(column)
    return [float((Fraction(cell) - mean) / (deviation or 1)) for cell in column.tolist()]
