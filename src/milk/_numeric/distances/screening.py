"""Preparing the float32 screening that `screening_loops.py` describes."""

import itertools
import math

import numpy as np

from milk._core.input_loops import largest_size
from milk._core.inputs import check_values
from milk._numeric.distances.screening_loops import SUM_CHUNK, Screen
from milk._numeric.statistics import median_of_three
from milk._runtime.memory import aligned_empty
from milk._runtime.simd import LANES, PART
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats, Ints

_SAFE_EXPONENTS = {4: 60, 8: 480}  # by item size: beyond these, scales or sums of squares could leave the range
_SCREENED_EXPONENT = 40  # the largest screened value, which leaves most of float32's range for small distances
_SAMPLE = 32  # rows whose median is the centre, unless they are too long to sort


def magnitude(matrix: Floats, name: str) -> float:
    """The largest absolute value in `matrix`, which is refused if it has NaN or infinity."""
    cells = matrix.reshape(-1)
    sizes = parallel_spans(lambda start, stop: largest_size(cells[start:stop]), len(cells), 4)
    largest = max(sizes, default=0.0)
    if not math.isfinite(largest):
        check_values(matrix, name)
    return largest


def safe_shift(largest: float, dtype: np.dtype[np.floating]) -> int:
    """The exponent of the power of two by which values up to `largest` must be scaled for a search: usually 0."""
    exponent = math.frexp(largest)[1]
    if abs(exponent) <= _SAFE_EXPONENTS[dtype.itemsize]:
        return 0
    return _SAFE_EXPONENTS[8] - exponent


def shifted(matrix: Floats, shift: int) -> Floats:
    """`matrix` × 2^`shift` in float64, or `matrix` itself if `shift` is 0."""
    return np.ldexp(matrix, shift, dtype=np.float64) if shift else matrix


def screen_for(points: Floats, largest: float, weights: Floats, *, direct: bool = False) -> Screen:
    """A screen that is centred on `points`, and valid for any rows whose values are at most `largest`.

    `direct` says that scores will come from differences rather than from dot products, and so will err less.
    """
    columns = len(weights)
    sample = points[:: -(-len(points) // _SAMPLE)]
    centre = np.sort(sample, axis=0)[len(sample) // 2] if columns < 2000 else median_of_three(points)
    scales = weights / (largest_size(weights) or 1) * math.ldexp(1, _SCREENED_EXPONENT - math.frexp(largest)[1])
    error = min((min(columns, SUM_CHUNK + columns / PART) + 12) * 2**-22, 1 / 8)
    return Screen(weights, centre, scales.astype(points.dtype), *((2**-7, 2**-34) if direct else (error, error)))


def new_vectors(*counts: int) -> list[Floats]:
    """An empty float32 array of shape (count, LANES) for each count, all from one aligned allocation."""
    storage, ends = aligned_empty((sum(counts), LANES), np.float32), itertools.accumulate(counts)
    return [storage[end - count : end] for count, end in zip(counts, ends, strict=True)]


def pad_to_vectors(rows: Ints) -> Ints:
    """The row numbers `rows`, with the last repeated until they fill whole vectors."""
    filled = np.empty(len(rows) + -len(rows) % LANES, np.uint64)
    filled[: len(rows)], filled[len(rows) :] = rows, rows[-1]
    return filled
