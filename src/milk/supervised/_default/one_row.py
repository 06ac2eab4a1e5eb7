"""The default classifier's whole prediction for one row. Step by step, Python would take most of the time."""

import math

import numpy as np

from milk._numeric.statistics_loops import rescaled
from milk._runtime.jit import kernel
from milk._runtime.types import Floats, Ints
from milk.supervised._multiclass.votes import CodeMatrix, class_strengths
from milk.supervised.svm.gram import Machine, row_margins


@kernel
def default_class(
    row: Floats,
    cleaning: tuple[Floats, Floats, Ints],
    machine: Machine,
    problems: CodeMatrix,
    slope: float,
    offsets: Floats,
) -> int:
    """Fill, rescale and select the cells of `row`, then decode its margins. Give −1 if rescaling overflows."""
    fill, terms, columns = cleaning
    scaled, selected = np.empty(len(row), row.dtype), np.empty((1, len(columns)))
    for j in range(len(row)):
        scaled[j] = row[j] if math.isfinite(row[j]) else fill[j]
        scaled[j] = rescaled(scaled[j], terms[0, j], terms[1, j], terms[2, j], terms[3, j])
        if not math.isfinite(scaled[j]):
            return -1
    for j in range(len(columns)):
        selected[0, j] = scaled[columns[j]]
    margins = row_margins(machine, selected)
    strengths, best = class_strengths(margins, problems, len(offsets)), 0
    for code in range(len(offsets)):
        if slope * strengths[code, 0] + offsets[code] > slope * strengths[best, 0] + offsets[best]:
            best = code
    return best
