"""A model as a function of cells, and how it is asked about many altered copies of rows."""

from collections.abc import Callable

import numpy as np

from milk._runtime.types import Floats, Ints

type Predict = Callable[[Floats], Floats]
"""From rows × columns of cells to rows × classes of probabilities, or to a number for each row."""

_BLOCK = 2**21  # cells that are predicted at once


def outputs(predict: Predict, cells: Floats) -> Floats:
    """The answers for a stack of rows of any shape. The last axis has a probability for each class, or one number."""
    return predict(cells.reshape(-1, cells.shape[-1])).reshape(*cells.shape[:-1], -1)


def distinct(cells: Floats) -> tuple[Ints, Ints]:
    """The first of each kind of row, and which of those each row equals. Missing cells are equal to each other."""
    keys = np.ascontiguousarray(cells).view(f"V{cells.itemsize * cells.shape[1]}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def blocks(count: int, cells_each: int) -> list[slice]:
    """Cut `count` things into runs that are small enough to predict at once."""
    size = max(_BLOCK // cells_each, 1)
    return [slice(start, start + size) for start in range(0, count, size)]
