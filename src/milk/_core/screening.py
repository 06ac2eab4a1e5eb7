"""Setting up the exact searches of `_kernels.screening`."""

import math

import numpy as np

from milk._core.distances import lane_count, padded
from milk._core.inputs import check_values
from milk._core.memory import aligned_empty
from milk._core.threads import parallel_spans
from milk._kernels.kdtree import split_rows
from milk._kernels.screening import Screen, largest_bits, screen_panels
from milk._kernels.types import Floats, Ints

LANES = lane_count(np.float32)

_SAFE_EXPONENTS = {4: 60, 8: 480}  # by item size: beyond these, scales or sums of squares could leave the range
_SCREENED_EXPONENT = 40  # the largest screened value, which leaves most of float32's range for small distances
_SAMPLE = 32  # rows from which the centre is taken


def magnitude(matrix: Floats, name: str) -> float:
    """The largest absolute value. NaN and infinity are refused on the way."""
    bits = matrix.reshape(-1).view(f"i{matrix.itemsize}")
    sign_off = bits.dtype.type((1 << 8 * matrix.itemsize - 1) - 1)
    parts = parallel_spans(lambda start, stop: largest_bits(bits[start:stop], sign_off), len(bits), 4)
    largest = float(bits.dtype.type(max(parts, default=0)).view(matrix.dtype))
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


def screen_for(points: Floats, largest: float, weights: Floats) -> Screen:
    """A screen that suits `points`, and is right for any rows with no value beyond `largest`."""
    sample = points[:: -(-len(points) // _SAMPLE)]
    centre = np.sort(sample, axis=0)[len(sample) // 2]
    zoom = math.ldexp(1, _SCREENED_EXPONENT - math.frexp(largest)[1])
    scales = weights / (weights.max() or 1) * zoom
    return Screen(weights, centre, scales.astype(points.dtype), np.float32(min((len(weights) + 12) * 2**-22, 1 / 8)))


def row_buffer(count: int, columns: int) -> Floats:
    """Room for `count` screened rows."""
    return aligned_empty((count, padded(columns, np.float32)), np.float32)


def screened_panels(screen: Screen, points: Floats, order: Ints) -> tuple[Floats, Floats]:
    """The panels of the screened `points[order]`, and their squared norms, which are infinite in spare lanes."""
    count, columns = -(-len(order) // LANES), points.shape[1]
    panels, norms = aligned_empty((count, columns, LANES), np.float32), aligned_empty((count * LANES,), np.float32)

    def run(start: int, stop: int) -> None:
        rows = slice(start * LANES, stop * LANES)
        screen_panels(screen, points, order[rows], row_buffer(LANES, columns), panels[start:stop], norms[rows])

    parallel_spans(run, count, LANES * 16 * (columns + 16))
    return panels, norms


def spatial_order(points: Floats, weights: Floats, leaf: int = LANES) -> Ints:
    """An order of the rows in which each run of `leaf`, of twice as many, and so on, is compact."""
    order = np.arange(len(points))
    if len(points) > leaf:
        split_rows(points, weights, order, leaf << ((len(points) - 1) // leaf).bit_length(), leaf)
    return order
