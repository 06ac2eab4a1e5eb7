"""Setting up the exact searches of `_numeric.distances.screening_loops`."""

import itertools
import math

import numpy as np

from milk._core.input_loops import largest_size
from milk._core.inputs import check_values
from milk._numeric.distances.kdtree import split_rows
from milk._numeric.distances.screening_loops import STRETCH, Screen
from milk._runtime.memory import aligned_empty
from milk._runtime.simd import LANES, PART
from milk._runtime.threads import parallel_map, parallel_spans
from milk._runtime.types import Floats, Ints

_SAFE_EXPONENTS = {4: 60, 8: 480}  # by item size: beyond these, scales or sums of squares could leave the range
_SCREENED_EXPONENT = 40  # the largest screened value, which leaves most of float32's range for small distances
_TASK_ROWS = 4096
_SAMPLE = 32  # rows from which the centre is taken, unless sorting their columns would cost more than a search


def magnitude(matrix: Floats, name: str) -> float:
    """The largest absolute value. NaN and infinity are refused on the way."""
    cells = matrix.reshape(-1)
    sizes = parallel_spans(lambda start, stop: largest_size(cells[start:stop]), len(cells), 4)
    largest = max(sizes, default=0.0)
    if not math.isfinite(largest):
        check_values(matrix, name)
    return largest


def safe_shift(largest: float, dtype: np.dtype[np.floating]) -> int:
    """0 if values up to `largest` can be searched as they are, else the power of two to scale them by, in float64."""
    exponent = math.frexp(largest)[1]
    if abs(exponent) <= _SAFE_EXPONENTS[dtype.itemsize]:
        return 0
    return _SAFE_EXPONENTS[8] - exponent


def shifted(matrix: Floats, shift: int) -> Floats:
    """`matrix` as `safe_shift` asked for it."""
    return np.ldexp(matrix, shift, dtype=np.float64) if shift else matrix


def screen_for(points: Floats, largest: float, weights: Floats, *, direct: bool = False) -> Screen:
    """A screen that suits `points`, and is right for any rows with no value beyond `largest`.

    Scores that are taken by `direct` differences err only as much as the rounded rows do.
    """
    columns = len(weights)
    sample = points[:: -(-len(points) // (_SAMPLE if columns < 2000 else 3))]
    centre = np.sort(sample, axis=0)[len(sample) // 2]
    scales = weights / (largest_size(weights) or 1) * math.ldexp(1, _SCREENED_EXPONENT - math.frexp(largest)[1])
    slack = min((min(columns, STRETCH + columns / PART) + 12) * 2**-22, 1 / 8)
    return Screen(weights, centre, scales.astype(points.dtype), *((2**-7, 2**-34) if direct else (slack, slack)))


def new_vectors(*counts: int) -> list[Floats]:
    """An empty array for each count of vectors, all from one allocation. A tile for transposing has `PART` of them."""
    room, ends = aligned_empty((sum(counts), LANES), np.float32), itertools.accumulate(counts)
    return [room[end - count : end] for count, end in zip(counts, ends, strict=True)]


def filled_vectors(rows: Ints) -> Ints:
    """`rows`, with the last repeated until they fill whole vectors."""
    filled = np.empty(len(rows) + -len(rows) % LANES, np.uint64)
    filled[: len(rows)], filled[len(rows) :] = rows, rows[-1]
    return filled


def spatial_order(points: Floats, weights: Floats, leaf: int) -> Ints:
    """An order of the rows in which each run of `leaf`, of twice as many, and so on, is compact."""

    def arrange(rows: Ints) -> None:
        size = leaf << ((len(rows) - 1) // leaf).bit_length()
        split_rows(points, weights, rows, size, leaf if len(rows) <= _TASK_ROWS else max(size // 2, leaf))
        if len(rows) > max(_TASK_ROWS, leaf):
            parallel_map(arrange, (rows[: size // 2], rows[size // 2 :]))

    order = np.arange(len(points))
    if len(points) > leaf:
        arrange(order)
    return order
